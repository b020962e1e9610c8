"""Reductions of NumPy arrays in blocks of rows, for calls that need a temporary for each row."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays.shapes import Array, drop_axes, get_reduced_shape
from .._backends import NUMPY
from .._backends.numpy.blocks import MIN_BLOCK_COUNT, get_block, split_rows
from .generic import KernelCall
from .output import Output

# From this size, a call's extra memory must stay under a tenth of its input.
_MIN_LIMITED_SIZE = 1 << 21


def has_many_rows(call: KernelCall) -> bool:
    """Whether a temporary with a value for each row would exceed the limit on extra memory."""
    if call.backend is not NUMPY or call.arrays[0].size * MIN_BLOCK_COUNT <= _MIN_LIMITED_SIZE:
        return False
    return math.prod(get_reduced_shape(call.shape, call.axes, False)) > _get_max_row_count(call)


def reduce_in_blocks(
    compute_block: Callable[..., Array], call: KernelCall, keepdims: bool, output: Output
) -> Any:
    """Return the result of ``compute_block(x, where=where)``, which keeps the axes, on all rows."""
    (x,), where, axes = call.arrays, call.where, call.axes
    result = output.get_direct_output(output.dtype, [x, where], can_be_input=False)
    if result is None:
        first_terms = x[tuple(slice(1 if axis in axes else None) for axis in range(x.ndim))]
        model = first_terms if keepdims else drop_axes(first_terms, axes)
        result = np.empty_like(model, output.dtype)
    rows = result if keepdims else np.expand_dims(result, axes)
    for index in split_rows(x, axes, _get_max_row_count(call)):
        block = compute_block(x[index], where=None if where is None else get_block(where, index))
        rows[index] = NUMPY.round_to_dtype(block, output.dtype)
    return output.finalize_result(result)


def _get_max_row_count(call: KernelCall) -> int:
    return max(math.prod(call.shape), _MIN_LIMITED_SIZE) // MIN_BLOCK_COUNT
