/* Numbers of twice the precision, as the unevaluated sum of two reals. Unlike a compensated_sum,
 * one stays exact when its terms cancel. */
#pragma once

#include "simd/simd.h"

typedef struct {
    vec high, low;
} double_word;

/* a + b, by Knuth's TwoSum of a.high and b. If that sum is infinite, `low` is 0. */
INLINE double_word add_to_double_word(double_word a, vec b) {
    vec sum = a.high + b, rounded_b = sum - a.high;
    vec error = (a.high - (sum - rounded_b)) + (b - rounded_b);
    return (double_word){sum, if_then_else_zero(equal(error, error), a.low + error)};
}

/* The same number, with `high` as its rounded value. */
INLINE double_word normalize_double_word(double_word a) {
    return add_to_double_word((double_word){a.high, zero()}, a.low);
}
