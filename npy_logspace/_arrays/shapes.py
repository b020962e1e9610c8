"""Rules for axes and shapes."""

import math
import operator
import sys
from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .dtypes import FLOAT64, promote

Array: TypeAlias = Any  # of NumPy, CuPy or Dask
Shape: TypeAlias = tuple[int, ...]
Axis: TypeAlias = SupportsIndex | str | None
Axes: TypeAlias = Axis | Sequence[SupportsIndex | str]
Dim: TypeAlias = Hashable | Sequence[Hashable]

MAX_NDIM = 64
_ALL_AXES = [tuple(range(ndim)) for ndim in range(MAX_NDIM + 1)]


def get_reduced_axes(axis: Any, ndim: int) -> Shape:
    """Return the axes of a reduction. As in NumPy, 0 and -1 are allowed on a scalar."""
    if axis is None:
        return _ALL_AXES[ndim]
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    items = axis if isinstance(axis, (tuple, list)) else (axis,)
    axes = tuple([_normalize_axis(item, ndim or 1) for item in items])
    if len(set(axes)) < len(axes):
        raise ValueError(f"`axis` has a repeated axis: {axis}")
    return axes[:ndim]


def get_scan_axis(axis: Any, ndim: int) -> int:
    if axis is not None:
        return _normalize_axis(axis, ndim)
    if ndim > 1:
        raise ValueError(f"`axis` is required for a scan of an array with {ndim} dimensions")
    return 0


def _normalize_axis(axis: Any, ndim: int) -> int:
    if type(axis) is bool or not hasattr(axis, "__index__") or getattr(axis, "ndim", 0) > 0:
        raise TypeError(f"`axis` must be an integer, not {axis!r}")
    return normalize_axis_index(operator.index(axis), ndim, "axis")


def get_reduced_shape(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    if keepdims:
        return tuple([1 if axis in axes else size for axis, size in enumerate(shape)])
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def can_broadcast(shape: Shape, target: Shape) -> bool:
    if not shape or shape == target[-len(shape) :]:
        return True
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(size in (1, full) for size, full in pairs)


def check_broadcast(name: str, shape: Shape, target: Shape, target_name: str) -> None:
    if not can_broadcast(shape, target):
        raise ValueError(
            f"`{name}` has shape {shape}, which does not broadcast to {target}, "
            f"the shape of {target_name}"
        )


def broadcast_shapes(names: Sequence[str], first: Shape, second: Shape) -> Shape:
    """Return the common shape of two operands. NumPy's function is limited to 32 dimensions."""
    if not second or second == first[-len(second) :]:
        return first
    pairs = zip_longest(first[::-1], second[::-1], fillvalue=1)
    shape = tuple([other if size == 1 else size for size, other in pairs])[::-1]
    if not can_broadcast(second, shape):
        raise ValueError(
            f"`{names[0]}` with shape {first} and `{names[1]}` with shape {second} "
            "do not broadcast together"
        )
    check_term_count(names, shape)
    return shape


def check_term_count(names: Sequence[str], shape: Shape) -> None:
    """Broadcasting can give more terms than the kernels can index."""
    if (math.prod(shape) or math.prod(filter(None, shape))) > sys.maxsize:
        raise ValueError(
            f"the terms of `{names[0]}` and `{names[1]}` have shape {shape}, "
            f"whose size exceeds {sys.maxsize}"
        )


def slice_axis(array: Array, axis: int, index: Any) -> Array:
    return array[(slice(None),) * axis + (index,)]


def drop_axes(array: Array, axes: Shape) -> Array:
    """Take index 0 along `axes`. Unlike `squeeze`, indexing works in every array library."""
    return array[(*[0 if axis in axes else slice(None) for axis in range(array.ndim)], ...)]


def sum_to_shape(gradient: Array, shape: Shape) -> Array:
    """Sum the gradient of a broadcast input over the axes that broadcasting expanded."""
    if gradient.shape == shape:
        return gradient
    new_axes = tuple(range(gradient.ndim - len(shape)))
    axes = tuple([axis for axis, size in enumerate((1,) * len(new_axes) + shape) if size == 1])
    total = gradient.sum(axes, dtype=promote(gradient.dtype, FLOAT64), keepdims=True)
    return drop_axes(total, new_axes)


def expand_to_ndim(array: Array, ndim: int) -> Array:
    """Prepend axes of length 1, as broadcasting does."""
    return array[(None,) * (ndim - array.ndim)] if array.ndim < ndim else array


def unwrap_scalar(result: Array) -> Array:
    """Return a NumPy scalar in place of a 0-d NumPy array."""
    return result[()] if type(result) is np.ndarray and not result.ndim else result


def unwrap_out(out: Any) -> Any:
    """A ufunc's `out` may be in a tuple."""
    return out[0] if type(out) is tuple and len(out) == 1 else out


def parse_array_and_axis(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, int | None]:
    """Return the arguments of ``f(x)`` or ``f(x, axis)``, for an array or a list of floats.

    For any other call, return None for both. This serves the fast paths that are in Python.
    """
    axis = args[1] if len(args) == 2 else kwargs.get("axis")
    x = args[0] if args and len(args) + len(kwargs) == 1 + (axis is not None) else None
    x = np.asarray(x) if type(x) is list and {*map(type, x)} == {float} else x
    if type(x) is np.ndarray and (
        x.ndim if axis is None else type(axis) is int and -x.ndim <= axis < x.ndim
    ):
        return x, axis
    return None, None
