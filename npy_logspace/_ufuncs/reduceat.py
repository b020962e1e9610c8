"""`.reduceat` of `logaddexp` and `logsubexp`."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays import containers
from .._arrays.containers import DISPATCHED_LIBRARIES, get_library
from .._arrays.dtypes import FLOAT32, FLOAT64, FLOATING_DTYPE_SET, INTP, DType, get_compute_dtype
from .._arrays.shapes import Array, slice_axis, unwrap_out
from .._backends import NUMPY
from .._dispatch.operands import Operands
from .._dispatch.output import Output
from .._npy_logspace import run
from .definitions import logaddexp, logsubexp
from .protocol import get_single_axis, omit_defaults, should_defer, wrap_result
from .reductions import REDUCE_SCHEMAS

# NumPy calls the loop once for each segment of each row, which is the faster way for this many.
_MAX_SEGMENTS_FOR_NUMPY = {logaddexp: 6, logsubexp: 100}


def reduceat(
    ufunc: np.ufunc, /, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    """`numpy.ufunc.reduceat`, as accurate as `logsumexp`.

    `logsubexp` subtracts the sum of each segment's later terms from its first term.

    Examples
    --------
    >>> ls.logaddexp.reduceat(np.zeros(5), [0, 1, 3])
    array([0.        , 0.69314718, 0.69314718])
    """
    if dtype is out is None and (result := _try_fast_path(ufunc, array, indices, axis)) is not None:
        return result
    out, schema = unwrap_out(out), REDUCE_SCHEMAS[ufunc]
    containers.reject_xarray(array, "array", "reduceat")
    is_deferred = should_defer(array=array, indices=indices, out=out)
    if is_deferred or not DISPATCHED_LIBRARIES.isdisjoint(map(get_library, (array, out))):
        return np.ufunc.reduceat(ufunc, array, indices, **omit_defaults(axis, dtype, out))
    operands = Operands(schema, schema.inputs, (array,), None, None if out is ... else out)
    if operands.backend is not NUMPY:
        raise TypeError("`array` holds Dask or GPU arrays, which reduceat does not support")
    starts, shape = _convert_starts(indices), operands.arrays[0].shape
    output = Output(NUMPY, operands.dtype, dtype)
    axis = normalize_axis_index(get_single_axis(axis, len(shape), "reduceat"), len(shape))
    if operands.out is not None:
        output.set_out(operands.out, (*shape[:axis], starts.size, *shape[axis + 1 :]))
    dtype = operands.get_kernel_dtype(output.dtype)
    (x,) = operands.prepare_inputs(dtype, (-math.inf,))
    if ufunc is logsubexp:
        operands.check_real(dtype)
        result = _subtract_segments(NUMPY.cast(x, get_compute_dtype(dtype)), starts, axis)
    else:
        target = output.get_direct_output(dtype, [x], can_be_input=False)
        result = _sum_segments(x, dtype, starts, axis, target)
    return wrap_result(array, output.finalize_result(result), out)


def _try_fast_path(ufunc: np.ufunc, x: Any, indices: Any, axis: Any) -> Any:
    if type(indices) is list and {*map(type, indices)} == {int}:
        indices = np.asarray(indices)
    is_plain = (
        type(x) is type(indices) is np.ndarray and indices.dtype is INTP and indices.ndim == 1
    )
    if not (is_plain and type(axis) is int and -x.ndim <= axis < x.ndim and x.flags.aligned):
        return None
    is_short = x.ndim == 1 and indices.size <= _MAX_SEGMENTS_FOR_NUMPY[ufunc]
    if is_short and x.dtype in (FLOAT64, FLOAT32):
        return np.ufunc.reduceat(ufunc, x, indices, axis)
    if ufunc is logaddexp and x.dtype in FLOATING_DTYPE_SET:
        return _sum_segments(x, x.dtype, indices.copy(), axis % x.ndim)
    return None


def _sum_segments(x: Array, dtype: DType, starts: Array, axis: int, out: Any = None) -> Array:
    """`starts` must be a copy, which no other thread can change after it has been checked."""
    options = None, True, False, False, "logaddexp.reduceat", "whole", None, None
    return run("logsumexp", dtype, (x, out), (axis,), *options, (starts, None, 1))[0]


def _convert_starts(indices: Any) -> Array:
    """As in NumPy, an array must cast safely to intp, but a list may hold any numbers."""
    if hasattr(indices, "__array__") and containers.is_container(indices):
        indices, _ = containers.convert_container(indices, "indices")
        indices = indices.compute() if get_library(indices) == "dask" else indices
        containers.reject_masked_indices(indices)
    if np.ndim(indices) != 1:
        raise ValueError(f"`indices` must have one dimension, but has shape {np.shape(indices)}")
    if isinstance(indices, np.ndarray) and not np.can_cast(indices.dtype, INTP):
        raise TypeError(f"`indices` has dtype {indices.dtype}, which does not cast safely to intp")
    return np.array(indices, INTP)


def _subtract_segments(x: Array, starts: Array, axis: int) -> Array:
    """Return `logsubexp.reduceat` of a NumPy array in float32 or wider."""
    length = x.shape[axis]
    if (invalid := starts[(starts < 0) | (starts >= length)]).size:
        raise IndexError(f"index {invalid[0]} out-of-bounds in logsubexp.reduceat [0, {length})")
    first = slice_axis(x, axis, starts)
    if not starts.size:
        return first
    # The segments at even indices of `bounds` hold the later terms, if there are any.
    stops = np.append(starts[1:], length)
    bounds = np.stack([np.minimum(starts + 1, length - 1), stops], 1).ravel()[:-1].copy()
    sums = slice_axis(_sum_segments(x, x.dtype, bounds, axis), axis, slice(None, None, 2))
    has_later_terms = (starts + 1 < stops).reshape((-1,) + (1,) * (x.ndim - axis - 1))
    return NUMPY.run("logsubexp", x.dtype, (first, sums, first), (), has_later_terms)[0]
