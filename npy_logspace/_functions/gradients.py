"""The gradients. Each is computed from the forward inputs, never from a rounded output."""

from typing import Any, SupportsIndex

from numpy.typing import ArrayLike

from .._arrays.shapes import Axes, Axis, Dim
from .._dispatch import schemas
from .._dispatch.generic import run_elementwise, run_reduction, run_scan
from .._dispatch.public import implements


@implements(schemas.LOGADDEXP_GRAD)
def logaddexp_grad(x1: ArrayLike, x2: ArrayLike, grad: ArrayLike) -> Any:
    """Gradient of `logaddexp`.

    Parameters
    ----------
    x1, x2 : array_like
        The forward inputs.
    grad : array_like
        The gradient of a loss with respect to the forward result, to whose
        shape it broadcasts.

    Returns
    -------
    grad_x1, grad_x2 : ndarray or scalar
        In the shapes of `x1` and `x2`, summed over the broadcast axes.

    Examples
    --------
    >>> ls.logaddexp_grad([1000.0, -np.inf], 1000.0, 1.0)
    (array([0.5, 0. ]), np.float64(1.5))
    """
    return run_elementwise(schemas.LOGADDEXP_GRAD, x1, x2, grad)


@implements(schemas.LOGSUBEXP_GRAD)
def logsubexp_grad(x1: ArrayLike, x2: ArrayLike, grad: ArrayLike) -> Any:
    """Gradient of `logsubexp`, with the parameters and results of `logaddexp_grad`.

    Examples
    --------
    >>> ls.logsubexp_grad(np.log([3.0]), 0.0, 1.0)[0]
    array([1.5])
    """
    return run_elementwise(schemas.LOGSUBEXP_GRAD, x1, x2, grad)


@implements(schemas.LOG1MEXP_GRAD)
def log1mexp_grad(x: ArrayLike, grad: ArrayLike) -> Any:
    """Gradient of `log1mexp`. `grad` broadcasts to the shape of `x`.

    Examples
    --------
    >>> ls.log1mexp_grad([-1e-20, -np.inf], -1.0)
    array([1.e+20, 0.e+00])
    """
    return run_elementwise(schemas.LOG1MEXP_GRAD, x, grad)


@implements(schemas.LOGSUMEXP_GRAD)
def logsumexp_grad(
    a: ArrayLike,
    grad: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    *,
    where: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    num_groups: SupportsIndex | None = None,
    dim: Dim = None,
) -> Any:
    """Gradient of `logsumexp`.

    Parameters
    ----------
    a, axis, b, where, groups, num_groups, dim
        As given to `logsumexp`.
    grad : array_like
        The gradient of a loss with respect to the forward result, to whose
        shape it broadcasts, with or without the reduced axes kept.

    Returns
    -------
    grad_a : ndarray
        Zero where all the terms of a sum are -inf.
    grad_b : ndarray
        Only if `b` is given.

    Examples
    --------
    >>> ls.logsumexp_grad(np.float32([3e7, 3e7]), 1.0)
    array([0.5, 0.5], dtype=float32)
    """
    return run_reduction(
        schemas.LOGSUMEXP_GRAD,
        a,
        b,
        grad,
        axis=axis,
        where=where,
        groups=groups,
        num_groups=num_groups,
    )


@implements(schemas.SOFTMAX_GRAD)
def softmax_grad(
    x: ArrayLike,
    grad: ArrayLike,
    axis: Axes = None,
    *,
    where: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    dim: Dim = None,
) -> Any:
    """Gradient of `softmax`, accurate even for a term whose weight rounds to 1.

    Parameters
    ----------
    x, axis, where, groups, dim
        As given to `softmax`.
    grad : array_like
        The gradient of a loss with respect to the weights, to whose shape it
        broadcasts.

    Examples
    --------
    >>> ls.softmax_grad([0.0, -45.0], [1.0, 0.0])
    array([ 2.86251858e-20, -2.86251858e-20])
    """
    return run_reduction(schemas.SOFTMAX_GRAD, x, grad, axis=axis, where=where, groups=groups)


@implements(schemas.LOG_SOFTMAX_GRAD)
def log_softmax_grad(
    x: ArrayLike,
    grad: ArrayLike,
    axis: Axes = None,
    *,
    where: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    dim: Dim = None,
) -> Any:
    """Gradient of `log_softmax`, with the parameters of `softmax_grad`.

    Examples
    --------
    >>> ls.log_softmax_grad([0.0, -45.0], [1.0, 0.0])
    array([ 2.86251858e-20, -2.86251858e-20])
    """
    return run_reduction(schemas.LOG_SOFTMAX_GRAD, x, grad, axis=axis, where=where, groups=groups)


@implements(schemas.LOGCUMSUMEXP_GRAD)
def logcumsumexp_grad(
    x: ArrayLike,
    grad: ArrayLike,
    axis: Axis = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    out: Any = None,
    groups: ArrayLike | str | None = None,
    dim: Dim = None,
) -> Any:
    """Gradient of `logcumsumexp`.

    Parameters
    ----------
    x, axis, reverse, exclusive, groups, dim
        As given to `logcumsumexp`.
    grad : array_like
        The gradient of a loss with respect to the forward result, to whose
        shape it broadcasts. An entry of 0 contributes exactly 0.
    out : ndarray, optional
        The destination of the result. It may be `x` or `grad`.

    Examples
    --------
    >>> ls.logcumsumexp_grad([-np.inf, 7.0, 7.0], [0, 1, 1])
    array([0. , 1.5, 0.5])
    """
    return run_scan(
        schemas.LOGCUMSUMEXP_GRAD,
        x,
        grad,
        axis=axis,
        reverse=reverse,
        exclusive=exclusive,
        out=out,
        groups=groups,
    )


@implements(schemas.CUMPROD_GRAD)
def cumprod_grad(
    x: ArrayLike,
    grad: ArrayLike,
    axis: Axis = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    out: Any = None,
    groups: ArrayLike | str | None = None,
    dim: Dim = None,
) -> Any:
    """Gradient of `cumprod`, for any number of zeros and any range of values.

    It overflows or underflows only where the true gradient does.

    Parameters
    ----------
    x, grad, axis, reverse, exclusive, out, groups, dim
        As for `logcumsumexp_grad`.

    Examples
    --------
    >>> ls.cumprod_grad([3, 0, 5, 2], 1.0)
    array([ 1., 48.,  0.,  0.])
    >>> ls.cumprod_grad([1e-200, 1e-200, 1e200], [0, 0, 1])
    array([1., 1., 0.])
    """
    return run_scan(
        schemas.CUMPROD_GRAD,
        x,
        grad,
        axis=axis,
        reverse=reverse,
        exclusive=exclusive,
        out=out,
        groups=groups,
    )
