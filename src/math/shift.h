/* A sum of exponentials is held relative to e^shift, where `shift` is close to the largest x, so
 * that nothing overflows. This file updates the shift as terms arrive. */
#pragma once

#include "math/number.h"

/* x - shift, where the difference of equal infinities is 0: they count as equal terms. */
INLINE vec subtract_shift(vec x, vec shift) {
    return if_then_else_zero(not_equal(x, shift), x - shift);
}

/* A finite shift for a maximum of -inf makes every term 0, not NaN. */
INLINE vec clamp_shift(vec max_x) { return maximum(splat(-REAL_MAX), max_x); }

/* Changing the shift rescales the whole sum, with a rounding error. On slowly rising input, an
 * exact running maximum would add such an error at every term. So x replaces the shift only if it
 * is larger by this threshold. Each change then scales all earlier errors by e^-0.5 or less, and
 * their total stays bounded. */
#define RESCALE_THRESHOLD ((real)0.5)

INLINE mask should_replace_shift(vec shift, vec x) { return less(shift + RESCALE_THRESHOLD, x); }

typedef struct {
    mask is_replaced;
    vec shift;
    vec ratio; /* e^(old shift - x) if the shift is replaced, else e^(x - shift) */
} shift_update;

/* `ratio` is scaled by 2^exponent_offset. A NaN x leaves the shift unchanged and gives a NaN ratio.
 */
INLINE shift_update update_shift(vec shift, vec x, int exponent_offset) {
    vec shifted_x = subtract_shift(x, shift);
    mask is_replaced = should_replace_shift(shift, x);
    vec log_ratio = if_then_else(is_replaced, -shifted_x, shifted_x);
    return (shift_update){is_replaced, if_then_else(is_replaced, x, shift),
                          exp_flush_to_zero(log_ratio, exponent_offset)};
}

/* e^(old shift - new shift) */
INLINE vec get_old_sum_scale(shift_update u) {
    return if_then_else(u.is_replaced, u.ratio, splat(1));
}

/* e^(x - new shift) */
INLINE vec get_exp_term(shift_update u) { return if_then_else(u.is_replaced, splat(1), u.ratio); }

/* Terms may be held times 2^UNDERFLOW_OFFSET, which is the square root of the largest real. Many
 * terms that would each underflow, or one times a large gradient, can then give a normal result. */
enum { UNDERFLOW_OFFSET = (EXPONENT_BIAS + 1) / 2 };

INLINE vec get_pow2(int exponent) { return mul_by_pow2(splat(1), splat((real)exponent)); }

/* Whether v / 2^offset would be subnormal. Long doubles keep their subnormals. */
INLINE mask should_flush(vec v, int offset) {
    return PRECISION && offset != 0 ? less(v, get_pow2(offset) * REAL_MIN) : mask_false();
}

/* z / 2^offset, with subnormal results flushed to +0. */
INLINE number remove_offset(number z, int offset) {
    return multiply_by_real(number_or_zero(~should_flush(max_norm(z), offset), z),
                            get_pow2(-offset));
}
