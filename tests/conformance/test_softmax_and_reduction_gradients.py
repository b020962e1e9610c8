"""Softmaxes and reduction gradients meet their bounds on long rows, extreme values and float16."""

import numpy as np
import pytest
from support.conformance import (
    REDUCTION_GRADIENTS,
    SOFTMAXES,
    check_function,
    check_operation,
    make_operation_params,
    record_fp_exceptions,
)
from support.distributions import LOG_DISTRIBUTIONS, WEIGHT_DISTRIBUTIONS, draw_logs, draw_weights

pytestmark = pytest.mark.cpu_only

NORMALIZING_OPERATIONS = SOFTMAXES + REDUCTION_GRADIENTS
DTYPES = ["float16", "float32", "float64"]
# Pairs of (shape, axis): rows with and without a partial last vector, a partitioned row, and
# columns.
SHAPES = [((3, 1301), 1), ((3, 1312), 1), ((1, 50_003), 1), ((150, 35), 0)]


def move_steps_to_axis(axis, x):
    """Move the last axis of `x`, along which the distributions draw rows, to `axis`."""
    return np.ascontiguousarray(np.moveaxis(x, -1, axis))


def get_rows_shape(shape, axis):
    return shape if axis else shape[::-1]


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(NORMALIZING_OPERATIONS, DTYPES)
)
def test_bound_holds_on_every_distribution_in_long_rows(api, rng, operation, dtype):
    for distribution in LOG_DISTRIBUTIONS:
        for shape, axis in (
            shape_and_axis for shape_and_axis in SHAPES if shape_and_axis[0][0] > 1
        ):
            x = move_steps_to_axis(
                axis, draw_logs(distribution, rng, get_rows_shape(shape, axis), dtype)
            )
            check_operation(api, operation, x, rng, axis, distribution)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(NORMALIZING_OPERATIONS, DTYPES)
)
def test_special_value_in_one_lane_affects_the_whole_row(api, rng, operation, dtype):
    for values in ([np.inf], [np.inf] * 3, [np.nan], [np.inf, np.nan], [900], [-np.inf] * 9):
        for shape, axis in SHAPES[:2] + SHAPES[3:]:
            x = draw_logs("normal", rng, get_rows_shape(shape, axis), dtype)
            x[0, rng.choice(x.shape[1], len(values), replace=False)] = values
            x[1, ::2] = -np.inf  # some SIMD lanes then hold only -inf
            x[2] = -np.inf
            check_operation(api, operation, move_steps_to_axis(axis, x), rng, axis, values)
            check_operation(
                api,
                operation,
                move_steps_to_axis(axis, x),
                rng,
                axis,
                where=rng.random(shape) < 0.7,
            )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("weight_distribution", WEIGHT_DISTRIBUTIONS)
def test_weighted_gradient_meets_the_bound_for_weights_and_grad_of_any_magnitude(
    api, rng, weight_distribution, dtype
):
    finfo = np.finfo(dtype)
    for distribution in ("normal", "wide_normal", "steep_decrease"):
        for shape in [(3, 1301), (19, 40)]:
            x = draw_logs(distribution, rng, shape, dtype)
            b = draw_weights(weight_distribution, rng, shape, dtype)
            for magnitude in (1, finfo.max**0.4, finfo.max**0.9, finfo.smallest_normal**0.9):
                grad = np.full(shape[0], magnitude, dtype)
                check_function(
                    api,
                    "logsumexp_grad",
                    x,
                    grad,
                    axis=1,
                    b=b,
                    context=f"{distribution} {magnitude}",
                )


@pytest.mark.parametrize("operation", NORMALIZING_OPERATIONS)
@pytest.mark.parametrize("direction", [1, -1])
def test_long_float16_row_meets_the_bound_with_positive_and_negative_stride(
    api, rng, operation, direction
):
    shape, axis = SHAPES[2]
    check_operation(
        api,
        operation,
        draw_logs("normal", rng, shape, "float16")[:, ::direction],
        rng,
        axis,
    )


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(NORMALIZING_OPERATIONS, DTYPES)
)
def test_long_strided_row_meets_the_bound(api, rng, operation, dtype):
    check_operation(api, operation, draw_logs("wide_normal", rng, (2 * 50_003,), dtype)[::2], rng)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(NORMALIZING_OPERATIONS, DTYPES)
)
def test_reduction_over_nonadjacent_axes_meets_the_bound(api, rng, operation, dtype):
    x = draw_logs("wide_normal", rng, (83, 3, 91), dtype)
    check_operation(api, operation, x, rng, (0, 2))
    check_operation(api, operation, x, rng, (0, 2), where=rng.random(x.shape) < 0.7)


@pytest.mark.parametrize("operation", NORMALIZING_OPERATIONS)
def test_partitioned_columns_with_cache_set_conflicts_meet_the_bound(api, rng, operation):
    check_operation(api, operation, draw_logs("wide_normal", rng, (401, 512), "float32"), rng, 0)


def test_columns_with_cache_set_conflicts_meet_the_bound_beyond_the_cache_size(api, rng):
    check_operation(api, "logsumexp", draw_logs("normal", rng, (2101, 1024), "float32"), rng, 0)


@pytest.mark.parametrize("operation", NORMALIZING_OPERATIONS)
@pytest.mark.parametrize("step_count", [2, 127, 128, 129])
def test_float16_meets_the_bound_when_input_and_output_strides_differ_in_sign(
    api, rng, operation, step_count
):
    check_operation(
        api,
        operation,
        draw_logs("normal", rng, (step_count, 64), "float16")[:, ::-1],
        rng,
        0,
    )


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(NORMALIZING_OPERATIONS, DTYPES)
)
@pytest.mark.parametrize("step_count", [16, 17, 79, 140])
def test_contiguous_rows_meet_the_bound_when_one_has_a_special_value(
    api, rng, operation, dtype, step_count
):
    """Over two axes, the kernels recompute the exponentials instead of saving them.

    A special value in one row sends its whole panel to the general path.
    """
    for value in (0, np.inf, np.nan, -np.inf, np.finfo(dtype).max):
        x = draw_logs("wide_normal", rng, (2, 19, step_count), dtype)
        x[:, 17, : step_count if value == -np.inf else 1] = value
        check_operation(api, operation, x, rng, (0, 2), value)
        check_operation(api, operation, x[0], rng, 1, value)


@pytest.mark.parametrize(("shape", "axis"), [*SHAPES, ((40, 3), 1), ((40, 35), 1)])
def test_float16_result_raises_overflow_only_if_it_is_out_of_range(api, shape, axis):
    index = (shape[0] // 2, shape[1] // 3)
    for lowest, expected, expected_exceptions in [
        (-np.inf, -np.inf, set()),
        (-40_000, -np.inf, {"overflow"}),
    ]:
        x = np.full(shape, 40_000, np.float16)
        x[index] = lowest
        with record_fp_exceptions() as exceptions:
            assert api.log_softmax(x, axis)[index] == expected
        assert exceptions == expected_exceptions

    x, b = np.full(shape, -np.inf, np.float16), np.full(shape, 2.0**-10, np.float16)
    x[(0, slice(None))[:: 1 - 2 * axis]] = 0
    for grad, expected, expected_exceptions in [
        (32.0, 32_768, set()),
        (64.0, np.inf, {"overflow"}),
    ]:
        with record_fp_exceptions() as exceptions:
            assert api.logsumexp_grad(x, grad, axis, b)[1].max() == expected
        assert exceptions == expected_exceptions


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_float16_gradient_of_x_overflows_where_weights_cancel(api, shape, axis):
    x, b = (
        np.zeros(get_rows_shape(shape, axis), np.float16),
        np.zeros(get_rows_shape(shape, axis), np.float16),
    )
    b[:, :3] = 1024, -1024, 1
    for grad, expected, expected_exceptions in [
        (32.0, 32_768, set()),
        (64.0, np.inf, {"overflow"}),
    ]:
        with record_fp_exceptions() as exceptions:
            grad_x, grad_b = api.logsumexp_grad(
                move_steps_to_axis(axis, x), grad, axis, move_steps_to_axis(axis, b)
            )
        assert (grad_x.max(), grad_x.min(), exceptions) == (
            expected,
            -expected,
            expected_exceptions,
        )
        assert (grad_b == grad).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(3, 5), (3, 1301), (3, 50_003)], ids=str)
def test_finfo_min_is_a_nonzero_term_when_every_weight_is_zero(api, shape, dtype):
    x = np.full(shape, np.finfo(dtype).min)
    grad_x, grad_b = api.logsumexp_grad(x, 1.0, 1, np.zeros_like(x))
    assert (grad_x == 0).all()
    assert (grad_b == np.inf).all()
