/* A sum of exponentials with any signs or phases, held as e^shift total. */
#pragma once

#include "math/compensated_sum.h"
#include "math/shift.h"

typedef struct {
    vec shift;
    compensated_sum total;
} scaled_sum;

INLINE scaled_sum scaled_sum_identity(void) {
    return (scaled_sum){splat(-INF), compensated_from(splat_number(0))};
}

/* A NaN x gives a NaN total. */
INLINE scaled_sum scaled_sum_from_term(number x) {
    vec modulus = if_then_else(is_nan(real_part(x)), real_part(x), splat(1));
    return (scaled_sum){real_part(x), compensated_from(apply_phase(x, modulus))};
}

/* Adds e^x, given u = update_shift(s.shift, real_part(x), 0) and term = e^(x - u.shift). */
INLINE scaled_sum scaled_sum_add(scaled_sum s, number term, shift_update u) {
    compensated_sum total = compensated_scale(s.total, get_old_sum_scale(u));
    return (scaled_sum){u.shift, compensated_add(total, term)};
}

/* The total of a + b, where u = update_shift(shift of a, shift of b, 0). */
INLINE compensated_sum add_rescaled_totals(compensated_sum a, compensated_sum b, shift_update u) {
    number addend = multiply_by_real(round_sum(b), get_exp_term(u));
    return renormalize_sum(compensated_add(compensated_scale(a, get_old_sum_scale(u)), addend));
}

INLINE scaled_sum scaled_sum_combine(scaled_sum a, scaled_sum b) {
    shift_update u = update_shift(a.shift, b.shift, 0);
    return (scaled_sum){u.shift, add_rescaled_totals(a.total, b.total, u)};
}
