"""The error bounds hold at every length, and for the shapes that select each strategy."""

import numpy as np
import pytest
from support import strategy_shapes
from support.conformance import (
    AXIS_OPERATIONS,
    ELEMENTWISE,
    SIMD_DTYPES,
    check_operation,
    draw_typical_input,
    make_operation_params,
    select_workload,
)
from support.distributions import draw_logs

ALL_OPERATIONS = AXIS_OPERATIONS + ELEMENTWISE
NON_MPMATH_DTYPES = ["float16", *SIMD_DTYPES]


def check_typical_input(api, operation, rng, shape, dtype, axis):
    check_operation(
        api, operation, draw_typical_input(operation, rng, shape, dtype, axis), rng, axis
    )


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(ALL_OPERATIONS, NON_MPMATH_DTYPES)
)
def test_bound_holds_at_every_length(api, rng, operation, dtype):
    for n in range(1, 70 if operation in ELEMENTWISE else 300):
        check_typical_input(api, operation, rng, (n,), dtype, 0)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(AXIS_OPERATIONS, SIMD_DTYPES)
)
def test_bound_holds_for_every_remainder_of_rows_and_of_steps(api, rng, operation, dtype):
    for row_count in range(2, 35):
        for step_count in (row_count, 7 * row_count % 33 + 1):
            check_typical_input(api, operation, rng, (row_count, step_count), dtype, 1)
            check_typical_input(api, operation, rng, (step_count, row_count), dtype, 0)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(ALL_OPERATIONS, NON_MPMATH_DTYPES)
)
def test_bound_holds_for_each_strategy_on_small_input(api, rng, operation, dtype):
    for shape, axis in strategy_shapes.SMALL.values():
        check_typical_input(api, operation, rng, shape, dtype, axis)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(AXIS_OPERATIONS, ["longdouble", "clongdouble"])
)
def test_long_double_meets_the_bound_on_partitioned_rows(api, rng, operation, dtype):
    for shape, axis in [((300,), 0), ((130, 2), 0)]:
        check_typical_input(api, operation, rng, shape, dtype, axis)


@pytest.mark.cpu_only
@pytest.mark.parametrize("shape_name", strategy_shapes.LARGE)
@pytest.mark.parametrize("operation", AXIS_OPERATIONS)
def test_bound_holds_for_each_strategy_on_large_input(api, rng, operation, shape_name):
    # The choice of strategy is the same code for every dtype, so each case tests one dtype in
    # rotation.
    case_index = AXIS_OPERATIONS.index(operation) + list(strategy_shapes.LARGE).index(shape_name)
    dtypes = SIMD_DTYPES[:2] if "softmax" in operation else [*SIMD_DTYPES, "float32"]
    shape, axis = strategy_shapes.LARGE[shape_name]
    dtype = dtypes[case_index % len(dtypes)]
    check_typical_input(api, operation, rng, shape, select_workload(dtype, dtype, "float32"), axis)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
@pytest.mark.parametrize("axis", [None, (0, 2), (1, 2)], ids=str)
def test_large_reductions_over_axes_that_cannot_be_coalesced_meet_the_bound(api, rng, axis, dtype):
    x = draw_logs("normal", rng, (40, 9, 301), dtype, "clustered")[:, :7, :290]
    check_operation(api, "logsumexp", x, rng, axis)
    check_operation(api, "weighted_logsumexp_grad", x, rng, axis, where=rng.random(x.shape) < 0.9)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)], ids=str)
@pytest.mark.parametrize("operation", ["logsumexp", "weighted_logsumexp", "logmeanexp"])
def test_empty_sum_is_the_identity_and_empty_mean_is_nan(api, rng, operation, shape):
    check_operation(api, operation, np.zeros(shape), rng, 0)
