/* y = sum(e^x tangent) / sum(e^x) */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(tangent, STEP_INPUT, 0)   \
    DECLARE(y, ROW_OUTPUT, 0)

#include "kernels/common/weighted_mean_reduction.h"

INLINE void finalize(aggregate mean, operands *op) { op->y = weighted_mean_get_value(mean); }
