/* The vector interface for a long double that is wider than a double. */
#pragma once

#include "simd/fenv_range.h"
#include "simd/precision.h"

typedef real vec;
typedef int mask;

INLINE mask to_mask(bool condition) { return -condition; }

#include "simd/scalar.h"

INLINE vec mul_add(vec a, vec b, vec c) { return a * b + c; }

/* x87's format and IEEE's quadruple one both have a 16-bit word for the sign and the exponent. */
typedef union {
    real value;
    uint16_t words[8];
} real_words;

enum { EXPONENT_WORD = FRACTION_BITS == 63 ? 4 : 7 };

/* Integers are extracted through a double: storing a long double is slow, and a cast to int would
 * switch the x87 rounding mode. */
INLINE uint64_t round_to_double_bits(vec v) {
    union {
        double value;
        uint64_t bits;
    } rounded = {(double)v};
    return rounded.bits;
}

/* Just below a power of two the rounding makes the result 1 too high, which all callers allow. */
INLINE vec get_raw_exponent(vec v) {
    if (UNLIKELY(!(vec_abs(v) > DBL_MIN && vec_abs(v) < DBL_MAX)))
        return LIBM(logb)(v);
    return (int)(round_to_double_bits(v) >> 52 & 0x7ff) - (DBL_MAX_EXP - 1);
}

/* k is a multiple of 1/16, and is rounded down. */
INLINE vec mul_by_pow2(vec v, vec k) {
    real_words power = {1};
    power.words[EXPONENT_WORD] =
        (uint16_t)(round_to_double_bits(k + (0x1p48 + EXPONENT_BIAS)) >> 4);
    return v * power.value;
}

#include "simd/ldexp.h"

#define HAS_LOOKUP
INLINE vec lookup_16(const real *table, vec n) { return table[(real_words){n}.words[0] % 16]; }

INLINE vec reverse_lanes(vec v) { return v; }
INLINE vec swap_blocks(vec v, int size) { return (void)size, v; }
INLINE void transpose(vec rows[LANES]) { (void)rows; }
INLINE vec concat_even(vec first, vec last) {
    (void)last;
    return first;
}
INLINE vec load_n(const void *from, int count) { return count ? load(from) : 0; }
INLINE vec load_bools(const void *from, int count) { return count && *(const uint8_t *)from; }

INLINE void store_n(void *to, vec v, int count) {
    if (count)
        store(to, v);
}
