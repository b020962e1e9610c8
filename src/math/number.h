/* A `number` is a vector of real numbers, or of complex ones where the build defines COMPLEX as 1.
 * In a real build it is a `vec`, so a real-only kernel can use + - * / on it. */
#pragma once

#include "math/elementary.h"

#define COMPONENT_COUNT (1 + COMPLEX)

#if COMPLEX
#include "math/number_complex.h"
#else
#include "math/number_real.h"
#endif

INLINE number splat_number(real value) { return from_real(splat(value)); }

/* mantissa 2^exponent */
typedef struct {
    number mantissa;
    vec exponent;
} split_number;

/* The mantissa is near 1, unless z is zero, subnormal or not finite. */
INLINE split_number frexp_number(number z) {
    vec exponent = get_exponent(max_norm(z));
    return (split_number){multiply_by_real(z, mul_by_pow2(splat(1), -exponent)), exponent};
}
