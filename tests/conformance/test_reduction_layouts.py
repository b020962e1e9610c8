"""Reductions, softmax and logsumexp_grad meet their bounds on long, strided or column-wise input.

The runtime splits such rows into partitions, and may use the output as temporary storage for their
exponentials.
"""

import itertools

import numpy as np
import pytest
from support.conformance import check_function, check_operation, make_operation_params
from support.distributions import WEIGHT_DISTRIBUTIONS, draw_logs, draw_weights

pytestmark = pytest.mark.cpu_only

DTYPES = ["float32", "float64"]
NORMALIZING_OPERATIONS = ["softmax", "logsumexp_grad"]
# Each value holds a shape (row count, step count), and a function that stores an array of that
# shape with its steps along axis 0.
LAYOUTS = {
    "contiguous rows": ((3, 25_013), lambda x: x.T),
    "strided rows": ((3, 25_013), lambda x: np.repeat(x, 2, 1)[:, ::2].T),
    "columns with a partial panel": ((123, 611), lambda x: x.T.copy()),
    "long columns with cache set conflicts": ((256, 261), lambda x: x.T.copy()),
    "short columns with cache set conflicts": ((256, 35), lambda x: x.T.copy()),
}
parametrize_layouts = pytest.mark.parametrize(
    ("shape", "apply_layout"), LAYOUTS.values(), ids=LAYOUTS
)


@parametrize_layouts
@pytest.mark.parametrize(
    "distribution", ["normal", "wide_normal", "steep_decrease", "below_epsilon"]
)
@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(NORMALIZING_OPERATIONS, DTYPES)
)
def test_partitions_with_very_different_shifts_meet_the_bound(
    api, rng, operation, dtype, distribution, shape, apply_layout
):
    check_operation(
        api, operation, apply_layout(draw_logs(distribution, rng, shape, dtype)), rng, 0
    )


@parametrize_layouts
@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params([*NORMALIZING_OPERATIONS, "logsumexp"], DTYPES)
)
def test_special_value_in_one_partition_affects_the_whole_row(
    api, rng, operation, dtype, shape, apply_layout
):
    for values in ([np.inf] * 3, [np.nan]):
        x = draw_logs("normal", rng, shape, dtype)
        x[0, rng.choice(shape[1], len(values), replace=False)] = values
        x[:2, : shape[1] // 2 : 2] = x[2] = -np.inf
        check_operation(api, operation, apply_layout(x), rng, 0, values)
    check_operation(
        api, operation, apply_layout(x), rng, 0, where=apply_layout(rng.random(shape) < 0.7)
    )


@parametrize_layouts
@pytest.mark.parametrize("dtype", DTYPES)
def test_nan_grad_gives_zero_at_negative_inf_and_nan_at_a_term_that_underflows(
    api, dtype, shape, apply_layout
):
    x = np.zeros(shape, dtype)
    x[:, 1::3], x[:, 2::3] = -np.inf, np.finfo(dtype).min
    gradient = api.logsumexp_grad(apply_layout(x), np.nan, 0)
    np.testing.assert_array_equal(gradient, np.where(np.isinf(x.T), 0, np.nan))


@parametrize_layouts
@pytest.mark.parametrize("dtype", DTYPES)
def test_softmax_in_place_meets_the_bound(api, rng, dtype, shape, apply_layout):
    x = apply_layout(draw_logs("wide_normal", rng, shape, dtype))
    expected = check_function(api, "softmax", x, axis=0)
    np.testing.assert_allclose(api.softmax(x, 0, out=x), expected, rtol=1e-4, atol=1e-37)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("weight_distribution", WEIGHT_DISTRIBUTIONS)
def test_strided_terms_and_weights_meet_the_bound(api, rng, weight_distribution, dtype):
    x = draw_logs("normal", rng, (100_006,), dtype)[::2]
    b = np.repeat(draw_weights(weight_distribution, rng, x.shape, dtype), 2)[::2]
    check_function(api, "logsumexp_grad", x, np.ones((), dtype), axis=0, b=b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_terms_and_weights_in_different_layouts_meet_the_bound(api, rng, axis, dtype):
    def generate_layouts(x):
        yield np.repeat(x, 2, 1)[:, ::2]
        yield x[:, ::-1]
        yield np.broadcast_to(np.repeat(x[0], 2)[::2], x.shape)
        yield np.broadcast_to(x[0, ::-1], x.shape)
        yield np.asfortranarray(x)

    for shape in [(300, 100), (15_001, 2)]:
        x = draw_logs("normal", rng, shape, dtype)
        b = draw_weights("positive", rng, shape, dtype)
        for terms, weights in itertools.product(generate_layouts(x), generate_layouts(b)):
            grad = np.ones_like(x.sum(axis))
            check_function(api, "logsumexp_grad", terms, grad, axis=axis, b=weights)
