/* The scaling that lets BLAS compute the sums of logmatmulexp in the linear domain.
 *
 * Each row of a and column of b is divided by about its largest entry. As in a weighted sum the
 * divisor is a power of two, which costs no accuracy even where that entry has no weight in a
 * result. */
#pragma once

#include "math/weighted_sum.h"

/* Scaled entries are zero or have exponents in this range, so that in BLAS no product is subnormal
 * and no sum overflows. */
#define MIN_ENTRY_EXPONENT ((real)(1 - EXPONENT_BIAS / 2))
#define MAX_ENTRY_EXPONENT ((real)(EXPONENT_BIAS / 2 - 18))

/* The divisor e^coarse_shift 2^exponent. */
typedef struct {
    vec coarse_shift, exponent;
} matmul_scale;

INLINE matmul_scale make_matmul_scale(vec row_max) {
    vec coarse_shift = round_to_coarse_shift(row_max);
    return (matmul_scale){coarse_shift,
                          round_product(row_max - coarse_shift, LOG2_E) - MAX_ENTRY_EXPONENT};
}
