"""npy_logspace.cuda behind an interface of NumPy arrays, so that the CPU's tests can run on it."""

import contextlib
import os
from functools import cache, lru_cache
from types import SimpleNamespace
from unittest import mock

import numpy as np

from . import emulation

IS_ON_DEVICE = bool(os.environ.get("NPY_LOGSPACE_TEST_DEVICE"))

# With warps of 4 threads and a few items each, rows of a few hundred steps take several warps,
# tiles and levels of the look-back tree.
SMALL_TUNING = {
    "warp_size": 4,
    "row_block_threads": 8,
    "column_block_threads": 16,
    "thread_bytes": 44,
    "gradient_thread_bytes": 80,
    "line_bytes": 32,
    "min_tile_elements": 64,
    "band_bytes": 8192,
    "upsweep_lead": 2,
    "product_size": 4,
    "product_steps": 16,
}


@cache
def _create_emulation(is_full_size):
    """Return the emulated `cupy`, and replacements for the attributes of `launch`."""
    from npy_logspace._backends.cuda import launch

    tuning = launch.TUNING if is_full_size else launch.TUNING._replace(**SMALL_TUNING)
    cupy = emulation.Cupy(tuning.warp_size)
    # The real caches must not be left holding emulated kernels.
    caches = {
        name: lru_cache(1024)(getattr(launch, name).__wrapped__)
        for name in ("prepare_call", "_get_tuning", "_compile")
    }
    return cupy, {"cupy": cupy, "TUNING": tuning, **caches}


@contextlib.contextmanager
def emulate_cupy(is_full_size=False):
    from npy_logspace._backends.cuda import backend, groups, launch, products, replay

    cupy, launch_attributes = _create_emulation(is_full_size)
    find_recordings = lru_cache(replay.find_recordings.__wrapped__)
    with (
        mock.patch.multiple(launch, **launch_attributes),
        mock.patch.object(backend, "cupy", cupy),
        mock.patch.object(groups, "cupy", cupy),
        mock.patch.multiple(replay, cupy=cupy, find_recordings=find_recordings),
        mock.patch.multiple(
            products, cupy=cupy, call_gemm=emulation.call_gemm, MIN_SQUARE_SIZE=3,
            MIN_ENTRY_COUNT=32, MIN_BLAS_TERM_COUNT=1 << 15,
        ),
    ):  # fmt: skip
        yield cupy


@contextlib.contextmanager
def create_cuda_api(is_full_size=False):
    """On a real device if NPY_LOGSPACE_TEST_DEVICE is set, and emulated otherwise."""
    if IS_ON_DEVICE:
        import cupy

        yield _wrap_functions(lambda array: _upload(cupy, array), cupy.asnumpy)
    else:
        with emulate_cupy(is_full_size):
            yield _wrap_functions(lambda array: emulation.asarray(_to_native(array)), np.asarray)


def _to_native(array):
    """A GPU reads only aligned elements in native byte order."""
    is_native = (
        array.dtype.isnative and array.flags.aligned and array.ctypes.data % array.itemsize == 0
    )
    return array if is_native else array.astype(array.dtype.newbyteorder("="))


def _upload(cupy, array):
    """Return a device array with the same strides, so that views stay views."""
    array = _to_native(array)
    low, high = np.lib.array_utils.byte_bounds(array)
    if not array.size:
        return cupy.asarray(array)
    memory = cupy.cuda.alloc(high - low)
    memory.copy_from_host(low, high - low)
    return cupy.ndarray(array.shape, array.dtype, memory + (array.ctypes.data - low), array.strides)


def _wrap_functions(upload, download):
    from npy_logspace import cuda

    def download_all(result):
        return tuple(map(download_all, result)) if type(result) is tuple else download(result)[()]

    def wrap(function):
        def call(*args, **kwargs):
            arrays = [x for x in (*args, *kwargs.values()) if isinstance(x, np.ndarray)]
            on_device = {id(x): upload(x) for x in arrays}
            args = [on_device.get(id(x), x) for x in args]
            # A GPU raises no floating-point exceptions, so neither may its emulation.
            with np.errstate(all="ignore"):
                result = function(*args, **{k: on_device.get(id(x), x) for k, x in kwargs.items()})
            out = kwargs.get("out")
            if out is None:
                return download_all(result)
            out[...] = download(on_device[id(out)])
            return (out, download_all(result[1])) if type(result) is tuple else out

        return call

    api = SimpleNamespace(**{name: wrap(getattr(cuda, name)) for name in cuda.__all__})
    api.logaddexp.reduce = wrap(cuda.logaddexp.reduce)
    api.logaddexp.accumulate = wrap(cuda.logaddexp.accumulate)
    api.logaddexp.reduceat = wrap(cuda.logaddexp.reduceat)

    def update_at(a, indices, b):
        target = upload(a)
        with np.errstate(all="ignore"):
            cuda.logaddexp.at(target, indices, upload(b) if isinstance(b, np.ndarray) else b)
        a[...] = download(target)

    api.logaddexp.at = update_at
    return api
