/* y[i] = y[i - 1] x[i], rounded at each step as NumPy rounds it. */
#define KERNEL_KIND SCAN
#define IS_SEQUENTIAL 1
#define OPERANDS(DECLARE)     \
    DECLARE(x, STEP_INPUT, 1) \
    DECLARE(y, STEP_OUTPUT, 1)

#include "kernels/common/operands.h"

typedef number aggregate;

INLINE aggregate make_aggregate(operands *op) { return op->x; }

INLINE number multiply_unfused(number a, number b) {
#if COMPLEX
    return (number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
#else
    return a * b;
#endif
}

INLINE aggregate accumulate(aggregate product, operands *op) {
    number result = multiply_unfused(product, op->x);
    if (UNLIKELY(any_true(~is_finite_number(result)))) {
        op->overflow |= has_inf(result) & is_finite_number(product) & is_finite_number(op->x);
        op->invalid |= has_nan(result) & ~has_nan(product) & ~has_nan(op->x);
    }
    return result;
}

INLINE void compute_outputs(aggregate product, operands *op) { op->y = product; }
