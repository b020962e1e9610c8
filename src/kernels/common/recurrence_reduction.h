/* The effect of some steps of the recurrence h = e^log_a h + e^log_b, as h -> e^log_slope h + h0.
 */
#pragma once

#define LOGSUM_OFFSET 0
#include "kernels/common/operands.h"
#include "math/logsum.h"
#include "math/moving_shift.h"

/* h, as a logsum with a moving shift. */
typedef struct {
    moving_shift shift;
    compensated_sum nonleading_sum;
} recurrence_state;

INLINE logsum to_logsum(recurrence_state h) { return (logsum){h.shift.base, h.nonleading_sum}; }

INLINE recurrence_state clear_state_where(mask m, recurrence_state h) {
    h.shift.base = if_then_else(m, splat(-INF), h.shift.base);
    h.nonleading_sum = sum_or_zero(~m, h.nonleading_sum);
    return h;
}

/* A log_a of -inf clears even a state of NaN or +inf. */
INLINE shift_update advance_state(recurrence_state *h, const operands *op) {
    vec log_a = op->log_a;
    mask is_large = is_large_step(log_a);
    if (UNLIKELY(any_true(is_large))) {
        h->shift = select_shift(is_large, add_shifts(h->shift, shift_from(log_a)), h->shift);
        *h = clear_state_where(equal_scalar(log_a, -INF), *h);
        log_a = if_then_else_zero(~is_large, log_a);
    }
    shift_update u = advance_moving_shift(&h->shift, log_a, op->log_b);
    h->nonleading_sum = logsum_add_shifted(to_logsum(*h), u).nonleading_sum;
    return u;
}

/* `h` is the result from h = 0. A NaN log_b makes log_slope NaN too, so if log_slope is +inf, then
 * a NaN h comes from multiplying that 0 by infinity. */
typedef struct {
    recurrence_state h;
    log_product log_slope;
} aggregate;

INLINE aggregate get_identity(void) {
    return (aggregate){{shift_from(splat(-INF)), compensated_from(zero())},
                       log_product_from(zero())};
}

INLINE aggregate advance_prefix(aggregate s, operands *op) {
    vec old_base = s.h.shift.base;
    advance_state(&s.h, op);
    if (UNLIKELY(any_true(is_large_step(op->log_a))))
        op->overflow |= is_finite(old_base) & is_finite(op->log_a) & less_scalar(op->log_b, INF) &
                        is_infinite(s.h.shift.base);
    return s;
}
#define HAS_ADVANCE_PREFIX 1

INLINE aggregate accumulate(aggregate s, operands *op) {
    advance_state(&s.h, op);
    s.log_slope = add_log_factor(s.log_slope, op->log_a);
    s.log_slope.sum.base = if_then_else(is_nan(op->log_b), op->log_b, s.log_slope.sum.base);
    return s;
}

INLINE aggregate make_aggregate(operands *op) {
    mask is_nan_product = not_less(op->log_a, splat(INF));
    log_product log_slope = log_product_from(op->log_a);
    log_slope.sum.base = if_then_else(is_nan(op->log_b), op->log_b, op->log_a);
    moving_shift shift = shift_from(if_then_else(is_nan_product, splat(NOT_A_NUMBER), op->log_b));
    vec nan_or_zero = if_then_else_zero(is_nan(shift.base), shift.base);
    return (aggregate){{shift, compensated_from(nan_or_zero)}, log_slope};
}

INLINE aggregate combine(aggregate earlier, aggregate later) {
    recurrence_state h = clear_state_where(has_reset(later.log_slope), earlier.h);
    mask is_zero = equal_scalar(h.shift.base, -INF);
    later.h = clear_state_where(equal_scalar(later.log_slope.sum.base, INF) & ~is_zero, later.h);
    h.shift = select_shift(is_zero, h.shift, add_log_product(h.shift, later.log_slope));
    shift_update u = update_moving_shift(&h.shift, later.h.shift);
    h.nonleading_sum = logsum_combine_shifted(to_logsum(h), to_logsum(later.h), u).nonleading_sum;
    return (aggregate){h, combine_log_products(earlier.log_slope, later.log_slope)};
}
