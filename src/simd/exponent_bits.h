/* Exponent operations by bit manipulation, for targets that have no instructions for them. */
#pragma once

/* Integers are converted to and from reals through the low bits of ROUNDING_CONSTANT, since AVX2
 * has no conversion for 64-bit lanes. */
INLINE vec get_raw_exponent(vec v) {
    bits biased = to_bits(vec_abs(v)) >> FRACTION_BITS;
    return from_bits(biased | to_bits(splat(ROUNDING_CONSTANT))) -
           (ROUNDING_CONSTANT + EXPONENT_BIAS);
}

INLINE vec mul_by_pow2(vec v, vec k) {
    return v * from_bits(to_bits(k + (ROUNDING_CONSTANT + EXPONENT_BIAS)) << FRACTION_BITS);
}

#include "simd/ldexp.h"
