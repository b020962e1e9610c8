/* The loops of a shifted sum: one finds the maximum, and a second adds the terms relative to it. */
#pragma once

#include "drivers/panel.h"

/* Where a panel's exp_terms are saved. Without a buffer they all go to one unused vector, which
 * costs less than a second copy of each loop. */
INLINE tile_view get_saved_exps(const tile *t, int panel_index, vec *unused) {
    return REUSES_EXP_TERMS && t->saved_exps.data ? offset_view(t->saved_exps, panel_index)
                                                  : (tile_view){.data = (char *)unused};
}

INLINE shift_candidate get_lowest_candidate(void) {
    operands op = get_identities();
    return get_shift_candidate(&op);
}

INLINE shift_candidate update_max(shift_candidate max, const operands op) {
    return choose_candidate(get_shift_candidate(&op), max);
}

INLINE shift_candidate find_max(const panel *p, int step_count) {
    shift_candidate even = get_lowest_candidate();
    shift_candidate odd = step_count % 2 ? update_max(even, load_step(p, 0)) : even;
    for (int i = step_count % 2; i < step_count; i += 2)
        even = update_max(even, load_step(p, i)), odd = update_max(odd, load_step(p, i + 1));
    return choose_candidate(even, odd);
}

/* Adds `count` steps from `first`, where `count` is a constant of at most UNROLL_FACTOR. */
INLINE shifted_sum add_steps(shifted_sum sum, const panel *p, tile_view saved_exps, int first,
                             int count, int lane_count) {
    operands ops[UNROLL_FACTOR];
    vec exp_terms[UNROLL_FACTOR];
    UNROLLED for (int k = 0; k < count; k++) {
        /* With saved exps, the output pass is too fast to hide the latency of its own stores. */
        prefetch_step(p, first + k, REUSES_EXP_TERMS ? STEP_OPERANDS : STEP_INPUTS);
        ops[k] = load_partial_step(p, first + k, lane_count, STEP_INPUTS);
    }
#if SKIPS_NEGLIGIBLE_TERMS
    mask is_needed = mask_false();
    UNROLLED for (int k = 0; k < count; k++) is_needed |= ~is_negligible(sum.shift, &ops[k]);
    if (count == UNROLL_FACTOR && !any_true(is_needed))
        return sum;
#endif
    UNROLLED for (int k = 0; k < count; k++) exp_terms[k] = compute_exp_term(sum.shift, &ops[k]);
    UNROLLED for (int k = 0; k < count; k++) {
        if (REUSES_EXP_TERMS)
            store(get_address(saved_exps, 0, first + k), exp_terms[k]);
        sum = add_term(sum, exp_terms[k], &ops[k]);
    }
    return sum;
}

INLINE shifted_sum add_step_range(shifted_sum sum, const panel *p, tile_view saved_exps, int first,
                                  int end) {
    int i = first;
    for (; i + UNROLL_FACTOR <= end; i += UNROLL_FACTOR)
        sum = add_steps(sum, p, saved_exps, i, UNROLL_FACTOR, LANES);
    ROLLED for (; UNROLL_FACTOR > 1 && i < end; i++) sum =
        add_steps(sum, p, saved_exps, i, 1, LANES);
    return sum;
}

/* Adds all the steps to an empty sum. Compensations are plain sums, whose error would grow with
 * step_count, so long rows are summed in blocks, on two levels. */
INLINE shifted_sum sum_steps(shifted_sum empty, const panel *p, tile_view saved_exps,
                             int step_count) {
    enum { BLOCK = MAX_UNCOMPENSATED_TERMS, OUTER_BLOCK = 16 * BLOCK };
    shifted_sum sum = empty, completed = empty;
    for (int first = 0;; first += BLOCK) {
        int end = min_int(first + BLOCK, step_count);
        shifted_sum block = add_step_range(empty, p, saved_exps, first, end);
        if (step_count <= BLOCK)
            return block;
        sum = add_sums(sum, block);
        if (end == step_count)
            return add_sums(completed, sum);
        if (end % OUTER_BLOCK == 0)
            completed = add_sums(completed, sum), sum = empty;
    }
}
