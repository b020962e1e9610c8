"""Time a reduction and a scan on a Dask cluster, and print a Markdown table."""

import argparse
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

import npy_logspace as ls

from .tables import format_table

WORKER_COUNT, WORKER_MEMORY = 2, "2GB"
CHUNK_LENGTH = 8_000_000  # 64 MB


def reduce_with_numpy(x: Any, axis: Any, keepdims: bool) -> Any:
    return np.logaddexp.reduce(x, axis, keepdims=keepdims)


def scan_with_numpy(x: Any, axis: int, dtype: Any) -> Any:
    return np.logaddexp.accumulate(x, axis, dtype)


def take_last_of_chunks(x: Any) -> Any:
    """Make Dask compute every chunk but keep only its last element."""
    return x.map_blocks(lambda block: block[-1:].copy(), chunks=(1,), meta=np.empty(0))


def time_compute(lazy: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    value = lazy.compute()
    return time.perf_counter() - start, value


def benchmark_dask(gigabytes: float) -> str:
    import dask.array as da
    from distributed import Client, LocalCluster

    length = round(gigabytes * 1e9 / 8)
    chunk_length = min(CHUNK_LENGTH, math.ceil(length / 4))
    x = da.random.default_rng(0).uniform(-10, 10, length, chunks=chunk_length)
    scan = da.reductions.cumreduction(
        scan_with_numpy,
        np.logaddexp,
        -np.inf,
        x,
        0,
        x.dtype,
        method="blelloch",
        preop=reduce_with_numpy,
    )
    graphs = {
        "logsumexp": (
            ls.logsumexp(x),
            da.reduction(x, reduce_with_numpy, reduce_with_numpy, dtype=x.dtype),
        ),
        "logcumsumexp": (take_last_of_chunks(ls.logcumsumexp(x)), take_last_of_chunks(scan)),
    }
    options: dict[str, Any] = {"threads_per_worker": 1, "host": "127.0.0.1"}
    options |= {"memory_limit": WORKER_MEMORY, "dashboard_address": None}
    rows = []
    with LocalCluster(n_workers=WORKER_COUNT, **options) as cluster, Client(cluster):
        # Warm up the workers' imports.
        take_last_of_chunks(ls.logcumsumexp(x.blocks[:4])).compute()
        generation_time, _ = time_compute(take_last_of_chunks(x))
        for name, pair in graphs.items():
            (our_time, value), (baseline_time, baseline_value) = map(time_compute, pair)
            np.testing.assert_allclose(value, baseline_value, rtol=1e-9)
            net_speedup = (
                f"{(baseline_time - generation_time) / (our_time - generation_time):.1f}x"
                if our_time > generation_time
                else "-"
            )
            times = (f"{seconds:.2f}" for seconds in (generation_time, our_time, baseline_time))
            rows.append([f"`{name}`", *times, f"{baseline_time / our_time:.1f}x", net_speedup])
    header = [
        f"Dask, {gigabytes:g} GB, {WORKER_COUNT} workers of {WORKER_MEMORY}",
        "data generation (s)",
        "npy_logspace (s)",
        "NumPy's `logaddexp` (s)",
        "speedup",
        "speedup excluding data generation",
    ]
    return format_table(header, rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=8, help="size of the array")
    print(benchmark_dask(parser.parse_args(arguments).gigabytes))


if __name__ == "__main__":
    main()
