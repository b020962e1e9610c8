/* grad_x = grad - conj(w) sum(grad), where w = softmax(x).
 *
 * If one term has most of the weight, the two cancel. Its gradient is then computed from the other
 * terms alone, as grad (1 - w) - w sum(their grads). */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(grad, STEP_INPUT, 0)      \
    DECLARE(grad_x, STEP_OUTPUT, 0)

#define LOGSUM_OFFSET 0
#include "kernels/common/operands.h"
#include "math/gradient.h"
#include "math/logsum.h"
#include "math/unbounded_sum.h"

/* If max_grad is huge, both sums of grads are divided by HUGE_SCALE, so that neither overflows. */
typedef struct {
    logsum sum;
    number leading_grad; /* the sum over the terms that equal the shift */
    compensated_sum other_grads;
    vec max_grad;
} aggregate;

INLINE aggregate get_identity(void) { return (aggregate){.sum = logsum_identity()}; }

INLINE aggregate make_aggregate(operands *op) {
    return (aggregate){logsum_from_term(op->x), scale_if_huge(op->grad),
                       compensated_from(splat_number(0)), maximum(max_norm(op->grad), zero())};
}

INLINE aggregate rescale_grads(aggregate s, vec max_grad) {
    vec scale =
        if_then_else(is_huge(max_grad) & ~is_huge(s.max_grad), splat(1 / HUGE_SCALE), splat(1));
    return (aggregate){s.sum, multiply_by_real(s.leading_grad, scale),
                       compensated_scale(s.other_grads, scale), max_grad};
}

INLINE aggregate combine(aggregate a, aggregate b) {
    vec max_grad = maximum(a.max_grad, b.max_grad);
    a = rescale_grads(a, max_grad), b = rescale_grads(b, max_grad);
    mask is_b_leading = should_replace_shift(a.sum.shift, b.sum.shift);
    compensated_sum others = compensated_add_sum(a.other_grads, b.other_grads);
    others = compensated_add(others, select_number(is_b_leading, a.leading_grad, b.leading_grad));
    return (aggregate){logsum_combine(a.sum, b.sum),
                       select_number(is_b_leading, b.leading_grad, a.leading_grad),
                       renormalize_sum(others), max_grad};
}

INLINE aggregate accumulate(aggregate s, operands *op) { return combine(s, make_aggregate(op)); }

/* sum(grad) / conj(sum(e^(x - shift))) is grad_scale grad_over_sum. */
typedef struct {
    vec shift;
    number grad_over_sum;
    vec grad_scale, max_grad, dominant_x, dominant_gradient;
} row_state;

/* Grads that cancel do not hide a NaN x, as grads that are all zero do. */
INLINE row_state finalize(aggregate s, operands *op) {
    (void)op;
    number total = logsum_get_relative(s.sum), other_grads = round_sum(s.other_grads);
    number grad_sum = add(s.leading_grad, other_grads);
    mask has_grad = greater_scalar(s.max_grad, 0) | has_nan(grad_sum);
    row_state row = {clamp_shift(s.sum.shift),
                     number_or_zero(has_grad, divide(grad_sum, conjugate(total))),
                     if_then_else(is_huge(s.max_grad), splat(HUGE_SCALE), splat(1)),
                     s.max_grad,
                     splat(NOT_A_NUMBER),
                     zero()};
#if !COMPLEX
    row.dominant_gradient =
        (s.leading_grad * get_nonleading_sum(s.sum) - other_grads) / total * row.grad_scale;
    row.dominant_x = if_then_else(less_scalar(total, 1.5), s.sum.shift, row.dominant_x);
    row.dominant_x =
        if_then_else(greater_scalar(s.sum.shift, -INF), row.dominant_x, splat(NOT_A_NUMBER));
#endif
    return row;
}

INLINE number select_dominant(row_state row, const operands *op, number gradient) {
    return select_number(equal(real_part(op->x), row.dominant_x), from_real(row.dominant_gradient),
                         gradient);
}

/* The halves keep the second term from overflowing where the difference does not. */
INLINE void compute_outputs(row_state row, operands *op) {
    vec exp_term = exp_flush_to_zero(subtract_shift(real_part(op->x), row.shift), 0);
    number mean = compute_term_gradient(op->x, apply_phase(op->x, exp_term), row.grad_over_sum);
    vec half = if_then_else(is_huge(max_norm(op->grad)), splat(0.5), splat(1));
    number difference =
        subtract(multiply_by_real(op->grad, half), multiply_by_real(mean, half * row.grad_scale));
    op->grad_x = select_dominant(row, op, divide_by_real(difference, half));
    op->invalid |= has_nan(op->grad_x) & has_inf(op->grad) & ~is_nan(exp_term);
    op->overflow |= has_inf(op->grad_x) & is_finite(row.max_grad);
}

#if !COMPLEX
#include "math/shifted_logsum.h"

#define HAS_SHIFTED_SUM 1
#define HAS_FAST_OUTPUTS 1
#define REUSES_EXP_TERMS 1

typedef struct {
    vec shift;
    shifted_logsum sum;
    compensated_sum leading_grads, other_grads;
    vec max_grad;
} shifted_sum;

INLINE vec get_shift_candidate(const operands *op) { return op->x; }

INLINE shifted_sum start_sum(vec max_x) {
    return (shifted_sum){.shift = clamp_shift(max_x), .sum = shifted_logsum_start(max_x)};
}

INLINE vec compute_exp_term(vec shift, const operands *op) {
    return exp_flush_to_zero(op->x - shift, 0);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    mask is_leading = equal(op->x, s.shift);
    return (shifted_sum){s.shift, shifted_logsum_add(s.sum, exp_term),
                         compensated_add(s.leading_grads, if_then_else_zero(is_leading, op->grad)),
                         compensated_add(s.other_grads, if_then_else_zero(~is_leading, op->grad)),
                         maximum(vec_abs(op->grad), s.max_grad)};
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) {
    return (shifted_sum){a.shift, shifted_logsum_add_sum(a.sum, b.sum),
                         compensated_add_sum(a.leading_grads, b.leading_grads),
                         compensated_add_sum(a.other_grads, b.other_grads),
                         maximum(a.max_grad, b.max_grad)};
}

INLINE mask try_finish_sum(shifted_sum s, vec max_x, aggregate *result) {
    *result = (aggregate){shifted_logsum_finish(s.sum, max_x), round_sum(s.leading_grads),
                          s.other_grads, s.max_grad};
    return equal_scalar(max_x, INF) | is_huge(s.max_grad);
}

INLINE mask try_compute_outputs(row_state row, vec exp_term, operands *op) {
    vec gradient = mul_add(-exp_term, row.grad_over_sum * row.grad_scale, op->grad);
    op->grad_x = select_dominant(row, op, gradient);
    return ~is_finite(gradient) | is_infinite(row.dominant_gradient);
}
#endif
