"""Matrix products in log space: by BLAS where that is accurate, and else by the fused kernel."""

import numpy as np

from ..._arrays.dtypes import DType, get_compute_dtype
from ..._arrays.shapes import MAX_NDIM, Array, Shape, broadcast_shapes, expand_to_ndim
from ..._npy_logspace import run
from .blocks import get_block, split_into_blocks

# BLAS is faster once each exp serves this many terms, and there are enough to cover its set-up.
MIN_BLAS_REUSE, MIN_BLAS_TERM_COUNT = 6, 25_000
# The exp of a long double is so slow that NumPy's scalar matrix product is faster almost at once.
MIN_LONGDOUBLE_REUSE, MIN_LONGDOUBLE_TERM_COUNT = 2, 500
# Recomputing an entry costs about 8 times its part of a fused product, and 128 of a BLAS one.
MAX_RECOMPUTED_FRACTION, MIN_FRACTION_FOR_EMPTY_SUMS = 1 / 8, 1 / 128
RECOMPUTED_TERMS_PER_CALL = 1 << 16
# A block of `b` that stays in the L2 cache, and a multiple of the lane count for its columns.
COLUMN_BLOCK_BYTES, COLUMN_MULTIPLE = 1 << 18, 64
# BLAS may sum sequentially, so its error grows with the inner length of a call.
MAX_BLAS_INNER_LENGTH = 1024
# Half a second at 17 GFLOPS for BLAS, and at 3.7 ns a term for NumPy's long double loop.
MAX_BLAS_TERMS_PER_CALL, MAX_LONGDOUBLE_TERMS_PER_CALL = 1 << 32, 1 << 27


def multiply_matrices(a: Array, b: Array, dtype: DType) -> Array:
    (row_count, inner_length), column_count = a.shape[-2:], b.shape[-1]
    term_count = max(a.size * column_count, b.size * row_count)
    min_reuse, min_term_count = MIN_BLAS_REUSE, MIN_BLAS_TERM_COUNT
    if dtype.itemsize > 8:
        min_reuse, min_term_count = MIN_LONGDOUBLE_REUSE, MIN_LONGDOUBLE_TERM_COUNT
    exp_count = a.size + b.size + term_count // (inner_length or 1)
    if term_count < max(min_term_count, min_reuse * exp_count):
        return compute_fused_product(a, b, dtype)

    dtype = get_compute_dtype(dtype)
    a_entries, a_max = run("shifted_exp", dtype, (a, None, None), (a.ndim - 1,), None, True)
    b_entries, b_max = run("shifted_exp", dtype, (b, None, None), (b.ndim - 2,), None, True)
    y = multiply_linear(a_entries, b_entries)
    del a_entries, b_entries
    run("shifted_log", dtype, (y, a_max, b_max, np.array(inner_length, dtype), y))

    is_inaccurate = np.isnan(y)
    count = np.count_nonzero(is_inaccurate)
    if not count:
        return y
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    if count > MIN_FRACTION_FOR_EMPTY_SUMS * y.size and a.max() < np.inf and b.max() < np.inf:
        count -= _fill_empty_sums(y, is_inaccurate, a > -np.inf, b > -np.inf)
    if count > MAX_RECOMPUTED_FRACTION * y.size:
        _recompute_all(y, a, b)
    elif count:
        _recompute_entries(y, np.flatnonzero(is_inaccurate), a, np.ascontiguousarray(b.mT))
    return y


def compute_fused_product(a: Array, b: Array, dtype: DType) -> Array:
    """Return the product in C order, from the kernel logdotexp on broadcast rows and columns."""
    result = y = np.empty(_get_product_shape(a, b), dtype)
    if y.ndim == MAX_NDIM:  # NumPy has no room for another axis, but most of these have length 1
        unit_axes = tuple(axis for axis, size in enumerate(y.shape[:-2]) if size == 1)
        a, b, y = (expand_to_ndim(x, MAX_NDIM).squeeze(unit_axes) for x in (a, b, y))
    _compute_dot_products(a[..., :, None, :], b.mT[..., None, :, :], y)
    return result


def _compute_dot_products(a: Array, b: Array, y: Array) -> Array:
    return run(
        "logdotexp", y.dtype, (a, b, y), (y.ndim,), None, False, False, False, "logmatmulexp"
    )[0]


def _get_product_shape(a: Array, b: Array) -> Shape:
    stack = broadcast_shapes("ab", a.shape[:-2], b.shape[:-2]) if b.ndim > 2 else a.shape[:-2]
    return (*stack, a.shape[-2], b.shape[-1])


@np.errstate(all="ignore")  # Accelerate sets spurious floating-point exceptions
def multiply_linear(a: Array, b: Array) -> Array:
    """Return ``a @ b`` in C order, from calls of bounded duration."""
    y = np.empty(_get_product_shape(a, b), a.dtype)
    max_term_count = MAX_LONGDOUBLE_TERMS_PER_CALL if a.itemsize > 8 else MAX_BLAS_TERMS_PER_CALL
    max_size = max_term_count // min(a.shape[-1], MAX_BLAS_INNER_LENGTH)
    if y.size <= max_size:
        return _sum_products_pairwise(a, b, y)
    # These strides split the stack first, and then keep the blocks square, which suits BLAS.
    strides = (y.size,) * (y.ndim - 2) + (1, 1)
    for *stack, rows, columns in split_into_blocks(y.shape, strides, max_size):
        a_block = get_block(a, (*stack, rows, slice(None)))
        b_block = get_block(b, (*stack, slice(None), columns))
        _sum_products_pairwise(a_block, b_block, y[*stack, rows, columns])
    return y


def _sum_products_pairwise(a: Array, b: Array, out: Array | None) -> Array:
    """Return ``a @ b`` as a pairwise sum of products with a bounded inner length."""
    block_count = -(-a.shape[-1] // MAX_BLAS_INNER_LENGTH)
    if block_count > 1:
        middle = a.shape[-1] * (block_count // 2) // block_count
        y = _sum_products_pairwise(a[..., :middle], b[..., :middle, :], out)
        y += _sum_products_pairwise(a[..., middle:], b[..., middle:, :], None)
        return y
    if a.itemsize <= 8 or max(a.ndim, b.ndim) == MAX_NDIM:
        return np.matmul(a, b, out)
    # BLAS has no long doubles. `np.matmul` then sums in memory, but `np.vecdot` in a register.
    columns = np.ascontiguousarray(b.mT)
    return np.vecdot(np.ascontiguousarray(a)[..., :, None, :], columns[..., None, :, :], out)


def _fill_empty_sums(y: Array, is_inaccurate: Array, a_has_term: Array, b_has_term: Array) -> int:
    """Banded and triangular matrices leave many sums with no term, which another product finds."""
    if a_has_term.all() and b_has_term.all():
        return 0
    is_empty = multiply_linear(a_has_term.astype(np.float32), b_has_term.astype(np.float32)) == 0
    np.copyto(y, -np.inf, where=is_empty)
    is_inaccurate &= ~is_empty
    return int(np.count_nonzero(is_empty))


def _recompute_all(y: Array, a: Array, b: Array) -> None:
    """Every row of `a` reads all of `b`, so that is taken in blocks that stay in the cache."""
    multiple_bytes = b.shape[-2] * b.itemsize * COLUMN_MULTIPLE
    width = max(1, COLUMN_BLOCK_BYTES // multiple_bytes) * COLUMN_MULTIPLE
    for start in range(0, b.shape[-1], width):
        block = np.ascontiguousarray(b[..., start : start + width])
        y[..., start : start + width] = compute_fused_product(a, block, y.dtype)


def _recompute_entries(y: Array, flat_indices: Array, rows: Array, columns: Array) -> None:
    rows, columns = (np.broadcast_to(x, y.shape[:-2] + x.shape[-2:]) for x in (rows, columns))
    batch_size = max(1, RECOMPUTED_TERMS_PER_CALL // rows.shape[-1])
    for start in range(0, flat_indices.size, batch_size):
        *stack, i, j = index = np.unravel_index(flat_indices[start : start + batch_size], y.shape)
        entries = np.empty(i.size, y.dtype)
        y[index] = _compute_dot_products(rows[*stack, i], columns[*stack, j], entries)
