/* What softmax and log_softmax share: both return logsumexp on request, and have the same rule for
 * rows with no finite term. */
#pragma once

#include "kernels/common/logsum_reduction.h"

typedef struct {
    vec shift;
    number normalizer;
} row_state;

/* A row of only -inf is 0 / 0. The shift of a row that has a NaN is NaN, to tell the two apart. */
INLINE row_state make_row_state(aggregate sum, number normalizer, operands *op) {
    if (op->is_requested.logsumexp)
        op->logsumexp = get_logsumexp(sum, op);
    vec nan_if_empty = if_then_else(equal_scalar(sum.shift, -INF), splat(NOT_A_NUMBER), splat(1));
    return (row_state){if_then_else(logsum_has_nan(sum), splat(NOT_A_NUMBER), sum.shift),
                       multiply_by_real(normalizer, nan_if_empty)};
}

INLINE vec shift_input(row_state row, operands *op) {
    op->invalid |= equal_scalar(row.shift, -INF);
    return subtract_shift(real_part(op->x), row.shift);
}
