"""Grouped calls on a GPU. A stable sort puts the steps in order of their labels."""

from typing import Any

import cupy

from ..._arrays.dtypes import DType, get_compute_dtype
from ..._arrays.groups import Groups
from ..._arrays.shapes import Array, Shape
from ..kernels import get_kernel
from .launch import broadcast_shapes, run_kernel


def run_groups(
    groups: Groups,
    kernel: str,
    dtype: DType,
    operands: Any,
    axes: Shape,
    where: Array | None,
    keepdims: bool,
    reverse: bool,
    *options: Any,
) -> tuple[Array, ...]:
    order = cupy.argsort(groups.labels)
    order = order[::-1].copy() if reverse else order
    segments = groups.labels[order], order
    return run_segments(segments, groups.count, kernel, dtype, operands, axes, where, *options[:1])


def run_segments(
    segments: tuple[Array, Array],
    count: int | None,
    kernel: str,
    dtype: DType,
    operands: Any,
    axes: Shape,
    where: Array | None = None,
    exclusive: bool = False,
) -> tuple[Array, ...]:
    """Run a kernel on `count` segments, given the label and the step of each position."""
    operands, (axis,) = list(operands), axes
    declared = get_kernel(kernel).operands[: len(operands)]
    is_step_input = [not (x.is_output or x.is_per_row) for x in declared]
    shape = broadcast_shapes(
        [x.shape for x, use in zip(operands, is_step_input, strict=True) if use]
    )
    if any(x.role == "row_output" for x in declared):
        _initialize_row_outputs(kernel, dtype, operands, shape, axis, count)
    if segments[0].size:
        options = where, True, False, exclusive
        return run_kernel(kernel, dtype, tuple(operands), axes, *options, segments=segments)
    outputs = operands[len(get_kernel(kernel).inputs) :]
    return tuple(cupy.empty(shape, dtype) if y is None else y for y in outputs)


def _initialize_row_outputs(
    kernel: str, dtype: DType, operands: list[Any], shape: Shape, axis: int, count: int | None
) -> None:
    """The driver writes nothing for an empty group, so every group starts with that result."""
    declared, zeros = (
        get_kernel(kernel).operands[: len(operands)],
        cupy.zeros(1, get_compute_dtype(dtype)),
    )
    empty_row = tuple(
        None if x.is_output else zeros if x.is_per_row else zeros[:0] for x in declared
    )
    for index, y in enumerate(
        run_kernel(kernel, dtype, empty_row, (0,)), len(get_kernel(kernel).inputs)
    ):
        if declared[index].is_per_row:
            if operands[index] is None:
                operands[index] = cupy.empty((*shape[:axis], count, *shape[axis + 1 :]), dtype)
            operands[index][...] = y
