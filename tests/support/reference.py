"""Exact results of the forward functions, as `Expected`, with the names and signatures of the API.

Inputs are floating-point arrays of the dtype under test. Special values follow docs/accuracy.md.
"""

from typing import NamedTuple

import numpy as np

from support import bounds, high_precision
from support.expected import Expected, wrap_phase
from support.reference_sums import (
    RowLayout,
    ScanLayout,
    accumulate_steps,
    compute_finite_abs,
    compute_prefix_sums,
    compute_row_sums,
    has_catastrophic_cancellation,
    has_conflicting_phases,
    make_single_term_sums,
    pad_empty_rows,
    reduce_steps,
    separate_nan,
    subtract_shift,
)

ignore_fp_exceptions = np.errstate(all="ignore")


def compute_log_of_sums(total, dtype, promote, term_count, bound=bounds.LOG_SUM, **quantities):
    """Return the logarithm of `total`, a ShiftedSum of at most `term_count` terms."""
    bound = bounds.COMPLEX_SUM if dtype.kind == "c" else bound
    y = promote(total.shift) + high_precision.log1p(total.nonleading_sum)
    modulus = high_precision.compute_modulus(1 + total.nonleading_sum)
    error_bound = bound.compute_error_bound(
        dtype,
        y=_compute_wrapped_modulus(y),
        weighted_abs_x=total.weighted_abs_x / modulus,
        **quantities,
    )
    underflow_tolerance = bounds.get_underflow_threshold(dtype) * term_count
    expected = Expected.from_exact(dtype, y, error_bound, underflow_tolerance, is_logarithm=True)
    expected = expected.mark_unspecified(
        has_catastrophic_cancellation(error_bound, total.abs_term_sum / modulus)
    )
    return expected.override_value(np.isinf(total.shift.real), total.shift)


def _compute_wrapped_modulus(y):
    """Return |y| for a logarithm `y`, with its phase reduced to [-π, π]."""
    y = high_precision.round_to_longdouble(y)
    return np.hypot(y.real, wrap_phase(y.imag)) if y.dtype.kind == "c" else abs(y)


def _apply_special_values(expected, x, is_nan, apply_ufunc):
    expected = expected.override_value(
        has_conflicting_phases(x, apply_ufunc), complex(np.inf, np.nan)
    )
    return expected.override_value(apply_ufunc(np.logical_or, is_nan), np.nan)


def reduce_rows(x, dtype, bound=bounds.LOG_SUM, magnitudes=None, **quantities):
    x, is_nan = separate_nan(pad_empty_rows(x, -np.inf))
    promote = high_precision.select_promotion(dtype, x.size)
    total, _ = compute_row_sums(x, promote, magnitudes)
    expected = compute_log_of_sums(total, dtype, promote, x.shape[-1], bound, **quantities)
    return _apply_special_values(expected, x, is_nan, reduce_steps)


@ignore_fp_exceptions
def logaddexp(x1, x2):
    pairs = np.stack(np.broadcast_arrays(x1, x2), axis=-1)
    row_layout = RowLayout(pairs.shape, -1)
    expected = reduce_rows(row_layout.gather(pairs), pairs.dtype, bounds.LOGADDEXP)
    return expected.map_arrays(row_layout.reshape_reduced)


@ignore_fp_exceptions
def logsumexp(a, axis=None, b=None, return_sign=False, *, where=True):
    if b is None:
        row_layout = RowLayout(a.shape, axis)
        terms = row_layout.gather(np.where(where, a, -np.inf))
        return reduce_rows(terms, a.dtype).map_arrays(row_layout.reshape_reduced)
    row_layout, dtype = RowLayout(np.broadcast_shapes(a.shape, b.shape), axis), np.result_type(a, b)
    total = compute_weighted_sums(
        row_layout.gather(a), row_layout.gather(np.where(where, b, 0)), dtype
    )
    if not return_sign:
        return total.compute_log().map_arrays(row_layout.reshape_reduced)
    return tuple(
        component.map_arrays(row_layout.reshape_reduced)
        for component in total.compute_log_abs_and_sign()
    )


@ignore_fp_exceptions
def logmeanexp(a, axis=None, *, where=True):
    row_layout = RowLayout(a.shape, axis)
    is_included = row_layout.gather(where)
    term_count = is_included.sum(-1, keepdims=True)
    total = compute_weighted_sums(
        row_layout.gather(a), is_included / np.longdouble(np.maximum(term_count, 1)), a.dtype
    )
    expected = total.compute_log().override_value(term_count == 0, np.nan)
    return expected.map_arrays(row_layout.reshape_reduced)


class WeightedSum(NamedTuple):
    """The sum of b e^a, represented as e^shift * total, where `total` is the sum of `terms`."""

    dtype: np.dtype
    promote: object
    shift: np.ndarray
    terms: np.ndarray
    total: np.ndarray
    y: np.ndarray
    """The logarithm of the sum, or of its magnitude if it is real."""
    error_bound: np.ndarray
    is_nan: np.ndarray
    is_unspecified: np.ndarray

    def _make_expected(self, dtype, exact, infinite_value):
        underflow_tolerance = bounds.get_underflow_threshold(dtype) * self.terms.shape[-1]
        expected = Expected.from_exact(
            dtype, exact, self.error_bound, underflow_tolerance, is_logarithm=True
        )
        expected = expected.override_value(np.isinf(self.shift), infinite_value)
        expected = expected.mark_unspecified(self.is_unspecified)
        return expected.override_value(self.is_nan, np.nan)

    def _compute_log_abs(self):
        y = high_precision.get_real(self.y)
        return self._make_expected(np.finfo(self.dtype).dtype, y, self.shift)

    def compute_log(self):
        if self.dtype.kind == "c":
            return self._make_expected(self.dtype, self.y, self.shift)
        is_negative = high_precision.round_to_longdouble(self.total) < 0
        return self._compute_log_abs().override_value(is_negative & ~self.is_unspecified, np.nan)

    def compute_log_abs_and_sign(self):
        sign = self.total * high_precision.reciprocal(abs(self.total))
        error_bound = np.finfo(np.longdouble).eps
        if self.dtype.kind == "c":  # a value of modulus 1 is rounded even if the logarithm is tiny
            error_bound = np.maximum(self.error_bound, 4 * np.finfo(self.dtype).eps)
        expected = Expected.from_exact(self.dtype, sign, error_bound)
        expected = expected.override_value(self.shift == -np.inf, 0)
        if self.dtype.kind != "c":
            expected = expected.override_value(
                self.shift == np.inf, np.sign(high_precision.round_to_longdouble(self.total))
            )
        expected = expected.mark_unspecified(self.is_unspecified)
        return self._compute_log_abs(), expected.override_value(self.is_nan, np.nan)


def compute_weighted_sums(a, b, dtype):
    """Return the WeightedSum of each row.

    `b` must be finite, and the result is unspecified where a complex term is infinite.
    """
    b = high_precision.widen_to_longdouble(pad_empty_rows(b, 0))
    x, is_nan = separate_nan(np.where(b == 0, -np.inf, pad_empty_rows(a, 0)))
    promote = high_precision.select_promotion(dtype, x.size)
    leading_index = (x.real + np.log(abs(b))).argmax(axis=-1, keepdims=True)
    shift = np.take_along_axis(x.real, leading_index, -1)
    terms = promote(b) * high_precision.exp(subtract_shift(x, shift, promote))
    total = terms.sum(-1, keepdims=True)

    softmax_weights = high_precision.compute_modulus(terms * high_precision.reciprocal(total))
    abs_term_sum = reduce_steps(np.add, softmax_weights)
    weighted_abs_x = reduce_steps(np.add, softmax_weights * compute_finite_abs(x))
    is_leading = np.arange(x.shape[-1]) == leading_index
    y = _compute_weighted_log(x, b, terms, shift, is_leading, promote)
    is_exact_term = is_leading & (b == 1)
    error_bound = bounds.WEIGHTED_SUM.compute_error_bound(
        dtype,
        y=_compute_wrapped_modulus(y),
        weighted_abs_x=weighted_abs_x,
        abs_term_sum=reduce_steps(np.add, np.where(is_exact_term, 0, softmax_weights)),
    )
    is_unspecified = has_catastrophic_cancellation(error_bound, abs_term_sum) & np.isfinite(shift)
    is_nan = reduce_steps(np.logical_or, is_nan)
    if dtype.kind == "c":
        is_unspecified |= shift == np.inf
    else:
        signs = np.where(x == np.inf, np.sign(b), 0)
        is_nan |= reduce_steps(np.maximum, signs) - reduce_steps(np.minimum, signs) == 2
    return WeightedSum(dtype, promote, shift, terms, total, y, error_bound, is_nan, is_unspecified)


def _compute_weighted_log(x, b, terms, shift, is_leading, promote):
    """Return the logarithm of each sum, or of its magnitude if it is real.

    If the leading term has b = 1, `log1p` keeps the relative accuracy of a tiny result.
    """
    total = terms.sum(-1, keepdims=True)
    y = promote(shift) + high_precision.log(total if np.iscomplexobj(x + b) else abs(total))
    leading_x, leading_b, leading_term = (a[is_leading][:, None] for a in (x, b, terms))
    nonleading_sum = np.where(is_leading, promote(0), terms).sum(-1, keepdims=True)
    ratio = nonleading_sum * high_precision.reciprocal(leading_term)
    is_near_leading = (leading_b == 1) & (high_precision.compute_modulus(ratio) < 0.5)
    return np.where(is_near_leading, promote(leading_x) + high_precision.log1p(ratio), y)


@ignore_fp_exceptions
def logcumsumexp(x, axis=None, *, reverse=False, exclusive=False):
    scan_layout = ScanLayout(RowLayout(x.shape, axis), reverse, exclusive)
    terms, is_nan = separate_nan(scan_layout.gather_terms(x))
    promote = high_precision.select_promotion(x.dtype, x.size)
    prefix_sums = compute_prefix_sums(make_single_term_sums(terms, promote), promote)
    expected = compute_log_of_sums(prefix_sums, x.dtype, promote, np.arange(1, terms.shape[-1] + 1))
    expected = _apply_special_values(expected, terms, is_nan, accumulate_steps)
    return expected.map_arrays(scan_layout.scatter)


@ignore_fp_exceptions
def sample_logcumsumexp(x, stride):
    """Return ``logcumsumexp(x)[stride - 1 :: stride]`` of a finite vector, at the cost of a sum."""
    promote = high_precision.select_promotion(x.dtype, x.size)
    partition_sums, _ = compute_row_sums(
        high_precision.widen_to_longdouble(x).reshape(-1, stride), promote
    )
    prefix_sums = compute_prefix_sums(
        type(partition_sums)(*(field.T for field in partition_sums)), promote
    )
    return compute_log_of_sums(prefix_sums, x.dtype, promote, x.size).map_arrays(np.ravel)


def _compute_log1mexp(difference):
    is_near_zero = high_precision.round_to_longdouble(difference) > -1
    return np.where(
        is_near_zero,
        high_precision.log(-high_precision.expm1(difference)),
        high_precision.log1p(-high_precision.exp(difference)),
    )


@ignore_fp_exceptions
def log1mexp(x):
    flat = high_precision.widen_to_longdouble(x).ravel()
    promote = high_precision.select_promotion(x.dtype, x.size)
    y = _compute_log1mexp(promote(np.where(flat < 0, flat, -1)))
    error_bound = bounds.LOG1MEXP.compute_error_bound(x.dtype, y=high_precision.compute_modulus(y))
    expected = Expected.from_exact(x.dtype, y, error_bound, bounds.get_underflow_threshold(x.dtype))
    expected = expected.override_value(~(flat < 0), np.where(flat == 0, -np.inf, np.nan))
    return expected.map_arrays(lambda field: field.reshape(x.shape))


@ignore_fp_exceptions
def logsubexp(x1, x2):
    dtype, shape = np.result_type(x1, x2), np.broadcast_shapes(x1.shape, x2.shape)
    a, b = (high_precision.widen_to_longdouble(np.broadcast_to(x, shape)).ravel() for x in (x1, x2))
    promote = high_precision.select_promotion(dtype, a.size)
    difference = subtract_shift(np.where(b < a, b, -np.inf), a, promote)
    y = promote(a) + _compute_log1mexp(difference)
    ratio = high_precision.compute_modulus(high_precision.exp(difference))
    weighted_abs_x = abs(a) + ratio * compute_finite_abs(b)
    error_bound = bounds.LOGSUBEXP.compute_error_bound(
        dtype,
        y=high_precision.compute_modulus(y),
        weighted_abs_x=weighted_abs_x,
        abs_term_sum=1 + ratio,
    )
    expected = Expected.from_exact(dtype, y, error_bound).override_value(a == np.inf, np.inf)
    expected = expected.override_value(~(b < a), np.nan)
    expected = expected.override_value((a == b) & (a < np.inf), -np.inf)
    return expected.map_arrays(lambda field: field.reshape(shape))


def _normalize_rows(x, axis, where, is_logarithm):
    row_layout = RowLayout(x.shape, axis)
    is_included = row_layout.gather(where)
    terms, is_nan = separate_nan(np.where(is_included, row_layout.gather(x), -np.inf))
    promote = high_precision.select_promotion(x.dtype, x.size)
    total, _ = compute_row_sums(terms, promote, magnitudes=terms - reduce_steps(np.maximum, terms))
    y = subtract_shift(terms, total.shift, promote) - high_precision.log1p(total.nonleading_sum)
    bound, y = (bounds.LOG_SOFTMAX, y) if is_logarithm else (bounds.SOFTMAX, high_precision.exp(y))
    error_bound = bound.compute_error_bound(
        x.dtype,
        y=high_precision.compute_modulus(y),
        weighted_abs_x=total.weighted_abs_x / total.abs_term_sum,
    )
    underflow_count = row_layout.step_count if is_logarithm else 1
    underflow_tolerance = bounds.get_underflow_threshold(x.dtype) * underflow_count
    zero_result, has_nan = -np.inf if is_logarithm else 0, reduce_steps(np.logical_or, is_nan)
    expected = Expected.from_exact(x.dtype, y, error_bound, underflow_tolerance)
    expected = expected.override_value(terms == -np.inf, zero_result)
    expected = expected.override_value(has_nan | (total.shift == -np.inf), np.nan)
    # For a -inf term in a row with a NaN, the rules for NaN and for -inf both apply.
    expected = expected.mark_unspecified(has_nan & ~is_nan & (terms == -np.inf))
    return expected.override_value(~is_included, zero_result).map_arrays(row_layout.scatter)


@ignore_fp_exceptions
def softmax(x, axis=None, *, where=True):
    return _normalize_rows(x, axis, where, is_logarithm=False)


@ignore_fp_exceptions
def log_softmax(x, axis=None, *, where=True):
    return _normalize_rows(x, axis, where, is_logarithm=True)


@ignore_fp_exceptions
def logmatmulexp(a, b, *, is_blas_product=False):
    """Forming a + b in longdouble consumes at most 1/32 of the bound, even for longdouble input."""
    left, right = high_precision.widen_to_longdouble(a), high_precision.widen_to_longdouble(b)
    if b.ndim > 1:
        right = right.swapaxes(-1, -2)
    if a.ndim > 1 and b.ndim > 1:
        left, right = left[..., :, None, :], right[..., None, :, :]
    terms = left + right
    row_layout = RowLayout(terms.shape, -1)
    magnitudes = pad_empty_rows(row_layout.gather(abs(left) + abs(right)), 0)
    dtype, blas_term_count = np.result_type(a, b), row_layout.step_count * is_blas_product
    sums = reduce_rows(
        row_layout.gather(terms),
        dtype,
        bounds.LOGMATMULEXP,
        magnitudes,
        blas_term_count=blas_term_count,
    )
    return sums.map_arrays(row_layout.reshape_reduced)
