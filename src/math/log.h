/* The logarithm on a vector. Included by elementary.h.
 *
 * log(x) = k log 2 + log(1 + f), with k chosen so that 1 + f is in [sqrt(1/2), sqrt(2)]. */
#pragma once

#include "math/polynomial.h"

/* For |f| below this, log(1 + f) rounds to f. The higher terms are then skipped, because they could
 * be subnormal, which is slow. */
#define LOG1P_LINEAR_LIMIT (REAL_EPSILON / 16)

/* log((1 + f) 2^k). `is_nonlinear` is false where |f| <= LOG1P_LINEAR_LIMIT. */
INLINE vec log_reduced(vec f, vec k, mask is_nonlinear) {
    /* log(1 + f) = 2 atanh(s), and 2 s = f - s f leaves the division only in a correction. */
    vec s = if_then_else_zero(is_nonlinear, divide_by_normal(f, 2 + f)), square = s * s;
    vec correction = mul_add(square, POLYNOMIAL(square, LOG_POLYNOMIAL), -f);
    vec low_terms = mul_add(s, correction, k * LN2_PIECES[1]);
    return mul_add(k, splat(LN2_PIECES[0]), f + low_terms);
}

/* f = (a + b) / 2^k - 1. Both products are exact, so f is rounded at most once. */
INLINE vec reduce_log_argument(vec a, vec b, vec k) {
    vec scale = mul_by_pow2(splat(1), -k);
    return mul_add(b, scale, mul_add(a, scale, splat(-1)));
}

#if USES_HARDWARE_MATH
/* The hardware logarithm has an absolute error, which is too large for a small result. */
INLINE vec log1p_positive(vec x) {
    vec small = mul_add(x * x, POLYNOMIAL(x, LOG1P_POLYNOMIAL), x);
    return if_then_else(less_scalar(x, 1), small, approximate_log2(1 + x) * LN2);
}
#else
INLINE vec log1p_positive(vec x) {
    vec k = get_raw_exponent(mul_add(x, splat(SQRT2), splat(SQRT2)));
    vec f = reduce_log_argument(splat(1), x, k);
    return log_reduced(f, k, greater_scalar(x, LOG1P_LINEAR_LIMIT));
}
#endif

INLINE vec log_of_sum(vec a, vec b, vec exponent) {
    /* A subnormal sum, which implies a = 0, is scaled to a normal number first. */
    vec sum = a + b;
    vec offset = if_then_else_zero(less_scalar(sum, REAL_MIN), splat(FRACTION_BITS + 1));
    b = mul_by_pow2(b, offset);
    vec k = get_exponent((a + b) * SQRT2), f = reduce_log_argument(a, b, k);
    vec y = log_reduced(f, k - offset + exponent, greater_scalar(vec_abs(f), LOG1P_LINEAR_LIMIT));
    y = if_then_else(equal_scalar(sum, INF), sum, y);
    vec special = if_then_else(equal_scalar(sum, 0), splat(-INF), splat(NOT_A_NUMBER));
    return if_then_else(greater_scalar(sum, 0), y, special);
}
