"""Dask arrays with mixed chunk dtypes, in lists, in `.outer`, and under query planning."""

import os
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import formulas
from support.child_process import get_python_output
from support.dask_graphs import fail_on_compute

import npy_logspace as ls

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


# Each works along the first axis of a positive matrix, beside the definition of its result.
# Each call operates along axis 0.
sum_suffixes = partial(formulas.sum_suffixes, axis=0)
compute_log_sum = partial(formulas.compute_log_sum, axis=0)
compute_softmax = partial(formulas.compute_softmax, axis=0)
compute_log_scan = partial(formulas.compute_log_scan, axis=0)

CALLS = {
    "logsumexp": (lambda x: ls.logsumexp(x, 0), compute_log_sum),
    "logsumexp of all": (ls.logsumexp, lambda x: compute_log_sum(x.ravel())),
    "weights": (lambda x: ls.logsumexp(x, 0, x), lambda x: compute_log_sum(x + np.log(x))),
    "sign": (lambda x: ls.logsumexp(x, 0, return_sign=True)[1], lambda x: np.ones(x.shape[1])),
    "logmeanexp": (
        lambda x: ls.logmeanexp(x, 0, where=x > 1),
        lambda x: np.log(np.exp(x).mean(0, where=x > 1)),
    ),
    "softmax": (lambda x: ls.softmax(x, 0), compute_softmax),
    "log_softmax": (lambda x: ls.log_softmax(x, 0), lambda x: x - compute_log_sum(x)),
    "logcumsumexp": (lambda x: ls.logcumsumexp(x, 0), compute_log_scan),
    "cumprod": (
        lambda x: ls.cumprod(x, 0, reverse=True, exclusive=True),
        lambda x: np.cumprod(x[::-1], 0)[::-1] / x,
    ),
    "logmatmulexp": (lambda x: ls.logmatmulexp(x.T, x), lambda x: np.log(np.exp(x.T) @ np.exp(x))),
    "vector by matrix": (
        lambda x: ls.logmatmulexp(np.zeros(x.shape[0]), x),
        compute_log_sum,
    ),
    "logaddexp_grad": (
        lambda x: ls.logaddexp_grad(x, 0.0, 1.0)[1],
        lambda x: (1 / (1 + np.exp(x))).sum(),
    ),
    "logsumexp_grad": (
        lambda x: ls.logsumexp_grad(x, x[0], 0),
        lambda x: x[0] * compute_softmax(x),
    ),
    "logcumsumexp_grad": (
        lambda x: ls.logcumsumexp_grad(x, 1.0, 0, reverse=True),
        lambda x: np.exp(x) * np.cumsum(1 / sum_suffixes(np.exp(x)), 0),
    ),
    "cumprod_grad": (
        lambda x: ls.cumprod_grad(x, 1.0, 0),
        lambda x: sum_suffixes(np.cumprod(x, 0)) / x,
    ),
    "logaddexp": (lambda x: ls.logaddexp(x, x), lambda x: x + np.log(2)),
    "reduce": (
        lambda x: ls.logaddexp.reduce(x, initial=0),
        lambda x: np.log1p(np.exp(x).sum(0)),
    ),
    "outer": (lambda x: ls.logaddexp.outer(x, x[0]), lambda x: np.logaddexp(x[..., None], x[0])),
    "logsubexp.reduce": (
        lambda x: ls.logsubexp.reduce(da.concatenate([x[:1] + 9, x[1:]])),
        lambda x: np.log(np.exp(x[0] + 9) - np.exp(x[1:]).sum(0)),
    ),
    "logsubexp.accumulate": (
        lambda x: ls.logsubexp.accumulate(da.concatenate([x[:1] + 9, x]))[1:],
        lambda x: np.log(np.exp(x[0] + 9) - np.exp(x).cumsum(0)),
    ),
    "gufunc": (lambda x: ls.gufuncs.logcumsumexp(x.T.rechunk(-1)).T, compute_log_scan),
    "list": (lambda x: ls.logsumexp([x, x + 1], 0), lambda x: x + np.log1p(np.e)),
}
each_call = pytest.mark.parametrize(("call", "reference"), CALLS.values(), ids=CALLS)


def assert_lazy_and_close(call, x, expected):
    with dask.config.set(scheduler=fail_on_compute):
        y = call(x)
    actual = y.compute(scheduler="sync")
    assert (y.shape, y.dtype) == (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    assert_allclose(np.ma.filled(actual, 0), np.ma.filled(expected, 0), rtol=1e-12)


@each_call
@pytest.mark.parametrize("chunks", [-1, (3, 2)], ids=str)
def test_result_is_lazy_and_correct(call, reference, chunks):
    x = np.random.default_rng(0).uniform(0.5, 2, (40, 3))
    assert_lazy_and_close(call, da.from_array(x, chunks), reference(x))


@each_call
@pytest.mark.parametrize("chunk_dtype", [np.int8, np.int64, np.float16])
def test_chunks_are_converted_to_declared_dtype(call, reference, chunk_dtype):
    x = np.random.default_rng(0).integers(1, 4, (20, 3)).astype(float)
    lazy = da.from_array(x, (10, 3)).map_blocks(np.ndarray.astype, chunk_dtype, meta=x[:0, :0])
    assert_lazy_and_close(call, lazy, reference(x))


def test_complex_chunk_of_real_array_is_rejected():
    x = da.ones(4, chunks=2).map_blocks(np.multiply, 1j, meta=np.empty(0))
    with pytest.raises(TypeError, match="complex128"):
        ls.logsumexp(x).compute()


def test_outer_uses_own_ufuncs():
    z = np.array([1j, 2 + 1j])
    expected = np.log(np.exp(z[:, None]) + np.exp(z))
    assert_lazy_and_close(lambda x: ls.logaddexp.outer(x, x), da.from_array(z, 1), expected)
    assert_lazy_and_close(lambda x: ls.logaddexp.outer(z, x), da.from_array(z, 1), expected)
    expected = np.log(np.exp(z.real[:, None] + 3) - np.exp(z.real))
    assert_lazy_and_close(lambda x: ls.logsubexp.outer(x + 3, x), da.from_array(z.real), expected)


def test_masks_apply_in_lists_scans_and_gufuncs():
    masked = np.ma.masked_array([0.0, 50.0, 0.0], [False, True, False])
    scanned = np.ma.masked_array(np.log([1, 1, 2]), masked.mask)
    for call, expected in [
        (lambda x: ls.logsumexp([x, np.zeros(3)], 0), np.log([2, 1, 2])),
        (lambda x: ls.logaddexp.reduce([[x]], None), np.log(2)),
        (lambda x: ls.logaddexp([x], -np.inf), masked[None]),
        (ls.logcumsumexp, scanned),
        (lambda x: ls.gufuncs.logcumsumexp(x.rechunk(-1)), scanned),
        (lambda x: ls.gufuncs.logsumexp(x.rechunk(-1)), np.log(2)),
    ]:
        assert_lazy_and_close(call, da.from_array(masked, 2), expected)


def test_ragged_list_is_rejected():
    with pytest.raises(ValueError, match="`a` holds arrays of different shapes"):
        ls.logsumexp([da.ones(2), da.ones(3)])


@pytest.mark.skipif("DASK_ARRAY__QUERY_PLANNING" in os.environ, reason="this is the child process")
def test_this_file_passes_with_query_planning():
    arguments = ["-q", "-p", "no:cacheprovider", __file__]
    code = f"import pytest; raise SystemExit(pytest.main({arguments!r}))"
    get_python_output(code, DASK_ARRAY__QUERY_PLANNING="True")
