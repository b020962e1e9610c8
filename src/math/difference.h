/* Logarithms of differences of exponentials. */
#pragma once

#include "math/elementary.h"

/* 1 - e^x as one + rest, where `one` is 1 for x < -log(2) and 0 otherwise. Its logarithm is then
 * log1p(-e^x) or log(-expm1(x)), whichever is accurate, from one exp and one log. */
typedef struct {
    vec one, rest;
} complement;

/* 2^exponent, or 0 if that is subnormal. */
INLINE vec get_exp_scale(split_exp e) {
    return if_then_else_zero(greater_scalar(e.exponent, -EXPONENT_BIAS),
                             mul_by_pow2(splat(1), e.exponent));
}

INLINE complement compute_complement(vec x) {
    split_exp e = exp_split(clamp(x, -EXP_SPLIT_LIMIT, 1));
    vec power = get_exp_scale(e);
    vec one = if_then_else_zero(less_scalar(x, -LN2), splat(1));
    /* 1 - e^x = (1 - power) - power excess */
    return (complement){one, mul_add(-power, e.excess, (1 - one) - power)};
}

INLINE vec log_complement(complement c) { return log_of_sum(c.one, c.rest, zero()); }

/* e^x and 1 - e^x, each with relative accuracy. The second is NaN for x > 0. */
typedef struct {
    vec power, complement;
} exp_pair;

INLINE exp_pair compute_exp_pair(vec x) {
    split_exp e = exp_split(clamp(x, -EXP_SPLIT_LIMIT, 1));
    vec scale = get_exp_scale(e);
    return (exp_pair){scale * (1 + e.excess),
                      if_then_else(greater_scalar(x, 0), splat(NOT_A_NUMBER),
                                   mul_add(-scale, e.excess, 1 - scale))};
}
