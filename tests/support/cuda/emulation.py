"""A replacement for CuPy that keeps arrays on the host and runs the real kernel source there."""

import contextlib
import ctypes
import hashlib
import itertools
import os
import subprocess
import sysconfig
from functools import cache, wraps
from pathlib import Path
from types import SimpleNamespace

import numpy as np

DIRECTORY = Path(__file__).parent
CACHE_DIRECTORY = DIRECTORY.parents[2] / "build" / "emulation"  # shared by the test processes
COMPILER = (sysconfig.get_config_var("CXX") or "c++").split()[0]  # Windows has no such variable
COMPILER_OPTIONS = [
    *("-std=gnu++20", "-Og", "-shared", "-fPIC", "-w", "-ffp-contract=off", "-fno-strict-aliasing"),
    "-Dalways_inline=unused",  # halves the time to compile
    "-U_FORTIFY_SOURCE",  # its longjmp refuses to switch stacks
    *("-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"),
]
GUARD_VALUE, GUARD_BYTES = 0xA5, 64


class ndarray(np.ndarray):
    """npy_logspace recognises CuPy's arrays by this class's name and module."""

    __module__ = "cupy"

    def __new__(cls, shape, dtype, memory, strides):
        return super().__new__(cls, shape, dtype, memory.bytes, 0, strides)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data, device_id=0)

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return asarray(array)

    def __getitem__(self, index):
        return asarray(super().__getitem__(index))

    def __bool__(self):
        raise AssertionError("reading a device array's value would make the host wait")


def asarray(value):
    if interface := getattr(value, "__cuda_array_interface__", None):
        writable = interface | {"data": (interface["data"][0], False)}  # CuPy ignores that flag
        value = SimpleNamespace(__array_interface__=writable, owner=value)
    return np.asarray(value).view(ndarray)


@cache
def _compile_library(source, warp_size):
    shim, launcher = ((DIRECTORY / name).read_text() for name in ("shim.h", "shim_launch.h"))
    macros, guard, kernel = source.partition("#ifndef")
    text = macros + shim + guard + kernel + launcher
    command = [COMPILER, *COMPILER_OPTIONS, f"-DWARP_SIZE_LOG2={warp_size.bit_length() - 1}"]
    path = CACHE_DIRECTORY / f"{hashlib.sha256(repr((command, text)).encode()).hexdigest()}.so"
    if not path.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        output = path.with_suffix(f".{os.getpid()}")
        subprocess.run(
            [*command, "-x", "c++", "-", "-o", output], input=text, text=True, check=True
        )
        output.replace(path)
    return ctypes.CDLL(str(path))


class Memory:
    """New memory is all -1.7e38 or lower, with guards on both sides that no launch may change."""

    def __init__(self, size):
        padded = np.full(size + 2 * GUARD_BYTES, GUARD_VALUE, np.uint8)
        self.guards = [padded[:GUARD_BYTES], padded[-GUARD_BYTES:]]
        self.bytes = padded[GUARD_BYTES:-GUARD_BYTES]
        self.bytes[:] = 0xFE
        self.ptr = padded.ctypes.data + GUARD_BYTES

    def memset_async(self, value, size):
        self.bytes[:size] = value


class Cupy:
    """What the back end uses of the `cupy` module. The rest is NumPy's."""

    ndarray, asarray = ndarray, staticmethod(asarray)

    def __init__(self, warp_size):
        self.warp_size, self.launches = warp_size, []
        self._seeds, self._guards = itertools.count(), []
        self.cuda = SimpleNamespace(
            alloc=self._allocate,
            get_allocator=lambda: self._allocate,
            get_current_stream=lambda: SimpleNamespace(ptr=0),
            MemoryPool=type("MemoryPool", (), {}),
            Device=EmulatedDevice,
            runtime=SimpleNamespace(
                getDevice=lambda: 0,
                getDeviceCount=lambda: 1,
                pointerGetAttributes=lambda address: SimpleNamespace(device=0),
                is_hip=False,
            ),
        )

    def __getattr__(self, name):
        function = getattr(np, name)
        return wraps(function)(lambda *args, **kwargs: asarray(function(*args, **kwargs)))

    def where(self, condition, x, y):
        assert isinstance(condition, ndarray), "CuPy takes only an array here"
        return asarray(np.where(condition, x, y))

    def argsort(self, array):
        return asarray(np.argsort(array, kind="stable"))

    def empty(self, shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        return asarray(self._allocate(size).bytes.view(dtype).reshape(shape))

    def _allocate(self, size):
        memory = Memory(size)
        self._guards = [*self._guards[-12:], *memory.guards]
        return memory

    def RawKernel(self, source, name, options):
        function = _compile_library(source, self.warp_size).launch
        function.restype = ctypes.c_char_p

        def launch(grid, block, arguments, shared_mem):
            buffers = [x for a in arguments for x in (a.tobytes(), ctypes.c_size_t(a.nbytes))]
            error = function(
                *grid, *block, ctypes.c_size_t(shared_mem), *buffers, next(self._seeds)
            )
            assert error is None, error
            assert all((guard == GUARD_VALUE).all() for guard in self._guards), (
                "wrote out of bounds"
            )
            self.launches.append(SimpleNamespace(block_count=grid[0], geometry=arguments[1][0]))

        return launch


class EmulatedDevice(contextlib.nullcontext):
    compute_capability = "90"
    attributes = {"MaxSharedMemoryPerBlockOptin": 227 << 10}  # noqa: RUF012


def call_gemm(a, b, y, should_add):
    """A replacement for the call to cuBLAS."""
    y[...] = np.asarray(a) @ np.asarray(b) + (y if should_add else 0)
