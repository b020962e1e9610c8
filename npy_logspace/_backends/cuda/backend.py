"""Runs the kernels on CuPy arrays, on their device and the current stream."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cupy
import numpy as np

from ..._arrays.containers import check_metadata, convert_container, is_masked
from ..._arrays.dtypes import DType, get_compute_dtype, is_floating, is_numeric
from ..._arrays.shapes import Array, unwrap_out
from .. import Backend, find_libraries
from ..product_gradients import differentiate_product
from .groups import run_groups
from .launch import is_capturing, is_capturing_with_pool, run_kernel
from .products import multiply_linear, multiply_matrices
from .replay import call_or_replay

if TYPE_CHECKING:
    from ..._dispatch.schema import Schema


class CudaBackend(Backend):
    run = staticmethod(run_kernel)
    run_groups = staticmethod(run_groups)

    @property
    def xp(self) -> Any:
        return cupy

    def call(
        self, schema: "Schema", function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        result = call_or_replay(schema.name, function, args, kwargs)
        return self.call_on_device(function, args, kwargs) if result is None else result

    def call_on_device(
        self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        """Make the call with the arrays' device as the current one."""
        devices = {_find_device(unwrap_out(value)) for value in (*args, *kwargs.values())} - {None}
        if len(devices) > 1:
            raise ValueError(f"the arrays are on different devices: {sorted(devices)}")
        if not devices or cupy.cuda.runtime.getDevice() in devices:
            return _call_on_current_stream(function, args, kwargs)
        with cupy.cuda.Device(devices.pop()):
            return _call_on_current_stream(function, args, kwargs)

    def convert(self, value: Any, name: str) -> tuple[Array, None]:
        if (array := _view_device_array(value, name)) is not None:
            return array, None
        if isinstance(value, np.ndarray):
            raise TypeError(
                f"`{name}` is a NumPy array, but this call runs on the GPU; "
                "move it there with cupy.asarray"
            )
        host, _ = convert_container(value, name)
        if host.dtype.char in "gG":
            raise TypeError(f"`{name}` has dtype {host.dtype}, which CuPy does not support")
        if is_masked(host):
            raise TypeError(f"`{name}` is a masked array, which CuPy does not support")
        # The caller reports a dtype that is not numeric.
        return (self.cast(host, host.dtype) if is_numeric(host.dtype) else host), None

    def cast(self, array: Array, dtype: DType) -> Array:
        if not isinstance(array, cupy.ndarray):
            host = np.asarray(array, dtype)
            # A scalar is passed as a kernel argument, which avoids a synchronous copy.
            return (
                cupy.asarray(host) if host.size != 1 else cupy.full(host.shape, host.flat[0], dtype)
            )
        if array.dtype == dtype or 0 not in array.strides:
            return array.astype(dtype, copy=False)
        distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        return cupy.broadcast_to(distinct.astype(dtype), array.shape)

    def multiply_matrices(self, a: Array, b: Array, dtype: DType) -> Array:
        if not a.dtype == b.dtype == dtype:
            a, b = (self.cast(x, get_compute_dtype(dtype)) for x in (a, b))
        return multiply_matrices(a, b)

    def differentiate_product(self, a: Array, b: Array, grad: Array, dtype: DType) -> Any:
        multiply = None if is_capturing() else multiply_linear
        return differentiate_product(self, multiply, a, b, grad, dtype)

    def check_out(self, out: Any) -> Array:
        if (array := _view_device_array(out, "out")) is None:
            raise TypeError(f"`out` must be a CuPy array, not {type(out).__name__}")
        if array is not out and out.__cuda_array_interface__["data"][1]:
            raise ValueError("`out` is read-only")
        return array

    def prepare_input(self, array: Array, dtype: DType) -> Array:
        compute_dtype = get_compute_dtype(dtype)
        is_device_float = isinstance(array, cupy.ndarray) and is_floating(array.dtype)
        can_load = is_device_float and get_compute_dtype(array.dtype) == compute_dtype
        return array if can_load else self.cast(array, compute_dtype)

    def may_overlap(self, first: Array, second: Array) -> bool:
        """Compare addresses. CuPy compares allocations, and misses two DLPack views of one."""
        if not first.size or not second.size:
            return False
        first_start, first_end = _get_memory_extent(first)
        second_start, second_end = _get_memory_extent(second)
        return first_start < second_end and second_start < first_end

    def is_aligned(self, array: Array) -> bool:
        return True

    def get_address(self, array: Array) -> int:
        return int(array.data.ptr)


BACKEND = CudaBackend()


def _call_on_current_stream(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """During graph capture, make the temporaries stream-ordered, so that the graph owns them.

    The pool would give their memory to other arrays, which each launch of the graph would
    overwrite. The results outlive the graph's allocations, so they are copied to the pool.
    """
    if not is_capturing_with_pool():
        return function(*args, **kwargs)
    with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        result = function(*args, **kwargs)
    argument_ids = {id(unwrap_out(value)) for value in (*args, *kwargs.values())}

    def copy_if_new(y: Any) -> Any:
        return y.copy("K") if isinstance(y, cupy.ndarray) and id(y) not in argument_ids else y

    return tuple(map(copy_if_new, result)) if type(result) is tuple else copy_if_new(result)


def _find_device(value: Any) -> Any:
    """Return the index of the device that holds `value`, or None."""
    if isinstance(value, cupy.ndarray):
        return value.data.device_id
    if value is None or type(value) is int or not find_libraries([value]):
        return None
    address, _ = value.__cuda_array_interface__["data"]
    return cupy.cuda.runtime.pointerGetAttributes(address).device if address else None


def _view_device_array(value: Any, name: str) -> Array | None:
    """Return a CuPy array that shares memory with `value`, or None if that is not on a device."""
    if not isinstance(value, cupy.ndarray):
        if "cupy" not in find_libraries([value]):
            return None
        check_metadata(value, name)
        value = cupy.asarray(value)
    if not value.dtype.isnative:
        raise TypeError(f"`{name}` has dtype {value.dtype}, but a GPU needs native byte order")
    return value


def _get_memory_extent(array: Array) -> tuple[int, int]:
    offsets = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    start = array.data.ptr + sum(offset for offset in offsets if offset < 0)
    return start, start + sum(map(abs, offsets)) + array.itemsize
