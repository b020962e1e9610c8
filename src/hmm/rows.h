/* Rows of K values, held in vectors with one state in each lane. The lanes after the last state are
 * padding, and represent probability 0. */
#pragma once

#include "drivers/dispatch_table.h"
#include "hmm/job.h"
#include "math/compensated_sum.h"
#include "runtime/interrupt.h"

#define FOR_EACH_VECTOR(v, state_count) for (int v = 0; v < count_vectors(state_count); v++)

/* The passes are also compiled with small constant state counts, which unrolls their loops. */
INLINE bool is_unrolled(int state_count) {
    return __builtin_constant_p(state_count) && state_count <= HMM_MAX_UNROLLED_STATES;
}

INLINE int count_vectors(int state_count) { return (state_count + LANES - 1) / LANES; }
INLINE int count_used_lanes(int state_count, int v) {
    return min_int(state_count - v * LANES, LANES);
}
INLINE vec splat_element(const vec *row, ptrdiff_t state) {
    return splat(((const real *)row)[state]);
}

INLINE vec keep_finite(vec x) { return if_then_else_zero(is_finite(x), x); }

/* These two return their result in every lane. */
INLINE vec max_across_lanes(vec x) {
    UNROLLED for (int size = LANES / 2; size > 0; size /= 2) x = maximum(swap_blocks(x, size), x);
    return x;
}

INLINE vec sum_across_lanes(vec x) {
    UNROLLED for (int size = LANES / 2; size > 0; size /= 2) x += swap_blocks(x, size);
    return x;
}

INLINE vec find_row_max(const vec *row, int state_count) {
    vec max = splat(-INF);
    FOR_EACH_VECTOR (v, state_count)
        max = maximum(row[v], max);
    return max_across_lanes(max);
}

INLINE hmm_view select_step(hmm_view view, ptrdiff_t step_index) {
    view.data += step_index * view.step_stride;
    return view;
}

INLINE hmm_view select_row(hmm_view matrix, int row_index) {
    matrix.data += row_index * matrix.row_stride;
    return matrix;
}

INLINE hmm_view transpose_view(hmm_view matrix) {
    return (hmm_view){matrix.data, matrix.step_stride, matrix.state_stride, matrix.row_stride};
}

INLINE real *get_element(hmm_view row, int state) {
    return (real *)(row.data + state * row.state_stride);
}

INLINE vec gather_lanes(hmm_view row, int first, int count) {
    vec x = zero();
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < count)
            ((real *)&x)[i] = *get_element(row, first + i);
    }
    return x;
}

NOINLINE vec gather_strided(const char *data, ptrdiff_t stride, int first, int count) {
    return gather_lanes((hmm_view){(char *)data, 0, 0, stride}, first, count);
}

/* Vector v of a row, with 0 in the padding. An unrolled model loads single elements, because a
 * masked load would wait for recent stores to the next row. */
INLINE vec load_vector(hmm_view row, int state_count, int v) {
    int first = v * LANES, count = count_used_lanes(state_count, v);
    if (is_unrolled(state_count))
        return gather_lanes(row, first, count);
    if (UNLIKELY(row.state_stride != sizeof(real)))
        return gather_strided(row.data, row.state_stride, first, count);
    return count == LANES ? load(get_element(row, first)) : load_n(get_element(row, first), count);
}

INLINE void store_vector(hmm_view row, int state_count, int v, vec x) {
    int first = v * LANES, count = count_used_lanes(state_count, v);
    if (is_unrolled(state_count) || UNLIKELY(row.state_stride != sizeof(real))) {
        for (int i = 0; i < count; i++)
            *get_element(row, first + i) = get_lane(&x, i);
    } else if (count == LANES) {
        store(get_element(row, first), x);
    } else {
        store_n(get_element(row, first), x, count);
    }
}

/* Vector v of a row, with `value` in the padding. */
INLINE vec set_padding(vec x, int state_count, int v, real value) {
    int count = count_used_lanes(state_count, v);
    return count == LANES ? x : if_then_else(mask_first_n(count), x, splat(value));
}

/* Rows in scratch memory have no padding. A store of whole vectors runs into the next row, so rows
 * are saved in ascending order. */
INLINE void save_row(real *to, const vec *row, int state_count) {
    FOR_EACH_VECTOR (v, state_count)
        store(to + v * LANES, row[v]);
}

/* A bit mask of the special values in a sequence's input. */
enum { FOUND_NAN = 1, FOUND_INFINITY = 2 };

/* Vector v of a row of logs, with -inf in the padding. NaN and +inf are recorded in *special_values
 * and also become -inf, so that no recursion has to handle them. */
INLINE vec load_logs(hmm_view row, int state_count, int v, unsigned *special_values) {
    vec x = load_vector(row, state_count, v);
    mask is_special = not_less(x, splat(INF));
    if (UNLIKELY(any_true(is_special))) {
        *special_values |= any_true(is_nan(x)) ? FOUND_NAN : FOUND_INFINITY;
        x = if_then_else(is_special, splat(-INF), x);
    }
    return set_padding(x, state_count, v, -INF);
}

/* Polls for a signal at every step of a large model, and at intervals otherwise. */
INLINE bool should_abort(int state_count, ptrdiff_t step_index) {
    ptrdiff_t vector_count = (ptrdiff_t)state_count * count_vectors(state_count);
    int interval = state_count < HMM_POLL_STEPS ? HMM_POLL_STEPS : 1;
    return (step_index & (interval - 1)) == 0 && poll_interrupt(interval * (vector_count + 1));
}
