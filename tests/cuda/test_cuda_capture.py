"""During graph capture, no temporary comes from CuPy's pool. The capture itself is mocked."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.cuda import emulation
from support.cuda.device_api import emulate_cupy

import npy_logspace as ls


@pytest.fixture
def launch_allocators():
    """Start a capture, and return a list of the current allocator at each launch."""
    from npy_logspace._backends.cuda import launch

    with emulate_cupy() as cupy:
        pool = type("Pool", (cupy.cuda.MemoryPool,), {"malloc": lambda self, size: None})()
        stack, recorded, original_call = [pool.malloc], [], launch.PreparedCall.__call__

        @contextlib.contextmanager
        def use_allocator(allocator):
            stack.append(allocator)
            yield
            stack.pop()

        def record_launch(*args):
            recorded.append(stack[-1])
            return original_call(*args)

        stream = SimpleNamespace(ptr=1, is_capturing=lambda: True)
        with (
            mock.patch.multiple(
                cupy.cuda, create=True, get_allocator=lambda: stack[-1], malloc_async="graph",
                using_allocator=use_allocator, get_current_stream=lambda: stream,
            ),
            mock.patch.object(launch.PreparedCall, "__call__", record_launch),
        ):  # fmt: skip
            yield recorded


def test_graph_owns_the_temporaries_and_the_result_is_a_copy(launch_allocators):
    x = emulation.asarray(np.zeros(3, np.float32))
    for _ in range(2):
        y = ls.cuda.logaddexp(x, 0)  # the scalar becomes a temporary array
        assert_allclose(np.asarray(y), np.log(2), rtol=1e-6)
        assert y.flags.owndata
    assert launch_allocators == ["graph"] * 2


def test_out_is_returned_without_a_copy(launch_allocators):
    x = emulation.asarray(np.zeros(3, np.float32))
    assert ls.cuda.logaddexp(x, 0.0, out=x) is x
    assert launch_allocators == ["graph"]
