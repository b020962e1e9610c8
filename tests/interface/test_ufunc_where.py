"""A ufunc's `where` gives NumPy's results, whichever path its density and operands select."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.call_table import assert_close

import npy_logspace as ls

CALLS = {
    "arrays": lambda ufunc, x, out, where: ufunc(x, x[::-1], out=out, where=where),
    "scalar first": lambda ufunc, x, out, where: ufunc(1.5, x, out=out, where=where),
    "float32 loop": lambda ufunc, x, out, where: ufunc(x, 1, out=out, where=where, dtype="f"),
    "float64 loop": lambda ufunc, x, out, where: ufunc(x, 1, out=out, where=where, dtype="d"),
    "broadcast": lambda ufunc, x, out, where: ufunc(x[0], x[:, :1], out=out, where=where[0]),
    "transposed": lambda ufunc, x, out, where: ufunc(x.T, 0, out=out.T, where=where.T),
    "in place": lambda ufunc, x, out, where: ufunc(out, x, out=out, where=where),
    "overlap": lambda ufunc, x, out, where: ufunc(out[::-1], x, out=out, where=where),
}


@pytest.mark.parametrize("density", [0, 0.002, 0.05, 0.5, 1])
@pytest.mark.parametrize("length", [5, 600, 30_000])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_only_selected_elements_are_written(call, length, density, rng):
    where = rng.random((3, length)) < density
    for dtype, out_dtype in ["ff", "dd", "df", "fd"]:
        x = rng.uniform(1, 2, where.shape).astype(dtype)
        initial = rng.uniform(-2, -1, where.shape).astype(out_dtype)
        actual, expected = initial.copy(), initial.copy()
        assert np.shares_memory(call(ls.logaddexp, x, actual, where), actual)
        call(np.logaddexp, x, expected, where)
        assert_close(actual.astype("f"), expected.astype("f"), (dtype, out_dtype))
        assert_array_equal(actual == initial, expected == initial)


@pytest.mark.parametrize("density", [0.002, 0.5])
@pytest.mark.parametrize("dtype", [None, np.float32])
def test_only_selected_elements_raise_floating_point_exceptions(dtype, density, rng):
    where = rng.random(50_000) < density
    x, out = np.where(where, -1.0, 1.0), np.zeros(where.shape)
    with np.errstate(all="raise"):
        ls.log1mexp(x, out=out, where=where, dtype=dtype)
        with pytest.raises(FloatingPointError, match="invalid"):
            ls.log1mexp(-x, out=out, where=where, dtype=dtype)


@pytest.mark.parametrize(
    ("x", "options", "error"),
    [
        (np.ones(49_999), {}, ValueError),
        (np.ones((2, 50_000)), {}, ValueError),
        (np.ones(50_000, complex), {}, TypeError),
        (np.ones(50_000), {"dtype": np.float32, "casting": "safe"}, TypeError),
        (np.ones(50_000), {"unknown": 1}, TypeError),
    ],
)
def test_invalid_call_with_a_sparse_mask_writes_nothing(x, options, error):
    out = np.zeros(50_000)
    with pytest.raises(error):
        ls.logaddexp(x, 1.0, out=out, where=np.arange(50_000) % 500 == 0, **options)
    assert not out.any()
