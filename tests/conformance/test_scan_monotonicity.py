"""Real scans have the monotonicity properties of a sequential loop."""

import numpy as np
import pytest
from support import strategy_shapes
from support.conformance import REAL_DTYPES
from support.distributions import LOG_DISTRIBUTIONS, draw_logs

pytestmark = pytest.mark.cpu_only


def assert_monotonic(x, y):
    """Assert the monotonicity rules of docs/accuracy.md for `y`, the scan of `x` along axis -1."""
    cumulative_max = np.maximum.accumulate(x, axis=-1)
    assert (y[..., 1:] >= y[..., :-1]).all(), "an output decreases"
    assert (y >= cumulative_max).all(), "an output is below the cumulative maximum"
    has_at_most_one_term = (x > -np.inf).cumsum(axis=-1) <= 1
    assert (y == cumulative_max)[has_at_most_one_term].all(), "the first term above -inf is changed"
    assert (y[..., 1:] == y[..., :-1])[x[..., 1:] == -np.inf].all(), (
        "a term of -inf changes the output"
    )


def insert_negative_inf(x, rng):
    """Return `x` with -inf at 10% of its steps, and in three intervals of up to a third of a row.

    The first interval starts at step 0.
    """
    x, n = x.copy(), x.shape[-1]
    x[rng.random(x.shape) < 0.1] = -np.inf
    for start in (0, *rng.integers(n, size=2)):
        x[..., start : start + rng.integers(1 + n // 3)] = -np.inf
    return x


def check_shape(api, rng, distribution, dtype, shape, axis):
    rows = draw_logs(distribution, rng, np.moveaxis(np.empty(shape), axis, -1).shape, dtype)
    for terms in (rows, insert_negative_inf(rows, rng)):
        x = np.ascontiguousarray(np.moveaxis(terms, -1, axis))
        assert_monotonic(terms, np.moveaxis(api.logcumsumexp(x, axis), axis, -1))


@pytest.mark.parametrize("dtype", REAL_DTYPES)
@pytest.mark.parametrize("distribution", LOG_DISTRIBUTIONS)
def test_scan_is_monotonic_for_each_strategy_on_small_input(api, rng, distribution, dtype):
    for shape, axis in strategy_shapes.SMALL.values():
        check_shape(api, rng, distribution, dtype, shape, axis)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("distribution", ["below_epsilon", "wide_normal", "ramp_to_zero"])
def test_scan_is_monotonic_for_each_strategy_on_large_input(api, rng, distribution, dtype):
    for shape, axis in strategy_shapes.LARGE.values():
        check_shape(api, rng, distribution, dtype, shape, axis)


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_scan_is_monotonic_when_each_term_adds_about_one_ulp(api, rng, dtype):
    """Adjacent partitions are then most likely to round differently at their boundary."""
    for n in rng.integers(128, 6000, 60):
        x = (np.log(np.finfo(dtype).eps) + rng.normal(rng.uniform(-6, 1), 1, n)).astype(dtype)
        x[:20] = rng.normal(-3, 1, 20)
        x = insert_negative_inf(x, rng) if n % 2 else x
        assert_monotonic(x, api.logcumsumexp(x))


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_scan_is_monotonic_through_every_entry_point(api, rng, dtype):
    x = insert_negative_inf(draw_logs("normal", rng, (5000,), dtype), rng)
    assert_monotonic(x, api.logaddexp.accumulate(x))
    assert_monotonic(x, np.ufunc.accumulate(api.logaddexp, x))
    assert_monotonic(x, api.gufuncs.logcumsumexp(x))
    assert_monotonic(x[::-1], api.logcumsumexp(x, reverse=True)[::-1])
    assert_monotonic(x[:-1], api.logcumsumexp(x, exclusive=True)[1:])
    in_place = x.copy()
    assert_monotonic(x, api.logcumsumexp(in_place, out=in_place))
