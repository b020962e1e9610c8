/* The outputs that the passes leave unwritten: those past a sequence's length, and those of a
 * sequence that has no path or has special values. */
#pragma once

#include "hmm/sequence.h"

/* 0 stands for every finite number, so that no sum overflows. */
INLINE real classify(const real *x) { return isfinite(*x) ? 0 : *x; }

INLINE real max_or_nan(real a, real b) { return a > b || isnan(a) ? a : b; }

/* The passes have read NaN and +inf as -inf. This runs the max-plus recursion on the classes of the
 * inputs, and its NaN and +inf replace the total and entries of log_alpha. The other entries depend
 * on no special value. */
static void propagate_special_values(sequence *s) {
    int state_count = s->job->state_count;
    bool has_log_alpha = s->job->operation == HMM_FORWARD;
    s->total = NOT_A_NUMBER;
    if (s->special_values & FOUND_NAN && !has_log_alpha)
        return;
    real *alpha = (real *)s->workspace->rows, *previous = alpha + state_count;
    for (ptrdiff_t t = 0; t < s->length; t++) {
        memcpy(previous, alpha, (size_t)state_count * sizeof(real));
        for (int j = 0; j < state_count; j++) {
            if (poll_interrupt(state_count))
                return;
            real score = t == 0 ? classify(get_element(s->views[HMM_INITIAL], j)) : -INF;
            for (int i = 0; t > 0 && i < state_count && !isnan(score); i++) {
                hmm_view row = select_row(select_step(s->views[HMM_TRANSITION], t - 1), i);
                score = max_or_nan(score, previous[i] + classify(get_element(row, j)));
            }
            alpha[j] = score + classify(get_element(select_step(s->views[HMM_EMISSION], t), j));
            if (has_log_alpha && !(alpha[j] < INF))
                *get_element(select_step(s->views[HMM_MARGINALS], t), j) = alpha[j];
        }
    }
    s->total = -INF;
    for (int j = 0; j < state_count; j++)
        s->total = max_or_nan(s->total, alpha[j] + classify(get_element(s->views[HMM_FINAL], j)));
}

/* Fills steps [first, end) of HMM_MARGINALS or HMM_COUNTS. */
static void fill_steps(const sequence *s, int operand, ptrdiff_t first, ptrdiff_t end, real value) {
    int state_count = s->job->state_count, row_count = operand == HMM_COUNTS ? state_count : 1;
    for (ptrdiff_t t = first; t < end && !should_abort(state_count, t); t++) {
        for (int i = 0; i < row_count; i++) {
            hmm_view row = select_row(select_step(s->views[operand], t), i);
            FOR_EACH_VECTOR (v, state_count)
                store_vector(row, state_count, v, splat(value));
        }
    }
}

/* Returns the floating-point exceptions of the sequence. */
static unsigned complete_outputs(sequence *s) {
    const hmm_job *job = s->job;
    if (s->special_values)
        propagate_special_values(s);
    *(real *)s->views[HMM_TOTAL].data = s->total;
    bool is_written = s->has_path && !s->special_values;
    if (job->operation == HMM_FORWARD) {
        fill_steps(s, HMM_MARGINALS, s->length, job->step_count, -INF);
    } else if (job->operation == HMM_VITERBI) {
        for (ptrdiff_t t = is_written ? s->length : 0; t < job->step_count && !should_abort(1, t);
             t++)
            *(ptrdiff_t *)select_step(s->views[HMM_PATH], t).data = -1;
    } else if (job->operation == HMM_FORWARD_BACKWARD) {
        ptrdiff_t used_matrix_count = s->length < 2                  ? 0
                                      : job->count_matrix_count == 1 ? 1
                                                                     : s->length - 1;
        if (!is_written) {
            real value = s->total == -INF ? 0 : NOT_A_NUMBER;
            fill_steps(s, HMM_MARGINALS, 0, s->length, value);
            fill_steps(s, HMM_COUNTS, 0, used_matrix_count, value);
        }
        fill_steps(s, HMM_MARGINALS, s->length, job->step_count, 0);
        fill_steps(s, HMM_COUNTS, used_matrix_count, job->count_matrix_count, 0);
    }
    if (s->special_values == FOUND_INFINITY)
        return isnan(s->total) || job->operation == HMM_FORWARD_BACKWARD ? STATUS_INVALID : 0;
    bool is_overflow = s->total == INF || (s->has_path && s->total == -INF);
    return is_overflow ? STATUS_OVERFLOW : 0;
}
