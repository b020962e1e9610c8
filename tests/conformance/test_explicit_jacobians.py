"""The library and the references agree with the definitions, evaluated directly in mpmath."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from support import bounds, high_precision, reference, reference_gradients
from support.conformance import SIMD_DTYPES, assert_conforms, compute_expected, make_dtype_params
from support.distributions import draw_factors, draw_grads, draw_logs
from support.expected import Expected

MP = mpmath.mp.clone()
MP.prec = 1500  # enough bits to resolve log(1 + 1e-308)
# Lengths on both sides of the size at which the references switch from mpmath to longdouble.
LENGTHS = [1, 2, 7, high_precision.MAX_MPMATH_SIZE + 5]


def convert_to_mpmath(x):
    return [MP.mpmathify(value.item()) for value in x]


def make_object_array(numbers):
    return np.array([high_precision.MP.mpmathify(number) for number in numbers], object)


def compute_log_prefix_sums(x):
    terms = [MP.exp(value) for value in convert_to_mpmath(x)]
    return make_object_array(MP.log(MP.fsum(terms[: i + 1])) for i in range(len(terms)))


def compute_logcumsumexp_jacobian(x):
    terms = [MP.exp(value) for value in convert_to_mpmath(x)]
    prefix_sums = [MP.fsum(terms[: i + 1]) for i in range(len(terms))]
    return [
        [t / total * (j <= i) for j, t in enumerate(terms)] for i, total in enumerate(prefix_sums)
    ]


def compute_cumprod_jacobian(x):
    x, steps = convert_to_mpmath(x), range(len(x))
    return [[MP.fprod(x[:j] + x[j + 1 : i + 1]) * (j <= i) for j in steps] for i in steps]


def compute_vjp(jacobian, grad):
    """Return the vector-Jacobian product of `grad` with the conjugate of `jacobian`."""
    columns = zip(*jacobian, strict=True)
    return make_object_array(
        MP.fdot(convert_to_mpmath(grad), column, conjugate=True) for column in columns
    )


@np.errstate(invalid="ignore")  # the residual of a value that overflows longdouble is infinite
def assert_reference_matches(expected, definition):
    """Assert that the reference `expected` is within 2% of its error bound of `definition`."""
    from_definition = Expected.from_exact(
        expected.dtype, definition, expected.error_bound, 0, expected.is_logarithm
    )
    residual = from_definition.residual - expected.residual
    error_ratios = replace(from_definition, residual=residual).compute_error_ratios(expected.value)
    assert (error_ratios[~expected.is_unspecified] < 0.02).all()


def assert_gradient_matches(api, name, definition, *args):
    (expected,) = compute_expected(getattr(reference_gradients, name), *args)
    assert_reference_matches(expected, definition)
    from_definition = Expected.from_exact(
        expected.dtype, definition, expected.error_bound, expected.underflow_tolerance
    )
    assert_conforms(
        lambda: getattr(api, name)(*args),
        [from_definition.mark_unspecified(expected.is_unspecified)],
        name,
    )


@pytest.mark.parametrize(
    "distribution", ["normal", "dominant_zero", "below_epsilon", "steep_increase", "large_offset"]
)
@pytest.mark.parametrize("dtype", SIMD_DTYPES)
def test_reference_sums_are_the_log_of_the_sum_of_exps(rng, dtype, distribution):
    for n in LENGTHS:
        x = draw_logs(distribution, rng, (n,), dtype)
        definition = compute_log_prefix_sums(x)
        assert_reference_matches(reference.logcumsumexp(x), definition)
        assert_reference_matches(reference.sample_logcumsumexp(x, 1), definition)
        assert_reference_matches(reference.logsumexp(x[None], axis=1), definition[-1:])
        assert_reference_matches(reference.logsumexp(x[None], 1, np.ones_like(x)), definition[-1:])


@pytest.mark.parametrize("distribution", ["normal", "random_jumps", "large_offset"])
@pytest.mark.parametrize("dtype", make_dtype_params(SIMD_DTYPES))
def test_log_sum_gradients_are_grad_times_the_conjugate_jacobian(api, rng, dtype, distribution):
    for n in LENGTHS:
        x = draw_logs(distribution, rng, (n,), dtype)
        grad = draw_grads(rng, (n,), dtype)
        jacobian = compute_logcumsumexp_jacobian(x)
        assert_gradient_matches(api, "logcumsumexp_grad", compute_vjp(jacobian, grad), x, grad)
        last_output_vjp = compute_vjp(jacobian[-1:], grad[-1:])
        assert_gradient_matches(api, "logsumexp_grad", last_output_vjp, x, grad[-1, ...])


@pytest.mark.parametrize("distribution", ["signed", "with_zeros", "log_uniform"])
@pytest.mark.parametrize("dtype", make_dtype_params(SIMD_DTYPES))
def test_cumprod_grad_is_grad_times_the_conjugate_jacobian(api, rng, dtype, distribution):
    for n in LENGTHS:
        x = draw_factors(distribution, rng, (n,), dtype)
        grad = draw_grads(rng, (n,), dtype)
        assert_gradient_matches(
            api, "cumprod_grad", compute_vjp(compute_cumprod_jacobian(x), grad), x, grad
        )


def test_reference_bound_of_the_scan_gradient_is_its_sum_over_the_jacobian(rng):
    x, grad = rng.normal(0, 9, 30), rng.normal(size=30)
    softmax_weights = np.array(compute_logcumsumexp_jacobian(x), np.float64)
    abs_grad_sum = abs(grad) @ softmax_weights
    log_weighted_grad_sum = abs(grad) @ (softmax_weights * bounds.compute_abs_log(softmax_weights))
    error_bound = bounds.GRADIENT.compute_error_bound(
        x.dtype, abs_grad_sum=abs_grad_sum, log_weighted_grad_sum=log_weighted_grad_sum
    )
    np.testing.assert_allclose(
        reference_gradients.logcumsumexp_grad(x, grad).error_bound, error_bound, 1e-9
    )
