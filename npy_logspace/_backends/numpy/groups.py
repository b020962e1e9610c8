"""Grouped calls on NumPy arrays: from labels to the runtime's segments."""

from typing import Any

import numpy as np

from ... import _npy_logspace as _core
from ..._arrays.dtypes import DType
from ..._arrays.groups import Groups
from ..._arrays.shapes import Array, Shape
from ..base import Run
from ..kernels import get_kernel

# Labels are renumbered if a table indexed by them would have this many entries for each term.
_MAX_GROUPS_PER_TERM = 2
# These have the aggregate of logsumexp, and no other step input.
_LOG_SUM_KERNELS = frozenset(
    ["logsumexp", "logmeanexp", "softmax", "log_softmax", "logsumexp_grad"]
)
# The steps whose aggregates are gathered at a time, which then stay in the cache.
_BLOCK_STEPS = 1 << 16


def find_sorted_groups(labels: Array, num_groups: int | None, has_values: bool) -> Groups | None:
    """One pass shows that labels are sorted and valid. Return None for any others."""
    if labels.dtype != np.intp or not (labels.size and labels.flags.carray):
        return None
    count = int(labels[-1]) + 1 if num_groups is None else num_groups
    if not 0 < count <= _MAX_GROUPS_PER_TERM * labels.size:
        return None
    starts = _core.find_group_starts(labels, count)
    return None if starts is None else Groups(labels, count, has_values, starts)


def run_groups(
    groups: Groups, kernel: str, dtype: DType, operands: Any, axes: Shape, *options: Any
) -> tuple[Array, ...]:
    labels, count, has_values, starts = groups
    if count is None or (not has_values and count > _MAX_GROUPS_PER_TERM * labels.size):
        labels, keys = _core.number_labels(labels)
        count = keys.size
    order = None
    if starts is None and (starts := _core.find_group_starts(labels, count)) is None:
        where, stage = options[0], options[5] if len(options) > 5 else "whole"
        is_one_real_row = dtype.kind != "c" and where is None and operands[0].size == labels.size
        if kernel in _LOG_SUM_KERNELS and is_one_real_row and stage in ("whole", "upsweep"):
            sums = _sum_unsorted(labels, count, dtype, operands[0], axes[0])
            if stage == "upsweep":
                return (sums,)
            return _finish_unsorted(labels, sums, kernel, dtype, operands, axes[0], options[4])
        starts, order = _core.sort_into_groups(labels, count)
    run: Run = _core.run
    return run(kernel, dtype, operands, axes, *options, segments=(starts, order, 0))


def _sum_unsorted(labels: Array, count: int, dtype: DType, x: Array, axis: int) -> Array:
    """Add the terms of one real row to a bin for each label, which is faster than sorting them."""
    bins = _core.scatter_terms(x.reshape(-1), dtype, labels, count)[:, :count].T
    if bins.shape[-1] > 1:
        (bins,) = _core.run("logsumexp", dtype, (bins,), (1,), stage="combine")
    return bins.reshape(-1, *x.shape[:axis], count, *x.shape[axis + 1 :])


def _finish_unsorted(
    labels: Array, sums: Array, kernel: str, dtype: DType, operands: Any, axis: int, name: str
) -> tuple[Array, ...]:
    """Compute each output as that of a row of one step, whose prefix is the sum of its group."""

    def run_downsweep(kernel: str, prefix: Array, *arrays: Array | None) -> tuple[Array, ...]:
        rows = tuple([None if x is None else x[..., None] for x in arrays])
        options: Any = {"name": name, "stage": "downsweep", "prefix": prefix[..., None]}
        results = _core.run(kernel, dtype, rows, (prefix.ndim - 1,), None, True, **options)
        return tuple([y[..., 0] for y in results])

    declaration, (x, *others) = get_kernel(kernel), operands
    if not declaration.has_step_outputs:
        return run_downsweep(kernel, sums, None, *others)
    *row_inputs, y = others[: len(declaration.inputs)]
    y = np.empty(x.shape, dtype) if y is None else y
    row: Any = tuple([slice(None) if other == axis else 0 for other in range(x.ndim)])
    steps, results = x[row], y[row]
    table = np.empty((sums[0].size, 4), sums.dtype)  # NumPy's `take` is fastest on 2^n bytes
    table[:, : len(sums)] = sums.reshape(len(sums), -1).T
    for start in range(0, labels.size, _BLOCK_STEPS):
        block = slice(start, start + _BLOCK_STEPS)
        values = (v.reshape(-1).take(labels[block], mode="clip") for v in row_inputs)
        run_downsweep(
            kernel,
            table.take(labels[block], 0, mode="clip").T[: len(sums)],
            steps[block],
            *values,
            results[block],
        )
    has_log_sums = len(others) > len(declaration.inputs)
    return (y, *run_downsweep("logsumexp", sums, None, None)) if has_log_sums else (y,)
