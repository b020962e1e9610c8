"""The chart of speedups over the baselines."""

from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure

from .results import Run
from .tables import format_ratio, group_speedups

CASE_COLOR, MEAN_COLOR, GRID_COLOR = "#3b82c4", "#14263b", "#c8ccd2"


def draw_chart(run: Run, path: Path) -> None:
    rows = sorted(group_speedups(run.results).items(), key=lambda row: geometric_mean(row[1]))
    figure = Figure(figsize=(9, 1.5 + 0.24 * len(rows)), dpi=130, layout="constrained")
    axes = figure.subplots()
    jitter = np.random.default_rng(0)
    for y, (_, speedups) in enumerate(rows):
        heights, mean = y + jitter.uniform(-0.17, 0.17, len(speedups)), geometric_mean(speedups)
        case_markers = axes.scatter(
            speedups, heights, s=16, color=CASE_COLOR, alpha=0.6, linewidths=0
        )
        mean_markers = axes.scatter(mean, y, s=130, color=MEAN_COLOR, marker="|", linewidths=2.2)
        axis_transform = axes.get_yaxis_transform()
        axes.text(
            1.07,
            y,
            format_ratio(mean),
            transform=axis_transform,
            ha="right",
            va="center",
            weight="bold",
        )

    axes.set_yticks(range(len(rows)), [category for category, _ in rows], fontsize=8.5)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = [mantissa * 10.0**power for power in range(-2, 4) for mantissa in (1, 2, 5)]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_xlim(min(low, 0.8), high)
    axes.minorticks_off()
    axes.axvline(1, color=MEAN_COLOR, linewidth=0.9)
    axes.grid(axis="x", color=GRID_COLOR, linewidth=0.5)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_xlabel(f"fastest baseline's time / our time, on {run.machine['Hardware']}", fontsize=9)
    figure.suptitle("Speedup over the fastest baseline, on a million elements", weight="bold")
    figure.legend(
        [case_markers, mean_markers],
        ["one case", "geometric mean"],
        loc="outside lower right",
        ncols=2,
        frameon=False,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
