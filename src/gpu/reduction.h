/* A row of a reduction. */
#pragma once

#include "gpu/block_scan.h"
#include "gpu/thread_items.h"

/* The output pass needs the total of all the tiles. */
#define NEEDS_UPSWEEP HAS_ROLE(STEP_OUTPUT)

/* Every thread of the row finalises it, since each needs the row state, but only one stores.
 * get_address(operand) locates the row's value. */
template <class Locator>
INLINE auto finalize_row(kernel_params p, Locator get_address, aggregate total, bool should_load,
                         bool should_store) {
    operands op = get_identities();
    FOR_EACH_OPERAND(k, ROW_INPUT) {
        if (should_load)
            *get_operand(&op, k) = load_element(p.g.storage[k], get_address(k));
    }
    FOR_EACH_OPERAND(k, ROW_OUTPUT)((bool *)&op.is_requested)[k] = should_store && p.a.arrays[k];
#if HAS_ROLE(STEP_OUTPUT)
    row_state state = finalize(total, &op);
#else
    finalize(total, &op);
#endif
    FOR_EACH_OPERAND(k, ROW_OUTPUT) {
        if (should_store && p.a.arrays[k])
            store_element(p.g.storage[k], get_address(k), *get_operand(&op, k));
    }
#if HAS_ROLE(STEP_OUTPUT)
    return state;
#endif
}

#if HAS_ROLE(STEP_OUTPUT)
template <class Items> INLINE void store_row_outputs(const Items &items, row_state state) {
    int i = 0;
#if HAS_FAST_OUTPUTS
    _Pragma("unroll 4") for (; i < items.count; i++) {
        operands op = items.load(i);
        if (try_compute_outputs(state, compute_exp_term(state.shift, &op), &op))
            break;
        items.store(i, op);
    }
#endif
    ROLLED for (; i < items.count; i++) {
        operands op = items.load(i);
        compute_outputs(state, &op);
        items.store(i, op);
    }
}
#endif

/* What a row needs from other blocks. It is read while the tile's copy is in flight. */
INLINE aggregate read_upsweep(tile_row row) {
    if (STAGE == DOWNSWEEP)
        return load_chunk_aggregate<prefix_monoid>(row);
    if (NEEDS_UPSWEEP && row.has_several_tiles() && row.exists())
        return wait_for_node(get_tree<prefix_monoid>(row) + row.p.g.node_count - 1);
    return get_identity();
}

INLINE void process_row(tile_row row, thread_items items, aggregate total) {
    if (STAGE != DOWNSWEEP && !(NEEDS_UPSWEEP && row.has_several_tiles()))
        total = scan_row<prefix_monoid>(row, reduce_items(items), PUBLISH_ONLY);
    auto get_address = [&](int k) { return get_row_address(row.p, k, row.get_array_row()); };
    bool should_store = holds_row_total<prefix_monoid>(row);
#if HAS_ROLE(STEP_OUTPUT)
    store_row_outputs(items, finalize_row(row.p, get_address, total, row.exists(), should_store));
#else
    if (should_store)
        finalize_row(row.p, get_address, total, true, true);
#endif
}
