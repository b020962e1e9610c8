/* The vector interface on AVX-512, which has mask registers and exponent instructions. */
#pragma once

#include "simd/lanes.h"
#include "simd/x86.h"

#if PRECISION == 32
typedef __mmask16 mask;
#else
typedef __mmask8 mask;
#endif

INLINE mask less(vec a, vec b) { return X86_MASK(cmp)(a, b, _CMP_LT_OQ); }
INLINE mask less_equal(vec a, vec b) { return X86_MASK(cmp)(a, b, _CMP_LE_OQ); }
INLINE mask equal(vec a, vec b) { return X86_MASK(cmp)(a, b, _CMP_EQ_OQ); }
INLINE mask not_equal(vec a, vec b) { return X86_MASK(cmp)(a, b, _CMP_NEQ_UQ); }
INLINE mask not_less(vec a, vec b) { return X86_MASK(cmp)(a, b, _CMP_NLT_UQ); }
INLINE vec if_then_else(mask m, vec yes, vec no) { return X86(mask_mov)(no, m, yes); }
INLINE bool any_true(mask m) { return m != 0; }

INLINE vec maximum(vec a, vec b) { return X86(max)(a, b); }
INLINE vec minimum(vec a, vec b) { return X86(min)(a, b); }
INLINE vec mul_add(vec a, vec b, vec c) { return X86(fmadd)(a, b, c); }

INLINE vec get_raw_exponent(vec v) { return X86(getexp)(v); }
INLINE vec vec_ldexp(vec v, vec k) { return X86(scalef)(v, k); }
INLINE vec mul_by_pow2(vec v, vec k) { return vec_ldexp(v, k); }

/* Returns table[n % 16], where the integer n is in the low bits of each lane. */
#define HAS_LOOKUP
INLINE vec lookup_16(const real *table, vec n) {
#if PRECISION == 32
    return _mm512_permutexvar_ps((__m512i)n, load(table));
#else
    return _mm512_permutex2var_pd(load(table), (__m512i)n, load(table + 8));
#endif
}

INLINE mask first_n(int count) { return (mask)((1u << count) - 1); }

INLINE vec load_n(const void *from, int count) { return X86(maskz_loadu)(first_n(count), from); }

INLINE void store_n(void *to, vec v, int count) { X86(mask_storeu)(to, first_n(count), v); }

INLINE vec load_bools(const void *from, int count) {
    __m128i bytes = _mm_maskz_loadu_epi8(first_n(count), from);
    return X86(maskz_mov)((mask)_mm_test_epi8_mask(bytes, bytes), splat(1));
}

#if PRECISION == 32
INLINE vec load_promote(const void *from, int count) {
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first_n(count), from));
}

INLINE void store_float16(void *to, vec v, int count) {
    _mm256_mask_storeu_epi16(to, first_n(count), _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
#else
INLINE vec load_promote(const void *from, int count) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(first_n(count), from));
}
#endif
