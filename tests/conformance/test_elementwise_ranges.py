"""The ufuncs meet their bounds over each argument's range, and where their formulas switch."""

import numpy as np
import pytest
from support.conformance import REAL_DTYPES, check_function, make_dtype_params, select_workload
from support.distributions import draw_grads, draw_logs

SIZES = [3000, pytest.param(100_000, marks=pytest.mark.cpu_only)]


def draw_differences(rng, size, dtype):
    """Draw positive differences between arguments.

    They are log-uniform over the dtype's range, within the range where exp(-d) is neither 0 nor 1,
    or near a multiple of log(2) / 2.
    """
    finfo = np.finfo(dtype)
    max_difference = float(-np.log(finfo.smallest_subnormal)) + 2
    breakpoints = np.log(2) / 2 * rng.integers(1, 9, size) * (1 + rng.normal(size=size) * 1e-3)
    candidates = [
        abs(draw_logs("log_uniform", rng, (size,), dtype)),
        np.exp(rng.uniform(np.log(float(finfo.eps)), np.log(max_difference), size)),
        rng.uniform(0, max_difference, size),
        rng.uniform(0, 3, size),
        breakpoints,
    ]
    return np.choose(rng.integers(len(candidates), size=size), candidates).astype(dtype)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_bounds_hold_for_every_difference_between_arguments(api, rng, dtype, size):
    size = select_workload(dtype, size, 150)
    d = draw_differences(rng, size, dtype)
    check_function(api, "log1mexp", -d)
    larger = (rng.choice([0, 1e-3, 1, 50], size) * rng.normal(size=size)).astype(dtype)
    with np.errstate(over="ignore"):
        smaller = larger - d
    check_function(api, "logaddexp", larger, smaller)
    check_function(api, "logsubexp", larger, smaller)
    check_function(api, "logaddexp_grad", smaller, larger, draw_grads(rng, (size,), dtype))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_logaddexp_meets_its_bound_where_the_sum_is_near_one(api, rng, dtype, size):
    x = -draw_differences(rng, select_workload(dtype, size, 150), dtype)
    with np.errstate(all="ignore"):
        check_function(api, "logaddexp", x, np.log(-np.expm1(x)))


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_logsubexp_meets_its_bound_on_adjacent_floats(api, rng, dtype):
    for distribution in ("normal", "wide_normal", "near_zero"):
        x = draw_logs(distribution, rng, (select_workload(dtype, 1000, 40),), dtype)
        check_function(api, "logsubexp", np.nextafter(x, np.inf), x)


@pytest.mark.cpu_only
def test_bounds_hold_for_every_float16(api):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = x[~np.isnan(x)]
    check_function(api, "log1mexp", x)
    check_function(api, "logaddexp", x, np.zeros_like(x))
    check_function(api, "logsubexp", np.ones_like(x), x)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_subnormal_differences_are_not_flushed_to_zero(api, dtype):
    x = np.arange(1, 40).astype(dtype) * np.finfo(dtype).smallest_subnormal
    check_function(api, "log1mexp", -x)
    check_function(api, "logsubexp", 2 * x, x)


@pytest.mark.parametrize("name", ["logaddexp", "logsubexp", "logsumexp", "logcumsumexp", "softmax"])
def test_float16_is_computed_in_float32_and_rounded_once(api, rng, name):
    x = rng.normal(0, 2, 2000).astype(np.float16)
    args = (abs(x), -abs(x[::-1])) if name in ("logaddexp", "logsubexp") else (x,)
    float32_result = getattr(api, name)(*(arg.astype(np.float32) for arg in args))
    float16_result = getattr(api, name)(*args)
    # The summation orders may differ, which changes the rounding only near a tie.
    tolerance = 0.501 * np.spacing(abs(float16_result)).astype(np.float32)
    assert (abs(float16_result - float32_result) <= tolerance).all()
