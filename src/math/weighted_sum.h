/* The aggregate of a sum of b e^x, held as e^coarse_shift 2^exponent (leading + rest).
 *
 * The largest x is no use as a shift here, since its weight may be tiny. Instead each term is split
 * into a mantissa and a power of two, to which the weight adds its own, and powers of two rescale
 * exactly. coarse_shift only keeps those powers small: it is zero unless |x| is in the thousands.
 *
 * `leading` is the largest addend so far. If that is a term with b = 1 and x near 0 it is exactly
 * 1, so a result near zero is log1p(rest) and keeps its relative accuracy.
 */
#pragma once

#include "math/compensated_sum.h"
#include "math/infinity_phase.h"
#include "math/shift.h"

typedef struct {
    vec coarse_shift, exponent;
    number leading;
    compensated_sum rest; /* where coarse_shift is +inf, leading + rest counts the infinite terms */
    vec infinity_phase;   /* the sign or phase of those terms */
} weighted_sum;

/* Several times the range of the weights, so that the terms that matter have nearby shifts. */
#define COARSE_SHIFT_SPACING (EXP_SPLIT_LIMIT / 2)

INLINE vec round_to_coarse_shift(vec x) {
    mask can_round = less_scalar(vec_abs(x), COARSE_SHIFT_SPACING * (ROUNDING_CONSTANT / 3));
    vec rounded = round_product(x, 1 / COARSE_SHIFT_SPACING) * COARSE_SHIFT_SPACING;
    return if_then_else(can_round, rounded, x);
}

INLINE weighted_sum weighted_sum_identity(void) {
    return (weighted_sum){splat(-INF), zero(), splat_number(0), compensated_from(splat_number(0)),
                          zero()};
}

INLINE mask is_infinite_term(number x, number b) {
    vec re = real_part(x);
    mask is_infinite_product = equal_scalar(re, INF) | (has_inf(b) & greater_scalar(re, -INF));
    return is_infinite_product & is_nonzero(b) & ~has_nan(b);
}

#if COMPLEX
NOINLINE vec compute_infinity_phase(number x, number b) {
    const real limit = REAL_MAX / 2;
    vec weight_phase = compute_angle(clamp(b.re, -limit, limit), clamp(b.im, -limit, limit));
    return wrap_infinity_phase(wrap_infinity_phase(x.im) + weight_phase);
}
#else
INLINE vec compute_infinity_phase(vec x, vec b) { return (void)x, copy_sign(splat(1), b); }
#endif

/* A weight of zero removes its term, whatever x is. */
INLINE weighted_sum weighted_sum_from_term(number x, number b) {
    x = select_number(is_nonzero(b), x, splat_number(-INF));
    vec coarse_shift = round_to_coarse_shift(maximum(real_part(x), splat(-INF)));
    split_exp e = exp_split_clamped(subtract_shift(real_part(x), coarse_shift));
    split_number weight = frexp_number(b);
    vec scale = if_then_else_zero(not_equal_scalar(real_part(x), -INF), get_pow2(UNDERFLOW_OFFSET));
    number leading = multiply_by_real(weight.mantissa, scale);
    number rest = multiply(leading, apply_phase_minus_1(x, e.excess));
    weighted_sum s = {coarse_shift, e.exponent + weight.exponent - (real)UNDERFLOW_OFFSET, leading,
                      compensated_from(rest), zero()};

    mask is_infinite_sum = is_infinite_term(x, b);
    if (UNLIKELY(any_true(is_infinite_sum))) {
        s.coarse_shift = if_then_else(is_infinite_sum, splat(INF), coarse_shift);
        s.exponent = if_then_else_zero(~is_infinite_sum, s.exponent);
        s.leading = select_number(is_infinite_sum, splat_number(1), leading);
        s.rest.sum = number_or_zero(~is_infinite_sum, rest);
        s.infinity_phase = if_then_else_zero(is_infinite_sum, compute_infinity_phase(x, b));
    }
    return s;
}

INLINE weighted_sum select_weighted_sum(mask m, weighted_sum yes, weighted_sum no) {
    return (weighted_sum){
        if_then_else(m, yes.coarse_shift, no.coarse_shift),
        if_then_else(m, yes.exponent, no.exponent), select_number(m, yes.leading, no.leading),
        select_sum(m, yes.rest, no.rest), if_then_else(m, yes.infinity_phase, no.infinity_phase)};
}

/* leading + rest */
INLINE number get_total(weighted_sum s) {
    return add(add(s.leading, s.rest.sum), s.rest.compensation);
}

/* The operand with the smaller `leading` is added to the rest of the other. */
INLINE weighted_sum weighted_sum_combine(weighted_sum a, weighted_sum b) {
    vec a_exponent = get_exponent(max_norm(a.leading)),
        b_exponent = get_exponent(max_norm(b.leading));
    vec shift_difference = subtract_shift(b.coarse_shift, a.coarse_shift);
    mask is_b_larger = less(a.exponent + a_exponent,
                            mul_add(shift_difference, splat(LOG2_E), b.exponent + b_exponent));
    weighted_sum s = select_weighted_sum(is_b_larger, b, a);
    weighted_sum smaller = select_weighted_sum(is_b_larger, a, b);

    /* Scaling `leading` to 2^UNDERFLOW_OFFSET leaves the rest ample range on both sides. */
    vec leading_exponent = if_then_else(is_b_larger, b_exponent, a_exponent);
    vec offset = minimum((real)UNDERFLOW_OFFSET - leading_exponent, splat(EXPONENT_BIAS - 1));
    offset = if_then_else_zero(is_finite(s.coarse_shift), offset);
    vec scale = mul_by_pow2(splat(1), offset);
    s.exponent -= offset;
    s.leading = multiply_by_real(s.leading, scale);

    number addend = get_total(smaller);
    vec addend_exponent = smaller.exponent - s.exponent;
    if (any_true(not_equal_scalar(shift_difference, 0))) {
        split_exp e = exp_split_clamped(subtract_shift(smaller.coarse_shift, s.coarse_shift));
        addend = multiply_by_real(addend, 1 + e.excess), addend_exponent += e.exponent;
    }
    s.rest = renormalize_sum(
        compensated_add(compensated_scale(s.rest, scale), ldexp_number(addend, addend_exponent)));
    s.infinity_phase =
        if_then_else(equal_scalar(shift_difference, 0),
                     combine_infinity_phases(a.infinity_phase, b.infinity_phase), s.infinity_phase);
    return s;
}

/* The sum over e^coarse_shift, with a mantissa whose square is in range. */
INLINE split_number split_total(weighted_sum s) {
    split_number total = frexp_number(get_total(s));
    total.exponent += s.exponent;
    return total;
}

/* The logarithm of the sum, or in a real build of its absolute value. */
INLINE number weighted_sum_get_log(weighted_sum s) {
    split_number total = split_total(s), leading = frexp_number(s.leading);
    number z = COMPLEX ? total.mantissa : from_real(max_norm(total.mantissa));
    vec one = zero();
    mask is_leading_one = ~is_nonzero(subtract(leading.mantissa, splat_number(1))) &
                          equal(leading.exponent, -s.exponent);
    if (any_true(is_leading_one)) {
        number rest = ldexp_number(round_finite_sum(s.rest), s.exponent);
        mask is_near_one = is_leading_one & less_scalar(max_norm(rest), 0.5);
        one = if_then_else_zero(is_near_one, splat(1));
        z = select_number(is_near_one, rest, z);
        total.exponent = if_then_else_zero(~is_near_one, total.exponent);
    }
    number y = add(log_number(one, z, total.exponent), from_real(s.coarse_shift));
#if COMPLEX
    y.im = if_then_else(equal_scalar(y.re, INF), replace_undefined_phase(s.infinity_phase), y.im);
    return y;
#else
    return if_then_else(equal_scalar(s.infinity_phase, UNDEFINED_PHASE), splat(NOT_A_NUMBER), y);
#endif
}

/* The sum over its modulus, or 0 for a sum of zero. */
INLINE number weighted_sum_get_sign(weighted_sum s) {
    number total = split_total(s).mantissa;
    vec phase = replace_undefined_phase(s.infinity_phase);
#if COMPLEX
    vec log_modulus = log_number(zero(), total, zero()).re;
    number sign = multiply_by_real(total, exp_flush_to_zero(-log_modulus, 0));
    number infinity_sign = apply_phase((number){zero(), phase}, splat(1));
#else
    vec sign = if_then_else(is_nan(total), total, copy_sign(splat(1), total));
    vec infinity_sign = phase;
#endif
    return select_number(equal_scalar(s.coarse_shift, INF) & ~has_nan(total), infinity_sign,
                         number_or_zero(is_nonzero(total), sign));
}
