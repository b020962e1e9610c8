"""What the functions need from an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.dtypes import DType, promote
from .._arrays.shapes import Array

if TYPE_CHECKING:
    from .._dispatch.schema import Schema

Run = Callable[..., tuple[Array, ...]]


class Backend(ABC):
    xp: Any
    """The library's module."""

    is_lazy = False
    """Whether its arrays are task graphs, which cannot be written to."""

    run: Run
    """Run a kernel, with the signature of `run` in `_npy_logspace.pyi`."""

    run_groups: Run
    """`run`, with `Groups` as an extra first argument. Each group along the one axis is a row."""

    multiply_matrices: Callable[[Array, Array, DType], Array]
    """Return `logmatmulexp` of prepared inputs that are not vectors, in that dtype or wider."""

    differentiate_product: Callable[[Array, Array, Array, DType], tuple[Array, Array]]
    """Return `logmatmulexp_grad` of the same and `grad`, in that dtype, which is not narrow."""

    map_aligned: Callable[..., Array]
    """If lazy: ``map_aligned(function, dtype, *arrays)`` applies `function` to matching chunks."""

    def call(
        self, schema: "Schema", function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        """Make a whole public call that has arrays of this back end among its arguments."""
        return function(*args, **kwargs)

    @abstractmethod
    def convert(self, value: Any, name: str) -> tuple[Array, Array | None]:
        """Return operand `name` as an unmasked array, and its mask if it has one."""

    @abstractmethod
    def cast(self, array: Array, dtype: DType) -> Array:
        """Return `array` in `dtype`, without expanding it if it is broadcast.

        It may be a NumPy array that holds a Python number, whatever the back end.
        """

    @abstractmethod
    def check_out(self, out: Any) -> Array:
        """Return the unmasked array that `out` is a view of, or raise if it cannot be written."""

    @abstractmethod
    def prepare_input(self, array: Array, dtype: DType) -> Array:
        """Return `array` if a kernel with outputs of `dtype` can access it, or else a copy."""

    def round_to_dtype(self, result: Array, dtype: DType) -> Array:
        """Cast `result`. One that underflows is still correct, so that is not reported."""
        return result if result.dtype == dtype else self._cast_ignoring_underflow(result, dtype)

    @np.errstate(under="ignore")
    def _cast_ignoring_underflow(self, result: Array, dtype: DType) -> Array:
        return self.cast(result, dtype)

    def fill_masked(self, array: Array, mask: Array, value: float) -> Array:
        """Return `array` in a floating dtype, with `value` where `mask` is true."""
        return self.xp.where(mask, promote(array.dtype, is_ufunc=True).type(value), array)

    def attach_mask(self, array: Array, mask: Array) -> Array:
        """Return a masked array, with a copy of `mask` that is broadcast to its shape."""
        if mask.ndim and mask.shape != array.shape:
            mask = np.broadcast_to(mask, array.shape)
        return np.ma.masked_array(array, mask.copy("K") if mask.ndim else mask[()])

    def may_overlap(self, first: Array, second: Array) -> bool:
        return bool(self.xp.may_share_memory(first, second, max_work=1000))

    def is_aligned(self, array: Array) -> bool:
        return bool(array.flags.aligned)

    def get_address(self, array: Array) -> int:
        return int(array.ctypes.data)
