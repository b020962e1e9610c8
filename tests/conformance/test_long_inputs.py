"""Errors do not grow with the length of a row."""

from functools import lru_cache

import numpy as np
import pytest
from support import bounds, high_precision, reference
from support.conformance import assert_conforms, check_function, check_operation, compute_expected
from support.distributions import draw_logs
from support.expected import Expected

pytestmark = pytest.mark.cpu_only
TERM_COUNT, SAMPLE_STRIDE = 10_000_000, 1000


@pytest.fixture(scope="module")
def get_long_input():
    """Caches one large input and its reference, which are slow to compute, across targets."""

    @lru_cache(maxsize=1)
    def make_input_and_reference(distribution, dtype):
        x = draw_logs(distribution, np.random.default_rng(0), (TERM_COUNT,), dtype)
        return x, reference.sample_logcumsumexp(x, SAMPLE_STRIDE)

    return make_input_and_reference


@pytest.mark.parametrize(
    ("distribution", "dtype"),
    [
        ("ramp_to_zero", "float32"),
        ("ramp_to_zero", "float64"),
        ("below_epsilon", "float32"),
        ("below_epsilon", "float64"),
        ("steep_increase", "float32"),
        ("constant", "float64"),
        ("log_probabilities", "float16"),
    ],
)
def test_error_does_not_accumulate_over_ten_million_terms(api, get_long_input, distribution, dtype):
    x, expected = get_long_input(distribution, dtype)
    expected_total = expected.map_arrays(lambda field: field[-1])
    assert_conforms(
        lambda: api.logcumsumexp(x)[SAMPLE_STRIDE - 1 :: SAMPLE_STRIDE], [expected], "scan"
    )
    assert_conforms(lambda: api.logsumexp(x), [expected_total], "reduction")
    assert_conforms(lambda: api.logaddexp.reduceat(x, [0])[0], [expected_total], "reduceat")


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize(
    "distribution", ["ramp_to_zero", "below_epsilon", "random_jumps", "large_offset"]
)
def test_every_output_of_a_long_row_meets_its_bound(api, rng, distribution, dtype):
    x = draw_logs(distribution, rng, (70_001,), dtype, "clustered")
    for operation in ("logcumsumexp", "weighted_logsumexp", "logmeanexp", "logsumexp_grad"):
        check_operation(api, operation, x, rng, context=distribution)
    # With a constant `grad`, rounding errors do not cancel.
    check_function(api, "logcumsumexp_grad", x, np.full_like(x, 0.1), context=distribution)
    if dtype != "complex64":
        check_function(api, "softmax", x, context=distribution)
        check_function(api, "log_softmax", x, context=distribution)


@pytest.mark.parametrize("distribution", ["constant", "ramp_to_zero", "below_epsilon"])
@pytest.mark.parametrize("axis", [0, 1])
def test_error_does_not_accumulate_in_unpartitioned_rows(api, rng, distribution, axis):
    """With 160 rows the runtime does not partition, so one SIMD lane accumulates a whole row."""
    row = draw_logs(distribution, rng, (20_000,), "float32")
    x = np.ascontiguousarray(np.moveaxis(np.tile(row, (160, 1)), 1, axis))
    (expected,) = compute_expected(reference.logcumsumexp, row)
    assert_conforms(lambda: api.logcumsumexp(x, axis).take(77, 1 - axis), [expected], "scan")
    assert_conforms(
        lambda: api.logsumexp(x, axis)[77], compute_expected(reference.logsumexp, row), "reduction"
    )


@pytest.mark.parametrize("dtype", ["longdouble", "clongdouble"])
def test_error_does_not_accumulate_in_long_double(api, dtype):
    """The terms form a geometric series, whose sum has a closed form."""
    n, promote = 1 << 18, high_precision.select_promotion(dtype, 0)
    log_ratio = np.array([-1 + 0.5j if dtype == "clongdouble" else -1], dtype) / n
    term_counts = np.array([1000, n // 3, n])
    exact = high_precision.log(
        (1 - high_precision.exp(promote(log_ratio * term_counts)))
        / (1 - high_precision.exp(promote(log_ratio)))
    )
    error_bound = bounds.LOG_SUM.compute_error_bound(
        dtype, y=high_precision.compute_modulus(exact), weighted_abs_x=0
    )
    expected = Expected.from_exact(dtype, exact, error_bound)
    x = log_ratio * np.arange(n)
    assert_conforms(lambda: api.logcumsumexp(x)[term_counts - 1], [expected], "scan")
    assert_conforms(
        lambda: np.array([api.logsumexp(x[:term_count]) for term_count in term_counts]),
        [expected],
        "reduction",
    )
