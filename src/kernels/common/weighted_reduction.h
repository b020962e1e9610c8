/* The reduction of the inputs `x` and `b` to a weighted_sum. The kernel first defines
 * NEEDS_RELATIVE_ACCURACY: whether the logarithm of a sum near 1 must have relative accuracy. */
#pragma once

#include "kernels/common/operands.h"
#include "math/weighted_sum.h"

typedef weighted_sum aggregate;

INLINE aggregate get_identity(void) { return weighted_sum_identity(); }
INLINE aggregate combine(aggregate a, aggregate b) { return weighted_sum_combine(a, b); }

INLINE aggregate make_aggregate(operands *op) {
    weighted_sum term = weighted_sum_from_term(op->x, op->b);
    op->invalid |= has_nan(term.rest.sum) & ~(has_nan(op->x) | has_nan(op->b));
    return term;
}

INLINE aggregate accumulate(aggregate sum, operands *op) {
    return weighted_sum_combine(sum, make_aggregate(op));
}

/* The shifted sum multiplies by the weights as they are, without splitting them. */
#define HAS_SHIFTED_SUM 1

/* Defines exp_term = e^(x - coarse_shift) / 2^exponent, or 0 where x - coarse_shift < min_x. */
typedef struct {
    vec coarse_shift, exponent, min_x;
} term_scale;

INLINE term_scale make_term_scale(vec coarse_shift, vec exponent) {
    return (term_scale){clamp_shift(coarse_shift), exponent,
                        (exponent + (1 - EXPONENT_BIAS)) * LN2};
}

typedef struct {
    term_scale shift;
    compensated_sum total;
    vec max_weight, has_unit_weight; /* the second is 0 or 1 */
} shifted_sum;

INLINE vec get_shift_candidate(const operands *op) { return real_part(op->x); }

/* The largest exp_term is about 2^UNDERFLOW_OFFSET. */
INLINE shifted_sum start_sum(vec max_x) {
    vec coarse_shift = round_to_coarse_shift(max_x);
    vec exponent = round_product(subtract_shift(max_x, coarse_shift), LOG2_E);
    return (shifted_sum){make_term_scale(coarse_shift, exponent - (real)UNDERFLOW_OFFSET),
                         compensated_from(splat_number(0)), zero(), zero()};
}

INLINE vec compute_exp_term(term_scale scale, const operands *op) {
    return exp_or_zero(real_part(op->x) - scale.coarse_shift, -scale.exponent, scale.min_x);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    s.total = compensated_add(s.total, multiply(apply_phase(op->x, exp_term), op->b));
    s.max_weight = maximum(max_norm(op->b), s.max_weight);
    if (NEEDS_RELATIVE_ACCURACY)
        s.has_unit_weight =
            if_then_else(equal_scalar(real_part(op->b), 1), splat(1), s.has_unit_weight);
    return s;
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) {
    return (shifted_sum){a.shift, compensated_add_sum(a.total, b.total),
                         maximum(a.max_weight, b.max_weight),
                         maximum(a.has_unit_weight, b.has_unit_weight)};
}

/* The shifted sum has an absolute error of about eps. The bound allows that unless the sum is near
 * 1 and consists mostly of a term with b = 1 and x near 0. */
INLINE mask may_need_relative_accuracy(shifted_sum s, vec max_x) {
    mask is_candidate = greater_scalar(s.has_unit_weight, 0) & greater_scalar(max_x, -LN2 / 2) &
                        equal_scalar(s.shift.coarse_shift, 0);
    if (!NEEDS_RELATIVE_ACCURACY || !any_true(is_candidate))
        return mask_false();
    vec total = vec_ldexp(real_part(s.total.sum), s.shift.exponent);
    return is_candidate & greater_scalar(total, 0.75) & less_scalar(total, (real)4 / 3);
}

/* Terms and products below REAL_MIN are lost. That is negligible if the total is above the square
 * root of REAL_MIN, times any weight above 1. */
INLINE mask try_finish_sum(shifted_sum s, vec max_x, aggregate *result) {
    vec total = max_norm(s.total.sum);
    mask is_empty = equal_scalar(max_x, -INF) | equal_scalar(s.max_weight, 0);
    *result =
        (weighted_sum){if_then_else(is_empty, splat(-INF), s.shift.coarse_shift), s.shift.exponent,
                       s.total.sum, compensated_from(s.total.compensation), zero()};
    vec min_total = maximum(s.max_weight, splat(1)) * get_pow2(4 - EXPONENT_BIAS / 2);
    mask is_accurate = (less(min_total, total) | is_empty) & less_scalar(max_x, INF) &
                       less_scalar(total, REAL_MAX / 8) & ~has_nan(s.total.sum);
    return ~is_accurate | may_need_relative_accuracy(s, max_x);
}
