"""The `.at` method of the ufuncs, and the checks of its arguments."""

import math
from typing import Any

import numpy as np

from .._arrays import containers
from .._arrays.containers import DISPATCHED_LIBRARIES, convert_container, get_library, is_container
from .._arrays.dtypes import (
    FLOAT32,
    FLOAT64,
    FLOATING_DTYPE_SET,
    INTP,
    can_represent,
    check_numeric,
    is_floating,
    promote,
)
from .._arrays.labels import INDEX, Labels, merge_labels
from .._arrays.shapes import Array
from .._backends import NUMPY
from .._backends.numpy.casting import find_shared_storage
from .._npy_logspace import is_builtin_operand
from .definitions import logaddexp
from .protocol import should_defer
from .scatter import add_updates
from .scatter_indices import Updates

# NumPy's method and our indexed loop are faster than streaming, for up to this many updates.
_MAX_UPDATES_FOR_NUMPY = 1 << 15


def at(ufunc: np.ufunc, a: Any, indices: Any, /, *values: Any) -> None:
    """`numpy.ufunc.at`. `values` is its `b`. `logaddexp` sums the updates to each element first.

    A float16 or bfloat16 target is updated in float32, and each element is rounded once.

    Examples
    --------
    >>> totals = np.full(2, -np.inf)
    >>> ls.logaddexp.at(totals, [0, 1, 1], 0.0)
    >>> totals
    array([0.        , 0.69314718])
    """
    if len(values) != ufunc.nin - 1:
        raise TypeError(
            f"{ufunc.__name__}.at takes {ufunc.nin + 1} arguments, not {len(values) + 2}"
        )
    b: Any = values[0] if values else None
    if ufunc is logaddexp and _try_fast_path(a, indices, b):
        return None
    if isinstance(a, np.ndarray) and not a.flags.writeable:
        raise ValueError("`a` is read-only")  # NumPy before 2.6 does not check a vector
    is_builtin = type(a) is np.ndarray and is_builtin_operand((a, indices, values))
    if is_builtin and ufunc is not logaddexp and a.itemsize > 2:
        return np.ufunc.at(ufunc, a, indices, *values)
    if not is_builtin:
        _check_target_type(a)
        if should_defer(a=a, indices=indices, b=b) or get_library(a) in DISPATCHED_LIBRARIES:
            return np.ufunc.at(ufunc, a, indices, *values)
        indices, values = _convert_arguments(a, indices, values)
        if not isinstance(a, np.ndarray):  # a Series calls this method again, on its NumPy array
            return np.ufunc.at(ufunc, a, indices, *values)
    if values:
        values = (containers.to_numpy(values[0], "b"),)
        check_numeric(values[0].dtype, "b")
    if ufunc is logaddexp and can_represent(a.dtype, promote(values[0].dtype)):
        return add_updates(*_remove_overlap(np.asarray(a), indices), values[0])
    if a.itemsize == 2 and is_floating(a.dtype):
        return _update_in_float32(ufunc, *_remove_overlap(np.asarray(a), indices), values)
    return np.ufunc.at(ufunc, a, indices, *values)


def _try_fast_path(a: Any, indices: Any, b: Any) -> bool:
    """Apply the updates of a slice, a mask or a short vector. Return whether this call was one."""
    is_plain = (
        type(a) is np.ndarray and type(b) in (np.ndarray, float) and a.ndim and a.flags.behaved
    )
    if not (is_plain and a.dtype in FLOATING_DTYPE_SET):
        return False
    b = np.asarray(b)
    if type(indices) is slice and a.flags.forc and b.dtype in (a.dtype, FLOAT64):
        logaddexp(a[indices], b, out=a[indices])
        return True
    if (
        type(indices) is np.ndarray
        and indices.dtype.kind == "b"
        and a.flags.forc
        and b.dtype in (a.dtype, FLOAT64)
    ):
        selected = a[indices]
        a[indices] = logaddexp(selected, b, out=selected)
        return True
    if not (
        type(indices) is np.ndarray and a.ndim == indices.ndim == 1 and indices.dtype.kind == "i"
    ):
        return False
    if not (
        0 < indices.size <= _MAX_UPDATES_FOR_NUMPY
        and b.shape in (indices.shape, ())
        and a.strides[0]
    ):
        return False
    if b.dtype is not a.dtype or not (b.ndim and b.flags.aligned):
        if not np.can_cast(b.dtype, a.dtype):
            return False
        b = np.full(indices.shape, b, a.dtype)
    # With these operands NumPy passes all the updates to our indexed loop in one call.
    np.ufunc.at(logaddexp, a, indices.astype(INTP, copy=False), b)
    return True


def _remove_overlap(a: Array, indices: Any) -> tuple[Array, Any]:
    """Return an equivalent target and index, in which distinct elements have distinct memory."""
    storage, make_view = find_shared_storage(a)
    if storage is a:
        return a, indices
    storage = np.atleast_1d(storage)
    flat_indices = make_view(np.arange(storage.size).reshape(storage.shape))[indices]
    return storage, np.unravel_index(flat_indices, storage.shape)


def _check_target_type(a: Any) -> None:
    containers.check_metadata(a, "a")
    is_pandas = get_library(a) == "pandas"
    if is_pandas and not (a.ndim == 1 and hasattr(a, "axes") and isinstance(a.dtype, np.dtype)):
        raise TypeError(
            f"`a` has type {type(a).__name__} and is not backed by one mutable NumPy array, so it "
            "cannot be updated in place"
        )


def _convert_arguments(
    a: Any, indices: Any, values: tuple[Any, ...]
) -> tuple[Any, tuple[Array, ...]]:
    """Return `indices` and `values` as NumPy arrays where they were containers."""
    items, item_labels = list(indices) if type(indices) is tuple else [indices], {}
    for index, item in enumerate(items):
        if (type(item) is list or hasattr(item, "__array__")) and is_container(item):
            array, item_labels[index] = _convert_to_host_array(item, "indices")
            containers.reject_masked_indices(array)
            items[index] = np.asarray(array)
    labels = _get_indexed_labels(a, items, item_labels)
    if values:
        array, labels["b"] = _convert_to_host_array(values[0], "b")
        if containers.is_masked(array):
            array = NUMPY.fill_masked(np.asarray(array), array.mask, -math.inf)
        values = (np.asarray(array),)
    if len(labels) > 1:
        merge_labels(labels)
    return tuple(items) if type(indices) is tuple else items[0], values


def _convert_to_host_array(value: Any, name: str) -> tuple[Array, Labels]:
    array, labels = convert_container(value, name)
    return array.compute() if get_library(array) == "dask" else array, labels


def _get_indexed_labels(
    a: Any, items: list[Any], item_labels: dict[int, Labels]
) -> dict[str, Labels]:
    """Return the labels that the index items, and a Series `a`, give the axes of ``a[indices]``."""
    labels, target_labels = {}, containers.get_labels(a)
    if target_labels and len(items) == 1:
        (item,) = items
        is_boolean = np.ndim(item) == 1 and np.asarray(item).dtype.kind == "b"
        if is_boolean:
            merge_labels({"a": target_labels, "indices": item_labels.get(0, {})})
        if is_boolean or item is ... or type(item) is slice:
            labels["a"] = {(-1, INDEX): a.index if item is ... else a.index[item]}
    if any(item_labels.values()):
        offset = Updates(np, np.asarray(a), tuple(items), np.zeros((), float)).trailing_ndim
        for index, own in item_labels.items():
            if (item := items[index]).dtype.kind == "b":  # the selected elements are one axis
                own = own if item.ndim == 1 else {}
                own = {key: x[item] if key[1] == INDEX else x for key, x in own.items()}
            labels[f"indices[{index}]"] = {
                (axis - offset, kind): x for (axis, kind), x in own.items()
            }
    return labels


def _update_in_float32(ufunc: np.ufunc, a: Array, indices: Any, values: tuple[Array, ...]) -> None:
    """Update a float32 copy of the indexed elements, and round each once."""
    updates = Updates(np, a, indices, values[0] if values else np.zeros((), float))
    if updates.values.size:
        keys, b = updates.get_batch(...)
        keys, inverse = np.unique(keys, return_inverse=True)
        index = updates.get_target_index(keys)
        widened = updates.target[index].astype(FLOAT32)
        np.ufunc.at(ufunc, widened, inverse, *[b][: len(values)])
        updates.target[index] = NUMPY.round_to_dtype(widened, a.dtype)
