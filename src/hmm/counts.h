/* The expected number of transitions between each pair of states. The backward pass adds to them,
 * so they are stored like its transposed matrix. */
#pragma once

#include "hmm/matrix.h"

/* A few steps are summed in `recent`, which is then added to the compensated `totals`. */
typedef struct {
    vec *recent;
    compensated_sum *totals;
} transition_counts;

/* counts[i][j] += row_weights[i] terms[i][j] column_weights[j], within the bands of `m`. */
INLINE void add_counts(transition_counts c, int state_count, const transition_matrix *m, vec *terms,
                       const vec *row_weights, const vec *column_weights) {
    FOR_EACH_VECTOR (v, state_count) {
        vec *counts = get_strip(c.recent, state_count, v),
            *strip = get_strip(terms, state_count, v);
        vec column_weight = column_weights[v];
        row_range band = get_band(m, state_count, v);
        for (ptrdiff_t i = band.first; i < band.end; i++)
            counts[i] = mul_add(splat_element(row_weights, i) * strip[i], column_weight, counts[i]);
    }
}

NOINLINE void flush_counts(transition_counts c, int state_count, const transition_matrix *m) {
    FOR_EACH_VECTOR (v, state_count) {
        ptrdiff_t start = (ptrdiff_t)v * state_count;
        for (ptrdiff_t i = start + m->bands[v].first; i < start + m->bands[v].end; i++)
            c.totals[i] = kahan_add(c.totals[i], c.recent[i]), c.recent[i] = zero();
    }
}

/* Also resets the counts to 0. */
NOINLINE void store_counts(transition_counts c, int state_count, hmm_view output) {
    ptrdiff_t n = 0;
    FOR_EACH_VECTOR (v, state_count) {
        if (poll_interrupt(state_count))
            return;
        for (int i = 0; i < state_count; i++, n++) {
            vec count = kahan_add(c.totals[n], c.recent[n]).sum;
            store_vector(select_row(transpose_view(output), i), state_count, v, count);
            c.totals[n] = compensated_from(zero()), c.recent[n] = zero();
        }
    }
}
