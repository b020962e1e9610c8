/* h[t] = a[t] h[t - 1] + b[t], with h[-1] = 0. Its derivatives are recurrences of the same form, so
 * it gives the higher derivatives of cumprod and of log_linear_recurrence. */
#define KERNEL_KIND SCAN
#define OPERANDS(DECLARE)     \
    DECLARE(a, STEP_INPUT, 1) \
    DECLARE(b, STEP_INPUT, 0) \
    DECLARE(h, STEP_OUTPUT, 0)

#include "kernels/common/operands.h"
#include "math/wide_range.h"

/* The map h -> slope h + offset. The slope of many steps may be out of range where h is not. */
typedef struct {
    number offset;
    wide_range_number slope;
} aggregate;

INLINE aggregate get_identity(void) { return (aggregate){splat_number(0), wide_one()}; }
INLINE aggregate make_aggregate(operands *op) { return (aggregate){op->b, to_wide(op->a)}; }

/* As with a grad or a weight of 0, the product is 0 if either factor is, even if the other is
 * infinite or NaN. */
INLINE aggregate advance_prefix(aggregate s, operands *op) {
    mask is_used = is_nonzero(s.offset) & is_nonzero(op->a);
    s.offset =
        multiply_add(number_or_zero(is_used, op->a), number_or_zero(is_used, s.offset), op->b);
    return s;
}
#define HAS_ADVANCE_PREFIX 1

INLINE wide_range_number multiply_unless_zero(wide_range_number a, wide_range_number b) {
    mask is_used = is_nonzero(a.mantissa) & is_nonzero(b.mantissa);
    return normalize_wide(number_or_zero(is_used, multiply(a.mantissa, b.mantissa)),
                          a.exponent + b.exponent, a.coarse_exponent + b.coarse_exponent);
}

INLINE aggregate accumulate(aggregate s, operands *op) {
    return (aggregate){advance_prefix(s, op).offset, multiply_unless_zero(s.slope, to_wide(op->a))};
}

INLINE aggregate combine(aggregate earlier, aggregate later) {
    number carried = round_to_native(multiply_unless_zero(later.slope, to_wide(earlier.offset)));
    return (aggregate){add(carried, later.offset),
                       multiply_unless_zero(earlier.slope, later.slope)};
}

INLINE void compute_outputs(aggregate prefix, operands *op) { op->h = prefix.offset; }
