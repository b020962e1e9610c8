/* y = log(e^x1 - e^x2) = x1 + log(1 - e^(x2 - x1)) */
#define KERNEL_KIND ELEMENTWISE
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)              \
    DECLARE(x1, STEP_INPUT, -INFINITY) \
    DECLARE(x2, STEP_INPUT, -INFINITY) \
    DECLARE(y, STEP_OUTPUT, -INFINITY)

#include "kernels/common/operands.h"
#include "math/difference.h"

typedef complement intermediate;

/* Subtracting zero is valid even where x1 is -inf. */
INLINE intermediate compute_intermediate(const operands *op) {
    return compute_complement(if_then_else(equal_scalar(op->x2, -INF), op->x2, op->x2 - op->x1));
}

INLINE void compute_outputs(intermediate fraction, operands *op) {
    op->y = op->x1 + log_complement(fraction);
    op->invalid |= less(op->x1, op->x2) | (equal_scalar(op->x1, INF) & equal_scalar(op->x2, INF));
}
