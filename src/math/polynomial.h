/* Polynomial evaluation on a vector. */
#pragma once

#include "math/coefficients.h"
#include "simd/simd.h"

/* Horner's rule in x^2 on pairs of terms, which halves the depth of the data dependency. */
INLINE vec evaluate_polynomial(vec x, const real *coefficients, int term_count) {
    vec square = x * x;
    int i = (term_count - 1) & ~1;
    vec sum = splat(coefficients[i]);
    if (i + 1 < term_count)
        sum = mul_add(x, splat(coefficients[i + 1]), sum);
    UNROLLED for (i -= 2; i >= 0; i -= 2) {
        sum = mul_add(sum, square, mul_add(x, splat(coefficients[i + 1]), splat(coefficients[i])));
    }
    return sum;
}

#define POLYNOMIAL(x, coefficients) \
    evaluate_polynomial(x, coefficients, sizeof coefficients / sizeof(real))
