"""Time `logsumexp` inside an ``@njit`` loop over rows, beside a hand-written two-pass one."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from timeit import timeit

import numpy as np
from numba import njit

import npy_logspace as ls

ROW_LENGTHS = (3, 5, 10, 30, 100, 300, 1000, 2000)
TERM_COUNT = 30_000  # stays in the L2 cache, and is too many for a branch predictor to memorise

RowLoop = Callable[[np.ndarray, np.ndarray], None]


@njit
def compute_two_pass_logsumexp(x: np.ndarray) -> float:
    shift = x[0]
    for i in range(1, len(x)):
        shift = max(shift, x[i])
    total = x.dtype.type(0)
    for i in range(len(x)):
        total += math.exp(x[i] - shift)
    return shift + math.log(total)


def compile_loops(logsumexp: Callable[[np.ndarray], float]) -> dict[str, RowLoop]:
    @njit
    def reduce_stored_rows(x: np.ndarray, y: np.ndarray) -> None:
        for i in range(len(x)):
            y[i] = logsumexp(x[i])

    @njit
    def reduce_dependent_rows(x: np.ndarray, y: np.ndarray) -> None:
        """Each row is computed from the previous result, as in a sequential sampler."""
        row, previous = np.empty_like(x[0]), x[0, 0]
        for i in range(len(x)):
            for k in range(len(row)):
                row[k] = x[i, k] - previous
            y[i] = previous = logsumexp(row)

    return {"stored": reduce_stored_rows, "dependent": reduce_dependent_rows}


def measure_nanoseconds(loops: list[RowLoop], x: np.ndarray, round_count: int) -> np.ndarray:
    """Return each loop's least time per row over interleaved rounds, and compare their results."""
    results = np.empty((len(loops), len(x)), x.dtype)
    calls = [partial(loop, x, y) for loop, y in zip(loops, results, strict=True)]
    seconds = [[timeit(call, number=1) for call in calls] for _ in range(round_count)]
    np.testing.assert_allclose(*results, atol=TERM_COUNT * np.finfo(x.dtype).eps)
    return 1e9 * np.min(seconds, axis=0) / len(x)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="timings of each loop")
    round_count = parser.parse_args(arguments).rounds
    ours, baselines = compile_loops(ls.logsumexp), compile_loops(compute_two_pass_logsumexp)
    rng = np.random.default_rng(0)
    print("| rows | dtype |", *(f"{length:,} |" for length in ROW_LENGTHS), "mean | ns on 3 |")
    print("| --- " * (len(ROW_LENGTHS) + 4) + "|")
    for name in ours:
        for dtype in ("float64", "float32"):
            inputs = [rng.normal(0, 3, (TERM_COUNT // n, n)).astype(dtype) for n in ROW_LENGTHS]
            loops = [ours[name], baselines[name]]
            times = np.array([measure_nanoseconds(loops, x, round_count) for x in inputs])
            speedups = times[:, 1] / times[:, 0]
            cells = [f"{speedup:.2f}x |" for speedup in (*speedups, geometric_mean(speedups))]
            print(f"| {name} | {dtype} |", *cells, f"{times[0, 0]:.0f} |")


if __name__ == "__main__":
    main()
