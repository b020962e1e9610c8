"""Building blocks of the references: axis handling, and sums of exponentials with a shift.

A row is one sequence that is reduced or scanned, and a step is a position in it. The shift is the
value that is subtracted before `exp`. `promote` is a function from
`high_precision.select_promotion`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from support import high_precision


class RowLayout:
    """Converts between arrays of `shape` and matrices whose rows run along the reduced axes."""

    def __init__(self, shape, axis):
        self.shape = shape
        self.axes = normalize_axis_tuple(range(len(shape)) if axis is None else axis, len(shape))
        self.order = [d for d in range(len(shape)) if d not in self.axes] + list(self.axes)
        self.reduced_shape = tuple(shape[d] for d in range(len(shape)) if d not in self.axes)
        self.step_count = math.prod(shape[d] for d in self.axes)

    def gather(self, x):
        moved = np.broadcast_to(x, self.shape).transpose(self.order)
        return np.ascontiguousarray(moved).reshape(math.prod(self.reduced_shape), self.step_count)

    def scatter(self, rows):
        return rows.reshape([self.shape[d] for d in self.order]).transpose(np.argsort(self.order))

    def reshape_reduced(self, values):
        """Reshape one value for each row to the shape of the reduction's result."""
        return values.reshape(self.reduced_shape)


class ScanLayout(NamedTuple):
    """Converts a scan with any `reverse` and `exclusive` to a forward, inclusive scan of rows."""

    row_layout: RowLayout
    reverse: bool
    exclusive: bool

    def gather(self, x):
        return self.row_layout.gather(x)[:, :: -1 if self.reverse else 1]

    def scatter(self, rows):
        return self.row_layout.scatter(rows[:, :: -1 if self.reverse else 1])

    def gather_terms(self, x):
        return offset_steps(self.gather(x), 1, -np.inf) if self.exclusive else self.gather(x)

    def gather_grad(self, grad):
        return offset_steps(self.gather(grad), -1, 0) if self.exclusive else self.gather(grad)


def offset_steps(rows, offset, fill):
    """Move each row by `offset` steps, 1 or -1, and put `fill` in the vacated step."""
    moved = np.roll(rows, offset, axis=-1)
    moved[:, slice(1) if offset > 0 else slice(-1, None)] = fill
    return moved


def separate_nan(x):
    """Return `x` as longdouble with -inf for every zero or NaN term, and the mask of NaN terms."""
    x = high_precision.widen_to_longdouble(x)
    is_zero = x.real == -np.inf
    is_nan = ~is_zero & (np.isnan(x.real) | ~np.isfinite(x.imag))
    return np.where(is_zero | is_nan, -np.inf, x), is_nan


def subtract_shift(x, shift, promote):
    """Return ``x - shift``, defined as 0 if both are +inf, and -inf if both are -inf."""
    is_finite = np.isfinite(x.real) & np.isfinite(shift.real)
    if is_finite.all():
        return promote(x) - promote(shift)
    nonfinite_difference = np.where((x.real == np.inf) & (shift.real == np.inf), 0, -np.inf)
    minuend = promote(np.where(is_finite, x, nonfinite_difference))
    return minuend - promote(np.where(is_finite, shift, 0))


def compute_finite_abs(x):
    return np.where(np.isfinite(x), abs(x), 0)


class ShiftedSum(NamedTuple):
    """The sum of e^x, represented as e^shift (1 + nonleading_sum).

    `shift` is the term with the largest real part. The error bounds need `weighted_abs_x`,
    Σ |e^x| |x|, and `abs_term_sum`, Σ |e^x|, both in units of e^shift.
    """

    shift: np.ndarray
    nonleading_sum: np.ndarray
    weighted_abs_x: np.ndarray
    abs_term_sum: np.ndarray


def pad_empty_rows(rows, fill):
    """Return `rows`, or one step of `fill` in each row if the rows are empty."""
    return rows if rows.shape[-1] else np.full((len(rows), 1), fill, rows.dtype)


def compute_row_sums(x, promote, magnitudes=None):
    """Return the ShiftedSum of each row, by pairwise summation, and each e^(x - shift).

    `magnitudes`, if given, replaces `x` as the factor |x| in `weighted_abs_x`.
    """
    leading_index = x.real.argmax(axis=-1, keepdims=True)
    shift = np.take_along_axis(x, leading_index, -1)
    terms = high_precision.exp(subtract_shift(x, shift, promote))
    is_leading = np.arange(x.shape[-1]) == leading_index
    nonleading_sum = np.where(is_leading, promote(0), terms).sum(-1, keepdims=True)
    moduli = high_precision.compute_modulus(terms)
    abs_x = compute_finite_abs(x if magnitudes is None else magnitudes)
    weighted_abs_x = (moduli * abs_x).sum(-1, keepdims=True)
    return ShiftedSum(shift, nonleading_sum, weighted_abs_x, moduli.sum(-1, keepdims=True)), terms


def compute_prefix_sums(aggregates, promote):
    """Return the inclusive scan of a ShiftedSum of matrices along each row."""

    def combine(left, right):
        is_right_larger = right.shift.real > left.shift.real
        larger = ShiftedSum(
            *(np.where(is_right_larger, b, a) for a, b in zip(left, right, strict=True))
        )
        smaller = ShiftedSum(
            *(np.where(is_right_larger, a, b) for a, b in zip(left, right, strict=True))
        )
        ratio = high_precision.exp(subtract_shift(smaller.shift, larger.shift, promote))
        modulus = high_precision.compute_modulus(ratio)
        weighted_abs_x = larger.weighted_abs_x + modulus * smaller.weighted_abs_x
        return ShiftedSum(
            larger.shift,
            larger.nonleading_sum + ratio * (1 + smaller.nonleading_sum),
            # If it overflowed, a later modulus of 0 would make it NaN.
            np.minimum(weighted_abs_x, np.finfo(np.longdouble).max),
            larger.abs_term_sum + modulus * smaller.abs_term_sum,
        )

    return scan_prefixes(combine, aggregates)


def make_single_term_sums(x, promote):
    return ShiftedSum(
        x, promote(np.zeros_like(x)), compute_finite_abs(x), np.ones(x.shape, np.longdouble)
    )


def scan_prefixes(combine, aggregates):
    """Scan a named tuple of matrices along each row, pairwise, so errors grow only as log(n)."""

    def slice_steps(aggregate, steps):
        return type(aggregate)(*(field[:, steps] for field in aggregate))

    step_count = aggregates[0].shape[-1]
    if step_count < 2:
        return aggregates
    pairs = combine(
        slice_steps(aggregates, slice(0, step_count - 1, 2)),
        slice_steps(aggregates, slice(1, None, 2)),
    )
    odd = scan_prefixes(combine, pairs)
    even = combine(
        slice_steps(odd, slice((step_count - 1) // 2)), slice_steps(aggregates, slice(2, None, 2))
    )
    result = type(aggregates)(*(field.copy() for field in aggregates))
    for field, odd_field, even_field in zip(result, odd, even, strict=True):
        field[:, 1::2], field[:, 2::2] = odd_field, even_field
    return result


def reduce_steps(ufunc, rows):
    return ufunc.reduce(rows, axis=-1, keepdims=True)


def accumulate_steps(ufunc, rows):
    return ufunc.accumulate(rows, axis=-1)


def has_conflicting_phases(x, apply_ufunc):
    """Return whether infinite terms differ in phase.

    `apply_ufunc` is `reduce_steps` for whole rows, or `accumulate_steps` for prefixes.
    """
    if x.dtype.kind != "c":
        return np.False_
    phases = np.where(x.real == np.inf, x.imag, np.nan)
    return apply_ufunc(np.fmax, phases) > apply_ufunc(np.fmin, phases)


def has_catastrophic_cancellation(error_bound, abs_term_sum):
    """Return where signs or phases cancel and `error_bound` has reached 1."""
    return ~(error_bound < 1) & ~(abs_term_sum < 1 + 1e-9)
