/* A sum that carries its own rounding errors, so that they do not accumulate with the number of
 * terms. */
#pragma once

#include "math/number.h"

typedef struct {
    number sum, compensation;
} compensated_sum;

INLINE compensated_sum compensated_from(number value) {
    return (compensated_sum){value, splat_number(0)};
}

/* Dekker's Fast2Sum. It is inexact only if |term| > |sum|, and then by one rounding error of that
 * term, which cannot accumulate. */
INLINE compensated_sum compensated_add(compensated_sum s, number term) {
    number sum = add(s.sum, term);
    return (compensated_sum){sum, add(s.compensation, subtract(term, subtract(sum, s.sum)))};
}

INLINE compensated_sum compensated_add_sum(compensated_sum a, compensated_sum b) {
    a.compensation = add(a.compensation, b.compensation);
    return compensated_add(a, b.sum);
}

/* Kahan's summation. It needs no renormalize_sum, but has a longer data dependency. */
INLINE compensated_sum kahan_add(compensated_sum s, number term) {
    return compensated_add(compensated_from(s.sum), add(term, s.compensation));
}

INLINE compensated_sum compensated_scale(compensated_sum s, vec factor) {
    return (compensated_sum){multiply_by_real(s.sum, factor),
                             multiply_by_real(s.compensation, factor)};
}

INLINE compensated_sum select_sum(mask m, compensated_sum yes, compensated_sum no) {
    return (compensated_sum){select_number(m, yes.sum, no.sum),
                             select_number(m, yes.compensation, no.compensation)};
}

INLINE compensated_sum sum_or_zero(mask m, compensated_sum s) {
    return (compensated_sum){number_or_zero(m, s.sum), number_or_zero(m, s.compensation)};
}

/* The value of a sum that cannot be infinite. */
INLINE number round_finite_sum(compensated_sum s) { return add(s.sum, s.compensation); }

/* The value of any sum. The compensation of an infinite one is NaN, and is ignored. */
INLINE number round_sum(compensated_sum s) {
    return add(s.sum, number_or_zero(is_finite_number(s.sum), s.compensation));
}

/* Moves the compensation into the sum. The compensation is itself an uncompensated sum, so this is
 * needed every few hundred terms. */
INLINE compensated_sum renormalize_sum(compensated_sum s) {
    return compensated_add(compensated_from(s.sum),
                           number_or_zero(is_finite_number(s.sum), s.compensation));
}
