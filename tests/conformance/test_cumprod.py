"""cumprod and its gradient, with zeros and with products outside the dtype's range."""

import numpy as np
import pytest
from support import reference_gradients
from support.conformance import (
    COMPLEX_DTYPES,
    REAL_DTYPES,
    assert_conforms,
    check_function,
    compute_expected,
    make_dtype_params,
    select_workload,
)
from support.distributions import FACTOR_DISTRIBUTIONS, draw_factors, draw_grads


@pytest.mark.parametrize("distribution", FACTOR_DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", make_dtype_params())
def test_gradient_meets_its_bound_on_every_distribution(api, rng, dtype, distribution):
    shapes = [(200, 2), (60, 3), (17, 20), (1, 256), (2, 700)]
    for shape in select_workload(dtype, shapes, [(20, 2), (9, 3), (1, 270)]):
        x = draw_factors(distribution, rng, shape, dtype)
        check_function(api, "cumprod_grad", x, draw_grads(rng, shape, dtype), axis=1)
        last_output_grad = np.zeros_like(x)
        last_output_grad[:, -1] = 1
        check_function(api, "cumprod_grad", x, last_output_grad, axis=1, context="last output only")


@pytest.mark.cpu_only
@pytest.mark.parametrize("distribution", ["decaying", "out_of_range_product", "log_uniform"])
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_gradient_keeps_subnormal_results(api, rng, dtype, distribution):
    shape = select_workload(dtype, (3, 1000), (3, 40))
    x = draw_factors(distribution, rng, shape, dtype)
    grad = draw_grads(rng, shape, dtype)
    x[0, 0] = np.finfo(dtype).smallest_subnormal * 77
    expected_results = compute_expected(
        reference_gradients.cumprod_grad, x, grad, 1, can_flush_subnormals=False
    )
    assert_conforms(lambda: api.cumprod_grad(x, grad, 1), expected_results, distribution)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "distribution", ["signed", "decaying", "with_zeros", "out_of_range_product"]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gradient_meets_its_bound_on_a_long_row(api, rng, dtype, distribution):
    x = draw_factors(distribution, rng, (100_003,), dtype)
    check_function(api, "cumprod_grad", x, draw_grads(rng, x.shape, dtype))


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
@pytest.mark.parametrize("n", [5, 300, 2000])
def test_zero_factor_times_any_finite_product_is_zero(api, dtype, n):
    x = np.full(n, np.finfo(dtype).max)
    x[0] = x[n // 2] = 0
    grad = (np.arange(n) >= n // 2).astype(dtype)
    np.testing.assert_array_equal(api.cumprod_grad(x, grad), 0)


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
@pytest.mark.parametrize("special", [np.inf, np.nan])
def test_nonfinite_factor_propagates_to_every_gradient_element_except_its_own(api, dtype, special):
    for n, index in [(3, 1), (40, 16), (1500, 700)]:
        x = np.ones(n, dtype)
        x[index] = special
        expected = np.where(np.arange(n) == index, n - index, special)
        np.testing.assert_array_equal(api.cumprod_grad(x, 1.0), expected)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", make_dtype_params())
def test_cumprod_matches_numpy(api, rng, dtype, reverse, exclusive):
    # Products of these values are exact, so the result does not depend on the multiplication order.
    x = rng.choice([1, -1, 1j] if dtype in COMPLEX_DTYPES else [1, -1], (3, 400)).astype(dtype)
    x[:, ::50] *= np.array([2, 3, 0.5, 2, 0, 1, 5, 1], dtype)
    order = slice(None, None, -1 if reverse else 1)
    expected = np.cumulative_prod(x[:, order], axis=1, include_initial=exclusive)[:, :400][:, order]
    actual = api.cumprod(x, 1, reverse=reverse, exclusive=exclusive)
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_cumprod_rounds_as_numpy_does(api, rng, dtype):
    x = draw_factors("signed", rng, (500,), dtype)
    expected = np.cumprod(x, dtype=np.promote_types(dtype, np.float32)).astype(dtype)
    np.testing.assert_array_equal(api.cumprod(x), expected, strict=True)


@pytest.mark.parametrize(("dtype", "exponent"), [("float32", 120), ("float64", 1000)])
def test_gradient_supports_a_running_exponent_of_any_size(api, dtype, exponent):
    """The product returns to 1 after an exponent that float32 cannot represent exactly."""
    count = 140_001 if dtype == "float32" else 540_000
    x = np.ldexp(np.ones(1, dtype), np.repeat([exponent + 1, -exponent - 1, 0], [count, count, 1]))
    grad = (np.arange(x.size) == x.size - 1).astype(dtype)
    np.testing.assert_array_equal(api.cumprod_grad(x, grad), 1 / x)
