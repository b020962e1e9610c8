"""Formats results as Markdown tables, with aligned columns so that they also suit a terminal."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean

from .results import Result

Row = Sequence[str]


def format_table(header: Row, rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def format_number(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:.0f}"


def format_ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{format_number(ratio)}x"


def format_duration(seconds: float) -> str:
    return (
        f"{format_number(seconds * 1e6)} µs"
        if seconds < 1e-3
        else f"{format_number(seconds * 1e3)} ms"
    )


def sort_by_speedup(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.compute_speedup() or math.inf)


def list_speedups(results: list[Result]) -> list[float]:
    return [speedup for result in results if (speedup := result.compute_speedup())]


def group_speedups(results: list[Result]) -> dict[str, list[float]]:
    speedups = defaultdict(list)
    for result in results:
        speedups[result.category] += list_speedups([result])
    return {category: values for category, values in speedups.items() if values}


def format_operations(results_by_suite: dict[str, list[Result]]) -> str:
    suites = [group_speedups(results) for results in results_by_suite.values()]
    header = [
        "operation",
        *(f"{suite}: {x}" for suite in results_by_suite for x in ("mean", "worst")),
    ]
    rows = [
        [category]
        + [
            format_ratio(summarize(speedups[category]) if category in speedups else None)
            for speedups in suites
            for summarize in (geometric_mean, min)
        ]
        for category in dict.fromkeys(category for speedups in suites for category in speedups)
    ]
    return format_table(header, rows)


def _make_comparison_row(result: Result) -> list[str]:
    fastest = result.find_fastest()
    return [
        result.name.removeprefix("job: "),
        format_ratio(result.compute_speedup()),
        format_duration(result.seconds),
        f"{fastest[0]}, {format_duration(fastest[1])}" if fastest else "none",
    ]


def format_comparisons(title: str, results: list[Result]) -> str:
    header = [title, "speedup", "our time", "fastest baseline"]
    return format_table(header, [_make_comparison_row(result) for result in results])


def format_summary(suite: str, results: list[Result], row_count: int) -> str:
    """Return the tables that are printed after `suite` runs. A star marks an incorrect baseline."""
    rows = [
        [
            *_make_comparison_row(result),
            format_duration(result.single_thread_seconds),
            format_duration(result.copy_seconds) if result.copy_seconds else "-",
            ", ".join(name + "*" * (why == "incorrect") for name, why in result.excluded.items()),
        ]
        for result in sort_by_speedup(results)[:row_count]
    ]
    header = ["case", "speedup", "our time", "fastest baseline", "1 thread", "copy", "excluded"]
    return f"{format_table(header, rows)}\n\n{format_operations({suite: results})}"
