"""logsumexp and its gradient with weights `b` of any magnitude and sign, and `return_sign`."""

import numpy as np
import pytest
from numpy import inf, nan
from support.conformance import (
    COMPLEX_DTYPES,
    REAL_DTYPES,
    check_function,
    make_dtype_params,
    select_workload,
)
from support.distributions import WEIGHT_DISTRIBUTIONS, draw_grads, draw_logs, draw_weights


def check_with_weights(api, rng, a, b, context=""):
    check_function(api, "logsumexp", a, axis=-1, b=b, context=context)
    check_function(api, "logsumexp", a, axis=-1, b=b, return_sign=True, context=context)
    grad = draw_grads(rng, a.shape[:-1], np.result_type(a, b))
    check_function(api, "logsumexp_grad", a, grad, axis=-1, b=b, context=context)


@pytest.mark.parametrize("weight_distribution", WEIGHT_DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", make_dtype_params())
def test_bounds_hold_for_every_weight_distribution(api, rng, dtype, weight_distribution):
    for shape in select_workload(dtype, [(40, 3), (2, 300)], [(3, 3)]):
        for distribution in (
            "normal",
            "wide_normal",
            "near_zero",
            "large_offset",
            "with_negative_inf",
            "with_finfo_extremes",
        ):
            a = draw_logs(distribution, rng, shape, dtype)
            check_with_weights(
                api, rng, a, draw_weights(weight_distribution, rng, shape, dtype), distribution
            )


@pytest.mark.parametrize("dtype", make_dtype_params())
def test_bounds_hold_when_weights_are_the_reciprocals_of_the_exponentials(api, rng, dtype):
    """Each b * exp(a) is near 1, although `b` and exp(a) both span the dtype's range."""
    for shape in select_workload(dtype, [(100, 2), (2, 600)], [(6, 3)]):
        b = draw_weights("log_uniform", rng, shape, dtype)
        a = (rng.normal(size=shape) - np.log(abs(b))).astype(dtype)
        check_with_weights(api, rng, a, b)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_subnormal_weights_are_not_flushed_to_zero(api, rng, dtype):
    a = draw_logs("normal", rng, (20, 3), dtype)
    b = (rng.integers(1, 99, a.shape) * np.finfo(dtype).smallest_subnormal).astype(dtype)
    check_with_weights(api, rng, a, b)


@pytest.mark.parametrize("dtype", make_dtype_params(COMPLEX_DTYPES))
def test_real_and_complex_operands_can_be_combined(api, rng, dtype):
    a = draw_logs("normal", rng, (9, 7), dtype)
    b = draw_weights("signed", rng, a.shape, dtype)
    check_with_weights(api, rng, a, b.real)
    check_with_weights(api, rng, a.real, b)


@pytest.mark.parametrize("dtype", make_dtype_params())
@pytest.mark.parametrize("excluded_value", [inf, nan, 6e4])
def test_zero_weight_excludes_any_term(api, rng, dtype, excluded_value):
    for shape in select_workload(dtype, [(40, 3), (2, 700)], [(9, 3)]):
        b = draw_weights("sparse", rng, shape, dtype)
        a = np.where(b == 0, excluded_value, draw_logs("normal", rng, shape, dtype))
        check_with_weights(api, rng, a, b)


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_infinite_terms_take_the_sign_of_their_weights(api, rng, dtype):
    a = rng.choice([inf, 1, -inf], (80, 3)).astype(dtype)
    check_with_weights(api, rng, a, rng.choice([-2, 0, 0.5, 3], a.shape).astype(dtype))


@pytest.mark.parametrize("dtype", make_dtype_params())
@pytest.mark.parametrize("n", [2, 34, 1500])
def test_exact_cancellation_gives_negative_inf_with_sign_zero(api, dtype, n):
    b = np.resize(np.array([1, -1], dtype), n)
    assert api.logsumexp(np.zeros(n, dtype), b=b, return_sign=True) == (-inf, 0)


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
@pytest.mark.parametrize(
    ("weight", "expected"), [(inf, (inf, 1)), (-inf, (inf, -1)), (nan, (nan, nan))]
)
def test_nonfinite_weight_determines_the_result(api, dtype, weight, expected):
    for n, index in [(1, 0), (40, 33), (1500, 700)]:
        b = np.ones(n, dtype)
        b[index] = weight
        actual = api.logsumexp(np.ones(n, dtype), b=b, return_sign=True)
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", make_dtype_params(["float32", "float64"]))
def test_bounds_hold_for_weights_and_grad_at_every_exponent(api, rng, dtype):
    """Each call has one scale, because one extreme row sends its whole panel to the fallback."""
    max_exponent = np.finfo(dtype).maxexp
    for exponent in np.linspace(-max_exponent + 4, max_exponent - 4, 41).astype(int):
        a = rng.uniform(-max_exponent, 0, (16, 6)).astype(dtype)
        a[:, 0] = 0
        unscaled_b = rng.uniform(0.5, 1, a.shape).astype(dtype)
        scale = np.ldexp(a.dtype.type(1), exponent)
        check_with_weights(api, rng, a, unscaled_b * scale, f"all weights times 2^{exponent}")
        check_with_weights(
            api, rng, a, np.where(a < 0, unscaled_b, scale), f"leading weight times 2^{exponent}"
        )
        check_function(
            api,
            "logsumexp_grad",
            a,
            np.full(16, scale),
            axis=1,
            b=unscaled_b * 2 ** (max_exponent // 5),
        )


@pytest.mark.parametrize("dtype", make_dtype_params())
@pytest.mark.parametrize("padding", [nan, inf])
def test_zero_grad_gives_zero_for_any_weight(api, dtype, padding):
    b, grad = np.array([[1, 1], [1, padding]], dtype), np.array([2, 0], dtype)
    for gradient in api.logsumexp_grad(np.zeros_like(b), grad, 1, b):
        assert gradient.tolist() == [[1, 1], [0, 0]]


@pytest.mark.parametrize("dtype", make_dtype_params())
def test_tiny_result_has_relative_accuracy_if_the_largest_term_has_unit_weight(api, rng, dtype):
    for shape in select_workload(dtype, [(60, 2), (30, 9), (2, 5000)], [(4, 3)]):
        a = draw_logs("normal", rng, shape, dtype) - rng.uniform(12, 50, (shape[0], 1)).astype(
            dtype
        )
        b = draw_weights("signed", rng, shape, dtype)
        leading = np.arange(shape[0]), rng.integers(shape[1], size=shape[0])
        a[leading], b[leading] = rng.choice([0, 1e-9, -1e-3], shape[0]), 1
        check_with_weights(api, rng, a, b)
        check_with_weights(api, rng, np.asfortranarray(a), np.asfortranarray(b))
