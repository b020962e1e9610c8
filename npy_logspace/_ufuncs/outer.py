"""`.outer` of `logaddexp` and `logsubexp`."""

from typing import Any

import numpy as np

from .._arrays.containers import convert_container, get_library, reject_xarray
from .._arrays.shapes import MAX_NDIM, unwrap_out
from .._backends import NUMPY
from .._npy_logspace import is_builtin_operand
from .protocol import should_defer

# From this many outputs, it is faster to convert each input once than at every use.
_MIN_CONVERTED_SIZE = 4096


def outer(ufunc: np.ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    """`numpy.ufunc.outer`, which converts each input once and not at every use.

    Examples
    --------
    >>> ls.logaddexp.outer([0.0, -np.inf], [0.0])
    array([[0.69314718],
           [0.        ]])
    """
    if not options and is_builtin_operand((a, b)):
        a, b = np.asarray(a), np.asarray(b)
        if a.size * b.size >= _MIN_CONVERTED_SIZE:
            dtype, *_ = ufunc.resolve_dtypes((a.dtype, b.dtype, None))
            a, b = NUMPY.cast(a, dtype), NUMPY.cast(b, dtype)
    else:
        reject_xarray(a, "a", "outer")
        reject_xarray(b, "b", "outer")
        is_deferred = should_defer(a=a, b=b, out=unwrap_out(options.get("out")))
        if is_deferred or "cupy" in (get_library(a), get_library(b)):
            return np.ufunc.outer(ufunc, a, b, **options)
        a, b = convert_container(a, "a")[0], convert_container(b, "b")[0]
        a, b = (np.asarray(x) if isinstance(x, np.matrix) else x for x in (a, b))
    if (ndim := a.ndim + b.ndim) > MAX_NDIM:
        raise ValueError(f"the result would have {ndim} dimensions, and the limit is {MAX_NDIM}")
    # Dask's own `outer` would run NumPy's ufunc of the same name.
    return ufunc(a[(...,) + (None,) * b.ndim], b, **options)
