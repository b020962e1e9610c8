"""logcumsumexp and cumprod."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._arrays.shapes import Axis, Dim
from .._dispatch import schemas
from .._dispatch.generic import run_scan
from .._dispatch.public import implements


@implements(schemas.LOGCUMSUMEXP)
def logcumsumexp(
    x: ArrayLike,
    axis: Axis = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
    groups: ArrayLike | str | None = None,
    dim: Dim = None,
) -> Any:
    """Logarithm of a running sum of exponentials, ``log(cumsum(exp(x)))``.

    Parameters
    ----------
    x : array_like
        Real or complex logarithms of the terms. Masked ones are skipped.
    axis : int, optional
        The axis to scan along. Required above one dimension.
    reverse : bool, optional
        Scan from the last term to the first.
    exclusive : bool, optional
        Exclude each step's own term, so that the scan starts at -inf.
    dtype : dtype, optional
        The floating dtype of the result.
    out : ndarray, optional
        The destination of the result. It may be `x`.
    groups : array_like of int, or str, optional
        A non-negative label of any size for each index along `axis`. Each group
        is scanned separately, in index order. For xarray input it may be the
        name of a coordinate.
    dim : str, optional
        For xarray input, the dimension to scan along, in place of `axis`.

    Returns
    -------
    ndarray
        Real results never decrease along the scan.

    Examples
    --------
    >>> ls.logcumsumexp([-900.0, -900.0, 5.0])
    array([-900.        , -899.30685282,    5.        ])
    >>> ls.logcumsumexp([0.0, 0.0, 0.0], reverse=True, exclusive=True)
    array([0.69314718, 0.        ,       -inf])
    """
    return run_scan(
        schemas.LOGCUMSUMEXP,
        x,
        axis=axis,
        reverse=reverse,
        exclusive=exclusive,
        dtype=dtype,
        out=out,
        groups=groups,
    )


@implements(schemas.CUMPROD)
def cumprod(
    x: ArrayLike,
    axis: Axis = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
    groups: ArrayLike | str | None = None,
    dim: Dim = None,
) -> Any:
    """Running product: `numpy.cumprod`, with the options that `cumprod_grad` has.

    Parameters
    ----------
    x, axis, reverse, exclusive, dtype, out, groups, dim
        As for `logcumsumexp`. An exclusive product starts at 1, and integers
        are converted to float64. float16 and bfloat16 are multiplied in
        float32, and each output is rounded once.

    Examples
    --------
    >>> ls.cumprod([2, 3, 4], exclusive=True)
    array([1., 2., 6.])
    """
    return run_scan(
        schemas.CUMPROD,
        x,
        axis=axis,
        reverse=reverse,
        exclusive=exclusive,
        dtype=dtype,
        out=out,
        groups=groups,
    )
