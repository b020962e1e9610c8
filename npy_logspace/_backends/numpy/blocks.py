"""Processing of large NumPy arrays in blocks.

Blocks bound the size of temporaries, and let the interpreter handle signals between NumPy calls.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ..._arrays.dtypes import DType
from ..._arrays.shapes import Array, Shape, get_reduced_shape

BlockIndex: TypeAlias = tuple[slice, ...]

# A call returns within half a second even at 50 ns an element, an allowance for subnormal products.
MAX_ELEMENTS_PER_CALL = 1 << 23
# Smaller blocks are dominated by Python's overhead, and larger ones do not fit in the L2 cache.
MIN_BLOCK_SIZE, CACHE_BLOCK_SIZE = 1 << 12, 1 << 16
# With this many blocks, 24 bytes of temporaries an element are under a tenth of a float16 input.
MIN_BLOCK_COUNT = 128
# Each block of a scan repeats one step, so it needs many more than one.
MIN_BLOCK_STEPS = 256


def split_into_blocks(shape: Shape, strides: Sequence[int], max_size: int) -> Iterator[BlockIndex]:
    """Yield blocks of at most `max_size` elements, by halving the axis of largest extent."""
    pending = [tuple(slice(0, size) for size in shape)]
    while pending:
        index = pending.pop()
        sizes = [extent.stop - extent.start for extent in index]
        if math.prod(sizes) <= max(max_size, 1):
            yield index
            continue
        axis = max(range(len(shape)), key=lambda i: (sizes[i] - 1) * max(abs(strides[i]), 1))
        start, stop = index[axis].start, index[axis].stop
        for half in (slice((start + stop) // 2, stop), slice(start, (start + stop) // 2)):
            pending.append((*index[:axis], half, *index[axis + 1 :]))


def split_rows(x: Array, axes: Shape, max_row_count: int) -> Iterator[BlockIndex]:
    """Yield blocks of `x` that hold whole rows along `axes`."""
    row_shape = get_reduced_shape(x.shape, axes, True)
    for index in split_into_blocks(row_shape, x.strides, max_row_count):
        yield tuple(slice(None) if axis in axes else item for axis, item in enumerate(index))


def get_block(array: Array, index: BlockIndex) -> Array:
    """Return the block of `array`, which broadcasts to the shape that `index` refers to."""
    pairs = zip(array.shape, index[len(index) - array.ndim :], strict=True)
    return array[(*(slice(None) if size == 1 else item for size, item in pairs), ...)]


def copy_in_blocks(array: Array, dtype: DType) -> Array:
    """Return ``array.astype(dtype)``."""
    if array.size <= MAX_ELEMENTS_PER_CALL:
        return array.astype(dtype)
    result = np.empty_like(array, dtype)
    for index in split_into_blocks(array.shape, array.strides, MAX_ELEMENTS_PER_CALL):
        result[index] = array[index]
    return result


def scan_in_blocks(
    scan: Callable[[Array], Array], x: Array, axis: int, dtype: DType, result: Array
) -> Array:
    """Compute `scan` in `dtype`, and round each output once. `result` may be `x`.

    `scan` must be a left fold along `axis`: the last output of a block, prepended to the next
    block, continues it.
    """
    if x.size <= MIN_BLOCK_SIZE:
        _store_rounded(result, scan(x.astype(dtype)))
        return result
    block_size = min(max(x.size // MIN_BLOCK_COUNT, MIN_BLOCK_SIZE), CACHE_BLOCK_SIZE)
    length, leading = x.shape[axis], (slice(None),) * axis
    for index in split_rows(x, (axis,), block_size // min(length or 1, MIN_BLOCK_STEPS)):
        rows, result_rows = x[index], result[index]
        step_count = max(block_size * length // (rows.size or 1), 1)
        prefix: list[Array] = []
        for start in range(0, length, step_count):
            steps = (*leading, slice(start, start + step_count))
            y = scan(np.concatenate([*prefix, rows[steps]], axis, dtype=dtype))
            _store_rounded(result_rows[steps], y[(*leading, slice(len(prefix), None))])
            prefix = [y[(*leading, slice(-1, None))]]
    return result


@np.errstate(under="ignore")
def _store_rounded(destination: Array, values: Array) -> None:
    destination[...] = values
