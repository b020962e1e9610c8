"""Matrix products in log space and their gradients, on pairs of chunks."""

import operator
from functools import partial

from ..._arrays.dtypes import DType
from ..._arrays.shapes import Array, expand_to_ndim, sum_to_shape
from .chunks import (
    align_chunks,
    da,
    get_chunk_backend,
    make_meta,
    map_chunks,
    merge_chunks,
    prepare_chunk,
)


def multiply_chunks(a: Array, b: Array, dtype: DType) -> Array:
    """Return the product of each pair of inner chunks, along a new last axis."""
    ndim = max(a.ndim, b.ndim)
    stack, row, column, inner = tuple(range(ndim - 2)), ndim - 2, ndim - 1, ndim
    return da.blockwise(
        partial(_multiply_pair, dtype),
        (*stack, row, column, inner),
        *(a, (*stack[ndim - a.ndim :], row, inner)),
        *(b, (*stack[ndim - b.ndim :], inner, column)),
        token="logmatmulexp",
        adjust_chunks={inner: 1},
        meta=make_meta((a, b), ndim + 1, dtype),
    )


def _multiply_pair(dtype: DType, a: Array, b: Array) -> Array:
    backend = get_chunk_backend(a, b)
    a, b = (prepare_chunk(backend, x, dtype) for x in (a, b))
    return backend.multiply_matrices(a, b, dtype)[..., None]


def differentiate_product(a: Array, b: Array, grad: Array, dtype: DType) -> tuple[Array, Array]:
    """Each task has whole rows of `a` and columns of `b`, on the axes (..., row, column, inner)."""
    ndim = grad.ndim + 1
    rows = expand_to_ndim(a, grad.ndim)[..., :, None, :]
    columns = expand_to_ndim(b, grad.ndim).swapaxes(-1, -2)[..., None, :, :]
    operands = merge_chunks((ndim - 1,), *align_chunks(rows, columns, grad[..., None]))
    pairs = map_chunks(partial(_differentiate_pair, dtype), "logmatmulexp_grad", dtype, operands)
    sums = []
    for index, x in enumerate(operands[:2]):
        summed_axes = tuple(axis for axis, size in enumerate(x.shape) if size == 1)
        parts = map_chunks(
            operator.itemgetter(index), "part", dtype, [pairs], reduced_axes=summed_axes
        )
        sums.append(sum_to_shape(parts, x.shape))
    return sum_to_shape(sums[0][..., 0, :], a.shape), sum_to_shape(
        sums[1][..., 0, :, :].swapaxes(-1, -2), b.shape
    )


def _differentiate_pair(
    dtype: DType, rows: Array, columns: Array, grad: Array
) -> tuple[Array, Array]:
    backend = get_chunk_backend(rows, columns, grad)
    rows, columns, grad = (
        backend.cast(prepare_chunk(backend, x, dtype), dtype) for x in (rows, columns, grad)
    )
    a, b = rows[..., 0, :], columns[..., 0, :, :].swapaxes(-1, -2)
    grad_a, grad_b = backend.differentiate_product(a, b, grad[..., 0], dtype)
    return grad_a[..., :, None, :], grad_b.swapaxes(-1, -2)[..., None, :, :]
