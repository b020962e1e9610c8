"""Textbook formulas, for any array module `xp`. The baselines and the references share them."""

import math
from collections.abc import Callable
from typing import Any

Array = Any
Formula = Callable[..., Any]


def replace_nonfinite(xp: Any, shift: Array) -> Array:
    return xp.where(xp.isfinite(shift), shift, 0)


def compute_shift(xp: Any, x: Array, axis: Any) -> Array:
    """Return the maximum real part along `axis`, or 0 where that is not finite."""
    return replace_nonfinite(xp, x.real.max(axis, keepdims=True))


def logsumexp(xp: Any, x: Array, b: Array = None, *, axis: Any) -> Array:
    x = xp.asarray(x)
    shift = compute_shift(xp, x, axis)
    terms = xp.exp(x - shift)
    return xp.log((terms if b is None else terms * b).sum(axis)) + shift.squeeze(axis)


def softmax_and_sum(xp: Any, x: Array, axis: Any) -> tuple[Array, Array]:
    shift = compute_shift(xp, x, axis)
    terms = xp.exp(x - shift)
    total = terms.sum(axis, keepdims=True)
    return terms / total, (xp.log(total) + shift).squeeze(axis)


def softmax(xp: Any, x: Array, axis: Any) -> Array:
    terms = xp.exp(x - compute_shift(xp, x, axis))
    return terms / terms.sum(axis, keepdims=True)


def log_softmax(xp: Any, x: Array, axis: Any) -> Array:
    shifted = x - compute_shift(xp, x, axis)
    return shifted - xp.log(xp.exp(shifted).sum(axis, keepdims=True))


def logcumsumexp(xp: Any, x: Array, axis: int) -> Array:
    """Underflows to -inf wherever a prefix is far below the row's maximum."""
    shift = compute_shift(xp, x, axis)
    return xp.log(xp.exp(x - shift).cumsum(axis)) + shift


def logaddexp(xp: Any, x1: Array, x2: Array) -> Array:
    shift = replace_nonfinite(xp, xp.maximum(x1.real, x2.real))
    return xp.log(xp.exp(x1 - shift) + xp.exp(x2 - shift)) + shift


def log1mexp(xp: Any, x: Array) -> Array:
    return xp.where(x > -math.log(2), xp.log(-xp.expm1(x)), xp.log1p(-xp.exp(x)))


def logsubexp(xp: Any, x1: Array, x2: Array) -> Array:
    return x1 + log1mexp(xp, x2 - replace_nonfinite(xp, x1))


def logmatmulexp(xp: Any, a: Array, b: Array) -> Array:
    """Underflows to -inf where the large elements of a row and a column differ in index."""
    row_shift, column_shift = compute_shift(xp, a, -1), compute_shift(xp, b, -2)
    return xp.log(xp.exp(a - row_shift) @ xp.exp(b - column_shift)) + row_shift + column_shift


def add_vector_support(product: Formula) -> Formula:
    """Extend a product of two matrices to accept a vector as either operand."""

    def multiply_operands(a: Array, b: Array) -> Array:
        if b.ndim == 1:
            return product(a, b[:, None])[..., 0]
        return product(a[None], b)[..., 0, :] if a.ndim == 1 else product(a, b)

    return multiply_operands


def compute_broadcast_product(log_sum: Formula, a: Array, b: Array) -> Array:
    """Compute logmatmulexp by reducing the broadcast array of all its terms."""
    if b.ndim == 1:
        return log_sum(a + b, axis=-1)
    if a.ndim == 1:
        return log_sum(a[:, None] + b, axis=-2)
    return log_sum(a[..., None] + b[..., None, :, :], axis=-2)


def add_scan_options(xp: Any, scan: Formula, identity: float) -> Formula:
    """Extend `scan(x, axis)` with the options `reverse` and `exclusive`."""

    def scan_with_options(
        x: Array, axis: int, reverse: bool = False, exclusive: bool = False
    ) -> Array:
        if reverse:
            return xp.flip(scan_with_options(xp.flip(x, (axis,)), axis, False, exclusive), (axis,))
        if exclusive:
            leading_slices = (slice(None),) * axis
            initial_value = xp.full_like(x[(*leading_slices, slice(1))], identity)
            x = xp.concatenate([initial_value, x[(*leading_slices, slice(-1))]], axis)
        return scan(x, axis)

    scan_with_options.without_options = scan
    return scan_with_options


def derive_reductions(xp: Any, log_sum: Formula) -> dict[str, Formula]:
    """Return the operations that are defined by `log_sum(x, axis=...)`."""

    def logmeanexp(x: Array, axis: Any) -> Array:
        total = log_sum(x, axis=axis)
        return total - math.log(math.prod(x.shape) / math.prod(total.shape))

    return {
        "logsumexp": log_sum,
        "logmeanexp": logmeanexp,
        "masked logsumexp": lambda x, is_included, axis: log_sum(
            xp.where(is_included, x, -math.inf), axis=axis
        ),
    }


def derive_elementwise(add: Formula) -> dict[str, Formula]:
    """Return the operations that are defined by `add(x1, x2)`."""
    return {"logaddexp": add, "outer": lambda x1, x2: add(x1[:, None], x2)}


def derive_segmented_reductions(
    xp: Any, segment_max: Formula, segment_sum: Formula
) -> dict[str, Formula]:
    """Return the operations that are defined by reductions `f(x, segment_ids, segment_count)`."""

    def reduce_segments(x: Array, segment_ids: Array, segment_count: int) -> Array:
        shift = replace_nonfinite(xp, segment_max(x.real, segment_ids, segment_count))
        return (
            xp.log(segment_sum(xp.exp(x - shift[segment_ids]), segment_ids, segment_count)) + shift
        )

    def normalize_groups(x: Array, labels: Array, num_groups: int) -> Array:
        terms = xp.exp(x - replace_nonfinite(xp, segment_max(x, labels, num_groups))[labels])
        return terms / segment_sum(terms, labels, num_groups)[labels]

    return {
        "grouped logsumexp": lambda x, labels, num_groups: reduce_segments(x, labels, num_groups),
        "grouped softmax": normalize_groups,
        "reduceat": lambda x, starts, segment_ids: reduce_segments(x, segment_ids, len(starts)),
        "at": lambda x, indices, destination: logaddexp(
            xp, destination, reduce_segments(x, indices, len(destination))
        ),
    }
