"""Grouped calls on Dask arrays: the sweeps of an ungrouped call, with tables of aggregates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._arrays.groups import Groups
from ..._arrays.shapes import Array, expand_to_ndim, slice_axis
from .. import NUMPY
from ..kernels import get_kernel, get_parallel_kernel
from .chunks import (
    align_chunks,
    get_chunk_backend,
    get_chunks,
    merge_chunks,
    select_output,
    to_dask,
)
from .graphs import AddTask, Key, build_scan
from .group_tables import Monoid, Table, build_tree, merge_tables, scan_tables
from .tasks import KernelTasks


def build_grouped_outputs(
    tasks: KernelTasks, groups: Groups, where: Array | None, inputs: Sequence[Array]
) -> tuple[Array, ...]:
    """The keys of a chunk are those of its labels, of `where` and of the kernel's inputs."""
    kernel, (axis,) = get_kernel(tasks.kernel), tasks.axes
    ndim = max(x.ndim for x in inputs)
    labels = to_dask(groups.labels)[(slice(None),) + (None,) * (ndim - 1 - axis)]
    is_per_row = [False, False, *(operand.is_per_row for operand in kernel.inputs)]
    operands: list[Any] = [
        x if x is None else expand_to_ndim(to_dask(x), ndim) for x in (labels, where, *inputs)
    ]
    aligned = align_chunks(
        *(
            slice_axis(x, axis, slice(1)) if is_row else x
            for x, is_row in zip(operands, is_per_row, strict=True)
        )
    )
    if tasks.is_on_gpu or (0,) in get_chunks(aligned):  # a GPU has no stages for groups
        aligned = merge_chunks(tasks.axes, *aligned)
    chunks = get_chunks(aligned)
    for index in np.flatnonzero(is_per_row):
        sizes = aligned[index].chunks
        aligned[index] = operands[index].rechunk((*sizes[:axis], -1, *sizes[axis + 1 :]))

    outputs, results = kernel.outputs[: tasks.output_count], []
    for is_row in (False, True):
        indices = [index for index, x in enumerate(outputs) if x.is_per_row == is_row]
        if indices:
            build_row = partial(_build_totals if is_row else _build_steps, groups[1:])
            y = build_scan(build_row, tasks, aligned, chunks, groups.count if is_row else None)
            results += [select_output(y, index, ()) if len(outputs) > 1 else y for index in indices]
    return tuple(results)


def _build_totals(
    options: Any, tasks: KernelTasks, add_task: AddTask, chunks: list[list[Key]]
) -> list[Key]:
    if len(chunks) == 1:
        return [add_task("whole", partial(_run_whole, options, tasks), *chunks[0])]
    numbered = [[add_task("number", _number_labels, labels), *others] for labels, *others in chunks]
    tables = [
        add_task("upsweep", partial(_run_stage, tasks, "upsweep"), None, None, *x) for x in numbered
    ]
    total, _ = build_tree(add_task, _get_monoid(tasks, "combine"), tables)
    is_per_row = [operand.is_per_row for operand in get_kernel(tasks.kernel).inputs]
    row_inputs = [key if use else None for key, use in zip(chunks[0][2:], is_per_row, strict=True)]
    return [add_task("finalize", partial(_finalize_totals, tasks, options[0]), total, *row_inputs)]


def _build_steps(
    options: Any, tasks: KernelTasks, add_task: AddTask, chunks: list[list[Key]]
) -> list[Key]:
    if len(chunks) == 1:
        return _build_totals(options, tasks, add_task, chunks)
    tasks = replace(tasks, kernel=get_parallel_kernel(tasks.kernel))
    kernel, absent = get_kernel(tasks.kernel, tasks.dtype), [None] * len(chunks)
    numbered = [[add_task("number", _number_labels, labels), *others] for labels, *others in chunks]

    def add_sweep(tasks: KernelTasks, stage: str, prefixes: Any, suffixes: Any) -> list[Key]:
        run, keys = (
            partial(_run_stage, tasks, stage),
            zip(prefixes, suffixes, numbered, strict=True),
        )
        return [add_task(stage, run, prefix, suffix, *x) for prefix, suffix, x in keys]

    tables, suffixes = add_sweep(tasks, "upsweep", absent, absent), absent
    prefixes = scan_tables(
        add_task, _get_monoid(tasks, "combine"), tables, kernel.kind == "reduction"
    )
    if kernel.kind == "scan_gradient":
        tables = add_sweep(
            tasks, "suffix_upsweep", absent if kernel.has_independent_suffix else prefixes, absent
        )
        suffixes = scan_tables(add_task, _get_monoid(tasks, "combine_suffixes"), tables[::-1])[::-1]
    outputs = add_sweep(tasks, "downsweep", prefixes, suffixes)
    if not kernel.is_nondecreasing:
        return outputs

    # As in `scans.py`, each output is raised to the last one of its group in the earlier chunks.
    inclusive = (
        add_sweep(replace(tasks, exclusive=False), "downsweep", prefixes, absent)
        if tasks.exclusive
        else outputs
    )
    labels, (axis,) = [x[0] for x in numbered], tasks.axes
    tables = [
        add_task("last", partial(_find_last_outputs, tasks), *x)
        for x in zip(labels, outputs, inclusive, strict=True)
    ]
    bounds = scan_tables(add_task, Monoid(partial(_find_maxima, axis), axis), tables)
    clamp = partial(_apply_lower_bounds, axis)
    return [add_task("clamp", clamp, *x) for x in zip(labels, bounds, outputs, strict=True)]


def _run_whole(options: Any, tasks: KernelTasks, labels: Array, where: Any, *inputs: Array) -> Any:
    xp = get_chunk_backend(labels, where, *inputs).xp
    groups = Groups(xp.ascontiguousarray(xp.asarray(labels).ravel()), *options)
    return tasks.run("whole", None, None, where, *inputs, groups=groups)


def _number_labels(labels: Array) -> Table:
    """Return the distinct labels, with the index of each step's label among them as the values."""
    return Table(*np.unique(labels.ravel(), return_inverse=True))


def _run_stage(
    tasks: KernelTasks,
    stage: str,
    prefix: Table | None,
    suffix: Table | None,
    numbered: Table,
    where: Any,
    *inputs: Array,
) -> Any:
    (labels, indices), (axis,) = numbered, tasks.axes
    selected = (
        x.take(labels, axis) if operand.is_per_row and x.shape[axis] > 1 else x
        for operand, x in zip(get_kernel(tasks.kernel).inputs, inputs, strict=True)
    )
    aggregates = (None if table is None else table.values for table in (prefix, suffix))
    results = tasks.run(stage, *aggregates, where, *selected, groups=Groups(indices, labels.size))
    return results if stage == "downsweep" else Table(labels, results)


def _get_monoid(tasks: KernelTasks, stage: str) -> Monoid:
    return Monoid(partial(_combine_aggregates, tasks, stage), tasks.axes[0] + 1)


def _combine_aggregates(tasks: KernelTasks, stage: str, aggregates: Array, groups: Groups) -> Array:
    """Suffixes are given from last to first, which is the order of a reversed scan."""
    options = None, True, stage == "combine_suffixes", False, tasks.name, stage
    return NUMPY.run_groups(groups, tasks.kernel, tasks.dtype, (aggregates,), tasks.axes, *options)[
        0
    ]


def _finalize_totals(tasks: KernelTasks, count: int, total: Table, *inputs: Array | None) -> Any:
    """Return the row outputs, from a downsweep in which each group is a row with no steps."""
    prefix = merge_tables(
        _get_monoid(tasks, "combine"), Table(np.arange(count), None), total
    ).values
    no_steps = np.empty((*prefix.shape[1:], 0), tasks.dtype)
    has_steps = get_kernel(tasks.kernel).has_step_outputs
    arrays = [(no_steps if has_steps else None) if x is None else x[..., None] for x in inputs]
    results = replace(tasks, axes=(prefix.ndim - 1,)).run(
        "downsweep", prefix[..., None], None, None, *arrays
    )
    return (
        tuple(y[..., 0] if y.shape[-1] else None for y in results)
        if type(results) is tuple
        else results[..., 0]
    )


@np.errstate(invalid="ignore")
def _find_last_outputs(tasks: KernelTasks, numbered: Table, y: Array, inclusive: Array) -> Table:
    (labels, indices), (axis,) = numbered, tasks.axes
    last, order = np.empty(labels.size, np.intp), slice(None, None, -1 if tasks.reverse else 1)
    last[indices[order]] = np.arange(indices.size)[order]
    return Table(labels, np.maximum(y.take(last, axis), inclusive.take(last, axis)))


@np.errstate(invalid="ignore")
def _find_maxima(axis: int, values: Array, groups: Groups) -> Array:
    maxima: Any = np.full(
        (*values.shape[:axis], groups.count or 0, *values.shape[axis + 1 :]), -np.inf, values.dtype
    )
    np.maximum.at(maxima.swapaxes(0, axis), groups.labels, values.swapaxes(0, axis))
    return maxima


@np.errstate(invalid="ignore")
def _apply_lower_bounds(axis: int, numbered: Table, bounds: Table | None, y: Array) -> Array:
    return y if bounds is None else np.maximum(bounds.values.take(numbered.values, axis), y)
