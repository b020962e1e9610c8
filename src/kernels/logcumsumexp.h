/* y[i] = log(sum(e^x[:i + 1]))
 *
 * The running sum stays in the linear domain, so a step depends on the one before it only through
 * an addition, with no exp or log in between. */
#define KERNEL_KIND SCAN
#define IS_NONDECREASING (!COMPLEX)
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(y, STEP_OUTPUT, -INFINITY)

#define LOGSUM_OFFSET 0
#include "kernels/common/logsum_reduction.h"

INLINE void compute_outputs(aggregate prefix, operands *op) { op->y = get_logsumexp(prefix, op); }
