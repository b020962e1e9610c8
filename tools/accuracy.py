"""Measure the errors of npy_logspace, NumPy, SciPy and PyTorch, and write docs/accuracy.md.

Run it as ``python tools/accuracy.py``. It uses the references, inputs and bounds in tests/support.
"""

import platform
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import scipy.special
import torch

import npy_logspace as ls
from npy_logspace import _npy_logspace as core

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support import bounds, distributions, reference, reference_gradients  # noqa: E402
from support.expected import ensure_tuple  # noqa: E402

PACKAGE = "npy_logspace"
BASELINES = ["NumPy", "SciPy", "PyTorch"]
COLORS = {PACKAGE: "#0072b2", "NumPy": "#e69f00", "SciPy": "#009e73", "PyTorch": "#d55e00"}
REAL_DTYPES, COMPLEX_DTYPES = ["float32", "float64"], ["complex64", "complex128"]
SHAPES = [(2000, 2), (400, 10), (8, 1000), (1, 30_000)]
CHART_LENGTHS = [10**power for power in range(1, 8)]
CHART_DISTRIBUTIONS = ["normal", "constant", "slow_ramp", "ramp_to_zero"]

Array = np.ndarray
Inputs = Callable[[np.random.Generator, tuple[int, int], str], Iterator[tuple[str, list[Array]]]]


def make_log_inputs(prepare: Callable[[Array, np.random.Generator], list[Array]]) -> Inputs:
    """Return a generator of ``prepare(x, rng)`` for an `x` from each distribution of logarithms."""
    return lambda rng, shape, dtype: (
        (name, prepare(distributions.draw_logs(name, rng, shape, dtype), rng))
        for name in distributions.LOG_DISTRIBUTIONS
    )


def generate_factor_inputs(
    rng: np.random.Generator, shape: tuple[int, int], dtype: str
) -> Iterator[Any]:
    for name in distributions.FACTOR_DISTRIBUTIONS:
        yield (
            name,
            [
                distributions.draw_factors(name, rng, shape, dtype),
                distributions.draw_grads(rng, shape, dtype),
            ],
        )


def pair_with_neighbors(x: Array) -> list[Array]:
    return [x, np.roll(x, 1, -1)]


ROWS = make_log_inputs(lambda x, rng: [x])
PAIRS = make_log_inputs(lambda x, rng: pair_with_neighbors(x))
ORDERED_PAIRS = make_log_inputs(lambda x, rng: list(np.sort(pair_with_neighbors(x), axis=0)[::-1]))
NEGATIVES = make_log_inputs(lambda x, rng: [-abs(x)])
WEIGHTED = make_log_inputs(
    lambda x, rng: [x, distributions.draw_weights("signed", rng, x.shape, x.dtype)]
)
MATRICES = make_log_inputs(lambda x, rng: [x[:50], x[-50:, ::-1].T.copy()])
ROW_GRADS = make_log_inputs(lambda x, rng: [x, distributions.draw_grads(rng, x.shape[:1], x.dtype)])
STEP_GRADS = make_log_inputs(lambda x, rng: [x, distributions.draw_grads(rng, x.shape, x.dtype)])
PAIR_GRADS = make_log_inputs(
    lambda x, rng: [*pair_with_neighbors(x), distributions.draw_grads(rng, x.shape, x.dtype)]
)


def wrap_torch_forward(function: Callable[..., Any], *options: Any) -> Callable[..., Array]:
    return lambda *arrays: function(*map(torch.tensor, arrays), *options).numpy()


def wrap_torch_backward(function: Callable[..., Any], *options: Any) -> Callable[..., Any]:
    def compute_gradients(*arrays: Array) -> tuple[Array, ...]:
        inputs = [torch.tensor(x, requires_grad=True) for x in arrays[:-1]]
        gradients = torch.autograd.grad(
            function(*inputs, *options), inputs, torch.tensor(arrays[-1])
        )
        return tuple(gradient.resolve_conj().numpy() for gradient in gradients)

    return compute_gradients


def make_call(name: str) -> Callable[..., Any]:
    return lambda module, *arrays: getattr(module, name)(*arrays)


def make_row_call(name: str) -> Callable[..., Any]:
    return lambda module, *arrays: getattr(module, name)(*arrays, axis=-1)


class Operation(NamedTuple):
    name: str
    inputs: Inputs
    call: Callable[..., Any]
    """``call(module, *arrays)``, where `module` is npy_logspace or a reference module."""
    baselines: dict[str, Callable[..., Any]]
    dtypes: list[str] = REAL_DTYPES

    def compute_expected(self, arrays: list[Array]) -> Any:
        return self.call(
            reference_gradients if self.name.endswith("_grad`") else reference, *arrays
        )


def make_scipy_call(name: str) -> Callable[[Array], Array]:
    return lambda x: getattr(scipy.special, name)(x, axis=-1)


def compute_weighted_log_abs(module: Any, a: Array, b: Array) -> Any:
    return module.logsumexp(a, -1, b, return_sign=True)[0]


SCAN = Operation(
    "`logcumsumexp`",
    ROWS,
    make_row_call("logcumsumexp"),
    {
        "NumPy": lambda x: np.logaddexp.accumulate(x, -1),
        "PyTorch": wrap_torch_forward(torch.logcumsumexp, -1),
    },
    REAL_DTYPES + COMPLEX_DTYPES,
)
REDUCTION = Operation(
    "`logsumexp`",
    ROWS,
    make_row_call("logsumexp"),
    {
        "NumPy": lambda x: np.logaddexp.reduce(x, -1),
        "SciPy": make_scipy_call("logsumexp"),
        "PyTorch": wrap_torch_forward(torch.logsumexp, -1),
    },
    REAL_DTYPES + COMPLEX_DTYPES,
)
OPERATIONS = [
    Operation(
        "`logaddexp`",
        PAIRS,
        make_call("logaddexp"),
        {"NumPy": np.logaddexp, "PyTorch": wrap_torch_forward(torch.logaddexp)},
        REAL_DTYPES + COMPLEX_DTYPES,
    ),
    REDUCTION,
    SCAN,
    Operation(
        "`logsumexp` with `b`",
        WEIGHTED,
        compute_weighted_log_abs,
        {"SciPy": lambda a, b: compute_weighted_log_abs(scipy.special, a, b)},
    ),
    Operation("`logmeanexp`", ROWS, make_row_call("logmeanexp"), {}),
    Operation("`logsubexp`", ORDERED_PAIRS, make_call("logsubexp"), {}),
    Operation("`log1mexp`", NEGATIVES, make_call("log1mexp"), {}),
    *(
        Operation(
            f"`{name}`",
            ROWS,
            make_row_call(name),
            {
                "SciPy": make_scipy_call(name),
                "PyTorch": wrap_torch_forward(getattr(torch, name), -1),
            },
        )
        for name in ("softmax", "log_softmax")
    ),
    Operation("`logmatmulexp`", MATRICES, make_call("logmatmulexp"), {}),
    Operation(
        "`logaddexp_grad`",
        PAIR_GRADS,
        make_call("logaddexp_grad"),
        {"PyTorch": wrap_torch_backward(torch.logaddexp)},
    ),
    *(
        Operation(
            f"`{name}_grad`",
            inputs,
            make_row_call(f"{name}_grad"),
            {"PyTorch": wrap_torch_backward(getattr(torch, name), -1)},
        )
        for name, inputs in [
            ("logsumexp", ROW_GRADS),
            ("logcumsumexp", STEP_GRADS),
            ("cumprod", generate_factor_inputs),
        ]
    ),
]


class ErrorSummary:
    """One library's maximum finite error, as a fraction of the bound, and the case that gave it."""

    def __init__(self) -> None:
        self.max_error, self.worst_case, self.has_incorrect_special_value = 0.0, "", False

    def add_results(self, results: Any, expected_results: Any, case: str) -> None:
        for actual, expected in zip(
            ensure_tuple(results), ensure_tuple(expected_results), strict=True
        ):
            errors = expected.compute_error_ratios(actual)
            self.has_incorrect_special_value |= bool(np.isinf(errors).any())
            max_error = float(min(errors[np.isfinite(errors)].max(initial=0), 1e300))
            if max_error > self.max_error:
                self.max_error, self.worst_case = max_error, case

    def __str__(self) -> str:
        format_spec = ".2f" if self.max_error < 10 else ",.0f" if self.max_error < 1e6 else ".0e"
        return format(self.max_error, format_spec) + " †" * self.has_incorrect_special_value


def generate_results(operation: Operation, arrays: list[Array]) -> Iterator[tuple[str, Any]]:
    """Yield our results on each SIMD target, then those of each baseline that has the dtype."""
    for target in core.list_targets():
        core.set_target(target)
        yield PACKAGE, operation.call(ls, *arrays)
    for baseline, call in operation.baselines.items():
        if baseline != "NumPy" or not np.iscomplexobj(arrays[0]):
            yield baseline, call(*arrays)


def measure_table_row(operation: Operation, dtype: str) -> str:
    rng, summaries = np.random.default_rng(0), dict[str, ErrorSummary]()
    for shape in SHAPES:
        for distribution, arrays in operation.inputs(rng, shape, dtype):
            expected = operation.compute_expected(arrays)
            case = f"{distribution}, n = {shape[-1]:,}"
            for library, results in generate_results(operation, arrays):
                summaries.setdefault(library, ErrorSummary()).add_results(results, expected, case)
    cells = [operation.name, dtype, f"**{summaries[PACKAGE]}**", summaries[PACKAGE].worst_case]
    cells += [str(summaries.get(baseline, "")) for baseline in BASELINES]
    return "| " + " | ".join(cells) + " |"


def measure_table() -> str:
    header = ["operation", "dtype", "ours", "our worst case", *BASELINES]
    rows = [
        measure_table_row(operation, dtype)
        for operation in OPERATIONS
        for dtype in operation.dtypes
    ]
    separator = "| --- | --- | ---: | --- |" + " ---: |" * len(BASELINES)
    return "\n".join([f"| {' | '.join(header)} |", separator, *rows])


def measure_errors_by_length(dtype: str) -> dict[tuple[str, str], list[float]]:
    """Return each library's errors in the reduction and the scan, at each of CHART_LENGTHS.

    Long scans are checked at 1,000 outputs.
    """
    curves: dict[tuple[str, str], list[float]] = {}
    for n in CHART_LENGTHS:
        stride, summaries = max(1, n // 1000), dict[tuple[str, str], ErrorSummary]()
        for distribution in CHART_DISTRIBUTIONS:
            x = distributions.draw_logs(distribution, np.random.default_rng(0), (n,), dtype)
            sampled = reference.sample_logcumsumexp(x, stride)
            total = sampled.map_arrays(lambda field: field[-1])
            for library, y in generate_results(SCAN, [x]):
                summary = summaries.setdefault((SCAN.name, library), ErrorSummary())
                summary.add_results(y[stride - 1 :: stride], sampled, "")
            for library, y in generate_results(REDUCTION, [x]):
                summary = summaries.setdefault((REDUCTION.name, library), ErrorSummary())
                summary.add_results(y, total, "")
        for key, summary in summaries.items():
            curves.setdefault(key, []).append(summary.max_error)
    return curves


def draw_chart(path: Path) -> None:
    figure, subplots = plt.subplots(
        2, 2, figsize=(9, 6.5), sharex=True, sharey=True, layout="constrained"
    )
    lines = {}
    for column, dtype in zip(subplots.T, REAL_DTYPES, strict=True):
        for (name, library), errors in measure_errors_by_length(dtype).items():
            axes = column[int(name == REDUCTION.name)]
            style = {"linewidth": 2.5, "zorder": 3} if library == PACKAGE else {"linewidth": 1.3}
            marker = dict(zip(COLORS, "os^x", strict=True))[library]
            (lines[library],) = axes.loglog(
                CHART_LENGTHS, errors, marker=marker, markersize=5, color=COLORS[library], **style
            )
            axes.set_title(f"{name.strip('`')}, {dtype}", fontsize=11)
    for axes in subplots.flat:
        lines["our bound"] = axes.axhline(1, color="black", linestyle="--", linewidth=1)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("number of terms", fontsize=11)
    figure.supylabel("worst error / our bound (lower is better)", fontsize=11)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=5, frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def get_processor_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def main() -> None:
    with np.errstate(all="ignore"):
        measured = measure_table()
        draw_chart(ROOT / "docs/images/error_vs_length.png")
    packages = [*BASELINES[:2], "torch", "mpmath"]
    page = Template(Path(__file__).with_name("accuracy.md.in").read_text(encoding="utf-8"))
    text = page.substitute(
        bounds=bounds.format_markdown_table(),
        measured=measured,
        log_distributions=", ".join(distributions.LOG_DISTRIBUTIONS),
        factor_distributions=", ".join(distributions.FACTOR_DISTRIBUTIONS),
        shapes=", ".join(f"{row_count:,} x {step_count:,}" for row_count, step_count in SHAPES),
        chart_distributions=", ".join(CHART_DISTRIBUTIONS),
        machine=f"{get_processor_name()} ({platform.machine()}, {platform.system()})",
        targets=", ".join(core.list_targets()),
        versions=", ".join(
            [f"{PACKAGE} {core.VERSION}", *(f"{name} {version(name)}" for name in packages)]
        ),
    )
    (ROOT / "docs/accuracy.md").write_text(text, encoding="utf-8")
    print(measured)


if __name__ == "__main__":
    main()
