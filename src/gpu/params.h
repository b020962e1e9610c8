/* The arguments of every CUDA kernel, and the addressing of its arrays. plan.py fills them in, and
 * defines the upper-case constants that no file here does. Included after the kernel. */
#pragma once

#include "kernels/common/defaults.h"

typedef long long index_t;
typedef unsigned long long word_t;

/* The arrays after the kernel's operands: a mask, and the aggregates of a row's other chunks. */
enum { WHERE = MAX_KERNEL_OPERANDS, PREFIX, SUFFIX, ARRAY_COUNT };

enum { STORAGE_NATIVE, STORAGE_FLOAT16, STORAGE_BFLOAT16 };

/* The stages of runtime/job.h. */
enum { WHOLE, UPSWEEP, SUFFIX_UPSWEEP, COMBINE, COMBINE_SUFFIXES, DOWNSWEEP };

/* What changes from call to call. An absent array is null. */
struct addresses {
    char *arrays[ARRAY_COUNT];
    const index_t *labels, *order; /* for segments: the label and the step of each position */
    word_t *tree;                  /* see look_back.h and segment_tree.h */
};

struct axis {
    index_t size;
    word_t reciprocal; /* 2^64 / size, rounded up */
    index_t strides[ARRAY_COUNT];
};

/* What depends only on the shapes, strides and dtypes. */
struct geometry {
    index_t row_count, step_count;
    index_t line_size;        /* the rows along the first axis, which no tile crosses */
    index_t field_strides[2]; /* of PREFIX and SUFFIX */
    int items_per_thread, tile_rows, tile_count; /* tile_count is per row */
    int row_threads_log2;                        /* of the threads that share a row */
    int is_columns, is_multi_axis, is_reversed;  /* see tile_copy.h */
    int pitch, buffer_size;                      /* in shared memory, in elements */
    int groups_per_line, group_count;            /* of tile_rows rows each */
    int band_width;                              /* the groups whose tiles are scheduled together */
    int upsweep_count, upsweep_lead;             /* see assign_work in agent.h */
    int node_count;                              /* in one row's tree */
    int segment_pass, tree_level;                /* see segments.h */
    int row_axis_count, step_axis_count;
    int storage[ARRAY_COUNT];
    axis axes[AXIS_CAPACITY]; /* those of the rows and then of the steps, each innermost first */
};

struct kernel_params {
    const addresses &a;
    const geometry &g;
};

/* The byte offset of position `index` over `count` axes. The last axis needs no division. */
INLINE index_t get_offset(const geometry &g, int array, int first_axis, int count, index_t index) {
    index_t offset = 0;
    int last = first_axis + count - 1;
    ROLLED for (int d = first_axis; d < last; d++) {
        const axis &a = g.axes[d];
        index_t quotient = (index_t)__umul64hi(index, a.reciprocal);
        quotient -= quotient * a.size > index;
        offset += (index - quotient * a.size) * a.strides[array];
        index = quotient;
    }
    return offset + index * g.axes[last].strides[array];
}

INLINE char *get_row_address(kernel_params p, int array, index_t row) {
    return p.a.arrays[array] + get_offset(p.g, array, 0, p.g.row_axis_count, row);
}

INLINE index_t get_step_offset(kernel_params p, int array, index_t step) {
    return get_offset(p.g, array, p.g.row_axis_count, p.g.step_axis_count, step);
}

/* Rows so short that one thread takes each are compiled separately, with no scan between threads.
 */
INLINE int get_row_threads_log2(const geometry &g) {
    return HAS_SHORT_ROWS ? 0 : g.row_threads_log2;
}
INLINE int get_row_threads(const geometry &g) { return 1 << get_row_threads_log2(g); }
INLINE int get_thread_row(const geometry &g) { return threadIdx.x >> get_row_threads_log2(g); }
INLINE int get_thread_rank(const geometry &g) { return threadIdx.x & (get_row_threads(g) - 1); }

INLINE index_t min_index(index_t a, index_t b) { return a < b ? a : b; }
