/* The vector interface that all arithmetic is written on.
 *
 * A `vec` holds LANES reals and supports + - * /. A `mask` holds a boolean for each lane and
 * supports & | ~. Each target's header supplies:
 *
 *   splat, load, store               a scalar in every lane; unaligned memory access
 *   less, less_equal, equal          false for NaN
 *   not_less, not_equal              true for NaN
 *   if_then_else, any_true
 *   maximum(a, b), minimum(a, b)     b where either is NaN
 *   vec_abs, copy_sign
 *   mul_add(a, b, c)                 a b + c, fused where the hardware can
 *   get_raw_exponent(v)              floor(log2 |v|) if v is normal, else outside the normal range
 *   mul_by_pow2(v, k)                v 2^k, for an integer k such that 2^k is a normal number
 *   vec_ldexp(v, k)                  v 2^k, for any integer k
 *   test_and_clear_range_flags()     whether anything overflowed or underflowed since the last call
 *
 * The CPU targets also supply these for the drivers. The first four access `count` lanes, and read
 * the other lanes as zero.
 *
 *   load_n, store_n, load_bools
 *   load_promote                     from the floating-point type of half the width
 *   store_float16, load_bfloat16, store_bfloat16
 *   reverse_lanes, swap_blocks, concat_even, transpose
 */
#pragma once

#include "simd/precision.h"

#ifdef ON_GPU
#include "simd/gpu.h"
#elif VECTOR_BYTES == 64
#include "simd/avx512.h"
#elif VECTOR_BYTES
#include "simd/portable.h"
#else
#include "simd/extended.h"
#endif

/* A store that bypasses the cache, to a multiple of STREAM_ALIGNMENT. Nothing else may access that
 * memory before fence_streaming_stores. */
#ifndef HAS_STREAMING_STORES
INLINE void store_streaming(void *to, vec v) { store(to, v); }
INLINE void fence_streaming_stores(void) {}
#endif

#ifndef HAS_IF_THEN_ELSE_ZERO
INLINE vec if_then_else_zero(mask m, vec v) { return if_then_else(m, v, splat(0)); }
#endif

/* a / b within 2 ulp, where neither b nor 1 / b is subnormal. */
#ifndef HAS_RECIPROCAL
INLINE vec divide_by_normal(vec a, vec b) { return a / b; }
#endif

INLINE vec zero(void) { return splat(0); }
INLINE real get_lane(const vec *v, int lane) { return ((const real *)v)[lane]; }
INLINE real get_first_lane(vec v) { return get_lane(&v, 0); }
INLINE mask mask_false(void) { return less(zero(), zero()); }
INLINE mask equal_scalar(vec v, real value) { return equal(v, splat(value)); }
INLINE mask less_scalar(vec v, real limit) { return less(v, splat(limit)); }
INLINE mask greater_scalar(vec v, real limit) { return less(splat(limit), v); }
INLINE mask not_equal_scalar(vec v, real value) { return not_equal(v, splat(value)); }
INLINE mask is_nan(vec v) { return not_equal(v, v); }
INLINE mask is_finite(vec v) { return less_scalar(vec_abs(v), INF); }
INLINE mask is_infinite(vec v) { return equal_scalar(vec_abs(v), INF); }

/* Propagates NaN. */
INLINE vec clamp(vec v, real low, real high) {
    return minimum(splat(high), maximum(splat(low), v));
}

/* The integer nearest to a b, for |a b| < ROUNDER / 3. */
INLINE vec round_product(vec a, real b) {
    return mul_add(a, splat(b), splat(ROUNDING_CONSTANT)) - ROUNDING_CONSTANT;
}

/* floor(log2 |v|), limited so that both 2^e and 2^-e are normal numbers. */
INLINE vec get_exponent(vec v) {
    return minimum(maximum(get_raw_exponent(v), splat(1 - EXPONENT_BIAS)),
                   splat(EXPONENT_BIAS - 1));
}

/* These two convert between LANES contiguous rows of `count` <= 4 reals and their `count` columns.
 * Compilers turn them into a few shuffles. */
INLINE void deinterleave(vec *columns, const real *rows, int count) {
    real lanes[4][LANES];
    ROLLED for (int lane = 0; lane < LANES; lane++) {
        UNROLLED for (int i = 0; i < count; i++) lanes[i][lane] = rows[lane * count + i];
    }
    UNROLLED for (int i = 0; i < count; i++) columns[i] = load(lanes[i]);
}

INLINE void interleave(real *rows, const vec *columns, int count) {
    real lanes[4][LANES];
    UNROLLED for (int i = 0; i < count; i++) store(lanes[i], columns[i]);
    ROLLED for (int lane = 0; lane < LANES; lane++) {
        UNROLLED for (int i = 0; i < count; i++) rows[lane * count + i] = lanes[i][lane];
    }
}
