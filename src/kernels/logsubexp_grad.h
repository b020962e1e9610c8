/* grad_x1 = grad / (1 - r) and grad_x2 = -grad r / (1 - r), where r = e^(x2 - x1). */
#define KERNEL_KIND ELEMENTWISE
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)              \
    DECLARE(x1, STEP_INPUT, -INFINITY) \
    DECLARE(x2, STEP_INPUT, -INFINITY) \
    DECLARE(grad, STEP_INPUT, 0)       \
    DECLARE(grad_x1, STEP_OUTPUT, 0)   \
    DECLARE(grad_x2, STEP_OUTPUT, 0)

#include "kernels/common/difference_gradient.h"

INLINE mask is_empty(const operands *op) {
    return equal_scalar(op->x1, -INF) & equal_scalar(op->x2, -INF);
}

INLINE intermediate compute_intermediate(const operands *op) {
    return compute_exp_pair(if_then_else(is_empty(op), op->x2, op->x2 - op->x1));
}

INLINE void compute_outputs(intermediate r, operands *op) {
    op->grad_x1 = compute_difference_gradient(r, if_then_else_zero(~is_empty(op), splat(1)), op);
    op->grad_x2 = compute_difference_gradient(r, -r.power, op);
    op->invalid |= is_nan(r.complement) & ~is_nan(op->x1) & ~is_nan(op->x2) & is_nonzero(op->grad);
}
