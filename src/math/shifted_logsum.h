/* A real sum of e^(x - shift), where `shift` is the largest x and is known in advance. */
#pragma once

#include "math/logsum.h"

/* The terms are held times 2^LOGSUM_OFFSET. `total` starts at the value of the leading term, so it
 * is never smaller than an addend and Fast2Sum is exact. Terms too small to change `total.sum` are
 * therefore kept in full in its compensation. */
typedef struct {
    vec shift;
    compensated_sum total;
} shifted_logsum;

INLINE shifted_logsum shifted_logsum_start(vec max_x) {
    return (shifted_logsum){clamp_shift(max_x), compensated_from(get_pow2(LOGSUM_OFFSET))};
}

INLINE shifted_logsum shifted_logsum_add(shifted_logsum s, vec exp_term) {
    return (shifted_logsum){s.shift, compensated_add(s.total, exp_term)};
}

/* For sums with the same shift. The initial value of b is subtracted, which is exact. */
INLINE shifted_logsum shifted_logsum_add_sum(shifted_logsum a, shifted_logsum b) {
    b.total.sum -= get_pow2(LOGSUM_OFFSET);
    return (shifted_logsum){a.shift, compensated_add_sum(a.total, b.total)};
}

/* Subtracts the initial value and the leading term. Not valid for a maximum of +inf. */
INLINE logsum shifted_logsum_finish(shifted_logsum s, vec max_x) {
    vec nonleading_sum = (s.total.sum - get_pow2(LOGSUM_OFFSET + 1)) + s.total.compensation;
    return (logsum){max_x, compensated_from(maximum(zero(), nonleading_sum))};
}
