"""log_linear_recurrence and its gradient."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._arrays.dtypes import FLOAT32, FLOAT64, DType, get_compute_dtype
from .._arrays.shapes import (
    Array,
    Axis,
    Dim,
    Shape,
    expand_to_ndim,
    get_reduced_shape,
    parse_array_and_axis,
    slice_axis,
    sum_to_shape,
)
from .._backends import NUMPY
from .._dispatch import schemas
from .._dispatch.generic import KernelCall, prepare_scan
from .._dispatch.grouped_fast_path import is_like
from .._dispatch.public import implements


@implements(schemas.LOG_LINEAR_RECURRENCE)
def log_linear_recurrence(
    log_a: ArrayLike,
    log_b: ArrayLike,
    axis: Axis = None,
    *,
    initial: ArrayLike = -math.inf,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """The recurrence ``h = a h + b`` in logarithms.

    That is, ``y[t] = logaddexp(log_a[t] + y[t-1], log_b[t])``.

    Parameters
    ----------
    log_a, log_b : array_like
        Real logarithms of the factors and the terms, which broadcast together.
        A `log_a` of -inf resets the state, even from NaN. Masked steps are skipped.
    axis : int, optional
        The axis to scan along. Required above one dimension.
    initial : array_like, optional
        ``y[-1]``. It broadcasts to the shape of the result without `axis`.
    reverse, dtype, out, dim
        As for `logcumsumexp`.

    Examples
    --------
    >>> np.exp(ls.log_linear_recurrence(np.log(0.5), np.zeros(3)))
    array([1.  , 1.5 , 1.75])
    >>> ls.log_linear_recurrence([-3000.0, 3001.0], -np.inf, initial=0.0)
    array([-3.e+03,  1.e+00])
    """
    call = prepare_scan(schemas.LOG_LINEAR_RECURRENCE, (log_a, log_b, initial), axis, out)
    run_kernel = partial(_run_from_initial, call, _is_default(initial))
    return call.run(reverse=reverse, dtype=dtype, run_kernel=run_kernel)


def _try_fast_gradient(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The fast path in C has no `grad_initial`. This one takes three arrays that are alike."""
    x, axis = parse_array_and_axis(args[:1] + args[3:], kwargs)
    if (
        x is None
        or len(args) < 3
        or x.dtype not in (FLOAT32, FLOAT64)
        or (axis is None and x.ndim > 1)
    ):
        return None
    if not all(is_like(other, x) for other in args[:3]):
        return None
    name, axes = schemas.LOG_LINEAR_RECURRENCE_GRAD.name, ((axis or 0) % x.ndim,)
    return *NUMPY.run(name, x.dtype, (*args[:3], None, None), axes), x.dtype.type(0)


@implements(schemas.LOG_LINEAR_RECURRENCE_GRAD, _try_fast_gradient)
def log_linear_recurrence_grad(
    log_a: ArrayLike,
    log_b: ArrayLike,
    grad: ArrayLike,
    axis: Axis = None,
    *,
    initial: ArrayLike = -math.inf,
    reverse: bool = False,
    dim: Dim = None,
) -> Any:
    """Gradient of `log_linear_recurrence`.

    Parameters
    ----------
    log_a, log_b, axis, initial, reverse, dim
        As given to `log_linear_recurrence`.
    grad : array_like
        The gradient of a loss with respect to the forward result, to whose
        shape it broadcasts.

    Returns
    -------
    grad_log_a, grad_log_b, grad_initial : ndarray or scalar
        In the shapes of the inputs, summed over the broadcast axes. Masked
        steps add nothing, and stay masked in a gradient that is not summed.

    Examples
    --------
    >>> ls.log_linear_recurrence_grad([0.0, 0.0], [0.0, -np.inf], [0, 1], initial=0.0)
    (array([0.5, 1. ]), array([0.5, 0. ]), np.float64(0.5))
    """
    inputs = log_a, log_b, initial, grad
    call = prepare_scan(schemas.LOG_LINEAR_RECURRENCE_GRAD, inputs, axis, None)
    mask, call.result_mask = call.result_mask, None
    run_kernel = partial(_run_gradient, call, _is_default(initial), reverse, mask)
    *step_gradients, grad_initial = call.run(reverse=reverse, run_kernel=run_kernel)
    if mask is not None:
        step_gradients = [
            call.backend.attach_mask(x, mask) if x.shape == call.shape else x
            for x in step_gradients
        ]
    return *step_gradients, grad_initial


def _is_default(initial: Any) -> bool:
    return type(initial) is float and initial == -math.inf


def _run_gradient(
    call: KernelCall,
    is_default: bool,
    reverse: bool,
    mask: Array | None,
    kernel: str,
    dtype: DType,
    operands: Any,
    *options: Any,
) -> tuple[Array, ...]:
    """`initial` is only ever added to the first `log_a`, so their gradients are equal."""
    grad_log_a, grad_log_b = _run_from_initial(call, is_default, kernel, dtype, operands, *options)
    shape, (axis,) = call.input_shapes[2], call.axes
    if is_default or not math.prod(call.shape):
        grad_initial = call.backend.cast(np.zeros(shape, float), dtype)
    else:
        first = slice_axis(grad_log_a, axis, slice(-1, None) if reverse else slice(1))
        grad_initial = sum_to_shape(first, operands[2].shape).reshape(shape).copy()
    if mask is not None:  # the kernel read a `log_a` of 0 there, which has a gradient
        grad_log_a = call.backend.fill_masked(grad_log_a, mask, 0)
    return grad_log_a, grad_log_b, grad_initial


def _run_from_initial(
    call: KernelCall,
    is_default: bool,
    kernel: str,
    dtype: DType,
    operands: Any,
    axes: Shape,
    *options: Any,
) -> tuple[Array, ...]:
    """`run`, with `initial` as the third operand. It is the `log_b` of a step before the first."""
    backend, (log_a, log_b, initial, *others) = call.backend, operands
    operands = log_a, log_b, *others
    if is_default or not math.prod(call.shape):
        return backend.run(kernel, dtype, operands, axes, *options)
    zero, initial = (
        backend.cast(np.zeros((), float), dtype),
        expand_to_ndim(initial, len(call.shape)),
    )
    step = (zero, initial, zero)[: len(call.arrays) - 1]  # a gradient also has `grad`
    if backend.is_lazy:
        return _run_with_extra_step(call, step, kernel, dtype, operands, *options)
    (prefix,) = backend.run(kernel, dtype, step, axes, stage="upsweep")
    return backend.run(kernel, dtype, operands, axes, *options, "downsweep", prefix)


def _run_with_extra_step(
    call: KernelCall, step: Any, kernel: str, dtype: DType, operands: Any, *options: Any
) -> tuple[Array, ...]:
    """On Dask the step is one more chunk."""
    backend, (axis,), reverse = call.backend, call.axes, options[2]
    shapes = get_reduced_shape(call.shape, call.axes, True), call.shape

    def prepend_step(first: Array, x: Array) -> Array:
        parts = [
            backend.xp.broadcast_to(backend.cast(part, get_compute_dtype(dtype)), shape)
            for part, shape in zip((first, x), shapes, strict=True)
        ]
        return backend.xp.concatenate(parts[::-1] if reverse else parts, axis)

    extended = [
        None if x is None else prepend_step(step[index], x) for index, x in enumerate(operands)
    ]
    results = backend.run(kernel, dtype, tuple(extended), call.axes, *options)
    return tuple(slice_axis(y, axis, slice(-1) if reverse else slice(1, None)) for y in results)
