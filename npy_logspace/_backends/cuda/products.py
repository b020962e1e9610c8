"""Matrix products in log space on a GPU, with no synchronisation with the host."""

import math
from typing import Any

import cupy
import numpy as np

from .launch import broadcast_shapes, is_capturing, run_kernel

# With fewer rows or columns the product driver's squares are mostly empty, and with fewer entries
# there are too few squares to fill a device.
MIN_SQUARE_SIZE, MIN_ENTRY_COUNT = 8, 1 << 14
# The product driver takes about as long for this many terms as the five launches around cuBLAS.
MIN_BLAS_TERM_COUNT = 1 << 26
# cuBLAS may sum sequentially, so its error grows with the inner length of a call. So does that of
# adding the calls' results, unless all but a few are added pairwise.
MAX_BLAS_INNER_LENGTH, MAX_SEQUENTIAL_CALLS = 1024, 4


def multiply_matrices(a: Any, b: Any) -> Any:
    """Return ``log(exp(a) @ exp(b))`` for operands with two dimensions or more, in C order."""
    (row_count, inner_length), column_count = a.shape[-2:], b.shape[-1]
    shape = (*broadcast_shapes([a.shape[:-2], b.shape[:-2]]), row_count, column_count)
    entry_count = math.prod(shape)
    has_squares = min(row_count, column_count) >= MIN_SQUARE_SIZE and entry_count >= MIN_ENTRY_COUNT
    # CuPy refuses to call cuBLAS during graph capture.
    uses_blas = (
        has_squares and entry_count * inner_length >= MIN_BLAS_TERM_COUNT and not is_capturing()
    )
    y = _multiply_with_blas(a, b, shape) if uses_blas else cupy.empty(shape, a.dtype)
    operands = (a[..., :, None, :], b.swapaxes(-1, -2)[..., None, :, :], y)
    stage = "downsweep" if uses_blas else "whole"
    run_kernel("logdotexp", y.dtype, operands, (len(shape),), stage=stage, is_product=has_squares)
    return y


def multiply_linear(a: Any, b: Any) -> Any:
    """Return ``a @ b``."""
    stack_shape = broadcast_shapes([a.shape[:-2], b.shape[:-2]])
    shape, starts = (
        (*stack_shape, a.shape[-2], b.shape[-1]),
        range(0, a.shape[-1], MAX_BLAS_INNER_LENGTH),
    )
    a, b = (cupy.broadcast_to(x, stack_shape + x.shape[-2:]).copy("C") for x in (a, b))
    return _sum_products(a, b, shape, starts)


def _multiply_with_blas(a: Any, b: Any, shape: tuple[int, ...]) -> Any:
    """Return the product, with NaN where the linear domain may have lost accuracy."""
    dtype = np.dtype("d" if a.dtype.char == "d" else "f")
    a_entries, a_max = _compute_entries(a, a.ndim - 1, shape[:-2], dtype)
    b_entries, b_max = _compute_entries(b, b.ndim - 2, shape[:-2], dtype)
    y = _sum_products(a_entries, b_entries, shape, range(0, a.shape[-1], MAX_BLAS_INNER_LENGTH))
    term_count = cupy.full((), a.shape[-1], dtype)
    return run_kernel("shifted_log", dtype, (y, a_max, b_max, term_count, y))[0]


def _compute_entries(
    x: Any, axis: int, stack_shape: tuple[int, ...], dtype: Any
) -> tuple[Any, ...]:
    """Return the scaled exponentials of one matrix or of the whole stack, and their maxima."""
    if math.prod(x.shape[:-2]) > 1:
        axis += len(stack_shape) + 2 - x.ndim
        x = cupy.broadcast_to(x, stack_shape + x.shape[-2:])
    operands = (x, cupy.empty(x.shape, dtype), None)
    return run_kernel("shifted_exp", dtype, operands, (axis,), keepdims=True)


def _sum_products(a: Any, b: Any, shape: tuple[int, ...], starts: range) -> Any:
    """Return the sum of the products over the inner ranges that begin at `starts`."""
    if len(starts) > MAX_SEQUENTIAL_CALLS:
        y = _sum_products(a, b, shape, starts[: len(starts) // 2])
        y += _sum_products(a, b, shape, starts[len(starts) // 2 :])
        return y
    y = cupy.empty(shape, a.dtype)
    for start in starts:
        inner = slice(start, start + starts.step)
        call_gemm(a[..., inner], b[..., inner, :], y, should_add=start != starts[0])
    return y


def call_gemm(a: Any, b: Any, y: Any, should_add: bool) -> None:
    """Assign or add ``a @ b`` to `y`. Unlike `cupy.matmul`, this never uses TF32."""
    from cupy.cuda import cublas

    def get_matrix_arguments(x: Any) -> tuple[int, int, int]:
        """Return the address, and the strides in elements between rows and between matrices."""
        matrix_stride = x.strides[-3] if math.prod(x.shape[:-2]) > 1 else 0
        return x.data.ptr, x.strides[-2] // x.itemsize, matrix_stride // x.itemsize

    gemm = cublas.dgemmStridedBatched if y.dtype.char == "d" else cublas.sgemmStridedBatched
    alpha, beta = (np.array(value, y.dtype) for value in (1, should_add))
    (row_count, column_count), batch_count = y.shape[-2:], math.prod(y.shape[:-2])
    # In cuBLAS's column-major order this is the product of the transposes, b' a'.
    gemm(
        cupy.cuda.device.get_cublas_handle(), cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_N,
        column_count, row_count, a.shape[-1], alpha.ctypes.data, *get_matrix_arguments(b),
        *get_matrix_arguments(a), beta.ctypes.data, *get_matrix_arguments(y), batch_count,
    )  # fmt: skip
