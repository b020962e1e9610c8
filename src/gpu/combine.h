/* The stages that combine the aggregates of a few chunks, with one thread for each row. They are
 * read from SUFFIX and their combination is stored in PREFIX. Included after the kernel. */
#pragma once

#include "gpu/elements.h"
#include "gpu/warp_scan.h"

template <class Monoid> INLINE void combine_row(kernel_params p, index_t row) {
    auto total = Monoid::identity();
    for (index_t i = 0; i < p.g.step_count; i++) {
        index_t step = Monoid::IS_BACKWARD != (bool)p.g.is_reversed ? p.g.step_count - 1 - i : i;
        const char *address = get_row_address(p, SUFFIX, row) + get_step_offset(p, SUFFIX, step);
        total = Monoid::combine(total, load_aggregate<decltype(total)>(p, SUFFIX, address));
    }
    store_aggregate(p, PREFIX, get_row_address(p, PREFIX, row), total);
}

ENTRY_POINT(1) run_kernel(KERNEL_ARGUMENT addresses a, KERNEL_ARGUMENT geometry g) {
    index_t row = (index_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (row < g.row_count && STAGE == COMBINE)
        combine_row<prefix_monoid>({a, g}, row);
#if KERNEL_KIND == SCAN_GRADIENT
    if (row < g.row_count && STAGE == COMBINE_SUFFIXES)
        combine_row<suffix_monoid>({a, g}, row);
#endif
}
