/* The term a + b of a matrix product, for its gradient. A rounded sum would lose the low digits of
 * one operand to a large offset in the other. */
#pragma once

#include "kernels/common/operands.h"
#include "math/shift.h"
#include "math/two_sum.h"

/* (a + b) / 2, which is exact and cannot overflow. */
INLINE compensated_sum get_half_term(const operands *op) {
    return add_exactly(op->a * splat(0.5), op->b * splat(0.5));
}

/* 2 (half_term - half_shift). Where the two nearly cancel, only the last subtraction rounds. */
INLINE vec subtract_half_terms(compensated_sum half_term, compensated_sum half_shift) {
    vec difference = subtract_shift(half_term.sum, half_shift.sum) + half_term.compensation;
    return 2 * (difference - half_shift.compensation);
}
