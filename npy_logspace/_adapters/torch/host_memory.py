"""NumPy arrays over the memory of CPU tensors."""

import ctypes
import mmap
import sys
from contextlib import suppress
from importlib import import_module

import numpy as np
import torch
from torch import Tensor

from ..._arrays.dtypes import DType
from ..._arrays.shapes import Array

ARRAY_DTYPES: dict[torch.dtype, DType] = {
    getattr(torch, name): np.dtype(name)
    for name in ("bool", "int64", "float16", "float32", "float64", "complex64", "complex128")
}
with suppress(ImportError):
    ARRAY_DTYPES[torch.bfloat16] = np.dtype(import_module("ml_dtypes").bfloat16)

MIN_HUGE_PAGE_BYTES = 1 << 22
"""NumPy's threshold for its own allocations."""

# A buffer in which the offset of any address is that address minus 1. `Tensor.numpy` would leave a
# storage non-resizable, and NumPy's DLPack import has no bfloat16 and takes three times as long.
_ADDRESS_SPACE = memoryview((ctypes.c_char * (sys.maxsize - 1)).from_address(1))
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def view_on_host(x: Tensor) -> Array:
    """Return an array over the memory of `x`, which the caller must keep alive."""
    dtype, address = ARRAY_DTYPES[x.dtype], x.data_ptr()
    if not address:
        if x.numel() and not x._is_zerotensor():
            raise RuntimeError(f"a tensor of shape {tuple(x.shape)} has no allocated storage")
        return np.zeros(x.shape, dtype)
    if x.is_contiguous():
        return np.ndarray(x.shape, dtype, _ADDRESS_SPACE, address - 1)
    strides = [dtype.itemsize * stride for stride in x.stride()]
    return np.ndarray(x.shape, dtype, _ADDRESS_SPACE, address - 1, strides)


def request_huge_pages(output: Tensor) -> None:
    """Advise Linux as NumPy does. The page faults of a new output take longer than most kernels."""
    if _LIBC and output.is_cpu and np._core.multiarray._get_madvise_hugepage():  # type: ignore[attr-defined]
        padding = -output.data_ptr() % mmap.PAGESIZE
        byte_count = max(output.nbytes - padding, 0)
        start = ctypes.c_void_p(output.data_ptr() + padding)
        _LIBC.madvise(start, ctypes.c_size_t(byte_count), mmap.MADV_HUGEPAGE)
