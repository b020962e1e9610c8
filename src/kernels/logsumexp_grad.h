/* grad_x = grad conj(e^x / sum(e^x)). It is computed from x: e^(x - y) would inherit the rounding
 * error of y, which is large for a large common offset. */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(grad, ROW_INPUT, 0)       \
    DECLARE(grad_x, STEP_OUTPUT, 0)

#include "kernels/common/logsum_reduction.h"
#include "math/gradient.h"

typedef struct {
    vec shift;
    number grad, sum; /* the sum is relative to e^shift */
    number grad_over_sum;
} row_state;

INLINE row_state finalize(aggregate s, operands *op) {
    number sum = logsum_get_relative(s);
    return (row_state){clamp_shift(s.shift), op->grad, sum, divide_gradient(op->grad, sum)};
}

INLINE void compute_outputs(row_state row, operands *op) {
    split_number quotient = divide_gradient_split(row.grad, row.sum);
    op->grad_x = round_split_number(compute_split_gradient(op->x, row.shift, quotient));
    op->overflow |= has_inf(op->grad_x) & is_finite_number(quotient.mantissa);
    op->invalid |= has_nan(op->grad_x) & has_inf(row.grad) & ~has_nan(row.grad) & ~has_nan(row.sum);
}

#if !COMPLEX
#define HAS_FAST_OUTPUTS 1
#define REUSES_EXP_TERMS 1

INLINE mask try_compute_outputs(row_state row, vec exp_term, operands *op) {
    op->grad_x = remove_offset(exp_term * row.grad_over_sum, LOGSUM_OFFSET);
    return not_less(vec_abs(row.grad_over_sum), get_max_fast_grad()) | is_nan(row.sum) |
           not_less(row.shift, splat(INF));
}
#endif
