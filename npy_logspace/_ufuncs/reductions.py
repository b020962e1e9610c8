"""`.reduce` and `.accumulate` of `logaddexp` and `logsubexp`, computed from log sums."""

import math
from functools import partial
from typing import Any

import numpy as np

from .._adapters.pandas import attach_labels
from .._arrays.containers import convert_container, get_library, is_masked
from .._arrays.dtypes import FLOAT32, FLOAT64, DType, get_compute_dtype
from .._arrays.shapes import Array, Shape, drop_axes, get_scan_axis, unwrap_out
from .._backends import Backend
from .._dispatch import schemas
from .._dispatch.generic import KernelCall, prepare_reduction
from .._dispatch.row_blocks import has_many_rows, reduce_in_blocks
from .definitions import logaddexp, logsubexp
from .differences import split_first_step, subtract_running_sum
from .protocol import NO_VALUE, get_single_axis, omit_defaults, should_defer, wrap_result

REDUCE_SCHEMAS = {logaddexp: schemas.LOGADDEXP_REDUCE, logsubexp: schemas.LOGSUBEXP_REDUCE}
ACCUMULATE_SCHEMAS = {
    logaddexp: schemas.LOGADDEXP_ACCUMULATE,
    logsubexp: schemas.LOGSUBEXP_ACCUMULATE,
}


def reduce(
    ufunc: np.ufunc,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Any = True,
    *,
    dim: Any = None,
) -> Any:
    """`numpy.ufunc.reduce`, computed by `logsumexp`. xarray input may give `dim` for `axis`.

    `logsubexp` subtracts the sum of the later terms from the first term, or from `initial`.

    Examples
    --------
    >>> ls.logaddexp.reduce(np.zeros((4, 2)))
    array([1.38629436, 1.38629436])
    >>> np.exp(ls.logsubexp.reduce(np.log([10, 1, 2]))).round(6)
    np.float64(7.0)
    """
    is_simple = type(initial) in (float, int) and type(axis) is int and dtype is out is None
    is_float_array = is_simple and type(array) is np.ndarray and array.dtype in (FLOAT64, FLOAT32)
    if is_float_array and type(where) in (bool, np.ndarray):  # two calls of the fast path
        total = logaddexp.reduce(array, axis, keepdims=keepdims, where=where)
        return ufunc(initial, total, total if type(total) is np.ndarray else None)
    out = unwrap_out(out)
    if should_defer(array=array, out=out, where=where):
        options = omit_defaults(axis, dtype, out, keepdims, initial, where)
        return np.ufunc.reduce(ufunc, array, **options)
    call = prepare_reduction(
        REDUCE_SCHEMAS[ufunc], (array,), axis, where, None if out is ... else out
    )
    if ufunc is logsubexp and len(call.axes) > 1:
        raise ValueError(f"logsubexp is not reorderable, so `axis` must be one axis, not {axis}")
    has_initial = initial is not NO_VALUE and initial is not None
    has_identity = ufunc is logaddexp and initial is NO_VALUE
    may_be_empty = where is not True or 0 in [call.shape[axis] for axis in call.axes]
    if may_be_empty and not (has_initial or has_identity):
        raise ValueError(
            f"this {ufunc.__name__} reduction has no identity, so `initial` is required with "
            "`where` or an axis of length 0"
        )
    if ufunc is logaddexp and not has_initial:
        return wrap_result(array, call.run(keepdims=keepdims, dtype=dtype), out)

    output = call.make_output(keepdims, dtype)
    if ufunc is logsubexp:
        call.check_real(output.dtype)
    if not has_initial and not call.axes:
        return wrap_result(array, call.run(dtype=dtype), out)
    dtype = get_compute_dtype(call.dtype, output.dtype)
    first = _convert_initial(initial, dtype) if has_initial else None
    compute_block = partial(_combine_with_sum, ufunc, call.backend, call.axes, dtype, first)
    if has_many_rows(call):
        return wrap_result(array, reduce_in_blocks(compute_block, call, keepdims, output), out)
    y = compute_block(call.arrays[0], call.where)
    y = y if keepdims else drop_axes(y, call.axes)
    return wrap_result(array, output.finalize_result(y), out)


def _convert_initial(initial: Any, dtype: DType) -> Array:
    array, _ = convert_container(initial, "initial")
    if array.ndim:
        raise ValueError(f"`initial` must be a scalar, but has shape {array.shape}")
    if is_masked(array):
        initial = -math.inf if array.mask else array.data
    return np.asarray(dtype.type(initial))


def _combine_with_sum(
    ufunc: np.ufunc,
    backend: Backend,
    axes: Shape,
    dtype: DType,
    first: Array | None,
    x: Array,
    where: Array | None,
) -> Array:
    """Return ``ufunc(first, logsumexp(x))`` with `axes` kept, taking `first` from `x` if None."""
    if first is None:
        first, x = split_first_step(x, axes[0])
        if where is not None and where.ndim:  # from a mask, which has the shape of `x`
            has_first, where = split_first_step(where, axes[0])
            first = backend.fill_masked(first, ~has_first, -math.inf)
    first, x = backend.prepare_input(first, dtype), backend.prepare_input(x, dtype)
    (total,) = backend.run("logsumexp", dtype, (x, None), axes, where, True)
    return backend.run(ufunc.__name__, dtype, (first, total, None if backend.is_lazy else total))[0]


def accumulate(
    ufunc: np.ufunc,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    *,
    dim: Any = None,
) -> Any:
    """`numpy.ufunc.accumulate`, computed by `logcumsumexp`. xarray input may give `dim` for `axis`.

    `logsubexp` subtracts the running sum of the later terms from the first term.

    Examples
    --------
    >>> ls.logaddexp.accumulate([0.0, 0.0])
    array([0.        , 0.69314718])
    >>> np.exp(ls.logsubexp.accumulate(np.log([10, 1, 2])))
    array([10.,  9.,  7.])
    """
    out = unwrap_out(out)
    if should_defer(array=array, out=out):
        return np.ufunc.accumulate(ufunc, array, **omit_defaults(axis, dtype, out))
    call = KernelCall(ACCUMULATE_SCHEMAS[ufunc], (array,), None, None if out is ... else out)
    ndim = len(call.shape)
    call.set_axes((get_scan_axis(get_single_axis(axis, ndim, "accumulate"), ndim),))
    call.skip_masked_steps(should_mask_results=True)
    run_kernel = partial(_run_differences, call) if ufunc is logsubexp else None
    result = call.run(dtype=dtype, run_kernel=run_kernel)
    if out is None and get_library(array) == "pandas":
        result = attach_labels(array, result)
    return wrap_result(array, result, out)


def _run_differences(call: KernelCall, kernel: str, dtype: DType, operands: Any, *_: Any) -> Any:
    """`Backend.run` for `logsubexp.accumulate`."""
    call.check_real(dtype)
    return (subtract_running_sum(call.backend, call.axes[0], dtype, *operands),)
