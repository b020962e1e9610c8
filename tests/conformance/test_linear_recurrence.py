"""`log_linear_recurrence`, its gradient, and the signed recurrence of the higher derivatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import reference_recurrence, strategy_shapes
from support.conformance import (
    REAL_DTYPES,
    assert_conforms,
    check_function,
    record_fp_exceptions,
    select_workload,
)
from support.distributions import LOG_DISTRIBUTIONS, draw_grads, draw_logs

import npy_logspace as ls
from npy_logspace import _npy_logspace as core

LOG_FACTORS = {
    "zero": lambda rng, shape: np.zeros(shape),
    "gates": lambda rng, shape: -np.logaddexp(0, rng.normal(-1, 2, shape)),
    "slow_decay": lambda rng, shape: np.full(shape, -1.1e-4),
    "random_walk": lambda rng, shape: rng.normal(0, 1, shape),
    "large_steps": lambda rng, shape: rng.normal(-200, 1000, shape),
    "growth_then_decay": lambda rng, shape: np.linspace(0.3, -0.32, shape[-1]) + np.zeros(shape),
    "with_resets": lambda rng, shape: np.where(rng.random(shape) < 0.03, -np.inf, -0.05),
}


def check_recurrence(api, rng, log_a, log_b, axis=-1, grad=None, **options):
    """Check the result and the gradient."""
    check_function(api, "log_linear_recurrence", log_a, log_b, axis=axis, **options)
    grad = draw_grads(rng, log_b.shape, log_b.dtype) if grad is None else grad
    check_function(api, "log_linear_recurrence_grad", log_a, log_b, grad, axis=axis, **options)


def draw_operands(rng, shape, dtype, factors="gates", terms="normal"):
    return LOG_FACTORS[factors](rng, shape).astype(dtype), draw_logs(terms, rng, shape, dtype)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_bounds_hold_on_every_distribution(api, rng, dtype):
    for factors in LOG_FACTORS:
        for terms in LOG_DISTRIBUTIONS:
            for shape in select_workload(dtype, [(17, 4), (1, 400)], [(1, 3)]):
                log_a, log_b = draw_operands(rng, shape, dtype, factors, terms)
                check_recurrence(api, rng, log_a, log_b, context=f"{factors}, {terms}")


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bounds_hold_for_every_strategy_with_initial_and_reverse(api, rng, dtype):
    shapes = [((5, n), 1) for n in (1, 2, 3)] + list(strategy_shapes.SMALL.values())
    for index, (shape, axis) in enumerate(select_workload(dtype, shapes, shapes[:5])):
        log_a, log_b = draw_operands(rng, shape, dtype, "random_walk")
        initial = draw_logs("normal", rng, shape, dtype).take(0, axis)
        check_recurrence(api, rng, log_a / 8, log_b, axis, initial=initial, reverse=index % 2 == 1)


@pytest.mark.parametrize("factors", ["slow_decay", "growth_then_decay"])
def test_a_million_steps_are_as_accurate_as_a_few(rng, factors):
    log_a, log_b = draw_operands(rng, (1_000_003,), "float32", factors)
    check_function(ls, "log_linear_recurrence", log_a, log_b)


def test_a_million_steps_of_a_geometric_series_match_its_closed_form():
    log_a, step_counts = np.float32(-1e-5), np.arange(1, 1_000_001)
    log_b, grad = np.full(step_counts.size, 1e6, np.float32), np.float32(step_counts == 1_000_000)
    weights = np.exp(float(log_a) * step_counts[::-1])
    _, grad_log_b, _ = ls.log_linear_recurrence_grad(log_a, log_b, grad)
    assert_allclose(grad_log_b, weights / weights.sum(), rtol=16 * 2.0**-23)
    series = np.expm1(float(log_a) * step_counts) / np.expm1(float(log_a))
    y = ls.log_linear_recurrence(log_a, log_b - log_b)
    assert_allclose(y, np.log(series), rtol=8 * 2.0**-23)


@pytest.mark.parametrize("factors", ["slow_decay", "growth_then_decay", "with_resets"])
@pytest.mark.parametrize(("shape", "axis"), [((70_001,), 0), ((4500, 16), 0)])
def test_long_rows_meet_the_bounds_for_any_thread_count(rng, set_threads, factors, shape, axis):
    log_a, log_b = (x.T.copy() for x in draw_operands(rng, shape[::-1], "float32", factors))
    set_threads(3)
    check_recurrence(ls, rng, log_a, log_b, axis)

    def compute_results(thread_count):
        set_threads(thread_count)
        gradients = ls.log_linear_recurrence_grad(log_a, log_b, log_b, axis, initial=1.0)
        return [x.tobytes() for x in (ls.log_linear_recurrence(log_a, log_b, axis), *gradients)]

    assert compute_results(1) == compute_results(2) == compute_results(5)


@pytest.mark.cpu_only
@pytest.mark.parametrize("offset", [3e4, 4e6, -1e9, 1e30])
def test_a_common_offset_costs_the_gradient_no_accuracy(api, rng, offset):
    log_a = np.tile(-np.geomspace(1e-5, 1e-2, 16, dtype="float32"), (700, 1))
    log_b, grad = np.full_like(log_a, offset), np.zeros_like(log_a)
    grad[-1] = 1
    check_recurrence(api, rng, log_a, log_b, 0, grad)


@pytest.mark.cpu_only
@pytest.mark.parametrize("length", [4, 5000])
def test_large_log_a_that_cancel_do_not_change_a_negligible_term(api, length):
    log_a, log_b = np.zeros(length, "float32"), np.full(length, -np.inf, "float32")
    log_a[[1, -1]], log_b[[0, -1]] = (1e12, -1e12), (-300, -200)
    assert api.log_linear_recurrence(log_a, log_b)[-1] == -200
    log_a[1], log_b[[0, -1]] = 0, (1e12, 200)
    assert api.log_linear_recurrence(log_a, log_b)[-1] == 200


def insert_special_values(rng, x, values, count):
    """Replace about `count` steps of each row."""
    replacements = rng.choice(np.array(values, x.dtype), x.shape)
    return np.where(rng.random(x.shape) * x.shape[-1] < count, replacements, x)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values_follow_the_sequential_definition(api, rng, dtype):
    lowest = np.finfo(dtype).min
    shapes = select_workload(dtype, [(300, 2), (300, 5), *[(2, 700)] * 25], [(30, 4)])
    for shape in shapes:
        log_a, log_b = draw_operands(rng, shape, dtype, "random_walk")
        log_b = insert_special_values(rng, log_b, [-np.inf], shape[-1] * rng.choice([0.2, 0.995]))
        log_b = insert_special_values(rng, log_b, [np.nan, np.inf, np.inf], 1)
        log_a = insert_special_values(rng, log_a / 8, [np.nan, np.inf, -np.inf, -np.inf], 2)
        log_a = insert_special_values(rng, log_a, [lowest], rng.choice([0, 0, 4]))
        grad = insert_special_values(rng, np.zeros_like(log_a), [1, -2], rng.choice([2, 50]))
        initial = insert_special_values(rng, log_b[:, 0], [np.nan, np.inf, 0], 1)
        check_recurrence(api, rng, log_a, log_b, -1, grad, initial=initial)


@pytest.mark.parametrize("chunk_steps", [1, 3])
@pytest.mark.parametrize("padding", [np.nan, np.inf])
def test_padding_with_a_grad_of_zero_has_no_effect_across_dask_chunks(rng, chunk_steps, padding):
    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    log_a, log_b = draw_operands(rng, (300, 15), "float32", "large_steps")
    is_padding = np.arange(15) == rng.integers(15, size=(300, 1))
    log_a[::2][is_padding[::2]], log_b[1::2][is_padding[1::2]] = padding, padding
    args = log_a, log_b, np.float32(is_padding.cumsum(1) == 0)
    results = ls.log_linear_recurrence_grad(*(da.from_array(x, (-1, chunk_steps)) for x in args), 1)
    expected = reference_recurrence.log_linear_recurrence_grad(*args, 1)
    assert_conforms(lambda: dask.compute(*results, scheduler="sync"), expected, "")


@pytest.mark.parametrize("state", [np.nan, np.inf])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_reset_at_any_step_isolates_the_steps_after_it(state, reverse):
    length, order = 2100, slice(None, None, -1 if reverse else 1)
    for index in range(1, length, 7):
        log_a, log_b = np.zeros((2, length), "float32")
        log_a[index], log_b[0] = -np.inf, state
        y = ls.log_linear_recurrence(log_a[order], log_b[order], reverse=reverse)[order]
        assert_array_equal(y[:index], state)
        assert abs(y[index:] - np.log(np.arange(1, length - index + 1))).max() < 1e-5
        grad, log_b = np.zeros_like(log_a), np.roll(log_b, index)
        grad[index - 1], grad[index:] = 1, np.nan
        operands = log_a[order], log_b[order], grad[order]
        grad_log_b = ls.log_linear_recurrence_grad(*operands, reverse=reverse)[1][order]
        assert abs(grad_log_b[:index] * index - 1).max() < 1e-5


def test_only_overflow_and_new_nan_raise_floating_point_exceptions():
    largest = np.finfo(float).max
    for log_a, log_b, expected in [
        ([0, largest], [largest, 0], {"overflow"}),
        ([0, -largest], [-largest, -np.inf], {"overflow"}),
        ([0, np.inf], [-np.inf, 0], {"invalid value"}),
        ([0, -largest, np.inf, np.nan], [-largest, 0, np.inf, 0], set()),
    ]:
        with record_fp_exceptions() as exceptions:
            ls.log_linear_recurrence(log_a, log_b)
        assert exceptions == expected


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "initial_shape"),
    [((), (3, 9, 4), ()), ((9, 1), (3, 1, 4), (4,)), ((3, 9, 4), (4,), (3, 1))],
)
@pytest.mark.parametrize("reverse", [False, True])
def test_gradients_are_summed_over_broadcast_axes(rng, a_shape, b_shape, initial_shape, reverse):
    inputs = [rng.normal(size=shape) for shape in (a_shape, b_shape, initial_shape)]
    log_a, log_b = (np.broadcast_to(x, (3, 9, 4)) for x in inputs[:2])
    grad, full = rng.normal(size=(9, 1)), {"initial": np.broadcast_to(inputs[2], (3, 4))}
    options = {"axis": 1, "reverse": reverse}
    check_function(ls, "log_linear_recurrence", *inputs[:2], initial=inputs[2], **options)
    parts = check_function(ls, "log_linear_recurrence_grad", log_a, log_b, grad, **full, **options)
    gradients = ls.log_linear_recurrence_grad(*inputs[:2], grad, initial=inputs[2], **options)
    for x, part, gradient in zip(inputs, parts, gradients, strict=True):
        indices = np.broadcast_to(np.arange(x.size).reshape(x.shape), part.shape)
        expected = np.bincount(indices.ravel(), part.ravel()).reshape(x.shape)
        assert_allclose(gradient, expected, atol=1e-13, strict=True)


@pytest.mark.parametrize("is_log_a_scalar", [False, True])
def test_masked_steps_are_skipped_and_get_no_gradient(rng, is_log_a_scalar):
    log_a, log_b, grad = rng.normal(size=(3, 8))
    mask = np.isin(np.arange(8), [0, 3, 7])
    masked_b = np.ma.masked_array(np.where(mask, np.nan, log_b), mask)
    log_a, kept_a = (-0.5, -0.5) if is_log_a_scalar else (log_a, log_a[~mask])
    actual = (
        ls.log_linear_recurrence(log_a, masked_b, initial=0.5),
        *ls.log_linear_recurrence_grad(log_a, masked_b, grad, initial=0.5),
    )
    expected = (
        ls.log_linear_recurrence(kept_a, log_b[~mask], initial=0.5),
        *ls.log_linear_recurrence_grad(kept_a, log_b[~mask], grad[~mask], initial=0.5),
    )
    for result, expected_result in zip(actual, expected, strict=True):
        assert_array_equal(np.ma.getmaskarray(result), mask if result.ndim else False)
        assert_allclose(np.ma.compressed(result), expected_result, rtol=1e-13)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty_input_gives_initial_a_gradient_of_zero(shape):
    x, initial = np.zeros(shape, "float32"), np.ones(shape[0], "float32")
    assert ls.log_linear_recurrence(x, x, 1, initial=initial).shape == shape
    gradients = ls.log_linear_recurrence_grad(0.5, x, x, 1, initial=initial)
    for gradient, expected in zip(gradients, (np.float32(0), x, 0 * initial), strict=True):
        assert_array_equal(gradient, expected, strict=True)


def test_initial_is_checked_and_takes_part_in_promotion():
    x = np.zeros((2, 3), "float32")
    assert ls.log_linear_recurrence(x, x, 1, initial=1.0).dtype == "float32"
    assert ls.log_linear_recurrence(x, x, 1, initial=np.ones(2)).dtype == "float64"
    for function, args in [
        (ls.log_linear_recurrence, (x, x)),
        (ls.log_linear_recurrence_grad, (x, x, x)),
    ]:
        with pytest.raises(ValueError, match="`initial` has shape"):
            function(*args, 1, initial=np.ones(3))
        with pytest.raises(TypeError, match="real only"):
            function(*args, 1, initial=1j)


def run_signed_recurrence(a, b):
    return core.run("linear_recurrence", a.dtype, (a, b, None), (0,))[0]


def compute_signed_recurrence(a, b):
    h = b.astype(np.promote_types(b.dtype, "float64"))
    for step in range(1, len(h)):
        h[step] += a[step] * h[step - 1]
    return h


@pytest.mark.cpu_only
@pytest.mark.usefixtures("api")
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("shape", [(1,), (5, 19), (3000,)])
def test_signed_recurrence_has_one_rounding_error_for_each_step(rng, dtype, shape):
    a, b = (draw_grads(rng, shape, dtype) for _ in range(2))
    errors = abs(run_signed_recurrence(a, b) - compute_signed_recurrence(a, b))
    abs_h = compute_signed_recurrence(abs(a), abs(b))
    assert (errors <= 2 * np.finfo(dtype).eps * compute_signed_recurrence(abs(a), abs_h)).all()


@pytest.mark.parametrize("length", [6, 3000])
def test_signed_recurrence_takes_a_product_with_zero_as_zero(length):
    a, b = np.ones(length), np.zeros(length)
    a[[1, length // 2]], b[[2, -2]] = (np.nan, 0), (np.inf, 3)
    expected = np.zeros(length)
    expected[2 : length // 2], expected[-2:] = np.inf, 3
    assert_array_equal(run_signed_recurrence(a, b), expected)


def test_signed_recurrence_allows_products_of_factors_that_are_out_of_range():
    a, b = np.ones(4000), np.zeros(4000)
    a[1000:1018], a[3000:3018], b[0] = 2.0**100, 2.0**-100, 2.0**-900
    assert_array_equal(run_signed_recurrence(a, b), compute_signed_recurrence(a, b))
