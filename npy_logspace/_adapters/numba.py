"""Makes the functions callable from Numba, which calls `register` through its entry point."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import infer, infer_global, make_overload_template
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic, register_jitable
from numba.np.numpy_support import as_dtype, from_dtype
from numpy.exceptions import AxisError

from .. import _functions, _ufuncs
from .._npy_logspace import get_c_function_address

Function = Callable[..., Any]

_SYMBOL_PREFIX = "npy_logspace_call_"
_ALL_AXES = -1
_JIT_OPTIONS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def register() -> None:
    """Register each function's C symbol and its overload."""
    for ufunc in (_ufuncs.logaddexp, _ufuncs.logsubexp, _ufuncs.log1mexp):
        inputs = ["x"] if ufunc.nin == 1 else ["x1", "x2"]
        parameters = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in inputs]
        out = Parameter("out", Parameter.POSITIONAL_OR_KEYWORD, default=None)
        _register_overload(ufunc, Signature([*parameters, out]), inputs, _implement_ufunc)
    function: Function = _functions.logsumexp
    _register_overload(function, signature(function), ["a", "axis"], _implement_logsumexp)
    for function in (_functions.logcumsumexp, _functions.softmax, _functions.log_softmax):
        _register_overload(function, signature(function), ["x", "axis"], _implement_step_outputs)


def _register_overload(
    function: Function, parameters: Signature, supported: Sequence[str], implement: Function
) -> None:
    name = function.__name__
    # Unlike an address, a symbol is valid in another process, so `cache=True` can store the call.
    binding.add_symbol(_SYMBOL_PREFIX + name, get_c_function_address(name))

    def select_implementation(*args: Any, **kwargs: Any) -> Any:
        for parameter in [*list(parameters.parameters)[: len(args)], *kwargs]:
            if parameter not in supported:
                raise TypingError(f"{name}: `{parameter}` is not supported in Numba")
        return implement(name, **parameters.bind(*args, **kwargs).arguments)

    # `overload(function)` would make a ufunc the template's key. Numba then rewrites a call on
    # arrays to a loop of calls on scalars, which use only one SIMD lane.
    select_implementation.__name__ = select_implementation.__qualname__ = name
    template = make_overload_template(
        select_implementation, select_implementation, _JIT_OPTIONS, strict=False, inline="never"
    )
    infer(template)
    infer_global(function, types.Function(template))


def _implement_ufunc(name: str, **inputs: Any) -> Function:
    dtypes = [x.dtype if isinstance(x, types.Array) else x for x in inputs.values()]
    for (parameter, x), dtype in zip(inputs.items(), dtypes, strict=True):
        if not isinstance(dtype, types.Float | types.Integer | types.Boolean):
            raise TypingError(f"{name}: `{parameter}` is {x}, expected a real scalar or array")
    dtype = from_dtype(np.result_type(np.float32, *map(as_dtype, dtypes)))
    call = _make_call(name, dtype)
    conversions = [_make_conversion(x, dtype) for x in inputs.values()]
    convert_first, convert_last = conversions[0], conversions[-1]

    if not any(isinstance(x, types.Array) and x.ndim for x in inputs.values()):
        if len(inputs) == 1:
            return lambda x: call((convert_first(x),), None, 0)
        return lambda x1, x2: call((convert_first(x1), convert_last(x2)), None, 0)
    if len(inputs) == 1:
        return lambda x: call((convert_first(x),), np.empty_like(x, dtype), 0)

    def call_with_broadcasting(x1: Any, x2: Any) -> Any:
        y = np.empty(np.broadcast_shapes(np.shape(x1), np.shape(x2)), dtype)
        return call((convert_first(x1), convert_last(x2)), y, 0)

    return call_with_broadcasting


def _make_conversion(x_type: Any, dtype: Any) -> Any:
    """Return a jittable function that converts a value of `x_type` to `dtype`."""
    if not isinstance(x_type, types.Array):
        return dtype
    return register_jitable(lambda x: np.asarray(x, dtype))


def _implement_logsumexp(name: str, a: Any, axis: Any = None) -> Function:
    call, ndim = _make_call(name, _check_array(name, "a", a)), a.ndim
    if not _has_axis(name, axis):
        return lambda a, axis=None: call((a,), None, _ALL_AXES)
    if ndim == 1:
        return lambda a, axis=None: call((a,), None, _normalize_axis(axis, 1))

    def reduce_axis(a: Any, axis: Any = None) -> Any:
        axis_index, shape = _normalize_axis(axis, ndim), a.shape[1:]
        for d in range(axis_index):
            shape = tuple_setitem(shape, d, a.shape[d])
        return call((a,), np.empty(shape, a.dtype), axis_index)

    return reduce_axis


def _implement_step_outputs(name: str, x: Any, axis: Any = None) -> Function:
    call = _make_call(name, _check_array(name, "x", x))
    if _has_axis(name, axis):
        return lambda x, axis=None: call((x,), np.empty_like(x), _normalize_axis(axis, x.ndim))
    if name == "logcumsumexp" and x.ndim > 1:
        raise TypingError(f"{name}: `axis` is required, because `x` has {x.ndim} dimensions")
    return lambda x, axis=None: call((x,), np.empty_like(x), _ALL_AXES)


def _check_array(name: str, parameter: str, x: Any) -> Any:
    """Return the dtype of the array type `x`."""
    if not (isinstance(x, types.Array) and x.ndim and x.dtype in (types.float32, types.float64)):
        raise TypingError(
            f"{name}: `{parameter}` is {x}, "
            "expected a float32 or float64 array with at least one dimension"
        )
    return x.dtype


def _has_axis(name: str, axis: Any) -> bool:
    if cgutils.is_nonelike(axis):
        return False
    if not isinstance(axis, types.Integer):
        raise TypingError(f"{name}: `axis` is {axis}, expected an integer or None")
    return True


@register_jitable  # type: ignore[untyped-decorator]
def _normalize_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise AxisError(axis, ndim)
    return int(axis) + ndim if axis < 0 else int(axis)


def _make_call(name: str, dtype: Any) -> Any:
    """Return an intrinsic ``call(inputs, y, axis)`` of a function in src/bindings/c_api.c.

    It fills and returns the array `y`, or returns a scalar if `y` is None.
    """

    def generate_call(context: Any, builder: Any, call_signature: Any, args: Any) -> Any:
        (input_types, y_type, axis_type), (inputs, y, axis) = call_signature.args, args
        values = cgutils.unpack_tuple(builder, inputs)
        views = [_make_view(context, builder, *x) for x in zip(input_types, values, strict=True)]
        if y_type == types.none:
            y_type, y = dtype, context.get_constant_undef(dtype)
        views.append(_make_view(context, builder, y_type, y))
        arguments = [
            cgutils.int32_t(as_dtype(dtype).num),
            _store_on_stack(builder, cgutils.pack_array(builder, views)),
            context.cast(builder, axis, axis_type, types.int32),
        ]
        function_type = ir.FunctionType(cgutils.int32_t, [value.type for value in arguments])
        function = cgutils.get_or_insert_function(
            builder.module, function_type, _SYMBOL_PREFIX + name
        )
        status = builder.call(function, arguments)
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
            context.call_conv.return_user_exc(builder, MemoryError, ())
        if y_type == dtype:
            data = builder.extract_value(views[-1], 0)
            return builder.load(builder.bitcast(data, y.type.as_pointer()))
        context.nrt.incref(builder, y_type, y)
        return y

    def get_signature(typing_context: Any, inputs: Any, y: Any, axis: Any) -> Any:
        return (dtype if y == types.none else y)(inputs, y, axis), generate_call

    return intrinsic(get_signature)


def _make_view(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    """Return the `array_view` struct of an array or a scalar."""
    if isinstance(value_type, types.Array):
        array = context.make_array(value_type)(context, builder, value)
        data, ndim = builder.bitcast(array.data, cgutils.voidptr_t), value_type.ndim
        shape, strides = (_store_on_stack(builder, x) for x in (array.shape, array.strides))
    else:
        data, ndim = _store_on_stack(builder, value), 0
        shape = strides = cgutils.voidptr_t(None)
    return cgutils.make_anonymous_struct(builder, [data, cgutils.intp_t(ndim), shape, strides])


def _store_on_stack(builder: Any, value: Any) -> Any:
    return builder.bitcast(cgutils.alloca_once_value(builder, value), cgutils.voidptr_t)
