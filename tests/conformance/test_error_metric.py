"""The error metric that the other tests use rejects incorrect results."""

import numpy as np
import pytest
from support import reference
from support.conformance import (
    AXIS_OPERATIONS,
    ELEMENTWISE,
    get_reference,
    make_arguments,
    make_operation_params,
)
from support.expected import ensure_tuple

import npy_logspace as ls


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(AXIS_OPERATIONS + ELEMENTWISE)
)
def test_errors_of_200_eps_and_incorrect_special_values_are_rejected(rng, operation, dtype):
    name, args, options = make_arguments(operation, rng.uniform(1, 2, (9, 3)).astype(dtype), rng)
    results = ensure_tuple(getattr(ls, name)(*args, **options))
    expected_results = ensure_tuple(get_reference(name)(*args, **options))
    for actual, expected in zip(results, expected_results, strict=True):
        perturbed = actual * (1 + 200 * np.finfo(dtype).eps)
        assert (expected.compute_error_ratios(perturbed) > 1).mean() > 0.5
        for special in (np.nan, np.inf, -np.inf):
            assert (expected.compute_error_ratios(np.full_like(actual, special)) > 1).all()


@pytest.mark.parametrize("dtype", ["float32", "float64", "longdouble", "complex128"])
@pytest.mark.parametrize("row_count", [1, 20])
def test_a_tiny_result_rounded_to_zero_is_rejected(dtype, row_count):
    x = np.array([[0, -60]] * row_count, dtype)
    expected = reference.logsumexp(x, axis=1)
    assert (expected.compute_error_ratios(np.zeros(row_count, dtype)) > 1).all()


def test_each_special_value_matches_only_itself():
    values = np.array([-np.inf, 1, np.inf, np.nan])
    expected = reference.logsumexp(values[:, None], axis=1)
    is_accepted = [expected.compute_error_ratios(np.full(4, value)) <= 1 for value in values]
    np.testing.assert_array_equal(is_accepted, np.eye(4, dtype=bool))
