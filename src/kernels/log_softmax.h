/* y = (x - shift) - log(sum(e^(x - shift))), which keeps the relative accuracy of the largest y. */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)              \
    DECLARE(x, STEP_INPUT, -INFINITY)  \
    DECLARE(y, STEP_OUTPUT, -INFINITY) \
    DECLARE(logsumexp, ROW_OUTPUT, -INFINITY)

#include "kernels/common/softmax_reduction.h"

INLINE row_state finalize(aggregate sum, operands *op) {
    return make_row_state(sum, logsum_get_log_relative(sum), op);
}

INLINE void compute_outputs(row_state row, operands *op) {
    vec shifted_x = shift_input(row, op);
    op->overflow |= is_infinite(shifted_x) & is_finite(real_part(op->x)) & is_finite(row.shift);
    op->y = subtract(from_real(shifted_x), row.normalizer);
#if COMPLEX
    vec phase = wrap_phase(get_finite_phase(op->x) - row.normalizer.im);
    op->y.im = if_then_else_zero(not_equal_scalar(op->y.re, -INF), phase);
#endif
}

#if !COMPLEX
#define HAS_FAST_OUTPUTS 1

/* x - shift cannot overflow if the shift is below half an ulp of REAL_MAX. */
INLINE mask try_compute_outputs(row_state row, vec exp_term, operands *op) {
    (void)exp_term;
    op->y = (op->x - row.shift) - row.normalizer;
    return not_less(vec_abs(row.shift), splat(REAL_MAX * (REAL_EPSILON / 8)));
}
#endif
