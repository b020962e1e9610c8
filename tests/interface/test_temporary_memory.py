"""Conversions do not expand overlapping views, and `initial` and `where` copy no input."""

from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.testing import assert_allclose
from support.allocations import measure_extra_bytes
from support.formulas import compute_log_sum
from support.memory_layouts import LAYOUTS

import npy_logspace as ls

CONVERSIONS = {
    "int32": lambda x: x.astype(np.int32),
    "int64": lambda x: x.astype(np.int64),
    "byte-swapped": lambda x: LAYOUTS["byte-swapped"](x.astype(float)),
    "unaligned": LAYOUTS["unaligned"],
    "bfloat16": lambda x: x.astype(pytest.importorskip("ml_dtypes").bfloat16),
}
# Each is the log sum along the last axis.
REDUCTIONS = {
    "logsumexp": lambda x: ls.logsumexp(x, 1),
    "logsumexp with dtype": lambda x: ls.logsumexp(x, 1, dtype=np.longdouble),
    "weights": lambda x: ls.logsumexp(x, 1, b=1.0),
    "logmeanexp": lambda x: ls.logmeanexp(x, 1) + np.log(x.shape[1]),
    "logmatmulexp": lambda x: ls.logmatmulexp(x, np.zeros(x.shape[1])),
    "reduce": lambda x: ls.logaddexp.reduce(x, 1, initial=-np.inf),
    "reduceat": lambda x: ls.logaddexp.reduceat(x, [0], 1)[:, 0],
    "gufunc": ls.gufuncs.logsumexp,
    "gufunc with dtype": partial(ls.gufuncs.logsumexp, dtype=np.longdouble),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
@pytest.mark.parametrize("reduce", REDUCTIONS.values(), ids=REDUCTIONS)
def test_conversion_does_not_expand_sliding_window(reduce, convert):
    windows = sliding_window_view(convert(np.arange(3000.0) % 7), 1500)
    actual, extra_bytes = measure_extra_bytes(lambda: reduce(windows))
    assert extra_bytes < windows.nbytes / 10
    rtol = 1e-2 if windows.itemsize == 2 else 1e-13
    assert_allclose(actual.astype(float), compute_log_sum(windows), rtol=rtol)


VIEWS = {
    "reversed": lambda x: sliding_window_view(x.ravel(), 900)[::-1, ::-1],
    "coprime steps": lambda x: sliding_window_view(x.ravel(), 3000)[::3, ::2],
    "of a column": lambda x: sliding_window_view(x[:, 3], 30),
    "of rows with gaps": lambda x: sliding_window_view(x[:, :50], 30, axis=0),
    "in two dimensions": lambda x: sliding_window_view(x[::-1], (20, 25)).transpose(2, 0, 3, 1),
    "broadcast": lambda x: np.broadcast_to(sliding_window_view(x[0], 50), (500, 51, 50)),
}


@pytest.mark.parametrize("make_view", VIEWS.values(), ids=VIEWS)
def test_any_overlapping_view_is_converted_at_size_of_its_storage(make_view):
    storage = np.random.default_rng(0).integers(0, 9, (70, 100), np.int16)
    view = make_view(storage)
    actual, extra_bytes = measure_extra_bytes(lambda: ls.logsumexp(view, -1))
    assert extra_bytes < 3 * 8 * storage.size
    assert_allclose(actual, compute_log_sum(view), rtol=1e-14)


def test_conversion_keeps_values_for_any_strides():
    rng = np.random.default_rng(0)
    storage = rng.integers(-99, 99, 400, np.int16)
    for _ in range(500):
        ndim = rng.integers(1, 5)
        view = as_strided(storage[200:], rng.integers(1, 6, ndim), 2 * rng.integers(-9, 10, ndim))
        assert np.array_equal(ls.logsumexp(view, ()), view)


# Each maps (x, where) to a result, beside the definition of that result.
CALLS = {
    "initial": (
        lambda x, where: ls.logaddexp.reduce(x, -1, initial=1.0),
        lambda x, where: np.logaddexp(compute_log_sum(x), 1),
    ),
    "initial and where": (
        lambda x, where: ls.logaddexp.reduce(x, -1, initial=np.float32(1), where=where),
        lambda x, where: np.logaddexp(compute_log_sum(x, where=where), 1),
    ),
    "logsubexp.reduce": (
        lambda x, where: ls.logsubexp.reduce(x, -1, initial=20, where=where),
        lambda x, where: np.log(np.exp(20) - np.exp(compute_log_sum(x, where=where))),
    ),
    "logsumexp": (
        lambda x, where: ls.logsumexp(x, -1, 2.0, where=where),
        lambda x, where: compute_log_sum(x, where=where) + np.log(2),
    ),
    "logmeanexp": (
        lambda x, where: ls.logmeanexp(x, -1, where=where),
        lambda x, where: compute_log_sum(x, where=where) - np.log(where.sum(-1)),
    ),
    "logsumexp_grad": (
        lambda x, where: ls.logsumexp_grad(x, 1.0, -1, where=where),
        lambda x, where: where * np.exp(x - compute_log_sum(x, where=where)[..., None]),
    ),
    "Python weight and dtype": (
        lambda x, where: ls.logsumexp(x, -1, 1e-9, where=where, dtype=x.dtype),
        lambda x, where: compute_log_sum(x, where=where) + np.log(1e-9),
    ),
    "Python grad and NumPy axis": (
        lambda x, where: ls.logsumexp_grad(x, 0.1, np.int64(-1), where=where),
        lambda x, where: 0.1 * where * np.exp(x - compute_log_sum(x, where=where)[..., None]),
    ),
    "cumprod": (
        lambda x, where: ls.cumprod(x.T, 0)[:2].T,
        lambda x, where: x[..., :2].astype(float).cumprod(-1),
    ),
}


@pytest.mark.parametrize(("call", "reference"), CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("shape", [(2**21,), (2**20, 2), (2**16, 32)], ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_extra_memory_is_under_a_tenth_of_input(call, reference, shape, dtype):
    rng = np.random.default_rng(0)
    x, where = rng.uniform(0.9, 1, shape).astype(dtype), rng.random(shape) < 0.5
    where[..., 0] = True
    actual, extra_bytes = measure_extra_bytes(lambda: call(x, where))
    assert extra_bytes < x.nbytes / 10
    limits = np.finfo(dtype)
    expected = reference(x, where)
    assert_allclose(actual, expected, rtol=8 * limits.eps, atol=limits.smallest_subnormal)


@pytest.mark.parametrize("keepdims", [False, True])
def test_reduce_with_initial_writes_to_out_without_temporary(keepdims):
    x = np.random.default_rng(0).normal(size=(2, 512, 2048)).astype(np.float32).transpose(2, 0, 1)
    expected = np.log(np.exp(x.astype(float)).sum(1, keepdims=keepdims) + np.exp(3))
    out = np.zeros(expected.shape, np.float32)
    call = partial(ls.logaddexp.reduce, x, 1, keepdims=keepdims, initial=3)
    _, extra_bytes = measure_extra_bytes(lambda: call(out=out))
    assert extra_bytes < x.nbytes / 10
    assert_allclose(out, expected, rtol=1e-6)
    assert call(dtype=np.float64).flags.f_contiguous
