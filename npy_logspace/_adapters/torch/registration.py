"""The operators in ``torch.ops.npy_logspace``, and the choice between them and a direct call.

A public function's operator is a composite of primitives, and is what a captured graph records.
A primitive's operator, whose name starts with an underscore, has a kernel for each transform.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._C import _is_tracing
from torch._compile import _disable_dynamo
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .autograd import RECORDERS, call_operator
from .checks import check_same_device
from .execution import Runner, run_on_gpu, run_on_host
from .functions import FUNCTIONS
from .primitives import PRIMITIVES, Options, Primitive, Tensors

_LIBRARY: Any = torch.library.Library("npy_logspace", "DEF")  # type: ignore[no-untyped-call]
# An output has the layout of an input, so the compiler must not reorder that input's strides.
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order)
_OPTIONS = (
    "int[] dims, bool keepdim, bool reverse, bool exclusive, bool should_widen, Tensor? where, "
    "Tensor? groups, SymInt? num_groups"
)


def call_function(name: str, can_skip_operator: bool, *arguments: Any) -> Any:
    """Call a public function with its operator's arguments, directly unless a graph is captured."""
    if can_skip_operator and not is_dynamo_compiling() and not _is_tracing():
        return FUNCTIONS[name][0](name, *arguments)
    return getattr(torch.ops.npy_logspace, name).default(*arguments)


def _register_kernel(name: str, key: str, kernel: Callable[..., Any], **options: Any) -> None:
    """After a graph break, `torch.compile` would try to trace the kernel's own frames."""

    def call_kernel(*arguments: Any) -> Any:
        return kernel(*arguments)

    _LIBRARY.impl(name, _disable_dynamo(call_kernel), key, **options)


def _split_arguments(primitive: Primitive, arguments: Any) -> tuple[Options, Tensors]:
    dims, *others = arguments[primitive.input_count :]
    return Options(tuple(dims), *others), arguments[: primitive.input_count]


def _allocate_outputs(primitive: Primitive, options: Options, inputs: Tensors) -> Tensors:
    check_same_device(primitive.name, (*inputs, options.where, options.groups))
    return primitive.allocate(options, *inputs)


def _run_backend(primitive: Primitive, run: Runner, *arguments: Any) -> Any:
    outputs = run(primitive, *_split_arguments(primitive, arguments))
    return outputs[0] if primitive.output_count == 1 else outputs


def _run_autograd(primitive: Primitive, operator: Any, keys: Any, *arguments: Any) -> Any:
    """Record one level of differentiation, as the Autograd kernel of a built-in operator does.

    An autograd function disables both modes while it runs. They are restored below this level,
    where any enclosing `torch.func` transform records the operator in turn.
    """
    has_reverse_mode, has_forward_mode = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def redispatch(primitive: Primitive, options: Options, inputs: Tensors) -> Tensors:
        with (
            torch.set_grad_enabled(has_reverse_mode),
            forward_ad._set_fwd_grad_enabled(has_forward_mode),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            result = operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments)
        return (result,) if primitive.output_count == 1 else result

    options, inputs = _split_arguments(primitive, arguments)
    with enable_single_level_autograd_function():
        return RECORDERS[primitive.name](redispatch, options, *inputs)


def _run_batch(primitive: Primitive, info: Any, batch_dims: Any, *arguments: Any) -> Any:
    """The rule for `torch.vmap`: one call, with the batch as a new first dimension."""

    def move_batch_first(x: Any, dim: int | None) -> Any:
        if not isinstance(x, Tensor):
            return x
        return x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)

    options, inputs = _split_arguments(
        primitive, list(map(move_batch_first, arguments, batch_dims))
    )
    result_dims = 0 if primitive.output_count == 1 else (0,) * primitive.output_count
    if batch_dims[primitive.input_count + Options._fields.index("groups")] is None:
        groups = _split_arguments(primitive, arguments)[0].groups
        options = options._replace(dims=tuple(dim + 1 for dim in options.dims), groups=groups)
        return call_operator(primitive.name, options, inputs), result_dims

    results = []  # a call takes only one vector of labels
    for index in range(info.batch_size):
        where = None if options.where is None else options.where[index]
        sample = options._replace(where=where, groups=options.groups[index])
        results.append(call_operator(primitive.name, sample, [x[index] for x in inputs]))
    if primitive.output_count == 1:
        return torch.stack(results), result_dims
    return tuple(map(torch.stack, zip(*results, strict=True))), result_dims


def _register_primitive(primitive: Primitive) -> None:
    name = f"_{primitive.name}"
    inputs = ", ".join(f"Tensor x{index}" for index in range(primitive.input_count))
    outputs = ", ".join(["Tensor"] * primitive.output_count)
    _LIBRARY.define(f"{name}({inputs}, {_OPTIONS}) -> ({outputs})", tags=_TAGS)
    operator = getattr(torch.ops.npy_logspace, name).default
    _register_kernel(name, "CPU", partial(_run_backend, primitive, run_on_host))
    _register_kernel(name, "CUDA", partial(_run_backend, primitive, run_on_gpu))
    _register_kernel(
        name, "Autograd", partial(_run_autograd, primitive, operator), with_keyset=True
    )
    allocate = partial(_run_backend, primitive, _allocate_outputs)
    torch.library.register_fake(operator, allocate, lib=_LIBRARY)
    torch.library.register_vmap(operator, partial(_run_batch, primitive), lib=_LIBRARY)


def _register_function(name: str, function: Callable[..., Any], parameters: str) -> None:
    _LIBRARY.define(f"{name}({parameters}) -> Tensor", tags=_TAGS)
    for key in ("CompositeImplicitAutograd", "FuncTorchBatched"):
        _register_kernel(name, key, partial(function, name))


for _primitive in PRIMITIVES.values():
    _register_primitive(_primitive)
for _name, _entry in FUNCTIONS.items():
    _register_function(_name, *_entry)
