/* The CUDA driver of reductions, scans and scan gradients. Included after the kernel.
 *
 * A block copies one tile to shared memory. Some threads share each of its rows, and combine
 * their aggregates by shuffles and then with the row's other tiles by a look-back. The outputs
 * replace the inputs in shared memory, and the block copies them back. */
#pragma once

#if KERNEL_KIND == REDUCTION
#include "gpu/reduction.h"
#elif KERNEL_KIND == SCAN
#include "gpu/scan.h"
#else
#include "gpu/scan_gradient.h"
#endif

static_assert(FIELD_COUNT(aggregate) <= MAX_FIELDS, "the aggregate has too many fields");

/* If the rows have one thread each, a tile may have several rows for each thread. */
template <class Function> INLINE void for_each_row(kernel_params p, tile t, Function process) {
    int index = get_thread_row(p.g);
    do
        process(tile_row{p, t, index}, get_thread_items(p.g, t, index));
    while (HAS_SHORT_ROWS && (index += blockDim.x) < t.row_count);
}

/* Publishes the tile's aggregates in the prefix tree. The forward aggregate does not depend on the
 * output gradient, so that is not loaded. */
INLINE void run_upsweep(kernel_params p, tile t) {
    start_tile_load(p, t, STEP_INPUT);
    finish_tile_load(p, t);
    for_each_row(p, t, [](tile_row row, thread_items items) {
        aggregate total = scan_row<prefix_monoid>(row, reduce_items(items), PUBLISH_ONLY);
        if (STAGE == UPSWEEP && holds_row_total<prefix_monoid>(row))
            store_aggregate(row.p, PREFIX, get_row_address(row.p, PREFIX, row.get_array_row()),
                            total);
    });
}

INLINE void run_downsweep(kernel_params p, tile t) {
    const bool reads_steps = HAS_ROLE(STEP_OUTPUT) || STAGE != DOWNSWEEP;
    if (reads_steps)
        start_tile_load(p, t, STEP_INPUTS);
    aggregate upsweep_result = read_upsweep(tile_row{p, t, get_thread_row(p.g)});
    if (reads_steps)
        finish_tile_load(p, t);
    for_each_row(p, t, [&](tile_row row, thread_items items) {
        bool is_first_row = !HAS_SHORT_ROWS || row.index == threadIdx.x;
        process_row(row, items, is_first_row ? upsweep_result : read_upsweep(row));
    });
    if (HAS_ROLE(STEP_OUTPUT) && STAGE != SUFFIX_UPSWEEP)
        store_tile(p, t);
}

struct work_item {
    bool is_upsweep;
    unsigned index;
};

/* Where each tile needs both an upsweep and a downsweep, one launch does both. The first
 * upsweep_lead blocks are upsweeps, and the two then alternate. So a downsweep finds its row's tree
 * complete, and its tile still in the L2 cache. */
INLINE work_item assign_work(const geometry &g) {
    if (STAGE == UPSWEEP || !NEEDS_UPSWEEP || HAS_SHORT_ROWS)
        return {STAGE == UPSWEEP, blockIdx.x};
    if (blockIdx.x < g.upsweep_lead)
        return {true, blockIdx.x};
    unsigned index = blockIdx.x - g.upsweep_lead, pair_count = g.upsweep_count - g.upsweep_lead;
    if (index >= 2 * pair_count)
        return {false, index - pair_count};
    return {index % 2 == 1, index / 2 + index % 2 * g.upsweep_lead};
}

ENTRY_POINT(MIN_BLOCKS) run_kernel(KERNEL_ARGUMENT addresses a, KERNEL_ARGUMENT geometry g) {
    work_item work = assign_work(g);
    tile t = locate_tile(g, work.index, KERNEL_KIND == SCAN_GRADIENT && !work.is_upsweep);
    if (t.row_count == 0)
        return;
    if (work.is_upsweep)
        run_upsweep({a, g}, t);
    else
        run_downsweep({a, g}, t);
}
