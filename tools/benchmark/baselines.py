"""The baseline libraries: their formulas, and calls that exclude array conversion from the time."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from . import formulas
from .cases import Call, Case, Operands
from .formulas import (
    Array,
    Formula,
    add_scan_options,
    derive_elementwise,
    derive_reductions,
    derive_segmented_reductions,
)

# A product of more terms is computed in blocks of rows, which is faster and bounds its memory.
MAX_BLOCK_TERMS = 2**21


@cache
def get_numpy_formulas() -> dict[str, Formula]:
    def call_at(x: Array, indices: Array, destination: Array) -> Array:
        destination = destination.copy()
        np.logaddexp.at(destination, indices, x)
        return destination

    return derive_reductions(np, np.logaddexp.reduce) | {
        "masked logsumexp": lambda x, is_included, axis: np.logaddexp.reduce(
            x, axis, where=is_included
        ),
        "logaddexp": np.logaddexp,
        "outer": np.logaddexp.outer,
        "reduceat": lambda x, starts, segment_ids: np.logaddexp.reduceat(x, starts),
        "at": call_at,
        "logcumsumexp": add_scan_options(np, np.logaddexp.accumulate, -math.inf),
        "cumprod": add_scan_options(np, np.cumprod, 1),
        **_bind_module(np, formulas.log1mexp, formulas.logsubexp),
    }


@cache
def get_max_shift_formulas() -> dict[str, Formula]:
    def scatter_reduce(
        ufunc: np.ufunc, initial_value: float, x: Array, segment_ids: Array, segment_count: int
    ) -> Array:
        destination = np.full(
            (segment_count, *x.shape[1:]), initial_value, np.result_type(x, initial_value)
        )
        ufunc.at(destination, segment_ids, x)
        return destination

    def call_reduceat(x: Array, starts: Array, segment_ids: Array) -> Array:
        shift = formulas.replace_nonfinite(np, np.maximum.reduceat(x.real, starts))
        return np.log(np.add.reduceat(np.exp(x - shift[segment_ids]), starts)) + shift

    compute_logsumexp = partial(formulas.logsumexp, np)
    return {
        **derive_reductions(np, compute_logsumexp),
        **derive_elementwise(partial(formulas.logaddexp, np)),
        **derive_segmented_reductions(
            np, partial(scatter_reduce, np.maximum, -math.inf), partial(scatter_reduce, np.add, 0.0)
        ),
        **_bind_module(np, formulas.softmax, formulas.log_softmax, formulas.softmax_and_sum),
        "reduceat": call_reduceat,
        "weighted logsumexp": compute_logsumexp,
        "logcumsumexp": add_scan_options(np, partial(formulas.logcumsumexp, np), -math.inf),
        "logmatmulexp": formulas.add_vector_support(partial(formulas.logmatmulexp, np)),
    }


@cache
def get_scipy_formulas() -> dict[str, Formula]:
    from scipy import special

    return derive_reductions(np, special.logsumexp) | {
        "weighted logsumexp": lambda x, b, axis: special.logsumexp(x, axis, b),
        "softmax": special.softmax,
        "log_softmax": special.log_softmax,
        "softmax_and_sum": lambda x, axis: (special.softmax(x, axis), special.logsumexp(x, axis)),
    }


@cache
def get_torch_formulas() -> dict[str, Formula]:
    import torch

    def compute_logsumexp(x: Array, axis: Any) -> Array:
        return torch.logsumexp(x, axis)

    def multiply_matrices(a: Array, b: Array) -> Array:
        if row_count := _count_rows_per_block(a, b):
            return torch.cat(
                [
                    formulas.compute_broadcast_product(compute_logsumexp, r, b)
                    for r in a.split(row_count)
                ]
            )
        return formulas.compute_broadcast_product(compute_logsumexp, a, b)

    def segment_max(x: Array, segment_ids: Array, segment_count: int) -> Array:
        indices = segment_ids if x.ndim == 1 else segment_ids[:, None].expand_as(x)
        maxima = x.new_full((segment_count, *x.shape[1:]), -math.inf)
        return maxima.scatter_reduce_(0, indices, x, "amax")

    def segment_sum(x: Array, segment_ids: Array, segment_count: int) -> Array:
        return x.new_zeros((segment_count, *x.shape[1:])).index_add_(0, segment_ids, x)

    return {
        **derive_reductions(torch, compute_logsumexp),
        **derive_elementwise(torch.logaddexp),
        **derive_segmented_reductions(torch, segment_max, segment_sum),
        **_bind_module(torch, formulas.log1mexp, formulas.logsubexp),
        "weighted logsumexp": lambda x, b, axis: compute_logsumexp(x + b.log(), axis),
        "softmax": lambda x, axis: torch.softmax(x, axis),
        "log_softmax": lambda x, axis: torch.log_softmax(x, axis),
        "softmax_and_sum": lambda x, axis: (torch.softmax(x, axis), compute_logsumexp(x, axis)),
        "logcumsumexp": add_scan_options(torch, torch.logcumsumexp, -math.inf),
        "cumprod": add_scan_options(torch, torch.cumprod, 1),
        "logsumexp_jvp": lambda x, tangent, axis: (torch.softmax(x, axis) * tangent).sum(axis),
        "logcumsumexp_jvp": lambda x, tangent, axis: torch.func.jvp(
            partial(torch.logcumsumexp, dim=axis), (x,), (tangent,)
        )[1],
        "logmatmulexp": multiply_matrices,
    }


@cache
def get_jax_formulas() -> dict[str, Formula]:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def multiply_matrices(a: Array, b: Array) -> Array:
        multiply_by_b = partial(formulas.compute_broadcast_product, jax.nn.logsumexp, b=b)
        row_count = _count_rows_per_block(a, b)
        return (
            jax.lax.map(multiply_by_b, a, batch_size=row_count) if row_count else multiply_by_b(a)
        )

    def scan_recurrence(log_a: Array, log_b: Array, axis: int) -> Array:
        steps = jnp.moveaxis(log_a, axis, 0), jnp.moveaxis(log_b, axis, 0)
        initial = jnp.full_like(steps[0][0], -math.inf)
        _, y = jax.lax.scan(lambda y, x: (jnp.logaddexp(x[0] + y, x[1]),) * 2, initial, steps)
        return jnp.moveaxis(y, 0, axis)

    def derive_jvp(function: Formula) -> Formula:
        return lambda x, tangent, axis: jax.jvp(partial(function, axis=axis), (x,), (tangent,))[1]

    return {
        "log_linear_recurrence": scan_recurrence,
        "logsumexp_jvp": derive_jvp(jax.nn.logsumexp),
        "logcumsumexp_jvp": derive_jvp(jax.lax.cumlogsumexp),
        **derive_reductions(jnp, jax.nn.logsumexp),
        **derive_elementwise(jnp.logaddexp),
        **derive_segmented_reductions(jnp, jax.ops.segment_max, jax.ops.segment_sum),
        **_bind_module(jnp, formulas.log1mexp, formulas.logsubexp, formulas.softmax_and_sum),
        "weighted logsumexp": lambda x, b, axis: jax.nn.logsumexp(x, axis, b),
        "softmax": jax.nn.softmax,
        "log_softmax": jax.nn.log_softmax,
        "logcumsumexp": add_scan_options(jnp, jax.lax.cumlogsumexp, -math.inf),
        "cumprod": add_scan_options(jnp, jax.lax.cumprod, 1),
        "logmatmulexp": multiply_matrices,
    }


def _bind_module(xp: Any, *functions: Formula) -> dict[str, Formula]:
    return {function.__name__: partial(function, xp) for function in functions}


def _count_rows_per_block(a: Array, b: Array) -> int:
    """Return how many rows of `a` to multiply at a time, or 0 to multiply them all at once."""
    if a.ndim != 2 or b.ndim != 2:
        return 0
    row_count = max(1, MAX_BLOCK_TERMS // math.prod(b.shape))
    return row_count if row_count < len(a) else 0


def _make_numpy_call(
    get_formulas: Callable[[], dict[str, Formula]], case: Case, operands: Operands
) -> Call | None:
    formula = get_formulas().get(case.operation)
    # The wrapper's overhead would be measurable in a small call.
    if operands.options.keys() == {"axis"}:
        formula = getattr(formula, "without_options", formula)
    return formula and partial(formula, *operands.arguments, **operands.options)


def _make_torch_call(case: Case, operands: Operands) -> Call | None:
    import torch

    if not (formula := get_torch_formulas().get(case.forward_operation)):
        return None
    _reject_lists_and_long_doubles(operands)
    # Tensors share the arrays' strides, except negative ones, which PyTorch does not support.
    tensors = [
        torch.from_numpy(a.copy() if min(a.strides, default=0) < 0 else a) for a in operands.arrays
    ]
    if case.is_gradient:
        *inputs, grad = tensors
        leaves = [tensor.requires_grad_() for tensor in inputs if tensor.dtype != torch.bool]
        output = formula(*inputs, **operands.options)
        return partial(torch.autograd.grad, output, leaves, grad, retain_graph=True)
    # PyTorch rejects integers, or computes them in float32.
    if operands.arrays[0].dtype.kind == "i":
        return lambda: formula(tensors[0].double(), *tensors[1:], **operands.options)
    return partial(formula, *tensors, **operands.options)


def _make_jax_call(case: Case, operands: Operands) -> Call | None:
    import jax

    if not (formula := get_jax_formulas().get(case.forward_operation)):
        return None
    _reject_lists_and_long_doubles(operands)

    def compute_forward(x: Array, *other_inputs: Array) -> Any:
        return formula(x * 1.0 if x.dtype.kind == "i" else x, *other_inputs, **operands.options)

    def compute_backward(*arrays: Array) -> list[Array]:
        *inputs, grad = arrays
        # JAX's VJP conjugates neither its input nor its output.
        gradients = jax.vjp(compute_forward, *inputs)[1](grad.conj())
        return [g.conj() for g, x in zip(gradients, inputs, strict=True) if x.dtype != bool]

    arrays = jax.block_until_ready([jax.numpy.array(array) for array in operands.arrays])
    compiled = (
        jax.jit(compute_backward if case.is_gradient else compute_forward).lower(*arrays).compile()
    )
    if isinstance(compiled.out_info, list | tuple):
        return lambda: [result.block_until_ready() for result in compiled(*arrays)]
    return lambda: compiled(*arrays).block_until_ready()


def _make_numba_call(case: Case, operands: Operands) -> Call | None:
    from .loop_baselines import FORMULAS

    call = _make_numpy_call(lambda: FORMULAS, case, operands)
    return call and (call(), call)[1]  # the first call compiles


def _make_onnx_call(case: Case, operands: Operands) -> Call | None:
    import onnxruntime
    from onnx import helper

    operator = {"softmax": "Softmax", "log_softmax": "LogSoftmax"}.get(case.operation)
    x, axis = operands.arrays[0], operands.options.get("axis")
    if not operator or x.dtype.char not in "fd" or not isinstance(axis, int):
        return None
    element_type = helper.np_dtype_to_tensor_dtype(x.dtype)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, element_type, x.shape)] for name in "xy"
    )
    graph = helper.make_graph(
        [helper.make_node(operator, ["x"], ["y"], axis=axis)], "g", inputs, outputs
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    runtime = onnxruntime.InferenceSession(model.SerializeToString())
    return partial(runtime.run, None, {"x": np.ascontiguousarray(x)})


def _reject_lists_and_long_doubles(operands: Operands) -> None:
    if operands.as_lists or operands.arrays[0].dtype.char in "gG":
        raise TypeError("lists and long double arrays are not supported")


# Each value returns a call that is ready to time, or None if the baseline lacks the operation.
BASELINES: dict[str, Callable[[Case, Operands], Call | None]] = {
    "NumPy": partial(_make_numpy_call, get_numpy_formulas),
    "max-shift": partial(_make_numpy_call, get_max_shift_formulas),
    "SciPy": partial(_make_numpy_call, get_scipy_formulas),
    "PyTorch": _make_torch_call,
    "JAX": _make_jax_call,
    "Numba": _make_numba_call,
    "ONNX": _make_onnx_call,
}
