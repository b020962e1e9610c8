"""Baselines that are compiled loops, in Numba, for recurrences and groups."""

import math

import numpy as np
from numba import njit

from .formulas import Array, Formula


@njit
def _scan_recurrence(log_a: Array, log_b: Array) -> Array:
    y = log_b.copy()
    for i in range(y.shape[0]):
        for t in range(1, y.shape[1]):
            for k in range(y.shape[2]):
                y[i, t, k] = np.logaddexp(log_a[i, t, k] + y[i, t - 1, k], log_b[i, t, k])
    return y


@njit
def _differentiate_recurrence(log_a: Array, log_b: Array, grad: Array) -> tuple[Array, Array]:
    y, grad_a, grad_b = _scan_recurrence(log_a, log_b), np.zeros_like(grad), np.zeros_like(grad)
    for i in range(y.shape[0]):
        for t in range(y.shape[1] - 1, -1, -1):
            for k in range(y.shape[2]):
                total = grad[i, t, k] + (grad_a[i, t + 1, k] if t + 1 < y.shape[1] else 0)
                if y[i, t, k] > -np.inf:
                    grad_b[i, t, k] = total * math.exp(log_b[i, t, k] - y[i, t, k])
                    grad_a[i, t, k] = total - grad_b[i, t, k]
    return grad_a, grad_b


def _apply_along_axis(loop: Formula) -> Formula:
    """The loops take the axes before and after the scanned one as one axis each."""

    def call(*arrays: Array, axis: int) -> Array:
        shape = arrays[0].shape
        results = loop(*(x.reshape(math.prod(shape[:axis]), shape[axis], -1) for x in arrays))
        return (
            [y.reshape(shape) for y in results]
            if type(results) is tuple
            else results.reshape(shape)
        )

    return call


@njit
def _sum_groups(
    x: Array, labels: Array, group_count: int, terms: Array | None
) -> tuple[Array, Array]:
    shifts = np.full((group_count, x.shape[1]), np.finfo(x.dtype).min, x.dtype)
    sums = np.zeros_like(shifts)
    for i in range(len(x)):
        for k in range(x.shape[1]):
            shifts[labels[i], k] = max(shifts[labels[i], k], x[i, k])
    for i in range(len(x)):
        for k in range(x.shape[1]):
            term = math.exp(x[i, k] - shifts[labels[i], k])
            sums[labels[i], k] += term
            if terms is not None:
                terms[i, k] = term
    return shifts, sums


@njit
def _reduce_groups(x: Array, labels: Array, num_groups: int) -> Array:
    shifts, sums = _sum_groups(x, labels, num_groups, None)
    return shifts + np.log(sums)


@njit(error_model="numpy")
def _normalize_groups(x: Array, labels: Array, num_groups: int) -> Array:
    y = np.empty_like(x)
    _, sums = _sum_groups(x, labels, num_groups, y)
    for i in range(len(x)):
        for k in range(x.shape[1]):
            y[i, k] /= sums[labels[i], k]
    return y


@njit
def _scan_groups(x: Array, labels: Array, num_groups: int) -> Array:
    y, totals = np.empty_like(x), np.full((num_groups, x.shape[1]), -np.inf, x.dtype)
    for i in range(len(x)):
        for k in range(x.shape[1]):
            y[i, k] = totals[labels[i], k] = np.logaddexp(totals[labels[i], k], x[i, k])
    return y


FORMULAS: dict[str, Formula] = {
    "log_linear_recurrence": _apply_along_axis(_scan_recurrence),
    "log_linear_recurrence_grad": _apply_along_axis(_differentiate_recurrence),
    "grouped logsumexp": _reduce_groups,
    "grouped softmax": _normalize_groups,
    "grouped logcumsumexp": _scan_groups,
}
