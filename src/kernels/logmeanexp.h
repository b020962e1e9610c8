/* y = log(sum(e^x) / term_count) */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(term_count, ROW_INPUT, 1) \
    DECLARE(y, ROW_OUTPUT, -INFINITY)

#include "kernels/common/logsum_reduction.h"

/* Dividing before the logarithm avoids the cancellation in log(sum) - log(term_count). */
INLINE void finalize(aggregate sum, operands *op) {
    vec term_count = real_part(op->term_count);
    number mean = divide_by_real(logsum_get_relative(sum), term_count);
    op->y = add(log_number(zero(), mean, zero()), from_real(sum.shift));
    mask is_undivided = equal_scalar(sum.shift, INF) | equal_scalar(term_count, 1);
    if (COMPLEX && UNLIKELY(any_true(is_undivided)))
        op->y = select_number(is_undivided, get_logsumexp(sum, op), op->y);
    op->invalid |= equal_scalar(term_count, 0);
}
