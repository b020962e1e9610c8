"""float16 and bfloat16 are computed in float32 or wider, and rounded once."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.allocations import measure_extra_bytes
from support.child_process import get_python_output
from support.expected import ensure_tuple
from support.formulas import (
    compute_log_scan,
    compute_log_scan_grad,
    compute_log_sum,
    compute_product_grad,
    compute_softmax,
)

import npy_logspace as ls

LENGTH = 3000


@pytest.fixture
def bfloat16():
    return np.dtype(pytest.importorskip("ml_dtypes").bfloat16)


@pytest.fixture(params=["float16", "bfloat16"])
def dtype(request):
    return request.getfixturevalue("bfloat16") if request.param == "bfloat16" else np.dtype("e")


def assert_rounded_once(actual, expected, dtype):
    """The error is half a unit in the last place, plus a margin for float32's own errors."""
    assert actual.dtype == dtype
    assert actual.shape == np.shape(expected)
    precision, min_exponent = (11, -24) if dtype == np.float16 else (8, -133)
    ulp = 2.0 ** np.maximum(np.frexp(expected)[1] - precision, min_exponent)
    assert np.max(abs(np.asarray(actual).astype(float) - expected) / ulp, initial=0) <= 0.52


def make_uniform(low, high, shape, dtype, seed=0):
    """Return the values in `dtype`, and the same values in float64."""
    x = np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)
    return x, x.astype(float)


# Each maps a matrix of values near 1 to a result, beside the definition of that result.
CALLS = {
    "logsumexp": (partial(ls.logsumexp, axis=1), compute_log_sum),
    "logsumexp of all": (ls.logsumexp, lambda x: compute_log_sum(x.ravel())),
    "logsumexp of rows": (lambda x: ls.logsumexp(list(x), 1), compute_log_sum),
    "weights": (lambda x: ls.logsumexp(x, 1, x), lambda x: compute_log_sum(x + np.log(x))),
    "sign": (
        lambda x: ls.logsumexp(x, 1, -2.0, return_sign=True),
        lambda x: (compute_log_sum(x) + np.log(2), -np.ones(len(x))),
    ),
    "logmeanexp": (partial(ls.logmeanexp, axis=1), lambda x: np.log(np.exp(x).mean(1))),
    "softmax": (
        partial(ls.softmax, axis=1, return_logsumexp=True),
        lambda x: (compute_softmax(x), compute_log_sum(x)),
    ),
    "log_softmax": (partial(ls.log_softmax, axis=1), lambda x: np.log(compute_softmax(x))),
    "logcumsumexp": (partial(ls.logcumsumexp, axis=1), compute_log_scan),
    "cumprod": (partial(ls.cumprod, axis=1), lambda x: x.cumprod(1)),
    "reversed cumprod": (
        partial(ls.cumprod, axis=1, reverse=True, exclusive=True),
        lambda x: (x[:, ::-1].cumprod(1) / x[:, ::-1])[:, ::-1],
    ),
    "logmatmulexp": (lambda x: ls.logmatmulexp(x, x.T), lambda x: np.log(np.exp(x) @ np.exp(x.T))),
    "matrix by vector": (lambda x: ls.logmatmulexp(x, x[0]), lambda x: compute_log_sum(x + x[0])),
    "logaddexp_grad": (
        lambda x: ls.logaddexp_grad(x, -x[:, :1], 2**-22)[1],
        lambda x: (2**-22 / (1 + np.exp(x + x[:, :1]))).sum(1, keepdims=True),
    ),
    "logsumexp_grad": (lambda x: ls.logsumexp_grad(x, 1.0, 1), compute_softmax),
    "logcumsumexp_grad": (
        lambda x: ls.logcumsumexp_grad(x, x, 1),
        lambda x: compute_log_scan_grad(x, x),
    ),
    "cumprod_grad": (lambda x: ls.cumprod_grad(x, x, 1), lambda x: compute_product_grad(x, x)),
    "logaddexp": (lambda x: ls.logaddexp(x, x[0]), lambda x: np.log(np.exp(x) + np.exp(x[0]))),
    "logaddexp of a number": (lambda x: ls.logaddexp(x, 2), lambda x: np.logaddexp(x, 2)),
    "logaddexp of scalars": (lambda x: ls.logaddexp(*x[0, :2]), lambda x: np.logaddexp(*x[0, :2])),
    "logsubexp": (lambda x: ls.logsubexp(x, -x), lambda x: np.log(2 * np.sinh(x))),
    "log1mexp": (lambda x: ls.log1mexp(-x), lambda x: np.log1p(-np.exp(-x))),
    "reduce": (partial(ls.logaddexp.reduce, axis=1), compute_log_sum),
    "reduce with initial": (
        partial(ls.logaddexp.reduce, axis=1, initial=9.01),
        lambda x: np.logaddexp(compute_log_sum(x), 9.01),
    ),
    "accumulate": (partial(ls.logaddexp.accumulate, axis=1), compute_log_scan),
    "reduceat": (lambda x: ls.logaddexp.reduceat(x.T, [0])[0], compute_log_sum),
    "reduceat of rows": (lambda x: ls.logaddexp.reduceat(list(x.T), [0])[0], compute_log_sum),
    "outer": (lambda x: ls.logaddexp.outer(x, x[0, :2]), lambda x: np.logaddexp.outer(x, x[0, :2])),
    "logsubexp.outer": (
        lambda x: ls.logsubexp.outer(x[0], -x[:, 0]),
        lambda x: np.log(np.subtract.outer(np.exp(x[0]), np.exp(-x[:, 0]))),
    ),
    "gufuncs.logsumexp": (ls.gufuncs.logsumexp, compute_log_sum),
    "gufuncs.logcumsumexp": (ls.gufuncs.logcumsumexp, compute_log_scan),
    "gufuncs.logcumsumexp_grad": (
        lambda x: ls.gufuncs.logcumsumexp_grad(x, x),
        lambda x: compute_log_scan_grad(x, x),
    ),
    "gufuncs.cumprod_grad": (
        lambda x: ls.gufuncs.cumprod_grad(x, x),
        lambda x: compute_product_grad(x, x),
    ),
}


@pytest.mark.parametrize("row_count", [3, 30])
@pytest.mark.parametrize(("call", "reference"), CALLS.values(), ids=CALLS)
def test_result_is_rounded_once(call, reference, row_count, dtype):
    x, exact = make_uniform(0.99, 1.01, (row_count, LENGTH), dtype)
    with np.errstate(all="raise"):
        results = ensure_tuple(call(x))
    for actual, expected in zip(results, ensure_tuple(reference(exact)), strict=True):
        assert_rounded_once(actual, expected, dtype)


@pytest.mark.parametrize(
    "name",
    [name for name in CALLS if not name.startswith(("reduceat", "gufuncs", "logaddexp of sc"))],
)
def test_result_is_rounded_once_across_dask_chunks(name, dtype):
    da = pytest.importorskip("dask.array")
    call, reference = CALLS[name]
    x, exact = make_uniform(0.99, 1.01, (2, LENGTH), dtype)
    results = ensure_tuple(call(da.from_array(x, (2, 250))))
    for actual, expected in zip(results, ensure_tuple(reference(exact)), strict=True):
        assert actual.dtype == dtype
        assert_rounded_once(actual.compute(scheduler="sync"), expected, dtype)


def test_gradients_are_summed_over_broadcast_axes_before_rounding(dtype):
    _, tiny = ls.logaddexp_grad(np.zeros(10**6, dtype), dtype.type(-18), np.ones(10**6, dtype))
    assert_rounded_once(tiny, 1e6 / (1 + np.exp(18)), dtype)
    grad, b = np.array([1000, -992], dtype), np.array([0.01], dtype)
    _, cancelled = ls.logsumexp_grad(np.zeros((2, 1), dtype), grad, 1, b)
    assert_rounded_once(cancelled, 8 / b.astype(float), dtype)
    a, weights = np.array([0, -18], dtype), np.ones((50_000, 2), dtype)
    by_a, _ = ls.logsumexp_grad(a, 1.0, 1, weights)
    assert_rounded_once(by_a, 50_000 * compute_softmax(a.astype(float)), dtype)


def test_running_product_may_leave_range_of_float16():
    with np.errstate(over="ignore"):
        actual = ls.cumprod(np.float16([2**-10, 2**-10, 2**-10, 2**15, 2**15, 2**15, 4, 2**-10]))
    assert actual.tolist() == [2**-10, 2**-20, 0, 2**-15, 1, 2**15, np.inf, 2**7]


@pytest.mark.parametrize("shape", [(3,), (100_000,), (3, 2), (100_000, 2)], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_at_rounds_each_element_once(shape, order, dtype):
    indices = np.tile([0, -1, shape[0] - 1], 1000)
    values, exact = make_uniform(-3, -2, (3000, *shape[1:]), dtype)
    totals = np.zeros(shape)
    np.add.at(totals, indices, np.exp(exact))
    for ufunc, sign in [(ls.logaddexp, 1), (ls.logsubexp, -1)]:
        target = np.full(shape, 7, dtype, order)
        ufunc.at(target, indices, values)
        assert_rounded_once(target, np.log(np.exp(7) + sign * totals), dtype)
    target = np.full(shape, -20, dtype, order)
    ls.log1mexp.at(target, [1, 1])  # the intermediate value is below float16's range
    assert_array_equal(target.astype(float), -20)


@pytest.mark.parametrize("length", [3, 100_000])
def test_at_rejects_bad_index_before_writing(length, dtype):
    target = np.zeros(length, dtype)
    with pytest.raises(IndexError, match="out of bounds"):
        ls.logaddexp.at(target, [0, length], 1.0)
    assert not target.astype(float).any()


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (1.5, "bfloat16"),
        (True, "bfloat16"),
        (np.int8(1), "bfloat16"),
        (np.int16(1), "float32"),
        (np.float16(1), "float32"),
        (np.float64(1), "float64"),
        (1j, "complex64"),
    ],
)
def test_bfloat16_promotes_like_a_two_byte_float(other, expected, bfloat16):
    x = np.ones(2, bfloat16)
    assert ls.logaddexp(x, other).dtype.name == expected
    assert ls.logsumexp(x, b=other).dtype.name == expected
    assert ls.logaddexp_grad(x, other, 1)[0].dtype.name == expected


@pytest.mark.parametrize("name", ["logsumexp", "logcumsumexp", "cumprod", "reduce", "accumulate"])
def test_bfloat16_may_be_requested_by_dtype_or_out(name, bfloat16):
    call, reference = CALLS[name]
    x, exact = make_uniform(0.99, 1.01, (3, LENGTH), np.float32)
    expected = reference(exact)
    assert_rounded_once(call(x, dtype=bfloat16), expected, bfloat16)
    out = np.zeros(expected.shape, bfloat16)
    assert call(x, out=out) is out
    assert_rounded_once(out, expected, bfloat16)


def test_ufunc_keywords_apply_to_bfloat16(bfloat16):
    x, exact = make_uniform(1, 2, 50, bfloat16)
    expected, where = np.logaddexp(exact, 1), exact > 1.5
    assert_rounded_once(ls.logaddexp(exact, 1, dtype=bfloat16), expected, bfloat16)
    assert_rounded_once(ls.logaddexp(exact, 1, dtype="bfloat16"), expected, bfloat16)
    assert_allclose(ls.logaddexp(x, 1, dtype=float), expected, rtol=1e-15)
    out = np.zeros_like(x)
    assert ls.logaddexp(x, 1, out, where=where, casting="no") is out
    assert_rounded_once(out, np.where(where, expected, 0), bfloat16)
    assert_rounded_once(ls.gufuncs.logcumsumexp(x, out=out), compute_log_scan(exact), bfloat16)
    masked = ls.logaddexp(np.ma.masked_array(x, where), 1)
    assert_array_equal(masked.mask, where)
    assert_rounded_once(masked.data, expected, bfloat16)
    with pytest.raises(TypeError, match="complex128"):
        ls.logaddexp(x, 1j, dtype=bfloat16)
    with pytest.raises(TypeError, match="int64"):
        ls.logaddexp(x, 1, out=np.zeros(50, np.int64))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ls.logsumexp(x, 1, x),
        lambda x: ls.logsumexp(x, 1, dtype=np.float32),
        lambda x: ls.logsumexp(x, 1, np.ones(x.shape[1], np.float32)),
        lambda x: ls.softmax(x, 1),
        lambda x: ls.softmax(x, 1, out=x),
        lambda x: ls.logcumsumexp(x, 1, reverse=True, exclusive=True, out=x),
        lambda x: ls.logcumsumexp_grad(x, x, 1),
        lambda x: ls.logaddexp(x, x),
        lambda x: ls.logaddexp.reduceat(x, [0, 9], 1),
        ls.gufuncs.logcumsumexp,
    ],
)
def test_narrow_floats_are_not_copied(call, dtype):
    x = np.ones((512, 2048), dtype)
    assert measure_extra_bytes(lambda: call(x))[1] < x.nbytes / 10


def test_bfloat16_is_rounded_once_on_every_target(api, bfloat16):
    x, exact = make_uniform(0.99, 1.01, (3, 200), bfloat16)
    assert_rounded_once(api.softmax(x, 1), compute_softmax(exact), bfloat16)
    assert_rounded_once(api.logcumsumexp(x, 1), compute_log_scan(exact), bfloat16)
    assert_rounded_once(api.cumprod(x, 1), exact.cumprod(1), bfloat16)
    assert_rounded_once(api.logaddexp(x, -x), np.logaddexp(exact, -exact), bfloat16)
    mixed = api.logsumexp(x, 1, np.ones(200, np.float32), dtype=bfloat16)
    assert_rounded_once(mixed, compute_log_sum(exact), bfloat16)


def test_unsupported_custom_float_is_rejected_by_name():
    x = np.zeros(3, pytest.importorskip("ml_dtypes").float8_e5m2)
    with pytest.raises(TypeError, match="float8_e5m2"):
        ls.logsumexp(x)


@pytest.mark.parametrize("signature", ["(bfloat16,) * 3", "(None, None, 'bfloat16')"])
def test_signature_selects_bfloat16_in_the_first_call(signature, bfloat16):
    code = "import npy_logspace as ls; from ml_dtypes import bfloat16\n"
    code += f"print(ls.logaddexp([1.0], 2.0, signature={signature}, casting='unsafe').dtype)"
    assert get_python_output(code) == "bfloat16"


def test_ml_dtypes_is_not_imported():
    code = "import sys, npy_logspace as ls; ls.cumprod([1]); assert 'ml_dtypes' not in sys.modules"
    get_python_output(code)
