/* Names the x86 intrinsic for the target's width and precision: X86(max) may be _mm256_max_pd. */
#pragma once

#include <immintrin.h>
#include <stdbool.h>

#include "simd/lanes.h"

#if VECTOR_BYTES == 64
#define X86_WIDTH(name) _mm512_##name
#elif VECTOR_BYTES == 32
#define X86_WIDTH(name) _mm256_##name
#else
#define X86_WIDTH(name) _mm_##name
#endif

#if PRECISION == 32
#define X86(name) X86_WIDTH(name##_ps)
#define X86_MASK(name) X86_WIDTH(name##_ps_mask)
#else
#define X86(name) X86_WIDTH(name##_pd)
#define X86_MASK(name) X86_WIDTH(name##_pd_mask)
#endif

#define HAS_STREAMING_STORES
INLINE void store_streaming(void *to, vec v) {
    UNROLLED for (int i = 0; i < VECTOR_BYTES / STREAM_ALIGNMENT; i++) {
        __m128i piece;
        __builtin_memcpy(&piece, (char *)&v + i * STREAM_ALIGNMENT, sizeof piece);
        _mm_stream_si128((__m128i *)to + i, piece);
    }
}
INLINE void fence_streaming_stores(void) { _mm_sfence(); }

/* <fenv.h> would also rewrite the x87 state, at ten times the cost. */
#define HAS_RANGE_FLAGS true
INLINE bool test_and_clear_range_flags(void) {
    unsigned status = _mm_getcsr(), errors = status & (_MM_EXCEPT_OVERFLOW | _MM_EXCEPT_UNDERFLOW);
    if (errors)
        _mm_setcsr(status ^ errors);
    return errors;
}
