"""A reduction over axes that are split into chunks.

An upsweep gives each chunk's aggregate, Dask's tree reduction combines them, and a downsweep
computes the outputs from the total.
"""

from functools import partial
from typing import Any

from ..._arrays.dtypes import get_compute_dtype, get_real_dtype
from ..._arrays.shapes import Array, Shape
from ..kernels import get_kernel
from .chunks import da, map_chunks, merge_small_chunks
from .tasks import KernelTasks


def reduce_chunks(tasks: KernelTasks, where: Array | None, inputs: list[Array]) -> Array:
    """Return the outputs of the downsweep, with the reduced axes kept."""
    kernel, axes = get_kernel(tasks.kernel, tasks.dtype), tasks.axes
    is_per_row = [operand.is_per_row for operand in kernel.inputs]
    step_inputs = [None if skip else x for x, skip in zip(inputs, is_per_row, strict=True)]
    aggregates = map_chunks(
        partial(tasks.run, "upsweep", None, None),
        "upsweep",
        get_real_dtype(get_compute_dtype(tasks.dtype)),
        merge_small_chunks(axes, where, *step_inputs),
        reduced_axes=axes,
        field_count=kernel.field_count,
    )
    total = da.reduction(
        aggregates,
        _get_aggregates,
        partial(_combine, tasks),
        axis=tuple(axis + 1 for axis in axes),
        keepdims=True,
        dtype=aggregates.dtype,
        name="combine",
        meta=aggregates._meta,
    )
    if not kernel.has_step_outputs:
        inputs = [x if use else None for x, use in zip(inputs, is_per_row, strict=True)]
        where = None
    downsweep = partial(_run_downsweep, tasks)
    return map_chunks(downsweep, tasks.name, tasks.dtype, [where, *inputs], aggregates=total)


def _get_aggregates(aggregates: Array, axis: Shape, keepdims: bool) -> Array:
    return aggregates


def _combine(tasks: KernelTasks, aggregates: Array, axis: Shape, keepdims: bool) -> Array:
    return tasks.combine("combine", aggregates) if aggregates.size else aggregates  # Dask's meta


def _run_downsweep(tasks: KernelTasks, where: Array | None, *inputs_and_total: Array) -> Any:
    *inputs, total = inputs_and_total
    return tasks.run("downsweep", total, None, where, *inputs)
