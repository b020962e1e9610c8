"""The public functions in terms of primitives, with the parameters of their operators.

All that depends on a tensor's shape or dtype happens here, inside the operator, so a traced graph
stays correct for other inputs.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from ..._arrays.groups import ADVICE
from ..._arrays.shapes import can_broadcast
from ..._functions import hmm, products
from .autograd import apply_primitive
from .execution import COMPUTE_DTYPES, widen
from .primitives import Options

_NO_OPTIONS = Options()
_WIDE_DTYPES = frozenset([torch.float32, torch.float64, torch.complex64, torch.complex128])


def compute_pair(name: str, input: Tensor, other: Tensor) -> Any:
    dtype = input.dtype
    if dtype is not other.dtype or dtype not in _WIDE_DTYPES:
        dtype = _get_floating_dtype(torch.result_type(input, other))
        input, other = input.to(dtype), other.to(dtype)
    if name == "logsubexp":
        _check_real(name, dtype)
    if input.shape == other.shape and input.ndim:
        return apply_primitive(name, _NO_OPTIONS, input, other)
    return apply_primitive(name, _NO_OPTIONS, *_broadcast(input, other)).to(dtype)


def compute_log1mexp(name: str, input: Tensor) -> Any:
    _check_real(name, input.dtype)
    return apply_primitive(name, _NO_OPTIONS, _convert_dtype(input, None))


def compute_reduction(
    name: str,
    input: Tensor,
    dim: Sequence[int],
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    where: Tensor | None = None,
    groups: Tensor | None = None,
    num_groups: int | None = None,
) -> Any:
    """logsumexp, or softmax or log_softmax, on which `keepdim` has no effect."""
    if not (ndim := input.ndim):
        y = compute_reduction(name, input[None], dim, True, dtype, where, groups, num_groups)
        return y[0] if groups is None else y
    dims = (_normalize_dim(dim[0], ndim),) if len(dim) == 1 else _normalize_dims(dim, ndim)
    should_widen = False
    if dtype is not None or input.dtype not in _WIDE_DTYPES:
        dtype = dtype or _get_autocast_dtype(name, input)
        should_widen = dtype == torch.float32 == COMPUTE_DTYPES.get(input.dtype)
        input = input if should_widen else _convert_dtype(input, dtype)
    if where is not None:
        where = _expand_where(where, input)
    if groups is not None or num_groups is not None:
        groups, keepdim = _convert_groups(groups, num_groups, input, dims), True
        if num_groups is None and name == "logsumexp":
            num_groups = groups.max().clamp(min=-1).item() + 1 if groups.shape[0] else 0  # type: ignore[assignment]
    options = Options(dims, keepdim, False, False, should_widen, where, groups, num_groups)
    return apply_primitive(name, options, input)


def compute_scan(
    name: str,
    input: Tensor,
    dim: int,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: torch.dtype | None = None,
    groups: Tensor | None = None,
) -> Any:
    """logcumsumexp or cumprod."""
    if not (ndim := input.ndim):
        return compute_scan(name, input[None], dim, reverse, exclusive, dtype, groups)[0]
    dims = (_normalize_dim(dim, ndim),)
    if dtype is not None or input.dtype not in _WIDE_DTYPES:
        if name == "cumprod" and not _is_floating(dtype or input.dtype):
            if groups is not None:
                raise TypeError("cumprod with `groups` needs a floating `input` or `dtype`")
            return _multiply_integers(input.to(dtype or torch.int64), dim, reverse, exclusive)
        input = _convert_dtype(input, dtype or _get_autocast_dtype(name, input))
    if groups is not None:
        groups = _convert_groups(groups, None, input, dims)
    return apply_primitive(
        name, Options(dims, True, reverse, exclusive, False, None, groups), input
    )


def compute_recurrence(
    name: str,
    log_a: Tensor,
    log_b: Tensor,
    dim: int,
    initial: Tensor | None = None,
    reverse: bool = False,
    dtype: torch.dtype | None = None,
) -> Any:
    dtype = _promote_real(
        name, (log_a, log_b) if initial is None else (log_a, log_b, initial), dtype
    )
    log_a, log_b = _convert_dtype(log_a, dtype), _convert_dtype(log_b, dtype)
    if log_a.shape != log_b.shape or initial is not None:
        log_a, log_b = _broadcast(log_a, log_b)
    if not log_a.ndim:
        return compute_recurrence(name, log_a[None], log_b[None], dim, initial, reverse, dtype)[0]
    dim = _normalize_dim(dim, log_a.ndim)
    options = Options((dim,), True, reverse)
    if initial is None:
        return _convert_dtype(apply_primitive(name, options, log_a, log_b), dtype)

    row_shape = (*log_b.shape[:dim], *log_b.shape[dim + 1 :])
    _check_broadcast("initial", initial, row_shape, "the result without `dim`")
    # `initial` is the `log_b` of a step before the first.
    initial = initial.to(log_b.device, log_b.dtype).expand(row_shape).unsqueeze(dim)
    pairs = (torch.zeros_like(initial), log_a), (initial, log_b)
    y = apply_primitive(name, options, *(torch.cat(x[::-1] if reverse else x, dim) for x in pairs))
    return y.narrow(dim, int(not reverse), log_b.shape[dim]).to(dtype).contiguous()


def compute_product(name: str, input: Tensor, other: Tensor) -> Any:
    dtype = _promote_real(name, (input, other))
    try:
        shape = products.get_product_shape(tuple(input.shape), tuple(other.shape))
    except ValueError as error:
        raise RuntimeError(str(error).replace("`a`", "`input`").replace("`b`", "`other`")) from None
    a, b = _convert_dtype(input, dtype), _convert_dtype(other, dtype)
    if a.ndim == b.ndim > 1:
        return apply_primitive(name, _NO_OPTIONS, a, b)
    b = b if b.ndim > 1 else b[:, None]
    if b.ndim == 2:  # one product, so that the gradient of `b` is not a stack
        a = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
    ndim = max(a.ndim, b.ndim)
    y = apply_primitive(name, _NO_OPTIONS, _prepend_dims(a, ndim), _prepend_dims(b, ndim))
    return y.reshape(shape)


def compute_likelihood(
    name: str,
    log_emission: Tensor,
    log_transition: Tensor,
    log_initial: Tensor,
    log_final: Tensor,
    lengths: Tensor | None = None,
) -> Any:
    inputs = log_emission, log_transition, log_initial, log_final
    if log_emission.is_cuda:
        raise TypeError(f"{name} runs on the CPU only, but `log_emission` is on CUDA")
    dtype = _promote_real(name, inputs)
    hmm.check_shapes(*(tuple(x.shape) for x in inputs))
    if lengths is None:
        lengths = torch.full((), log_emission.shape[-2], device=log_emission.device)
    elif _is_floating(lengths.dtype) or lengths.dtype == torch.bool:
        raise TypeError(f"`lengths` must hold integers, but its dtype is {lengths.dtype}")
    _check_broadcast("lengths", lengths, log_emission.shape[:-2], "the batch of `log_emission`")
    ndim, compute_dtype = log_emission.ndim, COMPUTE_DTYPES.get(dtype, dtype)
    ndims = ndim, ndim + 1, ndim - 1, ndim - 1
    operands = map(_prepend_dims, (_convert_dtype(x, compute_dtype) for x in inputs), ndims)
    y = apply_primitive(name, _NO_OPTIONS, *operands, _prepend_dims(lengths.long(), ndim - 2))
    return y.to(dtype)


def _normalize_dim(dim: int, ndim: int) -> int:
    if not -ndim <= dim < ndim:
        raise IndexError(f"`dim` is {dim}, but must be in the range [{-ndim}, {ndim - 1}]")
    return dim % ndim


def _normalize_dims(dim: Sequence[int], ndim: int) -> tuple[int, ...]:
    dims = sorted({_normalize_dim(item, ndim) for item in dim or range(ndim)})
    if len(dims) < len(dim):
        raise RuntimeError(f"`dim` is {tuple(dim)}, which names a dimension more than once")
    return tuple(dims)


def _prepend_dims(x: Tensor, ndim: int) -> Tensor:
    return x[(None,) * (ndim - x.ndim)] if x.ndim < ndim else x


def _broadcast(x1: Tensor, x2: Tensor) -> Any:
    """A narrow dtype is widened, so that a gradient is summed before it is rounded."""
    if not x2.ndim and x2.is_cpu:  # a scalar on the CPU may join a tensor on any device
        x2 = x2.to(x1.device)
    elif not x1.ndim and x1.is_cpu:
        x1 = x1.to(x2.device)
    return torch.broadcast_tensors(widen(x1), widen(x2))  # type: ignore[no-untyped-call]


def _check_broadcast(name: str, x: Tensor, shape: Sequence[int], description: str) -> None:
    if not can_broadcast(tuple(x.shape), tuple(shape)):
        raise ValueError(
            f"`{name}` has shape {tuple(x.shape)}, which does not broadcast to {tuple(shape)}, "
            f"the shape of {description}"
        )


def _expand_where(where: Tensor, input: Tensor) -> Tensor:
    if where.dtype != torch.bool:
        raise TypeError(f"`where` must be boolean, but its dtype is {where.dtype}")
    _check_broadcast("where", where, input.shape, "`input`")
    return where.to(input.device).expand(input.shape)


def _convert_groups(
    groups: Tensor | None, num_groups: int | None, input: Tensor, dims: tuple[int, ...]
) -> Tensor:
    """Check all but the values of the labels, which a fake tensor does not have."""
    if groups is None:
        raise ValueError(f"`num_groups` is {num_groups}, but `groups` is not given")
    if num_groups is not None and num_groups < 0:
        raise ValueError(f"`num_groups` must not be negative, but is {num_groups}")
    if len(dims) != 1:
        raise ValueError(
            f"`groups` needs a single `dim`, but the call covers the dimensions {dims}"
        )
    if (_is_floating(groups.dtype) or groups.dtype == torch.bool) and groups.numel():
        raise TypeError(f"`groups` must hold integers, but its dtype is {groups.dtype}; {ADVICE}")
    if groups.shape != (input.shape[dims[0]],):
        raise ValueError(
            f"`groups` has shape {tuple(groups.shape)}, but needs one label for each of the "
            f"{input.shape[dims[0]]} indices along `dim`; {ADVICE}"
        )
    return groups.to(input.device, torch.int64)


def _is_floating(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def _get_floating_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype in _WIDE_DTYPES or dtype in COMPUTE_DTYPES:
        return dtype
    if _is_floating(dtype):
        raise TypeError(f"npy_logspace.torch does not support the dtype {dtype}")
    return torch.get_default_dtype()


def _convert_dtype(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    """Convert to `dtype`, which must be floating. By default only integers are converted."""
    if dtype is None:
        dtype = _get_floating_dtype(x.dtype)
    elif dtype != _get_floating_dtype(dtype):
        raise TypeError(f"`dtype` must be a floating dtype, not {dtype}")
    elif x.is_complex() and not dtype.is_complex:
        raise TypeError(f"`dtype` is {dtype}, which cannot hold a {x.dtype} result")
    return x if x.dtype == dtype else x.to(dtype)


def _check_real(name: str, dtype: torch.dtype) -> None:
    if dtype.is_complex:
        raise TypeError(f"{name} is real only, but an argument has dtype {dtype}")


def _promote_real(
    name: str, tensors: Sequence[Tensor], dtype: torch.dtype | None = None
) -> torch.dtype:
    """Return `dtype`, or by default the common floating dtype, which a scalar does not widen."""
    for x in tensors:
        _check_real(name, x.dtype)
    if dtype is None:
        dtypes = {x.dtype for x in tensors if x.ndim} or {x.dtype for x in tensors[:2]}
        return _get_floating_dtype(reduce(torch.promote_types, dtypes))
    _check_real(name, dtype)
    return dtype


def _get_autocast_dtype(name: str, input: Tensor) -> torch.dtype | None:
    """PyTorch's own operators autocast to float32 only on CUDA, and logcumsumexp never does."""
    is_eligible = input.dtype in (torch.float16, torch.bfloat16) and name != "logcumsumexp"
    is_enabled = is_eligible and input.is_cuda and torch.is_autocast_enabled("cuda")
    return torch.float32 if is_enabled else None


def _multiply_integers(x: Tensor, dim: int, reverse: bool, exclusive: bool) -> Tensor:
    """An exact cumprod, as PyTorch's is, where the kernel would need a floating dtype."""
    x = x.flip(dim) if reverse else x
    if exclusive and x.shape[dim]:
        x = torch.cat(
            [torch.ones_like(x.narrow(dim, 0, 1)), x.narrow(dim, 0, x.shape[dim] - 1)], dim
        )
    y = x.cumprod(dim, dtype=x.dtype)
    return y.flip(dim) if reverse else y


_PAIR = "Tensor input, Tensor other"
_REDUCTION = (
    "Tensor input, int[] dim, bool keepdim=False, ScalarType? dtype=None, Tensor? where=None, "
    "Tensor? groups=None, SymInt? num_groups=None"
)
_SCAN = (
    "Tensor input, int dim, bool reverse=False, bool exclusive=False, ScalarType? dtype=None, "
    "Tensor? groups=None"
)
_RECURRENCE = (
    "Tensor log_a, Tensor log_b, int dim, Tensor? initial=None, bool reverse=False, "
    "ScalarType? dtype=None"
)
_MODEL = (
    "Tensor log_emission, Tensor log_transition, Tensor log_initial, Tensor log_final, "
    "Tensor? lengths=None"
)

FUNCTIONS: dict[str, tuple[Any, str]] = {
    "logaddexp": (compute_pair, _PAIR),
    "logsubexp": (compute_pair, _PAIR),
    "log1mexp": (compute_log1mexp, "Tensor input"),
    "logsumexp": (compute_reduction, _REDUCTION),
    "softmax": (compute_reduction, _REDUCTION),
    "log_softmax": (compute_reduction, _REDUCTION),
    "logcumsumexp": (compute_scan, _SCAN),
    "cumprod": (compute_scan, _SCAN),
    "log_linear_recurrence": (compute_recurrence, _RECURRENCE),
    "logmatmulexp": (compute_product, _PAIR),
    "hmm_log_likelihood": (compute_likelihood, _MODEL),
}
"""Each function's implementation, which takes its name first, and its operator's parameters."""
