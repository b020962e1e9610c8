"""The derivative rules of every primitive, in both modes.

Each rule calls only primitives and PyTorch's operators, so it can be differentiated in turn.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeAlias

import torch
from torch import Tensor

from . import formulas, scan_formulas
from .execution import widen
from .formulas import Operators
from .primitives import Tensors
from .scan_formulas import make_zeros

OptionalTensors: TypeAlias = Sequence[Tensor | None]
"""None stands for zeros."""


class Rule(NamedTuple):
    vjp: Callable[[Operators, Tensors, Any], OptionalTensors]
    """From the inputs and the gradients of the outputs to those of the inputs."""
    jvp: Callable[[Operators, Tensors, Any], Tensors]
    """From the inputs and their tangents to those of the outputs."""
    gradient: str | None = None
    """The primitive that `vjp` calls, if it does nothing else."""


def _define_rules(
    name: str,
    jvp: Callable[..., Any] | None,
    hvp: Callable[..., Any],
    second_jvp: Callable[..., Any] | None = None,
) -> dict[str, Rule]:
    """Return the rules of a function, of its ``_grad`` and, without `jvp`, of its ``_jvp``.

    Both derivatives are linear in their last input, and each is the other's transpose. The Hessian
    is symmetric, so `hvp` serves both modes; it may return the jvp as an extra result. `formulas`
    describes the arguments.
    """

    def call_gradient(op: Operators, x: Tensors, g: Tensors) -> Any:
        result = op(f"{name}_grad", *x, *g)
        return result if len(x) > 1 else (result,)

    def call_jvp(op: Operators, x: Tensors, v: Tensors) -> Tensors:
        return (op(f"{name}_jvp", *x, *v) if jvp is None else jvp(op, x, v),)

    def compute_gradient_vjp(op: Operators, inputs: Tensors, u: Tensors) -> OptionalTensors:
        *x, g = inputs
        results: Tensors = hvp(op, x, g, u)
        return results if len(results) > len(x) else (*results, *call_jvp(op, x, u))

    def compute_gradient_jvp(op: Operators, inputs: Tensors, tangents: Tensors) -> Tensors:
        (*x, g), (*v, dg) = inputs, tangents
        return list(map(torch.add, hvp(op, x, g, v), call_gradient(op, x, [dg])))

    def compute_jvp_vjp(op: Operators, inputs: Tensors, g: Tensors) -> OptionalTensors:
        x, v = inputs
        return *hvp(op, [x], *g, [v]), *call_gradient(op, [x], g)

    def compute_jvp_jvp(op: Operators, inputs: Tensors, tangents: Tensors) -> Tensors:
        assert second_jvp is not None
        (x, v), (u, dv) = inputs, tangents
        return (second_jvp(op, [x], [v], [u]) + call_jvp(op, [x], [dv])[0],)

    rules = {
        name: Rule(call_gradient, _prepare_operands(call_jvp), f"{name}_grad"),
        f"{name}_grad": Rule(
            _prepare_operands(compute_gradient_vjp), _prepare_operands(compute_gradient_jvp)
        ),
    }
    if jvp is None:
        rules[f"{name}_jvp"] = Rule(
            _prepare_operands(compute_jvp_vjp), _prepare_operands(compute_jvp_jvp)
        )
    return rules


def _prepare_operands(formula: Callable[..., Any]) -> Any:
    """Return `formula` for narrow dtypes, and for derivatives that may be None."""

    def apply_formula(op: Operators, inputs: Tensors, derivatives: OptionalTensors) -> Any:
        inputs = [widen(x) for x in inputs]
        # Only a tangent, or a gradient of one of several gradients, is ever None.
        filled = [
            make_zeros(x) if derivative is None else derivative.to(x.dtype)
            for x, derivative in zip(inputs, derivatives, strict=False)
        ]
        return formula(op.with_options(should_widen=False), inputs, filled)

    return apply_formula


def _reject_second_derivative(*arguments: Any) -> NoReturn:
    raise NotImplementedError("npy_logspace.torch.hmm_log_likelihood has no second derivative")


def _define_pair_rules(name: str) -> dict[str, Rule]:
    jvp, hvp = formulas.compute_pair_jvp, formulas.compute_pair_hvp
    return _define_rules(name, partial(jvp, f"{name}_grad"), partial(hvp, f"{name}_grad"))


RULES: dict[str, Rule] = {
    **_define_pair_rules("logaddexp"),
    **_define_pair_rules("logsubexp"),
    **_define_rules("log1mexp", formulas.compute_log1mexp_jvp, formulas.compute_log1mexp_hvp),
    **_define_rules(
        "logsumexp", None, formulas.compute_logsumexp_hvp, formulas.compute_logsumexp_second_jvp
    ),
    **_define_rules("softmax", formulas.compute_softmax_jvp, formulas.compute_softmax_hvp),
    **_define_rules(
        "log_softmax", formulas.compute_log_softmax_jvp, formulas.compute_log_softmax_hvp
    ),
    **_define_rules(
        "logmatmulexp", formulas.compute_logmatmulexp_jvp, formulas.compute_logmatmulexp_hvp
    ),
    **_define_rules(
        "logcumsumexp",
        None,
        scan_formulas.compute_logcumsumexp_hvp,
        scan_formulas.compute_logcumsumexp_second_jvp,
    ),
    **_define_rules(
        "log_linear_recurrence",
        scan_formulas.compute_recurrence_jvp,
        scan_formulas.compute_recurrence_hvp,
    ),
    **_define_rules(
        "cumprod", scan_formulas.compute_cumprod_jvp, scan_formulas.compute_cumprod_hvp
    ),
    "linear_recurrence": Rule(
        _prepare_operands(scan_formulas.compute_linear_recurrence_vjp),
        _prepare_operands(scan_formulas.compute_linear_recurrence_jvp),
    ),
    "hmm_log_likelihood": Rule(
        formulas.compute_hmm_vjp, _prepare_operands(formulas.compute_hmm_jvp)
    ),
    "hmm_log_likelihood_grad": Rule(_reject_second_derivative, _reject_second_derivative),
}
