/* The real log sum. Included by logsum.h. */
#pragma once

/* nonleading_sum is held times 2^LOGSUM_OFFSET. A kernel may define it as 0 first, which saves
 * three multiplications in logsum_add but loses the terms that underflow. A GPU's
 * hardware exponential takes no offset. */
#ifndef LOGSUM_OFFSET
#define LOGSUM_OFFSET (USES_HARDWARE_MATH ? 0 : UNDERFLOW_OFFSET)
#endif

typedef struct {
    vec shift;
    compensated_sum nonleading_sum;
} logsum;

INLINE logsum logsum_from_term(vec x) { return (logsum){x, compensated_from(zero())}; }
INLINE logsum logsum_identity(void) { return logsum_from_term(splat(-INF)); }

INLINE vec get_nonleading_sum(logsum s) {
    return round_finite_sum(s.nonleading_sum) * get_pow2(-LOGSUM_OFFSET);
}

INLINE vec logsum_get_relative(logsum s) {
    return mul_add(round_finite_sum(s.nonleading_sum), get_pow2(-LOGSUM_OFFSET), splat(1));
}

INLINE vec logsum_get_log_relative(logsum s) { return log1p_positive(get_nonleading_sum(s)); }
INLINE vec logsum_get_value(logsum s) { return s.shift + logsum_get_log_relative(s); }
INLINE mask logsum_has_undefined_phase(logsum s) { return (void)s, mask_false(); }

/* Multiplies `sum` by `ratio` in the lanes of `m`. Both carry the offset, so it is removed once. */
INLINE compensated_sum rescale_where(mask m, compensated_sum sum, vec ratio) {
    if (LOGSUM_OFFSET != 0)
        sum = compensated_scale(sum, if_then_else(m, get_pow2(-LOGSUM_OFFSET), splat(1)));
    return compensated_scale(sum, if_then_else(m, ratio, splat(1)));
}

/* Whichever of the term and the old leading term does not lead from now on adds `ratio`. */
INLINE logsum logsum_add_shifted(logsum s, shift_update u) {
    compensated_sum sum = rescale_where(u.is_replaced, s.nonleading_sum, u.ratio);
    return (logsum){u.shift, compensated_add(sum, u.ratio)};
}

INLINE logsum logsum_combine_shifted(logsum a, logsum b, shift_update u) {
    compensated_sum sum = rescale_where(u.is_replaced, a.nonleading_sum, u.ratio);
    compensated_sum b_sum = compensated_from(round_finite_sum(b.nonleading_sum));
    vec addend = rescale_where(~u.is_replaced, b_sum, u.ratio).sum + u.ratio;
    return (logsum){u.shift, renormalize_sum(compensated_add(sum, addend))};
}

INLINE logsum logsum_add(logsum s, vec x) {
    return logsum_add_shifted(s, update_shift(s.shift, x, LOGSUM_OFFSET));
}

INLINE logsum logsum_combine(logsum a, logsum b) {
    return logsum_combine_shifted(a, b, update_shift(a.shift, b.shift, LOGSUM_OFFSET));
}
