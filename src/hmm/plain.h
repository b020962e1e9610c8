/* The textbook Viterbi recursion, with the largest score subtracted at each step. It keeps the
 * scores and no backpointers, so a transition costs one addition and one maximum.
 *
 * A score of magnitude c takes three roundings of eps c / 2 in a step, beyond errors that are
 * relative to the step's own terms. They can affect both the best path and the one returned. The
 * sequence is declined as soon as their sum could exceed the bound's (K + 8) eps a step. */
#pragma once

#include "hmm/recursion.h"

INLINE void absorb_plain(recursion *r, hmm_view row) {
    FOR_EACH_VECTOR (v, r->state_count)
        r->weights.high[v] += load_logs(row, r->state_count, v, r->special_values);
}

INLINE bool try_propagate_plain(recursion *r, const transition_matrix *m) {
    int state_count = r->state_count;
    vec shift = keep_finite(find_row_max(r->previous.high, state_count)), magnitude = zero();
    multiply_matrix(MAX_OF_SUMS, r->weights.high, r->previous.high, m, state_count);
    FOR_EACH_VECTOR (v, state_count) {
        vec score = r->weights.high[v] -= shift;
        magnitude =
            maximum(if_then_else_zero(greater_scalar(score, -INF), vec_abs(score)), magnitude);
    }
    add_to_offset(r, shift);
    r->error_budget += state_count + 8 - 3 * (double)get_first_lane(max_across_lanes(magnitude));
    return r->error_budget >= 0;
}

/* The lowest i that maximizes scores[i] + matrix[i][state]. */
INLINE int find_predecessor(const real *scores, hmm_view matrix, int state_count, int state) {
    hmm_view column = select_row(transpose_view(matrix), state);
    int best = 0;
    real max = -INF;
    for (int i = 0; i < state_count; i++) {
        real candidate = scores[i] + *get_element(column, i);
        best = candidate > max ? i : best;
        max = candidate > max ? candidate : max;
    }
    return best;
}
