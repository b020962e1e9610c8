"""Scan gradients on rows of 2 to 4 steps, for which the runtime has a separate strategy."""

import numpy as np
import pytest
from support.conformance import SIMD_DTYPES, check_function, check_operation, record_fp_exceptions
from support.distributions import FACTOR_DISTRIBUTIONS, LOG_DISTRIBUTIONS, draw_factors, draw_logs

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("dtype", ["float16", *SIMD_DTYPES])
@pytest.mark.parametrize("step_count", [2, 3, 4])
def test_cumprod_grad_meets_the_bound_on_short_rows(api, rng, step_count, dtype):
    for distribution in FACTOR_DISTRIBUTIONS:
        x = draw_factors(distribution, rng, (70, step_count), dtype)
        for options in (
            {},
            {"reverse": True},
            {"exclusive": True},
            {"reverse": True, "exclusive": True},
        ):
            check_operation(api, "cumprod_grad", x, rng, context=distribution, **options)
            check_operation(api, "cumprod_grad", x.T.copy(), rng, 0, distribution, **options)
            check_function(api, "cumprod_grad", x, np.ones((), dtype), axis=1, **options)


@pytest.mark.parametrize("step_count", [2, 3, 4])
def test_float16_logcumsumexp_grad_meets_the_bound_on_short_rows(api, rng, step_count):
    for distribution in LOG_DISTRIBUTIONS:
        x = draw_logs(distribution, rng, (70, step_count), "float16")
        check_operation(api, "logcumsumexp_grad", x, rng, context=distribution)


def test_float16_overflow_in_a_short_row_raises_overflow(api):
    x = np.ones((70, 2), np.float16)
    x[5, 0] = 300
    with record_fp_exceptions() as exceptions:
        result = api.cumprod_grad(x, np.full_like(x, 300), 1)
    assert exceptions == {"overflow"}
    assert result[5].tolist() == [600, np.inf]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("offset", [0, 1], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("direction", [1, -1])
def test_cumprod_grad_on_rows_of_2_matches_the_closed_form_beyond_the_cache_size(
    api, rng, dtype, offset, direction
):
    row_count = (12 << 20) // (2 * np.dtype(dtype).itemsize)
    x, grad = rng.integers(-9, 9, (2, row_count, 2)) * np.array(1j if dtype[0] == "c" else 1, dtype)
    # A NaN makes the kernel recompute its tile and store it again.
    x[row_count // 2, 0] = np.nan
    (x0, x1), (g0, g1) = x[:, ::direction].conj().T, grad[:, ::direction].T
    g1[row_count // 2] = 1
    out = np.empty(x.nbytes // 8 + offset)[offset:].view(dtype).reshape(x.shape)
    api.cumprod_grad(x, grad, axis=1, reverse=direction < 0, out=out)
    np.testing.assert_array_equal(out[:, ::direction].T, [g0 + x1 * g1, x0 * g1])
