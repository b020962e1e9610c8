"""The exact log-linear recurrence and its gradient, as `Expected`, by pairwise scans.

`initial` is the `log_b` of an extra first step. `grad` must be finite.
"""

from typing import NamedTuple

import numpy as np

from support import bounds, high_precision
from support.expected import Expected
from support.reference import ignore_fp_exceptions
from support.reference_derivatives import DecayingSums
from support.reference_sums import (
    RowLayout,
    ScanLayout,
    accumulate_steps,
    compute_finite_abs,
    offset_steps,
    scan_prefixes,
    subtract_shift,
)


class _Steps(NamedTuple):
    """Consecutive steps. From h = 0 they give e^(leading_b + leading_a) (1 + nonleading_sum).

    `leading_a` sums the `log_a` after the largest term. The last two fields are Σ w_j |log_b_j| and
    Σ w_j D_j, in units of that term.
    """

    has_reset: np.ndarray
    log_slope: np.ndarray
    abs_log_slope: np.ndarray
    leading_b: np.ndarray
    leading_a: np.ndarray
    nonleading_sum: np.ndarray
    weighted_abs_b: np.ndarray
    weighted_abs_a: np.ndarray


def _compute_log_ratio(b, other_b, log_a_difference, promote):
    """Return ``b - other_b + log_a_difference``, with the rules of `subtract_shift`."""
    is_finite = np.isfinite(b) & np.isfinite(other_b)
    return subtract_shift(b, other_b, promote) + np.where(is_finite, log_a_difference, promote(0))


def _combine_steps(left, right, promote):
    left = left._replace(
        leading_b=np.where(right.has_reset, -np.inf, left.leading_b),
        leading_a=left.leading_a + right.log_slope,
        weighted_abs_a=left.weighted_abs_a
        + right.abs_log_slope * high_precision.compute_modulus(1 + left.nonleading_sum),
    )
    log_ratio = _compute_log_ratio(
        left.leading_b, right.leading_b, left.leading_a - right.leading_a, promote
    )
    is_left_larger = np.where(
        np.isfinite(left.leading_b) & np.isfinite(right.leading_b),
        high_precision.round_to_longdouble(log_ratio) > 0,
        left.leading_b > right.leading_b,
    )
    ratio = high_precision.exp(-abs(log_ratio))
    modulus = high_precision.compute_modulus(ratio)
    pairs = list(zip(left[3:], right[3:], strict=True))
    leading_b, leading_a, larger_sum, *larger = (np.where(is_left_larger, *x) for x in pairs)
    smaller_sum, *smaller = (np.where(~is_left_larger, *x) for x in pairs[2:])
    return _Steps(
        left.has_reset | right.has_reset,
        left.log_slope + right.log_slope,
        left.abs_log_slope + right.abs_log_slope,
        leading_b,
        leading_a,
        larger_sum + ratio * (1 + smaller_sum),
        *(x + np.where(modulus > 0, modulus * y, 0) for x, y in zip(larger, smaller, strict=True)),
    )


def _find_last_index(mask):
    return accumulate_steps(np.maximum, np.where(mask, np.arange(mask.shape[-1]), -1))


class _Recurrence:
    """The states of forward rows that start with the step of `initial`."""

    def __init__(self, log_a, log_b, axis, initial, reverse, dtype):
        rows = RowLayout(np.broadcast_shapes(log_a.shape, log_b.shape), axis)
        self.layout, self.dtype = ScanLayout(rows, reverse, False), dtype
        a = self.gather(log_a, -np.inf)
        b = self.gather(log_b, np.broadcast_to(initial, rows.reduced_shape).reshape(-1))
        self.promote = promote = high_precision.select_promotion(dtype, a.size)
        self.is_reset = a == -np.inf
        self.reset_index = _find_last_index(self.is_reset)
        self.is_zero = ~self.has_since_reset(b != -np.inf)
        is_zero_times_inf = (a == np.inf) & offset_steps(self.is_zero, 1, True)
        self.is_nan = self.has_since_reset(np.isnan(a) | np.isnan(b) | is_zero_times_inf)
        self.has_infinite_factor = self.has_since_reset(a == np.inf)
        self.is_zero_term = b == -np.inf
        self.a, self.b = np.where(np.isfinite(a), a, 0), np.where(np.isnan(b), -np.inf, b)

        zeros = np.zeros_like(a)
        steps = _Steps(
            *(self.is_reset, promote(self.a), abs(self.a), self.b),
            *(promote(zeros), promote(zeros), compute_finite_abs(self.b), zeros),
        )
        self.states = s = scan_prefixes(lambda *pair: _combine_steps(*pair, promote), steps)
        self.log_total = high_precision.log1p(s.nonleading_sum)
        self.y = promote(s.leading_b) + s.leading_a + self.log_total
        is_too_large = (
            high_precision.compute_modulus(self.y) >= np.finfo(np.promote_types(dtype, "f")).max
        )
        self.has_overflow = np.isfinite(s.leading_b) & is_too_large
        total = high_precision.compute_modulus(1 + s.nonleading_sum)
        self.mean_abs_b, self.mean_abs_a = s.weighted_abs_b / total, s.weighted_abs_a / total

    def gather(self, x, first_value):
        rows = self.layout.gather(high_precision.widen_to_longdouble(x))
        return np.insert(rows, 0, first_value, axis=-1)

    def scatter(self, rows):
        return self.layout.scatter(rows[:, 1:])

    def has_since_reset(self, mask):
        return _find_last_index(mask) >= self.reset_index

    def has_before_next_reset(self, mask):
        """Return whether `mask` is true for this or a later output that the step affects."""
        is_last = offset_steps(self.is_reset, -1, True)
        return (_find_last_index(mask[:, ::-1]) >= _find_last_index(is_last[:, ::-1]))[:, ::-1]


@ignore_fp_exceptions
def log_linear_recurrence(log_a, log_b, axis=None, *, initial=-np.inf, reverse=False):
    dtype = np.result_type(log_a, log_b, initial)
    r = _Recurrence(log_a, log_b, axis, initial, reverse, dtype)
    error_bound = bounds.RECURRENCE.compute_error_bound(
        dtype,
        y=high_precision.compute_modulus(r.y),
        weighted_abs_x=r.mean_abs_b,
        weighted_abs_log_a=r.mean_abs_a,
    )
    underflow_tolerance = bounds.get_underflow_threshold(dtype) * np.arange(r.a.shape[-1])
    expected = Expected.from_exact(dtype, r.y, error_bound, underflow_tolerance)
    expected = expected.override_value(r.has_infinite_factor, np.inf)
    expected = expected.mark_unspecified(r.has_infinite_factor & r.has_since_reset(r.has_overflow))
    return expected.override_value(r.is_nan, np.nan).map_arrays(r.scatter)


@ignore_fp_exceptions
def log_linear_recurrence_grad(log_a, log_b, grad, axis=None, *, initial=-np.inf, reverse=False):
    """The gradients are those of the broadcast inputs, except that of a default `initial`.

    In each state, p is the weight of the previous state and q that of `log_b`.
    """
    dtype = np.result_type(log_a, log_b, grad, initial)
    r = _Recurrence(log_a, log_b, axis, initial, reverse, dtype)
    g, s, promote = r.gather(grad, 0), r.states, r.promote
    old_b = np.where(r.is_reset, -np.inf, np.roll(s.leading_b, 1, -1))
    log_a_difference = np.roll(s.leading_a, 1, -1) - s.leading_a + promote(r.a)
    log_p = _compute_log_ratio(old_b, s.leading_b, log_a_difference, promote)
    log_p = log_p + (np.roll(r.log_total, 1, -1) - r.log_total)
    log_q = _compute_log_ratio(r.b, s.leading_b, -s.leading_a, promote) - r.log_total
    p, q = high_precision.exp(log_p), high_precision.exp(log_q)
    rounded_log_p, rounded_log_q = map(high_precision.round_to_longdouble, (log_p, log_q))
    p_cost = compute_finite_abs(rounded_log_p) + abs(r.a)
    mean_abs_a = np.where(np.isfinite(s.leading_b), r.mean_abs_a, 0)
    q_cost = compute_finite_abs(rounded_log_q) + mean_abs_a

    abs_q = high_precision.compute_modulus(q)
    state_cost = DecayingSums(rounded_log_p, p_cost, abs_q, abs_q, abs_q * q_cost).scan().cost_sum
    fields = (
        np.roll(log_p, -1, -1),
        np.roll(p_cost, -1, -1),
        promote(g),
        abs(g),
        abs(g) * mean_abs_a,
    )
    suffixes = DecayingSums(*(field[:, ::-1] for field in fields)).scan()
    suffixes = DecayingSums(*(field[:, ::-1] for field in suffixes))

    def is_input_of(outputs):
        return r.has_before_next_reset(outputs & (g != 0))

    is_unspecified = is_input_of(r.has_infinite_factor | r.has_overflow)
    depends_on_nan, is_used = is_input_of(r.is_nan), is_input_of(True)
    l1_norm = accumulate_steps(np.add, 1 + abs(g[:, ::-1]))[:, ::-1]

    def make_expected(weights, cost, is_zero):
        moduli = high_precision.compute_modulus(weights)
        error_bound = bounds.RECURRENCE_GRAD.compute_error_bound(
            dtype,
            abs_grad_sum=moduli * suffixes.abs_sum,
            log_weighted_grad_sum=moduli * suffixes.cost_sum + moduli * cost * suffixes.abs_sum,
        )
        underflow_tolerance = bounds.get_underflow_threshold(dtype) * l1_norm
        exact = weights * suffixes.total
        expected = Expected.from_exact(dtype, exact, error_bound, underflow_tolerance)
        expected = expected.mark_unspecified(is_unspecified).override_value(depends_on_nan, np.nan)
        # The rules for NaN and for a weight of 0 both apply.
        expected = expected.mark_unspecified(depends_on_nan & (moduli < underflow_tolerance))
        return expected.override_value(is_zero | ~is_used, 0)

    has_zero_state = np.roll(r.is_zero & ~r.is_nan, 1, -1)
    grad_log_a = make_expected(p, p_cost + np.roll(state_cost, 1, -1), r.is_reset | has_zero_state)
    grad_log_a = grad_log_a.mark_unspecified(depends_on_nan & np.roll(r.has_overflow, 1, -1))
    grad_log_b = make_expected(q, q_cost, r.is_zero_term)
    if np.shape(initial) == r.layout.row_layout.reduced_shape:
        grad_initial = grad_log_a.map_arrays(lambda x: x[:, 1].reshape(np.shape(initial)))
    else:
        assert initial == -np.inf, "`initial` must have a value for each row"
        grad_initial = Expected.from_exact(dtype, np.zeros((), np.longdouble), 0)
    return grad_log_a.map_arrays(r.scatter), grad_log_b.map_arrays(r.scatter), grad_initial
