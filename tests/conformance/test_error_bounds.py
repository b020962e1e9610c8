"""Every function meets its error bound on every input distribution."""

import numpy as np
import pytest
from support.conformance import (
    AXIS_OPERATIONS,
    COMPLEX_DTYPES,
    ELEMENTWISE,
    REDUCTION_GRADIENTS,
    REDUCTIONS,
    SCANS,
    SIMD_DTYPES,
    SOFTMAXES,
    check_operation,
    draw_typical_input,
    make_operation_params,
    select_workload,
)
from support.distributions import LOG_DISTRIBUTIONS, PHASE_DISTRIBUTIONS, draw_logs

LOG_DOMAIN_OPERATIONS = [name for name in AXIS_OPERATIONS + ELEMENTWISE if name != "cumprod_grad"]


@pytest.mark.parametrize(("operation", "dtype"), make_operation_params(LOG_DOMAIN_OPERATIONS))
def test_bound_holds_on_every_distribution(api, rng, operation, dtype):
    for shape in select_workload(dtype, [(60, 2), (17, 9), (2, 300)], [(3, 2), (2, 9)]):
        for distribution in LOG_DISTRIBUTIONS:
            x = draw_logs(distribution, rng, shape, dtype)
            check_operation(api, operation, x, rng, context=distribution)


@pytest.mark.cpu_only
@pytest.mark.parametrize("distribution", LOG_DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bound_holds_on_many_rows_and_on_long_rows(api, rng, distribution, dtype):
    for shape in [(2000, 2), (1000, 5), (40, 100), (1, 5000)]:
        x = draw_logs(distribution, rng, shape, dtype)
        for operation in LOG_DOMAIN_OPERATIONS:
            check_operation(api, operation, x, rng, context=distribution)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(LOG_DOMAIN_OPERATIONS, COMPLEX_DTYPES)
)
def test_bound_holds_for_every_phase_distribution(api, rng, operation, dtype):
    for phases in PHASE_DISTRIBUTIONS:
        for distribution in ("normal", "dominant_zero", "near_zero", "below_epsilon"):
            for shape in select_workload(dtype, [(20, 3), (1, 200)], [(2, 4)]):
                x = draw_logs(distribution, rng, shape, dtype, phases)
                check_operation(api, operation, x, rng, context=f"{distribution}, {phases} phases")


@pytest.mark.parametrize(("reverse", "exclusive"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize(("operation", "dtype"), make_operation_params(SCANS))
def test_scans_meet_the_bound_with_reverse_and_exclusive(
    api, rng, operation, dtype, reverse, exclusive
):
    shapes = select_workload(dtype, [(1, 3), (2, 5), (33, 18), (1300, 1)], [(1, 3), (9, 2)])
    for shape in shapes:
        for axis in (0, 1):
            x = draw_typical_input(operation, rng, shape, dtype, axis)
            check_operation(api, operation, x, rng, axis, reverse=reverse, exclusive=exclusive)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(REDUCTIONS + SOFTMAXES + REDUCTION_GRADIENTS)
)
def test_terms_excluded_by_where_have_no_effect(api, rng, operation, dtype):
    for shape in select_workload(dtype, [(40, 3), (3, 700)], [(9, 3)]):
        where = rng.random(shape) < 0.6
        x = draw_logs("normal", rng, shape, dtype)
        x[~where] = rng.choice([np.nan, np.inf, 6e4], (~where).sum())
        for axis in (0, 1, None):
            check_operation(api, operation, x, rng, axis, where=where)


@pytest.mark.parametrize("axis", [None, (0, 1), (0, 2), (1, 2), ()], ids=str)
@pytest.mark.parametrize(
    ("operation", "dtype"),
    make_operation_params(REDUCTIONS + SOFTMAXES + REDUCTION_GRADIENTS, SIMD_DTYPES),
)
def test_bound_holds_over_several_axes(api, rng, operation, dtype, axis):
    x = draw_logs("log_probabilities", rng, (5, 4, 151), dtype, "clustered")
    check_operation(api, operation, x, rng, axis)
    check_operation(api, operation, x[:, :3, :140].T, rng, axis)
