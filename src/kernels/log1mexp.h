/* y = log(1 - e^x) */
#define KERNEL_KIND ELEMENTWISE
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(y, STEP_OUTPUT, 0)

#include "kernels/common/operands.h"
#include "math/difference.h"

typedef complement intermediate;

INLINE intermediate compute_intermediate(const operands *op) { return compute_complement(op->x); }

INLINE void compute_outputs(intermediate fraction, operands *op) {
    op->y = log_complement(fraction);
    op->invalid |= greater_scalar(op->x, 0);
}
