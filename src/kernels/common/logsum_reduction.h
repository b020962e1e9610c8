/* The reduction of the input `x` to a logsum, which every unweighted log sum starts with. */
#pragma once

#include "kernels/common/operands.h"
#include "math/logsum.h"

typedef logsum aggregate;

INLINE aggregate get_identity(void) { return logsum_identity(); }
INLINE aggregate combine(aggregate a, aggregate b) { return logsum_combine(a, b); }

INLINE aggregate make_aggregate(operands *op) {
    op->invalid |= has_infinite_phase(op->x);
    return logsum_from_term(op->x);
}

INLINE aggregate accumulate(aggregate sum, operands *op) {
    op->invalid |= has_infinite_phase(op->x);
    return logsum_add(sum, op->x);
}

INLINE number get_logsumexp(aggregate sum, operands *op) {
    op->invalid |= logsum_has_undefined_phase(sum);
    return logsum_get_value(sum);
}

#if !COMPLEX
#include "math/shifted_logsum.h"

#define HAS_SHIFTED_SUM 1

typedef shifted_logsum shifted_sum;

INLINE vec get_shift_candidate(const operands *op) { return op->x; }
INLINE shifted_sum start_sum(vec max_x) { return shifted_logsum_start(max_x); }

INLINE vec compute_exp_term(vec shift, const operands *op) {
    return exp_flush_to_zero(op->x - shift, LOGSUM_OFFSET);
}

INLINE shifted_sum add_term(shifted_sum s, vec exp_term, const operands *op) {
    return (void)op, shifted_logsum_add(s, exp_term);
}

INLINE shifted_sum add_sums(shifted_sum a, shifted_sum b) { return shifted_logsum_add_sum(a, b); }

INLINE mask try_finish_sum(shifted_sum s, vec max_x, aggregate *result) {
    *result = shifted_logsum_finish(s, max_x);
    return equal_scalar(max_x, INF);
}
#endif
