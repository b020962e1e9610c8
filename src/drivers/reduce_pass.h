/* The pass that combines a tile's steps into each row's aggregate, which starts the panel's state.
 * Reductions, scans and scan gradients all have it. */
#pragma once

#include "drivers/monoid.h"

#if HAS_SHIFTED_SUM
#include "drivers/shifted_sum.h"
#endif

/* The terms of a reduction or a shifted sum commute, so a row can be spread over the lanes. */
#define CAN_REDUCE_ROWWISE (LANES > 1 && (KERNEL_KIND == REDUCTION || HAS_SHIFTED_SUM))

/* The general formula, for a panel or for a row of a ROWWISE tile. Each block of steps starts anew
 * and is then combined, which renormalises the sums. */
NOINLINE aggregate accumulate_steps(tile *t, int panel_index) {
    panel p = get_panel(t, panel_index, STEP_INPUTS);
    bool is_rowwise = CAN_REDUCE_ROWWISE && t->layout == ROWWISE;
    int step_count = is_rowwise ? (t->step_count + LANES - 1) / LANES : t->step_count;
    int last_lane_count = is_rowwise ? t->step_count - (step_count - 1) * LANES : LANES;
    exception_masks raised = get_no_exceptions();
    aggregate result = get_identity();
    for (int first = 0; first < step_count; first += MAX_UNCOMPENSATED_TERMS) {
        int end = min_int(first + MAX_UNCOMPENSATED_TERMS, step_count);
        operands op = load_partial_step(&p, first, first + 1 < step_count ? LANES : last_lane_count,
                                        STEP_INPUTS);
        aggregate block = make_aggregate(&op);
        collect_exceptions(&raised, &op);
        for (int i = first + 1; i < end; i++) {
            prefetch_step(&p, i, STEP_INPUTS);
            op = i + 1 < step_count ? load_step(&p, i)
                                    : load_partial_step(&p, i, last_lane_count, STEP_INPUTS);
            block = accumulate(block, &op);
            collect_exceptions(&raised, &op);
        }
        if (first > 0)
            combine_in_place(&result, &(aggregate[]){block});
        else
            result = block;
    }
    t->status |= get_exception_status(raised, mask_first_n(is_rowwise ? LANES : t->lane_count));
    for (int block_size = LANES / 2; is_rowwise && block_size > 0; block_size /= 2) {
        aggregate other;
        swap_field_blocks(&other, &result, block_size, sizeof other);
        combine_in_place(&result, &other);
    }
    return result;
}

/* The aggregates of a panel's rows by the general formula. */
NOINLINE aggregate accumulate_panel(tile *t, int panel_index) {
    if (!CAN_REDUCE_ROWWISE || t->layout != ROWWISE)
        return accumulate_steps(t, panel_index);
    aggregate result = get_identity();
    for (int lane = 0; lane < t->lane_count; lane++) {
        aggregate row = accumulate_steps(t, panel_index * LANES + lane);
        insert_fields(&result, &row, lane, sizeof row);
    }
    return result;
}

INLINE void add_to_state(tile *t, int panel_index, aggregate local) {
    if (t->has_state)
        combine_in_place(get_state(t, panel_index), &(aggregate[]){local});
    else
        *(aggregate *)get_state(t, panel_index) = local;
}

#if HAS_SHIFTED_SUM
/* Only the failed lanes are replaced, so that no row's result depends on another row. */
NOINLINE void finish_failed_sum(tile *t, int panel_index, aggregate local, mask has_failed) {
    aggregate general = accumulate_panel(t, panel_index);
    replace_fields(&local, &general, has_failed, sizeof local);
    add_to_state(t, panel_index, local);
    t->saved_exps.data = NULL;
    t->status |= STATUS_GENERAL_FORMULA;
}

INLINE void finish_sum(tile *t, int panel_index, shifted_sum sum, shift_candidate max) {
    aggregate local;
    mask has_failed = try_finish_sum(sum, max, &local) & mask_first_n(t->lane_count);
    if (UNLIKELY(any_true(has_failed)))
        finish_failed_sum(t, panel_index, local, has_failed);
    else
        add_to_state(t, panel_index, local);
}

INLINE void reduce_panels(tile *t, int step_count) {
    for (int panel_index = 0; panel_index < t->panel_count; panel_index++) {
        panel p = get_panel(t, panel_index, STEP_OPERANDS);
        vec unused;
        shift_candidate max = find_max(&p, step_count);
        tile_view saved_exps = get_saved_exps(t, panel_index, &unused);
        shifted_sum sum = start_sum(max);
        if (__builtin_constant_p(step_count)) {
            UNROLLED for (int i = 0; i < step_count; i++) sum =
                add_steps(sum, &p, saved_exps, i, 1, LANES);
        } else {
            sum = sum_steps(sum, &p, saved_exps, step_count);
        }
        finish_sum(t, panel_index, sum, max);
    }
}

#if LANES > 1
/* Each row is summed across the lanes, and the results are collected one row to a lane. So the
 * rest of the work on a panel is the same as in the other layouts. */
NOINLINE void reduce_rowwise(tile *t) {
    int step_count = t->step_count / LANES, remainder = t->step_count % LANES;
    for (int panel_index = 0; panel_index < t->panel_count; panel_index++) {
        vec unused;
        shift_candidate maxima = get_lowest_candidate(), swapped;
        for (int lane = 0; lane < t->lane_count; lane++) {
            panel row = get_panel(t, panel_index * LANES + lane, STEP_INPUTS);
            shift_candidate max = find_max(&row, step_count);
            if (remainder)
                max = update_max(max, load_partial_step(&row, step_count, remainder, STEP_INPUTS));
            UNROLLED for (int n = LANES / 2; n > 0; n /= 2) {
                swap_field_blocks(&swapped, &max, n, sizeof max);
                max = choose_candidate(swapped, max);
            }
            replace_fields(&maxima, &max, ~mask_first_n(lane), sizeof max);
        }
        shifted_sum empty_sums = start_sum(maxima), sums = empty_sums;
        for (int lane = 0; lane < t->lane_count; lane++) {
            panel row = get_panel(t, panel_index * LANES + lane, STEP_OPERANDS);
            tile_view saved_exps = get_saved_exps(t, panel_index * LANES + lane, &unused);
            shifted_sum sum, other;
            splat_fields(&sum, &empty_sums, lane, sizeof sum);
            sum = sum_steps(sum, &row, saved_exps, step_count);
            if (remainder) /* the output pass recomputes these exps */
                sum = add_steps(sum, &row, (tile_view){.data = (char *)&unused}, step_count, 1,
                                remainder);
            UNROLLED for (int n = LANES / 2; n > 0; n /= 2) {
                swap_field_blocks(&other, &sum, n, sizeof sum);
                sum = add_sums(sum, other);
            }
            insert_fields(&sums, &sum, lane, sizeof sum);
        }
        finish_sum(t, panel_index, sums, maxima);
    }
}

/* The same additions as reduce_panels, in the order of memory. If the stride between steps is a
 * large power of two, one panel's steps all map to the same cache set and evict each other. */
NOINLINE void reduce_step_major(tile *t) {
    assert(t->panel_count <= MAX_TILE_PANELS && t->step_count <= MAX_UNCOMPENSATED_TERMS);
    assert(!t->saved_exps.data);
    vec unused;
    shift_candidate maxima[MAX_TILE_PANELS];
    shifted_sum sums[MAX_TILE_PANELS];
    int panel_count = t->panel_count, step_count = t->step_count;
    for (int k = 0; k < panel_count; k++)
        maxima[k] = get_lowest_candidate();
    for (int i = 0; i < step_count; i += STEP_MAJOR_STEPS) {
        for (int k = 0; k < panel_count; k++) {
            panel p = get_panel(t, k, STEP_INPUTS);
            UNROLLED for (int n = 0; n < STEP_MAJOR_STEPS; n++) {
                maxima[k] = update_max(maxima[k], load_step(&p, min_int(i + n, step_count - 1)));
            }
        }
    }
    for (int k = 0; k < panel_count; k++)
        sums[k] = start_sum(maxima[k]);
    for (int i = 0; i < step_count; i += STEP_MAJOR_STEPS) {
        for (int k = 0; k < panel_count; k++) {
            panel p = get_panel(t, k, STEP_OPERANDS);
            sums[k] = add_step_range(sums[k], &p, (tile_view){.data = (char *)&unused}, i,
                                     min_int(i + STEP_MAJOR_STEPS, step_count));
        }
    }
    for (int k = 0; k < panel_count; k++)
        finish_sum(t, k, sums[k], maxima[k]);
}
#endif

static void run_reduce_pass(tile *t) {
#if LANES > 1
    /* On very short rows a loop over the steps would cost more than its body. */
    const bool has_short_row_loops = KERNEL_KIND == REDUCTION && UNROLL_FACTOR > 1;
    if (t->layout == ROWWISE)
        reduce_rowwise(t);
    else if (KERNEL_KIND == REDUCTION && !COMPLEX && t->is_step_major)
        reduce_step_major(t);
    else if (has_short_row_loops && t->step_count == 2)
        reduce_panels(t, 2);
    else if (has_short_row_loops && t->step_count == 3)
        reduce_panels(t, 3);
    else
#endif
        reduce_panels(t, t->step_count);
}
#else
static void run_reduce_pass(tile *t) {
    for (int panel_index = 0; panel_index < t->panel_count; panel_index++)
        add_to_state(t, panel_index, accumulate_panel(t, panel_index));
}
#endif

#define REDUCE_PASS {run_reduce_pass, STEP_INPUT_SET, .layouts = CAN_REDUCE_ROWWISE << ROWWISE}
