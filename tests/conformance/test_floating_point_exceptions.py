"""Which floating-point exceptions are raised. `assert_conforms` checks that no others are."""

import numpy as np
import pytest
from numpy import inf, nan
from support.conformance import (
    AXIS_OPERATIONS,
    COMPLEX_DTYPES,
    ELEMENTWISE,
    REAL_DTYPES,
    make_arguments,
    make_operation_params,
    record_fp_exceptions,
)

pytestmark = pytest.mark.cpu_only
INVALID, OVERFLOW = {"invalid value"}, {"overflow"}
MAX = "finfo.max"

# Each value holds a function of two arrays, a regular row of each array, an exceptional row of
# each, and the floating-point exceptions that the exceptional rows raise.
EXCEPTION_CASES = {
    "negative difference": (lambda ls, a, b: ls.logsubexp(a, b), [2], [1], [1], [2], INVALID),
    "inf minus inf": (lambda ls, a, b: ls.logsubexp(a, b), [2], [1], [inf], [inf], INVALID),
    "difference of zero": (lambda ls, a, b: ls.logsubexp(a, b), [2], [1], [1], [1], set()),
    "log1mexp above zero": (lambda ls, a, b: ls.log1mexp(a), [-1], [0], [1], [0], INVALID),
    "log1mexp at zero": (lambda ls, a, b: ls.log1mexp(a), [-1], [0], [0], [0], set()),
    "softmax of only -inf": (lambda ls, a, b: ls.softmax(a, 1), [1], [0], [-inf], [0], INVALID),
    "log_softmax of only -inf": (
        lambda ls, a, b: ls.log_softmax(a, 1), [1], [0], [-inf], [0], INVALID
    ),
    "log_softmax out of range": (
        lambda ls, a, b: ls.log_softmax(a * b, 1), [1, 2], [1, 1], [MAX, MAX], [1, -1], OVERFLOW
    ),
    "mean of no terms": (
        lambda ls, a, b: ls.logmeanexp(a, 1, where=b > 0), [1], [1], [1], [0], INVALID
    ),
    "negative sum": (
        lambda ls, a, b: ls.logsumexp(a, 1, b), [1, 2], [1, 1], [1, 2], [1, -1], set()
    ),
    "sum of zero": (lambda ls, a, b: ls.logsumexp(a, 1, b), [1, 2], [1, 1], [1, 1], [1, -1], set()),
    "infinities that cancel": (
        lambda ls, a, b: ls.logsumexp(a, 1, b), [1, 2], [1, 1], [inf, inf], [1, -1], INVALID
    ),
    "zero times infinity": (
        lambda ls, a, b: ls.logmatmulexp(a[:, None], b[..., None]), [1], [1], [inf], [-inf], INVALID
    ),
    "product out of range": (
        lambda ls, a, b: ls.logmatmulexp(a[:, None], b[..., None]), [1], [1], [MAX], [MAX], OVERFLOW
    ),
    "product far below the range": (
        lambda ls, a, b: ls.logmatmulexp(-a[:, None], -b[..., None]),
        [1, 1], [1, 1], [MAX, inf], [MAX, 1], OVERFLOW,
    ),
    "one term of a product far below the range": (
        lambda ls, a, b: ls.logmatmulexp(-a[:, None], -b[..., None]),
        [1, 1], [1, 1], [MAX, 1], [MAX, 1], set(),
    ),
    "product gradient out of range": (
        lambda ls, a, b: ls.cumprod_grad(a, b, 1), [1] * 3, [1] * 3, [1, MAX, 4], [1] * 3, OVERFLOW
    ),
    "scan gradient out of range": (
        lambda ls, a, b: ls.logcumsumexp_grad(a, b, 1), [1, 1], [1, 1], [1, 1], [MAX] * 2, OVERFLOW
    ),
    "weight gradient out of range": (
        lambda ls, a, b: ls.logsumexp_grad(a, 1, 1, b), [1, 1], [1, 1], [0, 6e4], [1, 0], OVERFLOW
    ),
}  # fmt: skip


def make_rows(regular_row, exceptional_row, row_count, index, dtype):
    rows = np.tile(np.array(regular_row, dtype), (row_count, 1))
    rows[index] = [np.finfo(dtype).max if value == MAX else value for value in exceptional_row]
    return rows


@pytest.mark.parametrize("dtype", REAL_DTYPES)
@pytest.mark.parametrize("case_name", EXCEPTION_CASES)
def test_one_exceptional_row_raises_exactly_the_expected_exceptions(
    api, set_threads, case_name, dtype
):
    call, regular_a, regular_b, a, b, expected_exceptions = EXCEPTION_CASES[case_name]
    set_threads(3)
    # With 150,000 rows, a worker thread processes the last one.
    max_row_count = 100 if dtype == "longdouble" else 150_000
    for row_count, index in [(1, 0), (37, 5), (37, 36), (max_row_count, max_row_count - 1)]:
        first = make_rows(regular_a, a, row_count, index, dtype)
        second = make_rows(regular_b, b, row_count, index, dtype)
        with record_fp_exceptions() as exceptions:
            call(api, first, second)
        assert exceptions == expected_exceptions, f"row {index} of {row_count}"


@pytest.mark.parametrize("dtype", COMPLEX_DTYPES)
@pytest.mark.parametrize("n", [2, 3000])
@pytest.mark.parametrize(
    "term", [complex(inf, 2), complex(1, inf)], ids=["conflicting phases", "infinite phase"]
)
def test_undefined_phase_raises_invalid(api, dtype, n, term):
    x = np.zeros(n, dtype)
    x[0], x[-1] = term.real, term
    for call in (api.logsumexp, api.logcumsumexp, lambda x: api.logaddexp(x, x[::-1])):
        with record_fp_exceptions() as exceptions:
            call(x)
        assert exceptions == INVALID


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(AXIS_OPERATIONS + ELEMENTWISE)
)
def test_propagated_nan_raises_no_exception(api, rng, operation, dtype):
    for shape in [(3,), (20, 9), (3000,)]:
        x = rng.uniform(0.5, 1, shape).astype(dtype)
        x.flat[x.size // 2] = nan
        name, args, options = make_arguments(operation, x, rng)
        with record_fp_exceptions() as exceptions:
            getattr(api, name)(*args, **options)
        assert not exceptions


@pytest.mark.parametrize("dtype", REAL_DTYPES)
@pytest.mark.parametrize("n", [2, 40, 100_000])
def test_propagated_nan_in_one_row_does_not_suppress_invalid_in_another(api, dtype, n):
    x = np.ones(n, dtype)
    x[0], x[-1] = nan, 3
    with record_fp_exceptions() as exceptions:
        api.logsubexp(np.full(n, 2, dtype), x)
    assert exceptions == INVALID
    x[-1] = -inf
    with record_fp_exceptions() as exceptions:
        api.softmax(x[:, None], 1)
    assert exceptions == INVALID


def test_a_result_too_large_for_a_narrower_dtype_raises_overflow(api):
    with record_fp_exceptions() as exceptions:
        api.logsumexp(np.array([1e300, 0]), dtype=np.float32)
    assert exceptions == OVERFLOW


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("index", [0, 299, 2999])
def test_matrix_product_terms_that_overflow_to_negative_inf_count_as_zero(api, dtype, index):
    lowest = np.finfo(dtype).min
    a, b = np.full((2, 3000), lowest, dtype)
    for value, expected, expected_exceptions in [
        (lowest, -inf, OVERFLOW),
        (0, lowest, set()),
        (-lowest, 0, set()),
    ]:
        b[index] = value
        with record_fp_exceptions() as exceptions:
            assert api.logmatmulexp(a, b) == expected
        assert exceptions == expected_exceptions


@pytest.mark.parametrize("dtype", COMPLEX_DTYPES)
def test_infinite_complex_grad_gives_nan_and_raises_invalid(api, dtype):
    x = np.ones(2, dtype)
    for call in (
        lambda: api.logcumsumexp_grad(x, inf),
        lambda: api.logsumexp_grad(x, inf),
        lambda: api.logsumexp_grad(x, inf, b=x),
    ):
        with record_fp_exceptions() as exceptions:
            assert np.isnan(call()).any()
        assert exceptions == INVALID


def test_a_warning_names_the_function_that_was_called(api):
    with pytest.warns(RuntimeWarning, match="in logsumexp$"):
        api.logsumexp([inf, inf], b=[1, -1])
    with pytest.warns(RuntimeWarning, match="in logmatmulexp$"):
        api.logmatmulexp([inf], [-inf])
