"""The decorator that makes a function public, and the dispatch of its calls."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import signature
from typing import Any, ParamSpec

import numpy as np

from .._arrays.containers import convert_container, get_type_info, is_masked
from .._arrays.shapes import unwrap_out
from .._backends import HOST_TYPES, find_libraries, get_backend, load_backend
from .._npy_logspace import is_builtin_operand
from .fast_path import CallHandler, Function, make_fast_path
from .grouped_fast_path import make_grouped_fast_path
from .schema import Schema

_Parameters = ParamSpec("_Parameters")

PUBLIC_FUNCTIONS: dict[Schema, Function] = {}
"""Every function that `implements` has decorated, including the ufuncs' methods."""


def implements(
    schema: Schema, fast_path: CallHandler | None = None
) -> Callable[[Callable[_Parameters, Any]], Callable[_Parameters, Any]]:
    """Return a decorator that registers a function, and puts a fast path and dispatch before it.

    Parameters
    ----------
    schema : Schema
        The function's entry in `schemas.py`.
    fast_path : callable, optional
        For a function that is not just its kernel: this replaces the fast path in C. It takes a
        call's `args` and `kwargs`, and returns the result, or None to decline.
    """

    def decorate(function: Callable[_Parameters, Any]) -> Callable[_Parameters, Any]:
        parameters = signature(function)
        grouped_path = make_grouped_fast_path(schema, parameters)

        def dispatch(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            if (
                grouped_path
                and "groups" in kwargs
                and (y := grouped_path(args, kwargs)) is not None
            ):
                return y
            values = (*args, *kwargs.values()) if kwargs else args
            if "dim" not in kwargs:
                if not (kinds := {*map(type, values)} - HOST_TYPES):
                    return function(*args, **kwargs)
                if get_type_info(kinds.pop()).library == "cupy" and not kinds:
                    return load_backend("cuda").call(schema, function, args, kwargs)
            return _dispatch_containers(schema, function, args, kwargs)

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            result = fast_path and fast_path(args, kwargs)
            return dispatch(args, kwargs) if result is None else result

        public: Function = call
        if schema.variants and fast_path is None:
            public = make_fast_path(schema, parameters, function.__doc__, dispatch)
        else:
            public.__qualname__ = schema.name
        public.__module__ = "npy_logspace"  # where pickle finds it
        PUBLIC_FUNCTIONS[schema] = public
        return public

    return decorate


def _dispatch_containers(
    schema: Schema, function: Function, args: Any, kwargs: dict[str, Any]
) -> Any:
    """Pass a call to the xarray adapter, or to the back end of its arrays."""
    dim, out = kwargs.pop("dim", None), unwrap_out(kwargs.get("out"))
    libraries = find_libraries((*args, *kwargs.values(), out))
    if "xarray" in libraries:
        adapter = import_module(".._adapters.xarray", __package__)
        return adapter.call(schema, function, args, kwargs, dim)
    if dim is not None:
        raise TypeError(f"`dim` is {dim!r}, but no operand is an xarray object; use `axis`")
    if not (libraries or schema.is_ufunc) and _has_one_container(args, kwargs):
        # Its labels have nothing to be compared with, so its values can take the fast path.
        array, _ = convert_container(args[0], schema.inputs[0])
        if not is_masked(array):
            return PUBLIC_FUNCTIONS[schema](np.asarray(array), *args[1:], **kwargs)
    return get_backend(libraries).call(schema, function, args, kwargs)


def _has_one_container(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the first argument is the only container, and is an array with no mask."""
    is_array = bool(args) and type(args[0]) not in HOST_TYPES and hasattr(args[0], "__array__")
    return is_array and not is_masked(args[0]) and is_builtin_operand((*args[1:], *kwargs.values()))
