"""Runs a kernel on CuPy arrays, on the current device and stream. All that depends only on shapes,
strides and dtypes is computed once and cached."""

import struct
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, NamedTuple

import cupy
import numpy as np

from ..kernels import get_kernel, get_parallel_kernel
from .plan import ARRAY_COUNT, PREFIX, SUFFIX, WHERE, Layout, Planner, Shape, Tuning
from .source import OPTIONS, Variant, assemble_source

DType = np.dtype[Any]
Signature = tuple[Shape, Shape, DType]
"""An array's shape, strides and dtype."""

TUNING = Tuning()
MIN_COMPUTE_CAPABILITY = 70
RECORDED_LAUNCHES: ContextVar[list[Any] | None] = ContextVar("launches", default=None)
"""Where `run_kernel` lists each call, with its arrays and results, for `replay.py`."""

_ADDRESSES = struct.Struct(f"{ARRAY_COUNT + 3}Q")
_ADDRESSES_DTYPE = np.dtype([("addresses", "u8", ARRAY_COUNT + 3)])
_STORAGE = {"float16": 1, "bfloat16": 2}


class Options(NamedTuple):
    axes: Shape = ()
    keepdims: bool = False
    reverse: bool = False
    exclusive: bool = False
    stage: str = "whole"
    is_product: bool = False
    """Whether to use the driver for matrix products; see `Planner.plan_product`."""
    position_count: int = 0
    """The length of `labels` and `order`, in a call on segments."""


class PreparedCall:
    """A kernel, compiled and planned for arrays with the given signatures.

    `signatures` is in the order of `src/gpu/params.h`. The outputs at `output_indices` that have no
    signature are allocated by each call.
    """

    def __init__(
        self,
        device: int,
        name: str,
        dtype: DType,
        signatures: tuple[Signature | None, ...],
        output_indices: Shape,
        options: Options,
    ) -> None:
        self.output_indices = output_indices
        self.allocations: list[tuple[int, Signature]] = []
        layout = self._find_layout(name, dtype, list(signatures), options)
        self.launches: Sequence[Any] = ()
        self.tree_bytes = 0
        rows = (size for axis, size in enumerate(layout.shape) if axis not in layout.axes)
        kernel = get_kernel(name, dtype)
        has_row_results = any(i > WHERE or kernel.operands[i].is_per_row for i in output_indices)
        if all(rows if has_row_results else layout.shape):
            planner = Planner(name, kernel, dtype, layout, options.stage, _get_tuning(device))
            if options.position_count:
                plan = planner.plan_segments(options.position_count, options.exclusive)
            elif options.is_product:
                plan = planner.plan_product()
            else:
                plan = planner.plan(options.reverse, options.exclusive)
            self.function = _compile(device, plan.variant)
            self.launches, self.tree_bytes = plan.launches, plan.tree_bytes

    def __call__(
        self, arrays: list[Any], segments: Sequence[Any] = (None, None)
    ) -> tuple[Any, ...]:
        """Launch on `arrays`, to which this adds the allocated outputs, and return the outputs."""
        for index, (shape, strides, dtype) in self.allocations:
            size = dtype.itemsize
            for length in shape:
                size *= length
            arrays[index] = cupy.ndarray(shape, dtype, cupy.cuda.alloc(size), strides)
        tree = _allocate_tree(self.tree_bytes) if self.tree_bytes else None
        pointers = [0 if array is None else array.data.ptr for array in (*arrays, *segments)]
        addresses = np.frombuffer(
            _ADDRESSES.pack(*pointers, tree.ptr if tree else 0), _ADDRESSES_DTYPE
        )
        for grid, block, shared_bytes, geometry in self.launches:
            self.function(grid, block, (addresses, geometry), shared_mem=shared_bytes)
        return tuple([arrays[index] for index in self.output_indices])

    def _find_layout(
        self, name: str, dtype: DType, signatures: list[Signature | None], options: Options
    ) -> Layout:
        kernel, axes = get_kernel(name, dtype), options.axes
        per_row = {i for i, operand in enumerate(kernel.operands) if operand.is_per_row}
        per_row |= {PREFIX} if options.stage.startswith("combine") else {PREFIX, SUFFIX}
        field_strides = [0, 0]
        for index in (PREFIX, SUFFIX):
            if signature := signatures[index]:
                field_strides[index - PREFIX] = signature[1][0]
                signatures[index] = (signature[0][1:], signature[1][1:], signature[2])
        inputs = {i: x for i, x in enumerate(signatures) if x and i not in self.output_indices}
        sources = [x for i, x in inputs.items() if i not in per_row and i != WHERE] or [
            inputs[PREFIX]
        ]
        shape = broadcast_shapes([source[0] for source in sources])
        row_shape = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        model_strides = _broadcast_strides(sources[0], len(shape))

        strides = [x and _broadcast_strides(x, len(shape)) for x in signatures]
        for index in self.output_indices:
            own_shape = row_shape if index in per_row else shape
            omitted = axes if index in per_row and index < WHERE and not options.keepdims else ()
            kept = [axis for axis in range(len(shape)) if axis not in omitted]
            if (given := signatures[index]) is None:
                own_dtype = dtype if index < WHERE else np.dtype("d" if dtype.char in "dD" else "f")
                own_strides, size = _order_strides(own_shape, own_dtype.itemsize, model_strides)
                given = (
                    tuple(own_shape[a] for a in kept),
                    tuple(own_strides[a] for a in kept),
                    own_dtype,
                )
                signatures[index] = allocation = given
                if index > WHERE:
                    is_suffix = "suffix" in options.stage
                    field_count = kernel.suffix_field_count if is_suffix else kernel.field_count
                    allocation = ((field_count, *given[0]), (size, *given[1]), own_dtype)
                    field_strides[index - PREFIX] = size
                self.allocations.append((index, allocation))
            own = dict(zip(kept, _broadcast_strides(given, len(kept)), strict=True))
            strides[index] = tuple(own.get(axis, 0) for axis in range(len(shape)))
        storage = tuple(_STORAGE.get(x[2].name, 0) if x else 0 for x in signatures)
        return Layout(shape, axes, tuple(strides), storage, (field_strides[0], field_strides[1]))


prepare_call = lru_cache(maxsize=1024)(PreparedCall)


def get_signature(array: Any) -> Signature | None:
    return None if array is None else (array.shape, array.strides, array.dtype)


def run_kernel(
    kernel: str,
    dtype: DType,
    operands: tuple[Any, ...],
    /,
    axes: Shape = (),
    where: Any = None,
    keepdims: bool = False,
    reverse: bool = False,
    exclusive: bool = False,
    name: str | None = None,
    stage: str = "whole",
    prefix: Any = None,
    suffix: Any = None,
    is_product: bool = False,
    segments: tuple[Any, Any] = (None, None),
) -> tuple[Any, ...]:
    """The extension's `run`, for CuPy arrays of the kernel's own precision.

    `segments` holds the `labels` and `order` of `src/gpu/params.h`.
    """
    kernel = get_parallel_kernel(kernel)
    if dtype.char in "gG":
        raise TypeError(f"the result would have dtype {dtype}, which CuPy does not support")
    declared = get_kernel(kernel, dtype).operands
    arrays = [*operands, *[None] * (WHERE - len(operands)), where, prefix, suffix]
    if stage in ("whole", "downsweep"):
        outputs = tuple(i for i in range(len(operands)) if declared[i].is_output)
    elif stage.startswith("combine"):
        arrays, outputs = [*[None] * SUFFIX, operands[0]], (PREFIX,)
    else:
        outputs = (SUFFIX if stage == "suffix_upsweep" else PREFIX,)
        for index, operand in enumerate(declared):
            if operand.is_output or operand.is_per_row:
                arrays[index] = None
    position_count = 0 if segments[0] is None else segments[0].size
    options = Options(axes, keepdims, reverse, exclusive, stage, is_product, position_count)
    signatures = tuple(map(get_signature, arrays))
    call = prepare_call(cupy.cuda.runtime.getDevice(), kernel, dtype, signatures, outputs, options)
    launches = RECORDED_LAUNCHES.get()
    results = call(arrays if launches is None else arrays.copy(), segments)
    if launches is not None:
        launches.append((call, arrays, results))
    return results


def _allocate_tree(size: int) -> Any:
    """Return scratch memory filled with 0xFF, which is freed when it is no longer referenced.

    During graph capture the memory is stream-ordered, so that the graph owns it. The pool would
    give it to another array, which each replay would overwrite.
    """
    memory = (cupy.cuda.malloc_async if is_capturing_with_pool() else cupy.cuda.alloc)(size)
    memory.memset_async(0xFF, size)
    return memory


def is_capturing() -> bool:
    stream = cupy.cuda.get_current_stream()
    return bool(stream.ptr != 0 and stream.is_capturing())


def is_capturing_with_pool() -> bool:
    """Whether a graph is being captured with one of CuPy's pools, which are not graph-aware."""
    pool = getattr(cupy.cuda.get_allocator(), "__self__", None)
    return isinstance(pool, cupy.cuda.MemoryPool) and is_capturing()


@cache
def _get_tuning(device: int) -> Tuning:
    if cupy.cuda.runtime.is_hip:
        raise RuntimeError("npy_logspace supports NVIDIA GPUs only, but this CuPy is for ROCm")
    gpu = cupy.cuda.Device(device)
    if int(gpu.compute_capability) < MIN_COMPUTE_CAPABILITY:
        raise RuntimeError(
            f"npy_logspace needs a GPU of sm_{MIN_COMPUTE_CAPABILITY} or later, "
            f"but device {device} is sm_{gpu.compute_capability}"
        )
    limit = min(TUNING.max_shared_bytes, gpu.attributes["MaxSharedMemoryPerBlockOptin"])
    return TUNING._replace(max_shared_bytes=limit)


@cache
def _compile(device: int, variant: Variant) -> Any:
    kernel = cupy.RawKernel(assemble_source(variant), "run_kernel", options=OPTIONS)
    kernel.max_dynamic_shared_size_bytes = _get_tuning(device).max_shared_bytes
    return kernel


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    ndim = max(map(len, shapes))
    columns = zip(*((1,) * (ndim - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in columns)


def _broadcast_strides(signature: Signature, ndim: int) -> Shape:
    shape, strides, _ = signature
    own = (0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True))
    return (*[0] * (ndim - len(shape)), *own)


def _order_strides(shape: Shape, item_size: int, model_strides: Shape) -> tuple[Shape, int]:
    """Return dense strides in the order of `model_strides`, and the size in bytes.

    Axes along which the model is broadcast keep their positions.
    """
    moving = [axis for axis, stride in enumerate(model_strides) if stride]
    axes_by_stride = iter(sorted(moving, key=lambda axis: -abs(model_strides[axis])))
    order = [next(axes_by_stride) if stride else axis for axis, stride in enumerate(model_strides)]
    strides, size = [0] * len(shape), item_size
    for axis in reversed(order):
        strides[axis], size = size, size * max(shape[axis], 1)
    return tuple(strides), size
