/* The reduction of the input `x` to its product, as a wide_range_number. */
#pragma once

#include "kernels/common/operands.h"
#include "math/wide_range.h"

typedef wide_range_number aggregate;

INLINE aggregate get_identity(void) { return wide_one(); }
INLINE aggregate make_aggregate(operands *op) { return to_wide(op->x); }
INLINE aggregate combine(aggregate a, aggregate b) { return wide_multiply(a, b); }

/* The mantissa is normalised only when it leaves this range, in which any two can be multiplied. */
#define MAX_MANTISSA_EXPONENT (EXPONENT_BIAS / 2 - 3)

INLINE aggregate accumulate(aggregate product, operands *op) {
    number mantissa = multiply(product.mantissa, op->x);
    mask is_in_range = (less(get_pow2(-MAX_MANTISSA_EXPONENT), max_norm(mantissa)) |
                        ~is_nonzero(product.mantissa)) &
                       less(max_norm(mantissa), get_pow2(MAX_MANTISSA_EXPONENT));
    if (UNLIKELY(any_true(~is_in_range)))
        return wide_multiply(product, to_wide(op->x));
    product.mantissa = mantissa;
    return product;
}
