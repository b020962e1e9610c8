"""From a kernel's output to a function's result."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays.containers import is_masked
from .._arrays.dtypes import DType, can_represent, get_real_dtype, parse_dtype, promote
from .._arrays.shapes import Array, Shape, unwrap_scalar
from .._backends import Backend


class Output:
    """The dtype of a call's results, and the destination of the first.

    Attributes
    ----------
    dtype : dtype
        The argument `dtype`, or else the promoted dtype of the inputs and `out`.
    out, array
        The argument `out`, and the unmasked array that it is a view of. Both may be None.
    """

    __slots__ = ("array", "backend", "dtype", "has_requested_dtype", "out")

    def __init__(self, backend: Backend, input_dtype: DType, dtype: Any) -> None:
        self.backend, self.has_requested_dtype = backend, dtype is not None
        self.dtype = input_dtype if dtype is None else parse_dtype(dtype, input_dtype)
        self.out: Any = None
        self.array: Array = None

    def set_out(self, out: Any, shape: Shape) -> None:
        """Check the argument `out` against the first result, which has `shape`."""
        self.out, self.array = out, (array := self.backend.check_out(out))
        if array.shape != shape:
            raise ValueError(f"`out` has shape {array.shape}, but the result has shape {shape}")
        if not can_represent(array.dtype, self.dtype):
            raise TypeError(
                f"`out` has dtype {array.dtype}, which cannot hold a {self.dtype} result"
            )
        if not self.has_requested_dtype:
            self.dtype = promote(self.dtype, get_real_dtype(array.dtype))

    def get_direct_output(
        self, kernel_dtype: DType, inputs: Sequence[Array | None], can_be_input: bool
    ) -> Array | None:
        """Return `out`'s array if a kernel that reads `inputs` can write to it, and otherwise None.

        With `can_be_input` it may be an input, element for element.
        """
        array, backend = self.array, self.backend
        if array is None or not array.dtype == self.dtype == kernel_dtype:
            return None
        for x in inputs:
            overlaps = x is not None and backend.may_overlap(array, x)
            if overlaps and not (can_be_input and self._get_layout(x) == self._get_layout(array)):
                return None
        return array if backend.is_aligned(array) else None

    def _get_layout(self, array: Array) -> tuple[Any, ...]:
        return array.shape, array.strides, array.dtype, self.backend.get_address(array)

    def finalize_result(
        self, result: Array, mask: Array | None = None, where: Array | None = None
    ) -> Any:
        """Round the first result, store it in `out` where `where` is true, and attach `mask`."""
        if result.dtype is not self.dtype:
            result = self.backend.round_to_dtype(result, self.dtype)
        if self.array is None:
            return unwrap_scalar(result) if mask is None else self.backend.attach_mask(result, mask)
        if result is not self.array:
            self._store_result(result, where)
        if self.out is not self.array and is_masked(self.out):
            self.out.mask = mask is not None and self.backend.attach_mask(self.array, mask).mask
        elif mask is not None:
            return self.backend.attach_mask(self.array, mask)
        return self.out

    def finalize_other_result(self, result: Array) -> Any:
        return unwrap_scalar(self.backend.round_to_dtype(result, self.dtype))

    @np.errstate(under="ignore")
    def _store_result(self, result: Array, where: Array | None) -> None:
        if where is None:
            self.array[...] = result
        else:
            self.backend.xp.copyto(self.array, result, "unsafe", where)
