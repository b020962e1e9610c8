/* The backward sweep of a log scan's gradient: the sum of grad / conj(total) over the later steps,
 * relative to the shift at the current step. The fast formula has no huge part. */
#pragma once

#include "kernels/common/operands.h"
#include "math/gradient.h"
#include "math/unbounded_sum.h"

typedef struct {
    unbounded_sum sum;
    vec max_grad;
    mask has_nan_input;
} backward_state;

INLINE backward_state start_backward(void) {
    return (backward_state){unbounded_zero(), zero(), mask_false()};
}

/* The quotient that add_quotient takes for this step. */
INLINE number compute_quotient(backward_state *s, number grad, number total, bool is_fast) {
    if (is_fast) {
        s->max_grad = maximum(max_norm(grad), s->max_grad);
        return divide(grad, conjugate(total));
    }
    return divide_gradient(scale_if_huge(grad), total);
}

INLINE void rescale_backward(backward_state *s, vec scale, bool is_fast) {
    s->sum.ordinary = compensated_scale(s->sum.ordinary, scale);
    if (!is_fast)
        s->sum.huge = compensated_scale(s->sum.huge, scale);
}

/* Continues from `scale` times the sum of the steps after the sweep. */
INLINE void resume_backward(backward_state *s, unbounded_sum suffix, vec scale, bool is_fast) {
    s->sum = suffix;
    rescale_backward(s, scale, is_fast);
    if (is_fast)
        s->max_grad = if_then_else(is_nonzero(suffix.huge.sum), splat(INF), s->max_grad);
    else
        s->has_nan_input = has_nan(add(s->sum.ordinary.sum, s->sum.huge.sum));
}

INLINE void add_quotient(backward_state *s, number quotient, number grad, bool is_fast) {
    if (is_fast) {
        s->sum.ordinary = compensated_add(s->sum.ordinary, quotient);
        return;
    }
    s->sum = unbounded_add(s->sum, quotient, grad);
    /* An infinite complex grad gives a NaN quotient, which is not a NaN input. */
    s->has_nan_input |= has_nan(grad) | (has_nan(quotient) & ~has_inf(grad));
}

/* The gradient for x, where `term` is e^(x - shift), or 0 if x is -inf. */
INLINE number get_term_gradient(const backward_state *s, number x, number term, operands *op,
                                bool is_fast) {
    unbounded_sum sum = s->sum;
    if (is_fast) /* adding zero turns -0 into +0, as in the general formula */
        return multiply_add(conjugate(term), round_finite_sum(sum.ordinary), splat_number(0));
    number result = join_parts(compute_term_gradient(x, term, round_sum(sum.ordinary)),
                               compute_term_gradient(x, term, round_sum(sum.huge)));
    op->invalid |= has_nan(result) & ~s->has_nan_input;
    op->overflow |= has_inf(result) & is_finite_number(add(sum.ordinary.sum, sum.huge.sum));
    return result;
}

/* An infinity or NaN at any step remains in the sum. */
INLINE mask has_fast_backward_failed(const backward_state *s) {
    return is_huge(s->max_grad) | ~is_finite_number(s->sum.ordinary.sum);
}

INLINE unbounded_sum get_backward_sum(const backward_state *s, bool is_fast) {
    return is_fast ? unbounded_from(s->sum.ordinary) : s->sum;
}
