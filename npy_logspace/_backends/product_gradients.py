"""The gradient of a matrix product in log space, for arrays in memory.

Term k of entry (i, j) has the weight ``A[i, k] B[k, j] / P[i, j]``, where A is the softmax of each
row of `a`, B that of each column of `b`, and ``P = A @ B``. So three matrix products give both
gradients. Entries whose P is too small for that go to the fused kernels.
"""

import math
from collections.abc import Callable
from itertools import chain

import numpy as np

from .._arrays.dtypes import FLOAT64, DType
from .._arrays.shapes import Array, Shape, expand_to_ndim
from .base import Backend

Multiply = Callable[[Array, Array], Array]
AxisGroups = tuple[list[int], ...]

# The fused kernels take about as long for this many terms as the calls around the products do.
MIN_BLAS_TERM_COUNT = 4096
# The products are faster from this many terms for each entry of A and B, even for a vector.
MIN_BLAS_REUSE = 0.9


def differentiate_product(
    backend: Backend, multiply: Multiply | None, a: Array, b: Array, grad: Array, dtype: DType
) -> tuple[Array, Array]:
    """Return the gradients of `a` and `b`. Without `multiply`, only the fused kernels are used.

    A stack axis along which `b` is broadcast is merged with the rows, and likewise for `a` and the
    columns. A stack of gradients to be summed could be as large as the array of terms.
    """
    if grad.ndim == 2:
        return _differentiate_matrices(backend, multiply, a, b, grad, dtype)
    left, right = expand_to_ndim(a, grad.ndim), expand_to_ndim(b, grad.ndim)
    *stack, row, column = range(grad.ndim)
    shared = [axis for axis in stack if left.shape[axis] == right.shape[axis] != 1]
    rows = [axis for axis in stack if right.shape[axis] == 1] + [row]
    columns = [axis for axis in stack if left.shape[axis] == 1 != right.shape[axis]] + [column]
    left_axes = shared + columns[:-1], rows, [column]
    right_axes = shared + rows[:-1], [row], columns
    grad_a, grad_b = _differentiate_matrices(
        backend,
        multiply,
        _merge_axes(left, left_axes),
        _merge_axes(right, right_axes),
        _merge_axes(grad, (shared, rows, columns)),
        dtype,
    )
    return (
        _split_axes(grad_a, left_axes, left.shape).reshape(a.shape),
        _split_axes(grad_b, right_axes, right.shape).reshape(b.shape),
    )


def _merge_axes(x: Array, axis_groups: AxisGroups) -> Array:
    """Return `x` with one axis for each group of its axes."""
    shape = [math.prod(x.shape[axis] for axis in group) for group in axis_groups]
    return x.transpose([*chain(*axis_groups)]).reshape(shape)


def _split_axes(x: Array, axis_groups: AxisGroups, shape: Shape) -> Array:
    """Invert `_merge_axes` of an array of `shape`."""
    order = [*chain(*axis_groups)]
    return x.reshape([shape[axis] for axis in order]).transpose(np.argsort(order).tolist())


def _differentiate_matrices(
    backend: Backend, multiply: Multiply | None, a: Array, b: Array, grad: Array, dtype: DType
) -> tuple[Array, Array]:
    """For operands with the same stack axes."""
    term_count = grad.size * a.shape[-1]
    min_term_count = max(MIN_BLAS_TERM_COUNT, MIN_BLAS_REUSE * (a.size + b.size))
    if multiply is None or term_count < min_term_count:
        return _sum_terms(backend, a, b, grad, dtype)
    if (results := _multiply_weights(backend, multiply, a, b, grad, dtype)) is None:
        return _sum_terms(backend, a, b, grad, dtype)
    grad_a, grad_b, is_failed = results
    if is_failed is not None:
        rows, columns = (_find_indices(backend, is_failed, axis) for axis in (-2, -1))
        seeds = backend.xp.where(is_failed, grad, 0)[..., rows[:, None], columns]
        row_part, column_part = _sum_terms(backend, a[..., rows, :], b[..., columns], seeds, dtype)
        grad_a[..., rows, :] += row_part
        grad_b[..., columns] += column_part
    return grad_a, grad_b


@np.errstate(all="ignore")
def _multiply_weights(
    backend: Backend, multiply: Multiply, a: Array, b: Array, grad: Array, dtype: DType
) -> tuple[Array, Array, Array | None] | None:
    """Return the gradients without the failed entries, and which those are, if there are any.

    Return None if so many fail that the fused kernels should take the whole product.
    """
    a_weights, b_weights = (
        _compute_weights(backend, a, -1, dtype),
        _compute_weights(backend, b, -2, dtype),
    )
    sums = multiply(a_weights, b_weights)
    quotients, limits = grad / sums, np.finfo(dtype)
    # Then a weight that underflowed is negligible, and no sum of quotients overflows.
    min_sum, max_quotient = limits.tiny ** (1 / 3), limits.max * 2.0**-32
    extrema = backend.xp.stack(
        [sums.min() - min_sum, max_quotient - quotients.max(), quotients.min() + max_quotient]
    )
    is_failed = None
    if not (extrema >= 0).all().item():
        is_failed = ~((sums >= min_sum) & (abs(quotients) <= max_quotient))
        quotients[is_failed] = 0
        is_failed &= grad != 0
        if 2 * int(is_failed.sum()) > is_failed.size:
            return None
    grad_a = multiply(quotients, b_weights.swapaxes(-1, -2))
    grad_b = multiply(a_weights.swapaxes(-1, -2), quotients)
    grad_a *= a_weights
    grad_b *= b_weights
    return grad_a, grad_b, is_failed


def _compute_weights(backend: Backend, x: Array, axis: int, dtype: DType) -> Array:
    """Return the softmax along `axis`, with zeros where the sum is not finite."""
    weights, log_sums = backend.run("softmax", dtype, (x, None, None), (x.ndim + axis,), None, True)
    if not math.isfinite(abs(log_sums).max()):
        backend.xp.copyto(weights, 0, where=~backend.xp.isfinite(log_sums))
    return weights


def _find_indices(backend: Backend, mask: Array, axis: int) -> Array:
    other_axes = tuple(other for other in range(mask.ndim) if other != mask.ndim + axis)
    return backend.xp.flatnonzero(mask.any(other_axes))


def _sum_terms(
    backend: Backend, a: Array, b: Array, grad: Array, dtype: DType
) -> tuple[Array, Array]:
    """Return the gradients from the terms, which the kernels see on the axes (..., i, j, k)."""
    ndim, options = grad.ndim + 1, (False, False, "logmatmulexp_grad")
    terms = a[..., :, None, :], b.swapaxes(-1, -2)[..., None, :, :]
    operands = *terms, grad[..., None], None, None, None
    sums = backend.run("logdotexp_quotient", dtype, operands, (ndim - 1,), None, True, *options)

    def sum_along(axis: int) -> Array:
        return backend.run(
            "logdotexp_grad", dtype, (*terms, *sums, None), (axis,), None, False, *options
        )[0]

    # With one row or one column, one gradient has every term, and the other is a sum of those.
    # NumPy's sum along that axis is sequential, so it has to be in a wider dtype.
    if 1 not in grad.shape[-2:] or dtype.itemsize > 4:
        return sum_along(ndim - 2), sum_along(ndim - 3).swapaxes(-1, -2)
    full = sum_along(ndim - 2 if grad.shape[-1] == 1 else ndim - 3)
    with np.errstate(all="ignore"):
        total = full.sum(-2, FLOAT64, keepdims=True).astype(dtype)
    grad_a, grad_b = (full, total) if grad.shape[-1] == 1 else (total, full)
    return grad_a, grad_b.swapaxes(-1, -2)
