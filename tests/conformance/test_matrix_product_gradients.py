"""`logmatmulexp_grad`, through BLAS and through the fused kernels."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import reference_derivatives
from support.allocations import measure_peak_bytes
from support.conformance import (
    REAL_DTYPES,
    assert_conforms,
    compute_expected,
    record_fp_exceptions,
    select_workload,
)
from support.distributions import LOG_DISTRIBUTIONS, draw_grads, draw_logs

import npy_logspace as ls
from npy_logspace._backends import product_gradients

pytestmark = pytest.mark.cpu_only  # test_derivative_back_ends.py has the GPU's tests


@pytest.fixture(params=["fused", "blas"])
def check_gradient(request, monkeypatch, rng):
    """Force one method, and return a function that checks a call against that method's bound."""
    is_blas = request.param == "blas"
    monkeypatch.setattr(product_gradients, "MIN_BLAS_TERM_COUNT", 1 if is_blas else math.inf)
    monkeypatch.setattr(product_gradients, "MIN_BLAS_REUSE", 0)

    def check(a, b, grad=None, context=""):
        if grad is None:
            grad = draw_grads(rng, np.shape(np.zeros(a.shape) @ np.zeros(b.shape)) or 1, a.dtype)
            grad = grad if max(a.ndim, b.ndim) > 1 else grad[0]
        reference = reference_derivatives.logmatmulexp_grad
        expected = compute_expected(reference, a, b, grad, is_blas_product=is_blas)
        context = f"{a.shape} {b.shape} {context}"
        assert_conforms(lambda: ls.logmatmulexp_grad(a, b, grad), expected, context)

    return check


@pytest.mark.usefixtures("api")
@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_bound_holds_on_every_distribution(rng, check_gradient, dtype):
    shapes = select_workload(dtype, [(9, 3, 18), (2, 140, 3)], [(1, 3, 2)])
    for distribution, (m, k, n) in itertools.product(LOG_DISTRIBUTIONS, shapes):
        a = draw_logs(distribution, rng, (m, k), dtype)
        for other in (distribution, "normal"):
            b = draw_logs(other, rng, (n, k), dtype)[:, ::-1].T
            check_gradient(a, b, context=f"{distribution}, {other}")


def test_vectors_and_broadcast_stacks(rng, check_gradient):
    stacks = [(), (1,), (3,), (2, 1), (2, 3), (2, 1, 1)]
    a_shapes, b_shapes = ([(5,), *((*s, *shape) for s in stacks)] for shape in [(4, 5), (5, 2)])
    for shapes in itertools.product(a_shapes, b_shapes):
        a, b = (draw_logs("normal", rng, shape, "float32") for shape in shapes)
        check_gradient(a, b)
    check_gradient(a, b, np.float32([2, -3]))


@pytest.mark.parametrize(("m", "k", "n"), [(2, 20_000, 2), (20_000, 2, 2), (2, 2, 20_000)])
def test_bound_holds_on_long_axes(rng, check_gradient, m, k, n):
    a, b = (draw_logs("slow_ramp", rng, shape, "float32") for shape in [(m, k), (k, n)])
    check_gradient(a, b, np.float32(0.1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_entries_that_cancel_or_meet_negative_inf_cost_no_accuracy(
    rng, check_gradient, dtype
):
    a, b = rng.normal(size=(2, 6, 6)).astype(dtype)
    a[:, 0], b[0] = 1e20, -1e20
    check_gradient(a, b)
    b[0] = -np.inf
    check_gradient(a, b)


def test_banded_matrices(rng, check_gradient):
    is_in_band = abs(np.subtract.outer(*[np.arange(20)] * 2)) < 3
    check_gradient(*np.where(is_in_band, rng.normal(size=(2, 20, 20)), -np.inf).astype("float32"))


@pytest.mark.usefixtures("api")
def test_every_combination_of_special_values(rng, check_gradient):
    pairs = np.float32(list(itertools.product([-np.inf, np.inf, np.nan, 0.5, 300], repeat=2)))
    a, b = np.broadcast_arrays(pairs[:, None, None, :], pairs[:, :, None])
    check_gradient(a, b)
    for _ in range(10):
        check_gradient(pairs, pairs.T, np.float32(rng.random((25, 25)) < 0.04))


def test_only_a_new_nan_raises_invalid():
    for value, expected in [(np.inf, {"invalid value"}), (np.nan, set())]:
        with record_fp_exceptions() as exceptions:
            assert np.isnan(ls.logmatmulexp_grad([0, -np.inf], [0, value], 1.0)).all()
        assert exceptions == expected


def test_masked_entries_count_as_negative_inf(rng):
    a, b = np.ma.masked_greater(rng.normal(size=(2, 5, 5)), 0.7)
    expected = reference_derivatives.logmatmulexp_grad(a.filled(-np.inf), b.filled(-np.inf), a.data)
    assert_conforms(lambda: ls.logmatmulexp_grad(a, b, a.data), expected, "")


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((0, 3), (3, 2)), ((2, 0), (0, 3)), ((2, 3), (3, 0)), ((0, 2, 3), (1, 3, 2)), ((0,), (0,))],
)
def test_empty_products_have_gradients_of_zero(a_shape, b_shape):
    a, b = np.zeros(a_shape), np.zeros(b_shape)
    for gradient, zeros in zip(ls.logmatmulexp_grad(a, b, 1.0), (a, b), strict=True):
        assert_array_equal(gradient, zeros, strict=True)


def test_invalid_arguments_are_rejected():
    a = np.zeros((2, 3))
    with pytest.raises(ValueError, match="different inner lengths"):
        ls.logmatmulexp_grad(a, a, 1.0)
    with pytest.raises(ValueError, match="`grad` has shape"):
        ls.logmatmulexp_grad(a, a.T, a)
    with pytest.raises(TypeError, match="real only"):
        ls.logmatmulexp_grad(a, a.T, 1j)


def test_fused_results_do_not_depend_on_the_thread_count(rng, set_threads):
    a, b = rng.normal(size=(3, 70_001)), rng.normal(size=70_001)

    def compute_results(thread_count):
        set_threads(thread_count)
        return [x.tobytes() for x in ls.logmatmulexp_grad(a, b, 1.0)]

    assert compute_results(1) == compute_results(2) == compute_results(5)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((150, 150), (150, 150)), ((150, 1, 150), (1, 150, 150)), ((150, 1, 1, 150), (150, 150, 1))],
)
def test_memory_is_proportional_to_the_operands(rng, scale, a_shape, b_shape):
    a, b = rng.normal(0, scale, a_shape), rng.normal(0, scale, b_shape)
    assert measure_peak_bytes(lambda: ls.logmatmulexp_grad(a, b, 1.0)) < 20 * a.nbytes
    assert_allclose([x.sum() for x in ls.logmatmulexp_grad(a, b, 1.0)], 150**2)
