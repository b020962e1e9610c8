/* y = log(sum(b e^x)). If `sign` is requested, y is the logarithm of the sum's modulus. */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(b, STEP_INPUT, 0)         \
    DECLARE(y, ROW_OUTPUT, -INFINITY) \
    DECLARE(sign, ROW_OUTPUT, 0)

#define NEEDS_RELATIVE_ACCURACY 1
#include "kernels/common/weighted_reduction.h"

INLINE void finalize(aggregate sum, operands *op) {
    op->y = weighted_sum_get_log(sum);
    if (op->is_requested.sign) {
        op->y = from_real(real_part(op->y));
        op->sign = weighted_sum_get_sign(sum);
    } else if (!COMPLEX) {
        mask is_negative = less_scalar(real_part(weighted_sum_get_sign(sum)), 0);
        op->y = select_number(is_negative, splat_number(NOT_A_NUMBER), op->y);
    }
    op->invalid |= equal_scalar(sum.infinity_phase, UNDEFINED_PHASE) & ~has_nan(get_total(sum));
}
