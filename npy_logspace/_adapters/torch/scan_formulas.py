"""Derivatives of the scans, in the notation of `formulas`.

They rest on the primitive ``linear_recurrence``, ``h[t] = a[t] h[t-1] + b[t]``, whose own
derivatives are linear recurrences. With an `a` of 0 it shifts a sequence by one step, within each
group and in either direction, so no formula indexes a tensor.
"""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .formulas import Operators, multiply
from .primitives import Tensors


def _scan(op: Operators, a: Tensor, b: Tensor) -> Any:
    """Return h[t], or h[t-1] if the call is exclusive. It is computed in the precision of `a`."""
    return op("linear_recurrence", a, b.to(a.dtype)).to(b.dtype)


def _scan_previous(op: Operators, a: Tensor, b: Tensor) -> Any:
    """Return h[t-1]."""
    return _scan(op.with_options(exclusive=True), a, b)


def _scan_next(op: Operators, a: Tensor, b: Tensor) -> Any:
    """Return e[t+1], where e[t] = a[t] e[t+1] + b[t]."""
    return _scan_previous(op.with_options(reverse=not op.options.reverse), a, b)


def make_zeros(x: Tensor) -> Tensor:
    """Return zeros with the shape and dtype of `x`, in the memory of one element."""
    return x.new_zeros(()).expand(x.shape)


def _scan_adjoint(op: Operators, a: Tensor, g: Tensor, multiply_by_a: Any) -> Any:
    """Return the gradient of each h[t], given `g`, the gradient of the result."""
    if op.options.exclusive:
        return _scan_next(op, a, g)
    return g + _scan_next(op, a, multiply_by_a(g))


def compute_linear_recurrence_vjp(op: Operators, x: Tensors, g: Tensors) -> Tensors:
    a = x[0].conj()
    adjoint = _scan_adjoint(op, a, g[0], a.mul)
    return adjoint * _scan_previous(op, *x).conj(), adjoint


def compute_linear_recurrence_jvp(op: Operators, x: Tensors, v: Tensors) -> Tensors:
    return (_scan(op, x[0], v[0] * _scan_previous(op, *x) + v[1]),)


def compute_cumprod_jvp(op: Operators, x: Tensors, v: Tensors) -> Any:
    """dy[t] = x[t] dy[t-1] + v[t] y[t-1]."""
    return _scan(op, x[0], multiply(v[0], op.with_options(exclusive=True)("cumprod", *x)))


def compute_cumprod_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    """The gradient is y[t-1] s[t], where s is the adjoint, and this is its product rule."""
    a, da = x[0].conj(), v[0].conj()
    previous = op.with_options(exclusive=True)("cumprod", a)
    previous_tangent = _scan_previous(op, a, multiply(da, previous))
    adjoint = _scan_adjoint(op, a, g, partial(multiply, a))
    adjoint_tangent = _scan_next(op, a, multiply(da, adjoint))
    return (multiply(previous_tangent, adjoint) + multiply(previous, adjoint_tangent),)


class _LogRecurrence:
    """The derivatives of ``y[t] = logaddexp(log_a[t] + y[t-1], log_b[t])``, for real values.

    The two terms of a step have the softmax weights p, for the old one, and q = 1 - p. Then
    ``dy[t] = p (d log_a[t] + dy[t-1]) + q d log_b[t]``, and ``dq = -dp = p q d``, where the
    deviation d is the tangent of the new term minus that of the old one.
    """

    def __init__(self, op: Operators, log_a: Tensor, log_b: Tensor) -> None:
        # A weight from the rounded y would have an error of eps |y|. So the recurrence is solved
        # again, relative to that y, which is a constant in every derivative.
        inclusive, exclusive = (op.with_options(exclusive=flag) for flag in (False, True))
        shift = inclusive("log_linear_recurrence", log_a.detach(), log_b.detach())
        shift = shift.nan_to_num(0, 0, 0)
        log_a = log_a + (_scan_previous(op, make_zeros(shift), shift) - shift)
        self.op, self.new_term = op, log_b - shift
        old_term = log_a + exclusive("log_linear_recurrence", log_a, self.new_term)
        self.old_term = old_term.masked_fill(log_a.isneginf(), -math.inf)
        # A product of many p would accumulate their float32 rounding errors, but q is accurate.
        p, q = self.apply_weights(shift.new_ones(()).expand(shift.shape))
        self.p = p if p.dtype == torch.float64 else p.double() / (p.double() + q).clamp(min=0.5)

    def apply_weights(self, value: Tensor) -> Any:
        """Return p times `value`, and q times `value`."""
        op = self.op.with_options(dims=(), reverse=False, exclusive=False, groups=None)
        return op("logaddexp_grad", self.old_term, self.new_term, value)

    def apply_both_weights(self, value: Tensor) -> Any:
        return self.apply_weights(self.apply_weights(value)[0])[1]

    def compute_increment(self, da: Tensor | None, db: Tensor) -> Any:
        """Return ``dy[t] - p dy[t-1]``."""
        return (
            self.apply_weights(db)[1]
            if da is None
            else self.apply_weights(da)[0] + self.apply_weights(db)[1]
        )

    def compute_deviation(
        self, da: Tensor | None, db: Tensor, increment: Tensor | None = None
    ) -> Any:
        increment = self.compute_increment(da, db) if increment is None else increment
        deviation = db - _scan_previous(self.op, self.p, increment)
        return deviation if da is None else deviation - da

    def compute_hvp(self, g: Tensor, deviation: Tensor) -> Tensors:
        """The gradients are p s and q s, where s is the adjoint, and this is their product rule."""
        adjoint = _scan_adjoint(self.op, self.p, g, lambda g: self.apply_weights(g)[0])
        change = self.apply_both_weights(deviation * adjoint)
        old_part, new_part = self.apply_weights(_scan_next(self.op, self.p, change))
        return -(change + old_part), change - new_part


def compute_recurrence_jvp(op: Operators, x: Tensors, v: Tensors) -> Any:
    recurrence = _LogRecurrence(op, *x)
    return _scan(op, recurrence.p, recurrence.compute_increment(*v))


def compute_recurrence_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    """The jvp, which shares most of the work, follows the two results."""
    recurrence = _LogRecurrence(op, *x)
    increment = recurrence.compute_increment(*v)
    deviation = recurrence.compute_deviation(v[0], v[1], increment)
    return *recurrence.compute_hvp(g, deviation), _scan(op, recurrence.p, increment)


# logcumsumexp is the recurrence with a log_a of 0. The shorter formulas, which complex values use,
# cancel at a dominant term.


def compute_logcumsumexp_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    if not x[0].is_complex():
        recurrence = _LogRecurrence(op, make_zeros(*x), *x)
        return recurrence.compute_hvp(g, recurrence.compute_deviation(None, v[0]))[1:]
    mean_part = op("logcumsumexp_grad", *x, g * op("logcumsumexp_jvp", *x, *v).conj())
    return (v[0].conj() * op("logcumsumexp_grad", *x, g) - mean_part,)


def compute_logcumsumexp_second_jvp(op: Operators, x: Tensors, v: Tensors, u: Tensors) -> Any:
    """The running covariance of `v` and `u`, by Welford's update."""
    if not x[0].is_complex():
        recurrence = _LogRecurrence(op, make_zeros(*x), *x)
        product = recurrence.compute_deviation(None, v[0]) * recurrence.compute_deviation(
            None, u[0]
        )
        return _scan(op, recurrence.p, recurrence.apply_both_weights(product))
    mean_v, mean_u, mean_product = (op("logcumsumexp_jvp", *x, y) for y in (*v, *u, v[0] * u[0]))
    return mean_product - mean_v * mean_u
