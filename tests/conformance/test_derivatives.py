"""The gradients of the softmaxes and the differences, and the Jacobian-vector products."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import strategy_shapes
from support.conformance import (
    COMPLEX_DTYPES,
    REAL_DTYPES,
    check_function,
    record_fp_exceptions,
    select_workload,
)
from support.distributions import (
    LOG_DISTRIBUTIONS,
    PHASE_DISTRIBUTIONS,
    draw_grads,
    draw_logs,
    draw_signs,
    draw_weights,
)

import npy_logspace as ls

pytestmark = pytest.mark.cpu_only  # test_derivative_back_ends.py has the GPU's tests

SOFTMAX_GRADIENTS = ["softmax_grad", "log_softmax_grad"]
JVPS = ["logsumexp_jvp", "logcumsumexp_jvp"]
DERIVATIVES = SOFTMAX_GRADIENTS + JVPS
DTYPES = ["float32", "float64"]


def check_derivatives(api, x, grad, axis=-1, names=DERIVATIVES, **options):
    for name in names:
        check_function(api, name, x, grad, axis=axis, **options)


@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_bounds_hold_on_every_distribution(api, rng, dtype):
    for shape in select_workload(dtype, [(20, 2), (17, 5), (2, 200)], [(1, 4)]):
        for distribution in LOG_DISTRIBUTIONS:
            x, grad = draw_logs(distribution, rng, shape, dtype), draw_grads(rng, shape, dtype)
            check_derivatives(api, x, grad, context=distribution)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_bounds_hold_for_every_phase_distribution(api, rng, dtype):
    for phases, distribution in itertools.product(PHASE_DISTRIBUTIONS, ["normal", "dominant_zero"]):
        x = draw_logs(distribution, rng, (9, 6), dtype, phases)
        check_derivatives(api, x, draw_grads(rng, x.shape, dtype), context=phases)


@pytest.mark.parametrize("dtype", DTYPES)
def test_bounds_hold_for_every_strategy_and_option(api, rng, dtype):
    shapes = [((5, 1), 1), *strategy_shapes.SMALL.values()]
    options = itertools.cycle(itertools.product([False, True], repeat=2))
    for shape, axis in select_workload(dtype, shapes, shapes[:3]):
        x, grad = draw_logs("normal", rng, shape, dtype), draw_grads(rng, shape, dtype)
        reverse, exclusive = next(options)
        check_derivatives(api, x, grad, axis, JVPS[1:], reverse=reverse, exclusive=exclusive)
        where = rng.random(shape) < 0.8 if exclusive else True
        check_derivatives(api, x, grad, axis, DERIVATIVES[:3], where=where)


@pytest.mark.parametrize("distribution", ["slow_ramp", "below_epsilon", "steep_increase"])
@pytest.mark.parametrize("shape", [(70_001,), (4500, 16)])
def test_long_rows_meet_the_bounds_for_any_thread_count(rng, set_threads, distribution, shape):
    x = draw_logs(distribution, rng, shape[::-1], "float32").T.copy()
    grad = draw_grads(rng, shape, "float32")
    set_threads(3)
    check_derivatives(ls, x, grad, 0)

    def compute_results(thread_count):
        set_threads(thread_count)
        return [getattr(ls, name)(x, grad, 0).tobytes() for name in DERIVATIVES]

    assert compute_results(1) == compute_results(2) == compute_results(5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("scale", ["unit", "largest"])
def test_the_dominant_entry_keeps_its_relative_accuracy(api, rng, dtype, scale):
    for shape in select_workload(dtype, [(40, 2), (17, 30), (1, 5000)], [(4, 3)]):
        for leading_value in (45, np.inf):
            x = rng.normal(size=shape).astype(dtype)
            index = np.arange(len(x)), rng.integers(shape[1], size=len(x))
            grad = np.full_like(x, -np.finfo(dtype).max if scale == "largest" else 1e-20)
            x[index], grad[index] = leading_value, np.finfo(dtype).max if scale == "largest" else 1
            check_derivatives(api, x, grad, names=SOFTMAX_GRADIENTS)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("distribution", ["tiny", "huge", "log_uniform"])
def test_bounds_hold_for_grads_of_any_magnitude(api, rng, dtype, distribution):
    for shape in select_workload(dtype, [(40, 3), (2, 700)], [(4, 3)]):
        x = draw_logs("normal", rng, shape, dtype, "clustered") / 4
        grad = draw_weights(distribution, rng, shape, dtype)
        check_derivatives(api, x, grad)
        check_derivatives(api, x, grad * draw_signs(rng, shape).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64", "longdouble"])
def test_every_combination_of_special_values(api, rng, dtype):
    values = [-np.inf, np.inf, np.nan, 0.5, 2e4]
    x = np.array(list(itertools.product(values, repeat=select_workload(dtype, 4, 2))), dtype)
    grad = draw_weights("signed", rng, x.shape, dtype)
    check_derivatives(api, x, grad)
    check_derivatives(api, x, np.zeros_like(grad))
    check_derivatives(api, x, np.where(np.isnan(x), grad, 0))


@pytest.mark.parametrize("value", [-np.inf, np.inf, np.nan])
def test_special_values_in_long_rows(api, rng, value):
    for index in (0, 129, 1500, 2099):
        x, grad = rng.normal(size=(2, 2100)).astype("float32")
        x[[index, index // 2]], x[1700] = value, 1000
        check_derivatives(api, x, grad)
        check_derivatives(api, x, np.where(np.isfinite(x), 0, grad))


@pytest.mark.parametrize("shape", [(33, 4), (1, 2100)])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_term_of_weight_zero_contributes_nothing_whatever_its_grad(api, rng, dtype, shape):
    x = draw_logs("with_negative_inf", rng, shape, dtype)
    is_zero, grad = x.real == -np.inf, draw_grads(rng, shape, dtype)
    grad[is_zero] = rng.choice([np.nan, np.inf, -np.inf], is_zero.sum())
    check_derivatives(api, x, grad, names=["softmax_grad", *JVPS])
    check_derivatives(
        api, np.where(is_zero, np.nan, x), grad, names=DERIVATIVES[:3], where=~is_zero
    )


@pytest.mark.parametrize("length", [3, 2100])
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_nonfinite_grad_propagates_to_every_term_of_nonzero_weight(api, length, value):
    x, grad = np.zeros((2, length))
    x[0], grad[1] = -np.inf, value
    assert_array_equal(api.logsumexp_jvp(x, grad), value)
    assert_array_equal(api.logcumsumexp_jvp(x, grad), [0] + [value] * (length - 1))
    for name in SOFTMAX_GRADIENTS:
        with record_fp_exceptions() as exceptions:
            result = getattr(api, name)(x, grad)
        assert_array_equal(result, [0, np.nan] + [-value] * (length - 2))
        assert exceptions == ({"invalid value"} if value == np.inf else set())


def test_nan_propagates_when_grads_cancel(api):
    assert np.isnan(api.log_softmax_grad([0, 1, np.nan], [1, -1, 0])).all()


def test_x_and_tangent_broadcast_together(rng):
    x, tangent = rng.normal(size=(5, 1, 40))[..., ::-2], rng.normal(size=(3, 1))
    for axis in range(3):
        check_derivatives(ls, x, tangent, axis, JVPS)
    check_derivatives(ls, x, tangent, (0, 1), JVPS[:1])
    check_derivatives(ls, x, x[0], (0, 2), SOFTMAX_GRADIENTS)
    assert ls.logsumexp_jvp(x, tangent, 1, keepdims=True).shape == (5, 1, 20)
    for name in SOFTMAX_GRADIENTS:
        with pytest.raises(ValueError, match="`grad` has shape"):
            getattr(ls, name)(x, tangent, 0)


def test_the_derivative_of_an_empty_sum_is_zero():
    assert_array_equal(ls.logsumexp_jvp(np.zeros((2, 0)), 1.0, 1), np.zeros(2), strict=True)


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_difference_gradients_meet_their_bounds_on_every_distribution(api, rng, dtype):
    for distribution in LOG_DISTRIBUTIONS:
        x = draw_logs(distribution, rng, (select_workload(dtype, 150, 5), 2), dtype)
        x2, x1 = np.sort(x).T
        grad = draw_grads(rng, x1.shape, dtype)
        check_function(api, "logsubexp_grad", x1, x2, grad, context=distribution)
        check_function(api, "log1mexp_grad", -abs(x1), grad, context=distribution)


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_difference_gradients_of_special_values(api, dtype):
    finfo = np.finfo(dtype)
    values = [-np.inf, finfo.min, -1, -finfo.smallest_subnormal, 0, finfo.max, np.inf, np.nan]
    x1, x2, grad = np.array(list(itertools.product(values, values, [0, -1.5])), dtype).T
    check_function(api, "logsubexp_grad", x1, x2, grad)
    check_function(api, "log1mexp_grad", x2, grad)
    assert api.log1mexp_grad(finfo.dtype.type(-np.inf), np.nan) == 0
