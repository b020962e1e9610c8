/* The rule that all gradients of log sums follow: a term gets grad conj(e^x / sum). */
#pragma once

#include "math/number.h"
#include "math/shift.h"

/* grad / conj(sum). A zero grad gives zero even if the sum is NaN. */
INLINE number divide_gradient(number grad, number sum) {
    return number_or_zero(is_nonzero(grad), divide(grad, conjugate(sum)));
}

/* The same with the exponent held separately, so that it cannot overflow or underflow. */
INLINE split_number divide_gradient_split(number grad, number sum) {
    split_number split_grad = frexp_number(grad);
    return (split_number){divide_gradient(split_grad.mantissa, sum), split_grad.exponent};
}

/* conj(term) grad_over_sum, where `term` is e^x relative to the sum's shift. The gradient is
 * exactly zero if x is -inf or grad is zero, even if the other factor is NaN. */
INLINE number compute_term_gradient(number x, number term, number grad_over_sum) {
    mask is_used = not_equal_scalar(real_part(x), -INF) & is_nonzero(grad_over_sum);
    return number_or_zero(is_used, multiply(conjugate(term), grad_over_sum));
}

/* The gradient for x in a sum with the given shift, with no intermediate underflow. */
INLINE split_number compute_split_gradient(number x, vec shift, split_number grad_over_sum) {
    split_exp e = exp_split_clamped(subtract_shift(real_part(x), shift));
    number term = apply_phase(x, 1 + e.excess);
    return (split_number){compute_term_gradient(x, term, grad_over_sum.mantissa),
                          e.exponent + grad_over_sum.exponent};
}

INLINE number round_split_number(split_number z) { return ldexp_number(z.mantissa, z.exponent); }

/* Up to this modulus, a grad can be multiplied by a term that carries UNDERFLOW_OFFSET. The product
 * cannot overflow, and a term that was flushed to zero would have given a subnormal gradient. */
INLINE vec get_max_fast_grad(void) { return get_pow2((EXPONENT_BIAS - 3) / 2); }
