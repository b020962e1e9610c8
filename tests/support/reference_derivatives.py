"""Exact derivatives, as `Expected`, with the names and signatures of the API.

`grad` and `tangent` must be finite wherever their term has a weight. test_derivative_references.py
checks these functions against the Jacobians that define them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from support import bounds, high_precision
from support.expected import Expected
from support.reference import compute_log_of_sums, ignore_fp_exceptions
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
    pad_empty_rows,
    reduce_steps,
    scan_prefixes,
    separate_nan,
    subtract_shift,
)


def _make_expected(bound, dtype, exact, abs_sum, log_weighted_sum, forward, l1_norm):
    """`forward` is the expected log sum, whose error bound applies to complex input."""
    sums = {"abs_grad_sum": abs_sum, "log_weighted_grad_sum": log_weighted_sum}
    if dtype.kind == "c":
        weight_count = 2 if bound is bounds.SOFTMAX_GRAD else 1
        relative_error = compute_finite_abs(forward.error_bound) / np.finfo(dtype).eps
        bound, sums["forward_error_sum"] = (
            bounds.COMPLEX_DERIVATIVE,
            abs_sum * weight_count * relative_error,
        )
    underflow_tolerance = bounds.get_underflow_threshold(dtype) * l1_norm
    error_bound = bound.compute_error_bound(dtype, **sums)
    expected = Expected.from_exact(dtype, exact, error_bound, underflow_tolerance)
    return expected.mark_unspecified(forward.is_unspecified)


class _SoftmaxRows:
    """The softmax weights of the rows of `x`, and the matching rows of `grad`."""

    def __init__(self, x, grad, axis, where):
        self.layout = RowLayout(np.broadcast_shapes(x.shape, grad.shape), axis)
        self.dtype = np.result_type(x, grad)
        self.is_included = self.layout.gather(where)
        terms = np.where(self.is_included, self.layout.gather(x).astype(self.dtype), -np.inf)
        self.x, is_nan = separate_nan(pad_empty_rows(terms, -np.inf))
        self.is_zero = (self.x.real == -np.inf) & ~is_nan
        self.has_nan = reduce_steps(np.logical_or, is_nan)
        grad = np.where(self.is_included, self.layout.gather(grad), 0)
        self.grad = high_precision.widen_to_longdouble(pad_empty_rows(grad, 0))
        self.promote = high_precision.select_promotion(self.dtype, self.x.size)
        total, exp_terms = compute_row_sums(self.x, self.promote)
        self.forward = compute_log_of_sums(total, self.dtype, self.promote, 0).mark_unspecified(
            has_conflicting_phases(self.x, reduce_steps)
        )
        self.weights = exp_terms * high_precision.reciprocal(1 + total.nonleading_sum)
        self.moduli = high_precision.compute_modulus(self.weights)
        self.abs_logs = bounds.compute_abs_log(self.moduli)
        leading_index = self.x.real.argmax(-1, keepdims=True)
        self.is_leading = np.arange(self.x.shape[-1]) == leading_index

    def sum_others(self, values):
        """Return the sum over k ≠ j for each j, with no cancellation for the leading term."""
        nonleading_sum = np.where(self.is_leading, 0, values).sum(-1, keepdims=True)
        return np.where(self.is_leading, nonleading_sum, values.sum(-1, keepdims=True) - values)

    def sum_bound_terms(self, values):
        is_complex = self.dtype.kind == "c"
        return values.sum(-1, keepdims=True) if is_complex else self.sum_others(values)

    def make_expected(self, bound, exact, abs_sum, log_weighted_sum, grad):
        step_count = grad.shape[-1]
        l1_norm = step_count * (1 + abs(grad)) + reduce_steps(np.add, abs(grad))
        sums = abs_sum, log_weighted_sum, self.forward, l1_norm
        return _make_expected(bound, self.dtype, exact, *sums)


@ignore_fp_exceptions
def softmax_grad(x, grad, axis=None, *, where=True):
    rows = _SoftmaxRows(x, grad, axis, where)
    g, w, m = np.where(rows.is_zero, 0, rows.grad), np.conj(rows.weights), rows.moduli
    exact = w * (rows.promote(g) * rows.sum_others(w) - rows.sum_others(w * rows.promote(g)))

    def sum_pairs(factors):
        return m * (abs(g) * rows.sum_bound_terms(factors) + rows.sum_bound_terms(abs(g) * factors))

    log_weighted_sum = rows.abs_logs * sum_pairs(m) + sum_pairs(m * rows.abs_logs)
    expected = rows.make_expected(bounds.SOFTMAX_GRAD, exact, sum_pairs(m), log_weighted_sum, g)
    has_grad = reduce_steps(np.logical_or, g != 0)
    expected = expected.override_value(rows.has_nan, np.nan)
    return expected.override_value(rows.is_zero | ~has_grad, 0).map_arrays(rows.layout.scatter)


@ignore_fp_exceptions
def log_softmax_grad(x, grad, axis=None, *, where=True):
    rows = _SoftmaxRows(x, grad, axis, where)
    g, w, m = rows.grad, np.conj(rows.weights), rows.moduli
    exact = rows.promote(g) * rows.sum_others(w) - w * rows.sum_others(rows.promote(g))

    def sum_pairs(factors):
        return abs(g) * rows.sum_bound_terms(factors) + factors * rows.sum_bound_terms(abs(g))

    sums = sum_pairs(m), sum_pairs(m * rows.abs_logs)
    expected = rows.make_expected(bounds.LOG_SOFTMAX_GRAD, exact, *sums, g)
    has_grad = reduce_steps(np.logical_or, g != 0)
    expected = expected.override_value(rows.has_nan, np.nan)
    return expected.override_value(rows.is_zero | ~has_grad, g).map_arrays(rows.layout.scatter)


@ignore_fp_exceptions
def logsumexp_jvp(a, tangent, axis=None, *, where=True):
    rows = _SoftmaxRows(a, tangent, axis, where)
    t = np.where(rows.is_zero, 0, rows.grad)
    exact = (rows.weights * rows.promote(t)).sum(-1, keepdims=True)
    products = rows.moduli * abs(t)
    sums = (reduce_steps(np.add, x) for x in (products, products * rows.abs_logs))
    l1_norm = reduce_steps(np.add, 1 + abs(t))
    expected = _make_expected(bounds.JVP, rows.dtype, exact, *sums, rows.forward, l1_norm)
    expected = expected.override_value(rows.has_nan, np.nan)
    expected = expected.override_value(~reduce_steps(np.logical_or, t != 0), 0)
    return expected.map_arrays(rows.layout.reshape_reduced)


class DecayingSums(NamedTuple):
    """Running sums, which each step first multiplies by e^log_slope.

    `cost_sum` is `abs_sum` with each term multiplied by the sum of `cost` over the later steps,
    plus its own initial value.
    """

    log_slope: np.ndarray
    cost: np.ndarray
    total: np.ndarray
    abs_sum: np.ndarray
    cost_sum: np.ndarray

    def scan(self):
        def combine(left, right):
            slope = high_precision.exp(right.log_slope)
            modulus = high_precision.compute_modulus(slope)
            added_cost = np.where(modulus > 0, modulus * right.cost * left.abs_sum, 0)
            return DecayingSums(
                left.log_slope + right.log_slope,
                left.cost + right.cost,
                slope * left.total + right.total,
                modulus * left.abs_sum + right.abs_sum,
                modulus * left.cost_sum + added_cost + right.cost_sum,
            )

        return scan_prefixes(combine, self)


@ignore_fp_exceptions
def logcumsumexp_jvp(x, tangent, axis=None, *, reverse=False, exclusive=False):
    dtype, shape = np.result_type(x, tangent), np.broadcast_shapes(x.shape, tangent.shape)
    layout = ScanLayout(RowLayout(shape, axis), reverse, exclusive)
    x, is_nan = separate_nan(layout.gather_terms(x.astype(dtype)))
    t = offset_steps(layout.gather(tangent), 1, 0) if exclusive else layout.gather(tangent)
    t = high_precision.widen_to_longdouble(np.where((x.real == -np.inf) & ~is_nan, 0, t))
    promote = high_precision.select_promotion(dtype, x.size)
    sums = compute_prefix_sums(make_single_term_sums(x, promote), promote)
    forward = compute_log_of_sums(sums, dtype, promote, 0)

    old_shift = offset_steps(sums.shift, 1, -np.inf)
    products = high_precision.exp(subtract_shift(x, sums.shift, promote)) * promote(t)
    moduli = high_precision.compute_modulus(products)
    scanned = DecayingSums(
        subtract_shift(old_shift, sums.shift, promote),
        compute_finite_abs(old_shift.real - sums.shift.real),
        products,
        moduli,
        moduli * compute_finite_abs(x.real - sums.shift.real),
    ).scan()
    scale = high_precision.reciprocal(1 + sums.nonleading_sum)
    modulus = high_precision.compute_modulus(scale)
    expected = _make_expected(
        bounds.JVP,
        dtype,
        scanned.total * scale,
        scanned.abs_sum * modulus,
        (scanned.cost_sum + scanned.abs_sum * bounds.compute_abs_log(modulus)) * modulus,
        forward.mark_unspecified(has_conflicting_phases(x, accumulate_steps)),
        accumulate_steps(np.add, 1 + abs(t)),
    )
    expected = expected.override_value(accumulate_steps(np.logical_or, is_nan), np.nan)
    expected = expected.override_value(~accumulate_steps(np.logical_or, t != 0), 0)
    return expected.map_arrays(layout.scatter)


@ignore_fp_exceptions
def logsubexp_grad(x1, x2, grad):
    """`x1` and `x2` must have the same shape."""
    dtype, shape = np.result_type(x1, x2, grad), x1.shape
    a, b, g = (
        high_precision.widen_to_longdouble(np.broadcast_to(x, shape)).ravel()
        for x in (x1, x2, grad)
    )
    promote = high_precision.select_promotion(dtype, a.size)
    log_ratio = subtract_shift(np.where(b < a, b, -np.inf), a, promote)
    exact_x1 = promote(g) * high_precision.reciprocal(-high_precision.expm1(log_ratio))
    exact_x2 = -exact_x1 * high_precision.exp(log_ratio)
    y1, y2 = map(high_precision.compute_modulus, (exact_x1, exact_x2))
    underflow_tolerance = bounds.get_underflow_threshold(dtype) * (1 + abs(g))
    bound_x1 = bounds.LOG1MEXP_GRAD.compute_error_bound(dtype, y=y1)
    bound_x2 = bounds.LOGSUBEXP_GRAD.compute_error_bound(
        dtype, y=y2, difference=compute_finite_abs(a - b)
    )

    def make_expected(exact, error_bound, sign, x):
        expected = Expected.from_exact(dtype, exact, error_bound, underflow_tolerance)
        expected = expected.override_value(~(b < a), np.nan)
        expected = expected.override_value((a == b) & np.isfinite(a), sign * g * np.inf)
        is_zero = (x == -np.inf) & (b <= a)
        return expected.override_value(is_zero | (g == 0), 0).map_arrays(lambda y: y.reshape(shape))

    return make_expected(exact_x1, bound_x1, 1, a), make_expected(exact_x2, bound_x2, -1, b)


@ignore_fp_exceptions
def log1mexp_grad(x, grad):
    expected = logsubexp_grad(np.zeros_like(x), x, grad)[1]
    error_bound = bounds.LOG1MEXP_GRAD.compute_error_bound(expected.dtype, y=abs(expected.value))
    return replace(expected, error_bound=error_bound)


def _compute_product_weights(left, right, promote):
    """Return the softmax of ``left + right`` along the last axis, and its NaN and -inf terms.

    Even mpmath would round the sum of very different operands, so its error is kept separately.
    """
    left, right = np.broadcast_arrays(left / 2, right / 2)
    half_terms, is_nan = separate_nan(left + right)
    is_left_larger = abs(left) > abs(right)
    larger, smaller = np.where(is_left_larger, left, right), np.where(is_left_larger, right, left)
    errors = np.where(np.isfinite(half_terms), smaller - (half_terms - larger), 0)
    shift = reduce_steps(np.maximum, half_terms)
    shift_error = reduce_steps(np.maximum, np.where(half_terms == shift, errors, -np.inf))
    log_terms = subtract_shift(half_terms, shift, promote) + promote(errors) - promote(shift_error)
    terms = high_precision.exp(2 * log_terms)
    total = terms.sum(-1, keepdims=True)
    weights = terms * high_precision.reciprocal(np.where(shift == -np.inf, promote(1), total))
    return weights, is_nan, (half_terms == -np.inf) & ~is_nan


@ignore_fp_exceptions
def logmatmulexp_grad(a, b, grad, *, is_blas_product=False):
    """No axis may be empty."""
    dtype = np.result_type(a, b, grad)
    left, right, g = map(high_precision.widen_to_longdouble, (a, b, grad))
    right = right.swapaxes(-1, -2) if b.ndim > 1 else right
    if a.ndim > 1 and b.ndim > 1:
        left, right = left[..., :, None, :], right[..., None, :, :]
    shape, g = np.broadcast_shapes(left.shape, right.shape), g[..., None]
    promote = high_precision.select_promotion(dtype, np.prod(shape))
    weights, is_nan, is_zero = _compute_product_weights(left, right, promote)
    moduli = high_precision.compute_modulus(weights)
    is_used = (g != 0) & ~is_zero
    depends_on_nan = reduce_steps(np.logical_or, is_nan) & is_used
    tiny = bounds.get_underflow_threshold(dtype)

    def make_expected(operand):
        padded_shape = (1,) * (len(shape) - operand.ndim) + operand.shape
        layout = RowLayout(shape, [d for d, size in enumerate(padded_shape) if size == 1])

        def sum_terms(terms):
            return layout.gather(terms).sum(-1).reshape(operand.shape)

        allowance = min(shape[-1], 1024) + min(layout.step_count, 1024) - np.log(tiny) / 3
        error_bound = bounds.LOGMATMULEXP_GRAD.compute_error_bound(
            dtype,
            abs_grad_sum=sum_terms(abs(g) * moduli),
            log_weighted_grad_sum=sum_terms(abs(g) * moduli * bounds.compute_abs_log(moduli)),
            blas_allowance=allowance * is_blas_product,
        )
        threshold = tiny ** (2 / 3) if is_blas_product else tiny
        exact = sum_terms(promote(g) * weights)
        expected = Expected.from_exact(dtype, exact, error_bound, threshold * sum_terms(1 + abs(g)))
        expected = expected.override_value(sum_terms(depends_on_nan) > 0, np.nan)
        return expected.override_value(sum_terms(is_used) == 0, 0)

    def restore_b(field):
        return (field.swapaxes(-1, -2) if b.ndim > 1 else field).reshape(b.shape)

    grad_a = make_expected(left).map_arrays(lambda field: field.reshape(a.shape))
    return grad_a, make_expected(right).map_arrays(restore_b)
