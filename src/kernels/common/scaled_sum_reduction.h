/* The reduction of the input `x` to a scaled_sum, for kernels that divide by sum(e^x) and need no
 * logarithm of it. */
#pragma once

#include "kernels/common/operands.h"
#include "math/scaled_sum.h"

typedef scaled_sum aggregate;

INLINE aggregate get_identity(void) { return scaled_sum_identity(); }
INLINE aggregate make_aggregate(operands *op) { return scaled_sum_from_term(op->x); }
INLINE aggregate combine(aggregate a, aggregate b) { return scaled_sum_combine(a, b); }

INLINE aggregate accumulate(aggregate s, operands *op) {
    shift_update u = update_shift(s.shift, real_part(op->x), 0);
    return scaled_sum_add(s, apply_phase(op->x, get_exp_term(u)), u);
}

#define HAS_SHIFTED_SUM 1

typedef scaled_sum shifted_sum;

INLINE vec get_shift_candidate(const operands *op) { return real_part(op->x); }

INLINE shifted_sum start_sum(vec max_x) {
    return (scaled_sum){clamp_shift(max_x), compensated_from(splat_number(0))};
}

INLINE vec compute_exp_term(vec shift, const operands *op) {
    return exp_flush_to_zero(real_part(op->x) - shift, 0);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    return (scaled_sum){s.shift, compensated_add(s.total, apply_phase(op->x, exp_term))};
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) {
    return (scaled_sum){a.shift, compensated_add_sum(a.total, b.total)};
}

INLINE mask try_finish_sum(shifted_sum s, vec max_x, aggregate *result) {
    *result = (scaled_sum){max_x, s.total};
    return equal_scalar(max_x, INF);
}
