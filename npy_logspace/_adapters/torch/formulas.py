"""Derivatives of the elementwise functions, the reductions and the products, in primitives.

`x` holds a function's inputs, `v` and `u` a tangent for each, and `g` is the result's gradient.
A ``_jvp`` formula is the derivative of the result along `v`, an ``_hvp`` formula is that of the
gradients, and a ``_second_jvp`` formula is that of the jvp along `u`. Complex gradients are
conjugated, as in PyTorch.

A value is multiplied by a softmax weight inside a kernel, where a weight of 0 gives exactly 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .primitives import Options, Tensors


class Operators(NamedTuple):
    """Calls a primitive by name, with the options of the call that is being differentiated."""

    apply: Callable[..., Any]
    options: Options

    def __call__(self, name: str, *inputs: Tensor) -> Any:
        return self.apply(name, self.options, *inputs)

    def with_options(self, **changes: Any) -> "Operators":
        return self._replace(options=self.options._replace(**changes))


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a * b``, but 0 for 0 times infinity or NaN. Other zeros keep their derivatives."""
    is_zero = ((a == 0) | (b == 0)) & (a * b).isnan()
    return a.masked_fill(is_zero, 0) * b.masked_fill(is_zero, 0)


def compute_pair_jvp(gradient: str, op: Operators, x: Tensors, v: Tensors) -> Tensor:
    """logaddexp and logsubexp have the partial derivatives w1 and w2 = 1 - w1."""
    y: Tensor = op(gradient, *x, v[0].conj())[0] + op(gradient, *x, v[1].conj())[1]
    return y.conj()


def compute_pair_hvp(gradient: str, op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    """dw1 = -dw2 = w1 w2 (v1 - v2)."""
    y = op(gradient, *x, op(gradient, *x, g * (v[0] - v[1]).conj())[0])[1]
    return y, -y


def compute_log1mexp_jvp(op: Operators, x: Tensors, v: Tensors) -> Any:
    return op("log1mexp_grad", *x, *v)


def compute_log1mexp_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    """f'' = f' - f' f', in which both terms are negative."""
    y = op("log1mexp_grad", *x, g * v[0])
    return (y - op("log1mexp_grad", *x, y),)


def compute_logsumexp_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    return (op("softmax_grad", *x, _expand_rows(op.options, g) * v[0].conj()),)


def compute_logsumexp_second_jvp(op: Operators, x: Tensors, v: Tensors, u: Tensors) -> Any:
    """The covariance of `v` and `u` under the softmax weights."""
    return op("logsumexp_jvp", *x, _subtract_mean(op, x[0], v[0]) * _subtract_mean(op, x[0], u[0]))


def compute_softmax_jvp(op: Operators, x: Tensors, v: Tensors) -> Any:
    return op("softmax_grad", *x, v[0].conj()).conj()


def compute_softmax_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    """d(w (g - mean(g))) = w (p - mean(p)), where p = (g - mean(g)) (v - mean(v))."""
    product = _subtract_mean(op, x[0], g.conj()) * _subtract_mean(op, x[0], v[0])
    return (op("softmax_grad", *x, product.conj()),)


def compute_log_softmax_jvp(op: Operators, x: Tensors, v: Tensors) -> Tensor:
    return _zero_excluded(op.options, _subtract_mean(op, x[0], v[0]))


def compute_log_softmax_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    """d(g - w sum(g)) = -dw sum(g)."""
    options, g = _renumber_groups(op).options, _zero_excluded(op.options, g)
    if options.groups is None:
        sums = g.sum(options.dims, options.keepdim)
    else:
        sums = torch.zeros_like(g).index_add(options.dims[0], options.groups, g)
    return (op("softmax_grad", *x, -_expand_rows(options, sums) * v[0].conj()),)


def _zero_excluded(options: Options, x: Tensor) -> Tensor:
    return x if options.where is None else torch.where(options.where, x, 0)


def _expand_rows(options: Options, y: Tensor) -> Tensor:
    """Return a reduction's result in a shape that broadcasts to that of its terms."""
    if options.groups is not None:  # the label of an excluded term may be negative
        y = y if y.shape[options.dims[0]] else y.sum(options.dims, keepdim=True)
        return y.index_select(options.dims[0], options.groups.clamp(min=0))
    for dim in () if options.keepdim else options.dims:
        y = y.unsqueeze(dim)
    return y


def _renumber_groups(op: Operators) -> Operators:
    """Make every label less than the number of labels, with no shape that depends on the data."""
    if (groups := op.options.groups) is None:
        return op
    labels = torch.searchsorted(groups.sort().values, groups.contiguous())
    return op.with_options(groups=labels, num_groups=groups.shape[0])


def _subtract_mean(op: Operators, x: Tensor, v: Tensor) -> Tensor:
    """The mean rounds to the `v` of a dominant term, whose difference the second pass recovers."""
    op = _renumber_groups(op)
    for _ in range(2):
        v = v - _expand_rows(op.options, op("logsumexp_jvp", x, v))
    return v


def compute_logmatmulexp_jvp(op: Operators, x: Tensors, v: Tensors) -> Any:
    op = op.with_options(dims=(x[0].ndim - 1,), keepdim=False)
    return op("logsumexp_jvp", _form_shifted_terms(*x), _form_terms(*v))


def compute_logmatmulexp_hvp(op: Operators, x: Tensors, g: Tensor, v: Tensors) -> Tensors:
    op = op.with_options(dims=(x[0].ndim - 1,), keepdim=False)
    (y,) = compute_logsumexp_hvp(op, [_form_shifted_terms(*x)], g, [_form_terms(*v)])
    return y.sum(-1).sum_to_size(x[0].shape), y.sum(-3).sum_to_size(x[1].shape)


def _form_terms(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a[i, k] + b[k, j]`` on the dimensions (..., i, k, j)."""
    return a.unsqueeze(-1) + b.unsqueeze(-3)


def _form_shifted_terms(a: Tensor, b: Tensor) -> Tensor:
    """An offset that is common to a row of `a` or a column of `b` would be rounded into a + b."""
    if a.shape[-1]:
        a = a - a.detach().amax(-1, keepdim=True).nan_to_num(0, 0, 0)
        b = b - b.detach().amax(-2, keepdim=True).nan_to_num(0, 0, 0)
    return _form_terms(a, b)


def compute_hmm_vjp(op: Operators, x: Tensors, g: Tensors) -> list[Tensor | None]:
    return [*op("hmm_log_likelihood_grad", *x, *g), None]


def compute_hmm_jvp(op: Operators, x: Tensors, v: Tensors) -> list[Any]:
    """With the inputs expanded over the batch, each sequence has its own gradients."""
    batch_shape = x[0].shape[:-2]
    expanded = [y.expand((*batch_shape, *y.shape[len(batch_shape) :])) for y in x]
    gradients = op("hmm_log_likelihood_grad", *expanded, x[0].new_ones(batch_shape))
    # The vectorized `torch.autograd.functional.jacobian` has no batching rule for `flatten`.
    terms = map(multiply, gradients, v)
    return [sum(y.sum(tuple(range(len(batch_shape), y.ndim))) for y in terms)]
