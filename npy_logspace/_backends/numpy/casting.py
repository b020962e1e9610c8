"""NumPy views whose elements overlap, such as sliding windows, and their dtype conversion."""

import math
from collections.abc import Callable

from numpy.lib.stride_tricks import as_strided

from ..._arrays.dtypes import DType
from ..._arrays.shapes import Array
from .blocks import copy_in_blocks


def cast_view(array: Array, dtype: DType) -> Array:
    """Return a copy of `array` in `dtype`, in which elements that shared memory still do."""
    storage, make_view = find_shared_storage(array)
    return make_view(copy_in_blocks(storage, dtype))


def find_shared_storage(array: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Return a view of `array` in which no elements overlap, or `array` itself if none do.

    The second result takes an array in the shape of that view, and views it as `array` does.
    """
    shape, strides, storage_axes = (
        ([array.size], [], {}) if array.flags.forc else _get_storage_layout(array)
    )
    if math.prod(shape) >= array.size:
        return array, lambda storage: storage
    ascending = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in array.strides)

    def make_view(storage: Array) -> Array:
        new_strides = [0] * array.ndim
        for axis, storage_axis in storage_axes.items():
            step = abs(array.strides[axis]) // strides[storage_axis]
            new_strides[axis] = step * storage.strides[storage_axis]
        return as_strided(storage, array.shape, new_strides)[ascending]

    return as_strided(array[ascending], shape, strides), make_view


def _get_storage_layout(array: Array) -> tuple[list[int], list[int], dict[int, int]]:
    """Return the shape and strides of a view that covers `array` with overlapping axes merged.

    The third result maps each axis of `array`, unless it is broadcast, to an axis of that view.
    """
    extents: list[int] = []  # in bytes, from the first element to the last
    strides: list[int] = []
    storage_axes = {}
    for stride, axis in sorted((abs(stride), axis) for axis, stride in enumerate(array.strides)):
        if stride == 0 or array.shape[axis] == 1:
            continue
        if not extents or stride > extents[-1]:
            extents.append(0)
            strides.append(stride)
        extents[-1] += stride * (array.shape[axis] - 1)
        strides[-1] = math.gcd(strides[-1], stride)
        storage_axes[axis] = len(strides) - 1
    shape = [extent // stride + 1 for extent, stride in zip(extents, strides, strict=True)]
    return shape, strides, storage_axes
