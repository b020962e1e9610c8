"""Exact gradients, as `Expected`, with the names and signatures of the API. `grad` must be finite.

The scan gradients use pairwise recurrences, which test_explicit_jacobians.py checks against the
Jacobians that define them. bounds.py defines the sums that the error bounds take.
"""

from typing import NamedTuple

import numpy as np

from support import bounds, high_precision
from support.expected import Expected
from support.reference import compute_log_of_sums, compute_weighted_sums, ignore_fp_exceptions
from support.reference_sums import (
    RowLayout,
    ScanLayout,
    accumulate_steps,
    compute_finite_abs,
    compute_prefix_sums,
    compute_row_sums,
    has_conflicting_phases,
    make_single_term_sums,
    offset_steps,
    reduce_steps,
    scan_prefixes,
    separate_nan,
    subtract_shift,
)

# A product that grows by more than a factor of e^MAX_LOG_GROWTH could overflow longdouble.
MAX_LOG_GROWTH = np.log(np.finfo(np.longdouble).max) / 3


def _make_expected_gradient(
    dtype, exact, abs_grad_sum, log_weighted_grad_sum, forward_error_sum, grad_l1_norm
):
    """`forward_error_sum` is None for real input without `b`, whose bound does not use it."""
    if forward_error_sum is None:
        error_bound = bounds.GRADIENT.compute_error_bound(
            dtype, abs_grad_sum=abs_grad_sum, log_weighted_grad_sum=log_weighted_grad_sum
        )
    else:
        error_in_eps = forward_error_sum / np.finfo(dtype).eps
        error_bound = bounds.SIGNED_GRADIENT.compute_error_bound(
            dtype,
            abs_grad_sum=abs_grad_sum,
            log_weighted_grad_sum=log_weighted_grad_sum,
            forward_error_sum=error_in_eps,
        )
    return Expected.from_exact(
        dtype, exact, error_bound, bounds.get_underflow_threshold(dtype) * (1 + grad_l1_norm)
    )


def _multiply_by_softmax(dtype, promote, grad, softmax_weights, forward_error_bound):
    modulus = high_precision.compute_modulus(softmax_weights)
    abs_grad_sum = abs(grad) * modulus
    forward_error_sum = (
        None
        if forward_error_bound is None
        else abs_grad_sum * compute_finite_abs(forward_error_bound)
    )
    exact = promote(grad) * np.conj(softmax_weights)
    return _make_expected_gradient(
        dtype,
        exact,
        abs_grad_sum,
        abs_grad_sum * bounds.compute_abs_log(modulus),
        forward_error_sum,
        abs(grad),
    )


def _propagate_nan(expected, depends_on_nan, x, is_nan):
    """Require NaN where `depends_on_nan`. A -inf term may have either NaN or 0 there."""
    expected = expected.override_value(depends_on_nan, np.nan)
    return expected.mark_unspecified(depends_on_nan & ~is_nan & (x.real == -np.inf))


@ignore_fp_exceptions
def logsumexp_grad(a, grad, axis=None, b=None, *, where=True):
    """`grad` must not have the reduced axes, and `b` must have the shape of `a`."""
    row_layout = RowLayout(a.shape, axis)
    g = high_precision.widen_to_longdouble(np.broadcast_to(grad, row_layout.reduced_shape))
    g = g.reshape(-1, 1)
    has_zero_gradient = ~row_layout.gather(where) | (g == 0)
    if b is not None:
        weights = row_layout.gather(np.where(where, b, 0))
        gradients = _compute_weighted_gradients(
            row_layout.gather(a), weights, g, np.result_type(a, b, grad)
        )
        return tuple(
            gradient.override_value(has_zero_gradient, 0).map_arrays(row_layout.scatter)
            for gradient in gradients
        )

    dtype, promote = np.result_type(a, grad), high_precision.select_promotion(a.dtype, a.size)
    x, is_nan = separate_nan(row_layout.gather(np.where(where, a, -np.inf)))
    total, terms = compute_row_sums(x, promote)
    forward = compute_log_of_sums(total, dtype, promote, row_layout.step_count)
    softmax_weights = terms * high_precision.reciprocal(1 + total.nonleading_sum)
    expected = _multiply_by_softmax(
        dtype, promote, g, softmax_weights, forward.error_bound if dtype.kind == "c" else None
    )
    expected = expected.override_value(x.real == -np.inf, 0).mark_unspecified(
        forward.is_unspecified | has_conflicting_phases(x, reduce_steps)
    )
    expected = _propagate_nan(expected, reduce_steps(np.logical_or, is_nan), x, is_nan)
    return expected.override_value(has_zero_gradient, 0).map_arrays(row_layout.scatter)


def _compute_weighted_gradients(a, b, g, dtype):
    x, is_nan = separate_nan(a)
    sums = compute_weighted_sums(a, b, dtype)
    promote, scale = sums.promote, high_precision.reciprocal(sums.total)
    is_infinite = (x.real == np.inf) & (b != 0)
    infinity_count = promote(reduce_steps(np.add, is_infinite))
    uniform_softmax = promote(is_infinite) * high_precision.reciprocal(infinity_count)
    softmax_weights = np.where(sums.shift == np.inf, uniform_softmax, sums.terms * scale)
    grad_a = _multiply_by_softmax(dtype, promote, g, softmax_weights, sums.error_bound)
    exp_terms = high_precision.exp(subtract_shift(x, sums.shift, promote))
    grad_b = _multiply_by_softmax(dtype, promote, g, exp_terms * scale, sums.error_bound)

    # If the reference overflows longdouble, its phase is undefined.
    if dtype.kind == "c":
        grad_b = grad_b.mark_unspecified(~np.isfinite(grad_b.value))
    is_undefined = sums.is_unspecified | np.isnan(sums.compute_log().value)
    grad_a = grad_a.override_value(sums.shift == -np.inf, 0).mark_unspecified(is_undefined)
    grad_a = _propagate_nan(grad_a, reduce_steps(np.logical_or, is_nan & (b != 0)), x, is_nan)
    grad_b = grad_b.mark_unspecified(
        is_undefined | np.isinf(sums.shift) | is_nan | (x.real == np.inf)
    )
    return grad_a.override_value(b == 0, 0), grad_b


def logaddexp_grad(x1, x2, grad):
    """`x1` and `x2` must have the same shape."""
    gradients = logsumexp_grad(np.stack([x1, x2]), grad, axis=0)
    grad_x1 = gradients.map_arrays(lambda field: field[0])
    grad_x2 = gradients.map_arrays(lambda field: field[1])
    return grad_x1, grad_x2


class _SuffixSums(NamedTuple):
    """Sums over the outputs i from one step to the end of the row, for a term equal to `shift`.

    `total` is Σ_i conj(grad_i) w_i, where w_i is the term's softmax weight in output i. The
    remaining fields are arguments of the error bound.
    """

    shift: np.ndarray
    total: np.ndarray
    abs_grad_sum: np.ndarray
    log_weighted_grad_sum: np.ndarray
    forward_error_sum: np.ndarray

    def update_shift(self, x, promote):
        """Return the same sums for a term `x`, whose real part is at most that of `shift`."""
        log_ratio = subtract_shift(x, self.shift, promote)
        ratio = high_precision.exp(log_ratio)
        modulus = high_precision.compute_modulus(ratio)
        distance = compute_finite_abs(x.real - self.shift.real)
        log_weighted_grad_sum = (
            modulus * self.log_weighted_grad_sum + modulus * distance * self.abs_grad_sum
        )
        return _SuffixSums(
            x,
            ratio * self.total,
            modulus * self.abs_grad_sum,
            log_weighted_grad_sum,
            modulus * self.forward_error_sum,
        )


def _reverse_steps(rows):
    return rows[:, ::-1]


def _accumulate_suffixes(ufunc, rows):
    return _reverse_steps(accumulate_steps(ufunc, _reverse_steps(rows)))


def _scan_suffixes(combine, aggregates):
    reversed_scan = scan_prefixes(combine, type(aggregates)(*map(_reverse_steps, aggregates)))
    return type(aggregates)(*map(_reverse_steps, reversed_scan))


@ignore_fp_exceptions
def logcumsumexp_grad(x, grad, axis=None, *, reverse=False, exclusive=False):
    scan_layout = ScanLayout(RowLayout(x.shape, axis), reverse, exclusive)
    dtype, promote = np.result_type(x, grad), high_precision.select_promotion(x.dtype, x.size)
    x, is_nan = separate_nan(scan_layout.gather(x).astype(dtype))
    g = high_precision.widen_to_longdouble(scan_layout.gather_grad(grad))
    sums = compute_prefix_sums(make_single_term_sums(x, promote), promote)
    forward = compute_log_of_sums(sums, dtype, promote, 0)

    def combine(right, left):
        rescaled = right.update_shift(left.shift, promote)
        return _SuffixSums(
            left.shift, *(a + b for a, b in zip(left[1:], rescaled[1:], strict=True))
        )

    leading_softmax = np.where(
        forward.is_unspecified, promote(0), high_precision.reciprocal(1 + sums.nonleading_sum)
    )
    softmax_modulus = high_precision.compute_modulus(leading_softmax)
    abs_grad_sum = abs(g) * softmax_modulus
    log_weighted_grad_sum = abs_grad_sum * bounds.compute_abs_log(softmax_modulus)
    forward_error_sum = abs_grad_sum * compute_finite_abs(forward.error_bound)
    step_sums = _SuffixSums(
        sums.shift,
        promote(np.conj(g)) * leading_softmax,
        abs_grad_sum,
        log_weighted_grad_sum,
        forward_error_sum,
    )
    suffix_sums = _scan_suffixes(combine, step_sums).update_shift(x, promote)

    def is_input_of(outputs):
        return _accumulate_suffixes(np.logical_or, outputs & (g != 0))

    forward_error_sum = suffix_sums.forward_error_sum if dtype.kind == "c" else None
    grad_l1_norm = _accumulate_suffixes(np.add, abs(g))
    expected = _make_expected_gradient(
        dtype,
        np.conj(suffix_sums.total),
        suffix_sums.abs_grad_sum,
        suffix_sums.log_weighted_grad_sum,
        forward_error_sum,
        grad_l1_norm,
    )
    expected = expected.override_value((x.real == -np.inf) | (grad_l1_norm == 0), 0)
    expected = expected.mark_unspecified(
        is_input_of(forward.is_unspecified | has_conflicting_phases(x, accumulate_steps))
    )
    expected = _propagate_nan(
        expected, is_input_of(accumulate_steps(np.logical_or, is_nan)), x, is_nan
    )
    return expected.map_arrays(scan_layout.scatter)


class _Affine(NamedTuple):
    """The map s -> slope * s + offset."""

    slope: np.ndarray
    offset: np.ndarray


def _compute_product_gradient(x, g, promote):
    def combine(right, left):
        return _Affine(left.slope * right.slope, left.offset + left.slope * right.offset)

    suffix = _scan_suffixes(combine, _Affine(promote(offset_steps(x, -1, 0)), promote(g))).offset
    return accumulate_steps(np.multiply, promote(offset_steps(x, 1, 1))) * suffix


@ignore_fp_exceptions
def cumprod_grad(x, grad, axis=None, *, reverse=False, exclusive=False, can_flush_subnormals=True):
    """`x` must be finite. `can_flush_subnormals` permits subnormal results to be 0, as on a GPU."""
    scan_layout = ScanLayout(RowLayout(x.shape, axis), reverse, exclusive)
    dtype = np.result_type(x, grad)
    x = high_precision.widen_to_longdouble(scan_layout.gather(x).astype(dtype))
    g = high_precision.widen_to_longdouble(scan_layout.gather_grad(grad).astype(dtype))
    log_product = accumulate_steps(np.add, np.log(np.where(x == 0, 1, abs(x))))
    log_growth = (log_product - accumulate_steps(np.minimum, log_product)).max(initial=0)
    promote = high_precision.select_promotion(
        dtype, x.size, force_mpmath=log_growth > MAX_LOG_GROWTH
    )

    exact = _compute_product_gradient(np.conj(x), g, promote)
    abs_gradient = high_precision.round_to_longdouble(
        _compute_product_gradient(abs(x), abs(g), promote)
    )
    error_bound = bounds.CUMPROD_GRAD.compute_error_bound(
        dtype, step_count=x.shape[-1], abs_gradient=abs_gradient
    )
    expected = Expected.from_exact(
        dtype, exact, error_bound, bounds.get_underflow_threshold(dtype) * can_flush_subnormals
    )
    has_known_sign = high_precision.compute_modulus(exact) > error_bound
    has_ambiguous_overflow = (abs_gradient > np.finfo(dtype).max) & ~has_known_sign
    return (
        expected.override_value(abs_gradient == 0, 0)
        .mark_unspecified(has_ambiguous_overflow)
        .map_arrays(scan_layout.scatter)
    )
