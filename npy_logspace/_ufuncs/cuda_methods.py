"""`.reduceat` and `.at` of `npy_logspace.cuda.logaddexp`. Each reads its indices' range back."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays.containers import reject_masked_indices
from .._arrays.dtypes import can_represent, check_numeric, promote
from .._arrays.groups import Groups
from .._backends.cuda import BACKEND
from .._backends.cuda.groups import run_segments
from .._dispatch.operands import Operands
from .._dispatch.output import Output
from .._dispatch.schemas import LOGADDEXP_REDUCE
from .protocol import get_single_axis
from .scatter import add_totals, get_update_dtype
from .scatter_indices import Updates


def reduceat(array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    """`logaddexp.reduceat` of a CuPy array."""
    arguments = BACKEND.convert(array, "array")[0], indices, axis, dtype, out
    return BACKEND.call_on_device(_sum_segments, arguments, {})


def at(a: Any, indices: Any, b: Any, /) -> None:
    """`logaddexp.at` on a CuPy array. It uses no atomic operation, so it is reproducible."""
    arguments = BACKEND.check_out(a), indices, BACKEND.convert(b, "b")[0]
    BACKEND.call_on_device(_add_updates, arguments, {})


def _sum_segments(array: Any, indices: Any, axis: Any, dtype: Any, out: Any) -> Any:
    xp, operands = BACKEND.xp, Operands(LOGADDEXP_REDUCE, ("array",), (array,), None, out)
    axis = normalize_axis_index(get_single_axis(axis, array.ndim, "reduceat"), array.ndim)
    reject_masked_indices(indices)
    starts, length = xp.asarray(indices), array.shape[axis]
    if starts.ndim != 1:
        raise ValueError(f"`indices` must have one dimension, but has shape {starts.shape}")
    if starts.size and starts.dtype.kind not in "iu":
        raise TypeError(f"`indices` must hold integers, but its dtype is {starts.dtype}")
    starts = starts.astype(np.intp)
    if (invalid := starts[(starts < 0) | (starts >= length)]).size:
        raise IndexError(
            f"index {int(invalid[0])} out-of-bounds in logaddexp.reduceat [0, {length})"
        )
    output = Output(BACKEND, operands.dtype, dtype)
    if operands.out is not None:
        output.set_out(operands.out, (*array.shape[:axis], starts.size, *array.shape[axis + 1 :]))

    stops = xp.concatenate([starts[1:], xp.full(min(starts.size, 1), length, np.intp)])
    lengths = xp.maximum(stops - starts, 1)
    ends = lengths.cumsum()
    positions = xp.arange(int(lengths.sum()))
    labels = xp.searchsorted(ends, positions, "right")
    order = positions + (starts + lengths - ends)[labels]
    dtype = operands.get_kernel_dtype(output.dtype)
    (x,) = operands.prepare_inputs(dtype, (-math.inf,))
    (y,) = run_segments((labels, order), starts.size, "logsumexp", dtype, (x, None), (axis,))
    return output.finalize_result(y)


def _add_updates(a: Any, indices: Any, b: Any) -> None:
    check_numeric(b.dtype, "b")
    for item in indices if type(indices) is tuple else (indices,):
        reject_masked_indices(item)
    if not can_represent(a.dtype, promote(b.dtype)):
        raise TypeError(f"`a` has dtype {a.dtype}, which cannot hold a {promote(b.dtype)} result")
    updates, dtype = Updates(BACKEND.xp, a, indices, b), get_update_dtype(a, b)
    if updates.values.size:
        keys, values = updates.get_batch(...)
        distinct = BACKEND.xp.unique(keys)
        groups = Groups(BACKEND.xp.searchsorted(distinct, keys), distinct.size)
        operands = BACKEND.prepare_input(values, dtype), None
        (totals,) = BACKEND.run_groups(
            groups, "logsumexp", dtype, operands, (0,), None, True, False
        )
        add_totals(BACKEND, updates, distinct, totals, dtype)
