/* Numbers with a separate exponent, whose products neither overflow nor underflow. */
#pragma once

#include "math/number.h"
#include "math/shift.h"

/* mantissa 2^(exponent + coarse_exponent). A float32 counts exactly only to 2^24, which the
 * exponent of a long product can exceed and return from. So multiples of COARSE_EXPONENT_UNIT are
 * carried into a second field, and the pair counts exactly to 2^46. */
typedef struct {
    number mantissa;
    vec exponent, coarse_exponent;
} wide_range_number;

#define COARSE_EXPONENT_UNIT ((real)0x1p22)
/* The exponent of zero is below all others, so that it never sets the scale of a sum. */
#define ZERO_EXPONENT ((real) - 0x1p100)
/* An *absent* number is the zero that a grad of 0 stands for. Its product with inf or NaN is still
 * absent, where that of an ordinary zero is NaN. */
#define ABSENT_EXPONENT (-INF)

INLINE wide_range_number normalize_wide(number mantissa, vec exponent, vec coarse_exponent) {
    split_number z = frexp_number(mantissa);
    exponent += z.exponent;
    vec carry = round_product(exponent, 1 / COARSE_EXPONENT_UNIT) * COARSE_EXPONENT_UNIT;
    coarse_exponent =
        if_then_else(is_nonzero(mantissa), coarse_exponent + carry, splat(ZERO_EXPONENT));
    return (wide_range_number){z.mantissa, exponent - carry, coarse_exponent};
}

INLINE wide_range_number to_wide(number z) { return normalize_wide(z, zero(), zero()); }
INLINE wide_range_number wide_one(void) {
    return (wide_range_number){splat_number(1), zero(), zero()};
}

INLINE wide_range_number wide_absent(void) {
    return (wide_range_number){splat_number(0), zero(), splat(ABSENT_EXPONENT)};
}

INLINE mask is_present(wide_range_number w) {
    return not_equal_scalar(w.coarse_exponent, ABSENT_EXPONENT);
}

INLINE wide_range_number wide_or_absent(mask m, wide_range_number w) {
    return (wide_range_number){number_or_zero(m, w.mantissa), w.exponent,
                               if_then_else(m, w.coarse_exponent, splat(ABSENT_EXPONENT))};
}

/* Exact wherever the number is anywhere near the range of a real. */
INLINE vec get_wide_exponent(wide_range_number w) { return w.coarse_exponent + w.exponent; }

INLINE number round_to_native(wide_range_number w) {
    return ldexp_number(w.mantissa, get_wide_exponent(w));
}

/* a b, where neither is absent. */
INLINE wide_range_number wide_multiply(wide_range_number a, wide_range_number b) {
    return normalize_wide(multiply(a.mantissa, b.mantissa), a.exponent + b.exponent,
                          a.coarse_exponent + b.coarse_exponent);
}

/* a b + c, where b and c may be absent. The mantissa is rounded as by multiply_add. */
INLINE wide_range_number wide_multiply_add(wide_range_number a, wide_range_number b,
                                           wide_range_number c) {
    vec exponent = a.exponent + b.exponent, coarse_exponent = a.coarse_exponent + b.coarse_exponent;
    vec difference = subtract_shift(coarse_exponent, c.coarse_exponent) + (exponent - c.exponent);
    /* An infinite a must not meet a b that the alignment has rounded to zero. */
    vec b_offset = if_then_else_zero(is_finite_number(a.mantissa), minimum(difference, zero()));
    number sum =
        multiply_add(number_or_zero(is_present(b), a.mantissa), ldexp_number(b.mantissa, b_offset),
                     ldexp_number(c.mantissa, minimum(-difference, zero())));
    mask is_product_larger = greater_scalar(difference, 0);
    wide_range_number result =
        normalize_wide(sum, if_then_else(is_product_larger, exponent, c.exponent),
                       if_then_else(is_product_larger, coarse_exponent, c.coarse_exponent));
    return wide_or_absent(is_present(b) | is_present(c), result);
}

/* Native arithmetic that reports overflow and underflow. A CPU does so in its floating-point flags,
 * at no cost. A GPU has none, so these set *is_out_of_range instead. An overflow remains in all
 * later products, so only the last one needs check_overflow. */
INLINE void check_overflow(number result, mask *is_out_of_range) {
    if (!HAS_RANGE_FLAGS)
        *is_out_of_range |= ~is_finite_number(result);
}

INLINE void check_underflow(number result, mask has_nonzero_factors, mask *is_out_of_range) {
    if (!HAS_RANGE_FLAGS)
        *is_out_of_range |= less_scalar(max_norm(result), REAL_MIN) & has_nonzero_factors;
}

INLINE number multiply_checked(number a, number b, mask *is_out_of_range) {
    number result = multiply(a, b);
    check_underflow(result, is_nonzero(a) & is_nonzero(b), is_out_of_range);
    return result;
}

INLINE number multiply_add_checked(number a, number b, number c, mask *is_out_of_range) {
    number result = multiply_add(a, b, c);
    check_underflow(result, is_nonzero(a) & is_nonzero(b), is_out_of_range);
    return result;
}

INLINE number round_to_native_checked(wide_range_number w, mask *is_out_of_range) {
    number result = round_to_native(w);
    check_underflow(result, is_nonzero(w.mantissa), is_out_of_range);
    return result;
}
