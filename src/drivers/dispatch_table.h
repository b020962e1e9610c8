/* The functions of a dispatch table that serve every kernel, which interface.h documents, and what
 * they share with the drivers. */
#pragma once

#include "drivers/interface.h"
#include "simd/simd.h"

/* Each build of a file exports its names with its own suffix. */
#define CONCATENATE_(a, b) a##_##b
#define CONCATENATE(a, b) CONCATENATE_(a, b)
#define EXPORTED(name) CONCATENATE(name, VARIANT)

void EXPORTED(gather)(const copy_descriptor *);
unsigned EXPORTED(scatter)(const copy_descriptor *);
void EXPORTED(apply_mask)(const tile *, int panel_count, int step_count, tile_view to,
                          tile_view from, tile_view otherwise, double fill);

void EXPORTED(store_aggregates)(tile *);
void EXPORTED(load_aggregates)(tile *);
void EXPORTED(combine_aggregates)(tile *);
void EXPORTED(scan_aggregates)(tile *);

void EXPORTED(scatter_reduce)(const scatter_reduction *, int partition_index);

unsigned EXPORTED(run_hmm)(const hmm_job *);

/* Load or store up to LANES strided elements. The store returns STATUS_OVERFLOW or 0. */
vec EXPORTED(load_strided)(storage, char *data, ptrdiff_t stride, int count);
unsigned EXPORTED(store_strided)(storage, char *data, ptrdiff_t stride, int count, vec);

INLINE char *get_address(tile_view v, ptrdiff_t panel_index, ptrdiff_t step_index) {
    return v.data + panel_index * v.panel_stride + step_index * v.step_stride;
}

INLINE void *get_state(const tile *t, int panel_index) {
    return t->states + (size_t)panel_index * t->state_size;
}

/* The first `count` lanes. */
INLINE mask mask_first_n(int count) {
    static const real lane_indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return less_scalar(load(lane_indices), (real)count);
}

INLINE int min_int(int a, int b) { return a < b ? a : b; }
