/* Sine, cosine and arctangent on a vector. Included by elementary.h. */
#pragma once

#include "math/polynomial.h"

/* Up to this angle, subtract_quarter_turns is accurate: without FMA, only while the count's
 * products with the leading HALF_PI_PIECES are exact. Larger angles go to the C library. */
#if !PRECISION || (defined(__x86_64__) && !defined(__FMA__) && !defined(ON_GPU))
#define LARGE_ANGLE (PRECISION == 32 ? (real)0x1p14 : (real)0x1p22)
#else
#define LARGE_ANGLE (ROUNDING_CONSTANT / 3)
#endif

/* angle - count pi / 2 */
INLINE vec subtract_quarter_turns(vec angle, vec count) {
    UNROLLED for (int i = 0; i < 3; i++) angle = mul_add(count, splat(-HALF_PI_PIECES[i]), angle);
    return angle;
}

NOINLINE real wrap_large_angle(real angle) {
#if PRECISION
    return (real)atan2(sin((double)angle), cos((double)angle));
#else
    return atan2l(sinl(angle), cosl(angle));
#endif
}

/* Returns `wrapped`, recomputed in the lanes where |angle| > LARGE_ANGLE. */
NOINLINE vec wrap_large_angles(vec angle, vec wrapped) {
    real angles[LANES], results[LANES];
    store(angles, angle), store(results, wrapped);
    for (int i = 0; i < LANES; i++)
        if (any_true(greater_scalar(vec_abs(splat(angles[i])), LARGE_ANGLE)))
            results[i] = wrap_large_angle(angles[i]);
    return load(results);
}

INLINE vec wrap_phase(vec angle) {
    mask is_outside = greater_scalar(vec_abs(angle), PI);
    if (!any_true(is_outside))
        return angle;
    vec wrapped = subtract_quarter_turns(angle, 4 * round_product(angle, 1 / (2 * PI)));
    /* The number of turns may be off by one where the quotient is close to a half-integer. */
    vec extra_turn =
        if_then_else_zero(greater_scalar(vec_abs(wrapped), PI), copy_sign(splat(4), wrapped));
    wrapped = subtract_quarter_turns(wrapped, extra_turn);
    if (UNLIKELY(any_true(greater_scalar(vec_abs(angle), LARGE_ANGLE))))
        wrapped = wrap_large_angles(angle, wrapped);
    return if_then_else(is_outside, wrapped, angle);
}

/* angle = r + quadrant pi / 2, with |r| <= pi / 4 and a quadrant from -2 to 2. */
INLINE phasor compute_phasor(vec angle) {
    vec quadrant = round_product(angle, 2 / PI);
    vec r = subtract_quarter_turns(angle, quadrant), square = r * r;
    vec sin_r = mul_add(r * square, POLYNOMIAL(square, SIN_POLYNOMIAL), r);
    vec cos_r_minus_1 = square * mul_add(square, POLYNOMIAL(square, COS_POLYNOMIAL), splat(-0.5));

    mask is_zero = equal_scalar(quadrant, 0), is_odd = equal_scalar(vec_abs(quadrant), 1);
    vec cos_minus_1 =
        if_then_else(is_odd, mul_add(-quadrant, sin_r, splat(-1)), -2 - cos_r_minus_1);
    vec sin = if_then_else(is_odd, mul_add(quadrant, cos_r_minus_1, quadrant), -sin_r);
    return (phasor){if_then_else(is_zero, cos_r_minus_1, cos_minus_1),
                    if_then_else(is_zero, sin_r, sin)};
}

/* Reduces to the first octant, where t = smaller / larger is in [0, 1]. */
INLINE vec compute_angle(vec x, vec y) {
    mask is_swapped = less(vec_abs(x), vec_abs(y));
    vec smaller = vec_abs(if_then_else(is_swapped, x, y));
    vec larger = vec_abs(if_then_else(is_swapped, y, x));
    /* Above tan(pi / 8), atan(t) = pi / 4 + atan((t - 1) / (t + 1)). */
    mask is_rotated = less(larger * (SQRT2 - 1), smaller);
    vec t = if_then_else(is_rotated, smaller - larger, smaller) /
            if_then_else(is_rotated, smaller + larger, larger);
    t = if_then_else_zero(not_equal_scalar(smaller + larger, 0), t);
    vec square = t * t;
    vec angle = mul_add(t * square, POLYNOMIAL(square, ATAN_POLYNOMIAL), t);
    angle += if_then_else_zero(is_rotated, splat(PI / 4));
    angle = if_then_else(is_swapped, PI / 2 - angle, angle);
    return copy_sign(if_then_else(less_scalar(x, 0), PI - angle, angle), y);
}
