"""Applies a primitive, and records it for reverse and forward mode.

An eager call on ordinary tensors goes straight to an autograd function. Any other goes through
PyTorch's dispatcher to the primitive's operator, whose Autograd kernel is the same function.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _has_storage,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .checks import BUILTIN_TYPES
from .derivatives import RULES
from .execution import Runner, run_on_gpu, run_on_host
from .formulas import Operators
from .primitives import PRIMITIVES, Options, Primitive, Tensors


def find_runner(tensors: Iterable[Tensor]) -> Runner | None:
    """Return None if a transform, a mode, a subclass or a lazy negation needs the dispatcher."""
    if (
        is_dynamo_compiling()
        or _are_functorch_transforms_active()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _is_tracing()
    ):
        return None
    run = run_on_host
    for x in tensors:
        if type(x) not in BUILTIN_TYPES or not _has_storage(x) or x.is_nested:
            return None
        if x.is_neg() or x.is_conj():
            return None
        if not x.is_cpu:
            if not x.is_cuda:
                return None
            run = run_on_gpu
    return run


def apply_primitive(name: str, options: Options, *inputs: Tensor) -> Any:
    """Return the output of the primitive `name`, or a tuple of its outputs."""
    if run := find_runner(inputs + _get_option_tensors(options)):
        return RECORDERS[name](run, options, *inputs)
    return call_operator(name, options, inputs)


def call_operator(name: str, options: Options, inputs: Tensors) -> Any:
    return getattr(torch.ops.npy_logspace, f"_{name}").default(*inputs, *options)


def _get_option_tensors(options: Options) -> tuple[Tensor, ...]:
    return tuple([x for x in (options.where, options.groups) if x is not None])


def _define_recorder(primitive: Primitive) -> Callable[..., Any]:
    rule, has_one_output = RULES[primitive.name], primitive.output_count == 1
    input_count = primitive.input_count
    gradient = PRIMITIVES[rule.gradient] if rule.gradient else None

    def forward(ctx: Any, run: Runner, options: Options, *inputs: Tensor) -> Any:
        outputs, saved = run(primitive, options, inputs), inputs
        if options.where is not None or options.groups is not None:
            saved = inputs + _get_option_tensors(options)  # so that a modification is detected
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.set_materialize_grads(False)
        ctx.options, ctx.dtype = options, outputs[0].dtype
        return outputs[0] if has_one_output else outputs

    def backward(ctx: Any, *grads: Any) -> Any:
        if grads[0] is None and all(grad is None for grad in grads):
            return (None,) * (2 + input_count)
        options, saved = ctx.options, ctx.saved_tensors
        inputs = saved[:input_count]
        is_recorded = torch.is_grad_enabled() or forward_ad._current_level >= 0
        if gradient and not is_recorded and (run := find_runner(saved + grads)):
            return None, None, *run(gradient, options, inputs + grads)
        return None, None, *rule.vjp(Operators(apply_primitive, options), inputs, grads)

    def jvp(ctx: Any, run: None, no_options: None, *tangents: Any) -> Any:
        # PyTorch disables forward mode here, which would make the tangents of an enclosing
        # transform zero. It stays enabled, and the inputs lose only this level's tangents.
        options, inputs = ctx.options, ctx.saved_tensors[:input_count]
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [torch._unpack_dual(x, 0)[0] for x in inputs]
            results = rule.jvp(Operators(apply_primitive, options), primals, tangents)
            results = [y.to(ctx.dtype) for y in results]
        return results[0] if has_one_output else tuple(results)

    methods: Any = forward, backward, jvp
    namespace = {method.__name__: staticmethod(method) for method in methods}
    function: Any = type(
        primitive.name.title().replace("_", ""), (torch.autograd.Function,), namespace
    )
    # `Function.apply` only adds the handling of `torch.func`, which the dispatcher has done.
    return super(torch.autograd.Function, function).apply  # type: ignore[no-any-return]


RECORDERS = {name: _define_recorder(primitive) for name, primitive in PRIMITIVES.items()}
"""``recorder(run, options, *inputs)`` calls `run`, and attaches derivatives to its outputs."""
