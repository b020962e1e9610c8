"""The table of ufuncs and gufuncs."""

import math
from inspect import Parameter, Signature, cleandoc

import numpy as np

from .. import _npy_logspace as _core
from .._arrays.dtypes import FLOATING_DTYPES
from .._dispatch import schemas
from .._dispatch.fast_path import make_fast_path
from .._dispatch.schema import Schema
from .calls import ElementwiseHook, GufuncHook, Hook

_FAST_PATH_OPTIONS = [
    Parameter("out", Parameter.POSITIONAL_OR_KEYWORD, default=None),
    Parameter("where", Parameter.KEYWORD_ONLY, default=True),
    Parameter("dtype", Parameter.KEYWORD_ONLY, default=None),
]


def _make_ufunc(schema: Schema, doc: str, identity: float | None = None) -> np.ufunc:
    """Return the ufunc of an elementwise kernel, or the gufunc of another."""
    variant = schema.variants[0]
    kernel, count = variant.kernel, len(variant.inputs)
    dtypes = [x for x in FLOATING_DTYPES if x.kind == "f" or not kernel.is_real_only]
    types = bytes(dtype.num for dtype in dtypes for _ in range(count + 1))
    hook: Hook
    if schema.is_ufunc:
        name, signature, hook = schema.name, None, ElementwiseHook(variant)
        inputs = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in variant.inputs]
        fast_path = make_fast_path(schema, Signature(inputs + _FAST_PATH_OPTIONS), "", hook)
    else:  # CuPy looks up foreign ufuncs by name, so the gufuncs have names that it lacks
        name, fast_path, hook = f"raw_{schema.name}", None, GufuncHook(variant)
        output = "(n)" if kernel.has_step_outputs else "()"
        signature = f"{','.join(['(n)'] * count)}->{output}"
    ufunc = _core.make_ufunc(
        fast_path, hook, name, cleandoc(doc), variant.kernel_name, count, signature, identity, types
    )
    for dtype in dtypes:
        _core.add_ufunc_loop(ufunc, dtype)
    hook.ufunc = ufunc
    ufunc.__module__ = "npy_logspace" if schema.is_ufunc else __name__  # where pickle finds it
    return ufunc


logaddexp = _make_ufunc(
    schemas.LOGADDEXP,
    """Logarithm of the sum of exponentials, ``log(exp(x1) + exp(x2))``.

    ``logaddexp.reduce`` and ``logaddexp.accumulate`` are as fast and as accurate
    as `logsumexp` and `logcumsumexp`.

    Parameters
    ----------
    x1, x2 : array_like
        Real or complex logarithms.
    out, where, **kwargs
        As for any NumPy ufunc.

    Examples
    --------
    >>> ls.logaddexp([1000.0, 0.0], [1000.0, -np.inf])
    array([1000.69314718,    0.        ])
    """,
    identity=-math.inf,
)
logsubexp = _make_ufunc(
    schemas.LOGSUBEXP,
    """Logarithm of the difference of exponentials, ``log(exp(x1) - exp(x2))``.

    Parameters
    ----------
    x1, x2 : array_like
        Real logarithms. The result is -inf where they are equal, and NaN
        where ``x1 < x2``.
    out, where, **kwargs
        As for any NumPy ufunc.

    Examples
    --------
    >>> ls.logsubexp([0.0, 2.0], [-1e-18, 2.0])
    array([-41.44653167,         -inf])
    """,
)
log1mexp = _make_ufunc(
    schemas.LOG1MEXP,
    """Logarithm of a probability's complement, ``log(1 - exp(x))``.

    Parameters
    ----------
    x : array_like
        Real logarithms. The result is NaN where ``x > 0``.
    out, where, **kwargs
        As for any NumPy ufunc.

    Examples
    --------
    >>> ls.log1mexp([-1e-20, -50.0])
    array([-4.60517019e+01, -1.92874985e-22])
    """,
)
raw_logsumexp = _make_ufunc(
    schemas.LOGSUMEXP,
    """`logsumexp` as a gufunc, ``(n)->()``.

    Examples
    --------
    >>> ls.gufuncs.logsumexp(np.zeros((2, 3)))
    array([1.09861229, 1.09861229])
    """,
)
raw_logcumsumexp = _make_ufunc(
    schemas.LOGCUMSUMEXP,
    """`logcumsumexp` as a gufunc, ``(n)->(n)``.

    Examples
    --------
    >>> ls.gufuncs.logcumsumexp([0.0, 0.0])
    array([0.        , 0.69314718])
    """,
)
raw_logcumsumexp_grad = _make_ufunc(
    schemas.LOGCUMSUMEXP_GRAD,
    """`logcumsumexp_grad` of ``x`` and ``grad`` as a gufunc, ``(n),(n)->(n)``.

    Examples
    --------
    >>> ls.gufuncs.logcumsumexp_grad([0.0, 0.0], [1.0, 1.0])
    array([1.5, 0.5])
    """,
)
raw_cumprod_grad = _make_ufunc(
    schemas.CUMPROD_GRAD,
    """`cumprod_grad` of ``x`` and ``grad`` as a gufunc, ``(n),(n)->(n)``.

    Examples
    --------
    >>> ls.gufuncs.cumprod_grad([3.0, 0.0, 5.0], [1.0, 1.0, 1.0])
    array([ 1., 18.,  0.])
    """,
)
