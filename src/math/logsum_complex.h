/* The complex log sum, e^shift (e^(i phase) + nonleading_sum). Included by logsum.h.
 *
 * nonleading_sum is not rotated by the phase of the leading term. Adding that phase back would
 * cancel, and lose the tiny imaginary parts of complex-step differentiation.
 */
#pragma once

typedef struct {
    vec shift, phase;
    phasor leading_phasor;
    compensated_sum nonleading_sum;
} logsum;

INLINE logsum logsum_from_term(number x) {
    vec phase = get_finite_phase(x);
    phasor leading_phasor = compute_phasor(phase);
    mask is_infinite_term = equal_scalar(x.re, INF);
    if (UNLIKELY(any_true(is_infinite_term)))
        phase = if_then_else(is_infinite_term, wrap_infinity_phase(x.im), phase);
    return (logsum){x.re, phase, leading_phasor, compensated_from(splat_number(0))};
}

INLINE logsum logsum_identity(void) {
    return (logsum){splat(-INF), zero(), {zero(), zero()}, compensated_from(splat_number(0))};
}

INLINE phasor select_phasor(mask m, phasor yes, phasor no) {
    return (phasor){if_then_else(m, yes.cos_minus_1, no.cos_minus_1),
                    if_then_else(m, yes.sin, no.sin)};
}

INLINE number from_phasor(phasor p) { return (number){1 + p.cos_minus_1, p.sin}; }

/* Adds the leading term of b, and returns the update of the shift through `u`. */
INLINE logsum add_leading_term(logsum a, logsum b, shift_update *u) {
    *u = update_shift(a.shift, b.shift, 0);
    phasor nonleading_phasor = select_phasor(u->is_replaced, a.leading_phasor, b.leading_phasor);
    compensated_sum sum = compensated_scale(a.nonleading_sum, get_old_sum_scale(*u));
    vec phase = if_then_else(equal_scalar(a.shift, INF) & equal_scalar(b.shift, INF),
                             combine_infinity_phases(a.phase, b.phase),
                             if_then_else(u->is_replaced, b.phase, a.phase));
    return (logsum){
        u->shift, phase, select_phasor(u->is_replaced, b.leading_phasor, a.leading_phasor),
        compensated_add(sum, multiply_by_real(from_phasor(nonleading_phasor), u->ratio))};
}

INLINE logsum logsum_add(logsum s, number x) {
    shift_update u;
    return add_leading_term(s, logsum_from_term(x), &u);
}

INLINE logsum logsum_combine(logsum a, logsum b) {
    shift_update u;
    logsum s = add_leading_term(a, b, &u);
    number addend = multiply_by_real(round_finite_sum(b.nonleading_sum), get_exp_term(u));
    s.nonleading_sum = renormalize_sum(compensated_add(s.nonleading_sum, addend));
    return s;
}

INLINE number logsum_get_relative(logsum s) {
    return add(from_phasor(s.leading_phasor), round_finite_sum(s.nonleading_sum));
}

INLINE mask logsum_has_undefined_phase(logsum s) {
    return equal_scalar(s.phase, UNDEFINED_PHASE) & ~has_nan(logsum_get_relative(s));
}

INLINE number logsum_get_log_relative(logsum s) {
    number z = logsum_get_relative(s);
    mask is_near_one = greater_scalar(squared_modulus(z), 0.5);
    vec real_excess = s.leading_phasor.cos_minus_1 + round_finite_sum(s.nonleading_sum).re;
    z.re = if_then_else(is_near_one, real_excess, z.re);
    return log_number(if_then_else_zero(is_near_one, splat(1)), z, zero());
}

/* Where the leading term is the only one or is infinite, its phase is returned unchanged. */
INLINE number logsum_get_value(logsum s) {
    number y = logsum_get_log_relative(s);
    y.re += s.shift;
    mask is_leading_term = ~is_nonzero(round_finite_sum(s.nonleading_sum)) | is_infinite(s.shift);
    return select_number(is_leading_term & ~has_nan(logsum_get_relative(s)),
                         (number){s.shift, replace_undefined_phase(s.phase)}, y);
}
