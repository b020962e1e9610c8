/* The vector interface on SSE2, AVX2 and NEON, where a mask is a vector of all-ones lanes. */
#pragma once

#include "simd/lanes.h"

typedef bits mask;

INLINE mask less(vec a, vec b) { return (mask)(a < b); }
INLINE mask less_equal(vec a, vec b) { return (mask)(a <= b); }
INLINE mask equal(vec a, vec b) { return (mask)(a == b); }
INLINE mask not_equal(vec a, vec b) { return (mask)(a != b); }
INLINE mask not_less(vec a, vec b) { return ~less(a, b); }

#ifdef __x86_64__
#include "simd/x86.h"
#endif

#define HAS_IF_THEN_ELSE_ZERO
INLINE vec if_then_else_zero(mask m, vec v) { return (vec)((bits)v & m); }

INLINE vec if_then_else(mask m, vec yes, vec no) {
#if VECTOR_BYTES == 32
    return X86(blendv)(no, yes, (vec)m);
#else
    return (vec)(((bits)yes & m) | ((bits)no & ~m));
#endif
}

#ifdef __x86_64__
INLINE bool any_true(mask m) { return X86(movemask)((vec)m); }
INLINE vec maximum(vec a, vec b) { return X86(max)(a, b); }
INLINE vec minimum(vec a, vec b) { return X86(min)(a, b); }
#else
#include <arm_neon.h>

#include "simd/fenv_range.h"

INLINE bool any_true(mask m) { return vmaxvq_u32((uint32x4_t)m); }
INLINE vec maximum(vec a, vec b) { return if_then_else(less(b, a), a, b); }
INLINE vec minimum(vec a, vec b) { return if_then_else(less(a, b), a, b); }
#endif

INLINE vec mul_add(vec a, vec b, vec c) {
#if defined(__FMA__)
    return X86(fmadd)(a, b, c);
#elif defined(__x86_64__)
    return a * b + c;
#elif PRECISION == 32
    return vfmaq_f32(c, a, b);
#else
    return vfmaq_f64(c, a, b);
#endif
}

INLINE bits to_bits(vec v) { return (bits)v; }
INLINE vec from_bits(bits b) { return (vec)b; }

#include "simd/exponent_bits.h"

#define LANE_INDEX(unused, i) (i)
#define LANE_OR_ZERO(from, i) ((i) < count ? from[i] : 0)

#if VECTOR_BYTES == 32
INLINE __m256i first_n(int count) {
    return (__m256i)less((vec){MAP_LANES(LANE_INDEX, 0, 0)}, splat((real)count));
}

INLINE vec load_n(const void *from, int count) { return X86(maskload)(from, first_n(count)); }
#else
INLINE vec load_n(const void *from, int count) {
    const real *values = from;
    return (vec){MAP_LANES(LANE_OR_ZERO, values, 0)};
}
#endif

/* AVX2's masked store is slower than this on AMD processors. */
INLINE void store_n(void *to, vec v, int count) {
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < count)
            ((real *)to)[i] = v[i];
    }
}

INLINE vec load_bools(const void *from, int count) {
    const uint8_t *bytes = from;
    bits values = {MAP_LANES(LANE_OR_ZERO, bytes, 0)};
#if VECTOR_BYTES == 32 /* GCC would insert the bytes one by one */
    if (count == LANES)
        values = PRECISION == 32 ? (bits)_mm256_cvtepu8_epi32(_mm_loadu_si64(from))
                                 : (bits)_mm256_cvtepu8_epi64(_mm_loadu_si32(from));
#endif
    return if_then_else_zero((mask)(values != 0), splat(1));
}

#if PRECISION == 32 && ((defined(__F16C__) && VECTOR_BYTES == 32) || defined(__aarch64__))
INLINE vec load_promote(const void *from, int count) {
#ifdef __F16C__
    return _mm256_cvtph_ps((__m128i)load_narrow_bits(from, count));
#else
    return vcvt_f32_f16((float16x4_t)load_narrow_bits(from, count));
#endif
}

INLINE void store_float16(void *to, vec v, int count) {
#ifdef __F16C__
    store_narrow_bits(to, (narrow_bits)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT), count);
#else
    store_narrow_bits(to, (narrow_bits)vcvt_f16_f32(v), count);
#endif
}
#elif PRECISION == 32
/* The exponent and fraction of a float16, shifted left by 13 bits, are those of a float32 that is
 * 2^112 times too small. */
INLINE vec load_promote(const void *from, int count) {
    bits narrow = __builtin_convertvector(load_narrow_bits(from, count), bits);
    vec value = (vec)((narrow & 0x7fff) << 13) * 0x1p112f;
    bits special_exponent = less_equal(splat(0x1p16f), value) & (bits)splat(INF);
    return (vec)((bits)value | special_exponent | (narrow >> 15 << 31));
}

INLINE void store_float16(void *to, vec v, int count) {
    /* Adding 2^13 times the value's power of two rounds it to the 11 bits of a float16. */
    vec modulus = minimum(splat(0x1p16f), vec_abs(v));
    vec addend = (vec)((bits)maximum(modulus, splat(0x1p-14f)) & (bits)splat(INF)) * 0x1p13f;
    bits narrow = (bits)(((modulus + addend) - addend) * 0x1p-112f) >> 13;
    narrow = (bits)if_then_else(equal(v, v), (vec)narrow, (vec)((bits){0} + 0x7e00));
    narrow |= (bits)v >> 31 << 15;
    store_narrow_bits(to, __builtin_convertvector(narrow, narrow_bits), count);
}
#else
INLINE vec load_promote(const void *from, int count) {
    const float *values = from;
    return (vec){MAP_LANES(LANE_OR_ZERO, values, 0)};
}
#endif
