/* The first pass of a matrix product's gradient: quotient = grad / sum(e^(a + b - shift)), where
 * shift = 2 (half_shift + half_shift_error) is close to the largest a + b. */
#define KERNEL_KIND REDUCTION
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)                      \
    DECLARE(a, STEP_INPUT, -INFINITY)          \
    DECLARE(b, STEP_INPUT, 0)                  \
    DECLARE(grad, ROW_INPUT, 0)                \
    DECLARE(half_shift, ROW_OUTPUT, -INFINITY) \
    DECLARE(half_shift_error, ROW_OUTPUT, 0)   \
    DECLARE(quotient, ROW_OUTPUT, 0)

#include "kernels/common/product_term.h"
#include "math/gradient.h"
#include "math/scaled_sum.h"

typedef struct {
    compensated_sum shift; /* halved */
    compensated_sum total;
} aggregate;

INLINE aggregate get_identity(void) {
    return (aggregate){compensated_from(splat(-INF)), compensated_from(zero())};
}

INLINE aggregate make_aggregate(operands *op) {
    compensated_sum half_term = get_half_term(op);
    return (aggregate){half_term, scaled_sum_from_term(half_term.sum).total};
}

INLINE aggregate combine(aggregate a, aggregate b) {
    shift_update u = update_shift(zero(), subtract_half_terms(b.shift, a.shift), 0);
    return (aggregate){select_sum(u.is_replaced, b.shift, a.shift),
                       add_rescaled_totals(a.total, b.total, u)};
}

INLINE aggregate accumulate(aggregate s, operands *op) { return combine(s, make_aggregate(op)); }

INLINE void finalize(aggregate s, operands *op) {
    op->half_shift = s.shift.sum, op->half_shift_error = s.shift.compensation;
    op->quotient = divide_gradient(op->grad, round_finite_sum(s.total));
}

#define HAS_SHIFTED_SUM 1
#define HAS_CANDIDATE_FIELDS 1

typedef compensated_sum shift_candidate;

INLINE shift_candidate get_shift_candidate(const operands *op) { return get_half_term(op); }

INLINE shift_candidate choose_candidate(shift_candidate a, shift_candidate b) {
    mask is_tie_break = equal(b.sum, a.sum) & less(b.compensation, a.compensation);
    return select_sum(less(b.sum, a.sum) | is_tie_break, a, b);
}

typedef aggregate shifted_sum;

INLINE shifted_sum start_sum(shift_candidate max) {
    return (shifted_sum){max, compensated_from(zero())};
}

INLINE vec compute_exp_term(compensated_sum shift, const operands *op) {
    return exp_flush_to_zero(subtract_half_terms(get_half_term(op), shift), 0);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    return (void)op, (shifted_sum){s.shift, compensated_add(s.total, exp_term)};
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) {
    return (shifted_sum){a.shift, compensated_add_sum(a.total, b.total)};
}

INLINE mask try_finish_sum(shifted_sum s, shift_candidate max, aggregate *result) {
    *result = s;
    return (void)max, mask_false();
}
