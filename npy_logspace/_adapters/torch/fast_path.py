"""The fast path for eager calls on the CPU whose arguments need no conversion.

It accepts or declines, and leaves every error to the general path. On a small tensor that path's
checks take longer than the kernel.
"""

from typing import Any

import torch
from torch import Tensor

from .autograd import RECORDERS, find_runner
from .execution import run_on_host
from .primitives import Options

_DTYPES = frozenset([torch.float32, torch.float64])
_NO_OPTIONS = Options()
_MAX_NDIM = 4
_OPTIONS = {
    (ndim, dim, keepdim, reverse, exclusive): Options((dim % ndim,), keepdim, reverse, exclusive)
    for ndim in range(1, _MAX_NDIM + 1)
    for dim in range(-ndim, ndim)
    for keepdim in (False, True)
    for reverse in (False, True)
    for exclusive in (False, True)
}


def try_along_dim(
    name: str, x: Tensor, dim: Any, keepdim: Any, reverse: Any, exclusive: Any
) -> Tensor | None:
    """Return the result of a reduction, a softmax or a scan, or None."""
    if type(dim) is not int or find_runner((x,)) is not run_on_host or x.dtype not in _DTYPES:
        return None
    options = _OPTIONS.get((x.ndim, dim, keepdim, reverse, exclusive))
    return None if options is None else RECORDERS[name](run_on_host, options, x)


def try_elementwise(name: str, x1: Tensor, x2: Tensor) -> Tensor | None:
    """Return the result of logaddexp or logsubexp, or None."""
    if find_runner((x1, x2)) is not run_on_host:
        return None
    is_accepted = x1.dtype is x2.dtype and x1.dtype in _DTYPES and x1.shape == x2.shape
    return RECORDERS[name](run_on_host, _NO_OPTIONS, x1, x2) if is_accepted else None
