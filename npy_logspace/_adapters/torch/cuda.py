"""Makes the CuPy back end use PyTorch's stream and PyTorch's memory.

A kernel is then ordered like one of PyTorch's own, so `record_stream` protects its results, and
a graph that PyTorch captures owns its launches and its scratch memory.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._arrays.shapes import Array
from .host_memory import ARRAY_DTYPES

try:
    import cupy
except ImportError as error:
    raise ImportError(f"npy_logspace.torch needs CuPy for CUDA tensors: {error}") from error

from ..._backends.cuda import BACKEND as BACKEND


class _StreamHandle(NamedTuple):
    """The CUDA stream protocol, which the streams of older PyTorch releases lack."""

    address: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address


@contextmanager
def use_pytorch_resources(device: torch.device) -> Iterator[None]:
    """Make `device` current, with PyTorch's current stream and allocator as CuPy's."""
    with torch.cuda.device(device):  # CuPy reads the current device from the same runtime
        address = torch.cuda.current_stream(device).cuda_stream
        with (
            cupy.cuda.Stream.from_external(_StreamHandle(address)),
            cupy.cuda.using_allocator(partial(_allocate, device)),
        ):
            yield


def view_on_device(x: Tensor) -> Array:
    """Return a CuPy array over the memory of `x`. Unlike DLPack, this does not synchronize."""
    dtype = ARRAY_DTYPES[x.dtype]
    strides = tuple(dtype.itemsize * stride for stride in x.stride())
    return cupy.ndarray(tuple(x.shape), dtype, _get_pointer(x), strides)


def _allocate(device: torch.device, byte_count: int) -> Any:
    """PyTorch reuses the memory, once CuPy releases it, only for later work on the same stream."""
    return _get_pointer(torch.empty(byte_count, dtype=torch.uint8, device=device))


def _get_pointer(x: Tensor) -> Any:
    address, storage = x.data_ptr(), x.untyped_storage()
    byte_count = storage.nbytes() - x.storage_offset() * x.element_size() if address else 0
    memory = cupy.cuda.UnownedMemory(address, byte_count, x, x.device.index or 0)
    return cupy.cuda.MemoryPointer(memory, 0)
