"""Chooses the tiles and launches of a CUDA kernel. `src/gpu/params.h` has the C structs."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels import Kernel
from .source import Variant

Shape = tuple[int, ...]

STAGES = ("whole", "upsweep", "suffix_upsweep", "combine", "combine_suffixes", "downsweep")
WHERE, PREFIX, SUFFIX, ARRAY_COUNT = range(6, 10)
MAX_FIELDS = 16
PACKET_BYTES = 16
BANK_BYTES = 128
# A kernel's arguments are limited to 4 KB, and larger ones launch more slowly.
AXIS_CAPACITIES = (4, 42)
SEGMENT_TREE_RADIX = 8
BUILD_FORWARD_TREE, BUILD_BACKWARD_TREE, PROCESS_RUNS = range(3)


class Tuning(NamedTuple):
    """The constants that shape tiles, chosen from an H100's limits. Tests shrink them."""

    warp_size: int = 32
    row_block_threads: int = 128
    column_block_threads: int = 256
    thread_bytes: int = 260
    """Shared memory per thread. More amortizes the block scan; less raises occupancy."""
    gradient_thread_bytes: int = 400
    line_bytes: int = 128
    """The width of a tile of adjacent columns."""
    min_tile_elements: int = 2048
    """A tile that would be smaller spans several axes, at a higher cost per element."""
    band_bytes: int = 8 << 20
    """A row that is read twice is still in the L2 cache if this much is read in between."""
    upsweep_lead: int = 256
    """Extra upsweeps before the first downsweep, which then need not wait for them."""
    elementwise_packets: int = 1
    segment_items: int = 8
    """Positions per thread in a call on segments."""
    product_size: int = 16
    product_steps: int = 64
    max_shared_bytes: int = 113 << 10
    """Per block. The device's limit replaces it if that is lower."""


class Layout(NamedTuple):
    """The arrays of a call, in the order of `src/gpu/params.h`. An absent one has no strides."""

    shape: Shape
    axes: Shape
    strides: tuple[Shape | None, ...]
    storage: tuple[int, ...]
    field_strides: tuple[int, int] = (0, 0)


class Launch(NamedTuple):
    grid: tuple[int]
    block: tuple[int]
    shared_bytes: int
    geometry: Any


class Plan(NamedTuple):
    variant: Variant
    launches: tuple[Launch, ...]
    tree_bytes: int = 0


class _Axis(NamedTuple):
    size: int
    strides: Shape

    def sum_abs_strides(self, operands: Sequence[int]) -> int:
        return sum(abs(self.strides[index]) for index in operands)


class Planner:
    """Plans one stage of one kernel on one layout."""

    def __init__(
        self,
        name: str,
        kernel: Kernel,
        dtype: np.dtype[Any],
        layout: Layout,
        stage: str,
        tuning: Tuning,
    ) -> None:
        self.name, self.kernel, self.layout, self.stage, self.tuning = (
            name,
            kernel,
            layout,
            stage,
            tuning,
        )
        self.is_complex = dtype.kind == "c"
        self.real_size = 8 if dtype.char in "dD" else 4
        self.number_size = self.real_size << self.is_complex
        self.step_operands = [i for i, x in enumerate(kernel.operands) if not x.is_per_row]
        row_axes = [axis for axis in range(len(layout.shape)) if axis not in layout.axes]
        self.row_axes, self.step_axes = self._coalesce(row_axes), self._coalesce(layout.axes)
        self.row_count = math.prod(axis.size for axis in self.row_axes)
        self.step_count = math.prod(axis.size for axis in self.step_axes)

    def plan(self, reverse: bool, exclusive: bool) -> Plan:
        if self.kernel.kind == "elementwise":
            return self._plan_elementwise()
        if self.stage.startswith("combine"):
            threads = self.tuning.row_block_threads
            launch = self._make_launch(
                -(-self.row_count // threads), threads, 0, is_reversed=reverse
            )
            return Plan(self._make_variant("combine", threads), (launch,))
        return self._plan_agent(reverse, exclusive)

    def plan_product(self) -> Plan:
        """For logdotexp on axes (..., row, column, step)."""
        *stack, row, column, _ = range(len(self.layout.shape))
        self.row_axes = [self._get_axis(column), self._get_axis(row), *self._coalesce(stack)]
        size, steps = self.tuning.product_size, self.tuning.product_steps
        across, down = (-(-axis.size // size) for axis in self.row_axes[:2])
        block_count = across * down * math.prod(axis.size for axis in self.row_axes[2:])
        buffer_size = size * (steps + 1)
        launch = self._make_launch(
            block_count, size**2, 2 * buffer_size * self.number_size,
            items_per_thread=steps, tile_rows=size, pitch=steps + 1, buffer_size=buffer_size,
            groups_per_line=across, group_count=across * down,
        )  # fmt: skip
        return Plan(self._make_variant("product", size**2), (launch,))

    def plan_segments(self, position_count: int, exclusive: bool) -> Plan:
        """For `src/gpu/segments.h`, with a launch for each level of each tree that is needed."""
        threads, items = self.tuning.row_block_threads, self.tuning.segment_items
        self.step_axes, self.step_count = [self._get_axis(self.layout.axes[0])], position_count
        sizes = [-(-position_count // items)]
        while sizes[-1] > SEGMENT_TREE_RADIX:
            sizes.append(-(-sizes[-1] // SEGMENT_TREE_RADIX))
        is_reduction = self.kernel.kind == "reduction"
        trees = [] if is_reduction and self.stage == "downsweep" else [BUILD_FORWARD_TREE]
        if self._needs_second_sweep():
            trees.append(BUILD_BACKWARD_TREE)
        passes = [(tree, level) for tree in trees for level in range(len(sizes))]
        launches = tuple(
            self._make_launch(
                -(-sizes[level] * self.row_count // threads), threads, 0, items_per_thread=items,
                node_count=sum(sizes), segment_pass=name, tree_level=level,
            )
            for name, level in [*passes, (PROCESS_RUNS, 0)]
        )  # fmt: skip
        variant = self._make_variant("segments", threads)
        field_count = self.kernel.field_count + max(
            self.kernel.field_count, self.kernel.suffix_field_count
        )
        return Plan(
            variant._replace(is_exclusive=exclusive, max_items=items),
            launches,
            self.row_count * sum(sizes) * field_count * self.real_size,
        )

    def _needs_second_sweep(self) -> bool:
        """Whether a step's result depends on later steps, beyond what the caller supplies."""
        if self.kernel.kind == "scan_gradient":
            return self.stage != "upsweep"
        is_reduction = self.kernel.kind == "reduction"
        return is_reduction and self.kernel.has_step_outputs and self.stage == "whole"

    def _plan_elementwise(self) -> Plan:
        threads = self.tuning.row_block_threads
        element_size = 2 if self.layout.storage[len(self.kernel.operands) - 1] else self.number_size
        size = threads * self.tuning.elementwise_packets * PACKET_BYTES // element_size
        launch = self._make_launch(-(-self.row_count // size), threads, 0, tile_rows=size)
        return Plan(self._make_variant("elementwise", threads), (launch,))

    def _plan_agent(self, reverse: bool, exclusive: bool) -> Plan:
        tuning, kernel, step_count = self.tuning, self.kernel, self.step_count
        is_gradient = kernel.kind == "scan_gradient"
        thread_bytes = tuning.gradient_thread_bytes if is_gradient else tuning.thread_bytes
        tiles = self._choose_tiles(thread_bytes)
        while self._get_shared_bytes(tiles, kernel.gpu_buffer_count) > tuning.max_shared_bytes:
            tiles = self._choose_tiles(tiles.thread_bytes * 3 // 4)
        tile_count = max(1, -(-step_count // (tiles.row_threads * tiles.items_per_thread)))
        groups_per_line = -(-tiles.line_size // tiles.tile_rows)
        group_count = self.row_count // tiles.line_size * groups_per_line

        node_count, level_size = 1, tile_count
        while level_size > 1:
            node_count += level_size
            level_size = -(-level_size // min(tiles.row_threads, tuning.warp_size))
        field_counts = (kernel.field_count, kernel.suffix_field_count)
        node_bytes = sum(_round_up(count * self.real_size, 8) for count in field_counts)

        has_upsweep = tile_count > 1 and self._needs_second_sweep()
        # Adjacent columns advance together, which reads memory in order, unless a narrower band
        # lets the downsweep find its tiles in the cache.
        band_width = groups_per_line if tiles.is_columns else 1
        group_bytes = tiles.tile_rows * step_count * self.number_size
        is_cached = has_upsweep and group_bytes * min(band_width, 4) <= tuning.band_bytes
        if is_cached:
            band_width = min(band_width, tuning.band_bytes // group_bytes)
        work_count = _round_up(group_count, band_width) * tile_count

        def make_launch(upsweep_count: int, downsweep_count: int, lead: int) -> Launch:
            buffer_count = kernel.gpu_buffer_count
            if not downsweep_count:
                buffer_count = sum(x.role == "step_input" for x in kernel.operands)
            return self._make_launch(
                upsweep_count + downsweep_count, tiles.thread_count,
                self._get_shared_bytes(tiles, buffer_count),
                line_size=tiles.line_size, items_per_thread=tiles.items_per_thread,
                tile_rows=tiles.tile_rows, tile_count=tile_count,
                row_threads_log2=tiles.row_threads.bit_length() - 1, is_columns=tiles.is_columns,
                is_multi_axis=tiles.is_multi_axis, is_reversed=reverse, pitch=tiles.pitch,
                buffer_size=tiles.buffer_size, groups_per_line=groups_per_line,
                group_count=group_count, band_width=band_width, upsweep_count=upsweep_count,
                upsweep_lead=lead, node_count=node_count,
            )  # fmt: skip

        launches = [make_launch(0, work_count, 0)]
        if is_cached:
            lead = min(work_count, band_width * tile_count + tuning.upsweep_lead)
            launches = [make_launch(work_count, work_count, lead)]
        elif has_upsweep:
            launches.insert(0, make_launch(work_count, 0, work_count))
        variant = self._make_variant("agent", tuning.column_block_threads)._replace(
            has_short_rows=tiles.row_threads == 1,
            is_exclusive=exclusive,
            max_items=self._get_max_items(thread_bytes),
            warp_aggregate_bytes=self._get_shared_bytes(tiles, 0),
        )
        tree_bytes = self.row_count * node_count * node_bytes if tile_count > 1 else 0
        return Plan(variant, tuple(launches), tree_bytes)

    def _get_max_items(self, thread_bytes: int) -> int:
        return thread_bytes // (self.number_size * self.kernel.gpu_buffer_count) | 1

    def _get_shared_bytes(self, tiles: "_Tiles", buffer_count: int) -> int:
        warp_count = self.tuning.column_block_threads // self.tuning.warp_size
        aggregate_bytes = 2 * warp_count * MAX_FIELDS * self.real_size
        return aggregate_bytes + buffer_count * tiles.buffer_size * self.number_size

    def _choose_tiles(self, thread_bytes: int) -> "_Tiles":
        tuning, length = self.tuning, max(self.step_count, 1)
        first_row, first_step = self.row_axes[0], self.step_axes[0]
        row_stride, step_stride = (
            x.sum_abs_strides(self.step_operands) for x in (first_row, first_step)
        )
        is_columns = self.row_count > 1 and (row_stride < step_stride or length == 1)
        is_multi_axis = len(self.step_axes) > 1 or (
            len(self.row_axes) > 1 and first_row.size * length < tuning.min_tile_elements
        )
        line_size = self.row_count if is_multi_axis else first_row.size

        items = max_items = self._get_max_items(thread_bytes)
        block_threads = tuning.column_block_threads if is_columns else tuning.row_block_threads
        if length <= tuning.column_block_threads * max_items < 2 * length:  # the row fits one tile
            block_threads = tuning.column_block_threads
        min_rows = min(line_size, tuning.line_bytes // self.number_size) if is_columns else 1
        row_threads = min(_ceil_pow2(-(-length // items)), _floor_pow2(block_threads // min_rows))
        rows_per_thread = max(1, items // length) if row_threads == 1 else 1
        if length <= row_threads * max_items:  # one tile needs no look-back
            items = -(-length // row_threads) | 1
        tile_rows = min(line_size, block_threads // row_threads * rows_per_thread)
        thread_count = _round_up(min(block_threads, tile_rows * row_threads), tuning.warp_size)

        tile_steps = min(length, row_threads * items)
        line_count, size = (tile_steps, tile_rows) if is_columns else (tile_rows, tile_steps)
        is_whole_line = size == (line_size if is_columns else length)
        pitch = self._choose_pitch(size, is_whole_line, is_columns, row_threads, items)
        buffer_size = _round_up(
            line_count * pitch, PACKET_BYTES // min(self.number_size, PACKET_BYTES)
        )
        return _Tiles(
            thread_bytes, is_columns, is_multi_axis, line_size, row_threads, items, tile_rows,
            thread_count, pitch, buffer_size,
        )  # fmt: skip

    def _choose_pitch(
        self, size: int, is_whole_line: bool, is_columns: bool, row_threads: int, items: int
    ) -> int:
        """Pad the lines of a tile by whole packets, for the fewest bank conflicts."""
        packet_size, bank_count = PACKET_BYTES // self.number_size, BANK_BYTES // self.number_size
        if size % packet_size and is_whole_line:  # unpadded, the lines are copied as one
            return size

        def count_conflicts(pitch: int) -> int:
            row_stride, step_stride = (1, pitch) if is_columns else (pitch, 1)
            rows_and_ranks = (divmod(lane, row_threads) for lane in range(bank_count))
            offsets = (
                row * row_stride + rank * items * step_stride for row, rank in rows_and_ranks
            )
            return max(Counter(offset % bank_count for offset in offsets).values())

        size = _round_up(size, packet_size)
        max_padding = min(bank_count, max(size // 4, packet_size))
        return min(range(size, size + max_padding + 1, packet_size), key=count_conflicts)

    def _get_axis(self, axis: int) -> _Axis:
        strides = tuple(0 if own is None else own[axis] for own in self.layout.strides)
        return _Axis(self.layout.shape[axis], strides)

    def _coalesce(self, axes: Sequence[int]) -> list[_Axis]:
        """Return at least one axis, innermost first, with contiguous axes merged."""
        candidates = [self._get_axis(axis) for axis in axes if self.layout.shape[axis] != 1]
        if any(axis.size == 0 for axis in candidates):
            return [_Axis(0, (0,) * ARRAY_COUNT)]
        merged: list[_Axis] = []
        for axis in sorted(candidates, key=lambda axis: axis.sum_abs_strides(self.step_operands)):
            if merged and axis.strides == tuple(s * merged[-1].size for s in merged[-1].strides):
                merged[-1] = merged[-1]._replace(size=merged[-1].size * axis.size)
            else:
                merged.append(axis)
        return merged or [_Axis(1, (0,) * ARRAY_COUNT)]

    def _get_axis_capacity(self) -> int:
        count = len(self.row_axes) + len(self.step_axes)
        if count > AXIS_CAPACITIES[-1]:
            raise ValueError(
                f"the operands have {count} separate axes, but a GPU supports {AXIS_CAPACITIES[-1]}"
            )
        return min(capacity for capacity in AXIS_CAPACITIES if capacity >= count)

    def _make_variant(self, driver: str, block_threads: int) -> Variant:
        # Shared memory fits three blocks of the agent, or two of a gradient, so a thread can have
        # 80 or 128 registers at no cost.
        min_blocks = 1 if self.is_complex else 2 if self.kernel.kind == "scan_gradient" else 3
        # Larger aggregates would spill from those registers. A scan also holds a prefix, and a
        # reduction its other operands.
        kernel = self.kernel
        extra_count = (
            kernel.gpu_buffer_count - 1 if kernel.kind == "reduction" else kernel.field_count
        )
        state_bytes = (kernel.field_count + extra_count) * self.real_size
        min_blocks = min(min_blocks, 3 if state_bytes <= 48 else 2 if state_bytes <= 72 else 1)
        if kernel.kind == "scan_gradient" and self.real_size == 8:
            min_blocks = 1
        return Variant(
            self.name, driver, 8 * self.real_size, self.is_complex, STAGES.index(self.stage),
            has_narrow_storage=any(self.layout.storage), has_short_rows=False, is_exclusive=False,
            axis_capacity=self._get_axis_capacity(), block_threads=block_threads,
            min_blocks=min_blocks, max_items=0, warp_aggregate_bytes=0,
        )  # fmt: skip

    def _make_launch(
        self, block_count: int, thread_count: int, shared_bytes: int, **fields: int
    ) -> Launch:
        if block_count >= 1 << 31:
            raise ValueError(f"operands with shape {self.layout.shape} are too large for a GPU")
        geometry = np.zeros(1, _make_geometry_dtype(self._get_axis_capacity()))
        values = fields | {
            "row_count": self.row_count,
            "step_count": self.step_count,
            "field_strides": self.layout.field_strides,
            "row_axis_count": len(self.row_axes),
            "step_axis_count": len(self.step_axes),
            "storage": self.layout.storage,
        }
        for name, value in values.items():
            geometry[name] = value
        for index, axis in enumerate(self.row_axes + self.step_axes):
            reciprocal = -(-(1 << 64) // axis.size) if axis.size > 1 else 0
            geometry["axes"][0, index] = (axis.size, reciprocal, axis.strides)
        return Launch((block_count,), (thread_count,), shared_bytes, geometry)


class _Tiles(NamedTuple):
    thread_bytes: int
    is_columns: bool
    is_multi_axis: bool
    line_size: int
    row_threads: int
    items_per_thread: int
    tile_rows: int
    thread_count: int
    pitch: int
    buffer_size: int


def _make_geometry_dtype(axis_capacity: int) -> np.dtype[Any]:
    int_fields = (
        "items_per_thread tile_rows tile_count row_threads_log2 is_columns is_multi_axis "
        "is_reversed pitch buffer_size groups_per_line group_count band_width upsweep_count "
        "upsweep_lead node_count segment_pass tree_level row_axis_count step_axis_count"
    )
    axis = np.dtype([("size", "i8"), ("reciprocal", "u8"), ("strides", "i8", ARRAY_COUNT)])
    return np.dtype(
        [
            *((name, "i8") for name in ("row_count", "step_count", "line_size")),
            ("field_strides", "i8", 2),
            *((name, "i4") for name in int_fields.split()),
            ("storage", "i4", ARRAY_COUNT),
            ("axes", axis, axis_capacity),
        ],
        align=True,
    )


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _ceil_pow2(value: int) -> int:
    return 1 << (value - 1).bit_length()


def _floor_pow2(value: int) -> int:
    return 1 << value.bit_length() - 1
