/* y[t] = logaddexp(log_a[t] + y[t - 1], log_b[t]) */
#define KERNEL_KIND SCAN
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)                 \
    DECLARE(log_a, STEP_INPUT, 0)         \
    DECLARE(log_b, STEP_INPUT, -INFINITY) \
    DECLARE(y, STEP_OUTPUT, -INFINITY)

#include "kernels/common/recurrence_reduction.h"

INLINE void compute_outputs(aggregate prefix, operands *op) {
    moving_shift shift = prefix.h.shift;
    op->y = (shift.base + shift.drift.sum) +
            (shift.drift.compensation + logsum_get_log_relative(to_logsum(prefix.h)));
    op->invalid |= equal_scalar(op->log_a, INF) & is_nan(shift.base);
}
