/* The state of a forward or backward recursion: a weight for each hidden state j, which is
 *
 *     linear[j] 2^exponent e^(high[j] + low[j] + offset).
 *
 * Each representation uses some of these fields, and has two operations. *Absorb* multiplies the
 * weights by the exps of a row of logs. *Propagate* multiplies them by a transition matrix. */
#pragma once

#include "hmm/double_word.h"
#include "hmm/matrix.h"
#include "math/shift.h"

/* Sums over paths and maxima over paths each have a fast representation, which declines a sequence
 * if it might miss the error bound, and a general one. */
typedef enum {
    SCALED_SUM, /* scaled.h: linear, exponent and offset */
    WIDE_SUM,   /* wide.h: linear, high, low and offset */
    PLAIN_MAX,  /* plain.h: high and offset */
    WIDE_MAX,   /* wide.h: high, low and offset */
} representation;

typedef struct {
    vec *linear, *high, *low;
} weight_rows;

/* Consecutive rows of logs, with their exps. */
typedef struct {
    vec *logs, *exps;
    scale_factor scales[HMM_BLOCK_STEPS];
} row_block;

typedef struct {
    representation representation;
    int state_count;
    weight_rows weights, previous, temporary; /* `previous` is the last propagation's input */
    double_word offset;
    double exponent;
    unsigned *special_values;
    row_block *block;            /* SCALED_SUM computes these rows ahead */
    int block_index, block_size; /* in rows */
    double error_budget;         /* of PLAIN_MAX, in units of eps */
} recursion;

/* Makes the weights `previous`. An unrolled model copies them, which keeps them in registers. */
INLINE void swap_weights(recursion *r) {
    weight_rows from = r->weights, to = r->previous;
    if (!is_unrolled(r->state_count)) {
        r->weights = to, r->previous = from;
        return;
    }
    FOR_EACH_VECTOR (v, r->state_count) {
        to.linear[v] = from.linear[v], to.high[v] = from.high[v], to.low[v] = from.low[v];
    }
}

INLINE void add_to_offset(recursion *r, vec shift) {
    r->offset = normalize_double_word(add_to_double_word(r->offset, shift));
}

/* log(linear 2^exponent) + x + offset */
INLINE vec compute_logs(const recursion *r, vec linear, double_word x) {
    vec low = log_of_sum(zero(), linear, splat((real)r->exponent)) + (x.low + r->offset.low);
    return (x.high + r->offset.high) + low;
}
