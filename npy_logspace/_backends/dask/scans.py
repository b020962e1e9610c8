"""The tasks of a scan or its gradient, on one row of chunks.

Every sweep reads one chunk and runs in parallel with the others. Only the aggregates, which have
one step each, are combined in sequence. Each `build_` function is a `BuildRow`.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._arrays.dtypes import get_compute_dtype
from ..._arrays.shapes import Array, slice_axis
from ..kernels import get_kernel
from .chunks import get_chunk_backend, prepare_chunk
from .graphs import AddTask, Key
from .tasks import KernelTasks


def build_scan_row(tasks: KernelTasks, add_task: AddTask, chunks: list[list[Key]]) -> list[Key]:
    """For any kernel. In a gradient, each chunk also gets the suffix of the chunks after it."""
    kernel, absent = get_kernel(tasks.kernel, tasks.dtype), [None] * len(chunks)

    def add_sweep(tasks: KernelTasks, stage: str, prefixes: Any, suffixes: Any) -> list[Key]:
        run, keys = partial(tasks.run, stage), zip(prefixes, suffixes, chunks, strict=True)
        return [add_task(stage, run, prefix, suffix, None, *x) for prefix, suffix, x in keys]

    def combine(stage: str, aggregates: list[Key]) -> list[Key]:
        return _scan_keys(add_task, stage, partial(_combine, tasks, stage), aggregates)

    prefixes, suffixes = combine("combine", add_sweep(tasks, "upsweep", absent, absent)), absent
    if kernel.kind == "scan_gradient":
        used_prefixes = absent if kernel.has_independent_suffix else prefixes
        aggregates = add_sweep(tasks, "suffix_upsweep", used_prefixes, absent)
        suffixes = combine("combine_suffixes", aggregates[::-1])[::-1]
    if not kernel.is_nondecreasing:
        return add_sweep(tasks, "downsweep", prefixes, suffixes)
    # The lower bound of a chunk is an output of the inclusive scan.
    outputs = add_sweep(replace(tasks, exclusive=False), "downsweep", prefixes, suffixes)
    return _enforce_monotonicity(tasks, add_task, outputs)


def _scan_keys(add_task: AddTask, label: str, function: Any, keys: list[Key]) -> list[Key]:
    """Return the exclusive scan of `keys` by ``function(total, item)``, starting from None."""
    totals = [None]
    for key in keys[:-1]:
        totals.append(add_task(label, function, totals[-1], key))
    return totals


def _combine(tasks: KernelTasks, stage: str, total: Array | None, aggregate: Array) -> Array:
    if total is None:
        return aggregate
    is_total_first = tasks.reverse == (stage == "combine_suffixes")
    pair = [total, aggregate] if is_total_first else [aggregate, total]
    return tasks.combine(stage, get_chunk_backend(total).xp.concatenate(pair, tasks.axes[0] + 1))


def _enforce_monotonicity(tasks: KernelTasks, add_task: AddTask, outputs: list[Key]) -> list[Key]:
    """A chunk starts from a prefix that was rounded differently from the end of the chunk before.

    So its outputs are clamped to at least the last output of every earlier chunk.
    """
    bounds = _scan_keys(add_task, "lower_bound", partial(_update_lower_bound, tasks), outputs)
    clamp = partial(_apply_lower_bound, tasks)
    return [add_task("clamp", clamp, bound, y) for bound, y in zip(bounds, outputs, strict=True)]


@np.errstate(invalid="ignore")  # bfloat16 reports the maximum of a NaN
def _update_lower_bound(tasks: KernelTasks, bound: Array | None, y: Array) -> Array:
    last = _get_last_step(tasks, y)
    return get_chunk_backend(y).xp.maximum(last if bound is None else bound, last)


@np.errstate(invalid="ignore")
def _apply_lower_bound(tasks: KernelTasks, bound: Array | None, y: Array) -> Array:
    """Also shift `y` by one step if the scan is exclusive."""
    xp = get_chunk_backend(y).xp
    if not tasks.exclusive:
        first = slice_axis(y, tasks.axes[0], slice(-1, None) if tasks.reverse else slice(1))
        # A GPU would have to synchronize for this comparison.
        is_bounded = bound is None or (xp is np and (first >= bound).all())
        return y if is_bounded else xp.maximum(bound, y)
    if bound is None:
        identity = get_kernel(tasks.kernel).outputs[0].identity
        bound = xp.full_like(_get_last_step(tasks, y), identity)
    earlier = slice_axis(y, tasks.axes[0], slice(1, None) if tasks.reverse else slice(-1))
    result = _concatenate_steps(tasks, [bound, earlier])
    return xp.maximum(bound, result, out=result)


def build_cumprod_row(tasks: KernelTasks, add_task: AddTask, chunks: list[list[Key]]) -> list[Key]:
    """One chunk after another, which gives NumPy's values."""
    outputs, factors = [], None
    for (x,) in chunks:
        products = add_task("products", partial(_continue_product, tasks), factors, x)
        factors = add_task("factors", partial(_get_leading_factors, tasks), x, products)
        outputs.append(add_task("round", partial(_round_products, tasks), products))
    return outputs


def _continue_product(tasks: KernelTasks, factors: Array | None, x: Array) -> Array:
    """Return the running product of `x` after the leading `factors`, in float32 or wider."""
    backend, dtype, (axis,) = get_chunk_backend(x), get_compute_dtype(tasks.dtype), tasks.axes
    x, step_count = backend.cast(prepare_chunk(backend, x, dtype), dtype), x.shape[axis]
    x = x if factors is None else _concatenate_steps(tasks, [factors, x])
    operands = x, None if factors is None or tasks.exclusive else x
    options = None, True, tasks.reverse, tasks.exclusive, tasks.name
    (y,) = backend.run(tasks.kernel, dtype, operands, tasks.axes, *options)
    return slice_axis(y, axis, slice(step_count) if tasks.reverse else slice(-step_count, None))


def _get_leading_factors(tasks: KernelTasks, x: Array, products: Array) -> Array:
    """The last product of an exclusive scan lacks the last factor."""
    factors = [_get_last_step(tasks, products)]
    if tasks.exclusive:
        factors.append(get_chunk_backend(x).cast(_get_last_step(tasks, x), products.dtype))
    return _concatenate_steps(tasks, factors)


def _round_products(tasks: KernelTasks, products: Array) -> Array:
    return get_chunk_backend(products).round_to_dtype(products, tasks.dtype)


def _get_last_step(tasks: KernelTasks, array: Array) -> Array:
    return slice_axis(array, tasks.axes[0], slice(1) if tasks.reverse else slice(-1, None))


def _concatenate_steps(tasks: KernelTasks, arrays: list[Array]) -> Array:
    """Concatenate arrays that are listed in the order of the scan."""
    xp = get_chunk_backend(*arrays).xp
    return xp.concatenate(arrays[::-1] if tasks.reverse else arrays, tasks.axes[0])
