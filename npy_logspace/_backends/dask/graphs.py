"""Builds an array from explicit tasks, for each row of chunks along an axis.

With the option ``array.query-planning``, arrays are expressions, to which tasks cannot be added.
So the inputs are converted to the array class that holds a task graph, and the result back.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeAlias

import dask.array.core
import numpy as np
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from ..._arrays.shapes import Array, Shape
from .chunks import get_chunks, make_meta
from .tasks import KernelTasks

core: Any = dask.array.core  # most of it has no annotations

Key: TypeAlias = Any
AddTask: TypeAlias = Callable[..., Key]
"""``add_task(label, function, *keys)`` adds a task and returns its key. A key may be None."""
BuildRow: TypeAlias = Callable[[KernelTasks, AddTask, list[list[Key]]], list[Key]]
"""Takes the keys of each chunk's inputs in the order of the scan, and returns the output keys."""


def build_scan(
    build_row: BuildRow,
    tasks: KernelTasks,
    inputs: Sequence[Array | None],
    chunks: tuple[Shape, ...] | None = None,
    output_length: int | None = None,
) -> Array:
    """Return the array whose chunks `build_row` computes from those of the aligned `inputs`.

    `chunks` are those of the inputs by default. With `output_length`, a row has one output chunk.
    """
    arrays = [None if x is None else _to_graph_array(x) for x in inputs]
    dependencies = [x for x in arrays if x is not None]
    chunks, (axis,) = chunks or get_chunks(inputs), tasks.axes
    token = tokenize(build_row, tasks, [x is None for x in arrays], [x.name for x in dependencies])
    name = f"{tasks.name}-{token}"
    graph: dict[Key, Any] = {}

    def add_task(label: str, *task: Any) -> Key:
        key = (f"{label}-{name}", len(graph))
        graph[key] = task
        return key

    counts = [len(sizes) for sizes in chunks]
    order = range(counts[axis])[:: -1 if tasks.reverse else 1]
    for row in np.ndindex(*counts[:axis], *counts[axis + 1 :]):
        indices = [(*row[:axis], index, *row[axis:]) for index in order]
        outputs = build_row(tasks, add_task, [[_get_key(x, i) for x in arrays] for i in indices])
        indices = indices if output_length is None else [(*row[:axis], 0, *row[axis:])]
        graph.update({(name, *index): key for index, key in zip(indices, outputs, strict=True)})

    if output_length is not None:
        chunks = (*chunks[:axis], (output_length,), *chunks[axis + 1 :])
    layers = HighLevelGraph.from_collections(name, graph, dependencies=dependencies)
    y = core.Array(layers, name, chunks, meta=make_meta(inputs, len(chunks), tasks.dtype))
    if isinstance(inputs[0], core.Array):
        return y
    from_graph = import_module("dask.array._array_expr._collection").from_graph
    return from_graph(dict(layers), y._meta, chunks, list(flatten(y.__dask_keys__())), tasks.name)  # type: ignore[no-untyped-call]


def _to_graph_array(x: Array) -> Array:
    if isinstance(x, core.Array):
        return x
    lowered = x.optimize()
    return core.Array(lowered.__dask_graph__(), lowered.name, x.chunks, meta=x._meta)


def _get_key(x: Array | None, index: tuple[int, ...]) -> Key:
    """An input that is broadcast along an axis has one chunk there."""
    if x is None:
        return None
    return (x.name, *(i if count > 1 else 0 for i, count in zip(index, x.numblocks, strict=True)))
