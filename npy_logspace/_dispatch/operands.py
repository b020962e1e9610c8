"""From a call's arguments to arrays of one back end."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import dtypes
from .._arrays.containers import BUILTIN_TYPES, convert_container, get_library, is_container
from .._arrays.dtypes import BOOL, FLOAT64, PYTHON_NUMBERS, DType, get_compute_dtype, promote
from .._arrays.labels import Labels
from .._arrays.shapes import Array, Shape, check_broadcast, unwrap_out
from .._backends import NUMPY, Backend, find_libraries, get_backend, load_backend
from .._npy_logspace import is_builtin_operand
from .schema import Schema

_MIN_FLOAT32, _MAX_FLOAT32 = float(np.finfo("f").tiny), float(np.finfo("f").max)


class Operands:
    """The inputs of a call, as unmasked arrays that still have their own dtypes.

    Attributes
    ----------
    arrays, masks : list
        For each input, its data, and its mask or None. A Python number is a 0-d NumPy array.
    labels : dict
        The axis labels of the inputs that had any, and of `where` and `groups`, by name.
    dtype : dtype
        The promoted dtype of the inputs, which a Python number does not widen.
    min_compute_dtype : dtype
        That dtype, widened to float64 if a Python number is outside float32's normal range.
    """

    def __init__(
        self,
        schema: Schema,
        names: Sequence[str],
        values: Sequence[Any],
        where: Any,
        out: Any,
        groups: Any = None,
    ) -> None:
        self.schema, self.names, self.where, self.groups = schema, names, where, groups
        self.out = out if out is None else unwrap_out(out)
        self.backend: Backend = NUMPY
        self.labels: dict[str, Labels] = {}
        if not is_builtin_operand((*values, where, out, groups)):
            values = self._unpack_containers(values)
        self.arrays: list[Array] = []
        self.masks: list[Array | None] = [None] * len(values)
        self.has_masks = needs_float64 = False
        kinds: list[DType | type] = []
        for index, value in enumerate(values):
            if type(value) in PYTHON_NUMBERS:
                kinds.append(type(value))
                needs_float64 |= _is_outside_float32(abs(value))
                value = _convert_number(value)
            else:
                if type(value) is not np.ndarray or self.backend is not NUMPY:
                    value, self.masks[index] = self.backend.convert(value, names[index])
                    self.has_masks |= self.masks[index] is not None
                if value.dtype.type not in dtypes.FLOATING_TYPES:
                    dtypes.check_numeric(value.dtype, names[index])
                kinds.append(value.dtype)
            self.arrays.append(value)
        self.dtype = promote(*kinds, is_ufunc=True) if schema.is_ufunc else promote(*kinds)
        self.min_compute_dtype = promote(self.dtype, FLOAT64) if needs_float64 else self.dtype

    def _unpack_containers(self, inputs: Sequence[Any]) -> list[Any]:
        """Choose the back end, and replace containers by arrays unless that back end is a GPU's."""
        values, names = [*inputs, self.where, self.groups], [*self.names, "where", "groups"]
        if libraries := find_libraries((*values, self.out)):
            self.backend = get_backend(libraries)
        for index, value in enumerate(values):
            is_on_gpu = "cupy" in libraries and "cupy" in find_libraries([value])
            if type(value) in BUILTIN_TYPES or is_on_gpu or not is_container(value):
                continue
            name = names[index]
            array, labels = convert_container(value, name)
            if labels:
                self.labels[name] = labels
            if array is not value and get_library(array) == "dask":
                self.backend = load_backend("dask")
            if self.backend is NUMPY or self.backend.is_lazy:
                values[index] = array
        *values, self.where, self.groups = values
        return values

    def convert_where(self, shape: Shape, masks: Sequence[Array | None]) -> Array | None:
        """Return which terms are included, given `where` and `masks`. None means all."""
        where, is_included = self.where, None
        if where is not None and where is not True:
            is_included, own_mask = self.backend.convert(where, "where")
            if (dtype := is_included.dtype) != BOOL:
                is_integer_list = type(where) in (list, tuple, int) and dtype.kind in "iu"
                if is_included.size and not is_integer_list:
                    raise TypeError(f"`where` must be boolean, but its dtype is {dtype}")
                is_included = self.backend.cast(is_included, BOOL)
            check_broadcast("where", is_included.shape, shape, "the terms")
            masks = (*masks, own_mask)
        for mask in masks:
            if mask is not None:  # `a > b` is `a & ~b` without a temporary
                is_included = ~mask if is_included is None else is_included > mask
        return np.asarray(is_included) if type(is_included) is np.bool else is_included

    def check_real(self, result_dtype: DType) -> None:
        if result_dtype.kind == "c":
            raise TypeError(
                f"{self.schema.name} is real only, but its arguments give dtype {result_dtype}"
            )

    def get_kernel_dtype(self, result_dtype: DType) -> DType:
        """Return the dtype of a kernel's outputs: `result_dtype`, unless the inputs are wider."""
        if result_dtype is self.min_compute_dtype:
            return result_dtype
        compute_dtype = get_compute_dtype(result_dtype, self.min_compute_dtype)
        return result_dtype if compute_dtype == get_compute_dtype(result_dtype) else compute_dtype

    def prepare_inputs(self, kernel_dtype: DType, identities: Sequence[float]) -> list[Array]:
        """Return the inputs as a kernel can read them, with `identities` where they are masked."""
        backend, inputs = self.backend, self.arrays.copy()
        for index, array in enumerate(inputs):
            inputs[index] = array = backend.prepare_input(array, kernel_dtype)
            if self.has_masks and (mask := self.masks[index]) is not None:
                inputs[index] = backend.fill_masked(array, mask, identities[index])
        return inputs


def _convert_number(value: Any) -> Array:
    array = np.asarray(value)
    return np.asarray(float(value)) if array.dtype.kind == "O" else array  # an int beyond 64 bits


def _is_outside_float32(magnitude: float) -> bool:
    return 0 < magnitude < _MIN_FLOAT32 or _MAX_FLOAT32 < magnitude < math.inf
