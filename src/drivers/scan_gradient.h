/* The driver of scan gradients. A tile has all the steps of its rows or partitions. */
#pragma once

#include "drivers/sweep.h"

#if !HAS_INDEPENDENT_SUFFIX
#include "drivers/reduce_pass.h"
#else
#include "drivers/monoid.h"
#define REDUCE_PASS {NULL}
#endif

/* Complex rows gain from packing only if the kernel is as cheap as a product. */
#define HAS_PACKED_ROWS (LANES > 1 && (!COMPLEX || NEEDS_RANGE_CHECK))
#if HAS_PACKED_ROWS
#include "drivers/packed_rows.h"
#endif

INLINE sweep_range get_sweep_range(const tile *t, int panel_index, bool is_suffix_pass) {
    const panel_state *state = get_state(t, panel_index);
    return (sweep_range){.step_count = t->step_count,
                         .first_step = is_suffix_pass ? -t->is_exclusive : 0,
                         .is_exclusive = t->is_exclusive,
                         .has_outputs = !is_suffix_pass,
                         .should_prefetch = true,
                         .prefix = t->has_state ? &state->prefix : NULL,
                         .suffix = t->has_state && !is_suffix_pass ? &state->suffix : NULL};
}

/* The sweeps of consecutive panels, whose records follow one another. */
typedef struct {
    sweep_state states[MAX_SWEEP_PANELS];
    step_record *records;
} sweep_results;

INLINE bool sweep_panels(tile *t, int first, int count, sweep_results *results, bool is_suffix_pass,
                         bool is_fast) {
    exception_masks raised = get_no_exceptions();
    mask has_failed = mask_false(), is_used = mask_first_n(t->lane_count);
    for (int k = 0; k < count; k++) {
        panel p = get_panel(t, first + k, STEP_INPUTS);
        sweep_state s = sweep_panel(&p, get_sweep_range(t, first + k, is_suffix_pass),
                                    results->records + k * t->step_count, is_fast, &raised);
        has_failed |= has_fast_formula_failed(&s);
        results->states[k] = s;
    }
    if (!is_fast) /* the output pass raises the exceptions */
        t->status |=
            STATUS_GENERAL_FORMULA | (is_suffix_pass ? 0 : get_exception_status(raised, is_used));
    return !any_true(has_failed & is_used);
}

NOINLINE bool try_fast_output_sweeps(tile *t, int first, int count, sweep_results *results) {
    return sweep_panels(t, first, count, results, false, true);
}

NOINLINE bool try_fast_suffix_sweep(tile *t, int panel_index, sweep_results *results) {
    return sweep_panels(t, panel_index, 1, results, true, true);
}

NOINLINE void run_general_sweep(tile *t, int panel_index, sweep_results *results,
                                bool is_suffix_pass) {
    sweep_panels(t, panel_index, 1, results, is_suffix_pass, false);
}

static void run_suffix_pass(tile *t) {
    assert(t->has_state != HAS_INDEPENDENT_SUFFIX);
    sweep_results results;
    results.records = t->records;
    for (int k = 0; k < t->panel_count; k++) {
        panel_state *state = get_state(t, k);
        start_range_check();
        bool is_fast = try_fast_suffix_sweep(t, k, &results) && has_stayed_in_range();
        if (!is_fast)
            run_general_sweep(t, k, &results, true);
        state->suffix = get_suffix_aggregate(results.states, is_fast);
#if HAS_INDEPENDENT_SUFFIX
        state->prefix = get_aggregate(results.states);
#endif
    }
}

INLINE void store_outputs(tile *t, int first, int count, const sweep_results *results,
                          bool is_fast) {
    exception_masks raised = get_no_exceptions();
    for (int k = 0, step_count = t->step_count; k < count; k++) {
        panel p = get_panel(t, first + k, STEP_OUTPUT);
        sweep_state s = results->states[k];
        for (int i = 0; i < step_count; i++) {
            prefetch_step(&p, i, STEP_OUTPUT);
            operands op = get_identities();
            compute_outputs(&s, results->records[k * step_count + i], &op, is_fast);
            store_step(&p, i, &op);
            collect_exceptions(&raised, &op);
        }
    }
    t->status |= get_exception_status(raised, mask_first_n(t->lane_count));
}

/* Stores nothing unless it succeeds, since the output may be an input. */
static bool try_fast_outputs(tile *t, int first, int count, sweep_results *results) {
    start_range_check();
    if (!try_fast_output_sweeps(t, first, count, results) || !has_stayed_in_range())
        return false;
    store_outputs(t, first, count, results, true);
    return true;
}

/* A range check costs more than a short panel, so several share one. After a failure each is tried
 * alone: which panels share a tile depends on the number of threads, and the results must not. */
static void run_output_pass(tile *t) {
    assert(0 < t->step_count && t->step_count <= MAX_SWEEP_STEPS);
#if HAS_PACKED_ROWS
    if (t->layout == PACKED) {
        run_packed_pass(t);
        return;
    }
#endif
    sweep_results results;
    results.records = t->records;
    int batch = get_sweep_batch(t->step_count);
    for (int first = 0; first < t->panel_count; first += batch) {
        int count = min_int(batch, t->panel_count - first);
        if (try_fast_outputs(t, first, count, &results))
            continue;
        for (int k = first; k < first + count; k++) {
            if (count > 1 && try_fast_outputs(t, k, 1, &results))
                continue;
            run_general_sweep(t, k, &results, false);
            store_outputs(t, k, 1, &results, false);
        }
    }
}

static void set_suffix_identity(void *result) {
    *(suffix_aggregate *)result = get_suffix_identity();
}

static void combine_suffixes_in_place(void *result, const void *next) {
    suffix_aggregate *later = result;
    *later = combine_suffixes(*later, *(const suffix_aggregate *)next);
}

#define KERNEL_FIELDS                                                                             \
    .state_size = sizeof(panel_state), .record_size = sizeof(step_record),                        \
    .aggregate = AGGREGATE_MONOID,                                                                \
    .suffix = {offsetof(panel_state, suffix), FIELD_COUNT(suffix_aggregate), set_suffix_identity, \
               combine_suffixes_in_place},                                                        \
    .reduce = REDUCE_PASS, .reduce_suffix = {run_suffix_pass, STEP_INPUT_SET},                    \
    .compute_outputs = {run_output_pass, STEP_INPUT_SET, STEP_OUTPUT_SET,                         \
                        .layouts = HAS_PACKED_ROWS << PACKED},                                    \
    .is_memory_bound = NEEDS_RANGE_CHECK
