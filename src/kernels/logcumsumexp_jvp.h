/* y[i] = sum(e^x[:i + 1] tangent[:i + 1]) / sum(e^x[:i + 1]) */
#define KERNEL_KIND SCAN
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(tangent, STEP_INPUT, 0)   \
    DECLARE(y, STEP_OUTPUT, 0)

#include "kernels/common/weighted_mean_reduction.h"

INLINE void compute_outputs(aggregate prefix, operands *op) {
    op->y = weighted_mean_get_value(prefix);
}
