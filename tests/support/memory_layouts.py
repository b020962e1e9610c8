"""Functions that copy an array into each memory layout that NumPy can represent."""

import ctypes
import mmap
import tempfile
from functools import partial

import numpy as np


def _fill_view(view, values):
    view[...] = values
    return view


def _allocate_poisoned(shape, dtype):
    """Allocate NaN-filled memory, so that reading between the elements of a view gives NaN."""
    return np.full(shape, np.nan if np.dtype(dtype).kind in "fc" else 1, dtype)


def _make_rotated(x):
    """Copy `x` to an axis order that is neither C nor Fortran, if ``x.ndim >= 3``."""
    return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0) if x.ndim else x.copy()


def _make_sliced(x):
    """Copy `x` to an array with a stride of two elements."""
    return _fill_view(_allocate_poisoned((*x.shape, 2), x.dtype)[..., 0], x)


def _make_padded(x):
    """Copy `x` to an array whose innermost axis is contiguous and whose axes are all padded."""
    interior = tuple(slice(1, None) if size > 1 else slice(None) for size in x.shape)
    return _fill_view(
        _allocate_poisoned([size + (size > 1) for size in x.shape], x.dtype)[*interior, ...], x
    )


def _make_reversed(x, allocate=np.empty_like):
    return _fill_view(allocate(x)[*[slice(None, None, -1)] * x.ndim, ...], x)


def _make_unaligned(x):
    return _fill_view(np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), offset=1), x)


def _make_record_field(x):
    """Copy `x` to a record field. A complex one is aligned, with a stride of 1.5 elements."""
    return _fill_view(np.zeros(x.shape, [("padding", x.real.dtype), ("x", x.dtype)])["x"], x)


def _make_read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def _make_memory_mapped(x):
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, x.dtype, "w+", shape=x.size + 1)
    return _fill_view(mapped[1:].reshape(x.shape), x)


def _make_broadcast(x, axis):
    """Broadcast index 0 along `axis`. Unlike the other layouts, this changes the values."""
    return np.broadcast_to(x.take([0], axis), x.shape) if x.ndim and x.size else x


WRITABLE_LAYOUTS = {
    "c": np.copy,
    "fortran": partial(np.array, order="F"),
    "rotated": _make_rotated,
    "sliced": _make_sliced,
    "padded": _make_padded,
    "reversed": _make_reversed,
    "unaligned": _make_unaligned,
    "record-field": _make_record_field,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "memory-mapped": _make_memory_mapped,
}
LAYOUTS = WRITABLE_LAYOUTS | {
    "read-only": _make_read_only,
    "broadcast-first": partial(_make_broadcast, axis=0),
    "broadcast-last": partial(_make_broadcast, axis=-1),
}


def copy_to_c_array(array):
    """Return a C-contiguous, aligned copy in native byte order."""
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def apply_random_layout(rng, x, layouts=LAYOUTS):
    return list(layouts.values())[rng.integers(len(layouts))](x)


def make_nearly_contiguous(rng, x):
    """Copy `x` with few axes reversed, strided or permuted, so that it can still take the
    strategies that need a contiguous axis.
    """
    order = rng.permutation(x.ndim) if rng.random() < 0.3 else np.arange(x.ndim)
    element_strides = rng.choice([1, -1, 2], x.ndim, p=[0.75, 0.2, 0.05])
    memory = _allocate_poisoned(np.array(x.shape)[order] * abs(element_strides), x.dtype)
    view = memory[*(slice(None, None, element_stride) for element_stride in element_strides)]
    return _fill_view(view.transpose(np.argsort(order)), x)


class GuardedBuffer:
    """Memory for one array at a time, between two pages on which any access raises SIGSEGV."""

    PLACEMENTS = tuple(
        (side, layout)
        for side in ("start", "end")
        for layout in ("c", "fortran", "reversed", "sliced")
    )

    def __init__(self, page_count=2048):
        page_size = mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, (page_count + 2) * page_size), np.uint8)
        mprotect = ctypes.CDLL(None).mprotect
        for guard_page in (memory[:page_size], memory[-page_size:]):
            assert (
                mprotect(ctypes.c_void_p(guard_page.ctypes.data), ctypes.c_size_t(page_size), 0)
                == 0
            )
        self.interior = memory[page_size:-page_size]

    def copy_array(self, x, side, layout):
        """Return a copy of `x` whose lowest or highest address is adjacent to a guard page."""
        element_stride = 2 if layout == "sliced" else 1
        byte_count = (element_stride * (x.size - 1) + 1) * x.itemsize
        memory = self.interior[:byte_count] if side == "start" else self.interior[-byte_count:]
        flat = memory.view(x.dtype)
        view = flat[:: -1 if layout == "reversed" else element_stride]
        return _fill_view(view.reshape(x.shape, order="F" if layout == "fortran" else "C"), x)
