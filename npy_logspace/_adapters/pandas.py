"""The values and labels of pandas objects. This does not import pandas."""

from typing import Any

import numpy as np

from .._arrays.labels import INDEX, Labels
from .._arrays.shapes import Array


def get_values(value: Any) -> Array:
    """Sparse dtypes give their fill values, and nullable dtypes give NaN for missing ones."""
    if hasattr(type(value), "columns"):
        if all(isinstance(dtype, np.dtype) for dtype in value.dtypes):
            array = np.asarray(value)
            if array.dtype.kind != "O" or not array.size:
                return array
        # pandas has no common NumPy dtype for these columns, or a wrong one.
        return np.array([get_values(column) for _, column in value.items()]).T
    array = np.asarray(getattr(value, "values", value))
    if array.dtype.kind == "O" and value.dtype.kind in "biuf":
        return value.to_numpy(np.float64, na_value=np.nan)
    return array


def get_labels(value: Any) -> Labels:
    axes = getattr(value, "axes", ())
    return {(axis, INDEX): index for axis, index in enumerate(axes, -len(axes))}


def attach_labels(original: Any, values: Array) -> Any:
    """Return `values` with the labels of `original`, if that is a Series or a DataFrame."""
    if not (hasattr(original, "axes") and type(values) is np.ndarray):
        return values
    options = {"name": original.name} if original.ndim == 1 else {}
    wrapped = original._constructor(values, *original.axes, copy=False, **options)
    return wrapped.__finalize__(original)
