/* grad_x1 = grad conj(e^x1 / (e^x1 + e^x2)), and likewise grad_x2. */
#define KERNEL_KIND ELEMENTWISE
#define OPERANDS(DECLARE)              \
    DECLARE(x1, STEP_INPUT, -INFINITY) \
    DECLARE(x2, STEP_INPUT, -INFINITY) \
    DECLARE(grad, STEP_INPUT, 0)       \
    DECLARE(grad_x1, STEP_OUTPUT, 0)   \
    DECLARE(grad_x2, STEP_OUTPUT, 0)

#include "kernels/common/operands.h"
#include "math/gradient.h"

/* The modulus of the smaller term over that of the larger, times 2^UNDERFLOW_OFFSET. */
typedef vec intermediate;

INLINE intermediate compute_intermediate(const operands *op) {
    vec difference = subtract_shift(real_part(op->x1), real_part(op->x2));
    return exp_flush_to_zero(-vec_abs(difference), UNDERFLOW_OFFSET);
}

/* The general formula, for the lanes of `m`. */
INLINE void replace_gradients(mask m, number sum, operands *op) {
    vec shift = maximum(real_part(op->x1), real_part(op->x2));
    split_number quotient = divide_gradient_split(op->grad, sum);
    number grad_x1 = round_split_number(compute_split_gradient(op->x1, shift, quotient));
    number grad_x2 = round_split_number(compute_split_gradient(op->x2, shift, quotient));
    op->grad_x1 = select_number(m, grad_x1, op->grad_x1);
    op->grad_x2 = select_number(m, grad_x2, op->grad_x2);
    mask has_nan_input = has_nan(op->x1) | has_nan(op->x2) | has_nan(op->grad);
    op->invalid |= (has_nan(grad_x1) | has_nan(grad_x2)) & ~has_nan_input;
    op->overflow |= (has_inf(grad_x1) | has_inf(grad_x2)) & ~has_inf(op->grad);
}

INLINE void compute_outputs(intermediate scaled_ratio, operands *op) {
    mask is_x1_larger = less(real_part(op->x2), real_part(op->x1));
    vec one = get_pow2(UNDERFLOW_OFFSET);
    number term1 = apply_phase(op->x1, if_then_else(is_x1_larger, one, scaled_ratio));
    number term2 = apply_phase(op->x2, if_then_else(is_x1_larger, scaled_ratio, one));
    number sum = multiply_by_real(add(term1, term2), get_pow2(-UNDERFLOW_OFFSET));
    number quotient = divide(op->grad, conjugate(sum));
    /* The terms are both -inf, or else any term of -inf is already 0. */
    quotient = number_or_zero(not_equal_scalar(real_part(op->x1), -INF) |
                                  not_equal_scalar(real_part(op->x2), -INF),
                              quotient);
    op->grad_x1 = remove_offset(multiply(conjugate(term1), quotient), UNDERFLOW_OFFSET);
    op->grad_x2 = remove_offset(multiply(conjugate(term2), quotient), UNDERFLOW_OFFSET);

    mask has_failed = not_less(max_norm(quotient), get_max_fast_grad());
    if (COMPLEX)
        has_failed |= has_nan(quotient);
    if (UNLIKELY(any_true(has_failed)))
        replace_gradients(has_failed, sum, op);
}
