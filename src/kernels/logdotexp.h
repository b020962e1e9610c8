/* y = log(sum(e^(a + b))), without storing a + b: one entry of a matrix product in log space. */
#define KERNEL_KIND REDUCTION
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)             \
    DECLARE(a, STEP_INPUT, -INFINITY) \
    DECLARE(b, STEP_INPUT, 0)         \
    DECLARE(y, ROW_OUTPUT, -INFINITY)

#define LOGSUM_OFFSET 0 /* the error bound of products is absolute */
#include "kernels/common/operands.h"
#include "math/shifted_logsum.h"

/* (a + b) / 2 cannot overflow, so it shows whether an infinite result came from finite inputs. */
typedef struct {
    logsum sum;
    vec max_half_term;
} aggregate;

INLINE vec get_half_term(const operands *op) {
    return mul_add(op->a, splat(0.5), op->b * splat(0.5));
}

INLINE aggregate get_identity(void) { return (aggregate){logsum_identity(), splat(-INF)}; }

INLINE aggregate make_aggregate(operands *op) {
    vec term = op->a + op->b;
    op->invalid |= is_nan(term) & ~(is_nan(op->a) | is_nan(op->b));
    return (aggregate){logsum_from_term(term), get_half_term(op)};
}

INLINE aggregate combine(aggregate a, aggregate b) {
    return (aggregate){logsum_combine(a.sum, b.sum), maximum(a.max_half_term, b.max_half_term)};
}

INLINE aggregate accumulate(aggregate s, operands *op) { return combine(s, make_aggregate(op)); }

INLINE void finalize(aggregate s, operands *op) {
    op->y = logsum_get_value(s.sum);
    op->overflow |= is_infinite(op->y) & is_finite(s.max_half_term);
}

#define HAS_SHIFTED_SUM 1
#define SKIPS_NEGLIGIBLE_TERMS 1

typedef shifted_logsum shifted_sum;

INLINE vec get_shift_candidate(const operands *op) { return get_half_term(op); }
INLINE shifted_sum start_sum(vec max_half_term) { return shifted_logsum_start(2 * max_half_term); }

/* Even 2^40 such terms add less than a rounding error. On a wide range few exps are left. */
INLINE mask is_negligible(vec shift, const operands *op) {
    return less(op->a + op->b, shift - (FRACTION_BITS + 40) * LN2);
}

INLINE vec compute_exp_term(vec shift, const operands *op) {
    return exp_flush_to_zero((op->a + op->b) - shift, 0);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    return (void)op, shifted_logsum_add(s, exp_term);
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) { return shifted_logsum_add_sum(a, b); }

INLINE mask try_finish_sum(shifted_sum s, vec max_half_term, aggregate *result) {
    *result = (aggregate){shifted_logsum_finish(s, 2 * max_half_term), max_half_term};
    return equal_scalar(s.shift, INF) | is_nan(s.total.sum);
}
