"""Double-precision reference results, so that incorrect results are not timed.

The tolerances are loose. The tests enforce the package's error bounds.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from . import formulas
from .baselines import MAX_BLOCK_TERMS, get_max_shift_formulas, get_numpy_formulas
from .cases import Case, Operands
from .formulas import Array, Formula

MAX_COMPARED_ELEMENTS = 2**21
BASELINE_TOLERANCE = 0.1  # a baseline is incorrect only if its first digit is


class Reference:
    def __init__(self, case: Case, operands: Operands) -> None:
        x, *other_arrays = operands.arrays
        formula = (get_numpy_formulas() | get_max_shift_formulas() | _REFERENCE_FORMULAS)[
            case.operation
        ]
        arrays = [
            _convert_to_double(x),
            *(a if a.dtype.kind in "bi" else _convert_to_double(a) for a in other_arrays),
        ]
        self.results = [
            _sample_elements(y) for y in _ensure_list(formula(*arrays, **operands.options))
        ]
        # A logarithm's error is relative to 1 + |y|, and any other result's to its largest element.
        self.is_linear = (
            case.is_gradient
            or case.operation.endswith((" softmax", "_jvp"))
            or case.operation in ("softmax", "cumprod")
        )
        finfo = np.finfo(np.result_type(x, 1.0))
        self.our_tolerance = max(1e-6, finfo.eps**0.5)
        # The rounding errors of a product accumulate as a random walk.
        if case.forward_operation == "cumprod":
            accumulated_error = 10 * min(finfo.eps, np.finfo(np.float32).eps) * x.size**0.5
            self.our_tolerance = max(self.our_tolerance, accumulated_error)
        self.underflow_tolerance = float(finfo.smallest_subnormal)

    def is_correct(self, results: Any, tolerance: float) -> bool:
        pairs = zip(_ensure_list(results), self.results, strict=True)
        return all(
            self._is_close(_sample_elements(actual), expected, tolerance)
            for actual, expected in pairs
        )

    def _is_close(self, actual: Array, expected: Array, tolerance: float) -> bool:
        if actual.shape != expected.shape:
            return False
        is_compared = ~(np.ma.getmaskarray(actual) | np.ma.getmaskarray(expected))
        actual, expected = (
            _convert_to_double(np.asarray(actual)[is_compared]),
            np.asarray(expected)[is_compared],
        )
        error, magnitude = actual - expected, np.abs(expected)
        is_complex = expected.dtype.kind == "c"
        if is_complex and not self.is_linear:
            error.imag = (error.imag + math.pi) % math.tau - math.pi
        scale = magnitude[np.isfinite(magnitude)].max(initial=1e-30) if self.is_linear else 1
        is_within_tolerance = np.where(
            np.isfinite(expected),
            np.abs(error) <= tolerance * (magnitude + scale) + self.underflow_tolerance,
            (actual.real == expected.real) | np.isnan(expected),
        )
        # Random phases occasionally cause catastrophic cancellation in every library.
        return np.count_nonzero(~is_within_tolerance) <= (
            is_within_tolerance.size // 1000 if is_complex else 0
        )


def _ensure_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def _sample_elements(result: Any) -> Array:
    if hasattr(result, "resolve_conj"):  # PyTorch conjugates lazily
        result = result.resolve_conj()
    result = np.ma.asarray(result if np.ma.isMaskedArray(result) else np.asarray(result))
    return result.ravel()[:: result.size // MAX_COMPARED_ELEMENTS + 1].copy()


def _convert_to_double(x: Array) -> Array:
    return x.astype(complex if x.dtype.kind == "c" else float, copy=False)


def _scan_pairwise(combine: Formula, x: Array) -> Array:
    """Scan axis 0 inclusively and pairwise, which is vectorized and has O(log n) error growth."""
    if len(x) < 2:
        return x
    y = np.empty_like(x)
    y[0], y[1::2] = x[0], _scan_pairwise(combine, combine(x[:-1:2], x[1::2]))
    y[2::2] = combine(y[1:-1:2], x[2::2])
    return y


def _compute_logcumsumexp(x: Array, axis: int = 0) -> Array:
    add = partial(formulas.logaddexp, np) if x.dtype.kind == "c" else np.logaddexp
    return _scan_pairwise(add, x.swapaxes(0, axis)).swapaxes(0, axis)


def _solve_reverse_recurrence(grad: Array, factors: Array) -> Array:
    """Solve s[i] = grad[i] + factors[i] * s[i + 1] along the first axis."""

    def compose_maps(later: Array, earlier: Array) -> Array:
        composed = earlier[:, :1] * later
        composed[:, 1] += earlier[:, 1]
        return composed

    affine_maps = np.stack([np.concatenate([factors, np.zeros_like(grad[:1])]), grad], axis=1)
    return _scan_pairwise(compose_maps, affine_maps[::-1])[::-1, 1]


def _compute_conjugate_softmax(x: Array, total: Array) -> Array:
    return np.where(x.real == -math.inf, 0, np.exp(x - total)).conj()


def _compute_logcumsumexp_grad(x: Array, grad: Array) -> Array:
    y = _compute_logcumsumexp(x)
    suffix = _solve_reverse_recurrence(grad, _compute_conjugate_softmax(y[:-1], y[1:]))
    return _compute_conjugate_softmax(x, y) * suffix


def _compute_cumprod_grad(x: Array, grad: Array) -> Array:
    prefix = get_numpy_formulas()["cumprod"](x, 0, exclusive=True)
    return prefix.conj() * _solve_reverse_recurrence(grad, x[1:].conj())


def _apply_scan_options(
    forward_inclusive_gradient: Formula,
    x: Array,
    grad: Array,
    axis: int,
    reverse: bool = False,
    exclusive: bool = False,
) -> Array:
    order = slice(None, None, -1 if reverse else 1)
    x, grad = x.swapaxes(0, axis)[order], grad.swapaxes(0, axis)[order]
    if exclusive:
        grad = np.concatenate([grad[1:], np.zeros_like(grad[:1])])
    return forward_inclusive_gradient(x, grad)[order].swapaxes(0, axis)


def _compute_logaddexp_grad(x1: Array, x2: Array, grad: Array) -> list[Array]:
    y = formulas.logaddexp(np, x1, x2)
    return [grad * _compute_conjugate_softmax(x1, y), grad * _compute_conjugate_softmax(x2, y)]


def _compute_logsumexp_grad(x: Array, grad: Array, axis: Any, b: Array = None) -> Array:
    # Otherwise the rounding error of a large maximum would absorb the other terms of y.
    x = x - formulas.compute_shift(np, x, axis)
    y = formulas.logsumexp(np, x, b, axis=axis)
    return np.expand_dims(grad, axis) * _compute_conjugate_softmax(x, np.expand_dims(y, axis))


def _compute_weighted_grad(x: Array, b: Array, grad: Array, axis: Any) -> list[Array]:
    grad_b = _compute_logsumexp_grad(x, grad, axis, b)
    return [grad_b * b.conj(), grad_b]


def _compute_logmatmulexp(a: Array, b: Array) -> Array:
    """For a large product, compute only evenly spaced rows, and mask the others."""
    product = partial(formulas.compute_broadcast_product, partial(formulas.logsumexp, np), b=b)
    if a.ndim != 2 or b.ndim != 2:
        return product(a)
    rows = slice(None, None, len(a) * b.size // (4 * MAX_BLOCK_TERMS) + 1)
    result = np.ma.masked_all((len(a), b.shape[1]))
    result[rows] = product(a[rows])
    return result


def _compute_weights(x: Array, axis: Any) -> Array:
    return _compute_logsumexp_grad(x, np.ones_like(x.sum(axis)), axis)


def _compute_softmax_grad(x: Array, grad: Array, axis: int) -> Array:
    weights = _compute_weights(x, axis)
    return weights * (grad - (weights * grad).sum(axis, keepdims=True))


def _compute_log_softmax_grad(x: Array, grad: Array, axis: int) -> Array:
    return grad - formulas.softmax(np, x, axis) * grad.sum(axis, keepdims=True)


def _compute_logsubexp_grad(x1: Array, x2: Array, grad: Array) -> list[Array]:
    return [grad / abs(np.expm1(x2 - x1)), -grad / np.expm1(x1 - x2)]


def _compute_logmatmulexp_grad(a: Array, b: Array, grad: Array) -> list[Array]:
    rows, columns = (slice(None) if x.ndim > 1 else None for x in (a, b))
    weights = _compute_weights(a[..., rows, :, None] + b[..., columns][..., None, :, :], -2)
    terms = weights * grad[..., rows, None, columns]
    return [terms.sum(-1).reshape(a.shape), terms.sum(-3).reshape(b.shape)]


def _compute_recurrence(log_a: Array, log_b: Array, axis: int = 0) -> Array:
    def compose_maps(earlier: Array, later: Array) -> Array:
        sums = later[:, :1] + earlier
        sums[:, 1] = np.logaddexp(sums[:, 1], later[:, 1])
        return sums

    maps = np.stack([log_a.swapaxes(0, axis), log_b.swapaxes(0, axis)], axis=1)
    return _scan_pairwise(compose_maps, maps)[:, 1].swapaxes(0, axis)


def _compute_recurrence_grad(log_a: Array, log_b: Array, grad: Array, axis: int) -> list[Array]:
    log_a, log_b, grad = (x.swapaxes(0, axis) for x in (log_a, log_b, grad))
    y = _compute_recurrence(log_a, log_b)
    carried = _compute_conjugate_softmax(log_a[1:] + y[:-1], y[1:])
    totals = _solve_reverse_recurrence(grad, carried)
    weights = np.concatenate([np.zeros_like(y[:1]), carried]), _compute_conjugate_softmax(log_b, y)
    return [(totals * x).swapaxes(0, axis) for x in weights]


def _compute_logcumsumexp_jvp(x: Array, tangent: Array, axis: int) -> Array:
    x, tangent = x.swapaxes(0, axis), tangent.swapaxes(0, axis)
    y = _compute_logcumsumexp(x)
    terms, factors = (
        _compute_conjugate_softmax(x, y) * tangent,
        _compute_conjugate_softmax(y[:-1], y[1:]),
    )
    return _solve_reverse_recurrence(terms[::-1], factors[::-1])[::-1].swapaxes(0, axis)


def _scan_groups(x: Array, labels: Array, num_groups: int) -> Array:
    """In sorted order this is a recurrence that is reset at the start of each group."""
    order, y = np.argsort(labels, kind="stable"), np.empty_like(x)
    log_a = np.where(np.diff(labels[order], prepend=-1), -math.inf, 0)
    y[order] = _compute_recurrence(np.broadcast_to(log_a[:, None], x.shape), x[order])
    return y


_REFERENCE_FORMULAS: dict[str, Formula] = {
    "softmax_grad": _compute_softmax_grad,
    "log_softmax_grad": _compute_log_softmax_grad,
    "logsubexp_grad": _compute_logsubexp_grad,
    "log1mexp_grad": lambda x, grad: -grad / abs(np.expm1(-x)),
    "logmatmulexp_grad": _compute_logmatmulexp_grad,
    "log_linear_recurrence": _compute_recurrence,
    "log_linear_recurrence_grad": _compute_recurrence_grad,
    "logsumexp_jvp": lambda x, tangent, axis: (_compute_weights(x, axis) * tangent).sum(axis),
    "logcumsumexp_jvp": _compute_logcumsumexp_jvp,
    "grouped logcumsumexp": _scan_groups,
    "logcumsumexp": formulas.add_scan_options(np, _compute_logcumsumexp, -math.inf),
    "logmatmulexp": _compute_logmatmulexp,
    "logaddexp_grad": _compute_logaddexp_grad,
    "logsumexp_grad": _compute_logsumexp_grad,
    "weighted logsumexp_grad": _compute_weighted_grad,
    "masked logsumexp_grad": lambda x, is_included, grad, axis: _compute_logsumexp_grad(
        np.where(is_included, x, -math.inf), grad, axis
    ),
    "logcumsumexp_grad": partial(_apply_scan_options, _compute_logcumsumexp_grad),
    "cumprod_grad": partial(_apply_scan_options, _compute_cumprod_grad),
}
