/* y = e^x / sum(e^x) */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(y, STEP_OUTPUT, 0)        \
    DECLARE(logsumexp, ROW_OUTPUT, -INFINITY)

#include "kernels/common/softmax_reduction.h"

INLINE row_state finalize(aggregate sum, operands *op) {
    return make_row_state(sum, divide(splat_number(1), logsum_get_relative(sum)), op);
}

INLINE void compute_outputs(row_state row, operands *op) {
    vec exp_term = exp_flush_to_zero(shift_input(row, op), 0);
    op->y = multiply(apply_phase(op->x, exp_term), row.normalizer);
}

#if !COMPLEX
#define HAS_FAST_OUTPUTS 1
#define REUSES_EXP_TERMS 1

INLINE mask try_compute_outputs(row_state row, vec exp_term, operands *op) {
    op->y = if_then_else_zero(~should_flush(exp_term, LOGSUM_OFFSET), exp_term) *
            (row.normalizer * get_pow2(-LOGSUM_OFFSET));
    return ~is_finite(row.shift);
}
#endif
