/* grad_a = sum(quotient e^(a + b - shift)), over the entries of a matrix product that one element
 * of `a` is a term of. The other inputs are the outputs of logdotexp_quotient for those entries. */
#define KERNEL_KIND REDUCTION
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)                    \
    DECLARE(a, STEP_INPUT, -INFINITY)        \
    DECLARE(b, STEP_INPUT, 0)                \
    DECLARE(half_shift, STEP_INPUT, 0)       \
    DECLARE(half_shift_error, STEP_INPUT, 0) \
    DECLARE(quotient, STEP_INPUT, 0)         \
    DECLARE(grad_a, ROW_OUTPUT, 0)

#include "kernels/common/product_term.h"
#include "math/gradient.h"

typedef compensated_sum aggregate;

INLINE aggregate get_identity(void) { return compensated_from(zero()); }

INLINE aggregate combine(aggregate a, aggregate b) {
    return renormalize_sum(compensated_add_sum(a, b));
}

INLINE aggregate make_aggregate(operands *op) {
    compensated_sum x = get_half_term(op), shift = {op->half_shift, op->half_shift_error};
    vec term = exp_flush_to_zero(subtract_half_terms(x, shift), 0);
    if (UNLIKELY(any_true(is_nan(term))))
        op->invalid |= is_nan(x.sum) & ~is_nan(op->a) & ~is_nan(op->b) & is_nonzero(op->quotient);
    return compensated_from(compute_term_gradient(x.sum, term, op->quotient));
}

INLINE aggregate accumulate(aggregate s, operands *op) {
    return compensated_add(s, make_aggregate(op).sum);
}

INLINE void finalize(aggregate s, operands *op) { op->grad_a = round_sum(s); }
