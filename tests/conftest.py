"""Fixtures that select the target and the thread count of a test's calls."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
from support.cuda.device_api import create_cuda_api

import npy_logspace as ls
from npy_logspace import _npy_logspace as core

# CuPy has no build for macOS, and the emulation needs Linux.
HAS_CUPY = sys.platform == "linux" and find_spec("cupy") is not None
TARGETS = [*core.list_targets(), *["cuda"] * HAS_CUPY]
collect_ignore = [] if HAS_CUPY else ["cuda"]


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc):
    # Running last makes the target vary fastest, so consecutive tests reuse a cached reference.
    if "api" in metafunc.fixturenames:
        metafunc.parametrize("api", TARGETS, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.name and "complex128" in item.name:
            item.add_marker("exhaustive")

    def should_deselect(item):
        is_on_gpu = hasattr(item, "callspec") and item.callspec.params.get("api") == "cuda"
        return is_on_gpu and item.get_closest_marker("cpu_only")

    items[:] = [item for item in items if not should_deselect(item)]


@pytest.fixture
def api(request):
    """The public functions and ufuncs, for NumPy arrays, on each target that this machine has."""
    if request.param == "cuda":
        with create_cuda_api() as functions:
            yield functions
        return
    previous_target = core.get_target()
    core.set_target(request.param)
    yield ls
    core.set_target(previous_target)


@pytest.fixture
def set_threads():
    """`ls.set_num_threads`, with the thread count restored when the test ends."""
    previous_thread_count = ls.get_num_threads()
    yield ls.set_num_threads
    ls.set_num_threads(previous_thread_count)


@pytest.fixture
def rng():
    return np.random.default_rng(20240229)
