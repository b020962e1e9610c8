"""The forward-mode derivatives, or Jacobian-vector products."""

from typing import Any, SupportsIndex

from numpy.typing import ArrayLike

from .._arrays.shapes import Axes, Axis, Dim
from .._dispatch import schemas
from .._dispatch.generic import run_reduction, run_scan
from .._dispatch.public import implements


@implements(schemas.LOGSUMEXP_JVP)
def logsumexp_jvp(
    a: ArrayLike,
    tangent: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    num_groups: SupportsIndex | None = None,
    dim: Dim = None,
) -> Any:
    """Derivative of `logsumexp` along `tangent`: the mean of `tangent`, weighted by ``exp(a)``.

    Parameters
    ----------
    a, tangent : array_like
        They broadcast together, and `axis` refers to their common shape.
    axis, keepdims, where, groups, num_groups, dim
        As for `logsumexp`.

    Returns
    -------
    ndarray or scalar
        Zero where all the terms of a sum are -inf.

    Examples
    --------
    >>> ls.logsumexp_jvp([-900.0, -900.0, -np.inf], [1.0, 2.0, np.nan])
    np.float64(1.5)
    """
    return run_reduction(
        schemas.LOGSUMEXP_JVP,
        a,
        tangent,
        axis=axis,
        keepdims=keepdims,
        where=where,
        groups=groups,
        num_groups=num_groups,
    )


@implements(schemas.LOGCUMSUMEXP_JVP)
def logcumsumexp_jvp(
    x: ArrayLike,
    tangent: ArrayLike,
    axis: Axis = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    groups: ArrayLike | str | None = None,
    dim: Dim = None,
) -> Any:
    """Derivative of `logcumsumexp` along `tangent`: its running mean, weighted by ``exp(x)``.

    Parameters
    ----------
    x, tangent : array_like
        They broadcast together, and `axis` refers to their common shape.
    axis, reverse, exclusive, groups, dim
        As for `logcumsumexp`.

    Examples
    --------
    >>> ls.logcumsumexp_jvp([800.0, 800.0, 800.0], [1.0, 2.0, 6.0])
    array([1. , 1.5, 3. ])
    """
    return run_scan(
        schemas.LOGCUMSUMEXP_JVP,
        x,
        tangent,
        axis=axis,
        reverse=reverse,
        exclusive=exclusive,
        groups=groups,
    )
