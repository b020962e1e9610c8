"""Time the forward and backward passes of `ls.torch` against PyTorch's, and print Markdown tables.

The two sides alternate, and each reports its best round. Their results are compared first.
"""

import argparse
import math
import re
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

import npy_logspace as ls

from . import timing
from .tables import format_table

SHAPES = ((8, 8), (32, 32), (100, 100), (316, 316), (1000, 1000))
# The least speedup of an operator, below `SMALL_SIZE` elements and from there on, and in the mean.
SMALL_SIZE, MIN_SMALL_SPEEDUP, MIN_LARGE_SPEEDUP, MIN_MEAN_SPEEDUP = 10_000, 0.6, 0.9, 3.0
OPERATORS = ("logaddexp", "logsumexp", "softmax", "log_softmax", "logcumsumexp", "cumprod")

Call = Callable[[], Sequence[Tensor]]


class Case(NamedTuple):
    name: str
    make_calls: Callable[[], tuple[Call, Call]]
    """Returns our call and PyTorch's, each of which returns a result and its gradients."""
    min_speedup: float | None = None


def draw_normal(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def run_both_passes(function: Callable[..., Tensor], inputs: list[Tensor], grad: Any) -> Any:
    y = function(*inputs)
    return y, *torch.autograd.grad(y, inputs, grad)


def make_calls(ours: Any, baseline: Any, *inputs: Tensor) -> Any:
    leaves = [x.detach().requires_grad_() for x in inputs]
    y = ours(*leaves)
    grad = draw_normal(*y.shape).to(y.dtype) if y.ndim else None
    return tuple(partial(run_both_passes, function, leaves, grad) for function in (ours, baseline))


def make_operator_calls(name: str, shape: tuple[int, int]) -> Any:
    x, functions = draw_normal(*shape), (getattr(ls.torch, name), getattr(torch, name))
    if name == "logaddexp":
        return make_calls(*functions, 3 * x, 3 * x.flip(0))
    terms = 1 + x / 100 if name == "cumprod" else 3 * x
    return make_calls(*(partial(function, dim=1) for function in functions), terms)


def scan_with_two_sums(log_a: Tensor, log_b: Tensor, dim: int) -> Tensor:
    """The usual PyTorch form of the recurrence in logarithms."""
    log_products = log_a.cumsum(dim)
    return log_products + (log_b - log_products).logcumsumexp(dim)


def make_mingru_calls(scale: float, has_penalty: bool) -> Any:
    def compute_states(scan: Any, log_a: Tensor, log_b: Tensor) -> Any:
        states = scan(log_a, log_b, 1).exp()
        if not has_penalty:
            return states
        gradients = torch.autograd.grad(states.sum(), (log_a, log_b), create_graph=True)
        return states.sum() + sum(x.square().sum() for x in gradients)

    gate = draw_normal(math.ceil(8 * scale), 512, 128)
    log_a = torch.nn.functional.logsigmoid(-gate)
    log_b = torch.nn.functional.logsigmoid(gate) + gate.flip(1)
    scans = ls.torch.log_linear_recurrence, scan_with_two_sums
    return make_calls(*(partial(compute_states, scan) for scan in scans), log_a, log_b)


def make_nerf_calls(scale: float) -> Any:
    def compute_baseline(x: Tensor) -> Tensor:
        return torch.cat([torch.ones_like(x[:, :1]), x + 1e-10], 1).cumprod(1)[:, :-1]

    density = draw_normal(math.ceil(4096 * scale), 192)
    transparency = (-(density - 1).relu().pow(5) * 4).exp()  # with exact zeros and ones
    ours = partial(ls.torch.cumprod, dim=1, exclusive=True)
    return make_calls(ours, compute_baseline, transparency)


def make_listmle_calls(scale: float) -> Any:
    scores = draw_normal(math.ceil(256 * scale), 200)
    is_padding = torch.arange(200) >= torch.linspace(40, 200, len(scores))[:, None]

    def compute_loss(scan: Any, padding: float, scores: Tensor) -> Any:
        log_sums = scan(scores.masked_fill(is_padding, padding))
        return (log_sums - scores).masked_fill(is_padding, 0).sum()

    ours = partial(compute_loss, partial(ls.torch.logcumsumexp, dim=1, reverse=True), -math.inf)
    # PyTorch's gradient is NaN at a padding of -inf.
    baseline = partial(compute_loss, lambda x: x.flip(1).logcumsumexp(1).flip(1), -1e4)
    return make_calls(ours, baseline, scores)


def compute_partition_by_steps(emission: Tensor, transition: Tensor) -> Tensor:
    first, *others = emission.unbind(1)
    for step in others:
        first = (first[:, :, None] + transition).logsumexp(1) + step
    return first.logsumexp(1)


def make_crf_calls(scale: float, tag_count: int) -> Any:
    emission = draw_normal(math.ceil(32 * scale), 60, tag_count)
    tags = emission.flip(1).argmax(2, keepdim=True)

    def compute_loss(compute_partition: Any, emission: Tensor, transition: Tensor) -> Any:
        score = emission.gather(2, tags).sum() + transition[tags[:, :-1], tags[:, 1:]].sum()
        return compute_partition(emission, transition).sum() - score

    partitions = ls.torch.hmm_log_likelihood, compute_partition_by_steps
    losses = (partial(compute_loss, partition) for partition in partitions)
    return make_calls(*losses, emission, draw_normal(tag_count, tag_count))


def make_token_calls(scale: float, dtype: torch.dtype) -> Any:
    logits = draw_normal(math.ceil(256 * scale), 128_256).mul_(3).to(dtype)
    tokens = torch.arange(len(logits))[:, None]

    def select_log_probabilities(module: Any, logits: Tensor) -> Any:
        return module.log_softmax(logits, 1).gather(1, tokens)

    return make_calls(*(partial(select_log_probabilities, x) for x in (ls.torch, torch)), logits)


def list_operator_cases() -> Iterator[Case]:
    for name in OPERATORS:
        for shape in SHAPES:
            min_speedup = MIN_SMALL_SPEEDUP if math.prod(shape) < SMALL_SIZE else MIN_LARGE_SPEEDUP
            calls = partial(make_operator_calls, name, shape)
            yield Case(f"`{name}`, {shape[0]:,} by {shape[1]:,}", calls, min_speedup)


JOBS: dict[str, Callable[[float], Any]] = {
    "minGRU and backward, (8, 512, 128)": partial(make_mingru_calls, has_penalty=False),
    "minGRU with a gradient penalty": partial(make_mingru_calls, has_penalty=True),
    "NeRF transmittance and backward, (4096, 192)": make_nerf_calls,
    "ListMLE and backward, (256, 200)": make_listmle_calls,
    **{
        f"a CRF loss and backward: 32 by 60, {count} tags": partial(make_crf_calls, tag_count=count)
        for count in (9, 64)
    },
    **{
        f"token log-probabilities and backward, (256, 128256), {dtype}": partial(
            make_token_calls, dtype=getattr(torch, dtype)
        )
        for dtype in ("float32", "bfloat16")
    },
}
"""Each takes a factor on its batch size."""


def check_results(name: str, ours: Call, baseline: Call) -> None:
    for actual, expected in zip(ours(), baseline(), strict=True):
        # The two sums of the baseline's recurrence lose about three digits.
        tolerance = max(2e-3, 4 * torch.finfo(expected.dtype).eps) * expected.abs().max()
        if not (actual - expected).abs().max() <= tolerance:
            sys.exit(f"{name}: the results differ from PyTorch's")


def measure_cases(title: str, cases: Sequence[Case], round_count: int) -> list[float]:
    """Print a table of `cases`, and return their speedups."""
    rows, speedups = [], []
    for case in cases:
        calls = case.make_calls()
        check_results(case.name, *calls)
        rounds = [list(map(timing.measure_seconds_per_call, calls)) for _ in range(round_count)]
        our_seconds, baseline_seconds = map(min, zip(*rounds, strict=True))
        speedups.append(speedup := baseline_seconds / our_seconds)
        target = "" if case.min_speedup is None else f"{case.min_speedup:g}x"
        target += " (missed)" * (speedup < (case.min_speedup or 0))
        times = (f"{1e6 * seconds:,.0f}" for seconds in (our_seconds, baseline_seconds))
        rows.append([case.name, *times, f"{speedup:.2f}x", target])
    if rows:
        header = [title, "ours (µs)", "PyTorch's (µs)", "speedup", "target"]
        print(format_table(header, rows), end="\n\n", flush=True)
    return speedups


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="regular expression for the names of cases")
    parser.add_argument("--rounds", type=int, default=3, help="measurements of each side")
    parser.add_argument("--scale", type=float, default=1, help="factor on the jobs' batch sizes")
    options = parser.parse_args(arguments)
    operators, jobs = (
        [case for case in cases if re.search(options.filter, case.name)]
        for cases in (
            list_operator_cases(),
            [Case(name, partial(make, options.scale)) for name, make in JOBS.items()],
        )
    )
    thread_counts = f"ours {ls.get_num_threads()}, PyTorch's {torch.get_num_threads()}"
    print(f"PyTorch {torch.__version__}; threads: {thread_counts}\n")
    if speedups := measure_cases("forward and backward, float32", operators, options.rounds):
        mean = statistics.geometric_mean(speedups)
        print(f"geometric mean: {mean:.2f}x (target {MIN_MEAN_SPEEDUP:g}x)\n")
    measure_cases("whole job", jobs, options.rounds)


if __name__ == "__main__":
    main()
