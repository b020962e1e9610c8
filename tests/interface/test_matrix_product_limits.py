"""logmatmulexp's accuracy on long inner axes, its memory order, and limits on the term count."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import npy_logspace as ls


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("inner_length", [1025, 5000, 400_000])
def test_error_does_not_grow_with_inner_length(dtype, inner_length):
    eps = np.finfo(dtype).eps
    # The first 1,024 terms can lose about eps to the leading one, but all of them 400 eps.
    a = np.full((16, inner_length), np.log(eps / 1000), dtype)
    a[:, 0] = 0
    expected = np.log1p((inner_length - 1) * np.exp(np.longdouble(a[0, 1])))
    actual = ls.logmatmulexp(a, np.zeros((inner_length, 16), dtype))
    assert_allclose(actual, expected, rtol=0, atol=16 * eps)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "dtype"),
    [
        ((3, 1, 20, 2500), (2, 2500, 30), np.float64),
        ((2100, 1030), (1030, 2101), np.float32),
        ((3, 1300, 1024), (1, 1024, 1300), np.float32),
        ((370, 1100), (1100, 371), np.longdouble),
    ],
)
def test_large_product_equals_product_of_exponentials(a_shape, b_shape, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape).astype(np.float32) for shape in (a_shape, b_shape))
    expected = np.log(np.exp(a, dtype=float) @ np.exp(b, dtype=float))
    actual = ls.logmatmulexp(a.astype(dtype), b.astype(dtype))
    assert_allclose(actual.astype(float), expected, rtol=1e-6 if dtype is np.float32 else 1e-14)


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.longdouble])
def test_result_is_c_contiguous_for_any_input_order(size, dtype):
    base = np.random.default_rng(0).normal(size=(2, 3, size, size)).astype(dtype)
    for order in itertools.permutations(range(4)):
        x = base.transpose(order).copy().transpose(np.argsort(order))
        matrix, vector = x[0, 0], x[0, 0, 0]
        for a, b in [(x, x), (x, matrix), (matrix, x), (matrix, matrix), (x, vector), (vector, x)]:
            actual = ls.logmatmulexp(a, b)
            assert actual.flags.c_contiguous
            expected = np.log(np.exp(a.astype(float)) @ np.exp(b.astype(float)))
            assert_allclose(actual.astype(float), expected, rtol=2e-3, atol=1e-5)


def test_term_count_overflow_is_rejected():
    column = np.broadcast_to(0.0, (2**32, 1))
    matrix = np.broadcast_to(0.0, (2**11, 2**42))
    for call in [
        lambda: ls.logsumexp(column, b=column.T),
        lambda: ls.logsumexp(column, b=column.T, return_sign=True),
        lambda: ls.logsumexp_grad(column, 1.0, b=column.T),
        lambda: ls.logmatmulexp(matrix, matrix.T),
    ]:
        with pytest.raises(ValueError, match="`a` and `b` have shape"):
            call()
