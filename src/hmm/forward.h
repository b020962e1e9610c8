/* The forward pass over one sequence, which gives its total, log_alpha and its best path. */
#pragma once

#include "hmm/sequence.h"

/* This precedes the absorption of step t, in which a scaled weight may underflow. */
INLINE void store_log_alpha(const recursion *r, const sequence *s, ptrdiff_t t) {
    int state_count = r->state_count;
    FOR_EACH_VECTOR (v, state_count) {
        double_word score = r->representation == WIDE_SUM ? get_score(r->weights, v)
                                                          : (double_word){zero(), zero()};
        vec logs = t == 0 ? load_vector(s->views[HMM_INITIAL], state_count, v)
                          : compute_logs(r, r->weights.linear[v], score);
        logs += load_vector(select_step(s->views[HMM_EMISSION], t), state_count, v);
        store_vector(select_step(s->views[HMM_MARGINALS], t), state_count, v, logs);
    }
}

/* Saves what the backward pass or the traceback needs. SCALED_SUM uses the posteriors' memory. */
INLINE void save_weights(const recursion *r, const sequence *s, ptrdiff_t t) {
    int state_count = r->state_count;
    if (r->representation == SCALED_SUM) {
        hmm_view row = select_step(s->views[HMM_MARGINALS], t);
        FOR_EACH_VECTOR (v, state_count)
            store_vector(row, state_count, v, r->weights.linear[v]);
    } else if (r->representation == WIDE_SUM) {
        save_row(get_saved_row(s, state_count, 3 * t), r->weights.linear, state_count);
        save_row(get_saved_row(s, state_count, 3 * t + 1), r->weights.high, state_count);
        save_row(get_saved_row(s, state_count, 3 * t + 2), r->weights.low, state_count);
    } else if (r->representation == PLAIN_MAX) {
        save_row(get_saved_row(s, state_count, t), r->weights.high, state_count);
    }
}

INLINE void trace_back(const recursion *r, const sequence *s) {
    int state_count = r->state_count;
    ptrdiff_t state = find_best_state(r);
    hmm_view path = s->views[HMM_PATH], transition = s->views[HMM_TRANSITION];
    for (ptrdiff_t t = s->length - 1; t > 0 && !should_abort(state_count, t); t--) {
        *(ptrdiff_t *)select_step(path, t).data = state;
        if (r->representation == WIDE_MAX)
            state = get_backpointers(s, state_count, t)[state];
        else
            state = find_predecessor(get_saved_row(s, state_count, t - 1),
                                     select_step(transition, t - 1), state_count, (int)state);
    }
    *(ptrdiff_t *)path.data = state;
}

/* Returns false if it is interrupted, or if the representation declines the sequence. */
INLINE bool try_forward(sequence *s, representation representation, int state_count) {
    bool is_viterbi = representation == PLAIN_MAX || representation == WIDE_MAX;
    hmm_operation operation = is_viterbi ? HMM_VITERBI : s->job->operation;
    hmm_view emission = s->views[HMM_EMISSION], transition = s->views[HMM_TRANSITION];
    workspace *w = s->workspace;
    local_rows registers;
    recursion r = start_recursion(s, representation, state_count, registers);
    absorb(&r, s->views[HMM_INITIAL], 1);
    for (ptrdiff_t t = 0, length = s->length; t < length; t++) {
        int32_t *backpointers = is_viterbi ? get_backpointers(s, state_count, t) : NULL;
        if (t > 0 && (!try_propagate(&r, &w->forward_matrix, select_step(transition, t - 1),
                                     w->terms, backpointers) ||
                      should_abort(state_count, t)))
            return false;
        if (operation == HMM_FORWARD)
            store_log_alpha(&r, s, t);
        absorb(&r, select_step(emission, t), length - t);
        if (is_viterbi || operation == HMM_FORWARD_BACKWARD)
            save_weights(&r, s, t);
    }
    absorb(&r, s->views[HMM_FINAL], 1);
    if (representation == WIDE_MAX)
        normalize_scores(&r);

    vec total = find_row_max(r.weights.high, state_count);
    s->has_path = any_true(is_finite(total));
    if (s->has_path && is_viterbi) {
        total = r.offset.high + (r.offset.low + total);
        trace_back(&r, s);
    } else if (s->has_path && representation == WIDE_SUM) {
        total = sum_wide(&r);
    } else if (s->has_path && !try_sum_scaled(&r, &total)) {
        return false;
    }
    s->total = get_first_lane(total);
    return true;
}
