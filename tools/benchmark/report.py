"""Writes docs/performance.md and its chart from saved results."""

import sys
from pathlib import Path
from statistics import geometric_mean
from string import Template

from . import tables
from .chart import draw_chart
from .results import Run

TEMPLATE_PATH = Path(__file__).with_name("performance.md.in")
REPORTED_SUITES = ("million", "grid", "jobs")
WORST_CASE_COUNT = 6


def write_report(results_directory: Path, docs_directory: Path) -> None:
    paths = {suite: results_directory / f"{suite}.json" for suite in REPORTED_SUITES}
    if missing := [suite for suite, path in paths.items() if not path.exists()]:
        sys.exit(f"first run, without --filter or --reuse-baselines: {' '.join(missing)}")
    million, grid, jobs = runs = [Run.load_json(path) for path in paths.values()]
    if not million.machine == grid.machine == jobs.machine:
        sys.exit("the suites ran on different machines or versions")
    speedups = tables.list_speedups(grid.results)
    page = Template(TEMPLATE_PATH.read_text(encoding="utf-8")).substitute(
        machine="\n".join(f"- {key}: {value}" for key, value in grid.machine.items()),
        commands="\n".join(dict.fromkeys(run.command for run in runs)),
        operations=tables.format_operations({"a million": million.results, "grid": grid.results}),
        grid_count=len(speedups),
        grid_mean=tables.format_ratio(geometric_mean(speedups)),
        twice_count=sum(speedup >= 2 for speedup in speedups),
        slower_count=sum(speedup < 1 for speedup in speedups),
        jobs=tables.format_comparisons("job", jobs.results),
        worst=tables.format_comparisons(
            "call", tables.sort_by_speedup(grid.results + million.results)[:WORST_CASE_COUNT]
        ),
    )
    draw_chart(million, docs_directory / "images" / "speed.png")
    (docs_directory / "performance.md").write_text(page, encoding="utf-8")
    print(f"wrote performance.md and images/speed.png in {docs_directory}")
