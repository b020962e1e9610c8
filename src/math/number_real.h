/* The real case of number_complex.h, which documents each function. Included by number.h. */
#pragma once

typedef vec number;

INLINE vec real_part(number z) { return z; }
INLINE number from_real(vec v) { return v; }
INLINE number number_or_zero(mask m, number z) { return if_then_else_zero(m, z); }
INLINE number select_number(mask m, number yes, number no) { return if_then_else(m, yes, no); }

INLINE mask is_nonzero(number z) { return not_equal_scalar(z, 0); }
INLINE mask has_nan(number z) { return is_nan(z); }
INLINE mask has_inf(number z) { return is_infinite(z); }
INLINE mask is_finite_number(number z) { return is_finite(z); }

INLINE number add(number a, number b) { return a + b; }
INLINE number subtract(number a, number b) { return a - b; }
INLINE number multiply(number a, number b) { return a * b; }
INLINE number multiply_add(number a, number b, number c) { return mul_add(a, b, c); }
INLINE number multiply_by_real(number z, vec factor) { return z * factor; }
INLINE number divide(number a, number b) { return divide_by_normal(a, b); }
INLINE number divide_by_real(number z, vec divisor) { return z / divisor; }
INLINE number ldexp_number(number z, vec exponent) { return vec_ldexp(z, exponent); }
INLINE number conjugate(number z) { return z; }
INLINE vec max_norm(number z) { return vec_abs(z); }

INLINE mask has_infinite_phase(number x) { return (void)x, mask_false(); }
INLINE number apply_phase(number x, vec modulus) { return (void)x, modulus; }
INLINE number apply_phase_minus_1(number x, vec excess) { return (void)x, excess; }
INLINE number log_number(vec one, number z, vec exponent) { return log_of_sum(one, z, exponent); }
