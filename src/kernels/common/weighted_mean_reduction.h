/* The reduction of the inputs `x` and `tangent` to sum(e^x tangent) / sum(e^x). */
#pragma once

#include "kernels/common/operands.h"
#include "math/weighted_mean.h"

typedef weighted_mean aggregate;

INLINE aggregate get_identity(void) { return weighted_mean_identity(); }

INLINE aggregate combine(aggregate a, aggregate b) {
    return weighted_mean_combine(a, b, update_shift(a.weights.shift, b.weights.shift, 0));
}

INLINE aggregate accumulate(aggregate m, operands *op) {
    shift_update u = update_shift(m.weights.shift, real_part(op->x), 0);
    aggregate result = weighted_mean_add(m, op->x, op->tangent, u);
    op->invalid |=
        has_inf(op->tangent) & has_inf(m.products.huge.sum) & has_nan(result.products.huge.sum);
    return result;
}

INLINE aggregate make_aggregate(operands *op) { return accumulate(get_identity(), op); }

#define HAS_SHIFTED_SUM 1

typedef shifted_mean shifted_sum;

INLINE vec get_shift_candidate(const operands *op) { return real_part(op->x); }
INLINE shifted_sum start_sum(vec max_x) { return shifted_mean_start(max_x); }

INLINE vec compute_exp_term(vec shift, const operands *op) {
    return exp_flush_to_zero(real_part(op->x) - shift, 0);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    return shifted_mean_add(s, apply_phase(op->x, exp_term), op->tangent);
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) { return shifted_mean_add_sum(a, b); }

INLINE mask try_finish_sum(shifted_sum s, vec max_x, aggregate *result) {
    return shifted_mean_try_finish(s, max_x, result);
}
