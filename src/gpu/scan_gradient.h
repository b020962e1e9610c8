/* A row of a scan gradient. Each thread sweeps its steps forwards from its prefix, then backwards
 * to find its suffix aggregate, and after a backward scan of those, backwards again with outputs.
 */
#pragma once

#include "gpu/block_scan.h"
#include "gpu/thread_items.h"

/* The tiles are processed from last to first, so their prefixes must be known already. */
#define NEEDS_UPSWEEP 1

/* As in drivers/sweep.h, step i of an exclusive scan takes the output gradient of step i + 1, and
 * an extra step -1 takes the first. load(operand, i) returns an input. */
template <class Loader> INLINE operands load_sweep_step(int i, int count, Loader load) {
    operands op = get_identities();
    FOR_EACH_OPERAND(k, STEP_INPUTS) {
        int index = i + (IS_EXCLUSIVE && has_role(k, OUTPUT_GRADIENT));
        if (!IS_EXCLUSIVE || (0 <= index && index < count))
            *get_operand(&op, k) = load(k, index);
    }
    return op;
}

/* The general formula, with its records in local memory. */
template <class Items, class Loader>
INLINE suffix_aggregate sweep_items(const Items &items, Loader load, aggregate prefix,
                                    suffix_aggregate suffix, bool has_outputs) {
    step_record records[MAX_ITEMS + 1];
    sweep_state s = start_sweep(prefix);
    ROLLED for (int i = -IS_EXCLUSIVE; i < items.count; i++) {
        operands op = load_sweep_step(i, items.count, load);
        step_forward(&s, &records[i + 1], &op, i, false, false);
    }
    if (has_outputs)
        add_suffix(&s, suffix, false);
    ROLLED for (int i = items.count - 1; i >= -IS_EXCLUSIVE; i--) {
        operands op = load_sweep_step(i, items.count, load);
        step_backward(&s, &records[i + 1], &op, has_outputs, false);
        compute_outputs(&s, records[i + 1], &op, false);
        if (has_outputs && i >= 0)
            items.store(i, op);
    }
    return get_suffix_aggregate(&s, false);
}

/* Where a thread's items are in the arrays. A scan has one axis of steps. */
struct item_sources {
    char *first[STEP_INPUT_COUNT];
    index_t strides[STEP_INPUT_COUNT];
    int storage[STEP_INPUT_COUNT];
};

NOINLINE suffix_aggregate sweep_sources(item_sources sources, thread_items items, aggregate prefix,
                                        suffix_aggregate suffix, bool has_outputs) {
    auto load = [&](int k, int i) {
        return load_element(sources.storage[k], sources.first[k] + i * sources.strides[k]);
    };
    return sweep_items(items, load, prefix, suffix, has_outputs);
}

/* A tile rarely needs it. It reads the arrays again, since the fast formula may have overwritten
 * the tile. */
INLINE suffix_aggregate run_general_sweep(tile_row row, thread_items items, aggregate prefix,
                                          suffix_aggregate suffix, bool has_outputs) {
    item_sources sources;
    UNROLLED for (int k = 0; k < STEP_INPUT_COUNT; k++) {
        index_t stride = row.p.g.axes[row.p.g.row_axis_count].strides[k];
        sources.first[k] =
            get_row_address(row.p, k, row.get_array_row()) + items.first_step * stride;
        sources.strides[k] = row.p.g.is_reversed ? -stride : stride;
        sources.storage[k] = row.p.g.storage[k];
    }
    return sweep_sources(sources, items, prefix, suffix, has_outputs);
}

/* The fast formula's records take the buffers after the inputs, or else replace the inputs. */
INLINE vec &get_record_field(thread_items items, int i, int field) {
    const int first_buffer = BACKWARD_READS_INPUTS * STEP_INPUT_COUNT;
    return ((vec *)&items.at(first_buffer + field / COMPONENT_COUNT, i))[field % COMPONENT_COUNT];
}

INLINE void store_record(thread_items items, int i, step_record record) {
    UNROLLED for (int f = 0; f < GPU_RECORD_FIELD_COUNT; f++) get_record_field(items, i, f) =
        ((vec *)&record)[f];
}

INLINE step_record load_record(thread_items items, int i) {
    step_record record = {};
    UNROLLED for (int f = 0; f < GPU_RECORD_FIELD_COUNT; f++)((vec *)&record)[f] =
        get_record_field(items, i, f);
    return record;
}

INLINE operands load_fast_step(thread_items items, int i) {
    return load_sweep_step(i, items.count,
                           [&](int k, int index) { return items.at(get_buffer_index(k), index); });
}

INLINE void sweep_forward(sweep_state *s, thread_items items, step_record *extra_record) {
    if (IS_EXCLUSIVE) {
        operands op = load_fast_step(items, -1);
        step_forward(s, extra_record, &op, 0, false, true);
    }
    FOR_EACH_ITEM(i, items.count) {
        operands op = load_fast_step(items, i);
        step_record record;
        step_forward(s, &record, &op, i, false, true);
        store_record(items, i, record);
    }
}

/* Outputs replace the first input, which no earlier step reads. */
INLINE void sweep_backward(sweep_state *s, thread_items items, bool has_outputs) {
    _Pragma("unroll 4") for (int i = items.count - 1; i >= 0; i--) {
        operands op = BACKWARD_READS_INPUTS ? load_fast_step(items, i) : get_identities();
        step_record record = load_record(items, i);
        step_backward(s, &record, &op, has_outputs, true);
        if (has_outputs) {
            compute_outputs(s, record, &op, true);
            items.store(i, op);
        }
    }
}

INLINE aggregate read_upsweep(tile_row row) {
    if (row.has_several_tiles() && get_thread_rank(row.p.g) < WARP_SIZE)
        return look_back<prefix_monoid>(READ_ONLY, row, get_identity());
    return get_identity();
}

INLINE void process_row(tile_row row, thread_items items, aggregate tile_prefix) {
    aggregate prefix = get_identity();
    if (!HAS_SHORT_ROWS)
        prefix = scan_row<prefix_monoid>(row, reduce_items(items), READ_ONLY, tile_prefix);
    if (STAGE != WHOLE)
        prefix = combine(load_chunk_aggregate<prefix_monoid>(row), prefix);
    sweep_state forward = start_sweep(prefix);
    step_record extra_record;
    sweep_forward(&forward, items, &extra_record);

    suffix_aggregate suffix = get_suffix_identity();
    const bool has_suffix = !HAS_SHORT_ROWS || STAGE != WHOLE;
    if (has_suffix && items.count > 0) {
        sweep_state s = forward;
        sweep_backward(&s, items, false);
        if (IS_EXCLUSIVE) {
            operands op = load_fast_step(items, -1);
            step_backward(&s, &extra_record, &op, false, true);
        }
        suffix = get_suffix_aggregate(&s, true);
        if (has_fast_formula_failed(&s))
            suffix = run_general_sweep(row, items, prefix, suffix, false);
    }
    suffix = scan_row<suffix_monoid>(row, suffix,
                                     STAGE == SUFFIX_UPSWEEP ? PUBLISH_ONLY : PUBLISH_AND_SCAN);
    if (STAGE == SUFFIX_UPSWEEP) {
        if (holds_row_total<suffix_monoid>(row))
            store_aggregate(row.p, SUFFIX, get_row_address(row.p, SUFFIX, row.get_array_row()),
                            suffix);
        return;
    }
    if (STAGE == DOWNSWEEP)
        suffix = combine_suffixes(load_chunk_aggregate<suffix_monoid>(row), suffix);

    if (has_suffix)
        add_suffix(&forward, suffix, true);
    sweep_backward(&forward, items, true);
    if (has_fast_formula_failed(&forward) && items.count > 0)
        run_general_sweep(row, items, prefix, suffix, true);
}
