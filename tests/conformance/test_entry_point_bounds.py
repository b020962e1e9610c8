"""The ufunc methods, the raw gufuncs and the optional outputs meet the functions' bounds."""

import numpy as np
import pytest
from support import reference, reference_gradients, strategy_shapes
from support.conformance import (
    COMPLEX_DTYPES,
    REAL_DTYPES,
    SIMD_DTYPES,
    assert_conforms,
    compute_expected,
    draw_typical_input,
    make_dtype_params,
    select_workload,
)
from support.distributions import draw_grads, draw_logs

ERROR_ACCUMULATING_DISTRIBUTIONS = ["ramp_to_zero", "below_epsilon", "with_negative_inf"]


def draw_long_rows(distribution, rng, dtype):
    """Yield `(x, axis)` with rows so long that rounding at each step would exceed the bound."""
    for shape in select_workload(dtype, [(2, 1500), (20, 90)], [(2, 150)]):
        rows = draw_logs(distribution, rng, shape, dtype, "clustered")
        yield rows, 1
        yield rows.T.copy(), 0


@pytest.mark.parametrize("distribution", ERROR_ACCUMULATING_DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", make_dtype_params())
def test_reduce_and_accumulate_meet_the_bound_on_every_axis(api, rng, dtype, distribution):
    for x, axis in draw_long_rows(distribution, rng, dtype):
        (expected,) = compute_expected(reference.logsumexp, x, axis)
        expected.assert_matches(api.logaddexp.reduce(x, axis))
        (expected,) = compute_expected(reference.logcumsumexp, x, axis)
        expected.assert_matches(api.logaddexp.accumulate(x, axis))


@pytest.mark.cpu_only
@pytest.mark.parametrize("distribution", ERROR_ACCUMULATING_DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_reduceat_and_the_raw_gufuncs_meet_the_bound_on_every_axis(api, rng, dtype, distribution):
    for x, axis in draw_long_rows(distribution, rng, dtype):
        (expected_reduction,), (expected_scan,) = (
            compute_expected(reference.logsumexp, x, axis),
            compute_expected(reference.logcumsumexp, x, axis),
        )
        expected_reduction.assert_matches(api.gufuncs.logsumexp(x, axis=axis))
        expected_scan.assert_matches(api.gufuncs.logcumsumexp(x, axis=axis))
        expected_scan.assert_matches(np.ufunc.accumulate(api.logaddexp, x, axis))
        starts = [0, 2, 18]
        segment_sums = np.moveaxis(api.logaddexp.reduceat(x, starts, axis), axis, 0)
        for actual, segment in zip(segment_sums, np.split(x, starts[1:], axis), strict=True):
            compute_expected(reference.logsumexp, segment, axis)[0].assert_matches(actual)


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["logcumsumexp_grad", "cumprod_grad"])
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_raw_gradient_gufuncs_meet_the_bound(api, rng, dtype, name):
    for shape, axis in select_workload(dtype, strategy_shapes.SMALL.values(), [((9, 3), 0)]):
        x = draw_typical_input(name, rng, shape, dtype, axis)
        grad = draw_grads(rng, shape, dtype)
        (expected,) = compute_expected(getattr(reference_gradients, name), x, grad, axis)
        expected.assert_matches(getattr(api.gufuncs, name)(x, grad, axis=axis))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_outer_and_at_meet_the_bound_of_logaddexp(api, rng, dtype):
    x, y = (draw_logs("with_negative_inf", rng, (n,), dtype) for n in (19, 7))
    assert_conforms(
        lambda: api.logaddexp.outer(x, y),
        compute_expected(reference.logaddexp, x[:, None], y),
        "outer",
    )
    indices, updated = rng.permutation(19)[:7], x.copy()
    api.logaddexp.at(updated, indices, y)
    compute_expected(reference.logaddexp, x[indices], y)[0].assert_matches(updated[indices])


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_return_logsumexp_meets_the_bound_of_logsumexp(api, rng, dtype, name):
    for distribution in ("dominant_zero", "below_epsilon", "large_offset", "wide_normal"):
        for shape in select_workload(dtype, [(30, 4), (1, 700)], [(3, 4)]):
            x = draw_logs(distribution, rng, shape, dtype)
            normalized, total = getattr(api, name)(x, 1, return_logsumexp=True)
            (expected,) = compute_expected(getattr(reference, name), x, 1)
            expected.assert_matches(normalized, distribution)
            compute_expected(reference.logsumexp, x, 1)[0].assert_matches(total, distribution)


@pytest.mark.parametrize("dtype", make_dtype_params(["float16", "float32", "complex64"]))
def test_logaddexp_grad_reduces_broadcast_axes_without_error_accumulation(api, rng, dtype):
    x1, x2 = np.zeros((1, 2), dtype), np.zeros((2000, 2), dtype)
    grad = np.full(x2.shape, 0.1, dtype)
    grad_x1, _ = api.logaddexp_grad(x1, x2, grad)
    np.testing.assert_allclose(grad_x1, 1000 * grad[:1], rtol=np.finfo(dtype).eps)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float16", *SIMD_DTYPES])
@pytest.mark.parametrize("axis", [0, 1])
def test_reduceat_meets_the_bound_on_segments_of_very_different_lengths(api, rng, dtype, axis):
    """As in NumPy, a segment whose start is not below the next start is the one term there."""
    rows = draw_logs("ramp_to_zero", rng, (3, 40_000), dtype, "clustered")
    starts = [5, 5, 3, *np.cumsum(rng.choice([1, 2, 7, 130, 600], 30)) + 3, 100, 900]
    actual = api.logaddexp.reduceat(rows if axis else rows.T.copy(), starts, axis)
    for segment_index, (start, stop) in enumerate(zip(starts, [*starts[1:], 40_000], strict=True)):
        (expected,) = compute_expected(
            reference.logsumexp, rows[:, start : max(stop, start + 1)], 1
        )
        expected.assert_matches(actual.take(segment_index, axis), f"{start} to {stop}")


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "distribution",
    [*ERROR_ACCUMULATING_DISTRIBUTIONS, "dominant_zero", "wide_normal", "with_finfo_extremes"],
)
@pytest.mark.parametrize("dtype", [*REAL_DTYPES, "complex128"])
def test_at_on_a_destination_of_negative_inf_meets_the_bound_of_logsumexp(
    api, rng, dtype, distribution
):
    """The destinations are either contiguous and few, or sparse in a much larger array."""
    for shape in select_workload(dtype, [(700, 2), (37, 200), (1, 5000)], [(5, 20)]):
        rows = draw_logs(distribution, rng, shape, dtype, "clustered")
        order = rng.permutation(rows.size)
        for stride in (1, 50 * shape[1]):
            destination = np.full(len(rows) * stride, -np.inf, dtype)
            indices = order // shape[1] * stride - rng.choice([0, len(destination)], rows.size)
            api.logaddexp.at(destination, indices, rows.ravel()[order])
            (expected,) = compute_expected(reference.logsumexp, rows, 1)
            expected.assert_matches(destination[::stride], f"{shape} {stride}")


@pytest.mark.cpu_only
def test_at_accumulates_no_error_when_every_update_has_the_same_index(api):
    terms, destination = np.full(4_000_000, -2.3, np.float32), np.full(700_000, -np.inf, np.float32)
    terms[0] = 0
    api.logaddexp.at(destination, np.zeros(len(terms), int), terms)
    exact = np.log1p((len(terms) - 1) * np.exp(float(terms[1])))
    assert abs(float(destination[0]) - exact) <= 2 * np.spacing(destination[0])
