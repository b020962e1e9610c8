"""Conversion of array containers to their values, without dropping labels, masks or units.

The optional libraries are recognized by their types' modules, so none is imported here.
"""

from array import array as TypedArray
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._adapters import pandas
from .._npy_logspace import is_builtin_operand
from .dtypes import PYTHON_NUMBERS, is_numeric
from .groups import ADVICE
from .labels import Labels, make_labels, merge_labels
from .shapes import MAX_NDIM, Array

_ARRAY_CLASSES = {
    "numpy": ("ndarray",),
    "cupy": ("ndarray",),
    "dask": ("Array",),
    "xarray": ("DataArray", "Dataset", "Variable"),
    "pandas": ("NDFrame", "Index", "ExtensionArray"),
    "polars": ("Series", "DataFrame"),
    "torch": ("Tensor",),
}
_METADATA_ATTRIBUTES = frozenset(["unit", "units", "mask"])
BUILTIN_TYPES = frozenset([np.ndarray, type(None), *PYTHON_NUMBERS, *np.sctypeDict.values()])
_FLAT_SEQUENCE_TYPES = (str, bytes, bytearray, memoryview, range, TypedArray)

DISPATCHED_LIBRARIES = frozenset(["cupy", "dask", "xarray"])
"""Those whose arrays are not converted to NumPy's."""


class TypeInfo(NamedTuple):
    library: str | None
    """The library that has this array type, or a base class of it."""
    is_nested: bool
    """Whether NumPy converts it item by item, and the items may be arrays."""
    is_masked: bool
    """Whether it is a NumPy masked array. Finding this out does not import `numpy.ma`."""
    overrides_ufuncs: bool
    metadata_attributes: frozenset[str]


def _describe_type(kind: type) -> TypeInfo:
    bases = [(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__]
    is_array_like = issubclass(kind, _FLAT_SEQUENCE_TYPES) or hasattr(kind, "__array__")
    default_override = np.ndarray.__array_ufunc__
    is_masked = ("numpy", "MaskedArray") in bases
    attributes = _METADATA_ATTRIBUTES - {"mask"} if is_masked else _METADATA_ATTRIBUTES
    return TypeInfo(
        next((package for package, name in bases if name in _ARRAY_CLASSES.get(package, ())), None),
        issubclass(kind, Sequence) and not is_array_like,
        is_masked,
        getattr(kind, "__array_ufunc__", default_override) is not default_override,
        frozenset(name for name in attributes if hasattr(kind, name)),
    )


get_type_info: Callable[[type], TypeInfo] = lru_cache(maxsize=256)(_describe_type)


def get_library(value: Any) -> str | None:
    return get_type_info(type(value)).library


def has_ufunc_override(value: Any) -> bool:
    return get_type_info(type(value)).overrides_ufuncs


def is_masked(value: Any) -> bool:
    return get_type_info(type(value)).is_masked


def is_container(value: Any) -> bool:
    """Whether `value` may hold more than `numpy.asarray` keeps, at any depth of nesting."""
    if type(value) in BUILTIN_TYPES:
        return False
    if not get_type_info(type(value)).is_nested:
        return True
    return not is_builtin_operand(value) and _has_container_items(value)


def convert_container(value: Any, name: str) -> tuple[Array, Labels]:
    """Return the values of operand `name` as a NumPy, masked, Dask or CuPy array, and its labels.

    Raise TypeError for units, for a mask of another type, and for values that are not numbers.
    """
    info = get_type_info(type(value))
    if (library := info.library) == "numpy":
        check_metadata(value, name)
        return value, {}
    if info.is_nested or type(value) in BUILTIN_TYPES:
        return _stack_items(value, name) if is_container(value) else (to_numpy(value, name), {})
    if library == "xarray":
        if not hasattr(type(value), "data"):
            raise TypeError(f"`{name}` is a Dataset, which is not supported in this position")
        return convert_container(value.data, name)[0], get_labels(value)
    if library in DISPATCHED_LIBRARIES:
        check_metadata(getattr(value, "_meta", None), name, allows_any_mask=True)
        return value, {}
    check_metadata(value, name)
    if library == "pandas":
        array = pandas.get_values(value)
    else:
        array = _get_tensor_values(value, name) if library == "torch" else to_numpy(value, name)
        check_metadata(array, name)
    if not is_numeric(array.dtype):
        raise TypeError(
            f"`{name}` must hold numbers, but its type {type(value).__name__} converts to "
            f"dtype {array.dtype}" + (f"; {ADVICE}" if name == "groups" else "")
        )
    return array, pandas.get_labels(value) if library == "pandas" else {}


def to_numpy(value: Any, name: str) -> Array:
    """Return `value`, which is known not to be a container, as a NumPy array."""
    try:
        return np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"`{name}` is not an array: {error}") from None


def get_labels(value: Any) -> Labels:
    """Return the axis labels of a pandas or xarray object, and none for any other."""
    library = get_library(value)
    if library == "xarray" and hasattr(type(value), "data"):
        return make_labels(value.dims, getattr(value, "indexes", {}))
    return pandas.get_labels(value) if library == "pandas" else {}


def reject_xarray(value: Any, name: str, operation: str) -> None:
    if get_library(value) == "xarray":
        raise TypeError(
            f"`{name}` is an xarray {type(value).__name__}, which {operation} does not support; "
            "use xarray.apply_ufunc"
        )


def reject_masked_indices(indices: Any) -> None:
    if is_masked(indices) and np.ma.is_masked(indices):
        raise TypeError("`indices` has masked entries; fill or remove them")


def check_metadata(value: Any, name: str, allows_any_mask: bool = False) -> None:
    """Raise TypeError if `value` has units, or a mask that is not a NumPy masked array's.

    This ignores `__getattr__`, by which pandas and xarray expose labels and metadata.
    """
    info = get_type_info(type(value))
    attributes = info.metadata_attributes
    if not _METADATA_ATTRIBUTES.isdisjoint(getattr(value, "__dict__", ())):
        attributes |= value.__dict__.keys() & _METADATA_ATTRIBUTES
    if info.is_masked and value.baseclass is not np.ndarray:
        check_metadata(value.data, name)
    for attribute in attributes:
        if attribute != "mask":
            if (unit := getattr(value, attribute, None)) is not None:
                raise TypeError(
                    f"`{name}` has type {type(value).__name__} with units {str(unit)!r}, which are "
                    "not supported; convert it to dimensionless numbers first"
                )
        elif not allows_any_mask and _is_mask(getattr(value, "mask", None)):
            raise TypeError(
                f"`{name}` has type {type(value).__name__}, whose mask is not supported; "
                "convert it to a numpy.ma.MaskedArray first"
            )


def _is_mask(value: Any) -> bool:
    return isinstance(value, bool) or hasattr(value, "dtype")


def _has_container_items(sequence: Any) -> bool:
    sequences = [sequence]
    for _ in range(MAX_NDIM):
        kinds = set(map(type, chain.from_iterable(sequences))) - BUILTIN_TYPES
        if not kinds or not all(get_type_info(kind).is_nested for kind in kinds):
            return bool(kinds)
        items = chain.from_iterable(sequences)
        sequences = list({id(item): item for item in items if type(item) in kinds}.values())
    return False  # NumPy rejects this depth


def _stack_items(sequence: Any, name: str, depth: int = 1) -> tuple[Array, Labels]:
    """`numpy.asarray` would drop the items' masks, units and labels, and compute Dask arrays."""
    if depth > MAX_NDIM:
        raise ValueError(f"`{name}` is nested more than {MAX_NDIM} levels deep")
    arrays, labels = [], {}
    for index, item in enumerate(sequence):
        item_name = f"{name}[{index}]"
        array, labels[item_name] = (
            _stack_items(item, item_name, depth + 1)
            if get_type_info(type(item)).is_nested and is_container(item)
            else convert_container(item, item_name)
        )
        arrays.append(array)
    merged_labels = merge_labels(labels)
    if "dask" in map(get_library, arrays):
        dask_backend = import_module(".._backends.dask", __package__).BACKEND
        return dask_backend.stack(arrays, name), merged_labels
    if not any(map(is_masked, arrays)):
        return to_numpy(arrays, name), merged_labels
    data = to_numpy([np.asarray(array) for array in arrays], name)
    return np.ma.masked_array(data, [np.ma.getmaskarray(array) for array in arrays]), merged_labels


def _get_tensor_values(tensor: Any, name: str) -> Array:
    try:
        return np.asarray(tensor)
    except (TypeError, RuntimeError) as error:
        raise TypeError(
            f"`{name}` is a PyTorch {type(tensor).__name__} that NumPy cannot read; use the "
            f"functions in npy_logspace.torch for autograd, bfloat16 and GPU tensors ({error})"
        ) from error
