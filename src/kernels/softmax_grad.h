/* grad_x = conj(w) (grad - sum(conj(w) grad)), where w = softmax(x).
 *
 * If one term has most of the weight, its grad and that mean cancel. So the real kernel also sums
 * w (grad - the grad of the largest term), which is the same difference with no cancellation. */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(grad, STEP_INPUT, 0)      \
    DECLARE(grad_x, STEP_OUTPUT, 0)

#include "kernels/common/operands.h"
#include "math/gradient.h"
#include "math/weighted_mean.h"

typedef struct {
    weighted_mean mean; /* of conj(grad) */
#if !COMPLEX
    vec leading_grad;          /* of the term that equals the shift */
    compensated_sum deviation; /* sum(e^(x - shift) (grad - leading_grad)) */
#endif
} aggregate;

INLINE aggregate get_identity(void) { return (aggregate){.mean = weighted_mean_identity()}; }

INLINE aggregate make_aggregate(operands *op) {
    shift_update u = update_shift(splat(-INF), real_part(op->x), 0);
    aggregate s = {.mean =
                       weighted_mean_add(weighted_mean_identity(), op->x, conjugate(op->grad), u)};
#if !COMPLEX
    s.leading_grad = op->grad;
#endif
    return s;
}

INLINE aggregate combine(aggregate a, aggregate b) {
    shift_update u = update_shift(a.mean.weights.shift, b.mean.weights.shift, 0);
    aggregate s = {.mean = weighted_mean_combine(a.mean, b.mean, u)};
#if !COMPLEX
    mask m = u.is_replaced;
    s.leading_grad = if_then_else(m, b.leading_grad, a.leading_grad);
    vec weight = u.ratio * round_sum(select_sum(m, a.mean.weights.total, b.mean.weights.total));
    vec mean = if_then_else(m, weighted_mean_get_value(a.mean), weighted_mean_get_value(b.mean));
    vec half_difference = mean * splat(0.5) - s.leading_grad * splat(0.5); /* cannot overflow */
    vec deviation = if_then_else_zero(is_nonzero(weight), 2 * weight * half_difference);
    s.deviation = kahan_add(select_sum(m, b.deviation, a.deviation), deviation);
#endif
    return s;
}

INLINE aggregate accumulate(aggregate s, operands *op) { return combine(s, make_aggregate(op)); }

/* The terms of the row are e^(x - shift) / total. A dominant one has x = dominant_x. */
typedef struct {
    vec shift;
    number inverse_total, mean_grad;
    vec dominant_x, dominant_gradient;
} row_state;

INLINE row_state finalize(aggregate s, operands *op) {
    (void)op;
    vec shift = s.mean.weights.shift;
    number total = select_number(equal_scalar(shift, -INF), splat_number(1),
                                 round_finite_sum(s.mean.weights.total));
    row_state row = {clamp_shift(shift), divide(splat_number(1), conjugate(total)),
                     conjugate(weighted_mean_get_value(s.mean)), splat(NOT_A_NUMBER), zero()};
#if !COMPLEX
    row.dominant_gradient = (0 - round_finite_sum(s.deviation)) * row.inverse_total / total;
    mask has_dominant_term = less_scalar(total, 1.5) & is_finite(row.dominant_gradient);
    row.dominant_x = if_then_else(has_dominant_term, row.shift, row.dominant_x);
#endif
    return row;
}

INLINE number select_dominant(row_state row, const operands *op, number gradient) {
    return select_number(equal(real_part(op->x), row.dominant_x), from_real(row.dominant_gradient),
                         gradient);
}

/* The halves keep the difference of two huge values from overflowing. */
INLINE void compute_outputs(row_state row, operands *op) {
    vec exp_term = exp_flush_to_zero(subtract_shift(real_part(op->x), row.shift), 0);
    number half_difference = subtract(multiply_by_real(op->grad, splat(0.5)),
                                      multiply_by_real(row.mean_grad, splat(0.5)));
    number weight = multiply(apply_phase(op->x, 2 * exp_term), conjugate(row.inverse_total));
    number gradient = compute_term_gradient(op->x, weight, half_difference);
    op->grad_x = select_dominant(row, op, number_or_zero(is_nonzero(weight), gradient));
    op->invalid |= has_nan(op->grad_x) & has_inf(op->grad) & ~has_nan(weight);
}

#if !COMPLEX
#define HAS_SHIFTED_SUM 1
#define HAS_CANDIDATE_FIELDS 1
#define HAS_FAST_OUTPUTS 1
#define REUSES_EXP_TERMS 1

typedef struct {
    vec x, grad;
} shift_candidate;

INLINE shift_candidate get_shift_candidate(const operands *op) {
    return (shift_candidate){op->x, op->grad};
}

INLINE shift_candidate choose_candidate(shift_candidate a, shift_candidate b) {
    return (shift_candidate){maximum(a.x, b.x), if_then_else(less(b.x, a.x), a.grad, b.grad)};
}

typedef struct {
    vec shift, leading_grad;
    shifted_mean mean;
    compensated_sum deviation;
} shifted_sum;

INLINE shifted_sum start_sum(shift_candidate leader) {
    shifted_mean mean = shifted_mean_start(leader.x);
    return (shifted_sum){mean.shift, leader.grad, mean, compensated_from(zero())};
}

INLINE vec compute_exp_term(vec shift, const operands *op) {
    return exp_flush_to_zero(op->x - shift, 0);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    s.mean = shifted_mean_add(s.mean, exp_term, op->grad);
    s.deviation = compensated_add(s.deviation, exp_term * (op->grad - s.leading_grad));
    return s;
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) {
    a.mean = shifted_mean_add_sum(a.mean, b.mean);
    a.deviation = compensated_add_sum(a.deviation, b.deviation);
    return a;
}

INLINE mask try_finish_sum(shifted_sum s, shift_candidate leader, aggregate *result) {
    result->leading_grad = s.leading_grad, result->deviation = s.deviation;
    return shifted_mean_try_finish(s.mean, leader.x, &result->mean);
}

INLINE mask try_compute_outputs(row_state row, vec exp_term, operands *op) {
    vec gradient = mul_add(exp_term * row.inverse_total, op->grad - row.mean_grad, zero());
    op->grad_x = select_dominant(row, op, gradient);
    return ~is_finite(gradient);
}
#endif
