"""logsubexp's methods subtract a log sum from the first term, and take NumPy's keywords."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import npy_logspace as ls


def make_amounts(shape):
    """Along every axis, the first amount exceeds the sum of the others."""
    amounts = np.random.default_rng(0).uniform(1, 2, shape)
    for index in np.indices(shape, sparse=True):
        amounts = amounts * np.where(index == 0, 1000, 1)
    return amounts


def assert_like_subtract(method, amounts, *args, **options):
    """`np.subtract` on the amounts gives the reference value, or the expected error."""
    log_options = dict(options)
    if options.get("initial"):
        log_options["initial"] = np.log(options["initial"])
    compute = getattr(ls.logsubexp, method)
    try:
        expected = getattr(np.subtract, method)(amounts, *args, **options)
    except (TypeError, ValueError, IndexError) as error:
        with pytest.raises(type(error)):
            compute(np.log(amounts), *args, **log_options)
        return
    actual = compute(np.log(amounts), *args, **log_options)
    assert (type(actual), actual.dtype, actual.shape) == (
        type(expected),
        expected.dtype,
        expected.shape,
    )
    assert_allclose(actual, np.log(expected), rtol=1e-6, atol=1e-7, err_msg=str(options))
    out = np.zeros(expected.shape, expected.dtype)
    assert compute(np.log(amounts), *args, **log_options, out=out) is out
    assert_array_equal(out, actual)


@pytest.mark.parametrize("shape", [(), (1,), (5,), (0,), (4, 5), (0, 5), (2, 1, 5)], ids=str)
def test_reduce_takes_numpys_keywords(shape):
    choices = {
        "axis": [0, -1, None, (), (0, 1), 3],
        "dtype": [np.float32],
        "keepdims": [True],
        "initial": [1e12, None],
        "where": [np.arange(shape[-1]) % 2 == 0 if shape else np.True_, False],
    }
    for values in itertools.product(*([..., *values] for values in choices.values())):
        options = {k: v for k, v in zip(choices, values, strict=True) if v is not ...}
        assert_like_subtract("reduce", make_amounts(shape), **options)


@pytest.mark.parametrize("shape", [(), (1,), (5,), (0,), (4, 5), (0, 5), (2, 1, 5)], ids=str)
def test_accumulate_takes_numpys_keywords(shape):
    axes = [0, -1, None, (0,), tuple(range(len(shape))), 3] if shape else [0]
    for axis, dtype in itertools.product(axes, [None, np.float32]):
        assert_like_subtract("accumulate", make_amounts(shape), axis=axis, dtype=dtype)


@pytest.mark.parametrize(
    "indices", [[0], [0, 3, 4], [8], [0, 8, 0], [6, 6, 2, 1, 0], [], [9], [-1], [[0]]], ids=str
)
def test_reduceat_defines_segments_as_numpy_does(indices):
    amounts = 10.0 ** -np.arange(9)
    assert_like_subtract("reduceat", amounts, indices)
    assert_like_subtract("reduceat", np.outer(amounts, [1, 2]), indices, axis=0)
    assert_like_subtract("reduceat", np.outer([1, 2], amounts), indices, -1, dtype=np.float32)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("column_count", [None, 3])
def test_error_does_not_accumulate(dtype, column_count):
    x = np.r_[100, np.full(10**5, 87)].astype(dtype)
    expected = 100 + np.log1p(-np.arange(x.size) * np.exp(np.longdouble(-13)))
    if column_count:
        x, expected = (np.repeat(y[:, None], column_count, 1) for y in (x, expected))
    rtol = np.finfo(dtype).eps * (0.4 if dtype is np.float16 else 2)
    for actual, reference in [
        (ls.logsubexp.accumulate(x), expected),
        (ls.logsubexp.reduce(x), expected[-1]),
        (ls.logsubexp.reduce(x[1:], initial=100), expected[-1]),
        (ls.logsubexp.reduceat(x, [0]), expected[-1:]),
    ]:
        assert actual.dtype == dtype
        assert_allclose(actual.astype(np.longdouble), reference, rtol=float(rtol))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_out_may_overlap_input(dtype):
    amounts = make_amounts((60_000, 3))[1:]
    x = np.log(amounts).astype(dtype)
    expected = np.log(np.subtract.accumulate(np.exp(x.astype(float)), 1))
    for source, target in [(np.s_[:], np.s_[:]), (np.s_[:-1], np.s_[1:])]:
        y = x.copy()
        ls.logsubexp.accumulate(y[source], 1, out=y[target])
        assert_allclose(y[target], expected[source], rtol=4 * np.finfo(dtype).eps)
        y = x.copy()
        ls.logsubexp.reduce(y[source], 1, out=y[target, 1])
        assert_allclose(y[target, 1], expected[source, 2], rtol=4 * np.finfo(dtype).eps)


def test_masked_terms_subtract_nothing():
    x = np.ma.masked_array(np.log([10, 1, 500, 2]), [0, 0, 1, 0])
    assert_allclose(ls.logsubexp.reduce(x), np.log(7))
    assert_allclose(ls.logsubexp.reduce(x, initial=np.log(20)), np.log(7))
    assert_allclose(ls.logsubexp.reduce(np.ma.masked_array(x.data[:2])), np.log(9))
    scanned = ls.logsubexp.accumulate(x)
    assert_array_equal(scanned.mask, x.mask)
    assert_allclose(scanned.compressed(), np.log([10, 9, 7]))
    with pytest.warns(RuntimeWarning, match="invalid"):
        assert np.isnan(ls.logsubexp.reduce(x[2:]))


def test_special_values_follow_the_ufunc():
    inf = np.inf
    x = np.array([[1, 1, -inf], [inf, 1, 2], [-inf, -inf, -inf], [1, np.nan, 0]])
    expected = [[1, -inf, -inf], [inf, inf, inf], [-inf, -inf, -inf], [1, np.nan, np.nan]]
    with np.errstate(all="raise"):
        assert_array_equal(ls.logsubexp.accumulate(x, 1), expected)
        assert_array_equal(ls.logsubexp.reduce(x, 1), np.array(expected)[:, -1])


def test_integers_promote_as_in_the_ufunc_and_complex_input_is_rejected():
    for call in (ls.logsubexp.reduce, ls.logsubexp.accumulate):
        assert call(np.int8([5, 1])).dtype == np.float16
        assert call([5, 1]).dtype == np.float64
        with pytest.raises(TypeError, match="real only"):
            call([5j, 1])


def test_methods_can_be_pickled():
    for name in ("reduce", "accumulate", "reduceat", "at", "outer"):
        method = getattr(ls.logsubexp, name)
        assert pickle.loads(pickle.dumps(method)) is method
