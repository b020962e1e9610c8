"""Conversion and checks of NumPy arrays."""

from functools import cache
from typing import Any

import numpy as np

from ... import _npy_logspace as _core
from ..._arrays.containers import check_metadata, is_masked, to_numpy
from ..._arrays.dtypes import FLOAT32, FLOAT64, DType, get_compute_dtype, is_floating
from ..._arrays.shapes import Array
from ..base import Backend
from ..product_gradients import differentiate_product
from .blocks import MIN_BLOCK_SIZE
from .casting import cast_view
from .groups import run_groups
from .products import multiply_linear, multiply_matrices


class NumpyBackend(Backend):
    xp = np
    run = staticmethod(_core.run)
    run_groups = staticmethod(run_groups)
    multiply_matrices = staticmethod(multiply_matrices)

    def differentiate_product(self, a: Array, b: Array, grad: Array, dtype: DType) -> Any:
        return differentiate_product(self, multiply_linear, a, b, grad, dtype)

    def convert(self, value: Any, name: str) -> tuple[Array, Array | None]:
        if is_masked(value):
            return np.asarray(value), np.asarray(np.ma.getmask(value))
        return np.asarray(to_numpy(value, name)), None

    def cast(self, array: Array, dtype: DType) -> Array:
        if array.dtype == dtype and array.flags.aligned:
            return array
        return array.astype(dtype) if array.size <= MIN_BLOCK_SIZE else cast_view(array, dtype)

    def prepare_input(self, array: Array, dtype: DType) -> Array:
        if (array.dtype is dtype or _can_convert(array.dtype, dtype)) and array.flags.aligned:
            return array
        return self.cast(array, get_compute_dtype(dtype))

    def check_out(self, out: Any) -> Array:
        if not isinstance(out, np.ndarray):
            raise TypeError(f"`out` must be a NumPy array, not {type(out).__name__}")
        if type(out) is not np.ndarray:
            check_metadata(out, "out")
        if not out.flags.writeable:
            raise ValueError("`out` is read-only")
        return np.asarray(out)


@cache
def _can_convert(stored: DType, dtype: DType) -> bool:
    """Whether the drivers convert `stored` as they load it, as in `src/bindings/operands.c`."""
    if dtype == FLOAT64 and stored in (FLOAT32, np.dtype(np.int64)):
        return True
    is_native_float = stored.isnative and is_floating(stored)
    return is_native_float and get_compute_dtype(stored) == get_compute_dtype(dtype)


BACKEND = NumpyBackend()
