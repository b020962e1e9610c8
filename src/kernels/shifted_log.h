/* y = log(product a_scale b_scale), where `product` is a BLAS sum of term_count products of the
 * entries of shifted_exp. y is NaN unless the entries that were flushed to zero are negligible. */
#define KERNEL_KIND ELEMENTWISE
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)              \
    DECLARE(product, STEP_INPUT, 0)    \
    DECLARE(a_max, STEP_INPUT, 0)      \
    DECLARE(b_max, STEP_INPUT, 0)      \
    DECLARE(term_count, STEP_INPUT, 0) \
    DECLARE(y, STEP_OUTPUT, -INFINITY)

#include "kernels/common/matmul_scale.h"
#include "kernels/common/operands.h"

typedef matmul_scale intermediate;

INLINE intermediate compute_intermediate(const operands *op) {
    matmul_scale a = make_matmul_scale(op->a_max), b = make_matmul_scale(op->b_max);
    return (matmul_scale){a.coarse_shift + b.coarse_shift, a.exponent + b.exponent};
}

INLINE void compute_outputs(intermediate scale, operands *op) {
    vec y = scale.coarse_shift + log_of_sum(zero(), op->product, scale.exponent);
    vec max_flushed_term = mul_by_pow2(splat(1), splat(MIN_ENTRY_EXPONENT + MAX_ENTRY_EXPONENT));
    vec min_product = op->term_count * (max_flushed_term * (2 / REAL_EPSILON));
    op->y = if_then_else(less(min_product, op->product) & is_finite(y), y, splat(NOT_A_NUMBER));
}
