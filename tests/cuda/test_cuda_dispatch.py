"""Real CuPy arrays reach the CUDA back end. They are in host memory, so no kernel runs."""

import contextlib
import inspect
import pickle
import subprocess
import sys
from functools import cache
from types import SimpleNamespace
from unittest import mock

import cupy
import numpy as np
import pytest

import npy_logspace as ls
from npy_logspace import cuda
from npy_logspace._backends.cuda import launch, replay


def create_host_backed_array(shape, dtype=np.float32, device=0):
    host = np.zeros(shape, dtype)
    memory = cupy.cuda.UnownedMemory(host.ctypes.data, host.nbytes, host, device)
    return cupy.ndarray(host.shape, host.dtype, cupy.cuda.MemoryPointer(memory, 0))


@pytest.fixture
def launches():
    """The kernel, the current device and the arguments of each launch."""
    recorded, current = [], [0]

    @contextlib.contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    def compile_kernel(_, variant):
        return lambda *args, shared_mem: recorded.append(
            SimpleNamespace(name=variant.kernel, device=current[-1], args=args)
        )

    def allocate(size):
        return create_host_backed_array(size, np.uint8, current[-1]).data

    with (
        mock.patch.multiple(
            launch, _compile=compile_kernel, _get_tuning=lambda _: launch.TUNING,
            prepare_call=cache(launch.PreparedCall),
        ),
        mock.patch.object(replay, "find_recordings", cache(replay.find_recordings.__wrapped__)),
        mock.patch.object(cupy, "empty", lambda *x: create_host_backed_array(*x, current[-1])),
        mock.patch.multiple(cupy.cuda, Device=device, alloc=allocate),
        mock.patch.object(cupy.cuda.runtime, "getDevice", side_effect=lambda: current[-1]),
        mock.patch.object(launch, "is_capturing", return_value=False),
    ):  # fmt: skip
        yield recorded


CALLS = {
    "logsumexp": (lambda x: ls.logsumexp(x, 1), "logsumexp", (3,)),
    "weights": (lambda x: ls.logsumexp(x, b=x), "weighted_logsumexp", ()),
    "softmax": (lambda x: ls.softmax(x, 0), "softmax", (3, 5)),
    "scan": (lambda x: ls.logcumsumexp(x, 1), "logcumsumexp", (3, 5)),
    "gradient": (lambda x: ls.cumprod_grad(x, x, 1), "cumprod_grad", (3, 5)),
    "product": (lambda x: ls.logmatmulexp(x, x.T), "logdotexp", (3, 3)),
    "reduce": (ls.logaddexp.reduce, "logsumexp", (5,)),
    "accumulate": (ls.logaddexp.accumulate, "logcumsumexp", (3, 5)),
    "cuda.reduce": (cuda.logaddexp.reduce, "logsumexp", (5,)),
    "cuda.logaddexp": (lambda x: cuda.logaddexp(x, x[0]), "logaddexp", (3, 5)),
}


@pytest.mark.parametrize("device", [0, 1])
@pytest.mark.parametrize("name", CALLS)
def test_kernel_runs_on_the_device_of_its_array(launches, name, device):
    call, kernel, shape = CALLS[name]
    y = call(create_host_backed_array((3, 5), device=device))
    assert (type(y), y.shape, y.dtype, y.data.device_id) == (
        cupy.ndarray,
        shape,
        np.float32,
        device,
    )
    assert [(launch.name, launch.device) for launch in launches] == [(kernel, device)]


def test_a_view_is_not_copied_and_the_result_keeps_its_order(launches):
    x = create_host_backed_array((6, 10))[::-1, ::2].T
    y = ls.logcumsumexp(x, 0)
    (addresses,), (geometry,) = launches[0].args[2]
    assert addresses["addresses"][:2].tolist() == [x.data.ptr, y.data.ptr]
    assert [(axis["size"], axis["strides"][0]) for axis in geometry["axes"][:2]] == [
        (6, -40),
        (5, 8),
    ]
    assert y.flags.f_contiguous


@pytest.mark.parametrize("device", [0, 1])
def test_an_object_with_the_cuda_array_interface_is_viewed_on_its_device(launches, device):
    x = create_host_backed_array((3, 5), device=device)
    foreign = SimpleNamespace(__cuda_array_interface__={"data": (x.data.ptr, False)})
    attributes = SimpleNamespace(device=device)
    with (
        mock.patch.object(cupy.cuda.runtime, "pointerGetAttributes", return_value=attributes),
        mock.patch.object(cupy, "asarray", return_value=x) as asarray,
    ):
        ls.logcumsumexp(foreign, 1)
    asarray.assert_called_once_with(foreign)
    assert [launch.device for launch in launches] == [device]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x: ls.logsumexp(x, b=np.ones(5)), "b"),
        (lambda x: ls.logsumexp(np.ones(5), b=x), "a"),
        (lambda x: ls.logcumsumexp(x, out=np.ones(5)), "out"),
        (lambda x: cuda.logaddexp(x, np.ones(5)), "x2"),
    ],
)
def test_numpy_and_cupy_arrays_do_not_mix(launches, call, name):
    with pytest.raises(TypeError, match=f"`{name}`"):
        call(create_host_backed_array(5))
    assert not launches


def test_arrays_on_two_devices_are_refused(launches):
    with pytest.raises(ValueError, match="different devices"):
        ls.logsumexp(create_host_backed_array(5), b=create_host_backed_array(5, device=1))


@pytest.mark.parametrize("name", cuda.__all__)
def test_each_callable_has_the_cpus_signature_and_pickles(name):
    ours, theirs = getattr(cuda, name), getattr(ls, name)
    if isinstance(theirs, np.ufunc):
        assert ours.nin == theirs.nin
    else:
        assert inspect.signature(ours) == inspect.signature(theirs)
    assert pickle.loads(pickle.dumps(ours)) is ours


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("sys.modules['cupy'] = None", "needs CuPy"),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = ''", "needs an NVIDIA GPU"),
    ],
)
def test_error_names_the_missing_dependency(tmp_path, setup, message):
    code = f"import os, sys; {setup}; import npy_logspace as ls; ls.cuda.logsumexp([1.0])"
    child = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert message in child.stderr.splitlines()[-1]


def test_no_optional_array_library_is_imported_until_needed(tmp_path):
    code = "import sys, npy_logspace as ls; ls.logsumexp([[1]], 0); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "npy_logspace" in modules
    assert not {"cupy", "dask", "torch", "xarray", "scipy", "pandas"} & set(modules)
