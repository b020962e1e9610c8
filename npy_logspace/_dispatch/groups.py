"""From the arguments `groups` and `num_groups` to `Groups`."""

import operator
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.containers import get_library
from .._arrays.dtypes import INTP, DType
from .._arrays.groups import ADVICE, Groups, check_labels
from .._arrays.shapes import Array, Shape, expand_to_ndim, slice_axis
from .._backends import NUMPY, Backend, find_libraries, get_backend
from .._backends.kernels import get_kernel
from .._backends.numpy.groups import find_sorted_groups

if TYPE_CHECKING:
    from .generic import KernelCall

_MAX_GROUP_COUNT = sys.maxsize >> 8  # the size in bytes of the aggregates must not overflow


def convert_groups(
    call: "KernelCall", axes: Shape, num_groups: Any, has_values: bool, is_included: Array | None
) -> Groups:
    """Check `call.groups`. The check of a Dask array's values is part of the task graph."""
    if call.groups is None:
        raise ValueError(f"`num_groups` is {num_groups!r}, but `groups` is not given")
    if len(axes) != 1:
        raise ValueError(
            f"`groups` needs a single `axis`, but the terms have shape {call.shape} "
            f"and the call covers the axes {axes}"
        )
    num_groups = None if num_groups is None else _parse_group_count(num_groups)
    backend = call.backend
    if backend.is_lazy and get_library(call.groups) != "dask":
        backend = get_backend(find_libraries([call.groups]))
    labels = _convert_labels(backend, call.groups, call.shape[axes[0]])
    if call.backend is NUMPY and (groups := find_sorted_groups(labels, num_groups, has_values)):
        return groups
    if is_included is not None:
        is_included = _find_included_steps(is_included, call.shape, axes[0])

    count = None
    if call.backend.is_lazy and (backend.is_lazy or is_included is not None):
        if has_values and num_groups is None:  # the shape of the result depends on it
            count = max(int(labels.max()) + 1, 0) if labels.size else 0
        labels = call.backend.map_aligned(
            partial(_check_chunk, num_groups), INTP, labels, is_included
        )
    elif backend is NUMPY or has_values or num_groups is not None:  # a GPU has to synchronize
        labels, count = check_labels(labels, num_groups, is_included)
    if has_values:
        count = count if num_groups is None else num_groups
        if count is not None and count > _MAX_GROUP_COUNT:
            raise ValueError(f"the result would have {count} groups, which is too many; {ADVICE}")
    if get_library(labels) != "dask":
        labels = backend.xp.ascontiguousarray(backend.cast(labels, INTP))
    return Groups(labels, count, has_values)


def _parse_group_count(num_groups: Any) -> int:
    if type(num_groups) is bool or not hasattr(num_groups, "__index__"):
        raise TypeError(f"`num_groups` must be an integer, not {num_groups!r}")
    if (count := operator.index(num_groups)) < 0:
        raise ValueError(f"`num_groups` must not be negative, but is {count}")
    return count


def _convert_labels(backend: Backend, groups: Any, length: int) -> Array:
    if isinstance(groups, str):
        raise TypeError(f"`groups` is the name {groups!r}, but no operand is an xarray object")
    try:
        labels, mask = backend.convert(groups, "groups")
    except TypeError as error:
        raise TypeError(f"{error}; {ADVICE}") from None
    if labels.dtype.kind not in "iu" and labels.size:
        raise TypeError(f"`groups` must hold integers, but its dtype is {labels.dtype}; {ADVICE}")
    if labels.shape != (length,):
        raise ValueError(
            f"`groups` has shape {labels.shape}, but needs one label for each of the {length} "
            f"indices along `axis`; {ADVICE}"
        )
    if mask is not None and (backend.is_lazy or mask.any()):
        raise TypeError("`groups` has masked labels; fill them, and exclude their terms by `where`")
    is_usable = labels.dtype.isnative and labels.size
    return labels if is_usable else labels.astype(labels.dtype.type if labels.size else INTP)


def _find_included_steps(is_included: Array, shape: Shape, axis: int) -> Array:
    """Return whether any term is included, at each index along `axis`."""
    other_axes = tuple(other for other in range(len(shape)) if other != axis)
    is_included = expand_to_ndim(is_included, len(shape))
    return is_included.any(other_axes) if other_axes else is_included


def _check_chunk(num_groups: int | None, labels: Array, is_included: Array | None) -> Array:
    return check_labels(labels, num_groups, is_included)[0].astype(INTP, order="C")


def run_without_groups(
    backend: Backend, groups: Groups, kernel: str, dtype: DType, operands: Any, *options: Any
) -> tuple[Array, ...]:
    """`run_groups` where every label was negative: run one group of excluded terms, and drop it."""
    declaration, zero = get_kernel(kernel), backend.cast(np.zeros((), float), dtype)
    operands = tuple(
        None if operand.is_output else zero if operand.is_per_row else x
        for operand, x in zip(declaration.operands, operands, strict=False)
    )
    results = backend.run_groups(groups._replace(count=1), kernel, dtype, operands, *options)
    return tuple(
        slice_axis(y, options[0][0], slice(0)) if output.is_per_row else y
        for output, y in zip(declaration.outputs, results, strict=False)
    )
