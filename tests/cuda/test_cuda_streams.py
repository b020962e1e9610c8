"""Side streams and CUDA graphs, in CuPy and in PyTorch. These need a GPU."""

import cupy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.cuda.device_api import IS_ON_DEVICE

import npy_logspace as ls

pytestmark = pytest.mark.skipif(not IS_ON_DEVICE, reason="needs a GPU and NPY_LOGSPACE_TEST_DEVICE")

LENGTH = 1 << 22  # a row of many tiles, whose scan needs scratch memory
DELAY_CYCLES = 10**8  # keeps a stream busy while the host enqueues the later work


def draw_row(seed):
    return np.random.default_rng(seed).standard_normal(LENGTH, np.float32)


def assert_is_scan_of(actual, row):
    assert_allclose(actual, np.log(np.cumsum(np.exp(row.astype(float)))), rtol=1e-5, atol=1e-5)


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    ls.torch.logcumsumexp(module.zeros(LENGTH, device="cuda"), 0)  # compiles the kernel
    module.cuda.synchronize()
    return module


def test_cupy_call_is_ordered_on_a_side_stream():
    row = draw_row(0)
    source, x = cupy.asarray(row), cupy.zeros(LENGTH, np.float32)
    ls.logcumsumexp(x)  # compiles the kernel
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(500):  # a kernel on any other stream would read these zeros
            x *= 0
        x += source
        actual = ls.logcumsumexp(x).get()
    assert_is_scan_of(actual, row)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])  # float64 needs a converted input
def test_cupy_graph_replays_and_owns_its_scratch_memory(dtype):
    x, y = cupy.zeros(LENGTH, np.float32), cupy.empty(LENGTH, dtype)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        ls.logcumsumexp(x, out=y)
        stream.begin_capture()
        ls.logcumsumexp(x, out=y)
        graph = stream.end_capture()
        # These would take any memory that the captured call had returned to the pool.
        sentinels = [cupy.ones(1 << power, np.uint8) for power in range(9, 26) for _ in range(2)]
        for seed in range(2):
            x.set(row := draw_row(seed))
            graph.launch(stream)
            assert_is_scan_of(y.get(), row)
        assert all((sentinel.get() == 1).all() for sentinel in sentinels)


def test_pytorch_call_is_ordered_on_a_side_stream(torch):
    row = draw_row(0)
    source, x = torch.from_numpy(row).cuda(), torch.zeros(LENGTH, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        actual = ls.torch.logcumsumexp(x.copy_(source), 0).cpu()
    assert_is_scan_of(actual.numpy(), row)


def test_pytorch_call_takes_no_memory_from_cupy(torch):
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    byte_count = pool.total_bytes()
    ls.torch.logcumsumexp(torch.zeros(LENGTH, device="cuda"), 0)
    assert pool.total_bytes() == byte_count


def test_record_stream_protects_a_pytorch_result(torch):
    row, side_stream = draw_row(0), torch.cuda.Stream()
    x = torch.from_numpy(row).cuda()
    other, y = x + 5, ls.torch.logcumsumexp(x, 0)
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        torch.cuda._sleep(DELAY_CYCLES)
        copy = y.clone()
    y.record_stream(side_stream)
    del y
    ls.torch.logcumsumexp(other, 0)  # would overwrite an unprotected `y`
    torch.cuda.synchronize()
    assert_is_scan_of(copy.cpu().numpy(), row)


def test_pytorch_graph_replays_both_passes(torch):
    x = torch.zeros(LENGTH, device="cuda", requires_grad=True)

    def run_both_passes():
        y = ls.torch.logcumsumexp(x, 0)
        return y.detach(), torch.autograd.grad(y[-1], x)[0]

    side_stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        run_both_passes()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=side_stream):
        y, gradient = run_both_passes()
    for seed in range(2):
        row = torch.from_numpy(draw_row(seed))
        x.detach().copy_(row)
        graph.replay()
        assert_is_scan_of(y.cpu().numpy(), row.numpy())
        assert_allclose(gradient.cpu().numpy(), row.double().softmax(0).numpy(), rtol=1e-4)
