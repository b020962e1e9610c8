"""Calls a function and its reference with the same arguments, and compares the results.

An operation is the name of a public function, with the prefix "weighted_" if it is given `b`.
"""

import hashlib
from contextlib import contextmanager

import numpy as np
import pytest

from support import (
    high_precision,
    reference,
    reference_derivatives,
    reference_gradients,
    reference_recurrence,
)
from support.distributions import draw_factors, draw_grads, draw_logs, draw_weights
from support.expected import ensure_tuple

REAL_DTYPES = ["float16", "float32", "float64", "longdouble"]
COMPLEX_DTYPES = ["complex64", "complex128", "clongdouble"]
SIMD_DTYPES = ["float32", "float64", "complex64", "complex128"]

REDUCTIONS = ["logsumexp", "weighted_logsumexp", "logmeanexp"]
SOFTMAXES = ["softmax", "log_softmax"]
REDUCTION_GRADIENTS = ["logsumexp_grad", "weighted_logsumexp_grad"]
SCANS = ["logcumsumexp", "logcumsumexp_grad", "cumprod_grad"]
AXIS_OPERATIONS = REDUCTIONS + SOFTMAXES + REDUCTION_GRADIENTS + SCANS
ELEMENTWISE = ["logaddexp", "logaddexp_grad", "logsubexp", "log1mexp"]
REAL_ONLY = [*SOFTMAXES, "logsubexp", "log1mexp"]

MAX_CACHED_ELEMENTS, ENTRY_OVERHEAD_ELEMENTS = 2_500_000, 100


def make_dtype_params(names=REAL_DTYPES + COMPLEX_DTYPES):
    """Return a pytest parameter for each dtype. Long double dtypes are marked `cpu_only`."""
    return [pytest.param(name, marks=_get_marks(name)) for name in names]


def make_operation_params(operations, names=REAL_DTYPES + COMPLEX_DTYPES):
    """Return a pytest parameter for each operation with each dtype that it has a bound for."""
    return [
        pytest.param(operation, name, marks=_get_marks(name))
        for operation in operations
        for name in names
        if name in REAL_DTYPES or operation not in REAL_ONLY
    ]


def _get_marks(dtype):
    return [pytest.mark.cpu_only] if "longdouble" in dtype else []


def select_workload(dtype, default_workload, mpmath_workload):
    """Return `mpmath_workload` if the reference for `dtype` needs mpmath, which is slow."""
    return mpmath_workload if high_precision.should_use_mpmath(dtype) else default_workload


@contextmanager
def record_fp_exceptions():
    """Collect the names of the floating-point exceptions that NumPy reports in the block."""
    exceptions = set()
    with np.errstate(all="call", call=lambda name, _: exceptions.add(name)):
        yield exceptions


def _make_cache_key(value):
    if not isinstance(value, np.ndarray):
        return value
    data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    if value.dtype.char in "gG" and np.finfo(value.dtype).nmant == 63:
        # An x87 long double occupies 10 bytes, and the remaining bytes are padding.
        data = data.reshape(-1, np.dtype("g").itemsize)[:, :10].copy()
    return value.shape, value.dtype, hashlib.sha1(data).digest()


class _ReferenceCache:
    """Calls a reference function and caches the result, since every target repeats the call."""

    def __init__(self):
        self.results, self.element_count = {}, 0

    def __call__(self, function, *args, **options):
        key = (function, *options, *map(_make_cache_key, [*args, *options.values()]))
        if key not in self.results:
            if self.element_count > MAX_CACHED_ELEMENTS:
                self.results, self.element_count = {}, 0
            self.results[key] = ensure_tuple(function(*args, **options))
            self.element_count += ENTRY_OVERHEAD_ELEMENTS + self.results[key][0].value.size
        return self.results[key]


compute_expected = _ReferenceCache()


def get_reference(name):
    modules = reference, reference_gradients, reference_derivatives, reference_recurrence
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def assert_conforms(call, expected_results, context):
    """Check ``call()`` against `expected_results`, and return its result.

    The call may raise "invalid value" only if a result has a NaN, "overflow" only if one has an
    infinity, and no other floating-point exception.
    """
    with record_fp_exceptions() as exceptions:
        results = call()
    for actual, expected in zip(ensure_tuple(results), expected_results, strict=True):
        expected.assert_matches(actual, context)
        if expected.is_logarithm and actual.dtype.kind == "c":
            pi = (4 * np.arctan(np.longdouble(1))).astype(actual.real.dtype)
            assert not (abs(actual.imag) > pi).any(), f"{context}: a phase is outside [-π, π]"
        exceptions -= {"invalid value"} if np.isnan(actual).any() else set()
        exceptions -= {"overflow"} if np.isinf(actual).any() else set()
    assert not exceptions, f"{context}: unexpected floating-point exceptions {exceptions}"
    return results


def check_function(api, name, *args, context="", **options):
    """Check ``api.name(*args, **options)`` against its reference, and return the result."""
    option_summary = {key: getattr(value, "shape", value) for key, value in options.items()}
    context = f"{name} {args[0].dtype} {args[0].shape} {option_summary} {context}"
    expected_results = compute_expected(get_reference(name), *args, **options)
    return assert_conforms(lambda: getattr(api, name)(*args, **options), expected_results, context)


def make_arguments(operation, x, rng, axis=-1):
    """Return the function name, arguments and options that apply `operation` to `x`.

    `x` holds logarithms, or factors for `cumprod_grad`.
    """
    name = operation.removeprefix("weighted_")
    if operation in ELEMENTWISE:
        other = np.roll(x, 1, axis)
        if name == "log1mexp":
            return name, (-abs(x),), {}
        if name == "logsubexp":
            return name, (np.maximum(x, other), np.minimum(x, other)), {}
        args, options = (x, other), {}
    else:
        args, options = (x,), {"axis": axis}
    if name != operation:
        options["b"] = draw_weights("positive", rng, x.shape, x.dtype)
    if name.endswith("_grad"):
        reduced_shape = np.empty(x.shape, bool).any(axis).shape
        args += (draw_grads(rng, reduced_shape if name == "logsumexp_grad" else x.shape, x.dtype),)
    return name, args, options


def check_operation(api, operation, x, rng, axis=-1, context="", **extra_options):
    """Check `operation` on `x`, with any `b` or `grad` drawn from `rng`."""
    name, args, options = make_arguments(operation, x, rng, axis)
    return check_function(api, name, *args, context=context, **options, **extra_options)


def draw_typical_input(operation, rng, shape, dtype, axis=-1):
    """Draw a C-contiguous array in which every element affects the result."""
    rows_shape = np.moveaxis(np.empty(shape, bool), axis, -1).shape
    if operation == "cumprod_grad":
        x = draw_factors("signed", rng, rows_shape, dtype)
    else:
        x = draw_logs("log_probabilities", rng, rows_shape, dtype, "clustered")
    return np.ascontiguousarray(np.moveaxis(x, -1, axis))
