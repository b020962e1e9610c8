/* vec_ldexp in terms of mul_by_pow2. */
#pragma once

INLINE vec vec_ldexp(vec v, vec k) {
    if (!any_true(not_less(vec_abs(k), splat(EXPONENT_BIAS))))
        return mul_by_pow2(v, k);
    /* Three normal powers of two span the range from the smallest subnormal to infinity. */
    const real limit = 3 * (EXPONENT_BIAS - 3);
    k = minimum(maximum(k, splat(-limit)), splat(limit));
    vec third = mul_add(k, splat((real)1 / 3), splat(ROUNDING_CONSTANT)) - ROUNDING_CONSTANT;
    return mul_by_pow2(mul_by_pow2(mul_by_pow2(v, k - (third + third)), third), third);
}
