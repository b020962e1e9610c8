/* The elementary functions, each on just the domain that the kernels need. All propagate NaN.
 *
 *   exp_split(x)             e^x as (1 + excess) 2^exponent, for |x| <= EXP_SPLIT_LIMIT
 *   exp_times_pow2(x, k)     e^x 2^k for such x and an integer k, if that is a normal number
 *   log1p_positive(x)        log(1 + x) for finite x >= 0
 *   log_of_sum(a, b, k)      log((a + b) 2^k) for a = 0 or 1 and any b, without rounding a + b
 *   wrap_phase(angle)        the equivalent angle in [-pi, pi]; one already there is unchanged
 *   compute_phasor(angle)    cos - 1 and sin of an angle in [-pi, pi]
 *   compute_angle(x, y)      atan2(y, x) for finite x and y
 */
#pragma once

#include "simd/simd.h"

/* No product of a weight and a gradient can bring e^x back into range from beyond this. */
#define EXP_SPLIT_LIMIT ((real)16 * (EXPONENT_BIAS + 1))

typedef struct {
    vec excess, exponent;
} split_exp;

/* e^(i angle). Storing cos - 1 keeps the relative accuracy of both fields for a small angle. */
typedef struct {
    vec cos_minus_1, sin;
} phasor;

/* Whether exp_flush_to_zero and log1p_positive use a GPU's special function units. The relative
 * error of e^x is then about (2 + |x|) eps, which only the bounds of sums allow. */
#ifndef USES_HARDWARE_MATH
#define USES_HARDWARE_MATH 0
#endif

#if FRACTION_BITS < 64
#include "math/exp.h"
#include "math/log.h"
#include "math/trig.h"
#else
#include "math/libm.h"
#endif

/* e^x 2^k, or zero where x < min_x. */
INLINE vec exp_or_zero(vec x, vec k, vec min_x) {
    if (!PRECISION && any_true(less(x, min_x)))
        return zero();
    return if_then_else_zero(not_less(x, min_x), exp_times_pow2(x, k));
}

/* e^x 2^k for x <= 2. In float32 and float64, subnormal results are flushed to zero, because
 * arithmetic on them is slow. */
INLINE vec exp_flush_to_zero(vec x, int k) {
    const real min_x = (1 - EXPONENT_BIAS - k) * LN2;
#if USES_HARDWARE_MATH
    if (k == 0)
        return approximate_exp2(x * LOG2_E);
#elif !PRECISION
    if (UNLIKELY(k == 0 && x < min_x && x > min_x - FRACTION_BITS))
        return expl(x);
#endif
    return exp_or_zero(x, splat((real)k), splat(min_x));
}

/* e^x for any x, clamped to +-EXP_SPLIT_LIMIT. A NaN appears in `excess` only, so that a zero
 * factor can still remove it. */
INLINE split_exp exp_split_clamped(vec x) {
    split_exp e = exp_split(clamp(x, -EXP_SPLIT_LIMIT, EXP_SPLIT_LIMIT));
    return (split_exp){e.excess, maximum(e.exponent, splat(-2 * EXP_SPLIT_LIMIT))};
}
