/* The elementary functions for a quadruple-precision long double, from the C library. Included by
 * elementary.h. */
#pragma once

#include "simd/simd.h"

INLINE split_exp exp_split(vec x) {
    /* log(2) = head + tail, where head has 32 bits, so that its product with k is exact. */
    const real head = (real)0x1.62e42ffp-1, tail = (real)-4.2009150726810847291823431924499294e-11L;
    vec k = round_product(x, LOG2_E);
    return (split_exp){LIBM(expm1)(x - k * head - k * tail), k};
}

INLINE vec exp_times_pow2(vec x, vec exponent_offset) {
    if (exponent_offset == 0)
        return LIBM(exp)(x);
    split_exp e = exp_split(x);
    return mul_by_pow2(1 + e.excess, e.exponent + exponent_offset);
}

INLINE vec log1p_positive(vec x) { return LIBM(log1p)(x); }

INLINE vec log_of_sum(vec a, vec b, vec exponent) {
    return (a == 0 ? LIBM(log)(b) : LIBM(log1p)(b)) + exponent * LN2;
}

INLINE vec wrap_phase(vec angle) {
    return vec_abs(angle) > PI ? LIBM(atan2)(LIBM(sin)(angle), LIBM(cos)(angle)) : angle;
}

INLINE phasor compute_phasor(vec angle) {
    vec half_sine = LIBM(sin)(angle / 2);
    return (phasor){-2 * half_sine * half_sine, LIBM(sin)(angle)};
}

INLINE vec compute_angle(vec x, vec y) { return LIBM(atan2)(y, x); }
