/* The rule that the gradients of log(e^x1 - e^x2) follow, in terms of r = e^(x2 - x1). */
#pragma once

#include "kernels/common/operands.h"
#include "math/difference.h"

typedef exp_pair intermediate;

/* grad factor / (1 - r). It is exactly zero if grad or the factor is, and infinite if r = 1. */
INLINE vec compute_difference_gradient(exp_pair r, vec factor, operands *op) {
    mask is_used = is_nonzero(op->grad) & is_nonzero(factor);
    vec gradient = if_then_else_zero(is_used, op->grad * factor / r.complement);
    op->overflow |= is_infinite(gradient) & is_finite(op->grad) & is_nonzero(r.complement);
    return gradient;
}
