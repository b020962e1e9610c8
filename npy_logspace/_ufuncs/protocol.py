"""NumPy's conventions for ufunc methods: overrides, `axis` and result wrapping."""

from typing import Any

import numpy as np

from .._arrays import containers
from .._arrays.containers import DISPATCHED_LIBRARIES, get_library, is_masked
from .._npy_logspace import is_builtin_operand

NO_VALUE: Any = np._NoValue
_OPTION_NAMES = ("axis", "dtype", "out", "keepdims", "initial", "where")
_OPTION_DEFAULTS = (0, None, None, False, NO_VALUE, True)


def omit_defaults(*values: Any) -> dict[str, Any]:
    """Name the options of a method. An `__array_ufunc__` may reject those that were not passed."""
    options = zip(_OPTION_NAMES, values, _OPTION_DEFAULTS, strict=False)
    return {name: value for name, value, default in options if value is not default}


def has_unknown_override(value: Any) -> bool:
    """Whether ufunc calls belong to an `__array_ufunc__` that this package has no adapter for."""
    info = containers.get_type_info(type(value))
    return info.overrides_ufuncs and info.library not in ("pandas", *DISPATCHED_LIBRARIES)


def should_defer(**operands: Any) -> bool:
    """Whether a method call belongs to the `__array_ufunc__` of an operand.

    Those of pandas and Polars are bypassed: they reduce the storage of some dtypes, or raise.
    """
    is_deferred = False
    for name, value in operands.items():
        if not is_builtin_operand(value):
            containers.check_metadata(value, name)
            is_deferred |= has_unknown_override(value) and get_library(value) != "polars"
    return is_deferred


def get_single_axis(axis: Any, ndim: int, method: str) -> Any:
    """Return the axis of `accumulate` or `reduceat`, which may be given in a tuple."""
    if not ndim:
        raise TypeError(f"cannot {method} on a scalar")
    axes = tuple(range(ndim)) if axis is None else axis if type(axis) is tuple else (axis,)
    if len(axes) != 1:
        raise ValueError(f"{method} does not allow multiple axes, but `axis` is {axis}")
    return axes[0]


def wrap_result(array: Any, result: Any, out: Any) -> Any:
    """Return `result` as a ufunc does: in the class of `array`, if that has `__array_wrap__`."""
    if (out is not None and out is not ...) or get_library(result) in DISPATCHED_LIBRARIES:
        return result
    wrap = None if type(array) is np.ndarray else getattr(array, "__array_wrap__", None)
    is_reduced_index = get_library(array) == "pandas" and not result.ndim
    if wrap is None or is_masked(array) or is_masked(result) or is_reduced_index:
        return np.asarray(result) if out is ... and isinstance(result, np.generic) else result
    try:
        return wrap(np.asarray(result), None, out is None and not result.ndim)
    except TypeError:  # the older signature, which PyTorch has
        return wrap(np.asarray(result))
