/* A row of a scan, in a single pass over the array. */
#pragma once

#include "gpu/block_scan.h"
#include "gpu/thread_items.h"

#define NEEDS_UPSWEEP 0

template <class Items> INLINE void scan_items(const Items &items, aggregate prefix) {
    FOR_EACH_ITEM(i, items.count) {
        operands op = items.load(i);
        aggregate inclusive = advance_prefix(prefix, &op);
        compute_outputs(IS_EXCLUSIVE ? prefix : inclusive, &op);
        items.store(i, op);
        prefix = inclusive;
    }
}

INLINE aggregate read_upsweep(tile_row row) {
    return STAGE == DOWNSWEEP ? load_chunk_aggregate<prefix_monoid>(row) : get_identity();
}

INLINE void process_row(tile_row row, thread_items items, aggregate chunk_prefix) {
    aggregate prefix = get_identity();
    if (!HAS_SHORT_ROWS)
        prefix = scan_row<prefix_monoid>(row, reduce_items(items), PUBLISH_AND_SCAN);
    if (STAGE == DOWNSWEEP)
        prefix = combine(chunk_prefix, prefix);
    scan_items(items, prefix);
}
