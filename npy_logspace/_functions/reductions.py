"""logsumexp and logmeanexp."""

import math
from functools import partial
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._arrays.dtypes import FLOAT64, get_real_dtype, promote
from .._arrays.shapes import Array, Axes, Dim, expand_to_ndim
from .._dispatch import schemas
from .._dispatch.generic import KernelCall, prepare_reduction
from .._dispatch.output import Output
from .._dispatch.public import implements
from .._dispatch.row_blocks import has_many_rows, reduce_in_blocks


@implements(schemas.LOGSUMEXP)
def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    *,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    groups: ArrayLike | str | None = None,
    num_groups: SupportsIndex | None = None,
    dim: Dim = None,
) -> Any:
    """Logarithm of a sum of exponentials, ``log(sum(b * exp(a)))``.

    A replacement for `scipy.special.logsumexp`.

    Parameters
    ----------
    a : array_like
        Real or complex logarithms of the terms.
    axis : None, int or tuple of ints, optional
        The axes to reduce; all by default.
    b : array_like, optional
        Weights, which broadcast against `a`. A weight of 0 removes its term.
    keepdims : bool, optional
        Keep the reduced axes, with length 1.
    return_sign : bool, optional
        Return the logarithm of the sum's absolute value, and its sign.
        Otherwise a negative sum gives NaN.
    where : array_like of bool, optional
        The terms to include.
    dtype : dtype, optional
        The floating dtype of the result.
    out : ndarray, optional
        The destination of the result.
    groups : array_like of int, or str, optional
        A non-negative label, in any order, for each index along the one `axis`.
        Each group is reduced separately, and `axis` gets length `num_groups`.
        For xarray input it may be the name of a coordinate.
    num_groups : int, optional
        The number of groups; by default the largest label plus one.
    dim : str or sequence of str, optional
        For xarray input, the dimensions to reduce, in place of `axis`.

    Returns
    -------
    y : ndarray or scalar
        A sum of no terms is -inf.
    sign : ndarray or scalar
        Only with `return_sign`: 1, 0 or -1, or a complex number of modulus 1.

    Examples
    --------
    >>> ls.logsumexp([[0.0, -45.0], [1000.0, 1000.0]], axis=1)
    array([2.86251858e-20, 1.00069315e+03])
    >>> ls.logsumexp([800.0, 800.0, 799.0], b=[1, -1, -1], return_sign=True)
    (np.float64(799.0), np.float64(-1.0))
    >>> ls.logsumexp([0.0, 5.0, 0.0], groups=[2, 0, 2])
    array([5.        ,       -inf, 0.69314718])
    """
    call = prepare_reduction(schemas.LOGSUMEXP, (a, b), axis, where, out, groups, num_groups)
    if keepdims and not call.shape:  # as in SciPy
        call.add_axis()
    if return_sign:
        return _compute_log_and_sign(call, bool(keepdims), dtype)
    return call.run(keepdims=keepdims, dtype=dtype)


def _compute_log_and_sign(call: KernelCall, keepdims: bool, dtype: Any) -> tuple[Any, Any]:
    """The sign may be complex, but the logarithm, which is what `out` receives, is real."""
    sign_output = Output(call.backend, call.dtype, dtype)
    log_output = Output(call.backend, get_real_dtype(sign_output.dtype), None)
    if call.out is not None:
        log_output.set_out(call.out, call.get_result_shape(keepdims))
    dtype = promote(call.min_compute_dtype, sign_output.dtype, log_output.dtype)
    run, weighted = call.get_runner(), call.schema.variants[-1].kernel_name
    options = call.axes, call.where, keepdims, False, False, call.schema.name
    inputs = call.prepare_inputs(dtype, call.variant.identities)
    if call.variant.has_optional_output:
        y, sign = run(weighted, dtype, (*inputs, None, None), *options)
    else:  # the sign is that of a weighted sum whose only term is the unweighted one
        (y,) = run(call.variant.kernel_name, dtype, (*inputs, None), *options)
        one = call.backend.prepare_input(np.array(1, dtype), dtype)
        _, sign = call.backend.run(weighted, dtype, (y, one, None, None))
    return log_output.finalize_result(y.real), sign_output.finalize_result(sign)


@implements(schemas.LOGMEANEXP)
def logmeanexp(
    a: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    groups: ArrayLike | str | None = None,
    num_groups: SupportsIndex | None = None,
    dim: Dim = None,
) -> Any:
    """Logarithm of a mean of exponentials, ``log(mean(exp(a)))``.

    Parameters
    ----------
    a, axis, keepdims, where, dtype, out, groups, num_groups, dim
        As for `logsumexp`. Terms that `where` excludes are not counted.

    Returns
    -------
    ndarray or scalar
        A mean of no terms is NaN.

    Examples
    --------
    >>> ls.logmeanexp([3.0, np.nan, 3.0], where=[True, False, True])
    np.float64(3.0)
    """
    call = prepare_reduction(schemas.LOGMEANEXP, (a,), axis, where, out, groups, num_groups)
    if (
        call.where is not None and groups is None and has_many_rows(call)
    ):  # there is a term count for each
        output = call.make_output(keepdims, dtype)
        compute_block = partial(logmeanexp, axis=call.axes, keepdims=True, dtype=output.dtype)
        return reduce_in_blocks(compute_block, call, keepdims, output)
    call.arrays.append(_count_terms(call) if groups is None else _count_group_terms(call))
    call.masks.append(None)
    return call.run(keepdims=keepdims, dtype=dtype)


def _count_terms(call: KernelCall) -> Array:
    """Return the number of terms in each row, without expanding a broadcast mask."""
    if call.where is None:
        return np.asarray(math.prod([call.shape[axis] for axis in call.axes]))
    where = expand_to_ndim(call.where, len(call.shape))
    repeat_count = math.prod([call.shape[axis] for axis in call.axes if where.shape[axis] == 1])
    return call.backend.convert(where.sum(call.axes, keepdims=True) * repeat_count, "where")[0]


def _count_group_terms(call: KernelCall) -> Array:
    """Count the terms as a sum of ones, which float64 gives to well within 0.5 up to 10^13."""
    backend, (axis,), ndim = call.backend, call.axes, len(call.shape)
    shape = list((1,) * ndim if call.where is None else expand_to_ndim(call.where, ndim).shape)
    shape[axis] = call.shape[axis]
    zeros = backend.xp.broadcast_to(backend.cast(np.zeros((), float), FLOAT64), tuple(shape))
    options = call.axes, call.where, True, False, False, call.schema.name
    (log_counts,) = call.get_runner()("logsumexp", FLOAT64, (zeros, None), *options)
    return backend.xp.rint(backend.xp.exp(log_counts))
