/* Copies a block of an array to or from a buffer of vectors, converting its element type, by the
 * cheapest method for its strides. Unused lanes are read as zero. No byte outside the array is
 * accessed. */
#include "drivers/dispatch_table.h"

typedef enum { GATHER, SCATTER } copy_direction;

INLINE ptrdiff_t get_element_size(storage type) {
    return type == STORAGE_BOOL ? 1 : (ptrdiff_t)sizeof(real) / (type == STORAGE_NATIVE ? 1 : 2);
}

INLINE vec load_contiguous(storage type, const char *from, int count) {
#if PRECISION == 32
    if (type == STORAGE_BFLOAT16)
        return load_bfloat16(from, count);
#endif
#if LANES > 1
    if (type == STORAGE_NARROW)
        return load_promote(from, count);
#endif
    if (type == STORAGE_BOOL)
        return load_bools(from, count);
    return count == LANES ? load(from) : load_n(from, count);
}

INLINE void store_contiguous(storage type, char *to, vec v, int count) {
    if (type == STORAGE_NATIVE && count == LANES)
        store(to, v);
    else if (type == STORAGE_NATIVE)
        store_n(to, v, count);
#if PRECISION == 32
    else if (type == STORAGE_BFLOAT16)
        store_bfloat16(to, v, count);
    else
        store_float16(to, v, count);
#endif
}

INLINE void copy_elements(storage type, char *to, ptrdiff_t to_stride, const char *from,
                          ptrdiff_t from_stride, int count) {
    for (int i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, (size_t)get_element_size(type));
}

/* Copies between `count` strided elements of an array and the first lanes of *v. */
INLINE void copy_vector(copy_direction direction, storage type, vec *v, char *array,
                        ptrdiff_t stride, int count) {
    ptrdiff_t size = get_element_size(type);
    bool is_reversed = stride == -size && count == LANES;
    char *first = is_reversed ? array + (LANES - 1) * stride : array;
    vec staging = zero();
    if (direction == SCATTER) {
        if (stride == size || is_reversed) {
            store_contiguous(type, first, is_reversed ? reverse_lanes(*v) : *v, count);
        } else {
            store_contiguous(type, (char *)&staging, *v, LANES);
            copy_elements(type, array, stride, (char *)&staging, size, count);
        }
    } else if (stride == size || is_reversed) {
        vec loaded = load_contiguous(type, first, count);
        *v = is_reversed ? reverse_lanes(loaded) : loaded;
    } else if (stride == 2 * size && count == LANES) {
        *v = concat_even(load_contiguous(type, array, LANES),
                         load_contiguous(type, array + (LANES - 1) * size, LANES));
    } else if (stride == 0 && count == LANES) {
        staging = load_contiguous(type, array, 1);
        *v = splat(type == STORAGE_NATIVE ? *(const real *)array : get_first_lane(staging));
    } else if (type == STORAGE_NATIVE) {
        *v = zero();
        copy_elements(type, (char *)v, size, array, stride, count);
    } else {
        copy_elements(type, (char *)&staging, size, array, stride, count);
        *v = load_contiguous(type, (char *)&staging, LANES);
    }
}

INLINE vec *get_vector(const copy_descriptor *d, int i) {
    return (vec *)(d->buffer + i * d->inner.buffer_stride);
}

/* Keeps the compiler from computing many addresses in advance, which would spill them. */
INLINE char *advance_pointer(char *pointer, ptrdiff_t stride) {
    pointer += stride;
    OPAQUE(pointer);
    return pointer;
}

#define FOR_EACH_OUTER(d)                              \
    for (int remaining = d.outer.count; remaining > 0; \
         remaining--, d.array += d.outer.array_stride, d.buffer += d.outer.buffer_stride)

/* One vector at a time. */
INLINE void copy_vectors(copy_direction direction, storage type, copy_descriptor d,
                         ptrdiff_t lane_stride, int lane_count) {
    FOR_EACH_OUTER(d) for (int i = 0; i < d.inner.count; i++) {
        copy_vector(direction, type, get_vector(&d, i), d.array + i * d.inner.array_stride,
                    lane_stride, lane_count);
    }
}

/* Transposes `count` vectors from `start`, so that the array is accessed along `inner`. */
INLINE void copy_square(copy_direction direction, storage type, const copy_descriptor *d, int start,
                        ptrdiff_t stride, int count, int lane_count) {
    vec square[LANES];
    char *array = d->array + start * stride, *vector = (char *)get_vector(d, start);
    UNROLLED for (int i = 0; i < LANES; i++) {
        square[i] = direction == SCATTER && i < count ? *(vec *)vector : zero();
        vector = direction == SCATTER ? advance_pointer(vector, d->inner.buffer_stride) : vector;
    }
    if (direction == SCATTER)
        transpose(square);
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        if (lane < lane_count) {
            copy_vector(direction, type, &square[lane], array, stride, count);
            array = advance_pointer(array, d->lane_stride);
        }
    }
    if (direction == GATHER) {
        transpose(square);
        UNROLLED for (int i = 0; i < LANES; i++) {
            if (i < count) {
                *(vec *)vector = square[i];
                vector = advance_pointer(vector, d->inner.buffer_stride);
            }
        }
    }
}

/* A last square overlaps the one before it, unless `inner` is shorter than a vector. */
INLINE void copy_transposed(copy_direction direction, storage type, copy_descriptor d,
                            ptrdiff_t stride, int lane_count) {
    int count = d.inner.count;
    FOR_EACH_OUTER(d) {
        if (count < LANES)
            copy_square(direction, type, &d, 0, get_element_size(type), count, lane_count);
        for (int start = 0; count >= LANES && start < count; start += LANES)
            copy_square(direction, type, &d, min_int(start, count - LANES), stride, LANES,
                        lane_count);
    }
}

/* Rows of `count` elements with no gaps between them. */
INLINE void copy_packed_rows(copy_direction direction, storage type, copy_descriptor d, int count) {
    ptrdiff_t size = get_element_size(type);
    FOR_EACH_OUTER(d) {
        vec columns[MAX_PACKED_STEPS], converted[MAX_PACKED_STEPS];
        real *rows = type == STORAGE_NATIVE ? (real *)d.array : (real *)converted;
        if (direction == SCATTER) {
            UNROLLED for (int i = 0; i < count; i++) columns[i] = *get_vector(&d, i);
            interleave(rows, columns, count);
        }
        UNROLLED for (int i = 0; type != STORAGE_NATIVE && i < count; i++) {
            copy_vector(direction, type, &converted[i], d.array + i * LANES * size, size, LANES);
        }
        if (direction == GATHER) {
            deinterleave(columns, rows, count);
            UNROLLED for (int i = 0; i < count; i++) * get_vector(&d, i) = columns[i];
        }
    }
}

/* The branches all copy the same elements. They differ in which values are constants. */
INLINE void copy_block(copy_direction direction, storage type, copy_descriptor d) {
    assert(0 < d.lane_count && d.lane_count <= LANES);
    ptrdiff_t size = get_element_size(type);
    if (d.inner.array_stride < 0) {
        d.array += (d.inner.count - 1) * d.inner.array_stride, d.inner.array_stride *= -1;
        d.buffer += (d.inner.count - 1) * d.inner.buffer_stride, d.inner.buffer_stride *= -1;
    }
    ptrdiff_t inner_stride = d.inner.array_stride;
    bool is_full = d.lane_count == LANES;
    bool is_packed = is_full && inner_stride == size && d.lane_stride == d.inner.count * size;
    bool should_transpose = d.lane_stride != 0 && d.inner.count * d.lane_count > 2 * LANES;

    if (LANES == 1 || (is_full && d.lane_stride == size))
        copy_vectors(direction, type, d, size, LANES);
    else if (is_packed && d.inner.count == 2)
        copy_packed_rows(direction, type, d, 2);
    else if (is_packed && d.inner.count == 3)
        copy_packed_rows(direction, type, d, 3);
    else if (is_packed && d.inner.count == 4)
        copy_packed_rows(direction, type, d, 4);
    else if (should_transpose && inner_stride == size && is_full)
        copy_transposed(direction, type, d, size, LANES);
    else if (should_transpose && inner_stride == size)
        copy_transposed(direction, type, d, size, d.lane_count);
    else if (should_transpose && inner_stride == 2 * size && d.inner.count >= LANES)
        copy_transposed(direction, type, d, 2 * size, d.lane_count);
    else if (is_full && d.lane_stride == 2 * size)
        copy_vectors(direction, type, d, 2 * size, LANES);
    else if (is_full && d.lane_stride == -size)
        copy_vectors(direction, type, d, -size, LANES);
    else if (is_full && d.lane_stride == 0 && direction == GATHER)
        copy_vectors(direction, type, d, 0, LANES);
    else if (is_full)
        copy_vectors(direction, type, d, d.lane_stride, LANES);
    else if (d.lane_count == 1 || d.lane_stride == size)
        copy_vectors(direction, type, d, size, d.lane_count);
    else
        copy_vectors(direction, type, d, d.lane_stride, d.lane_count);
}

/* int64 is gathered as the bits of a float64, and then converted in the buffer. */
static void convert_integers(copy_descriptor d) {
#if PRECISION == 64
    typedef int64_t integers __attribute__((vector_size(VECTOR_BYTES)));
    FOR_EACH_OUTER(d) for (int i = 0; i < d.inner.count; i++) {
        *get_vector(&d, i) = __builtin_convertvector((integers)*get_vector(&d, i), vec);
    }
#endif
    (void)d;
}

void EXPORTED(gather)(const copy_descriptor *d) {
    if (d->storage == STORAGE_BOOL)
        copy_block(GATHER, STORAGE_BOOL, *d);
    else if (LANES > 1 && d->storage == STORAGE_NARROW)
        copy_block(GATHER, STORAGE_NARROW, *d);
    else if (PRECISION == 32 && d->storage == STORAGE_BFLOAT16)
        copy_block(GATHER, STORAGE_BFLOAT16, *d);
    else
        copy_block(GATHER, STORAGE_NATIVE, *d);
    if (d->storage == STORAGE_INT64)
        convert_integers(*d);
}

/* The lanes that are finite, but round to infinity in a narrow type. */
INLINE mask is_narrow_overflow(storage type, vec v) {
    real first_overflow = type == STORAGE_NARROW ? (real)0x1.ffep15 : (real)0x1.ffp127;
    return less_equal(splat(first_overflow), vec_abs(v)) & is_finite(v);
}

unsigned EXPORTED(scatter)(const copy_descriptor *descriptor) {
    copy_descriptor d = *descriptor;
    if (PRECISION != 32 || d.storage == STORAGE_NATIVE) {
        copy_block(SCATTER, STORAGE_NATIVE, d);
        return 0;
    }
    if (d.storage == STORAGE_NARROW)
        copy_block(SCATTER, STORAGE_NARROW, d);
    else
        copy_block(SCATTER, STORAGE_BFLOAT16, d);
    mask has_overflow = mask_false();
    FOR_EACH_OUTER(d) for (int i = 0; i < d.inner.count; i++) {
        has_overflow |= is_narrow_overflow(d.storage, *get_vector(&d, i));
    }
    return any_true(has_overflow & mask_first_n(d.lane_count)) ? STATUS_OVERFLOW : 0;
}

/* Blending the elements in registers avoids a stall on loading a vector that was just stored. */
vec EXPORTED(load_strided)(storage type, char *data, ptrdiff_t stride, int count) {
    vec v = zero();
    if (PRECISION == 32 && type != STORAGE_NATIVE)
        copy_vector(GATHER, type == STORAGE_NARROW ? STORAGE_NARROW : STORAGE_BFLOAT16, &v, data,
                    stride, count);
    else
        ROLLED for (int i = 0; i < count; i++) v =
            if_then_else(mask_first_n(i), v, splat(*(real *)(data + i * stride)));
    return v;
}

unsigned EXPORTED(store_strided)(storage type, char *data, ptrdiff_t stride, int count, vec v) {
    if (PRECISION == 32 && type != STORAGE_NATIVE)
        return EXPORTED(scatter)(
            &(copy_descriptor){data, (char *)&v, type, count, stride, {1, 0, 0}, {1, 0, 0}});
    ROLLED for (int i = 0; i < count; i++) * (real *)(data + i * stride) = get_lane(&v, i);
    return 0;
}
