/* The backward pass over one sequence, which gives its posteriors and transition counts.
 *
 * With the forward weights alpha and the backward weights beta, the posteriors of step t are
 * alpha[i] beta[i] / sum, and the counts are alpha[i] matrix[i][j] previous[j] / sum. Each step has
 * its own sum, so the errors do not depend on the size of the log likelihood. */
#pragma once

#include "hmm/sequence.h"

/* Sets temporary.linear to alpha, times any factor of beta that weights.linear omits. */
INLINE void load_alpha(const recursion *r, const sequence *s, ptrdiff_t t) {
    int state_count = r->state_count;
    vec *alpha = r->temporary.linear;
    if (r->representation == SCALED_SUM) {
        hmm_view row = select_step(s->views[HMM_MARGINALS], t);
        FOR_EACH_VECTOR (v, state_count)
            alpha[v] = load_vector(row, state_count, v);
        return;
    }
    const real *linear = get_saved_row(s, state_count, 3 * t);
    const real *high = linear + state_count, *low = high + state_count;
    FOR_EACH_VECTOR (v, state_count) {
        double_word score = {r->weights.high[v], r->weights.low[v] + load(low + v * LANES)};
        set_score(r->temporary, v, add_to_double_word(score, load(high + v * LANES)));
    }
    exponentiate_scores(r->temporary, state_count, alpha);
    FOR_EACH_VECTOR (v, state_count)
        alpha[v] *= set_padding(load(linear + v * LANES), state_count, v, 0);
}

/* Leaves alpha / sum in temporary.linear. Returns false if that could overflow. The propagations
 * in both directions have already shown that whatever underflowed is negligible. */
INLINE bool try_store_posteriors(const recursion *r, const sequence *s, ptrdiff_t t) {
    int state_count = r->state_count;
    hmm_view posteriors = select_step(s->views[HMM_MARGINALS], t);
    vec *alpha = r->temporary.linear, *beta = r->weights.linear, sum = zero();
    load_alpha(r, s, t);
    FOR_EACH_VECTOR (v, state_count)
        sum = mul_add(alpha[v], beta[v], sum);
    sum = sum_across_lanes(sum);
    FOR_EACH_VECTOR (v, state_count) {
        store_vector(posteriors, state_count, v, alpha[v] * beta[v] / sum);
        alpha[v] *= 1 / sum;
    }
    return r->representation == WIDE_SUM ||
           any_true(less(get_min_accurate_weight(state_count), sum));
}

/* Returns false if it is interrupted, or if the representation declines the sequence. In either
 * case the workspace's counts end at 0. */
INLINE bool try_backward(sequence *s, representation representation, int state_count) {
    hmm_view emission = select_step(s->views[HMM_EMISSION], s->length - 1);
    hmm_view transition = transpose_view(s->views[HMM_TRANSITION]);
    emission.step_stride = -emission.step_stride;
    bool has_counts_per_step = s->job->count_matrix_count != 1;
    workspace *w = s->workspace;
    transition_matrix *m = &w->backward_matrix;
    local_rows registers;
    recursion r = start_recursion(s, representation, state_count, registers);
    absorb(&r, s->views[HMM_FINAL], 1);
    bool is_valid = try_store_posteriors(&r, s, s->length - 1);
    for (ptrdiff_t t = s->length - 2; t >= 0 && is_valid; t--) {
        absorb(&r, emission, t + 1);
        emission = select_step(emission, 1);
        is_valid = try_propagate(&r, m, select_step(transition, t), w->terms, NULL) &&
                   try_store_posteriors(&r, s, t) && !should_abort(state_count, t);
        if (is_valid)
            add_counts(w->counts, state_count, m, representation == WIDE_SUM ? w->terms : m->exps,
                       r.previous.linear, r.temporary.linear);
        if (has_counts_per_step || t == 0 || !is_valid)
            store_counts(w->counts, state_count, select_step(s->views[HMM_COUNTS], t));
        else if (t % HMM_UNCOMPENSATED_STEPS == 0)
            flush_counts(w->counts, state_count, m);
    }
    return is_valid;
}
