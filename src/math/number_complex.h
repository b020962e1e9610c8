/* Complex arithmetic on vectors. Included by number.h. */
#pragma once

typedef struct {
    vec re, im;
} number;

INLINE vec real_part(number z) { return z.re; }
INLINE number from_real(vec v) { return (number){v, zero()}; }

INLINE number number_or_zero(mask m, number z) {
    return (number){if_then_else_zero(m, z.re), if_then_else_zero(m, z.im)};
}

INLINE number select_number(mask m, number yes, number no) {
    return (number){if_then_else(m, yes.re, no.re), if_then_else(m, yes.im, no.im)};
}

INLINE mask is_nonzero(number z) { return not_equal_scalar(z.re, 0) | not_equal_scalar(z.im, 0); }
INLINE mask has_nan(number z) { return is_nan(z.re) | is_nan(z.im); }
INLINE mask has_inf(number z) { return is_infinite(z.re) | is_infinite(z.im); }
INLINE mask is_finite_number(number z) { return is_finite(z.re) & is_finite(z.im); }

INLINE number add(number a, number b) { return (number){a.re + b.re, a.im + b.im}; }
INLINE number subtract(number a, number b) { return (number){a.re - b.re, a.im - b.im}; }

INLINE number multiply(number a, number b) {
    return (number){mul_add(a.re, b.re, -(a.im * b.im)), mul_add(a.re, b.im, a.im * b.re)};
}

/* a b + c */
INLINE number multiply_add(number a, number b, number c) { return add(multiply(a, b), c); }

INLINE number multiply_by_real(number z, vec factor) {
    return (number){z.re * factor, z.im * factor};
}

INLINE number conjugate(number z) { return (number){z.re, -z.im}; }
INLINE vec squared_modulus(number z) { return mul_add(z.re, z.re, z.im * z.im); }

/* a / b, for b whose square is in range. */
INLINE number divide(number a, number b) {
    return multiply(a, multiply_by_real(conjugate(b), 1 / squared_modulus(b)));
}

INLINE number divide_by_real(number z, vec divisor) {
    return (number){z.re / divisor, z.im / divisor};
}

INLINE number ldexp_number(number z, vec exponent) {
    return (number){vec_ldexp(z.re, exponent), vec_ldexp(z.im, exponent)};
}

/* The larger absolute value of the components. */
INLINE vec max_norm(number z) { return maximum(vec_abs(z.re), vec_abs(z.im)); }

/* Whether e^x is NaN although x is not. */
INLINE mask has_infinite_phase(number x) { return is_finite(x.re) & is_infinite(x.im); }

/* The phase of e^x. It is taken as 0 where e^x is zero or infinite. */
INLINE vec get_finite_phase(number x) {
    return wrap_phase(if_then_else_zero(~is_infinite(x.re), x.im));
}

/* modulus e^(i phase), for the phase of e^x. */
INLINE number apply_phase(number x, vec modulus) {
    phasor p = compute_phasor(get_finite_phase(x));
    return (number){mul_add(modulus, p.cos_minus_1, modulus), modulus * p.sin};
}

/* apply_phase(x, 1 + excess) - 1, without rounding 1 + excess in the real part. */
INLINE number apply_phase_minus_1(number x, vec excess) {
    phasor p = compute_phasor(get_finite_phase(x));
    return (number){mul_add(1 + excess, p.cos_minus_1, excess), (1 + excess) * p.sin};
}

/* log((one + z) 2^exponent), for z whose square is in range. `one` is 0, or else it is 1 and
 * |1 + z| > 1/2; then |1 + z|^2 = 1 + (2 + re) re + im^2 keeps the accuracy of a small z. */
INLINE number log_number(vec one, number z, vec exponent) {
    vec square = mul_add(one + one + z.re, z.re, z.im * z.im);
    return (number){log_of_sum(one, square, 2 * exponent) * splat(0.5),
                    compute_angle(one + z.re, z.im)};
}
