"""The PyTorch adapter's CUDA path, with no GPU: CPU tensors stand for CUDA tensors."""

import contextlib
import ctypes
import weakref
from types import SimpleNamespace
from unittest import mock

import cupy
import pytest
from support.cuda.device_api import emulate_cupy

import npy_logspace as ls

torch = pytest.importorskip("torch")

from support import torch_reference  # noqa: E402

from npy_logspace._adapters.torch import autograd, cuda, execution  # noqa: E402

STREAM_ADDRESS = 0x5EED0


@pytest.fixture
def current_devices():
    """Mock PyTorch's CUDA state. The result is the stack of devices that were made current."""
    stack = []

    @contextlib.contextmanager
    def use_device(device):
        stack.append(device)
        yield
        stack.pop()

    stream = SimpleNamespace(cuda_stream=STREAM_ADDRESS)
    with mock.patch.multiple(torch.cuda, device=use_device, current_stream=lambda device: stream):
        yield stack


def test_cupy_uses_the_stream_and_the_allocator_of_pytorch_during_a_call(current_devices):
    device, events, tensors = torch.device("cpu"), [], []
    allocate_tensor, previous_allocator = torch.empty, cupy.cuda.get_allocator()

    @contextlib.contextmanager
    def use_stream(stream):  # CuPy's own needs a driver
        events.append(stream.__cuda_stream__())
        yield
        events.append("restored")

    def record_tensor(*args, **kwargs):
        tensor = allocate_tensor(*args, **kwargs)
        tensors.append(weakref.ref(tensor))
        return tensor

    with (
        mock.patch.object(cupy.cuda, "Stream", SimpleNamespace(from_external=use_stream)),
        mock.patch.object(torch, "empty", record_tensor),
        cuda.use_pytorch_resources(device),
    ):
        assert (current_devices, events) == ([device], [(0, STREAM_ADDRESS)])
        memory = cupy.cuda.alloc(100)
        assert (memory.ptr, memory.mem.size) == (tensors[0]().data_ptr(), 100)
        del memory
        assert tensors[0]() is None
    assert (current_devices, events[-1]) == ([], "restored")
    assert cupy.cuda.get_allocator() == previous_allocator


def test_view_has_the_address_and_the_strides_of_the_tensor():
    x = torch.zeros(4, 6, dtype=torch.float64).T[1::2]
    array = cuda.view_on_device(x)
    assert (array.data.ptr, array.shape, array.strides) == (x.data_ptr(), (3, 4), (16, 48))


def view_memory(address, byte_count, owner, device):
    return SimpleNamespace(bytes=(ctypes.c_char * byte_count).from_address(address), owner=owner)


@pytest.mark.parametrize(
    "name", ["logaddexp broadcast", "logsumexp", "logsumexp groups", "cumprod", "logmatmulexp"]
)
def test_emulated_kernels_give_the_values_and_gradients_of_the_definition(name, current_devices):
    call, x = torch_reference.CALLS[name], torch_reference.draw_tensor(3, 4)
    with (
        emulate_cupy() as emulation,
        mock.patch.multiple(
            emulation.cuda,
            create=True,
            UnownedMemory=view_memory,
            MemoryPointer=lambda memory, offset: memory,
            Stream=SimpleNamespace(from_external=contextlib.nullcontext),
            using_allocator=contextlib.nullcontext,
        ),
        mock.patch.object(cuda, "cupy", emulation),
        mock.patch.object(autograd, "run_on_host", execution.run_on_gpu),
    ):
        launch_count = len(emulation.launches)
        actual = call(ls.torch, x)
        (gradient,) = torch.autograd.grad(actual.sin().sum(), x)
        assert len(emulation.launches) >= launch_count + 2
    expected = call(torch_reference, x)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected.sin().sum(), x)[0])
