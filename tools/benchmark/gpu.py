"""Time the CUDA kernels beside PyTorch, JAX and cupyx, and print the tables of docs/gpu.md.

`tools/gpu.py` runs it. Baselines are compiled first, in parallel, which fills their disk caches.
Then each implementation is timed alone, in batches of calls between two synchronisations.
"""

import argparse
import faulthandler
import json
import math
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import cupyx.scipy.special
import jax
import torch

import npy_logspace as ls

Call = Callable[[], Any]

ELEMENT_COUNT = 1 << 26
LAYOUTS = {
    "one row": ((ELEMENT_COUNT,), 0),
    **{
        f"rows of {n:,}": ((ELEMENT_COUNT // n, n), 1) for n in (131072, 50257, 4096, 192, 17, 8, 3)
    },
    **{f"{n:,} columns": ((ELEMENT_COUNT // n, n), 0) for n in (8192, 1001, 3)},
    "middle axis": ((16, 4096, 1024), 1),
}
# The number of arrays of the input's size that each operation has to read or write.
ARRAY_COUNTS = {
    "logsumexp": 1,
    "softmax": 2,
    "cumprod": 2,
    "logaddexp": 3,
    "logcumsumexp": 2,
    "logcumsumexp_grad": 3,
    "cumprod_grad": 3,
}
LOG_SCANS = ("logcumsumexp", "logcumsumexp_grad", "cumprod_grad")
JAX_FUNCTIONS = {
    "logsumexp": jax.nn.logsumexp,
    "softmax": jax.nn.softmax,
    "logcumsumexp": jax.lax.cumlogsumexp,
    "cumprod": jax.lax.cumprod,
    "logaddexp": jax.numpy.logaddexp,
}
COMPILED_BASELINES = ("PyTorch compiled", "JAX")
COMPILE_TIMEOUT_SECONDS = 40
PROBE_DIVISOR = 256


def draw_operands(name: str, layout: str, dtype: str, divisor: int = 1) -> tuple[Any, Any, int]:
    """Return x, a second array, and the axis. `divisor` shortens the longest axis."""
    shape, axis = LAYOUTS[layout]
    longest = shape.index(max(shape))
    shape = tuple(size // divisor if i == longest else size for i, size in enumerate(shape))
    rng = cupy.random.default_rng(0)
    x, other = (rng.standard_normal(shape, dtype) for _ in range(2))
    return (1 + x / 1e5 if name.startswith("cumprod") else 3 * x), other, axis


def make_call(implementation: str, name: str, x: Any, other: Any, axis: int) -> Call:
    forward = name.removesuffix("_grad")
    if implementation == "ours":
        arguments = (
            (x, other)
            if name == "logaddexp"
            else (x, axis)
            if name == forward
            else (x, other, axis)
        )
        return lambda: getattr(ls.cuda, name)(*arguments)
    if implementation == "cupyx":
        function = getattr(cupyx.scipy.special, name, None) or getattr(cupy, name)
        return lambda: function(x, other if name == "logaddexp" else axis)
    if implementation == "JAX":
        return make_jax_call(name, *map(jax.dlpack.from_dlpack, (x, other)), axis)
    tensor, other_tensor = torch.from_dlpack(x), torch.from_dlpack(other)

    def compute(tensor: torch.Tensor, other_tensor: torch.Tensor) -> Any:
        return getattr(torch, forward)(tensor, other_tensor if name == "logaddexp" else axis)

    torch.compiler.reset()
    function = compute if implementation == "PyTorch" else torch.compile(compute, dynamic=False)
    if name == forward:
        return lambda: function(tensor, other_tensor)
    y = function(tensor.requires_grad_(), other_tensor)
    return lambda: torch.autograd.grad(y, tensor, other_tensor, retain_graph=True)[0]


def make_jax_call(name: str, x: Any, other: Any, axis: int) -> Call:
    function = JAX_FUNCTIONS[name.removesuffix("_grad")]

    @jax.jit
    def compute(x: Any, other: Any) -> Any:
        if name.endswith("_grad"):
            return jax.vjp(lambda x: function(x, axis), x)[1](other)[0]
        return function(x, other if name == "logaddexp" else axis)

    return lambda: compute(x, other)


def time_batch(call: Call, call_count: int) -> float:
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    for _ in range(call_count):
        result = call()
    jax.block_until_ready(result)
    cupy.cuda.runtime.deviceSynchronize()
    return (time.perf_counter() - start) / call_count


def time_call(call: Call, batch_seconds: float = 0.005) -> float:
    """Return the seconds per call in the best of three batches, or in one for a slow call."""
    time_batch(call, 1)
    seconds = time_batch(call, 1)
    if seconds > 4 * batch_seconds:
        return seconds
    return min(time_batch(call, math.ceil(batch_seconds / seconds)) for _ in range(3))


def time_copy(x: Any) -> float:
    """Time a device-to-device memcpy. CuPy's `x.copy()` is a kernel of under half that speed."""
    copy = cupy.empty_like(x)
    return time_call(lambda: copy.data.copy_from_device_async(x.data, x.nbytes))


def configure_baselines(cache_directory: str) -> None:
    jax.config.update("jax_compilation_cache_dir", cache_directory)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    torch._functorch.config.donated_buffer = False  # the backward pass is run repeatedly


def compile_baseline(implementation: str, name: str, layout: str) -> None:
    """Exits the process if compilation hangs, which leaves this baseline out."""
    with open(os.devnull, "w") as null:
        faulthandler.dump_traceback_later(COMPILE_TIMEOUT_SECONDS, exit=True, file=null)
        try:
            time_batch(make_call(implementation, name, *draw_operands(name, layout, "float32")), 1)
        finally:
            faulthandler.cancel_dump_traceback_later()
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()


def compile_baselines(
    cases: list[tuple[str, str]], cache_directory: str, timeout: float
) -> set[Any]:
    """Return the (implementation, name, layout) that compiled within `timeout` seconds in all."""
    tasks = [(baseline, *case) for baseline in COMPILED_BASELINES for case in cases]
    tasks.sort(key=lambda task: not task[1].endswith("_grad"))  # the slowest first
    deadline = time.monotonic() + timeout
    context = multiprocessing.get_context("spawn")
    with context.Pool(initializer=configure_baselines, initargs=(cache_directory,)) as pool:
        results = {task: pool.apply_async(compile_baseline, task) for task in tasks}
        results[tasks[-1]].wait(timeout)
        deadline = min(deadline, time.monotonic() + COMPILE_TIMEOUT_SECONDS / 2)
        for result in results.values():
            result.wait(max(0, deadline - time.monotonic()))
        return {task for task, result in results.items() if result.ready() and result.successful()}


def time_baselines(name: str, layout: str, compiled: set[Any]) -> dict[str, float]:
    operands = draw_operands(name, layout, "float32")
    ours, seconds = make_call("ours", name, *operands)(), {}
    for baseline in (*COMPILED_BASELINES, "PyTorch", "cupyx"):
        if baseline in COMPILED_BASELINES and (baseline, name, layout) not in compiled:
            continue
        if baseline == "cupyx" and name in LOG_SCANS:
            continue
        if baseline not in COMPILED_BASELINES and seconds:
            # Some take minutes. One that loses on a small part of the input cannot be the fastest.
            probe = make_call(
                baseline, name, *draw_operands(name, layout, "float32", PROBE_DIVISOR)
            )
            if time_call(probe, 0.001) > min(seconds.values()):
                continue
        call = make_call(baseline, name, *operands)
        if not seconds:
            expected = cupy.from_dlpack(call())
            if not float(abs(ours - expected).max()) <= 0.02 * float(abs(expected).max()):
                print(f"{name}, {layout}: our result differs from that of {baseline}")
        seconds[baseline] = time_call(call)
    return seconds


def time_case(name: str, layout: str, dtype: str) -> dict[str, Any]:
    x, other, axis = draw_operands(name, layout, dtype)
    seconds = time_call(make_call("ours", name, x, other, axis))
    bandwidth = ARRAY_COUNTS[name] / 2 * time_copy(x) / seconds
    return {
        "name": name,
        "layout": layout,
        "dtype": dtype,
        "seconds": seconds,
        "bandwidth": bandwidth,
    }


def print_table(
    title: str, records: list[dict[str, Any]], format_cell: Callable[[Any], str]
) -> None:
    names = list(dict.fromkeys(record["name"] for record in records))
    print(f"\n| {title} | {' | '.join(f'`{name}`' for name in names)} |")
    print("| --- |" + " ---: |" * len(names))
    for layout in LAYOUTS:
        cells = {r["name"]: format_cell(r) for r in records if r["layout"] == layout}
        print(f"| {layout} | {' | '.join(cells.get(name, '') for name in names)} |")


def print_summary(title: str, values: list[float]) -> None:
    if values:
        mean = statistics.geometric_mean(values)
        print(f"{title}: geometric mean {mean:.2f}, minimum {min(values):.2f}")


def print_other_timings() -> None:
    x = 3 * cupy.random.default_rng(0).standard_normal((2048, 2048), "float32")
    ours, matmul = time_call(lambda: ls.logmatmulexp(x, x)), time_call(lambda: x @ x)
    wide = 200 * x
    wide_seconds = time_call(lambda: ls.logmatmulexp(wide, wide))
    print(
        f"logmatmulexp at 2048^3: {ours * 1e3:.2f} ms, "
        f"on a wide range {wide_seconds * 1e3:.2f} ms; cupy.matmul {matmul * 1e3:.2f} ms"
    )
    small = cupy.ascontiguousarray(x[:64, :200])
    for name in ARRAY_COUNTS:
        implementations = ("ours", "PyTorch")
        seconds = [time_call(make_call(i, name, small, small, 1), 0.02) for i in implementations]
        print(f"{name} on 64 by 200: {seconds[0] * 1e6:.1f} us; PyTorch {seconds[1] * 1e6:.1f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-baselines", action="store_true", help="time only our kernels")
    parser.add_argument("--compile-timeout", type=float, default=240, help="in seconds")
    parser.add_argument("--json", type=Path, help="a file for every timing")
    options = parser.parse_args()
    cases = [
        (name, layout)
        for name in ARRAY_COUNTS
        for layout in LAYOUTS
        if name != "logaddexp" or layout == "one row"
    ]
    print(
        torch.cuda.get_device_name(),
        f"CuPy {cupy.__version__}, PyTorch {torch.__version__}, JAX {jax.__version__}",
    )
    records = [time_case(*case, dtype) for dtype in ("float32", "float64") for case in cases]
    float32_records, float64_records = records[: len(cases)], records[len(cases) :]
    print_summary("float32 bandwidth", [record["bandwidth"] for record in float32_records])
    print_summary("float64 bandwidth", [record["bandwidth"] for record in float64_records])
    print_other_timings()

    with tempfile.TemporaryDirectory() as cache_directory:
        configure_baselines(cache_directory)
        compiled = (
            set()
            if options.no_baselines
            else compile_baselines(cases, cache_directory, options.compile_timeout)
        )
        for record in [] if options.no_baselines else float32_records:
            record["baselines"] = time_baselines(record["name"], record["layout"], compiled)
            record["speedup"] = min(record["baselines"].values()) / record["seconds"]
            if options.json:
                options.json.write_text(json.dumps(records))
    if not options.no_baselines:
        missing = [
            (b, *case) for b in COMPILED_BASELINES for case in cases if (b, *case) not in compiled
        ]
        print("baselines that did not compile in time:", missing or "none")
    for title, is_scan in (("log scans and scan gradients", True), ("other operations", False)):
        print_summary(
            title,
            [
                r["speedup"]
                for r in records
                if "speedup" in r and (r["name"] in LOG_SCANS) == is_scan
            ],
        )
    print_table(
        "float32",
        float32_records,
        lambda r: f"{r['bandwidth']:.0%}" + (f", {r['speedup']:.1f}x" if "speedup" in r else ""),
    )
    print_table("float64", float64_records, lambda r: f"{r['bandwidth']:.0%}")


if __name__ == "__main__":
    main()
