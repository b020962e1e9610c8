/* y = log(e^x1 + e^x2) */
#define KERNEL_KIND ELEMENTWISE
#define OPERANDS(DECLARE)              \
    DECLARE(x1, STEP_INPUT, -INFINITY) \
    DECLARE(x2, STEP_INPUT, -INFINITY) \
    DECLARE(y, STEP_OUTPUT, -INFINITY)

#include "kernels/common/operands.h"
#include "math/logsum.h"

#if COMPLEX
typedef logsum intermediate;

INLINE intermediate compute_intermediate(const operands *op) {
    return logsum_add(logsum_from_term(op->x1), op->x2);
}

INLINE void compute_outputs(intermediate sum, operands *op) {
    op->y = logsum_get_value(sum);
    op->invalid |= has_nan(op->y) & ~(has_nan(op->x1) | has_nan(op->x2));
}
#else
/* y = max(x1, x2) + log1p(e^-|x1 - x2|) */
typedef vec intermediate;

INLINE intermediate compute_intermediate(const operands *op) {
    return exp_flush_to_zero(-vec_abs(subtract_shift(op->x1, op->x2)), 0);
}

INLINE void compute_outputs(intermediate ratio, operands *op) {
    op->y = maximum(op->x1, op->x2) + log1p_positive(ratio);
}
#endif
