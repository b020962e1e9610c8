/* grad_x = -grad e^x / (1 - e^x) */
#define KERNEL_KIND ELEMENTWISE
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(grad, STEP_INPUT, 0)      \
    DECLARE(grad_x, STEP_OUTPUT, 0)

#include "kernels/common/difference_gradient.h"

INLINE intermediate compute_intermediate(const operands *op) { return compute_exp_pair(op->x); }

INLINE void compute_outputs(intermediate r, operands *op) {
    op->grad_x = compute_difference_gradient(r, -r.power, op);
    op->invalid |= greater_scalar(op->x, 0) & is_nonzero(op->grad);
}
