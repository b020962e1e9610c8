"""Results on Dask arrays meet the error bounds for any chunking."""

import itertools

import numpy as np
import pytest
from support import reference, reference_gradients
from support.distributions import (
    LOG_DISTRIBUTIONS,
    WEIGHT_DISTRIBUTIONS,
    draw_grads,
    draw_logs,
    draw_weights,
)

import npy_logspace as ls

da = pytest.importorskip("dask.array")

LENGTH = 24
UNEVEN_CHUNKS = (5, 0, 1, 9, 2, 7)
REAL_DTYPES = [np.float16, np.float32, np.float64, np.longdouble]
COMMON_DTYPES = [np.float16, np.float32, np.float64, np.complex64, np.complex128]
SCAN_OPTIONS = [
    {"reverse": reverse, "exclusive": exclusive}
    for reverse, exclusive in itertools.product([False, True], repeat=2)
]


@pytest.fixture(autouse=True)
def _disable_chunk_merging(monkeypatch):
    """Merging small chunks would leave these short rows with only one chunk each."""
    monkeypatch.setattr("npy_logspace._backends.dask.chunks.MIN_CHUNK_STEPS", 1)


def make_chunked(x, chunk_sizes=UNEVEN_CHUNKS):
    return da.from_array(x, (-1,) * (x.ndim - 1) + (chunk_sizes,))


def assert_lazy_matches(expected_results, lazy):
    pairs = (
        zip(expected_results, lazy, strict=True)
        if type(lazy) is tuple
        else [(expected_results, lazy)]
    )
    for expected, result in pairs:
        with np.errstate(over="ignore", invalid="ignore"):
            actual = np.asarray(result.compute(scheduler="sync"))
        assert (result.shape, result.dtype) == (actual.shape, actual.dtype)
        expected.assert_matches(actual)


def draw_all_distributions(rng, dtype, phases="uniform"):
    """Return a matrix with two rows from each distribution."""
    rows = [draw_logs(name, rng, (2, LENGTH), dtype, phases) for name in LOG_DISTRIBUTIONS]
    return np.concatenate(rows)


def make_special_rows(dtype):
    """Return every row of four values from -inf, 0.5, inf and NaN."""
    values = [-np.inf, 0.5, np.inf, np.nan]
    return np.array(list(itertools.product(values, repeat=4)), dtype)


@pytest.mark.parametrize("dtype", [*COMMON_DTYPES, np.longdouble])
@pytest.mark.parametrize("name", ["logsumexp", "logmeanexp"])
def test_reductions_meet_their_bounds(name, dtype, rng):
    x = draw_all_distributions(rng, dtype)
    where = rng.random(x.shape) < 0.7
    reference_function, function = getattr(reference, name), getattr(ls, name)
    assert_lazy_matches(reference_function(x, 1), function(make_chunked(x), 1))
    assert_lazy_matches(
        reference_function(x, 1, where=where), function(make_chunked(x), 1, where=where)
    )


@pytest.mark.parametrize("dtype", COMMON_DTYPES)
@pytest.mark.parametrize("weight_distribution", WEIGHT_DISTRIBUTIONS)
def test_weighted_reductions_and_their_gradients_meet_their_bounds(weight_distribution, dtype, rng):
    x = draw_all_distributions(rng, dtype)[::2]
    b = draw_weights(weight_distribution, rng, x.shape, dtype)
    grad = draw_grads(rng, len(x), dtype)
    assert_lazy_matches(reference.logsumexp(x, 1, b), ls.logsumexp(make_chunked(x), 1, b))
    assert_lazy_matches(
        reference.logsumexp(x, 1, b, True), ls.logsumexp(x, 1, make_chunked(b), return_sign=True)
    )
    assert_lazy_matches(
        reference_gradients.logsumexp_grad(x, grad, 1, b),
        ls.logsumexp_grad(make_chunked(x), grad, 1, b),
    )


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_cancellation_between_chunks_meets_the_bound_for_extreme_weights(scale, rng):
    x = rng.normal(0, 0.01, (20, 4))
    b = scale * np.array([1.0, 1.0, -1.0, -1.0])
    assert_lazy_matches(
        reference.logsumexp(x, 1, b, True), ls.logsumexp(make_chunked(x, 2), 1, b, return_sign=True)
    )


@pytest.mark.parametrize("dtype", REAL_DTYPES)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmaxes_meet_their_bounds(name, dtype, rng):
    x = draw_all_distributions(rng, dtype)
    where = rng.random(x.shape) < 0.7
    reference_function, function = getattr(reference, name), getattr(ls, name)
    assert_lazy_matches(
        (reference_function(x, 1), reference.logsumexp(x, 1)),
        function(make_chunked(x), 1, return_logsumexp=True),
    )
    assert_lazy_matches(
        reference_function(x, 1, where=where), function(make_chunked(x), 1, where=where)
    )


@pytest.mark.parametrize("dtype", COMMON_DTYPES)
def test_reduction_gradient_meets_its_bound(dtype, rng):
    x = draw_all_distributions(rng, dtype)
    grad, where = draw_grads(rng, len(x), dtype), rng.random(x.shape) < 0.7
    assert_lazy_matches(
        reference_gradients.logsumexp_grad(x, grad, 1, where=where),
        ls.logsumexp_grad(make_chunked(x), grad, 1, where=where),
    )


def test_softmax_weights_are_not_computed_from_a_rounded_logsumexp():
    equal_terms = make_chunked(np.float32([3e7, 3e7]), 1)
    assert ls.softmax(equal_terms).compute().tolist() == [0.5, 0.5]
    assert ls.logsumexp_grad(equal_terms, 1.0).compute().tolist() == [0.5, 0.5]
    grad_x, _ = ls.logsumexp_grad(make_chunked(np.array([1e17, 1e17]), 1), 1.0, b=[1.0, 3.0])
    np.testing.assert_allclose(grad_x.compute(), [0.25, 0.75], rtol=1e-15)
    leading_output = ls.log_softmax(make_chunked(np.array([0.0, -45.0]), 1)).compute()[0]
    np.testing.assert_allclose(leading_output, -np.exp(-45), rtol=1e-15)


@pytest.mark.parametrize("dtype", COMMON_DTYPES)
@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
def test_scan_meets_its_bound(options, dtype, rng):
    x = draw_all_distributions(rng, dtype)[::2]
    assert_lazy_matches(
        reference.logcumsumexp(x, 1, **options), ls.logcumsumexp(make_chunked(x), 1, **options)
    )


@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
def test_scan_gradients_meet_their_bounds(options, rng):
    x, grad = rng.normal(size=(2, 3, LENGTH))
    for name, g in itertools.product(["logcumsumexp_grad", "cumprod_grad"], [grad, grad[:, :1]]):
        expected = getattr(reference_gradients, name)(x, g, 1, **options)
        assert_lazy_matches(expected, getattr(ls, name)(make_chunked(x), g, 1, **options))


def test_scan_meets_its_bound_for_any_chunk_count(rng):
    for chunk_count in range(1, 20):
        x = rng.normal(size=chunk_count)
        assert_lazy_matches(reference.logcumsumexp(x), ls.logcumsumexp(make_chunked(x, 1)))


@pytest.mark.parametrize("dtype", [*REAL_DTYPES, "bfloat16"])
@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
def test_scan_is_nondecreasing_and_negative_inf_repeats_the_output(options, dtype, rng):
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    x = rng.normal(0, 8, (40, 600)).astype(dtype)
    x[rng.random(x.shape) < 0.3] = -np.inf
    x[:5, 100:200] = x[5:10, :50] = x[5:10, -50:] = -np.inf  # whole chunks
    y = ls.logcumsumexp(make_chunked(x, 17), 1, **options).compute(scheduler="sync")
    if options["reverse"]:
        x, y = x[:, ::-1], y[:, ::-1]
    is_empty_step = (x[:, :-1] if options["exclusive"] else x[:, 1:]) == -np.inf
    assert (y[:, 1:] >= y[:, :-1]).all()
    assert (y[:, 1:] == y[:, :-1])[is_empty_step].all()
    x, y = (x[:, :-1], y[:, 1:]) if options["exclusive"] else (x, y)
    assert (y >= np.maximum.accumulate(x, 1)).all()
    first_terms = np.arange(len(x)), np.argmax(x > -np.inf, 1)
    assert (y[first_terms] == x[first_terms]).all()


@pytest.mark.parametrize("dtype", COMMON_DTYPES)
@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
def test_cumprod_does_not_depend_on_the_chunks(options, dtype, rng):
    x = rng.uniform(0.5, 1.5, (3, LENGTH)).astype(dtype)
    lazy = ls.cumprod(make_chunked(x), 1, **options)
    np.testing.assert_array_equal(lazy.compute(), ls.cumprod(x, 1, **options), strict=True)


def test_cumprod_matches_numpy_where_the_product_of_one_chunk_would_overflow(rng):
    x = np.array([1e-200, 3.0, 1e200, 1e200, 0.0, 7.0, 1e300, 1e300]) * rng.uniform(1, 2, (3, 8))
    lazy = ls.cumprod(da.from_array(x, 2), 1)
    np.testing.assert_array_equal(lazy.compute(), np.cumprod(x, 1))
    lazy = ls.cumprod(make_chunked(np.array([2, 3, 4]), (1, 0, 2)), reverse=True, exclusive=True)
    assert lazy.compute().tolist() == [12, 4, 1]


@pytest.mark.parametrize("chunk_sizes", [1, 2, (3, 1)])
def test_special_values_follow_the_same_rules_across_chunks(chunk_sizes):
    x = make_special_rows(np.float32)
    lazy, grad = make_chunked(x, chunk_sizes), np.float32(np.arange(len(x)) % 3)
    for name in ["logsumexp", "logmeanexp", "softmax", "log_softmax", "logcumsumexp"]:
        assert_lazy_matches(getattr(reference, name)(x, 1), getattr(ls, name)(lazy, 1))
    assert_lazy_matches(
        reference_gradients.logsumexp_grad(x, grad, 1), ls.logsumexp_grad(lazy, grad, 1)
    )
    b = np.broadcast_to(np.float32([2, -1, 0, 1]), x.shape)
    assert_lazy_matches(
        reference.logsumexp(x, 1, b, True), ls.logsumexp(lazy, 1, b, return_sign=True)
    )
    assert_lazy_matches(
        reference_gradients.logsumexp_grad(x, grad, 1, b), ls.logsumexp_grad(lazy, grad, 1, b)
    )


def test_infinite_terms_divide_the_gradient_equally_for_weights_of_any_sign():
    b = np.repeat([1.0, -1.0], 9)
    with np.errstate(all="raise"):
        grad_x, grad_b = ls.logsumexp_grad(make_chunked(np.full(18, np.inf), 9), 1.0, b=b)
        np.testing.assert_allclose(da.stack([grad_x, grad_b * b]).compute(), 1 / 18, rtol=1e-15)
    _, grad_b = ls.logsumexp_grad(make_chunked(np.full(2, np.inf), 1), 1.0, b=[-1, 0])
    assert grad_b.compute().tolist() == [-1, 1]


@pytest.mark.parametrize("chunk_sizes", [1, 2])
@pytest.mark.parametrize("phase", [0, 1j], ids=["real", "complex"])
def test_weighted_gradients_at_infinities_match_the_numpy_backend(phase, chunk_sizes):
    weights = [phase - 1, 0, 3, np.nan] + ([] if phase else [np.inf, -np.inf])
    terms = itertools.product([-np.inf, 0.5, np.inf, np.nan], weights)
    x, b = np.array(list(itertools.product(list(terms), repeat=3))).transpose(2, 0, 1)
    x = x + phase * np.arange(3)
    with np.errstate(all="ignore"):
        results = da.compute(
            *ls.logsumexp_grad(make_chunked(x, chunk_sizes), 2.0, 1, b), scheduler="sync"
        )
        for actual, expected in zip(results, ls.logsumexp_grad(x, 2.0, 1, b), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-13, atol=1e-15)


def test_complex_infinities_follow_the_same_rules_across_chunks():
    values = [complex(np.inf, 1), complex(np.inf, 2), complex(-np.inf, np.nan), 1j]
    x = np.array(list(itertools.product(values, repeat=4)), np.complex64)
    for chunk_sizes in (1, 2):
        assert_lazy_matches(
            reference.logsumexp(x, 1), ls.logsumexp(make_chunked(x, chunk_sizes), 1)
        )
        assert_lazy_matches(
            reference.logcumsumexp(x, 1), ls.logcumsumexp(make_chunked(x, chunk_sizes), 1)
        )


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_softmaxes_follow_the_formula_with_principal_phases(dtype, rng):
    x = (rng.normal(size=(3, LENGTH)) + 1j * rng.normal(0, 5, (3, LENGTH))).astype(dtype)
    where = rng.random(x.shape) < 0.7
    terms = np.exp(x.astype(np.clongdouble)) * where
    total = terms.sum(1, keepdims=True)
    softmax_result, log_sum = ls.softmax(make_chunked(x), 1, where=where, return_logsumexp=True)
    log_softmax_result = ls.log_softmax(make_chunked(x), 1, where=where).compute()
    assert softmax_result.dtype == log_sum.dtype == log_softmax_result.dtype == dtype
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(softmax_result.compute(), terms / total, rtol=tolerance)
    np.testing.assert_allclose(log_sum.compute(), np.log(total[:, 0]), rtol=tolerance)
    np.testing.assert_allclose(
        log_softmax_result[where], np.log((terms / total)[where]), atol=tolerance
    )
    assert (log_softmax_result[~where] == -np.inf).all()


@pytest.mark.parametrize("chunk_sizes", [1, 2])
def test_complex_softmax_of_special_values_matches_the_numpy_backend(chunk_sizes):
    values = [complex(np.inf, 1), complex(np.inf, 2), complex(-np.inf, np.nan), 3j, 1 - 3j, np.nan]
    x = np.array(list(itertools.product(values, repeat=3)))

    def compute_results(x):
        softmax_result = ls.softmax(x, 1, return_logsumexp=True)
        return *softmax_result, ls.log_softmax(x, 1), ls.logsumexp_grad(x, 1.0, 1)

    with np.errstate(all="ignore"):
        lazy = da.compute(*compute_results(make_chunked(x, chunk_sizes)), scheduler="sync")
        for actual, expected in zip(lazy, compute_results(x), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-13, atol=1e-15)


def test_complex_step_differentiation_is_accurate_across_chunks(rng):
    x = rng.normal(size=LENGTH)
    y = ls.logsumexp(make_chunked(x + 1e-100j * (np.arange(LENGTH) == 7))).compute()
    np.testing.assert_allclose(y.imag * 1e100, np.exp(x[7]) / np.exp(x).sum(), rtol=1e-14)


@pytest.mark.parametrize("name", ["logsumexp", "logmeanexp", "log_softmax", "logcumsumexp"])
def test_error_does_not_grow_with_the_number_of_chunks(name, rng):
    distributions = ["slow_ramp", "ramp_to_zero", "below_epsilon", "constant"]
    x = np.stack(
        [draw_logs(distribution, rng, (400,), np.float64) for distribution in distributions]
    )
    lazy = getattr(ls, name)(make_chunked(x, 1), 1)
    assert (
        getattr(reference, name)(x, 1).compute_error_ratios(lazy.compute(scheduler="sync")).max()
        < 0.5
    )


@pytest.mark.parametrize("axis", [None, 0, (0, 2), ()], ids=str)
def test_any_axes_can_be_reduced_with_operands_that_broadcast(axis, rng):
    x, b = rng.normal(size=(4, 1, 5)), rng.normal(1, 1, (3, 5))
    where = rng.random((4, 1, 5)) < 0.8
    operands = da.from_array(x, 3), axis, da.from_array(b, 2)
    expected = reference.logsumexp(x, axis, b, True, where=where)
    assert_lazy_matches(
        expected, ls.logsumexp(*operands, return_sign=True, where=da.from_array(where, 2))
    )
    assert_lazy_matches(reference.softmax(x, axis), ls.softmax(operands[0], axis))
    expected = reference.logmeanexp(x, axis, where=where[0, 0])
    assert_lazy_matches(expected, ls.logmeanexp(operands[0], axis, where=where[0, 0]))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize(
    "shapes",
    [((5, 7), (7, 4)), ((5, 7), (7,)), ((7,), (2, 7, 4)), ((7,), (7,)), ((4, 1, 2, 7), (2, 7, 1))],
    ids=str,
)
def test_matrix_product_meets_its_bound(shapes, dtype, rng):
    a, b = (rng.normal(0, 500, shape).astype(dtype) for shape in shapes)
    expected = reference.logmatmulexp(a, b)
    assert_lazy_matches(expected, ls.logmatmulexp(da.from_array(a, 3), da.from_array(b, 2)))
    assert_lazy_matches(expected, ls.logmatmulexp(a, da.from_array(b)))


def test_ufuncs_and_their_methods_meet_their_bounds(rng):
    x, y = -rng.exponential(size=(2, 3, LENGTH))
    assert_lazy_matches(reference.logaddexp(x, y), ls.logaddexp(make_chunked(x), y))
    assert_lazy_matches(reference.logsubexp(x, x + y), ls.logsubexp(make_chunked(x), x + y))
    assert_lazy_matches(reference.log1mexp(x), ls.log1mexp(make_chunked(x)))
    assert_lazy_matches(
        reference_gradients.logaddexp_grad(x, y, x), ls.logaddexp_grad(make_chunked(x), y, x)
    )
    assert_lazy_matches(reference.logsumexp(x.T, 0), ls.logaddexp.reduce(make_chunked(x).T))
    assert_lazy_matches(reference.logcumsumexp(x.T, 0), ls.logaddexp.accumulate(make_chunked(x).T))
    expected = reference.logsumexp(np.append(x, 2.0))
    assert_lazy_matches(expected, ls.logaddexp.reduce(make_chunked(x), axis=None, initial=2.0))
