/* The mean of some values with weights e^x. A weight or a value of zero contributes exactly zero,
 * even if the other is infinite or NaN. */
#pragma once

#include "math/unbounded_sum.h"

typedef struct {
    scaled_sum weights;
    unbounded_sum products; /* relative to the same shift */
} weighted_mean;

INLINE weighted_mean weighted_mean_identity(void) {
    return (weighted_mean){scaled_sum_identity(), unbounded_zero()};
}

/* The products, or zero where they are about to be scaled by zero. A NaN weight is not zero. */
INLINE unbounded_sum get_remaining_products(weighted_mean m, vec scale) {
    return unbounded_or_zero(not_equal_scalar(scale, 0) | has_nan(m.weights.total.sum), m.products);
}

/* For u = update_shift(m.weights.shift, real_part(x), 0). */
INLINE weighted_mean weighted_mean_add(weighted_mean m, number x, number value, shift_update u) {
    number weight = apply_phase(x, get_exp_term(u));
    mask is_used = is_nonzero(weight) & is_nonzero(value) & not_equal_scalar(real_part(x), -INF);
    number product = number_or_zero(is_used, multiply(weight, scale_if_huge(value)));
    vec scale = get_old_sum_scale(u);
    unbounded_sum old = get_remaining_products(m, scale);
    return (weighted_mean){scaled_sum_add(m.weights, weight, u),
                           unbounded_add(unbounded_scale(old, scale), product, value)};
}

INLINE weighted_mean weighted_mean_combine(weighted_mean a, weighted_mean b, shift_update u) {
    unbounded_sum products = unbounded_combine(get_remaining_products(a, get_old_sum_scale(u)),
                                               get_remaining_products(b, get_exp_term(u)), u);
    return (weighted_mean){{u.shift, add_rescaled_totals(a.weights.total, b.weights.total, u)},
                           products};
}

INLINE number weighted_mean_get_value(weighted_mean m) {
    number ordinary = round_sum(m.products.ordinary), huge = round_sum(m.products.huge);
    number total = round_finite_sum(m.weights.total), mean = divide(ordinary, total);
    if (UNLIKELY(any_true(is_nonzero(huge)))) {
        mean = join_parts(mean, divide(huge, total));
#if !COMPLEX /* a mean of finite values is in range, though its rounding error may not be */
        mean = if_then_else(is_finite(huge), clamp(mean, -REAL_MAX, REAL_MAX), mean);
#endif
    }
    return number_or_zero(is_nonzero(ordinary) | is_nonzero(huge), mean);
}

/* The same sums where the largest x is known in advance, for finite values that are not huge. */
typedef struct {
    vec shift;
    compensated_sum weights, products;
} shifted_mean;

INLINE shifted_mean shifted_mean_start(vec max_x) {
    compensated_sum empty = compensated_from(splat_number(0));
    return (shifted_mean){clamp_shift(max_x), empty, empty};
}

INLINE shifted_mean shifted_mean_add(shifted_mean s, number weight, number value) {
    return (shifted_mean){s.shift, compensated_add(s.weights, weight),
                          compensated_add(s.products, multiply(weight, value))};
}

INLINE shifted_mean shifted_mean_add_sum(shifted_mean a, shifted_mean b) {
    return (shifted_mean){a.shift, compensated_add_sum(a.weights, b.weights),
                          compensated_add_sum(a.products, b.products)};
}

/* Returns the lanes in which *result is not valid. */
INLINE mask shifted_mean_try_finish(shifted_mean s, vec max_x, weighted_mean *result) {
    *result = (weighted_mean){{max_x, s.weights}, unbounded_from(s.products)};
    number products = round_finite_sum(s.products);
    return has_nan(products) | is_huge(max_norm(products));
}
