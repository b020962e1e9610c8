"""Repeated `logsubexp`, as the first term minus the log sum of the later terms.

Subtracting one term at a time would round the logarithm at every step. The ufunc's own loop uses
the same formula when NumPy passes it a whole row.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._arrays.dtypes import FLOAT16, FLOAT32, FLOAT64, DType, get_compute_dtype
from .._arrays.shapes import Array, parse_array_and_axis, unwrap_scalar
from .._backends import NUMPY, Backend
from .._backends.numpy.blocks import MIN_BLOCK_SIZE, scan_in_blocks
from .definitions import logsubexp

# NumPy's `accumulate` calls the loop once for each row, which is the faster way for this many.
_MAX_ROWS_FOR_NUMPY = 8


def split_first_step(x: Array, axis: int) -> tuple[Array, Array]:
    leading = (slice(None),) * axis
    return x[(*leading, slice(1))], x[(*leading, slice(1, None))]


def subtract_running_sum(
    backend: Backend, axis: int, dtype: DType, x: Array, out: Array | None = None
) -> Array:
    """Return `logsubexp.accumulate`, in `dtype` or wider. The sums are not rounded to float16."""
    if dtype.itemsize == 2:
        if backend is not NUMPY:
            return subtract_running_sum(backend, axis, get_compute_dtype(dtype), x)
        # In float64, the output that each block continues from adds no error.
        scan = partial(subtract_running_sum, NUMPY, axis, FLOAT64)
        return scan_in_blocks(
            scan, x, axis, FLOAT64, np.empty_like(x, dtype) if out is None else out
        )
    first, later = split_first_step(x, axis)
    if backend.is_lazy:
        (sums,) = backend.run("logcumsumexp", dtype, (later, None), (axis,))
        (differences,) = backend.run("logsubexp", dtype, (first, sums, None))
        return backend.xp.concatenate([backend.cast(first, dtype), differences], axis)
    result = backend.xp.empty_like(x, dtype) if out is None else out
    first_output, sums = split_first_step(result, axis)
    backend.run("logcumsumexp", dtype, (later, sums), (axis,))
    backend.run("logsubexp", dtype, (first, sums, sums))
    first_output[...] = first
    return result


def _reduce(x: Array, axis: int) -> Array:
    if x.ndim == 1:
        return np.ufunc.reduce(logsubexp, x)
    first, later = split_first_step(x, axis)
    (total,) = NUMPY.run("logsumexp", x.dtype, (later, None), (axis,), None, True)
    return logsubexp(first, total, total).squeeze(axis)


def _accumulate(x: Array, axis: int) -> Array:
    if x.size <= _MAX_ROWS_FOR_NUMPY * x.shape[axis]:
        return np.ufunc.accumulate(logsubexp, x, axis)
    return subtract_running_sum(NUMPY, axis, x.dtype, x)


def _try_fast_method(compute: Callable[[Array, int], Array], args: Any, kwargs: Any) -> Any:
    """The fast path of a method's call on a real NumPy array, with no option but `axis`."""
    x, axis = parse_array_and_axis(args, kwargs)
    if x is None or not x.size or not x.flags.aligned:
        return None
    axis = axis % x.ndim if axis else 0
    if x.dtype in (FLOAT64, FLOAT32):
        return compute(x, axis)
    if x.dtype == FLOAT16 and x.size <= MIN_BLOCK_SIZE:
        return unwrap_scalar(NUMPY.round_to_dtype(compute(x.astype(FLOAT64), axis), FLOAT16))
    return None


try_fast_reduce = partial(_try_fast_method, _reduce)
try_fast_accumulate = partial(_try_fast_method, _accumulate)
