"""`logaddexp.at` on NumPy arrays, as a grouped reduction that streams the updates.

Each batch of updates is reduced to aggregates, which are combined with those of the earlier
batches. The target is written at the end, so each of its elements is rounded once.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._arrays.dtypes import DType, get_compute_dtype, promote
from .._arrays.groups import Groups
from .._arrays.shapes import Array
from .._backends import NUMPY, Backend
from .._backends.numpy.blocks import MIN_BLOCK_COUNT, split_into_blocks
from .._npy_logspace import number_labels
from .scatter_indices import Updates

_NAME = "logaddexp.at"
# The temporaries of a batch take a few megabytes, and Python's overhead is under 5%.
_BATCH_KEYS, _BATCH_TERMS = 1 << 17, 1 << 21
# Smaller blocks of columns are dominated by Python's overhead, or by their indices.
_MIN_TABLE_SIZE, _MIN_BLOCK_COLUMNS = 1 << 14, 64
# A table with an entry for every key is faster than hashing, if about this many are updated.
_MIN_DENSE_FRACTION, _SAMPLE_SIZE = 1 / 4, 4096


def add_updates(a: Array, indices: Any, b: Array) -> None:
    """Wide rows are taken a block of columns at a time, which bounds the table of aggregates."""
    updates, dtype = Updates(np, a, indices, b), get_update_dtype(a, b)
    if not updates.values.size:
        return
    update_count, row_size = math.prod(updates.shape), math.prod(updates.row_shape)
    are_keys_distinct = update_count == 1 or (
        update_count <= row_size and number_labels(updates.get_keys(...))[1].size == update_count
    )
    key_count = min(update_count, math.prod(updates.key_shape))
    block_size = max(a.size // MIN_BLOCK_COUNT, _MIN_TABLE_SIZE) // key_count
    block_size = max(block_size, _MIN_BLOCK_COLUMNS)
    if row_size <= block_size:
        return _add_block(updates, dtype, are_keys_distinct)
    if np.may_share_memory(a, b):  # a later block would read the results of an earlier one
        updates = Updates(np, a, indices, b.copy())
    strides = updates.target.strides[len(updates.key_shape) :]
    for index in split_into_blocks(updates.row_shape, strides, block_size):
        _add_block(updates.select_columns(index), dtype, are_keys_distinct)


def _add_block(updates: Updates, dtype: DType, are_keys_distinct: bool) -> None:
    if are_keys_distinct:
        return add_totals(NUMPY, updates, *updates.get_batch(...), dtype)
    keys, totals = _reduce_updates(updates, dtype)
    if keys is not None:
        return add_totals(NUMPY, updates, keys, totals, dtype)
    # Only the updated elements are written, since another thread may be updating the others.
    target, totals = updates.target, totals.reshape(updates.target.shape)
    is_updated, old = totals != -np.inf, NUMPY.prepare_input(target, dtype)
    NUMPY.run("logaddexp", dtype, (old, totals, totals), (), is_updated, name=_NAME)
    totals = NUMPY.round_to_dtype(totals, target.dtype)
    if target.flags.c_contiguous:  # this is several times as fast as a mask
        indices = np.flatnonzero(is_updated)
        target.reshape(-1)[indices] = totals.reshape(-1)[indices]
    else:
        np.copyto(target, totals, where=is_updated)


def get_update_dtype(a: Array, b: Array) -> DType:
    return get_compute_dtype(promote(a.dtype, b.dtype, is_ufunc=True))


def add_totals(
    backend: Backend, updates: Updates, keys: Array, totals: Array, dtype: DType
) -> None:
    """Add the total of each key's updates to the target. The keys are distinct."""
    index = updates.get_target_index(keys)
    old, totals = (backend.prepare_input(x, dtype) for x in (updates.target[index], totals))
    (new,) = backend.run("logaddexp", dtype, (old, totals, None), name=_NAME)
    updates.target[index] = backend.round_to_dtype(new, updates.target.dtype)


def _reduce_updates(updates: Updates, dtype: DType) -> tuple[Array | None, Array]:
    """Return the updated keys, or None for all the keys in order, and the total of each."""
    keys = None if _should_use_dense_table(updates) else np.empty(0, np.intp)
    count, table = math.prod(updates.key_shape), np.empty(0, dtype)

    def get_table_size() -> int:
        return count if keys is None else keys.size

    for labels, values in _iterate_batches(updates, get_table_size):
        old_count = count
        if keys is not None:  # the earlier keys keep their numbers
            old_count = keys.size
            numbers, keys = number_labels(np.concatenate([keys, labels]) if old_count else labels)
            labels, count = numbers[old_count:], keys.size
        operands = NUMPY.prepare_input(values, dtype), None
        stage = "whole" if labels.size == math.prod(updates.shape) else "upsweep"
        options = None, True, False, False, _NAME, stage
        (batch,) = NUMPY.run_groups(
            Groups(labels, count), "logsumexp", dtype, operands, (0,), *options
        )
        if stage == "whole":
            return keys, batch
        if table.size:
            pairs = np.stack([table, batch[:, :old_count]], 1)
            (sums,) = NUMPY.run("logsumexp", dtype, (pairs,), (0,), stage="combine")
            batch[:, :old_count] = sums[:, 0]
        table = batch
    final: Any = {"stage": "downsweep", "prefix": table[..., None], "name": _NAME}
    return keys, NUMPY.run("logsumexp", dtype, (None, None), (table.ndim - 1,), **final)[0]


def _should_use_dense_table(updates: Updates) -> bool:
    key_count, update_count = math.prod(updates.key_shape), math.prod(updates.shape)
    if update_count < _MIN_DENSE_FRACTION * key_count:
        return False
    if key_count * math.prod(updates.row_shape) <= _BATCH_KEYS:
        return True
    # Evenly spaced updates that mostly have distinct keys show that many keys are updated.
    flat_indices = np.linspace(0, update_count - 1, min(update_count, _SAMPLE_SIZE), dtype=np.intp)
    keys = updates.get_keys(np.unravel_index(flat_indices, updates.shape))
    return bool(2 * number_labels(keys)[1].size > min(keys.size, key_count))


def _iterate_batches(
    updates: Updates, get_table_size: Callable[[], int]
) -> Iterator[tuple[Array, Array]]:
    """Join blocks until they have as many keys as the table, so that the total time is linear."""
    (first, *others), row_size = updates.index_arrays, math.prod(updates.row_shape)
    is_key_vector = (
        first.dtype == np.intp
        and first.flags.c_contiguous
        and not (others or updates.has_negative_index)
    )
    if is_key_vector and first.ndim == row_size == 1 and get_table_size():
        yield updates.get_batch(...)  # views, for a table that is dense
        return
    block_size = min(_BATCH_KEYS, _BATCH_TERMS // row_size) if first.ndim > 1 else _BATCH_KEYS
    strides = [math.prod(updates.shape[axis + 1 :]) for axis in range(first.ndim)]
    blocks = []
    for index in split_into_blocks(updates.shape, strides, block_size):
        blocks.append(updates.get_batch(index))
        if sum(len(keys) for keys, _ in blocks) >= get_table_size():
            yield _join_blocks(blocks)
            blocks = []
    if blocks:
        yield _join_blocks(blocks)


def _join_blocks(blocks: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    keys, values = zip(*blocks, strict=True)
    return blocks[0] if len(blocks) == 1 else (np.concatenate(keys), np.concatenate(values))
