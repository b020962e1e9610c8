/* The sum over paths in the linear domain, rescaled by powers of two.
 *
 * Underflow changes a term of a propagation by at most about MAX_WEIGHT REAL_MIN. That is below the
 * rounding error of any sum above get_min_accurate_weight(). So a weight may underflow when it
 * absorbs an emission, provided that the next propagation gives it a large enough sum. Otherwise
 * the sequence is declined, unless no path reaches that state and its weight is exactly 0.
 *
 * `high` serves only that test. It is the sum of the logs absorbed since the last propagation, or
 * -inf for a state that no path reaches. */
#pragma once

#include "hmm/recursion.h"

/* A rescaling makes the largest weight about RESCALED_WEIGHT, and happens when any weight leaves
 * [MIN_WEIGHT, MAX_WEIGHT]. The product of a weight above 1 and a normal exp is not subnormal,
 * which would be slow. Sums of products of two weights are still far from overflow. */
enum { RESCALED_EXPONENT = (EXPONENT_BIAS + 1) / 4 };
#define MIN_WEIGHT get_pow2(RESCALED_EXPONENT / 4)
#define RESCALED_WEIGHT get_pow2(RESCALED_EXPONENT)
#define MAX_WEIGHT get_pow2(RESCALED_EXPONENT * 3 / 2)

/* A term has up to three exps, which are flushed below 2 REAL_MIN and are at most sqrt(2). The
 * factor of 32 keeps the loss of K terms below eps / 2. */
INLINE vec get_min_accurate_weight(int state_count) {
    return MAX_WEIGHT * (32 * (real)state_count * (REAL_MIN / REAL_EPSILON));
}

INLINE void record_scale(recursion *r, scale_factor scale) {
    r->exponent += (double)get_first_lane(scale.exponent);
    if (UNLIKELY(get_first_lane(scale.shift) != 0))
        add_to_offset(r, scale.shift);
}

/* Separate loops have short data dependencies, so the processor overlaps many steps of each. */
INLINE void fill_block(row_block *block, hmm_view rows, int row_count, int state_count,
                       unsigned *special_values) {
    int vector_count = count_vectors(state_count);
    for (int t = 0; t < row_count; t++) {
        vec *logs = block->logs + t * vector_count;
        FOR_EACH_VECTOR (v, state_count)
            logs[v] = load_logs(select_step(rows, t), state_count, v, special_values);
        block->scales[t] = choose_scale_factor(find_row_max(logs, state_count));
    }
    for (int t = 0, n = 0; t < row_count; t++) {
        for (int v = 0; v < vector_count; v++, n++)
            block->exps[n] = exp_over_scale(block->logs[n], block->scales[t]);
    }
}

/* The first call is compiled for rows of one vector. */
NOINLINE void load_block(row_block *block, hmm_view rows, int row_count, int state_count,
                         unsigned *special_values) {
    if (state_count > 0 && state_count <= LANES)
        fill_block(block, rows, row_count, state_count, special_values);
    else
        fill_block(block, rows, row_count, state_count, special_values);
}

INLINE void absorb_scaled(recursion *r, hmm_view rows, ptrdiff_t row_count) {
    if (r->block_index == r->block_size) {
        r->block_index = 0;
        r->block_size = row_count < HMM_BLOCK_STEPS ? (int)row_count : HMM_BLOCK_STEPS;
        load_block(r->block, rows, r->block_size, r->state_count, r->special_values);
    }
    int start = r->block_index * count_vectors(r->state_count);
    FOR_EACH_VECTOR (v, r->state_count) {
        r->weights.high[v] += r->block->logs[start + v];
        r->weights.linear[v] *= r->block->exps[start + v];
    }
    record_scale(r, r->block->scales[r->block_index++]);
}

/* Follows a propagation by `m`. Returns false if underflow may have made a weight inaccurate. The
 * previous weights keep their scale relative to the new ones, which the transition counts need. */
INLINE bool try_rescale(recursion *r, const transition_matrix *m) {
    int state_count = r->state_count;
    vec *linear = r->weights.linear;
    /* The lower limit keeps the previous weights from overflowing. */
    vec max = maximum(find_row_max(linear, state_count), 1 / RESCALED_WEIGHT);
    vec exponent = get_raw_exponent(max) - RESCALED_EXPONENT;
    FOR_EACH_VECTOR (v, state_count) {
        mask is_small =
            less(set_padding(linear[v], state_count, v, INF), get_min_accurate_weight(state_count));
        if (UNLIKELY(any_true(is_small))) {
            vec best =
                multiply_strip(MAX_OF_SUMS, r->previous.high, get_strip(m->logs, state_count, v),
                               get_band(m, state_count, v));
            if (any_true(is_small & greater_scalar(best, -INF)))
                return false;
            r->weights.high[v] = if_then_else_zero(is_small, splat(-INF));
        }
        linear[v] = mul_by_pow2(linear[v], -exponent);
        r->previous.linear[v] = mul_by_pow2(r->previous.linear[v], -exponent);
    }
    r->exponent += (double)get_first_lane(exponent);
    return true;
}

INLINE bool try_propagate_scaled(recursion *r, transition_matrix *m) {
    int state_count = r->state_count;
    mask is_out_of_range = mask_false();
    if (UNLIKELY(!m->has_exps))
        exponentiate_matrix(m, state_count);
    multiply_matrix(SUM_OF_PRODUCTS, r->weights.linear, r->previous.linear, m, state_count);
    FOR_EACH_VECTOR (v, state_count) {
        vec weight = r->weights.linear[v];
        r->weights.high[v] = zero();
        is_out_of_range |=
            less(set_padding(weight, state_count, v, INF), MIN_WEIGHT) | less(MAX_WEIGHT, weight);
    }
    record_scale(r, m->scale);
    return !UNLIKELY(any_true(is_out_of_range)) || try_rescale(r, m);
}

/* The log of the sum of the weights. Returns false if underflow may have made it inaccurate. */
INLINE bool try_sum_scaled(const recursion *r, vec *log_sum) {
    vec sum = zero();
    FOR_EACH_VECTOR (v, r->state_count)
        sum += r->weights.linear[v];
    sum = sum_across_lanes(sum);
    *log_sum = compute_logs(r, sum, (double_word){zero(), zero()});
    return !any_true(less(sum, get_min_accurate_weight(r->state_count)));
}
