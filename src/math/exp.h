/* The exponential on a vector. Included by elementary.h.
 *
 * e^x = 2^k e^r with k = round(x / log 2) and r = x - k log 2, and e^r = 1 + r + r^2 P(r). */
#pragma once

#include "math/polynomial.h"

/* x - k log(2), by Cody and Waite's method: the product with the first piece is exact. */
INLINE vec subtract_ln2_multiple(vec x, vec k) {
    return mul_add(k, splat(-LN2_PIECES[1]), mul_add(k, splat(-LN2_PIECES[0]), x));
}

INLINE vec expm1_reduced(vec r) { return mul_add(r * r, POLYNOMIAL(r, EXP_POLYNOMIAL), r); }

INLINE split_exp exp_split(vec x) {
    vec k = round_product(x, LOG2_E);
    return (split_exp){expm1_reduced(subtract_ln2_multiple(x, k)), k};
}

#ifdef HAS_LOOKUP
/* With k in sixteenths and a table of 2^(j / 16), the polynomial is half as long. mul_by_pow2
 * ignores the fraction of its exponent. */
INLINE vec exp_times_pow2(vec x, vec exponent_offset) {
    vec sixteenths = mul_add(x, splat(LOG2_E), splat(ROUNDING_CONSTANT / 16));
    vec k = sixteenths - ROUNDING_CONSTANT / 16, r = subtract_ln2_multiple(x, k);
    vec table_value = lookup_16(SIXTEENTHS, sixteenths);
    vec excess = mul_add(r * r, POLYNOMIAL(r, FINE_EXP_POLYNOMIAL), r);
    return mul_by_pow2(mul_add(table_value, excess, table_value), k + exponent_offset);
}
#else
/* The addition that rounds k also biases it, so its low bits are the result's exponent field. */
INLINE vec exp_times_pow2(vec x, vec exponent_offset) {
    vec addend = exponent_offset + (ROUNDING_CONSTANT + EXPONENT_BIAS);
    vec biased = mul_add(x, splat(LOG2_E), addend);
    vec excess = expm1_reduced(subtract_ln2_multiple(x, biased - addend));
    return (1 + excess) * from_bits(to_bits(biased) << FRACTION_BITS);
}
#endif
