"""The derivatives and the recurrence on a GPU, on Dask and xarray, and in narrow floats."""

from dataclasses import replace

import numpy as np
import pytest
from support.conformance import (
    assert_conforms,
    check_function,
    compute_expected,
    get_reference,
)
from support.distributions import draw_grads
from support.expected import ensure_tuple

import npy_logspace as ls

AXIS_FUNCTIONS = [
    "softmax_grad",
    "log_softmax_grad",
    "logsumexp_jvp",
    "logcumsumexp_jvp",
    "log_linear_recurrence",
    "log_linear_recurrence_grad",
]
FUNCTIONS = [*AXIS_FUNCTIONS, "logsubexp_grad", "log1mexp_grad", "logmatmulexp_grad"]
ROW_COUNT, CHUNK_STEPS = 6, 20


def make_arguments(name, rng, dtype, step_count=3 * CHUNK_STEPS):
    """Rows 1 to 5 have a dominant term, an offset, and special values next to a chunk boundary."""
    shape = ROW_COUNT, step_count
    x, grad = rng.normal(0, 2, shape), draw_grads(rng, shape, "float32").astype(dtype)
    x[1, CHUNK_STEPS], x[2] = 45, x[2] + 3e4
    x[3, : 2 * CHUNK_STEPS], x[4:, CHUNK_STEPS - 1] = -np.inf, (np.inf, np.nan)
    x, options = x.astype(dtype), {"axis": 1}
    if name.startswith("log_linear_recurrence"):
        log_a = rng.normal(-0.1, 0.3, shape)
        log_a[4:, [CHUNK_STEPS - 2, CHUNK_STEPS]] = -np.inf
        options["initial"] = rng.normal(size=ROW_COUNT).astype(dtype)
        return (log_a.astype(dtype), x, grad)[: 2 + name.endswith("_grad")], options
    if name == "logsubexp_grad":
        return (np.maximum(x, grad), np.minimum(x, grad), grad), {}
    if name == "log1mexp_grad":
        return (-abs(x), grad), {}
    if name == "logmatmulexp_grad":
        return (x[:5], rng.normal(size=(step_count, 4)).astype(dtype), grad[:5, :4]), {}
    return (x, grad), options


def check_results(name, args, options, compute_results):
    expected = compute_expected(get_reference(name), *args, **options)
    assert_conforms(compute_results, expected, name)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_bound_holds_on_every_target(api, rng, name):
    args, options = make_arguments(
        name, rng, "float32", 3 * CHUNK_STEPS if "matmul" in name else 700
    )
    check_function(api, name, *args, **options)


def test_product_gradient_through_blas_on_every_target(api, rng):
    a, b, grad = rng.normal(size=(3, 24, 24)).astype("float32")
    reference = get_reference("logmatmulexp_grad")
    expected = compute_expected(reference, a, b, grad, is_blas_product=True)
    assert_conforms(lambda: api.logmatmulexp_grad(a, b, grad), expected, "")


@pytest.mark.parametrize("chunks", [(4, CHUNK_STEPS), (ROW_COUNT, 7)])
@pytest.mark.parametrize(
    ("name", "scan_options"),
    [(name, {}) for name in FUNCTIONS]
    + [(name, {"reverse": True}) for name in AXIS_FUNCTIONS[3:]]
    + [("logcumsumexp_jvp", {"exclusive": True})],
)
def test_bound_holds_across_dask_chunks(rng, name, scan_options, chunks):
    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    args, options = make_arguments(name, rng, "float32")
    options |= scan_options
    results = ensure_tuple(getattr(ls, name)(*(da.from_array(x, chunks) for x in args), **options))
    assert all(isinstance(x, da.Array) for x in results)
    check_results(name, args, options, lambda: dask.compute(*results, scheduler="sync"))


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((5,), (5,)), ((5,), (3, 5, 4)), ((3, 4, 5), (5,)), ((3, 1, 4, 5), (3, 5, 1))],
)
def test_product_gradient_of_dask_vectors_and_stacks(rng, a_shape, b_shape):
    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    a, b = rng.normal(size=a_shape), rng.normal(size=b_shape)
    args = a, b, rng.normal(size=np.shape(a @ b))
    results = ls.logmatmulexp_grad(*(da.from_array(x, 2) for x in args))
    check_results("logmatmulexp_grad", args, {}, lambda: dask.compute(*results, scheduler="sync"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_xarray_operands_align_by_name(rng, name):
    xr = pytest.importorskip("xarray")
    args, options = make_arguments(name, rng, "float32")
    all_dims = [("row", "step")] * len(args)
    if name == "logmatmulexp_grad":
        all_dims[1:] = ("step", "column"), ("row", "column")
    operands = [xr.DataArray(x, dims=dims) for x, dims in zip(args, all_dims, strict=True)]
    named_options = {"dim": "step"} if options else {}
    if "initial" in options:
        named_options["initial"] = xr.DataArray(options["initial"], dims="row")
    results = ensure_tuple(getattr(ls, name)(*operands[:-1], operands[-1].T, **named_options))
    assert results[0].dims == (("row",) if name == "logsumexp_jvp" else ("row", "step"))
    check_results(name, args, options, lambda: tuple(x.values for x in results))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype_name", ["float16", "bfloat16"])
def test_narrow_floats_are_rounded_once(rng, name, dtype_name):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    dtype = np.dtype(getattr(ml_dtypes, dtype_name, dtype_name))
    finfo = ml_dtypes.finfo(dtype)
    with np.errstate(invalid="ignore"):  # bfloat16 reports the maximum of a NaN
        args, options = make_arguments(name, rng, dtype)
    wide_options = {key: x if key == "axis" else np.float32(x) for key, x in options.items()}
    expected_results = get_reference(name)(*map(np.float32, args), **wide_options)
    results = getattr(ls, name)(*args, **options)
    for actual, expected in zip(ensure_tuple(results), ensure_tuple(expected_results), strict=True):
        assert actual.dtype == dtype
        exponent = np.frexp(np.maximum(abs(expected.value), float(finfo.smallest_normal)))[1]
        half_ulp = float(finfo.eps) * 2.0 ** (exponent - 2)
        expected = replace(expected, error_bound=expected.error_bound + half_ulp)
        expected.assert_matches(np.float32(actual), name)
