/* y = log(sum(e^x)) */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(y, ROW_OUTPUT, -INFINITY)

#include "kernels/common/logsum_reduction.h"

INLINE void finalize(aggregate sum, operands *op) { op->y = get_logsumexp(sum, op); }
