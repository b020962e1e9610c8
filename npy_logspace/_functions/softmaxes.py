"""softmax and log_softmax."""

from typing import Any, SupportsIndex

from numpy.typing import ArrayLike, DTypeLike

from .._arrays.shapes import Axes, Dim
from .._dispatch import schemas
from .._dispatch.generic import run_reduction
from .._dispatch.public import implements


@implements(schemas.SOFTMAX)
def softmax(
    x: ArrayLike,
    axis: Axes = None,
    *,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    return_logsumexp: bool = False,
    groups: ArrayLike | str | None = None,
    num_groups: SupportsIndex | None = None,
    dim: Dim = None,
) -> Any:
    """Each term's weight in a sum of exponentials, ``exp(x) / sum(exp(x))``.

    A replacement for `scipy.special.softmax`.

    Parameters
    ----------
    x : array_like
        Logarithms of the terms. Terms of +inf have equal weights, and the others 0.
    axis : None, int or tuple of ints, optional
        The axes to reduce; all by default.
    where : array_like of bool, optional
        The terms to include. The others get 0.
    dtype : dtype, optional
        The floating dtype of the result.
    out : ndarray, optional
        The destination of the weights. It may be `x`.
    return_logsumexp : bool, optional
        Also return ``logsumexp(x, axis)``, at almost no extra cost.
    groups, num_groups
        As for `logsumexp`. Each group is normalized separately. The labels may
        be of any size, except with `return_logsumexp`.
    dim : str or sequence of str, optional
        For xarray input, the dimensions to reduce, in place of `axis`.

    Returns
    -------
    weights : ndarray
        NaN where all the terms of a sum are -inf.
    log_sum : ndarray or scalar
        Only with `return_logsumexp`.

    Examples
    --------
    >>> ls.softmax([1000.0, 1000.0, -np.inf], return_logsumexp=True)
    (array([0.5, 0.5, 0. ]), np.float64(1000.6931471805599))
    """
    return run_reduction(
        schemas.SOFTMAX,
        x,
        axis=axis,
        where=where,
        out=out,
        dtype=dtype,
        groups=groups,
        num_groups=num_groups,
        optional_output=return_logsumexp,
    )


@implements(schemas.LOG_SOFTMAX)
def log_softmax(
    x: ArrayLike,
    axis: Axes = None,
    *,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    return_logsumexp: bool = False,
    groups: ArrayLike | str | None = None,
    num_groups: SupportsIndex | None = None,
    dim: Dim = None,
) -> Any:
    """Logarithm of `softmax`, ``x - logsumexp(x)``, accurate even for the largest term.

    A replacement for `scipy.special.log_softmax`.

    Parameters
    ----------
    x, axis, where, dtype, out, return_logsumexp, groups, num_groups, dim
        As for `softmax`. Terms that `where` excludes get -inf.

    Examples
    --------
    >>> ls.log_softmax([0.0, -45.0])
    array([-2.86251858e-20, -4.50000000e+01])
    """
    return run_reduction(
        schemas.LOG_SOFTMAX,
        x,
        axis=axis,
        where=where,
        out=out,
        dtype=dtype,
        groups=groups,
        num_groups=num_groups,
        optional_output=return_logsumexp,
    )
