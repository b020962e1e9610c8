/* The error-free sum of two reals of any magnitudes. */
#pragma once

#include "math/compensated_sum.h"

/* Knuth's TwoSum. The compensation of a sum that is not finite is 0. */
INLINE compensated_sum add_exactly(vec a, vec b) {
    vec sum = a + b, rounded_b = sum - a;
    vec error = (a - (sum - rounded_b)) + (b - rounded_b);
    return (compensated_sum){sum, if_then_else_zero(is_finite(error), error)};
}
