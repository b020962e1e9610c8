/* With S = sum(b e^x): grad_b = grad conj(e^x / S), and grad_x = conj(b) grad_b. */
#define KERNEL_KIND REDUCTION
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(b, STEP_INPUT, 0)         \
    DECLARE(grad, ROW_INPUT, 0)       \
    DECLARE(grad_x, STEP_OUTPUT, 0)   \
    DECLARE(grad_b, STEP_OUTPUT, 0)

#define NEEDS_RELATIVE_ACCURACY 0
#include "kernels/common/weighted_reduction.h"
#include "math/gradient.h"

typedef struct {
    vec coarse_shift;
    split_number grad_over_sum; /* relative to e^-coarse_shift */
#if !COMPLEX
    term_scale shift;
    vec fast_factor, max_x; /* grad_b = fast_factor exp_term, while x - coarse_shift <= max_x */
#endif
} row_state;

/* The fast formula allows weights and exp_terms to exceed their usual size by 2^EXPONENT_MARGIN. */
enum { EXPONENT_MARGIN = EXPONENT_BIAS / 4 };

INLINE row_state finalize(aggregate s, operands *op) {
    /* Against an empty sum x - coarse_shift is infinite, so the quotient can be finite. */
    split_number total = split_total(s);
    mask is_empty = equal_scalar(s.coarse_shift, -INF) & ~has_nan(total.mantissa);
    row_state row = {.coarse_shift = s.coarse_shift};
    row.grad_over_sum =
        divide_gradient_split(op->grad, select_number(is_empty, splat_number(1), total.mantissa));
    row.grad_over_sum.exponent =
        if_then_else_zero(~is_empty, row.grad_over_sum.exponent - total.exponent);
#if COMPLEX
    op->invalid |= has_inf(op->grad) & ~has_nan(op->grad) & ~has_nan(total.mantissa) & ~is_empty;
#else
    row.shift = make_term_scale(s.coarse_shift, s.exponent);
    vec exponent = if_then_else(is_empty, splat(-(real)UNDERFLOW_OFFSET),
                                row.grad_over_sum.exponent + s.exponent);
    row.fast_factor = vec_ldexp(row.grad_over_sum.mantissa, exponent);
    /* The factor must be normal, and small enough that no flushed exp_term or product matters. */
    mask is_fast =
        (greater_scalar(vec_abs(row.fast_factor), REAL_MIN) | equal_scalar(op->grad, 0)) &
        less(vec_abs(row.fast_factor), get_pow2(EXPONENT_MARGIN - UNDERFLOW_OFFSET - 2)) &
        less_scalar(s.coarse_shift, INF);
    vec max_x = (s.exponent + (real)(UNDERFLOW_OFFSET + EXPONENT_MARGIN)) * LN2;
    row.max_x =
        if_then_else(is_fast, if_then_else(is_empty, splat(-INF), max_x), splat(NOT_A_NUMBER));
#endif
    return row;
}

/* Infinite terms divide grad evenly among themselves, whatever their weights. */
INLINE void replace_infinite_terms(row_state row, split_number weight, mask m, operands *op) {
    number grad_x = round_split_number(row.grad_over_sum);
    number grad_b = ldexp_number(divide(grad_x, conjugate(weight.mantissa)), -weight.exponent);
    grad_b = select_number(has_inf(op->b), multiply_by_real(grad_x, zero()), grad_b);
    op->grad_x = select_number(m, grad_x, op->grad_x);
    op->grad_b = select_number(m, grad_b, op->grad_b);
}

INLINE void compute_outputs(row_state row, operands *op) {
    split_number grad_b = compute_split_gradient(op->x, row.coarse_shift, row.grad_over_sum);
    split_number weight = frexp_number(op->b);
    number grad_x = number_or_zero(is_nonzero(op->b) & is_nonzero(grad_b.mantissa),
                                   multiply(conjugate(weight.mantissa), grad_b.mantissa));
    op->grad_x = ldexp_number(grad_x, grad_b.exponent + weight.exponent);
    op->grad_b = round_split_number(grad_b);
    mask is_infinite_product = is_infinite_term(op->x, op->b);
    if (UNLIKELY(any_true(is_infinite_product)))
        replace_infinite_terms(row, weight, is_infinite_product, op);

    if (UNLIKELY(any_true(~is_finite_number(add(op->grad_x, op->grad_b))))) {
        /* Against a sum of zero, inf is the exact result and not an overflow. */
        number quotient = row.grad_over_sum.mantissa;
        op->overflow |= (has_inf(op->grad_x) | has_inf(op->grad_b)) & is_finite_number(op->x) &
                        is_finite_number(quotient) & not_equal_scalar(row.coarse_shift, -INF);
        op->invalid |=
            (has_nan(op->grad_x) | has_nan(op->grad_b)) & ~(has_nan(op->x) | has_nan(quotient));
    }
}

#if !COMPLEX
#define HAS_FAST_OUTPUTS 1
#define REUSES_EXP_TERMS 1

/* Adding zero turns -0 into +0, as in the general formula. */
INLINE mask try_compute_outputs(row_state row, vec exp_term, operands *op) {
    op->grad_x = mul_add(op->b * exp_term, row.fast_factor, zero());
    op->grad_b = mul_add(exp_term, row.fast_factor, zero());
    return ~less_equal(op->x - row.shift.coarse_shift, row.max_x) |
           not_less(vec_abs(op->b), get_pow2(EXPONENT_MARGIN));
}
#endif
