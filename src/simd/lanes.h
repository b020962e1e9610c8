/* The types, bit operations and shuffles of every SIMD target, in the vector extensions of GCC and
 * Clang. */
#pragma once

#include "simd/precision.h"

#define LANES (VECTOR_BYTES * 8 / PRECISION)

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits bits __attribute__((vector_size(VECTOR_BYTES)));

/* MAP_LANES(f, arg, 0) expands to f(arg, 0), f(arg, 1), ..., f(arg, LANES - 1). */
#define LANES_2(f, arg, i) f(arg, (i)), f(arg, ((i) + 1))
#define LANES_4(f, arg, i) LANES_2(f, arg, i), LANES_2(f, arg, (i) + 2)
#define LANES_8(f, arg, i) LANES_4(f, arg, i), LANES_4(f, arg, (i) + 4)
#define LANES_16(f, arg, i) LANES_8(f, arg, i), LANES_8(f, arg, (i) + 8)
#if LANES == 2
#define MAP_LANES LANES_2
#elif LANES == 4
#define MAP_LANES LANES_4
#elif LANES == 8
#define MAP_LANES LANES_8
#else
#define MAP_LANES LANES_16
#endif

/* Lane i of the result is lane source(arg, i) of the concatenation of a and b. */
#ifdef __clang__
#define SHUFFLE(a, b, source, arg) __builtin_shufflevector(a, b, MAP_LANES(source, arg, 0))
#else
#define SHUFFLE(a, b, source, arg) __builtin_shuffle(a, b, (bits){MAP_LANES(source, arg, 0)})
#endif

#define CONSTANT(value, i) (value)
#define REVERSED(unused, i) (LANES - 1 - (i))
#define SWAPPED(size, i) (((i) ^ (size)) % LANES)
#define EVEN(unused, i) (2 * (i) + (2 * (i) >= LANES))
#define ZIPPED(half, i) ((i) / 4 * 4 + (half) + (i) % 4 / 2 + (i) % 2 * LANES)
#define LOW_BLOCKS(size, i) ((i) & (size) ? LANES + (i) - (size) : (i))
#define HIGH_BLOCKS(size, i) ((i) & (size) ? LANES + (i) : ((i) + (size)) % LANES)

#define SIGN_BIT ((real_bits)1 << (PRECISION - 1))

INLINE vec splat(real value) { return (vec){MAP_LANES(CONSTANT, value, 0)}; }
INLINE vec vec_abs(vec v) { return (vec)((bits)v & ~SIGN_BIT); }
INLINE vec copy_sign(vec v, vec sign) { return (vec)((bits)vec_abs(v) | ((bits)sign & SIGN_BIT)); }
INLINE vec reverse_lanes(vec v) { return SHUFFLE(v, v, REVERSED, 0); }

/* Swaps adjacent blocks of `size` lanes, for a size of 1, 2, 4 or 8. */
INLINE vec swap_blocks(vec v, int size) {
    return size == 1   ? SHUFFLE(v, v, SWAPPED, 1)
           : size == 2 ? SHUFFLE(v, v, SWAPPED, 2)
           : size == 4 ? SHUFFLE(v, v, SWAPPED, 4)
                       : SHUFFLE(v, v, SWAPPED, 8);
}

/* Unlike memcpy, a store through this type tells the compiler that only reals change. */
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(1)));

INLINE vec load(const void *from) { return *(const unaligned_vec *)from; }
INLINE void store(void *to, vec v) { *(unaligned_vec *)to = v; }

#if PRECISION == 32
typedef uint16_t narrow_bits __attribute__((vector_size(VECTOR_BYTES / 2)));

INLINE narrow_bits load_narrow_bits(const void *from, int count) {
    narrow_bits narrow = {0};
    memcpy(&narrow, from, (size_t)count * sizeof(uint16_t));
    return narrow;
}

INLINE void store_narrow_bits(void *to, narrow_bits narrow, int count) {
    memcpy(to, &narrow, (size_t)count * sizeof(uint16_t));
}

/* A bfloat16 is the upper 16 bits of a float32. */
INLINE vec load_bfloat16(const void *from, int count) {
    return (vec)(__builtin_convertvector(load_narrow_bits(from, count), bits) << 16);
}

/* Rounds to nearest, ties to even. A NaN gets its quiet bit, and no carry from its payload. */
INLINE void store_bfloat16(void *to, vec v, int count) {
    bits is_nan = (bits)(v != v), rounding = 0x7fff + ((bits)v >> 16 & 1);
    bits rounded = ((bits)v + (rounding & ~is_nan)) | (is_nan & 0x400000);
    store_narrow_bits(to, __builtin_convertvector(rounded >> 16, narrow_bits), count);
}
#endif

/* Returns the even elements of 2 LANES - 1 consecutive ones, given the first LANES and the last
 * LANES of them. Neither load then reads past the last even element. */
INLINE vec concat_even(vec first, vec last) { return SHUFFLE(first, last, EVEN, 0); }

#define SWAP_BLOCKS(rows, size)                                                   \
    UNROLLED for (int i = 0; i < LANES; i++) {                                    \
        if (!(i & size)) {                                                        \
            vec low = SHUFFLE(rows[i], rows[i + size], LOW_BLOCKS, size);         \
            rows[i + size] = SHUFFLE(rows[i], rows[i + size], HIGH_BLOCKS, size); \
            rows[i] = low;                                                        \
        }                                                                         \
    }

/* Each round swaps one bit of the row index with the same bit of the lane index. For floats, two
 * rounds of zips do the first two bits with cheaper instructions. */
INLINE void transpose(vec rows[LANES]) {
#if PRECISION == 32
    UNROLLED for (int i = 0; i < LANES; i += 4) {
        vec *r = rows + i;
        UNROLLED for (int round = 0; round < 2; round++) {
            vec a = r[0], b = r[1], c = r[2], d = r[3];
            r[0] = SHUFFLE(a, c, ZIPPED, 0), r[1] = SHUFFLE(a, c, ZIPPED, 2);
            r[2] = SHUFFLE(b, d, ZIPPED, 0), r[3] = SHUFFLE(b, d, ZIPPED, 2);
        }
    }
#else
    SWAP_BLOCKS(rows, 1)
#if LANES > 2
    SWAP_BLOCKS(rows, 2)
#endif
#endif
#if LANES > 4
    SWAP_BLOCKS(rows, 4)
#endif
#if LANES > 8
    SWAP_BLOCKS(rows, 8)
#endif
}
