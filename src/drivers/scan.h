/* The driver of scans. Its output pass continues each row from the aggregate in the state, if any.
 */
#pragma once

#include "drivers/reduce_pass.h"

typedef struct {
    aggregate prefix;
    operands last; /* the outputs of the previous step, which an exclusive scan stores next */
} panel_state;

/* The one output of a nondecreasing scan. */
INLINE vec *get_monotonic_output(operands *op) { return (vec *)get_operand(op, OPERAND_COUNT - 1); }

/* The outputs before the first step. For a partition of a nondecreasing scan they are -inf for now:
 * the previous partition's last output is not known yet, and apply_lower_bound fills it in. */
NOINLINE operands compute_initial_outputs(aggregate prefix) {
    operands op = get_identities();
    compute_outputs(prefix, &op);
    vec *y = get_monotonic_output(&op);
    if (IS_NONDECREASING)
        *y = if_then_else(is_nan(*y), *y, splat(-INF));
    return op;
}

/* A row's first term is its own aggregate, which saves much of the work on short rows. */
INLINE void start_row(tile *t, int panel_index, exception_masks *raised) {
    panel p = get_panel(t, panel_index, STEP_OPERANDS);
    panel_state *state = get_state(t, panel_index);
    operands op = load_step(&p, 0), identities = get_identities();
    state->prefix = make_aggregate(&op);
    if (IS_NONDECREASING)
        *get_monotonic_output(&op) = real_part(*get_operand(&op, 0));
    else
        compute_outputs(state->prefix, &op);
    state->last = op;
    store_step(&p, 0, t->is_exclusive ? &identities : &op);
    if (!t->is_exclusive)
        collect_exceptions(raised, &op);
}

INLINE void accumulate_prefixes(tile *t, int panel_index, int first, int end, aggregate *prefixes,
                                exception_masks *raised) {
    panel p = get_panel(t, panel_index, STEP_INPUTS);
    panel_state *state = get_state(t, panel_index);
    aggregate prefix = state->prefix;
    for (int i = first; i < end; i++) {
        prefetch_step(&p, i, STEP_INPUTS);
        operands op = load_step(&p, i);
        prefixes[i - first] = prefix = advance_prefix(prefix, &op);
        collect_exceptions(raised, &op);
    }
    state->prefix = prefix;
}

INLINE void store_outputs(tile *t, int panel_index, int first, int end, const aggregate *prefixes,
                          exception_masks *raised) {
    panel p = get_panel(t, panel_index, STEP_OPERANDS);
    panel_state *state = get_state(t, panel_index);
    operands last = state->last;
    bool is_exclusive = t->is_exclusive;
    for (int i = first; i < end; i++) {
        prefetch_step(&p, i, STEP_OUTPUT);
        operands op = load_step(&p, i);
        compute_outputs(prefixes[i - first], &op);
        if (IS_NONDECREASING) { /* an identity input repeats the previous output exactly */
            vec *y = get_monotonic_output(&op), last_y = *get_monotonic_output(&last);
            mask is_identity =
                equal(real_part(*get_operand(&op, 0)), real_part(get_operand_identity(0)));
            *y = if_then_else(is_identity, last_y, maximum(last_y, *y));
        }
        operands stored = is_exclusive ? last : op;
        store_step(&p, i, &stored);
        collect_exceptions(raised, &stored);
        last = op;
    }
    FOR_EACH_OPERAND(k, STEP_OUTPUT) * get_operand(&state->last, k) = *get_operand(&last, k);
    state->last.invalid = last.invalid, state->last.overflow = last.overflow;
}

/* The prefixes of a block of steps, or of several short panels, are computed before their outputs.
 * The processor overlaps two short data dependencies better than one long one. */
static void run_output_pass(tile *t) {
    aggregate prefixes[SCAN_BLOCK_STEPS];
    exception_masks raised = get_no_exceptions();
    int panel_count = t->panel_count, step_count = t->step_count;
    assert(step_count > 0 && step_count <= MAX_UNCOMPENSATED_TERMS);
    for (int k = 0; k < panel_count && t->step_index == 0; k++) {
        panel_state *state = get_state(t, k);
        if (t->has_state)
            state->last = compute_initial_outputs(state->prefix);
        else
            start_row(t, k, &raised);
    }
    for (int first = !t->has_state; first < step_count; first += SCAN_BLOCK_STEPS) {
        int count = min_int(step_count - first, SCAN_BLOCK_STEPS), batch = SCAN_BLOCK_STEPS / count;
        for (int first_panel = 0; first_panel < panel_count; first_panel += batch) {
            int batch_count = min_int(batch, panel_count - first_panel);
            for (int k = 0; k < batch_count; k++)
                accumulate_prefixes(t, first_panel + k, first, first + count, prefixes + k * count,
                                    &raised);
            for (int k = 0; k < batch_count; k++)
                store_outputs(t, first_panel + k, first, first + count, prefixes + k * count,
                              &raised);
        }
    }
    /* Combining with the identity renormalises the sums. */
    if (t->step_index % MAX_UNCOMPENSATED_TERMS + step_count >= MAX_UNCOMPENSATED_TERMS)
        for (int k = 0; k < panel_count; k++)
            combine_in_place(get_state(t, k), &(aggregate[]){get_identity()});
    t->status |= get_exception_status(raised, mask_first_n(t->lane_count));
}

#if IS_NONDECREASING
/* A partition starts from a prefix that was rounded differently from the end of the partition
 * before it. So its outputs are clamped to at least the last output of every earlier partition,
 * which the runtime finds by a scan with this monoid. NaN propagates through the prefix instead. */
static void set_lowest(void *bound) { *(vec *)bound = splat(-INF); }
static void combine_bounds(void *bound, const void *next) {
    *(vec *)bound = maximum(*(const vec *)next, *(vec *)bound);
}

static void run_lower_bound_pass(tile *t) {
    tile_view outputs = t->operands[OPERAND_COUNT - 1];
    mask is_still_low = mask_false();
    for (int k = 0, step_count = t->step_count; k < t->panel_count; k++) {
        vec bound = *get_monotonic_output(&((panel_state *)get_state(t, k))->last);
        is_still_low |= less(load(get_address(outputs, k, step_count - 1)), bound);
        for (int i = 0; i < step_count; i++)
            store(get_address(outputs, k, i), maximum(bound, load(get_address(outputs, k, i))));
    }
    t->is_done = !any_true(is_still_low);
}

#define LOWER_BOUND_FIELDS                                                              \
    .last_output = {offsetof(panel_state, last) + (OPERAND_COUNT - 1) * sizeof(vec), 1, \
                    set_lowest, combine_bounds},                                        \
    .apply_lower_bound = {run_lower_bound_pass, STEP_OUTPUT_SET, STEP_OUTPUT_SET}
#else
#define LOWER_BOUND_FIELDS
#endif

#define KERNEL_FIELDS                                                                        \
    .state_size = sizeof(panel_state), .aggregate = AGGREGATE_MONOID, .reduce = REDUCE_PASS, \
    .compute_outputs = {run_output_pass, STEP_INPUT_SET, STEP_OUTPUT_SET}, LOWER_BOUND_FIELDS
