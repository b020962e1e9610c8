/* y[i] = x[0] ... x[i], in wide-range numbers. Partial products can then be combined in any
 * grouping, and a result overflows or underflows only if the exact product does. */
#define KERNEL_KIND SCAN
#define OPERANDS(DECLARE)     \
    DECLARE(x, STEP_INPUT, 1) \
    DECLARE(y, STEP_OUTPUT, 1)

#include "kernels/common/product_reduction.h"

INLINE void compute_outputs(aggregate prefix, operands *op) {
    op->y = round_to_native(prefix);
    op->overflow |= has_inf(op->y) & is_finite_number(prefix.mantissa);
}
