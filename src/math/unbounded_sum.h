/* A sum of gradients or tangents that cannot overflow. Terms that could overflow an ordinary sum
 * are summed separately, divided by HUGE_SCALE, which allows for 2^48 of them. */
#pragma once

#include "math/scaled_sum.h"

#define HUGE_SCALE ((real)0x1p48)

INLINE mask is_huge(vec norm) { return greater_scalar(norm, REAL_MAX / HUGE_SCALE); }

/* ordinary + HUGE_SCALE huge */
typedef struct {
    compensated_sum ordinary, huge;
} unbounded_sum;

INLINE unbounded_sum unbounded_from(compensated_sum ordinary) {
    return (unbounded_sum){ordinary, compensated_from(splat_number(0))};
}

INLINE unbounded_sum unbounded_zero(void) {
    return unbounded_from(compensated_from(splat_number(0)));
}

/* z, divided by HUGE_SCALE if it is huge. */
INLINE number scale_if_huge(number z) {
    return multiply_by_real(z, if_then_else(is_huge(max_norm(z)), splat(1 / HUGE_SCALE), splat(1)));
}

/* Adds a term that was computed from scale_if_huge(source). */
INLINE unbounded_sum unbounded_add(unbounded_sum s, number term, number source) {
    mask m = is_huge(max_norm(source));
    return (unbounded_sum){compensated_add(s.ordinary, number_or_zero(~m, term)),
                           compensated_add(s.huge, number_or_zero(m, term))};
}

/* As add_rescaled_totals. */
INLINE unbounded_sum unbounded_combine(unbounded_sum a, unbounded_sum b, shift_update u) {
    return (unbounded_sum){add_rescaled_totals(a.ordinary, b.ordinary, u),
                           add_rescaled_totals(a.huge, b.huge, u)};
}

INLINE unbounded_sum unbounded_scale(unbounded_sum s, vec factor) {
    return (unbounded_sum){compensated_scale(s.ordinary, factor),
                           compensated_scale(s.huge, factor)};
}

INLINE unbounded_sum unbounded_or_zero(mask m, unbounded_sum s) {
    return (unbounded_sum){sum_or_zero(m, s.ordinary), sum_or_zero(m, s.huge)};
}

/* The value of two results that are linear in `ordinary` and in `huge`. */
INLINE number join_parts(number ordinary, number huge) {
    return add(ordinary, multiply_by_real(huge, splat(HUGE_SCALE)));
}
