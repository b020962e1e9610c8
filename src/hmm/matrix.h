/* A transition matrix in the form that the recursions read. Element (i, j) leads from state i to
 * state j. The backward pass loads the transpose, and so runs the same code as the forward pass.
 *
 * The matrix is stored by *strips* of LANES columns. Strip v is K consecutive vectors, one from
 * each row, and gives vector v of a step's result. */
#pragma once

#include "hmm/rows.h"

/* The rows of a strip outside which it is all -inf. Only these are read, so a banded matrix costs
 * O(K) a step. */
typedef struct {
    ptrdiff_t first, end;
} row_range;

/* A factor of e^shift 2^exponent, the same in every lane. */
typedef struct {
    vec shift, exponent;
} scale_factor;

typedef struct {
    const char *source; /* the array that was loaded last, or null */
    unsigned special_values;
    bool has_exps;
    vec *logs, *exps;      /* e^logs = exps times `scale` */
    row_range *bands;      /* one for each strip */
    int dense_strip_count; /* the leading strips whose band is all the rows */
    vec max_log;
    scale_factor scale;
} transition_matrix;

INLINE vec *get_strip(vec *matrix, int state_count, int v) {
    return matrix + (ptrdiff_t)v * state_count;
}

INLINE row_range get_band(const transition_matrix *m, int state_count, int v) {
    return is_unrolled(state_count) ? (row_range){0, state_count} : m->bands[v];
}

/* If |max| exceeds this, any x for which e^(x - max) does not underflow is within a factor of 2 of
 * max. So x - max is exact, by Sterbenz's lemma. */
#define MIN_EXACT_SHIFT ((real)2 * EXPONENT_BIAS)

/* Returns a factor within sqrt(2) of e^max. Dividing by it costs no rounding error. */
INLINE scale_factor choose_scale_factor(vec max) {
    if (UNLIKELY(any_true(greater_scalar(vec_abs(max), MIN_EXACT_SHIFT))))
        return (scale_factor){keep_finite(max), zero()};
    return (scale_factor){zero(), round_product(max, LOG2_E)};
}

/* e^x / scale, or 0 if that is below 2 REAL_MIN. */
INLINE vec exp_over_scale(vec x, scale_factor scale) {
    vec min_x = (scale.exponent + (2 - EXPONENT_BIAS)) * LN2;
    return exp_or_zero(x - scale.shift, -scale.exponent, min_x);
}

NOINLINE void load_matrix(transition_matrix *m, hmm_view source, int state_count) {
    vec max = splat(-INF);
    m->source = source.data, m->special_values = 0, m->has_exps = false, m->dense_strip_count = 0;
    FOR_EACH_VECTOR (v, state_count) {
        vec *logs = get_strip(m->logs, state_count, v);
        row_range band = {0, 0};
        int row_count = poll_interrupt(state_count) ? 0 : state_count;
        for (int i = 0; i < row_count; i++) {
            logs[i] = load_logs(select_row(source, i), state_count, v, &m->special_values);
            max = maximum(logs[i], max);
            if (any_true(greater_scalar(logs[i], -INF)))
                band = (row_range){band.end ? band.first : i, i + 1};
        }
        m->bands[v] = state_count <= HMM_MAX_UNROLLED_STATES ? (row_range){0, state_count} : band;
        m->dense_strip_count += m->dense_strip_count == v && band.end - band.first == state_count;
    }
    m->max_log = max_across_lanes(max);
}

NOINLINE void exponentiate_matrix(transition_matrix *m, int state_count) {
    scale_factor scale = m->scale = choose_scale_factor(m->max_log);
    m->has_exps = true;
    FOR_EACH_VECTOR (v, state_count) {
        vec *logs = get_strip(m->logs, state_count, v), *exps = get_strip(m->exps, state_count, v);
        row_range band = get_band(m, state_count, v);
        if (!poll_interrupt(state_count))
            for (ptrdiff_t i = band.first; i < band.end; i++)
                exps[i] = exp_over_scale(logs[i], scale);
    }
}

typedef enum { SUM_OF_PRODUCTS, MAX_OF_SUMS } semiring;

/* For `width` adjacent strips, to[v] = sum_i row[i] strip_v[i], or max_i (row[i] + strip_v[i]). */
INLINE void multiply_strips(semiring ring, int width, vec *to, const vec *row, const vec *strips,
                            int state_count, row_range band) {
    vec totals[HMM_STRIP_GROUP_WIDTH];
    UNROLLED for (int v = 0; v < width; v++) totals[v] = splat(ring == MAX_OF_SUMS ? -INF : 0);
    for (ptrdiff_t i = band.first; i < band.end; i++) {
        UNROLLED for (int v = 0; v < width; v++) {
            vec a = splat_element(row, i), b = strips[(ptrdiff_t)v * state_count + i];
            totals[v] = ring == MAX_OF_SUMS ? maximum(a + b, totals[v]) : mul_add(a, b, totals[v]);
        }
    }
    UNROLLED for (int v = 0; v < width; v++) to[v] = totals[v];
}

INLINE vec multiply_strip(semiring ring, const vec *row, const vec *strip, row_range band) {
    vec total;
    multiply_strips(ring, 1, &total, row, strip, 0, band);
    return total;
}

/* Several dense strips share the loads of the row, and hide each other's latency. If this is
 * inlined, GCC 12 keeps one of the totals in memory. */
NOINLINE void multiply_strip_group(semiring ring, vec *to, const vec *row, const vec *strips,
                                   int state_count) {
    row_range all_rows = {0, state_count};
    if (ring == MAX_OF_SUMS)
        multiply_strips(MAX_OF_SUMS, HMM_STRIP_GROUP_WIDTH, to, row, strips, state_count, all_rows);
    else
        multiply_strips(SUM_OF_PRODUCTS, HMM_STRIP_GROUP_WIDTH, to, row, strips, state_count,
                        all_rows);
}

/* The product of a row with the exps or the logs of `m`. */
INLINE void multiply_matrix(semiring ring, vec *to, const vec *row, const transition_matrix *m,
                            int state_count) {
    vec *matrix = ring == MAX_OF_SUMS ? m->logs : m->exps;
    int v = 0, dense_count = is_unrolled(state_count) ? 0 : m->dense_strip_count;
    for (; v + HMM_STRIP_GROUP_WIDTH <= dense_count; v += HMM_STRIP_GROUP_WIDTH)
        multiply_strip_group(ring, to + v, row, get_strip(matrix, state_count, v), state_count);
    for (; v < count_vectors(state_count); v++)
        to[v] = multiply_strip(ring, row, get_strip(matrix, state_count, v),
                               get_band(m, state_count, v));
}
