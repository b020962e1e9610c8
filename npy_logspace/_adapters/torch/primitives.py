"""The primitives: the operations that have a kernel, and in which every derivative is written.

A primitive's floating inputs have one dtype. Those of a kernel also have one shape, except for the
gradient of a reduction's result, and the others have the same number of batch dimensions.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ..._arrays.dtypes import DType
from ..._arrays.shapes import Array
from ..._backends import Backend
from ..._backends.kernels import get_kernel
from ..._dispatch.generic import prepare_reduction, prepare_scan
from ..._dispatch.schema import Schema
from ..._functions import products
from . import hmm

Tensors: TypeAlias = Sequence[Tensor]
Arrays: TypeAlias = tuple[Array, ...]


class Options(NamedTuple):
    """The arguments of a primitive that have no derivative. Each primitive ignores some."""

    dims: tuple[int, ...] = ()
    """Non-negative, and in increasing order."""
    keepdim: bool = True
    reverse: bool = False
    exclusive: bool = False
    should_widen: bool = False
    """Whether a reduction or softmax returns float32 for float16 or bfloat16 input."""
    where: Any = None
    """A tensor with the shape of the first input."""
    groups: Any = None
    """A vector of int64."""
    num_groups: int | None = None
    """Required with `groups` if an operand has a value for each group."""


class Primitive(NamedTuple):
    name: str
    input_count: int
    output_count: int
    allocate: Callable[..., Tensors]
    """``allocate(options, *inputs)`` returns the uninitialized outputs."""
    compute: Callable[[Backend, Options, Arrays], Any]
    """``compute(backend, options, arrays)`` fills the outputs, which follow the inputs."""


def _allocate_like_input(options: Options, x: Tensor, *others: Tensor) -> Tensors:
    if options.should_widen:
        return (torch.empty_like(x, dtype=torch.float32),)
    return (torch.empty_like(x),)


def _allocate_gradient(options: Options, x: Tensor, grad: Tensor) -> Tensors:
    return (torch.empty_like(x),)


def _allocate_gradients(options: Options, x1: Tensor, x2: Tensor, grad: Tensor) -> Tensors:
    return torch.empty_like(x1), torch.empty_like(x2)


def _allocate_reduction(options: Options, x: Tensor, *others: Tensor) -> Tensors:
    shape: list[Any] = list(x.shape)
    for dim in reversed(options.dims):
        if options.keepdim:
            shape[dim] = 1 if options.groups is None else options.num_groups
        else:
            del shape[dim]
    return (x.new_empty(shape, dtype=torch.float32 if options.should_widen else None),)


@cache
def _get_expanding_index(dims: tuple[int, ...]) -> tuple[slice | None, ...]:
    """Return the index that inserts the reduced dimensions `dims`."""
    return tuple(None if dim in dims else slice(None) for dim in range(dims[-1] + 1))


def _run_groups(
    schema: Schema, options: Options, name: str, dtype: DType, arrays: Arrays, *others: Any
) -> None:
    """A back end's `run`, after the general path has checked the labels."""
    inputs, outputs = arrays[: len(schema.inputs)], arrays[len(schema.inputs) :]
    dim, where, groups = options.dims[0], options.where, options.groups
    if get_kernel(name).kind == "reduction":
        call = prepare_reduction(schema, inputs, dim, where, None, groups, options.num_groups)
    else:
        call = prepare_scan(schema, inputs, dim, None, groups)
    _store_results(outputs, call.get_runner()(name, dtype, arrays, *others))


def _store_results(outputs: Arrays, results: Arrays) -> None:
    for output, result in zip(outputs, results, strict=True):
        if result is not output:
            output[...] = result


def _define_kernel(name: str) -> Primitive:
    kernel, is_gradient = get_kernel(name), name.endswith("_grad")
    schema = Schema(name, {name: tuple(x.name for x in kernel.inputs)}, is_gradient=is_gradient)
    input_count = len(kernel.inputs)
    output_count = input_count - 1 if is_gradient else 1
    operands = kernel.operands[: input_count + output_count]
    row_index = next((index for index, x in enumerate(operands) if x.is_per_row), None)

    def compute(backend: Backend, options: Options, arrays: Arrays) -> None:
        dims, keepdim, reverse, exclusive, _, where, groups, _ = options
        if row_index and not keepdim:
            rows = arrays[row_index][_get_expanding_index(dims)]
            arrays = *arrays[:row_index], rows, *arrays[row_index + 1 :]
        run = backend.run if groups is None else partial(_run_groups, schema, options)
        run(name, arrays[-1].dtype, arrays, dims, where, True, reverse, exclusive, name)

    allocate: Callable[..., Tensors]
    if is_gradient:
        allocate = _allocate_gradient if output_count == 1 else _allocate_gradients
    else:
        allocate = _allocate_reduction if row_index else _allocate_like_input
    return Primitive(name, input_count, output_count, allocate, compute)


def _call_function(
    function: Callable[..., Any], count: int, backend: Backend, options: Options, arrays: Arrays
) -> None:
    results = function(*arrays[:count])
    _store_results(arrays[count:], results if type(results) is tuple else (results,))


def _define_function(
    function: Callable[..., Any],
    name: str,
    input_count: int,
    output_count: int,
    allocate: Callable[..., Tensors],
) -> Primitive:
    """Define a primitive that is more than one kernel, and whose results are copied."""
    compute = partial(_call_function, function, input_count)
    return Primitive(name, input_count, output_count, allocate, compute)


def _allocate_product(options: Options, a: Tensor, b: Tensor) -> Tensors:
    stack = [m if n == 1 else n for m, n in zip(a.shape[:-2], b.shape[:-2], strict=True)]
    return (a.new_empty((*stack, a.shape[-2], b.shape[-1])),)


def _allocate_likelihood(options: Options, emission: Tensor, *others: Tensor) -> Tensors:
    return (emission.new_empty(emission.shape[:-2]),)


def _allocate_model_gradients(options: Options, *inputs: Tensor) -> Tensors:
    return tuple(map(torch.empty_like, inputs[:4]))


_KERNELS_WITH_GRADIENTS = (
    *("logaddexp", "logsubexp", "log1mexp", "logsumexp", "softmax", "log_softmax"),
    *("logcumsumexp", "cumprod", "log_linear_recurrence"),
)

PRIMITIVES = {
    primitive.name: primitive
    for primitive in (
        *(_define_kernel(name + end) for name in _KERNELS_WITH_GRADIENTS for end in ("", "_grad")),
        *map(_define_kernel, ("logsumexp_jvp", "logcumsumexp_jvp", "linear_recurrence")),
        _define_function(products.logmatmulexp, "logmatmulexp", 2, 1, _allocate_product),
        _define_function(
            products.logmatmulexp_grad, "logmatmulexp_grad", 3, 2, _allocate_gradients
        ),
        _define_function(hmm.compute_likelihood, "hmm_log_likelihood", 5, 1, _allocate_likelihood),
        _define_function(
            hmm.compute_gradients, "hmm_log_likelihood_grad", 6, 4, _allocate_model_gradients
        ),
    )
}
