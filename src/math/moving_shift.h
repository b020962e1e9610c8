/* The shift of a sum that is multiplied by e^log_a at each step. Adding log_a to the shift leaves
 * the sum itself unchanged. */
#pragma once

#include "math/shift.h"
#include "math/two_sum.h"

/* base + drift. Each log_a is added to `drift`, so its rounding error does not depend on the
 * magnitude of the shift, and is compensated. Only `base` can be infinite or NaN. */
typedef struct {
    vec base;
    compensated_sum drift;
} moving_shift;

INLINE moving_shift shift_from(vec base) { return (moving_shift){base, compensated_from(zero())}; }

INLINE moving_shift select_shift(mask m, moving_shift yes, moving_shift no) {
    return (moving_shift){if_then_else(m, yes.base, no.base), select_sum(m, yes.drift, no.drift)};
}

INLINE moving_shift negate_shift(moving_shift s) {
    return (moving_shift){-s.base, {-s.drift.sum, -s.drift.compensation}};
}

/* A larger log_a goes to add_shifts, because Kahan's summation would round away the low digits of
 * `drift`, which matter again if a later log_a cancels it. This keeps the drift of the longest
 * sweep below 2^23, where float32 still has fraction bits. */
#define MAX_DRIFT_STEP 1024

INLINE mask is_large_step(vec log_a) { return not_less(vec_abs(log_a), splat(MAX_DRIFT_STEP)); }

INLINE moving_shift add_drift(moving_shift s, vec log_a) {
    return (moving_shift){s.base, kahan_add(s.drift, log_a)};
}

/* a + b, with as much of it in `base` as that can hold. */
INLINE moving_shift add_shifts(moving_shift a, moving_shift b) {
    compensated_sum bases = add_exactly(a.base, b.base);
    compensated_sum drift =
        compensated_add(compensated_add_sum(a.drift, b.drift), bases.compensation);
    compensated_sum base = add_exactly(bases.sum, drift.sum);
    drift = add_exactly(base.compensation, drift.compensation);
    return (moving_shift){base.sum, sum_or_zero(is_finite(base.sum), drift)};
}

/* The difference of equal infinities is 0, as in subtract_shift. */
INLINE vec zero_if_same_infinity(vec a_base, vec b_base, vec difference) {
    return if_then_else_zero(not_equal(a_base, b_base) | is_finite(a_base), difference);
}

INLINE vec subtract_shifts(moving_shift a, moving_shift b) {
    vec difference = ((a.base - b.base) + a.drift.sum) - b.drift.sum;
    return zero_if_same_infinity(a.base, b.base,
                                 difference + (a.drift.compensation - b.drift.compensation));
}

/* As update_shift, for difference = x - *shift. It also replaces *shift. */
INLINE shift_update replace_shift_if_lower(moving_shift *shift, moving_shift x, vec difference) {
    mask is_replaced = greater_scalar(difference, RESCALE_THRESHOLD);
    *shift = select_shift(is_replaced, x, *shift);
    vec log_ratio = if_then_else(is_replaced, -difference, difference);
    return (shift_update){is_replaced, shift->base, exp_flush_to_zero(log_ratio, 0)};
}

INLINE shift_update update_moving_shift(moving_shift *shift, moving_shift x) {
    return replace_shift_if_lower(shift, x, subtract_shifts(x, *shift));
}

/* update_moving_shift after add_drift, with a shorter data dependency. */
INLINE shift_update advance_moving_shift(moving_shift *shift, vec log_a, vec x) {
    vec difference = ((x - shift->base) - shift->drift.sum) - (log_a + shift->drift.compensation);
    difference = zero_if_same_infinity(x, shift->base, difference);
    *shift = add_drift(*shift, log_a);
    return replace_shift_if_lower(shift, shift_from(x), difference);
}

/* The logarithm of the product of some factors e^log_a. If one of them is zero, reset_count is
 * positive and `sum` is unused. A `sum` of -inf is therefore an overflow. */
typedef struct {
    moving_shift sum;
    vec reset_count;
} log_product;

INLINE log_product log_product_from(vec log_a) {
    return (log_product){shift_from(log_a), if_then_else_zero(equal_scalar(log_a, -INF), splat(1))};
}

INLINE mask has_reset(log_product p) { return greater_scalar(p.reset_count, 0); }

/* s + p.sum, where a -inf is an overflow and so does not cancel +inf. */
INLINE moving_shift add_log_product(moving_shift s, log_product p) {
    moving_shift sum = add_shifts(s, p.sum);
    sum.base = if_then_else(is_infinite(s.base) & equal(s.base, -p.sum.base), splat(INF), sum.base);
    return sum;
}

INLINE log_product combine_log_products(log_product a, log_product b) {
    return (log_product){add_log_product(a.sum, b), a.reset_count + b.reset_count};
}

INLINE log_product add_log_factor(log_product p, vec log_a) {
    mask is_large = is_large_step(log_a);
    if (UNLIKELY(any_true(is_large))) {
        log_product product = combine_log_products(p, log_product_from(log_a));
        p = (log_product){select_shift(is_large, product.sum, p.sum), product.reset_count};
        log_a = if_then_else_zero(~is_large, log_a);
    }
    return (log_product){add_drift(p.sum, log_a), p.reset_count};
}
