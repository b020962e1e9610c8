/* entry = e^x / scale, where `scale` depends on the row's maximum: an operand for BLAS. */
#define KERNEL_KIND REDUCTION
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(entry, STEP_OUTPUT, 0)    \
    DECLARE(row_max, ROW_OUTPUT, -INFINITY)

#include "kernels/common/matmul_scale.h"
#include "kernels/common/operands.h"

/* The largest x that is not NaN. */
typedef vec aggregate;

INLINE aggregate get_identity(void) { return splat(-INF); }
INLINE aggregate combine(aggregate a, aggregate b) { return maximum(a, b); }
INLINE aggregate accumulate(aggregate row_max, operands *op) { return maximum(op->x, row_max); }
INLINE aggregate make_aggregate(operands *op) { return accumulate(get_identity(), op); }

typedef matmul_scale row_state;

INLINE row_state finalize(aggregate row_max, operands *op) {
    op->row_max = row_max;
    return make_matmul_scale(row_max);
}

/* Where the maximum is not finite the entries are meaningless, and shifted_log rejects them. */
INLINE void compute_outputs(row_state scale, operands *op) {
    vec min_x = (scale.exponent + MIN_ENTRY_EXPONENT) * LN2;
    op->entry = exp_or_zero(op->x - scale.coarse_shift, -scale.exponent, min_x);
}
