"""For a `grad` of any magnitude, only gradient elements that exceed the dtype's range overflow."""

import numpy as np
import pytest
from support.conformance import (
    REDUCTION_GRADIENTS,
    SCANS,
    check_function,
    make_arguments,
    make_dtype_params,
    make_operation_params,
    select_workload,
)
from support.distributions import draw_factors, draw_logs, draw_weights

GRADIENTS = [
    "logaddexp_grad",
    *REDUCTION_GRADIENTS,
    *(name for name in SCANS if name.endswith("_grad")),
]


@pytest.mark.parametrize("grad_distribution", ["tiny", "log_uniform", "huge"])
@pytest.mark.parametrize(("operation", "dtype"), make_operation_params(GRADIENTS))
def test_bound_holds_for_a_grad_of_any_magnitude(api, rng, operation, dtype, grad_distribution):
    for shape in select_workload(dtype, [(60, 4), (1, 500)], [(5, 4)]):
        if operation == "cumprod_grad":
            x = draw_factors("out_of_range_product", rng, shape, dtype)
        else:
            x = draw_logs("wide_normal", rng, shape, dtype)
        name, (*inputs, grad), options = make_arguments(operation, x, rng)
        check_function(
            api, name, *inputs, draw_weights(grad_distribution, rng, grad.shape, dtype), **options
        )


@pytest.mark.parametrize("dtype", make_dtype_params(["complex64", "complex128"]))
def test_partial_cancellation_does_not_overflow_a_representable_gradient(api, dtype):
    """The sum is smaller than its leading term, so ``grad / sum`` overflows."""
    x = np.array([0, 0.9 + 2.5j], dtype)
    grad = np.array([0.6 - 0.6j], dtype) * np.finfo(dtype).max
    check_function(api, "logaddexp_grad", x[:1], x[1:], grad)
    check_function(api, "logsumexp_grad", x[None], grad, axis=1)
