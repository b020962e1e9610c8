"""Results are bitwise reproducible for any thread count."""

import numpy as np
import pytest
from support import strategy_shapes
from support.conformance import (
    AXIS_OPERATIONS,
    ELEMENTWISE,
    draw_typical_input,
    make_arguments,
    make_operation_params,
)
from support.expected import ensure_tuple

pytestmark = pytest.mark.cpu_only


def assert_reproducible(set_threads, function, *args, **options):
    distinct_results = set()
    for thread_count in (1, 2, 7, 7):
        set_threads(thread_count)
        distinct_results.add(
            tuple(result.tobytes() for result in ensure_tuple(function(*args, **options)))
        )
    assert len(distinct_results) == 1, f"shape {args[0].shape}"


@pytest.mark.parametrize(
    ("operation", "dtype"),
    make_operation_params(AXIS_OPERATIONS + ELEMENTWISE, ["float32", "float64"])
    + make_operation_params(
        ["logaddexp", "logsumexp", "logcumsumexp", "cumprod_grad"], ["complex64"]
    ),
)
def test_results_are_identical_for_1_2_and_7_threads(api, rng, set_threads, operation, dtype):
    for shape, axis in [*strategy_shapes.LARGE.values(), ((600_001,), 0)]:
        x = draw_typical_input(operation, rng, shape, dtype, axis)
        name, args, options = make_arguments(operation, x, rng, axis)
        assert_reproducible(set_threads, getattr(api, name), *args, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rows_adjacent_to_special_values_are_identical_for_any_thread_count(
    api, rng, set_threads, dtype
):
    """The thread count changes which rows are in a tile.

    A tile's fallback for special values must therefore give the other rows the same result as its
    fast path.
    """
    for shape, axis in [
        ((300, 301), 0),
        ((3001, 30), 1),
        ((200_000,), 0),
        ((20_001, 2), 1),
        ((9001, 3), 1),
    ]:
        x = rng.uniform(0.5, 1.5, shape).astype(dtype)
        x.flat[rng.integers(x.size, size=14)] = [0, -np.inf, np.nan, 1e30, -1e30, 1e-30, 900] * 2
        for operation in AXIS_OPERATIONS:
            name, args, options = make_arguments(operation, x, rng, axis)
            with np.errstate(all="ignore"):
                assert_reproducible(set_threads, getattr(api, name), *args, **options)


@pytest.mark.parametrize("shapes", [((700, 300), (300,)), ((300,), (300, 700)), ((900, 8, 8),) * 2])
def test_fused_products_are_identical_for_1_2_and_7_threads(api, rng, set_threads, shapes):
    assert_reproducible(
        set_threads, api.logmatmulexp, *(rng.normal(0, 9, shape) for shape in shapes)
    )


@pytest.mark.parametrize("bin_count", [3, 5000, 900_000])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_at_is_identical_for_1_2_and_7_threads(api, rng, set_threads, dtype, bin_count):
    def scatter_reduce(values, indices):
        destination = np.zeros(bin_count, dtype)
        api.logaddexp.at(destination, indices, values)
        return destination

    values = rng.normal(size=280_000).astype(dtype)
    assert_reproducible(
        set_threads, scatter_reduce, values, rng.integers(bin_count, size=values.size)
    )


def test_a_zero_gradient_has_the_same_sign_for_1_2_and_7_threads(api, set_threads):
    x = np.zeros((8, 41, 4, 48), np.float32)[1:, 1:, 1:, 1:]
    x[..., 5] = -2000
    grad = np.full((7, 1, 3, 1), -1, np.float32)
    grad.flat[0] = 0
    assert_reproducible(set_threads, lambda x: api.logsumexp_grad(x, grad, (1, 3)), x)
