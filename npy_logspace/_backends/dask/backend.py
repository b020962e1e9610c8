"""Conversion of Dask arrays, and the choice of graph for a kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._arrays.containers import convert_container, is_masked
from ..._arrays.dtypes import BOOL, DType, get_compute_dtype, promote
from ..._arrays.groups import Groups
from ..._arrays.shapes import Array, Shape, drop_axes
from .. import find_libraries
from ..base import Backend
from ..kernels import get_kernel
from . import chunks
from .chunks import align_chunks, da, get_chunk_backend, map_chunks, to_dask
from .graphs import build_scan
from .groups import build_grouped_outputs
from .products import differentiate_product, multiply_chunks
from .reductions import reduce_chunks
from .scans import build_cumprod_row, build_scan_row
from .tasks import KernelTasks


def run_kernel(
    kernel: str,
    dtype: DType,
    operands: tuple[Array | None, ...],
    /,
    axes: Shape = (),
    where: Array | None = None,
    keepdims: bool = False,
    reverse: bool = False,
    exclusive: bool = False,
    name: str | None = None,
) -> tuple[Array, ...]:
    """The extension's `run`, for the whole of each row. Every output is given as None."""
    declaration = get_kernel(kernel)
    outputs = declaration.operands[len(declaration.inputs) : len(operands)]
    where, *inputs = align_chunks(where, *operands[: len(declaration.inputs)])
    options = axes, reverse, exclusive, name or kernel, _is_on_gpu(where, *inputs)
    tasks = KernelTasks(kernel, dtype, len(outputs), *options)
    sizes = chunks.get_chunks(inputs)
    if (0,) in sizes:
        where, *inputs = chunks.merge_chunks(axes, where, *inputs)
    if (0,) in sizes or all(len(sizes[axis]) == 1 for axis in axes):
        reduced_axes = () if declaration.has_step_outputs else axes
        task = partial(tasks.run, "whole", None, None)
        result = map_chunks(task, tasks.name, dtype, [where, *inputs], reduced_axes=reduced_axes)
    elif declaration.kind == "reduction":
        result = reduce_chunks(tasks, where, inputs)
    else:
        result = build_scan(
            build_cumprod_row if kernel == "cumprod" else build_scan_row, tasks, inputs
        )
    results = []
    for index, output in enumerate(outputs):
        reduced_axes = axes if output.is_per_row else ()
        y = chunks.select_output(result, index, reduced_axes) if len(outputs) > 1 else result
        results.append(drop_axes(y, reduced_axes) if reduced_axes and not keepdims else y)
    return tuple(results)


def run_groups(
    groups: Groups, kernel: str, dtype: DType, operands: Any, axes: Shape, where: Any, *options: Any
) -> tuple[Array, ...]:
    _keepdims, reverse, exclusive, name = options
    input_count = len(get_kernel(kernel).inputs)
    is_on_gpu = _is_on_gpu(groups.labels, where, *operands[:input_count])
    output_count = len(operands) - input_count
    tasks = KernelTasks(kernel, dtype, output_count, axes, reverse, exclusive, name, is_on_gpu)
    return build_grouped_outputs(tasks, groups, where, operands[:input_count])


def _is_on_gpu(*arrays: Array | None) -> bool:
    return "cupy" in find_libraries(getattr(x, "_meta", None) for x in arrays)


class DaskBackend(Backend):
    xp = da
    is_lazy = True
    run = staticmethod(run_kernel)
    run_groups = staticmethod(run_groups)
    differentiate_product = staticmethod(differentiate_product)

    def convert(self, value: Any, name: str) -> tuple[Array, Array | None]:
        if not isinstance(value, da.Array):
            array, mask = get_chunk_backend(value).convert(value, name)
            mask = None if mask is None else to_dask(np.broadcast_to(mask, array.shape))
            return to_dask(array), mask
        if np.isnan(value.size):
            raise ValueError(
                f"`{name}` has chunks of unknown size; call its `compute_chunk_sizes()` first"
            )
        array = chunks.remove_empty_chunks(value)
        if not is_masked(array._meta):
            return array.map_blocks(_get_unmasked_chunk, meta=array._meta), None
        meta = np.asarray(array._meta)
        return (
            array.map_blocks(_get_chunk_data, meta=meta),
            array.map_blocks(np.ma.getmaskarray, meta=np.empty(meta.shape, BOOL)),
        )

    def stack(self, items: list[Array], name: str) -> Array:
        """Return the items of a list as one array, which is masked if any of them is."""
        arrays, masks = zip(*(self.convert(item, name) for item in items), strict=True)
        if len(shapes := {array.shape for array in arrays}) > 1:
            raise ValueError(f"`{name}` holds arrays of different shapes: {sorted(shapes)}")
        if all(mask is None for mask in masks):
            return da.stack(arrays)
        no_mask = da.zeros_like(arrays[0], dtype=bool)
        mask = da.stack([no_mask if x is None else x for x in masks])
        return self.attach_mask(da.stack(arrays), mask)

    def cast(self, array: Array, dtype: DType) -> Array:
        """Also if `array` is declared as `dtype`, because Dask does not check its chunks."""
        array = to_dask(array)
        return array.map_blocks(partial(_cast_chunk, dtype), meta=array._meta.astype(dtype))

    def prepare_input(self, array: Array, dtype: DType) -> Array:
        return array  # each task converts its own chunks

    def map_aligned(self, function: Callable[..., Array], dtype: DType, *arrays: Any) -> Array:
        return map_chunks(function, "map", dtype, align_chunks(*arrays))

    def fill_masked(self, array: Array, mask: Array, value: float) -> Array:
        dtype = promote(array.dtype, is_ufunc=True)
        return map_chunks(partial(_fill_chunk, value), "fill", dtype, align_chunks(array, mask))

    def attach_mask(self, array: Array, mask: Array) -> Array:
        array, mask = align_chunks(array, mask)
        return array.map_blocks(_mask_chunk, mask, meta=np.ma.masked_array(array._meta))

    def multiply_matrices(self, a: Array, b: Array, dtype: DType) -> Array:
        """Multiply matching chunks, and reduce their products over the inner chunks."""
        dtype = get_compute_dtype(dtype)
        products = multiply_chunks(a, b, dtype)
        if products.shape[-1] == 1:
            return products[..., 0]
        return run_kernel("logsumexp", dtype, (products, None), (products.ndim - 1,))[0]

    def check_out(self, out: Any) -> Array:
        raise TypeError("`out` cannot be used with Dask arrays, whose results are computed later")


BACKEND = DaskBackend()


def _get_chunk_data(chunk: Array) -> Array:
    return np.asarray(convert_container(chunk, "chunk")[0])


def _get_unmasked_chunk(chunk: Array) -> Array:
    """The graph was built for unmasked chunks, and would ignore a mask."""
    chunk, _ = convert_container(chunk, "chunk")
    if is_masked(chunk) and np.ma.is_masked(chunk):
        raise TypeError(
            "a chunk has masked entries, but its Dask array is not declared as masked; "
            "wrap that array in `dask.array.ma.masked_array`"
        )
    return get_chunk_backend(chunk).convert(chunk, "chunk")[0]


def _cast_chunk(dtype: DType, chunk: Array) -> Array:
    """Floating-point errors can only be silenced where the task runs."""
    array = chunks.check_chunk(chunk, dtype)
    with np.errstate(under="ignore"):
        return array if array.dtype == dtype else array.astype(dtype)


def _fill_chunk(value: float, chunk: Array, mask: Array) -> Array:
    return get_chunk_backend(chunk, mask).fill_masked(chunk, mask, value)


def _mask_chunk(chunk: Array, mask: Array) -> Array:
    return np.ma.masked_array(chunk, np.broadcast_to(mask, chunk.shape).copy())
