"""Work that is delegated to NumPy or BLAS returns to the interpreter often enough for Ctrl-C."""

import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npy_logspace as ls


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_signal_handlers_run_throughout_a_long_product():
    a, times = np.zeros((4096, 4096)), [time.process_time()]
    handler = signal.signal(signal.SIGPROF, lambda *_: times.append(time.process_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)
    try:
        ls.logmatmulexp(a, a)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    intervals = np.diff([*times, time.process_time()])
    assert intervals.max() < intervals.sum() / 3


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((9_000_001,), 0, "f"), ((3001, 3000), 0, "f"), ((3, 5, 600_000), 1, "F")],
    ids=str,
)
def test_long_running_product_has_numpys_values(shape, axis, dtype):
    x = np.random.default_rng(0).uniform(0.9999, 1.0001, shape).astype(dtype)
    if x.dtype.kind == "c":
        x *= np.exp(0.1j)
    expected = np.cumprod(x, axis)
    assert_array_equal(ls.cumprod(x, axis), expected)
    assert_array_equal(ls.cumprod(x, axis, out=x), expected)


def test_long_conversion_keeps_values_and_memory_order():
    x = np.random.default_rng(0).integers(-99, 99, (3001, 3000), np.int8).T
    actual = ls.logsumexp(x, ())
    assert actual.flags.f_contiguous
    assert_array_equal(actual, x)
