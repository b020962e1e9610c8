"""Objects with `__cuda_array_interface__`, and Dask arrays of CuPy chunks, on the emulated GPU."""

import numpy as np
import pytest
from support.call_table import assert_close
from support.cuda import emulation
from support.cuda.device_api import emulate_cupy

import npy_logspace as ls


class DeviceArray:
    """An array of another GPU library, which has only the interface in common with CuPy's."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__


@pytest.fixture
def cupy():
    with emulate_cupy() as module, np.errstate(all="ignore"):
        yield module


@pytest.fixture
def x(rng):
    return rng.normal(size=(6, 10)).astype(np.float32)[::-1, ::2]


CALLS = {
    "logsumexp": lambda api, x: api.logsumexp(x, 1),
    "weights only": lambda api, x: api.logsumexp(0.0, 1, x, return_sign=True)[0],
    "logcumsumexp": lambda api, x: api.logcumsumexp(x, 1, reverse=True),
    "reduce": lambda api, x: api.logaddexp.reduce(x, 1),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_call_runs_on_the_gpu_and_returns_a_cupy_array(call, x, cupy):
    for api in (ls, ls.cuda):
        y = call(api, DeviceArray(x))
        assert type(y) is cupy.ndarray
        assert_close(y, call(ls, x))


def test_elementwise_call_mixes_it_with_a_cupy_array(x, cupy):
    y = ls.cuda.logaddexp(DeviceArray(x), emulation.asarray(x[0]))
    assert_close(y, np.logaddexp(x, x[0]))


def test_out_is_written_in_place_and_returned(x, cupy):
    expected, out = ls.logcumsumexp(x, 1), DeviceArray(x)
    assert ls.logcumsumexp(out, 1, out=out) is out
    assert_close(x, expected)


def test_read_only_out_is_rejected(x, cupy):
    out = np.zeros_like(x)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="`out` is read-only"):
        ls.logcumsumexp(DeviceArray(x), 1, out=DeviceArray(out))
    assert not out.any()


def test_it_does_not_mix_with_a_numpy_array(x, cupy):
    with pytest.raises(TypeError, match="`b` is a NumPy array"):
        ls.logsumexp(DeviceArray(x), b=x)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ls.logsumexp(x, 1),
        lambda x: ls.logcumsumexp(x, 1, reverse=True, exclusive=True),
        lambda x: ls.logcumsumexp_grad(x, 1.0, 1),
    ],
)
def test_dask_runs_cupy_chunks_on_the_gpu(call, rng, cupy):
    da = pytest.importorskip("dask.array")
    x, launch_count = rng.normal(size=(3, 40)).astype(np.float32), len(cupy.launches)
    lazy = da.from_array(x, (3, 16)).map_blocks(emulation.asarray, meta=emulation.asarray(x[:0]))
    assert_close(call(lazy).compute(scheduler="sync"), call(x))
    assert len(cupy.launches) > launch_count


def test_dask_runs_every_stage_on_the_gpu_if_only_a_row_input_is_there(rng, cupy):
    da = pytest.importorskip("dask.array")
    x, grad = rng.normal(size=(3, 40)).astype(np.float32), np.float32([1, 2, 3])
    lazy = ls.logsumexp_grad(da.from_array(x, (3, 16)), emulation.asarray(grad), 1)
    assert_close(lazy.compute(scheduler="sync"), ls.logsumexp_grad(x, grad, 1))
