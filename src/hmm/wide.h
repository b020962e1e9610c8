/* The recursions for any dynamic range.
 *
 * high[j] + low[j] is the Viterbi score of state j: the log weight of the best path that ends
 * there. `high` follows the usual max-plus recursion, and `low` collects its rounding errors. So a
 * step's error is relative to that step's terms, however far the state trails.
 *
 * For WIDE_SUM, linear[j] >= 1 is the ratio of the weight of all those paths to that of the best.
 * It is multiplied by a matrix that is rescaled at each step, so that each column's maximum is 1.
 */
#pragma once

#include "hmm/recursion.h"

/* With a larger score, `low` could exceed 1 between two normalizations. */
#define MAX_LEADING_SCORE (1 / (HMM_NORMALIZATION_STEPS * REAL_EPSILON))

INLINE double_word get_score(weight_rows w, int v) { return (double_word){w.high[v], w.low[v]}; }
INLINE void set_score(weight_rows w, int v, double_word x) { w.high[v] = x.high, w.low[v] = x.low; }

/* The number nearest to 0 in the range of the scores. Subtracting it makes no score larger in
 * magnitude, so a state keeps its precision beside a huge leader that later becomes impossible. A
 * score is left out if it is so negative that all the shifts together at most double it. */
INLINE vec find_common_shift(const recursion *r) {
    const vec *scores = r->weights.high;
    vec max = find_row_max(scores, r->state_count), negated_min = splat(-INF);
    vec limit = 2 * maximum(r->offset.high, zero()) + max;
    FOR_EACH_VECTOR (v, r->state_count) {
        vec negated = if_then_else(less(-scores[v], limit), -scores[v], splat(-INF));
        negated_min = maximum(negated, negated_min);
    }
    return keep_finite(minimum(max, maximum(-max_across_lanes(negated_min), zero())));
}

/* Moves a common shift into the offset, and a large `linear` into the scores. */
INLINE void normalize_scores(recursion *r) {
    weight_rows w = r->weights;
    vec shift = find_common_shift(r);
    FOR_EACH_VECTOR (v, r->state_count) {
        double_word score = add_to_double_word(get_score(w, v), -shift);
        if (r->representation == WIDE_SUM &&
            any_true(greater_scalar(w.linear[v], HMM_MAX_PATH_RATIO))) {
            score.low += log1p_positive(maximum(w.linear[v] - 1, zero()));
            w.linear[v] = splat(1);
        }
        set_score(w, v, normalize_double_word(score));
    }
    add_to_offset(r, shift);
}

INLINE void absorb_wide(recursion *r, hmm_view row, bool is_normalization_due) {
    mask has_small_score = mask_false(), has_large_ratio = mask_false();
    FOR_EACH_VECTOR (v, r->state_count) {
        vec logs = load_logs(row, r->state_count, v, r->special_values);
        double_word score = add_to_double_word(get_score(r->weights, v), logs);
        set_score(r->weights, v, score);
        has_small_score |= less_scalar(vec_abs(score.high), MAX_LEADING_SCORE);
        if (r->representation == WIDE_SUM)
            has_large_ratio |= greater_scalar(r->weights.linear[v], HMM_MAX_PATH_RATIO);
    }
    if (is_normalization_due || !any_true(has_small_score) || any_true(has_large_ratio))
        normalize_scores(r);
}

/* e^x for x <= 0, or 0 for NaN, which arises from -inf - -inf. */
INLINE vec exp_of_difference(vec x) { return exp_flush_to_zero(maximum(x, splat(-INF)), 0); }

/* WIDE_MAX writes each state's lowest best predecessor to `backpointers`, in whole vectors.
 * WIDE_SUM leaves the rescaled matrix in `terms`. */
INLINE void propagate_wide(recursion *r, const transition_matrix *m, vec *terms,
                           int32_t *backpointers) {
    int state_count = r->state_count;
    weight_rows from = r->previous;
    FOR_EACH_VECTOR (v, state_count) {
        const vec *logs = get_strip(m->logs, state_count, v);
        vec *strip = r->representation == WIDE_SUM ? get_strip(terms, state_count, v) : NULL;
        row_range band = get_band(m, state_count, v);
        vec high = multiply_strip(MAX_OF_SUMS, from.high, logs, band), low = splat(-INF);
        vec index = splat((real)band.first), best_index = index;
        for (ptrdiff_t i = band.first; i < band.end; i++) {
            /* For any i that matters the difference is near -logs[i], so little is rounded. */
            vec candidate =
                ((splat_element(from.high, i) - high) + logs[i]) + splat_element(from.low, i);
            if (r->representation == WIDE_SUM)
                strip[i] = candidate;
            best_index = maximum(if_then_else_zero(less(low, candidate), index), best_index);
            low = maximum(candidate, low);
            index += 1;
        }
        set_score(r->weights, v, (double_word){high, low});
        if (r->representation == WIDE_SUM) {
            for (ptrdiff_t i = band.first; i < band.end; i++)
                strip[i] = exp_of_difference(strip[i] - low);
            r->weights.linear[v] = multiply_strip(SUM_OF_PRODUCTS, from.linear, strip, band);
        } else {
            for (int lane = 0; lane < LANES; lane++)
                backpointers[v * LANES + lane] = (int32_t)get_lane(&best_index, lane);
        }
    }
}

/* Sets to[j] to e^(score[j] - shift), and returns the shift, which is the largest score. */
INLINE double_word exponentiate_scores(weight_rows scores, int state_count, vec *to) {
    vec high = find_row_max(scores.high, state_count), low = splat(-INF);
    FOR_EACH_VECTOR (v, state_count) {
        to[v] = (scores.high[v] - high) + scores.low[v];
        low = maximum(to[v], low);
    }
    low = max_across_lanes(low);
    FOR_EACH_VECTOR (v, state_count)
        to[v] = exp_of_difference(to[v] - low);
    return (double_word){high, low};
}

/* The log of the sum of the weights. */
INLINE vec sum_wide(const recursion *r) {
    double_word shift = exponentiate_scores(r->weights, r->state_count, r->temporary.linear);
    vec sum = zero();
    FOR_EACH_VECTOR (v, r->state_count)
        sum = mul_add(r->temporary.linear[v], r->weights.linear[v], sum);
    return compute_logs(r, sum_across_lanes(sum), shift);
}

/* The lowest state with the largest score. Normalized scores compare by `high` and then `low`. */
INLINE int find_best_state(const recursion *r) {
    const real *high = (const real *)r->weights.high, *low = (const real *)r->weights.low;
    int best = 0;
    for (int j = 1; j < r->state_count; j++)
        best = high[j] > high[best] || (high[j] == high[best] && low[j] > low[best]) ? j : best;
    return best;
}
