"""A table of all entry points with a common signature, so that one test covers all of them.

A `Call` takes operands of one shape and an axis, and returns a tuple of results. Its operands are
well-conditioned, so a relative tolerance applies to every result. tests/conformance checks the
error bounds.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import npy_logspace as ls

REAL_DTYPES = (np.float16, np.float32, np.float64, np.longdouble)
COMPLEX_DTYPES = (np.complex64, np.complex128, np.clongdouble)

# The intervals from which operands are drawn.
LOGS, LARGER_LOGS, NEGATIVE_LOGS = (0.5, 4), (20, 24), (-4, -0.5)
WEIGHTS, GRADS, FACTORS, LOG_GATES = (1, 2), (0.01, 0.02), (0.99, 1.01), (-1, -0.1)

SCAN_OPTIONS = {
    "": {},
    "-reverse": {"reverse": True},
    "-exclusive": {"exclusive": True},
    "-reverse-exclusive": {"reverse": True, "exclusive": True},
}


class Call(NamedTuple):
    name: str
    # "elementwise", "reduction", "normalization", "scan", "product" or "method"
    kind: str
    function: Callable
    operand_ranges: dict  # keyed by the name that error messages give each operand
    keywords: tuple = ()  # those of "out", "dtype" and "where" that the function accepts
    is_ufunc: bool = False
    dtypes: tuple = REAL_DTYPES + COMPLEX_DTYPES
    min_ndim: int = 0

    def __call__(self, *operands, axis=-1, **options):
        if self.has_axis:
            options["axis"] = axis
        result = self.function(*operands, **options)
        return result if isinstance(result, tuple) else (result,)

    @property
    def has_axis(self):
        return self.kind not in ("elementwise", "product")

    def make_operands(self, shape, dtype=np.float64, seed=0):
        rng = np.random.default_rng(seed)
        arrays = [
            np.asarray(rng.uniform(*interval, shape)) for interval in self.operand_ranges.values()
        ]
        if np.dtype(dtype).kind == "c":
            arrays = [x * np.exp(1j * rng.uniform(-0.01, 0.01, shape)) for x in arrays]
        return [np.asarray(x, dtype) for x in arrays]


def _take_first_step(array, axis):
    array = np.asanyarray(array)
    axes = range(array.ndim) if axis is None else np.atleast_1d(axis) % max(array.ndim, 1)
    if not array.size:
        return array.dtype.type(1)
    return array[(*(slice(1 if d in axes else None) for d in range(array.ndim)), ...)]


def _call_weighted_logsumexp(a, b, **options):
    return ls.logsumexp(a, b=b, **options)


def _call_logsumexp_grad(a, grad, b=None, *, axis, **options):
    return ls.logsumexp_grad(a, _take_first_step(grad, axis), axis, b, **options)


def _call_recurrence_grad(*operands, **options):
    return ls.log_linear_recurrence_grad(*operands, **options)[0]


def _take_first_row(array):
    array = np.asanyarray(array)
    if 0 in array.shape[:-1]:
        return np.ones(array.shape[-1], array.dtype)
    return array[(0,) * (array.ndim - 1)]


def _transpose_matrices(array):
    return np.asanyarray(array).swapaxes(-1, -2)


def _call_matrix_matrix(a, b, **options):
    # At most 40 columns, to limit the size of the product for a long input.
    return ls.logmatmulexp(a, _transpose_matrices(b)[..., :40], **options)


def _call_matrix_vector(a, b, **options):
    return ls.logmatmulexp(a, _take_first_row(b), **options)


def _call_vector_matrix(b, a, **options):
    return ls.logmatmulexp(_take_first_row(a), _transpose_matrices(b), **options)


def _call_reduceat(x, axis, **options):
    length = np.shape(x)[axis]
    starts = [0, length // 3, length // 2] if length else np.array([], int)
    return ls.logaddexp.reduceat(x, starts, axis, **options)


def _call_at(x, updates):
    destination = np.array(x, np.result_type(np.asarray(x), np.asarray(updates), np.float16))
    ls.logaddexp.at(destination, np.arange(len(destination)) // 2, updates)
    return destination


def _call_outer(x1, x2, **options):
    return ls.logaddexp.outer(x1, _take_first_row(x2)[:3], **options)


def _generate_calls():
    out, out_dtype, out_dtype_where = ("out",), ("out", "dtype"), ("out", "dtype", "where")
    pair, terms, array = {"x1": LOGS, "x2": LOGS}, {"a": LOGS}, {"array": LOGS}
    x, factors, grad, weights = {"x": LOGS}, {"x": FACTORS}, {"grad": GRADS}, {"b": WEIGHTS}
    make_ufunc_call = partial(Call, is_ufunc=True)

    yield make_ufunc_call("logaddexp", "elementwise", ls.logaddexp, pair, out_dtype)
    yield make_ufunc_call(
        "logsubexp",
        "elementwise",
        ls.logsubexp,
        pair | {"x1": LARGER_LOGS},
        out_dtype,
        dtypes=REAL_DTYPES,
    )
    yield make_ufunc_call(
        "log1mexp", "elementwise", ls.log1mexp, {"x": NEGATIVE_LOGS}, out_dtype, dtypes=REAL_DTYPES
    )
    yield make_ufunc_call("reduce", "reduction", ls.logaddexp.reduce, array, out_dtype_where)
    yield make_ufunc_call(
        "accumulate", "scan", ls.logaddexp.accumulate, array, out_dtype, min_ndim=1
    )
    yield make_ufunc_call("reduceat", "method", _call_reduceat, array, out_dtype, min_ndim=1)
    yield make_ufunc_call("at", "product", _call_at, pair, min_ndim=1)
    yield make_ufunc_call("outer", "product", _call_outer, pair, out_dtype, min_ndim=1)

    yield Call("logsumexp", "reduction", ls.logsumexp, terms, out_dtype_where)
    yield Call(
        "logsumexp-b", "reduction", _call_weighted_logsumexp, terms | weights, out_dtype_where
    )
    yield Call(
        "logsumexp-sign",
        "reduction",
        partial(ls.logsumexp, return_sign=True),
        terms,
        out_dtype_where,
    )
    signed = partial(_call_weighted_logsumexp, return_sign=True)
    yield Call("logsumexp-b-sign", "reduction", signed, terms | weights, out_dtype_where)
    yield Call("logmeanexp", "reduction", ls.logmeanexp, terms, out_dtype_where)
    for function in (ls.softmax, ls.log_softmax):
        yield Call(function.__name__, "normalization", function, x, ("out", "where"))
        with_logsumexp = partial(function, return_logsumexp=True)
        yield Call(f"{function.__name__}-sum", "normalization", with_logsumexp, x, ("out", "where"))

    yield Call("logaddexp_grad", "elementwise", ls.logaddexp_grad, pair | grad)
    yield Call("logsumexp_grad", "normalization", _call_logsumexp_grad, terms | grad, ("where",))
    yield Call(
        "logsumexp_grad-b",
        "normalization",
        _call_logsumexp_grad,
        terms | grad | weights,
        ("where",),
    )
    for function, operand_ranges, keywords in [
        (ls.logcumsumexp, x, out_dtype),
        (ls.cumprod, factors, out_dtype),
        (ls.logcumsumexp_grad, x | grad, out),
        (ls.cumprod_grad, factors | grad, out),
    ]:
        for suffix, scan_options in SCAN_OPTIONS.items():
            scan = partial(function, **scan_options)
            yield Call(function.__name__ + suffix, "scan", scan, operand_ranges, keywords)

    # The softmax gradients have no entry, because they cancel on any operands.
    tangent, steps = {"tangent": WEIGHTS}, {"log_a": LOG_GATES, "log_b": LOGS}
    make_real_call = partial(Call, dtypes=REAL_DTYPES)
    ordered_pair = pair | {"x1": (5, 8)}
    yield make_real_call("logsubexp_grad", "elementwise", ls.logsubexp_grad, ordered_pair | grad)
    yield make_real_call(
        "log1mexp_grad", "elementwise", ls.log1mexp_grad, {"x": NEGATIVE_LOGS} | grad
    )
    yield Call("logsumexp_jvp", "reduction", ls.logsumexp_jvp, terms | tangent, ("where",))
    yield Call("logcumsumexp_jvp", "scan", ls.logcumsumexp_jvp, x | tangent)
    yield make_real_call("recurrence", "scan", ls.log_linear_recurrence, steps, out_dtype)
    yield make_real_call("recurrence_grad", "scan", _call_recurrence_grad, steps | grad)

    make_product_call = partial(Call, kind="product", keywords=out, dtypes=REAL_DTYPES, min_ndim=2)
    yield make_product_call(
        "matrix-matrix", function=_call_matrix_matrix, operand_ranges={"a": LOGS, "b": LOGS}
    )
    yield make_product_call(
        "matrix-vector", function=_call_matrix_vector, operand_ranges={"a": LOGS, "b": LOGS}
    )
    yield make_product_call(
        "vector-matrix", function=_call_vector_matrix, operand_ranges={"b": LOGS, "a": LOGS}
    )

    for name, kind, operand_ranges in [
        ("logsumexp", "method", x),
        ("logcumsumexp", "scan", x),
        ("logcumsumexp_grad", "scan", x | grad),
        ("cumprod_grad", "scan", factors | grad),
    ]:
        yield make_ufunc_call(
            f"raw-{name}", kind, getattr(ls.gufuncs, name), operand_ranges, out_dtype, min_ndim=1
        )


CALLS = {call.name: call for call in _generate_calls()}


def parametrize_calls(condition=lambda call: True):
    """Parametrize a test's argument `call` over the entries of CALLS that satisfy `condition`."""
    selected = {name: call for name, call in CALLS.items() if condition(call)}
    return pytest.mark.parametrize("call", selected.values(), ids=selected)


def parametrize_targets(test):
    """Run a test once on each SIMD target."""
    return pytest.mark.cpu_only(pytest.mark.usefixtures("api")(test))


def is_function(call):
    return not call.is_ufunc


def has_python_layer(call):
    """Return whether npy_logspace, rather than NumPy, validates the arguments of `call`."""
    return not call.is_ufunc or call.name in ("reduce", "accumulate")


def assert_close(actual, expected, context=""):
    """Assert equal shapes and dtypes, and values that differ only by rounding error."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, context
    assert actual.dtype.newbyteorder("=") == expected.dtype.newbyteorder("="), context
    if np.array_equal(actual, expected):
        return
    storage_finfo = np.finfo(expected.dtype)
    compute_finfo = np.finfo(np.promote_types(expected.dtype, "f4"))
    tolerance = {
        "rtol": 2 * storage_finfo.eps + 256 * compute_finfo.eps,
        "atol": storage_finfo.smallest_subnormal,
    }
    if not np.allclose(actual, expected, equal_nan=True, **tolerance):
        np.testing.assert_allclose(actual, expected, err_msg=str(context), **tolerance)


def assert_all_close(results, expected_results, context=""):
    for actual, expected in zip(results, expected_results, strict=True):
        assert_close(actual, expected, context)


def assert_identical(results, expected_results, context=""):
    for actual, expected in zip(results, expected_results, strict=True):
        assert np.array_equal(actual, expected, equal_nan=True), context
