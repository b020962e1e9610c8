"""Runs a primitive on arrays that share the memory of its inputs and of outputs from PyTorch."""

import contextvars
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..._arrays.shapes import Array
from ..._backends import NUMPY, Backend
from .checks import check_same_device
from .host_memory import ARRAY_DTYPES, MIN_HUGE_PAGE_BYTES, request_huge_pages, view_on_host
from .primitives import Options, Primitive, Tensors

Runner: TypeAlias = Callable[[Primitive, Options, Tensors], Tensors]

COMPUTE_DTYPES = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
}
"""The dtype that each narrow dtype is computed in."""

# PyTorch reports no floating-point exceptions. Copying this is cheaper than entering `errstate`.
_QUIET_CONTEXT = contextvars.Context()
_QUIET_CONTEXT.run(np.seterr, all="ignore")


def widen(x: Tensor) -> Tensor:
    """Return `x` in the dtype that it is computed in."""
    return x.to(COMPUTE_DTYPES[x.dtype]) if x.dtype in COMPUTE_DTYPES else x


def _run(
    backend: Backend,
    view: Callable[[Tensor], Array],
    primitive: Primitive,
    options: Options,
    inputs: Tensors,
) -> Tensors:
    outputs = primitive.allocate(options, *inputs)
    if inputs[0].dtype not in ARRAY_DTYPES:  # complex32, or bfloat16 without ml_dtypes
        wide_inputs = list(map(widen, inputs))
        results = _run(backend, view, primitive, options, wide_inputs)
        return tuple(map(Tensor.copy_, outputs, results))
    if outputs[0].nbytes >= MIN_HUGE_PAGE_BYTES:
        for output in outputs:
            request_huge_pages(output)
    array_options = options
    if options.where is not None or options.groups is not None:
        where, groups = (x if x is None else view(x) for x in (options.where, options.groups))
        array_options = options._replace(where=where, groups=groups)
    arrays = tuple(map(view, (*inputs, *outputs)))
    _QUIET_CONTEXT.copy().run(primitive.compute, backend, array_options, arrays)
    return outputs


run_on_host: Runner = partial(_run, NUMPY, view_on_host)


def run_on_gpu(primitive: Primitive, options: Options, inputs: Tensors) -> Tensors:
    check_same_device(primitive.name, (*inputs, options.where, options.groups))
    cuda = import_module(".cuda", __package__)
    with cuda.use_pytorch_resources(inputs[0].device):
        return _run(cuda.BACKEND, cuda.view_on_device, primitive, options, inputs)
