/* The vector interface with one lane, which long double and the GPU share. The including file
 * defines `vec`, `mask` and to_mask. */
#pragma once

#define LANES 1

INLINE vec splat(real value) { return value; }
INLINE vec load(const void *from) { return *(const vec *)from; }
INLINE void store(void *to, vec v) { *(vec *)to = v; }

INLINE mask less(vec a, vec b) { return to_mask(a < b); }
INLINE mask less_equal(vec a, vec b) { return to_mask(a <= b); }
INLINE mask equal(vec a, vec b) { return to_mask(a == b); }
INLINE mask not_equal(vec a, vec b) { return to_mask(a != b); }
INLINE mask not_less(vec a, vec b) { return ~less(a, b); }
INLINE vec if_then_else(mask m, vec yes, vec no) { return m ? yes : no; }
INLINE bool any_true(mask m) { return (bool)m; }

INLINE vec maximum(vec a, vec b) { return a > b ? a : b; }
INLINE vec minimum(vec a, vec b) { return a < b ? a : b; }
INLINE vec vec_abs(vec v) { return LIBM(fabs)(v); }
INLINE vec copy_sign(vec v, vec sign) { return LIBM(copysign)(v, sign); }
