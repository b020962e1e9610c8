"""The grid of operations, dtypes, layouts and distributions, and seeded samples of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .cases import Case, Operands, Rng, make_operands_with_grad

Shape = tuple[int, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    get_shape: Callable[[int], Shape]  # takes the approximate element count
    axis: Any
    # Copies an array into this layout.
    apply_layout: Callable[[np.ndarray], np.ndarray] = np.ascontiguousarray


def _make_square_shape(size: int) -> Shape:
    return (math.isqrt(size), size // math.isqrt(size))


def _make_cube_shape(size: int) -> Shape:
    side = round(size ** (1 / 3))
    return (side, max(2, size // side**2), side)


LAYOUTS = {
    "one row": Layout(lambda size: (size,), 0),
    "square axis 0": Layout(_make_square_shape, 0),
    "square axis 1": Layout(_make_square_shape, 1),
    **{f"rows of {n}": Layout(lambda s, n=n: (max(1, s // n), n), 1) for n in (2, 3, 8, 17, 100)},
    **{f"{n} columns": Layout(lambda s, n=n: (max(2, s // n), n), 0) for n in (2, 3, 17)},
    "middle axis": Layout(_make_cube_shape, 1),
    "Fortran": Layout(_make_square_shape, 1, np.asfortranarray),
    "stride 2": Layout(lambda size: (size,), 0, lambda x: np.repeat(x, 2)[::2]),
    "reversed": Layout(lambda size: (size,), 0, lambda x: x[::-1].copy()[::-1]),
    **{f"axes {i}+{j}": Layout(_make_cube_shape, (i, j)) for i, j in ((0, 1), (0, 2), (1, 2))},
}
SINGLE_AXIS_LAYOUTS = [name for name, layout in LAYOUTS.items() if isinstance(layout.axis, int)]
SEGMENT_LENGTHS = {f"segments of {n}": n for n in (2, 3, 8, 17, 100)}
GROUP_LAYOUTS = {
    f"{order} {sizes} groups, width {width}": (order, sizes, width)
    for order in ("sorted", "shuffled")
    for sizes in ("70", "small", "heavy-tailed")
    for width in (1, 10)
}


def _draw_normal(rng: Rng, shape: Shape, axis: int) -> np.ndarray:
    return rng.normal(0, 3, shape)


def _draw_increasing(rng: Rng, shape: Shape, axis: int) -> np.ndarray:
    # The noise makes the two operands of an elementwise function differ.
    return 2 * np.indices(shape, sparse=True)[axis] + rng.random(shape)


def _draw_peaked(rng: Rng, shape: Shape, axis: int) -> np.ndarray:
    x = -10 - rng.exponential(5, shape)
    np.put_along_axis(x, x.argmax(axis, keepdims=True), -1e-4, axis)
    return x


def replace_random(rng: Rng, x: np.ndarray, fraction: float, value: Any) -> np.ndarray:
    return np.where(rng.random(x.shape) < fraction, value, x)


LOG_DISTRIBUTIONS = {
    "normal": _draw_normal,
    "offset": lambda *arguments: _draw_normal(*arguments) - 1e5,
    "increasing": _draw_increasing,
    "40% -inf": lambda rng, *arguments: replace_random(
        rng, _draw_normal(rng, *arguments), 0.4, -math.inf
    ),
    "bimodal": lambda rng, shape, axis: (
        _draw_normal(rng, shape, axis) - rng.choice([0, 1000], shape)
    ),
    "peaked": _draw_peaked,
}
FACTOR_DISTRIBUTIONS = {
    "near 1": lambda rng, shape, axis: rng.normal(1, 1e-3, shape),
    "uniform": lambda rng, shape, axis: rng.random(shape),
    "zeros": lambda rng, shape, axis: replace_random(rng, rng.normal(1, 1e-3, shape), 0.02, 0),
}
UNREPRESENTABLE = {"float16": ("offset", "increasing"), "int64": ("40% -inf", "peaked")}

REAL_DTYPES = ("float32", "float64")
COMPLEX_DTYPES = ("complex64", "complex128")
REDUCTIONS = ("logsumexp", "logmeanexp", "weighted logsumexp", "masked logsumexp")
SOFTMAXES = ("softmax", "log_softmax", "softmax_and_sum")
SCANS = ("logcumsumexp", "cumprod", "logcumsumexp_grad", "cumprod_grad")
REDUCTION_GRADIENTS = ("logsumexp_grad", "weighted logsumexp_grad", "masked logsumexp_grad")
REAL_ONLY = ("logsubexp", "log1mexp", "logmatmulexp")
LOGADDEXP_OPERATIONS = ("logaddexp", "logaddexp_grad", "outer", "reduceat", "at")
SOFTMAX_GRADIENTS = ("softmax_grad", "log_softmax_grad")
REAL_ONLY_GRADIENTS = tuple(f"{name}_grad" for name in REAL_ONLY)
RECURRENCES = ("log_linear_recurrence", "log_linear_recurrence_grad")
JVPS = ("logsumexp_jvp", "logcumsumexp_jvp")
GROUPED = ("grouped logsumexp", "grouped softmax", "grouped logcumsumexp")
# Their baselines are compiled for float32 and float64.
SIMD_DTYPES_ONLY = (*SOFTMAX_GRADIENTS, *REAL_ONLY_GRADIENTS, *RECURRENCES, *JVPS, *GROUPED)
OPERATIONS = (
    *REDUCTIONS,
    *SOFTMAXES,
    *SCANS,
    *REDUCTION_GRADIENTS,
    *REAL_ONLY,
    *LOGADDEXP_OPERATIONS,
    *SIMD_DTYPES_ONLY,
)
_SHARED_CATEGORIES = {
    "logsumexp, logmeanexp": REDUCTIONS[:2],
    "weighted or masked logsumexp": REDUCTIONS[2:],
    "softmax, log_softmax": SOFTMAXES,
    "logsumexp_grad": REDUCTION_GRADIENTS,
    "logsubexp, log1mexp": REAL_ONLY[:2],
    "logaddexp, .outer": ("logaddexp", "outer"),
    ".reduceat, .at": ("reduceat", "at"),
    "softmax gradients": SOFTMAX_GRADIENTS,
    "elementwise gradients": ("logaddexp_grad", *REAL_ONLY_GRADIENTS[:2]),
}


def get_category(operation: str) -> str:
    """Return the row of the report that `operation` counts in."""
    return next((key for key, names in _SHARED_CATEGORIES.items() if operation in names), operation)


def list_dtypes(operation: str) -> list[str]:
    """Return the dtypes that some baseline supports.

    float32 and float64 are listed three times, to make them more likely.
    """
    dtypes = [*REAL_DTYPES * 3]
    if operation in SIMD_DTYPES_ONLY:
        return dtypes
    # NumPy's float16 product accumulates too much error to be checked.
    if operation != "cumprod":
        dtypes += ["float16"]
    if operation not in (*REAL_ONLY, *SOFTMAXES):
        dtypes += COMPLEX_DTYPES
    if not operation.endswith("_grad"):
        dtypes += ["longdouble"] + ["clongdouble"] * (COMPLEX_DTYPES[0] in dtypes)
        dtypes += ["int64"] * (operation not in ("cumprod", "logmatmulexp"))
    return dtypes


def list_layouts(operation: str) -> list[str]:
    if operation in ("reduceat", "at"):
        return list(SEGMENT_LENGTHS)
    if operation in GROUPED:
        return list(GROUP_LAYOUTS)
    if operation == "outer":
        return ["square axis 1", "rows of 3", "rows of 17"]
    return (
        list(LAYOUTS)
        if operation in (*REDUCTIONS, *SOFTMAXES, *REDUCTION_GRADIENTS)
        else SINGLE_AXIS_LAYOUTS
    )


def list_distributions(operation: str, dtype: str) -> list[str]:
    distributions = FACTOR_DISTRIBUTIONS if operation.startswith("cumprod") else LOG_DISTRIBUTIONS
    return [name for name in distributions if name not in UNREPRESENTABLE.get(dtype, ())]


def make_grid_case(
    operation: str, dtype: str, layout: str, distribution: str, size: int, scan_option: str = ""
) -> Case:
    def draw_values(rng: Rng, shape: Shape, axis: Any = 0) -> np.ndarray:
        x = (LOG_DISTRIBUTIONS | FACTOR_DISTRIBUTIONS)[distribution](rng, shape, int(np.max(axis)))
        if np.dtype(dtype).kind == "c":
            phase = 1j * rng.uniform(-math.pi, math.pi, shape)
            x = x * np.exp(phase) if distribution in FACTOR_DISTRIBUTIONS else x + phase
        return x.astype(dtype, copy=False)

    if layout in GROUP_LAYOUTS:
        build_operands = partial(_make_group_operands, draw_values, size, *GROUP_LAYOUTS[layout])
    elif layout in SEGMENT_LENGTHS:
        build_operands = partial(
            _make_segment_operands, operation, draw_values, size, SEGMENT_LENGTHS[layout]
        )
    else:
        build_operands = partial(
            _make_axis_operands, operation, draw_values, size, LAYOUTS[layout], scan_option
        )
    label = ", ".join(filter(None, [dtype, layout, scan_option, distribution, f"n={size}"]))
    return Case(operation, label, build_operands)


def _make_axis_operands(
    operation: str,
    draw_values: Callable[..., np.ndarray],
    size: int,
    layout: Layout,
    scan_option: str,
    rng: Rng,
) -> Operands:
    shape = layout.get_shape(size)
    if operation == "outer":
        return Operands((draw_values(rng, shape[:1]), draw_values(rng, shape[1:])))
    x, options = draw_values(rng, shape, layout.axis), {}
    match operation.removesuffix("_grad"):
        case "log1mexp":
            arrays = [-np.abs(x)]
        case "logaddexp":
            arrays = [x, draw_values(rng, shape, layout.axis)]
        case "logsubexp":
            other = draw_values(rng, shape, layout.axis)
            arrays = [np.maximum(x, other), np.minimum(x, other)]
        case "log_linear_recurrence":
            arrays = [-rng.exponential(0.1, shape).astype(x.dtype), x]
            options = {"axis": layout.axis}
        case "logsumexp_jvp" | "logcumsumexp_jvp":
            arrays, options = [x, rng.normal(size=shape).astype(x.dtype)], {"axis": layout.axis}
        case forward_operation:
            arrays, options = (
                [x],
                {"axis": layout.axis} | ({scan_option: True} if scan_option else {}),
            )
            if forward_operation == "weighted logsumexp":
                arrays.append(rng.uniform(0.1, 2, shape).astype(np.result_type(x, 1.0)))
            elif forward_operation == "masked logsumexp":
                arrays.append(rng.random(shape) < 0.7)
    return make_operands_with_grad(
        rng, operation, tuple(map(layout.apply_layout, arrays)), **options
    )


def _make_group_operands(
    draw_values: Callable[..., np.ndarray], size: int, order: str, sizes: str, width: int, rng: Rng
) -> Operands:
    length = max(1, size // width)
    if sizes == "heavy-tailed":
        ends = rng.zipf(2, length).cumsum()
        labels = np.searchsorted(ends, np.arange(length), "right")
    else:
        labels = np.sort(rng.integers(70 if sizes == "70" else max(1, length // 10), size=length))
    labels = rng.permutation(labels) if order == "shuffled" else labels
    return Operands(
        (draw_values(rng, (length, width)), labels), {"num_groups": int(labels.max()) + 1}
    )


def _make_segment_operands(
    operation: str, draw_values: Callable[..., np.ndarray], size: int, length: int, rng: Rng
) -> Operands:
    x, segment_count = draw_values(rng, (size,)), max(1, size // length)
    if operation == "reduceat":
        return make_segmented_operands(rng, x, segment_count)
    destination = draw_values(rng, (segment_count,)).astype(np.result_type(x, 1.0))
    return Operands((x, rng.integers(segment_count, size=size), destination))


def make_segmented_operands(rng: Rng, x: np.ndarray, segment_count: int) -> Operands:
    """Return `x`, random segment starts, and segment ids, whose computation is not timed."""
    starts = np.append(0, 1 + np.sort(rng.choice(len(x) - 1, segment_count - 1, replace=False)))
    return Operands(
        (x, starts, np.repeat(np.arange(segment_count), np.diff(starts, append=len(x))))
    )


STANDARD_DEVIATIONS = {"narrow": 3, "wide": 500}


def make_product_case(
    operation: str, dtype: str, left: Shape, right: Shape, dynamic_range: str
) -> Case:
    def build_operands(rng: Rng) -> Operands:
        arrays = (
            rng.normal(0, STANDARD_DEVIATIONS[dynamic_range], shape).astype(dtype)
            for shape in (left, right)
        )
        return make_operands_with_grad(rng, operation, tuple(arrays))

    return Case(operation, f"{dtype}, {left} by {right}, {dynamic_range}", build_operands)


def list_product_shapes(term_count: int) -> list[tuple[Shape, Shape]]:
    """Return the shapes of a matrix-vector, vector-matrix, batched 8 by 8 and matrix product."""
    (m, n), (i, j, k), batch = (
        _make_square_shape(term_count),
        _make_cube_shape(term_count),
        (max(1, term_count // 8**3), 8, 8),
    )
    return [((m, n), (n,)), ((m,), (m, n)), (batch, batch), ((i, j), (j, k))]


def cycle_shuffled(rng: Rng, choices: Sequence[T]) -> Iterator[T]:
    """Yield `choices` indefinitely, in a new random order on each pass."""
    while True:
        yield from (choices[index] for index in rng.permutation(len(choices)))


def draw_choice(rng: Rng, choices: Sequence[T]) -> T:
    return next(cycle_shuffled(rng, choices))


def draw_case(rng: Rng, operation: str, size: int, max_item_size: int = 32) -> Case:
    dtype = draw_choice(
        rng, [name for name in list_dtypes(operation) if np.dtype(name).itemsize <= max_item_size]
    )
    if operation.startswith("logmatmulexp"):
        case = make_product_case(
            operation,
            dtype,
            *draw_choice(rng, list_product_shapes(size)),
            draw_choice(rng, list(STANDARD_DEVIATIONS)),
        )
    else:
        layout, distribution = (
            draw_choice(rng, list_layouts(operation)),
            draw_choice(rng, list_distributions(operation, dtype)),
        )
        scan_option = (
            draw_choice(rng, ["", "", "", "reverse", "exclusive"]) if operation in SCANS else ""
        )
        case = make_grid_case(operation, dtype, layout, distribution, size, scan_option)
    return replace(case, category=get_category(operation))
