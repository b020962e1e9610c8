"""The functions of npy_logspace on PyTorch's tensors, with derivatives of any order.

They follow PyTorch's rules for arguments and dtypes. They work in reverse and forward mode, and
under `torch.func`, `torch.compile`, `torch.export` and `torch.jit.trace`.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._adapters.torch import fast_path as _fast_path
from ._adapters.torch.checks import check_tensor as _check_tensor
from ._adapters.torch.registration import call_function as _call_function

__all__ = [
    "cumprod",
    "hmm_log_likelihood",
    "log1mexp",
    "log_linear_recurrence",
    "log_softmax",
    "logaddexp",
    "logcumsumexp",
    "logmatmulexp",
    "logsubexp",
    "logsumexp",
    "softmax",
]


def logaddexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """``log(exp(input) + exp(other))``, as `torch.logaddexp`.

    Parameters
    ----------
    input, other : Tensor
        Real or complex logarithms, which broadcast together.
    out : Tensor, optional
        A tensor to copy the result to.

    Examples
    --------
    >>> import torch
    >>> ls.torch.logaddexp(torch.tensor([0.0, -torch.inf]), torch.tensor(0.0))
    tensor([0.6931, 0.0000])
    """
    return _call_pair("logaddexp", input, other, out)


def logsubexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """``log(exp(input) - exp(other))``, with the parameters of `logaddexp`, for real values.

    Examples
    --------
    >>> import torch
    >>> ls.torch.logsubexp(torch.tensor([1000.0, 999.0]), torch.tensor(999.0))
    tensor([999.5413,     -inf])
    """
    return _call_pair("logsubexp", input, other, out)


def log1mexp(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """``log(1 - exp(input))``, for real values of at most 0.

    Examples
    --------
    >>> import torch
    >>> ls.torch.log1mexp(torch.tensor([-1e-20, -40.0]))
    tensor([-4.6052e+01, -4.2484e-18])
    """
    return _copy_to_out(_call_function("log1mexp", _check_tensor("input", input), input), out)


def logsumexp(
    input: Tensor,
    dim: int | Sequence[int],
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    where: Tensor | None = None,
    groups: Tensor | Sequence[int] | None = None,
    num_groups: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """``log(sum(exp(input), dim))``, as `torch.logsumexp`.

    Parameters
    ----------
    input : Tensor
        Real or complex logarithms of the terms.
    dim : int or sequence of ints
        The dimensions to reduce. An empty sequence means all.
    keepdim : bool, optional
        Keep those dimensions, with length 1.
    dtype : torch.dtype, optional
        The floating dtype to convert `input` to first. float16 and bfloat16 are
        converted to float32 as they are read, with no copy.
    where : Tensor of bool, optional
        The terms to include, which broadcasts to `input`.
    groups : Tensor or sequence of ints, optional
        A non-negative label, in any order, for each index along the one `dim`.
        Each group is reduced separately, and `dim` gets length `num_groups`.
    num_groups : int, optional
        The number of groups; by default the largest label plus one.
    out : Tensor, optional
        A tensor to copy the result to.

    Examples
    --------
    >>> import torch
    >>> ls.torch.logsumexp(torch.tensor([[1000.0, 1000.0]]), dim=1)
    tensor([1000.6932])
    >>> ls.torch.logsumexp(torch.tensor([0.0, 5.0, 0.0]), 0, groups=[2, 0, 2])
    tensor([5.0000,   -inf, 0.6931])
    """
    return _call_reduction("logsumexp", input, dim, keepdim, dtype, where, groups, num_groups, out)


def softmax(
    input: Tensor,
    dim: int | Sequence[int],
    dtype: torch.dtype | None = None,
    *,
    where: Tensor | None = None,
    groups: Tensor | Sequence[int] | None = None,
    num_groups: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """``exp(input) / sum(exp(input), dim)``, as `torch.softmax`.

    Parameters
    ----------
    input, dim, dtype, where, groups, num_groups, out
        As for `logsumexp`. Each group is normalized separately, and its label
        may be of any size. Terms that `where` excludes get 0.

    Examples
    --------
    >>> import torch
    >>> ls.torch.softmax(torch.zeros(3), 0, groups=[7, 900, 7])
    tensor([0.5000, 1.0000, 0.5000])
    """
    return _call_reduction("softmax", input, dim, True, dtype, where, groups, num_groups, out)


def log_softmax(
    input: Tensor,
    dim: int | Sequence[int],
    dtype: torch.dtype | None = None,
    *,
    where: Tensor | None = None,
    groups: Tensor | Sequence[int] | None = None,
    num_groups: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """``input - logsumexp(input, dim)``, as `torch.log_softmax`.

    Parameters
    ----------
    input, dim, dtype, where, groups, num_groups, out
        As for `softmax`. Terms that `where` excludes get -inf.

    Examples
    --------
    >>> import torch
    >>> ls.torch.log_softmax(torch.tensor([0.0, -45.0]), 0)
    tensor([-2.8625e-20, -4.5000e+01])
    """
    return _call_reduction("log_softmax", input, dim, True, dtype, where, groups, num_groups, out)


def logcumsumexp(
    input: Tensor,
    dim: int,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: torch.dtype | None = None,
    groups: Tensor | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """``log(cumsum(exp(input), dim))``, as `torch.logcumsumexp`.

    Parameters
    ----------
    input : Tensor
        Real or complex logarithms of the terms.
    dim : int
        The dimension to scan along.
    reverse : bool, optional
        Scan from the last term to the first.
    exclusive : bool, optional
        Exclude each step's own term, so that the scan starts at -inf.
    dtype : torch.dtype, optional
        The floating dtype to convert `input` to first.
    groups : Tensor or sequence of ints, optional
        A non-negative label of any size for each index along `dim`. Each group
        is scanned separately, in index order.
    out : Tensor, optional
        A tensor to copy the result to.

    Examples
    --------
    >>> import torch
    >>> x = torch.zeros(2, requires_grad=True)
    >>> ls.torch.logcumsumexp(x, 0, reverse=True).sum().backward()
    >>> x.grad
    tensor([0.5000, 1.5000])
    """
    return _call_scan("logcumsumexp", input, dim, reverse, exclusive, dtype, groups, out)


def cumprod(
    input: Tensor,
    dim: int,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: torch.dtype | None = None,
    groups: Tensor | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Running product, as `torch.cumprod`, with derivatives for any number of zeros.

    Parameters
    ----------
    input, dim, reverse, exclusive, groups, out
        As for `logcumsumexp`. An exclusive product starts at 1.
    dtype : torch.dtype, optional
        The dtype to convert `input` to first. By default that is the dtype of
        `out`, or else int64 for integers. With `groups` it must be floating.

    Examples
    --------
    >>> import torch
    >>> ls.torch.cumprod(torch.tensor([2.0, 3.0, 4.0]), 0, exclusive=True)
    tensor([1., 2., 6.])
    """
    if dtype is None and isinstance(out, Tensor):
        dtype = out.dtype
    return _call_scan("cumprod", input, dim, reverse, exclusive, dtype, groups, out)


def log_linear_recurrence(
    log_a: Tensor,
    log_b: Tensor,
    dim: int,
    *,
    initial: Tensor | float = -math.inf,
    reverse: bool = False,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The recurrence ``h = a h + b`` in logarithms.

    That is, ``y[t] = logaddexp(log_a[t] + y[t-1], log_b[t])``.

    Parameters
    ----------
    log_a, log_b : Tensor
        Real logarithms of the factors and the terms, which broadcast together.
        A `log_a` of -inf resets the state.
    initial : Tensor or float, optional
        ``y[-1]``. It broadcasts to the shape of the result without `dim`.
    dim, reverse, dtype, out
        As for `logcumsumexp`.

    Examples
    --------
    >>> import torch
    >>> ls.torch.log_linear_recurrence(torch.tensor(0.5).log(), torch.zeros(3), 0).exp()
    tensor([1.0000, 1.5000, 1.7500])
    """
    is_builtin = _check_tensor("log_a", log_a) & _check_tensor("log_b", log_b)
    is_default = isinstance(initial, float) and initial == -math.inf
    state = None if is_default else _convert_number("initial", initial, log_b)
    _check_dtype(dtype)
    arguments = log_a, log_b, _parse_integer("dim", dim), state, bool(reverse), dtype
    return _copy_to_out(_call_function("log_linear_recurrence", is_builtin, *arguments), out)


def logmatmulexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Matrix product in log space, ``log(exp(input) @ exp(other))``, on any range of values.

    Parameters
    ----------
    input, other : Tensor
        Real logarithms, with the shape rules of `torch.matmul`.
    out : Tensor, optional
        A tensor to copy the result to.

    Examples
    --------
    >>> import torch
    >>> ls.torch.logmatmulexp(torch.tensor([[0.0, -200.0]]), torch.tensor([-200.0, 0.0]))
    tensor([-199.3069])
    """
    return _call_pair("logmatmulexp", input, other, out)


def hmm_log_likelihood(
    log_emission: Tensor,
    log_transition: Tensor,
    log_initial: Tensor | float = 0.0,
    log_final: Tensor | float = 0.0,
    *,
    lengths: Tensor | Sequence[int] | int | None = None,
) -> Tensor:
    """Log likelihood of a hidden Markov model, or log partition function of a linear-chain CRF.

    The parameters are those of `npy_logspace.hmm_log_likelihood`. It runs on the CPU, and has
    first derivatives only, with respect to all four inputs.

    Examples
    --------
    >>> import torch
    >>> log_emission = torch.tensor([[1.0, 1.0], [1.0, 3.0]]).log().requires_grad_()
    >>> ls.torch.hmm_log_likelihood(log_emission, torch.eye(2).log()).backward()
    >>> log_emission.grad
    tensor([[0.2500, 0.7500],
            [0.2500, 0.7500]])
    """
    is_builtin = _check_tensor("log_emission", log_emission)
    is_builtin &= _check_tensor("log_transition", log_transition)
    result: Tensor = _call_function(
        "hmm_log_likelihood",
        is_builtin,
        log_emission,
        log_transition,
        _convert_number("log_initial", log_initial, log_emission),
        _convert_number("log_final", log_final, log_emission),
        _convert_to_tensor("lengths", lengths),
    )
    return result


def _call_pair(name: str, input: Tensor, other: Tensor, out: Tensor | None) -> Tensor:
    is_default = out is None and name != "logmatmulexp"
    if is_default and (y := _fast_path.try_elementwise(name, input, other)) is not None:
        return y
    is_builtin = _check_tensor("input", input) & _check_tensor("other", other)
    return _copy_to_out(_call_function(name, is_builtin, input, other), out)


def _call_reduction(
    name: str,
    input: Tensor,
    dim: Any,
    keepdim: bool,
    dtype: torch.dtype | None,
    where: Any,
    groups: Any,
    num_groups: Any,
    out: Tensor | None,
) -> Tensor:
    if dtype is where is groups is num_groups is out is None:
        y = _fast_path.try_along_dim(name, input, dim, keepdim, False, False)
        if y is not None:
            return y
    is_builtin = _check_tensor("input", input)
    dims = _parse_dims(dim)
    _check_dtype(dtype)
    where, groups = _convert_to_tensor("where", where), _convert_to_tensor("groups", groups)
    if num_groups is not None and not isinstance(num_groups, torch.SymInt):
        num_groups = _parse_integer("num_groups", num_groups)
    options = dims, bool(keepdim), dtype, where, groups, num_groups
    return _copy_to_out(_call_function(name, is_builtin, input, *options), out)


def _call_scan(
    name: str,
    input: Tensor,
    dim: Any,
    reverse: bool,
    exclusive: bool,
    dtype: torch.dtype | None,
    groups: Any,
    out: Tensor | None,
) -> Tensor:
    if dtype is groups is out is None:
        y = _fast_path.try_along_dim(name, input, dim, True, reverse, exclusive)
        if y is not None:
            return y
    is_builtin, groups = _check_tensor("input", input), _convert_to_tensor("groups", groups)
    _check_dtype(dtype)
    options = _parse_integer("dim", dim), bool(reverse), bool(exclusive), dtype, groups
    return _copy_to_out(_call_function(name, is_builtin, input, *options), out)


def _parse_integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"`{name}` must be an integer, not {value!r}")
    return value if isinstance(value, int) else int(value)  # a dynamic size stays dynamic


def _check_dtype(dtype: Any) -> None:
    if dtype is not None and not isinstance(dtype, torch.dtype):
        raise TypeError(f"`dtype` must be a torch.dtype, not {dtype!r}")


def _parse_dims(dim: Any) -> list[int]:
    return [_parse_integer("dim", item) for item in (dim if isinstance(dim, Sequence) else [dim])]


def _convert_to_tensor(name: str, value: Any) -> Tensor | None:
    if value is None:
        return None
    tensor = value if isinstance(value, Tensor) else torch.tensor(value)
    _check_tensor(name, tensor)
    return tensor


def _convert_number(name: str, value: Any, model: Tensor) -> Any:
    if isinstance(value, numbers.Real):
        return model.new_full((), float(value), dtype=torch.float64)
    _check_tensor(name, value)
    return value


def _copy_to_out(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    _check_tensor("out", out)
    if torch.is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise RuntimeError("`out` cannot be used with tensors that require a gradient")
    if not torch.can_cast(result.dtype, out.dtype):
        raise RuntimeError(f"`out` has dtype {out.dtype}, which cannot hold {result.dtype}")
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
