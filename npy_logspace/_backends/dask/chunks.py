"""Aligns the chunks of several operands, and maps a function over matching chunks."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import dask.array
import numpy as np

from ..._arrays.dtypes import DType
from ..._arrays.shapes import Array, Shape, expand_to_ndim, slice_axis
from .. import Backend, find_libraries, get_backend

da: Any = dask.array  # most of it has no annotations

# Combining an aggregate costs several times as much as adding a term, and it takes more memory.
MIN_CHUNK_STEPS = 8


def to_dask(array: Array) -> Array:
    return array if isinstance(array, da.Array) else da.from_array(array, chunks=-1, asarray=False)


def remove_empty_chunks(array: Array) -> Array:
    """Dask's own broadcasting and slicing go wrong on some arrays that have such chunks."""
    if not any(len(sizes) > 1 and 0 in sizes for sizes in array.chunks):
        return array
    if not array.size:
        return to_dask(array._meta.reshape(array.shape))
    return array.rechunk(tuple(tuple(filter(None, sizes)) for sizes in array.chunks))


def align_chunks(*operands: Array | None) -> list[Any]:
    """Return Dask arrays with the same `ndim`, and the same chunks unless they are broadcast."""
    arrays = [remove_empty_chunks(to_dask(x)) for x in operands if x is not None]
    ndim = max(x.ndim for x in arrays)
    arrays = [expand_to_ndim(x, ndim) for x in arrays]
    chunks = [_intersect_chunks([x.chunks[axis] for x in arrays]) for axis in range(ndim)]
    remaining = (_rechunk_unless_broadcast(x, dict(enumerate(chunks))) for x in arrays)
    return [None if x is None else next(remaining) for x in operands]


def merge_chunks(axes: Shape, *operands: Array | None) -> list[Any]:
    return [None if x is None else x.rechunk(dict.fromkeys(axes, -1)) for x in operands]


def merge_small_chunks(axes: Shape, *operands: Array | None) -> list[Any]:
    """Return aligned operands with adjacent chunks merged, if each has few steps of a row."""
    chunks = get_chunks(operands)
    count = -(-MIN_CHUNK_STEPS // math.prod(max(chunks[axis]) for axis in axes))
    axis = max(axes, key=lambda axis: len(chunks[axis]))
    sizes = tuple(sum(chunks[axis][i : i + count]) for i in range(0, len(chunks[axis]), count))
    return [None if x is None else _rechunk_unless_broadcast(x, {axis: sizes}) for x in operands]


def get_chunks(operands: Iterable[Array | None]) -> tuple[Shape, ...]:
    """Return the chunks of the common shape of aligned operands."""
    by_axis = zip(*(x.chunks for x in operands if x is not None), strict=True)
    return tuple(max(chunks, key=lambda sizes: (sizes != (1,), sum(sizes))) for chunks in by_axis)


def _intersect_chunks(chunks: list[Shape]) -> Shape:
    """Return the chunk sizes with every boundary in `chunks`, ignoring axes of length 1."""
    boundaries = {end for sizes in chunks if sizes != (1,) for end in accumulate(sizes)} or {1}
    return tuple(end - start for start, end in pairwise([0, *sorted(boundaries)]))


def _rechunk_unless_broadcast(x: Array, chunks: dict[int, Shape]) -> Array:
    changed = {i: new for i, new in chunks.items() if x.shape[i] != 1 and x.chunks[i] != new}
    return x.rechunk(changed) if changed else x


def get_chunk_backend(*chunks: Any) -> Backend:
    return get_backend(find_libraries(chunks))


def make_meta(operands: Iterable[Array | None], ndim: int, dtype: DType) -> Array:
    """Return an empty array of the type that a task on these operands' chunks returns."""
    xp = get_chunk_backend(*(x._meta for x in operands if x is not None)).xp
    return xp.empty((0,) * ndim, dtype)


def check_chunk(chunk: Any, dtype: DType) -> Array:
    """Return `chunk` as an array that converts to `dtype`. Dask does not check a chunk's dtype."""
    array = np.asarray(chunk) if np.isscalar(chunk) else chunk
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"a chunk has dtype {array.dtype}, but its Dask array is declared as real")
    return array


def prepare_chunk(backend: Backend, chunk: Any, dtype: DType) -> Array:
    return backend.prepare_input(check_chunk(chunk, dtype), dtype)


def map_chunks(
    function: Callable[..., Any],
    name: str,
    dtype: DType,
    operands: Sequence[Array | None],
    *,
    reduced_axes: Shape = (),
    field_count: int = 0,
    aggregates: Array | None = None,
) -> Array:
    """Map `function` over the chunks of aligned `operands`, and then of `aggregates` if given.

    Each result has length 1 on `reduced_axes`, and a new first axis if there is a `field_count`.
    """
    chunks = get_chunks([*operands, None if aggregates is None else aggregates[0]])
    axes = tuple(range(len(chunks)))
    arguments = [item for x in operands for item in (x, None if x is None else axes)]
    if aggregates is not None:
        arguments += [aggregates, (-1, *axes)]
    result_axes = (-1, *axes) if field_count else axes
    return da.blockwise(
        function,
        result_axes,
        *arguments,
        token=name,
        new_axes={-1: field_count} if field_count else None,
        adjust_chunks=dict(enumerate(chunks)) | dict.fromkeys(reduced_axes, 1),
        concatenate=True,
        align_arrays=False,
        meta=make_meta([*operands, aggregates], len(result_axes), dtype),
    )


def select_output(tuples: Array, index: int, reduced_axes: Shape) -> Array:
    """Return item `index` of chunks that are tuples. It has length 1 on `reduced_axes`."""
    getter = operator.itemgetter(index)
    output = map_chunks(getter, "output", tuples.dtype, [tuples], reduced_axes=reduced_axes)
    for axis in reduced_axes:  # every chunk of a row has the same row outputs
        output = slice_axis(output, axis, slice(1))
    return output
