/* One sequence of a job, and the operations that its passes apply in any representation. */
#pragma once

#include "hmm/plain.h"
#include "hmm/scaled.h"
#include "hmm/wide.h"
#include "hmm/workspace.h"

typedef struct {
    const hmm_job *job;
    workspace *workspace;
    hmm_view views[HMM_OPERAND_COUNT];
    ptrdiff_t length;
    unsigned special_values;
    bool has_path; /* whether the best path has a finite score */
    real total;
} sequence;

/* An unrolled model keeps its rows in a local variable of this type, and so in registers. */
typedef vec local_rows[RECURSION_ROW_COUNT * ((HMM_MAX_UNROLLED_STATES + LANES - 1) / LANES)];

/* Every weight starts at 1. */
INLINE recursion start_recursion(sequence *s, representation representation, int state_count,
                                 local_rows registers) {
    vec *rows = is_unrolled(state_count) ? registers : s->workspace->rows;
    int n = count_vectors(state_count);
    recursion r = {
        .representation = representation,
        .state_count = state_count,
        .weights = {rows, rows + n, rows + 2 * n},
        .previous = {rows + 3 * n, rows + 4 * n, rows + 5 * n},
        .temporary = {rows + 6 * n, rows + 7 * n, rows + 8 * n},
        .exponent = representation == SCALED_SUM ? -RESCALED_EXPONENT : 0,
        .special_values = &s->special_values,
        .block = &s->workspace->block,
        .error_budget = state_count + 8,
    };
    FOR_EACH_VECTOR (v, state_count) {
        r.weights.linear[v] = representation == SCALED_SUM ? RESCALED_WEIGHT : splat(1);
        r.weights.high[v] = r.weights.low[v] = r.previous.low[v] = zero();
    }
    return r;
}

/* Absorbs the first of `row_count` rows. The next calls must absorb the others, in order. */
INLINE void absorb(recursion *r, hmm_view rows, ptrdiff_t row_count) {
    if (r->representation == SCALED_SUM)
        absorb_scaled(r, rows, row_count);
    else if (r->representation == PLAIN_MAX)
        absorb_plain(r, rows);
    else
        absorb_wide(r, rows, (size_t)row_count % HMM_NORMALIZATION_STEPS == 0);
}

/* Loads `source` into `m` unless it is there already. `terms` and `backpointers` are outputs of
 * propagate_wide. Returns false if the representation declines the sequence. */
INLINE bool try_propagate(recursion *r, transition_matrix *m, hmm_view source, vec *terms,
                          int32_t *backpointers) {
    if (UNLIKELY(m->source != source.data))
        load_matrix(m, source, r->state_count);
    if (UNLIKELY(m->special_values))
        *r->special_values |= m->special_values;
    swap_weights(r);
    if (r->representation == SCALED_SUM)
        return try_propagate_scaled(r, m);
    if (r->representation == PLAIN_MAX)
        return try_propagate_plain(r, m);
    propagate_wide(r, m, terms, backpointers);
    return true;
}

/* The history of WIDE_SUM has three rows a step, and that of PLAIN_MAX has one. */
INLINE real *get_saved_row(const sequence *s, int state_count, ptrdiff_t row_index) {
    return (real *)s->workspace->history + row_index * state_count;
}

/* The history of WIDE_MAX: the best predecessor of each state at step t. */
INLINE int32_t *get_backpointers(const sequence *s, int state_count, ptrdiff_t t) {
    return (int32_t *)s->workspace->history + t * state_count;
}
