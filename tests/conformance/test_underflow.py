"""On the CPU, a real result in the normal range meets its bound if softmax weights underflow."""

from dataclasses import replace

import numpy as np
import pytest
from support.conformance import assert_conforms, compute_expected, get_reference

pytestmark = [pytest.mark.cpu_only, pytest.mark.parametrize("dtype", ["float32", "float64"])]
SHAPES = [(50, 2), (40, 9), (9, 700), (1, 70_000)]


def check_without_underflow_tolerance(api, name, *args, **options):
    expected_results = []
    for expected in compute_expected(get_reference(name), *args, **options):
        is_normal = abs(expected.value) >= np.finfo(expected.dtype).smallest_normal
        assert is_normal.any()
        tolerance = np.where(is_normal, 0, expected.underflow_tolerance)
        expected_results.append(replace(expected, underflow_tolerance=tolerance))
    for order in "CF":
        arrays = [np.asarray(x, order=order) for x in args]
        context = f"{name} {args[0].shape} {order}"
        assert_conforms(
            lambda a=arrays: getattr(api, name)(*a, **options), expected_results, context
        )


def draw_large_grads(rng, count, dtype):
    if np.finfo(dtype).minexp == np.finfo(np.longdouble).minexp:
        pytest.skip("the softmax weights in the error bound underflow in longdouble")
    return (np.finfo(dtype).max ** rng.uniform(0.5, 0.99, count)).astype(dtype)


def draw_underflowing_terms(rng, shape, dtype, max_factor):
    """Each row has one 0, and terms from log(smallest_normal) to `max_factor` times that."""
    log_min = np.log(np.finfo(dtype).smallest_normal)
    x = log_min * rng.uniform(1, max_factor, shape)
    x[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] = 0
    return x.astype(dtype)


@pytest.mark.parametrize("b", [None, 1])
@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_sum_of_subnormal_terms_is_accurate(api, rng, dtype, shape, b):
    max_factor = 1 - np.log(shape[1]) / np.log(np.finfo(dtype).smallest_normal)
    x = draw_underflowing_terms(rng, shape, dtype, max_factor)
    weights = b and np.ones_like(x)
    check_without_underflow_tolerance(api, "logsumexp", x, axis=1, b=weights)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_large_grad_scales_an_underflowing_softmax_weight(api, rng, dtype, shape, is_weighted):
    x = draw_underflowing_terms(rng, shape, dtype, 2) + np.array(45, dtype)
    grad = draw_large_grads(rng, shape[0], dtype)
    b = rng.uniform(0.5, 2, shape).astype(dtype) if is_weighted else None
    check_without_underflow_tolerance(api, "logsumexp_grad", x, grad, axis=1, b=b)


def test_large_grad_scales_an_underflowing_logaddexp_weight(api, rng, dtype):
    x1, x2 = draw_underflowing_terms(rng, (500, 2), dtype, 2).T
    grad = draw_large_grads(rng, 500, dtype)
    check_without_underflow_tolerance(api, "logaddexp_grad", x1, x2, grad)
