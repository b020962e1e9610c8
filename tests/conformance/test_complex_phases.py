"""Tiny phases are preserved, large ones are reduced accurately, and infinite terms keep theirs."""

import numpy as np
import pytest
from numpy import inf, nan
from support import high_precision, reference, reference_gradients
from support.conformance import (
    COMPLEX_DTYPES,
    check_function,
    compute_expected,
    make_dtype_params,
    select_workload,
)
from support.distributions import LOG_DISTRIBUTIONS, draw_logs, draw_real
from support.expected import wrap_phase

pytestmark = pytest.mark.parametrize("dtype", make_dtype_params(COMPLEX_DTYPES))


def compute_single_term_sums(api, z):
    """Return the result of each kind of log sum in which `z` is the only nonzero term."""
    negative_inf = np.full_like(z, -inf)
    rows = np.stack([negative_inf, z, negative_inf], axis=1)
    return (
        api.logaddexp(z, negative_inf),
        api.logaddexp(negative_inf, z),
        api.logsumexp(rows, 1),
        *api.logcumsumexp(rows, 1).T[1:],
    )


def test_phase_in_the_principal_range_is_unchanged(api, rng, dtype):
    finfo = np.finfo(dtype)
    pi = 4 * np.arctan(finfo.dtype.type(1))
    phases = np.concatenate([[pi, 0], np.geomspace(finfo.smallest_normal * 4, 3, 200)])
    phases = np.concatenate([phases, -phases])
    z = high_precision.make_complex(rng.normal(size=404), phases).astype(dtype)
    for actual in compute_single_term_sums(api, z):
        np.testing.assert_array_equal(actual, z)


def test_large_phases_are_reduced_accurately(api, rng, dtype):
    finfo = np.finfo(dtype)
    exponents = np.linspace(2, min(finfo.maxexp, 1024) - 1, 150).astype(int)
    phases = np.ldexp(rng.uniform(-1, 1, 150), exponents).astype(finfo.dtype)
    # mpmath's exp performs its argument reduction at whatever precision is needed.
    z = high_precision.make_complex(finfo.dtype.type(0), phases)
    promote = high_precision.select_promotion(dtype, 0)
    principal_value = high_precision.log(high_precision.exp(promote(z)))
    reduced = high_precision.round_to_longdouble(principal_value).imag
    for actual in compute_single_term_sums(api, z):
        assert abs(wrap_phase(actual.imag - reduced)).max() <= 8 * finfo.eps


@pytest.mark.parametrize("perturbation", [1e-12, 1e-25])
def test_complex_step_differentiation_gives_the_real_gradient(api, rng, dtype, perturbation):
    for n in select_workload(dtype, [2, 9, 1100], [2, 9]):
        x = draw_real(LOG_DISTRIBUTIONS["normal"], rng, (n,), dtype)
        (gradient,) = compute_expected(reference_gradients.logsumexp_grad, x, np.ones((), x.dtype))
        h = x.dtype.type(2.0 ** round(np.log2(perturbation)))
        for j in {0, n // 2, n - 1, int(x.argmax())}:
            z = high_precision.make_complex(x, h * (np.arange(n) == j))
            sums = [api.logsumexp(z), api.logcumsumexp(z)[-1], api.logsumexp(z, b=1.0)]
            for y in sums + ([api.logaddexp(z[:1], z[1:])[0]] if n == 2 else []):
                expected = gradient.map_arrays(lambda field, j=j: field[j])
                expected.assert_matches(y.imag / h, f"{j} of {n}")


def test_real_part_of_negative_inf_is_a_zero_term_for_any_phase(api, rng, dtype):
    for n in select_workload(dtype, [5, 600], [5]):
        x = draw_logs("normal", rng, (n,), dtype)
        x[::2] = high_precision.make_complex(-inf, np.resize([nan, inf, 1e30, -inf], x[::2].shape))
        check_function(api, "logsumexp", x)
        check_function(api, "logcumsumexp", x)
        check_function(api, "logaddexp", x, np.roll(x, 1))
        check_function(api, "logcumsumexp_grad", x, np.ones_like(x))


@pytest.mark.parametrize("second_phase", [0.75, -0.75])
def test_infinite_sum_has_a_phase_only_if_its_infinite_terms_have_equal_phases(
    api, rng, dtype, second_phase
):
    for n in select_workload(dtype, [2, 40, 1500], [2, 9]):
        x = draw_logs("normal", rng, (n,), dtype)
        x[n // 3], x[-1] = complex(inf, 0.75), complex(inf, second_phase)
        check_function(api, "logsumexp", x)
        check_function(api, "logcumsumexp", x)


def test_sign_of_a_complex_sum_is_its_unit_phasor(api, rng, dtype):
    x = draw_logs("normal", rng, (9, 5), dtype)
    expected_results = compute_expected(
        reference.logsumexp, x, 1, np.ones_like(x), return_sign=True
    )
    for actual, expected in zip(
        api.logsumexp(x, 1, return_sign=True), expected_results, strict=True
    ):
        expected.assert_matches(actual)


def test_complex_softmax_and_log_softmax_match_their_definitions(api, rng, dtype):
    x = draw_logs("log_probabilities", rng, (9, 5), dtype, "clustered")
    expected_softmax = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    tolerance = 100 * np.finfo(dtype).eps
    assert abs(api.softmax(x, 1) - expected_softmax).max() < tolerance
    assert abs(np.exp(api.log_softmax(x, 1)) - expected_softmax).max() < tolerance
