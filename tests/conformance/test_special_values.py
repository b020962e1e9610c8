"""Infinities and NaN follow the documented rules at every index, and affect no other row."""

import itertools

import numpy as np
import pytest
from numpy import inf, nan
from support import strategy_shapes
from support.conformance import (
    AXIS_OPERATIONS,
    COMPLEX_DTYPES,
    ELEMENTWISE,
    REAL_DTYPES,
    SIMD_DTYPES,
    check_function,
    check_operation,
    draw_typical_input,
    make_dtype_params,
    make_operation_params,
    select_workload,
)
from support.distributions import draw_grads, draw_logs

LOG_DOMAIN_OPERATIONS = [name for name in AXIS_OPERATIONS if name != "cumprod_grad"]
SPECIAL_VALUES = [-inf, inf, nan]


def make_boundary_values(dtype):
    finfo = np.finfo(dtype)
    magnitudes = np.array(
        [0, finfo.smallest_normal, finfo.eps, 1, 100, finfo.max, inf], finfo.dtype
    )
    values = np.concatenate([magnitudes, -magnitudes, [finfo.dtype.type(nan)]]).astype(dtype)
    if dtype in COMPLEX_DTYPES:
        with_phases = [
            complex(real_part, phase) for real_part in (-inf, inf) for phase in (0.5, -2)
        ]
        values = np.concatenate([values, np.array([*with_phases, 1 + 2j, complex(1, nan)], dtype)])
    return values


@pytest.mark.parametrize("dtype", make_dtype_params())
def test_every_pair_of_boundary_values_follows_the_rules(api, rng, dtype):
    x1, x2 = (
        grid.ravel()
        for grid in np.meshgrid(make_boundary_values(dtype), make_boundary_values(dtype))
    )
    check_function(api, "logaddexp", x1, x2)
    check_function(api, "logaddexp_grad", x1, x2, draw_grads(rng, x1.shape, dtype))
    if dtype in REAL_DTYPES:
        check_function(api, "logsubexp", x1, x2)
        check_function(api, "log1mexp", x1)


@pytest.mark.parametrize(("operation", "dtype"), make_operation_params(LOG_DOMAIN_OPERATIONS))
def test_every_order_of_special_values_follows_the_rules(api, rng, operation, dtype):
    values = [*SPECIAL_VALUES, 0.5, np.finfo(dtype).min]
    if dtype in COMPLEX_DTYPES:
        values += [complex(inf, 1), complex(-inf, 2)]
    x = np.array(list(itertools.product(values, repeat=select_workload(dtype, 3, 2))), dtype)
    check_operation(api, operation, x, rng)


@pytest.mark.parametrize(("operation", "dtype"), make_operation_params(ELEMENTWISE, SIMD_DTYPES))
def test_special_value_in_one_lane_does_not_affect_other_lanes(api, rng, operation, dtype):
    for special in SPECIAL_VALUES:
        x = draw_logs("normal", rng, (37, 37), dtype)
        np.fill_diagonal(x, special)
        check_operation(api, operation, x, rng)
        for n in range(1, 18):
            check_operation(api, operation, x[n - 1, :n], rng)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(LOG_DOMAIN_OPERATIONS, ["float16", *SIMD_DTYPES])
)
def test_special_value_at_any_step_does_not_affect_other_rows(api, rng, operation, dtype):
    for special, axis in itertools.product(SPECIAL_VALUES, (0, 1)):
        x = draw_logs("normal", rng, (37, 37), dtype, "clustered")
        rows = np.arange(axis, 37, 2)
        x[rows, rows] = special
        check_operation(api, operation, x, rng, axis, context=special)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("operation", "dtype"),
    make_operation_params(LOG_DOMAIN_OPERATIONS, ["float32", "float64", "complex64"]),
)
def test_special_values_propagate_across_tile_and_partition_boundaries(api, rng, operation, dtype):
    n = 1100
    for index in [
        *(boundary for boundary in strategy_shapes.BOUNDARY_INDICES if boundary < n),
        n - 1,
    ]:
        x = draw_logs("normal", rng, (n,), dtype, "clustered")
        x[index], x[rng.integers(n)] = rng.choice([inf, inf, nan]), rng.choice(SPECIAL_VALUES)
        check_operation(api, operation, x, rng, context=f"special at {index}")
        x[:index] = -inf
        x[index:] = np.where(np.isfinite(x[index:]), x[index:], 1)
        check_operation(api, operation, x, rng, context=f"-inf up to {index}")


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(LOG_DOMAIN_OPERATIONS, ["float32", "float64"])
)
def test_special_values_follow_the_rules_for_each_strategy(api, rng, operation, dtype):
    for shape, axis in strategy_shapes.SMALL.values():
        x = draw_typical_input(operation, rng, shape, dtype, axis)
        x.flat[rng.integers(x.size, size=5)] = [
            inf,
            inf,
            -inf,
            -inf,
            nan if x.ndim > 1 else inf,
        ]
        check_operation(api, operation, x, rng, axis)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(LOG_DOMAIN_OPERATIONS, SIMD_DTYPES)
)
@pytest.mark.parametrize("special", SPECIAL_VALUES)
def test_a_row_of_one_special_value_follows_the_rules(api, rng, operation, dtype, special):
    for n in (1, 37, 1200):
        check_operation(api, operation, np.full(n, special, dtype), rng)


@pytest.mark.parametrize("dtype", make_dtype_params())
@pytest.mark.parametrize("name", ["logcumsumexp_grad", "cumprod_grad"])
@pytest.mark.parametrize("padding", SPECIAL_VALUES)
def test_padding_with_zero_grad_changes_no_other_element(api, rng, name, dtype, padding):
    for valid_count, n in [(1, 2), (5, 40), (111, 300), (300, 1500)]:
        x = draw_typical_input(name, rng, (n,), dtype)
        grad = draw_grads(rng, (n,), dtype)
        grad[valid_count:] = 0
        padded = np.where(np.arange(n) < valid_count, x, padding)
        actual = getattr(api, name)(padded, grad)
        np.testing.assert_array_equal(actual[valid_count:], 0)
        tolerance = n * np.finfo(dtype).eps * abs(actual).max()
        unpadded = getattr(api, name)(x[:valid_count], grad[:valid_count])
        np.testing.assert_allclose(
            actual[:valid_count], unpadded, 0, float(tolerance), equal_nan=False
        )


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
@pytest.mark.parametrize("special", SPECIAL_VALUES)
@pytest.mark.parametrize("name", ["logcumsumexp_grad", "cumprod_grad"])
def test_nonfinite_grad_propagates_only_to_steps_up_to_its_own(api, name, dtype, special):
    for index, n in [(0, 3), (17, 40), (700, 1500)]:
        grad = np.ones(n, dtype)
        grad[index] = special
        with np.errstate(invalid="ignore"):
            actual = getattr(api, name)(np.ones(n, dtype), grad)
        np.testing.assert_array_equal(actual[: index + 1], special)
        assert np.isfinite(actual[index + 1 :]).all()


@pytest.mark.cpu_only
@pytest.mark.skipif(np.finfo("g").bits == 64, reason="long double is float64 here")
def test_long_double_keeps_subnormal_softmax_weights(api):
    softmax_weight = np.finfo("g").smallest_normal / 1024
    x = np.array([0, np.log(softmax_weight)])
    for actual in (api.logsumexp(x), api.logaddexp(*x), api.softmax(x)[1], api.logcumsumexp(x)[1]):
        assert abs(actual / softmax_weight - 1) < 1e-14
