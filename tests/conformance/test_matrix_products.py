"""logmatmulexp meets its bound on any range of values, with BLAS or with the fused kernel."""

import numpy as np
import pytest
from numpy import inf, nan
from support import reference
from support.conformance import (
    REAL_DTYPES,
    assert_conforms,
    check_function,
    compute_expected,
    make_dtype_params,
    select_workload,
)
from support.distributions import LOG_DISTRIBUTIONS, draw_logs

from npy_logspace._backends.numpy import products

SHAPES = [
    ((300,), (300,)),
    ((9001,), (9001,)),
    ((9, 130), (130,)),
    ((70,), (70, 19)),
    ((5, 7), (7, 18)),
    ((2, 1, 4, 3), (3, 3, 5)),
    ((3, 1), (1, 3)),
    ((3, 0), (0, 2)),
]
BLAS_SHAPES = (45, 57), (57, 43)


def draw_operands(distribution, rng, shapes, dtype):
    return [draw_logs(distribution, rng, shape, dtype) for shape in shapes]


@pytest.fixture
def check_large_product(api, monkeypatch):
    """A function that checks a product large enough for BLAS.

    It returns "fused" if the whole product was recomputed by the fused kernel, and otherwise
    "blas".
    """
    calls, compute_product = [], products.compute_fused_product
    monkeypatch.setattr(
        products, "compute_fused_product", lambda *a: calls.append(a) or compute_product(*a)
    )

    def check_product(a, b):
        calls.clear()
        expected_results = compute_expected(reference.logmatmulexp, a, b, is_blas_product=True)
        assert_conforms(lambda: api.logmatmulexp(a, b), expected_results, f"{a.shape} @ {b.shape}")
        return "fused" if calls else "blas"

    return check_product


@pytest.mark.parametrize("distribution", LOG_DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_fused_products_meet_the_bound(api, rng, dtype, distribution):
    for shapes in select_workload(dtype, SHAPES, [((2, 4), (4, 3)), ((9,), (9,))]):
        check_function(
            api,
            "logmatmulexp",
            *draw_operands(distribution, rng, shapes, dtype),
            context=distribution,
        )


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_fused_products_follow_the_rules_for_special_values(api, rng, dtype):
    a = rng.choice([-inf, inf, nan, 0.5], (14, 2), p=[0.4, 0.2, 0.1, 0.3]).astype(dtype)
    check_function(api, "logmatmulexp", a, a.T[::-1])


@pytest.mark.parametrize("dtype", make_dtype_params(REAL_DTYPES))
def test_cancellation_of_large_elements_preserves_small_ones(api, rng, dtype):
    offsets = rng.normal(0, 300, 6)
    a, b = rng.normal(size=(4, 6)) + offsets, rng.normal(size=(6, 5)) - offsets[:, None]
    check_function(api, "logmatmulexp", a.astype(dtype), b.astype(dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("distribution", LOG_DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_products_meet_the_bound(check_large_product, rng, dtype, distribution):
    strategy = check_large_product(*draw_operands(distribution, rng, BLAS_SHAPES, dtype))
    assert strategy == {"normal": "blas", "wide_normal": "fused"}.get(distribution, strategy)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES[:3])
@pytest.mark.parametrize("range_fraction", [0.02, 0.1, 0.2, 0.4])
def test_bound_holds_as_the_dynamic_range_exceeds_that_of_blas(
    check_large_product, rng, dtype, range_fraction
):
    """A row and a column have their maxima at different inner indices.

    The sum of their shifts then exceeds every term.
    """
    scale = range_fraction * -np.log(np.finfo(np.promote_types(dtype, "f")).smallest_normal)
    a, b = (rng.normal(size=shape) for shape in BLAS_SHAPES)
    a[:, 0], b[0], a[:, 1], b[1] = scale, -3 * scale, -3 * scale, scale
    check_large_product(a.astype(dtype), b.astype(dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES[:3])
def test_log_domain_sinkhorn_kernel_keeps_its_finite_elements(check_large_product, rng, dtype):
    points = np.sort(rng.random(50))
    kernel = (-((points[:, None] - points) ** 2) / 1e-4).astype(dtype)
    check_large_product(kernel, kernel)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", REAL_DTYPES[:3])
@pytest.mark.parametrize("special", [-inf, inf, nan, 5000])
def test_few_extreme_elements_do_not_cause_a_full_fallback_from_blas(
    check_large_product, rng, dtype, special
):
    a, b = draw_operands("normal", rng, [(2, *BLAS_SHAPES[0]), BLAS_SHAPES[1]], dtype)
    a[1, 7, 3], b[3, 5], a[0, 2] = special, -inf, -inf
    assert check_large_product(a, b) == "blas"


@pytest.mark.cpu_only
def test_blocked_fallback_computes_every_element_of_a_wide_range_product(
    check_large_product, rng, monkeypatch
):
    monkeypatch.setattr(products, "COLUMN_BLOCK_BYTES", 1)
    assert (
        check_large_product(*draw_operands("wide_normal", rng, [(2, 20, 30), (30, 150)], "float32"))
        == "fused"
    )
