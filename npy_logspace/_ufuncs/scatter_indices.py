"""Any index of `.at`, as one integer key for each row of updates."""

import copy
import math
from types import EllipsisType
from typing import Any

import numpy as np

from .._arrays.shapes import Array, Shape, check_broadcast


class Updates:
    """The updates ``a[indices] <- b``, for NumPy or CuPy as `xp`.

    Attributes
    ----------
    target : array
        A view of `a`, whose first axes are those that index arrays select from.
    key_shape, row_shape : tuple of int
        The lengths of those axes of `target`, and of the others.
    index_arrays : list of array
        One for each of those axes, in a common shape.
    values : array
        A view of `b`, in that shape followed by `row_shape`.
    trailing_ndim : int
        The number of axes of ``a[indices]`` after those of the index arrays.
    """

    def __init__(self, xp: Any, a: Array, indices: Any, b: Array) -> None:
        self.xp = xp
        items = [_convert_index(xp, x) for x in (indices if type(indices) is tuple else (indices,))]
        _check_index_form(a.shape, items)
        basic_index, arrays, key_axes, positions = _split_index(xp, a.ndim, items)
        view = a[(*basic_index, ...)]
        self.target = xp.moveaxis(view, key_axes, range(len(key_axes))) if any(key_axes) else view
        self.key_shape, self.row_shape = (
            self.target.shape[: len(arrays)],
            self.target.shape[len(arrays) :],
        )
        try:
            shape = np.broadcast_shapes(*(x.shape for x in arrays))
        except ValueError:
            shapes = " ".join(str(x.shape) for x in arrays)
            raise IndexError(f"shape mismatch: the index arrays have the shapes {shapes}") from None
        self.has_negative_index = False
        if math.prod(shape):
            for axis, x, size in zip(key_axes, arrays, self.key_shape, strict=True):
                self.has_negative_index |= _check_range(x, axis, size)
        self.index_arrays = [x if x.shape == shape else xp.broadcast_to(x, shape) for x in arrays]

        # The axes of adjacent index arrays stay where they are, and otherwise they come first.
        is_adjacent = bool(arrays) and positions[-1] - positions[0] + 1 == len(set(positions))
        first = key_axes[0] if is_adjacent else 0
        result_shape = (*self.row_shape[:first], *shape, *self.row_shape[first:])
        if b.shape != result_shape:
            check_broadcast("b", b.shape, result_shape, "the indexed elements")
            b = xp.broadcast_to(b, result_shape)
        self.values = (
            xp.moveaxis(b, range(first, first + len(shape)), range(len(shape))) if first else b
        )
        self.shape: Shape = shape
        self.trailing_ndim = len(self.row_shape) - first

    def select_columns(self, index: tuple[slice, ...]) -> "Updates":
        """Return the updates to a block of each row."""
        block = copy.copy(self)
        block.target, block.values = self.target[..., *index], self.values[..., *index]
        block.row_shape = block.target.shape[len(self.key_shape) :]
        return block

    def get_batch(self, index: Any) -> tuple[Array, Array]:
        """Return the keys and the rows of values for a block of `shape`, both flattened."""
        return self.get_keys(index), self.values[index].reshape(-1, *self.row_shape)

    def get_keys(self, index: Any) -> Array:
        keys: Array = self.xp.zeros((), np.intp)
        for axis, (x, size) in enumerate(zip(self.index_arrays, self.key_shape, strict=True)):
            x = x[index].astype(np.intp, copy=False)
            x = self.xp.where(x < 0, x + size, x) if self.has_negative_index else x
            keys = keys * size + x if axis else x
        return self.xp.ravel(keys)

    def get_target_index(self, keys: Array) -> tuple[Any, ...]:
        if len(self.key_shape) < 2:
            return (keys,) if self.key_shape else (None,)
        return tuple(self.xp.unravel_index(keys, self.key_shape))


def _convert_index(xp: Any, item: Any) -> Any:
    if item is None or isinstance(item, slice | EllipsisType):
        return item
    array = np.require(np.asarray(item), requirements="A") if xp is np else xp.asarray(item)
    return array.astype(np.intp) if not array.size and not hasattr(item, "dtype") else array


def _check_index_form(shape: Shape, items: list[Any]) -> None:
    counts = [_count_axes(item) for item in items]
    if sum(counts) > len(shape):
        raise IndexError(
            f"too many indices: `a` has {len(shape)} dimensions, but {sum(counts)} were indexed"
        )
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis")
    axis = 0
    for item, count in zip(items, counts, strict=True):
        kind = item.dtype.kind if hasattr(item, "dtype") else "i"
        if kind not in "biu":
            raise IndexError(
                f"`indices` must hold integers or booleans, but has dtype {item.dtype}"
            )
        if kind == "b" and item.shape != shape[axis : axis + count]:
            raise IndexError(
                f"a boolean index has shape {item.shape}, but the axes that it indexes have "
                f"shape {shape[axis : axis + count]}"
            )
        axis += len(shape) - sum(counts) if item is ... else count


def _count_axes(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return int(item.ndim) if hasattr(item, "dtype") and item.dtype.kind == "b" else 1


def _split_index(
    xp: Any, ndim: int, items: list[Any]
) -> tuple[list[Any], list[Array], list[int], list[int]]:
    """Return the basic index, the index arrays, their axes after it, and their positions."""
    basic_index: list[Any] = []
    arrays, axes, positions = [], [], []
    for position, item in enumerate(items):
        if item is ...:
            basic_index += [slice(None)] * (ndim - sum(map(_count_axes, items)))
        elif not hasattr(item, "dtype"):
            basic_index.append(item)
        else:
            is_boolean = item.dtype.kind == "b"
            for array in xp.atleast_1d(item).nonzero() if is_boolean else [item]:
                arrays.append(array)
                axes.append(len(basic_index))
                positions.append(position)
                basic_index.append(None if is_boolean and not item.ndim else slice(None))
    return basic_index, arrays, axes, positions


def _check_range(indices: Array, axis: int, size: int) -> bool:
    """Return whether any index is negative."""
    if indices.dtype == np.intp and int(indices.view(np.uintp).max()) < size:
        return False
    smallest, largest = int(indices.min()), int(indices.max())
    if smallest < -size or largest >= size:
        index = largest if largest >= size else smallest
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")
    return smallest < 0
