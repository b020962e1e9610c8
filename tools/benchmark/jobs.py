"""Whole jobs, each written with npy_logspace and without it, and timed from start to end."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import npy_logspace as ls

from . import timing
from .cases import Call, Rng, make_rng
from .formulas import Array
from .results import Result

Calls = tuple[Call, dict[str, Call]]
"""Our call, and each baseline's. They return sequences of arrays that must agree."""


def make_cox_calls(rng: Rng, row_count: int = 100_000) -> Calls:
    """The rows are sorted by stratum and by decreasing time, so a risk set is a prefix."""
    x, beta = rng.normal(size=(row_count, 10)), rng.normal(0, 0.2, 10)
    strata, events = (
        np.sort(rng.integers(row_count // 5, size=row_count)),
        rng.random(row_count) < 0.7,
    )
    starts = np.flatnonzero(np.diff(strata, prepend=-1))
    firsts = np.repeat(starts, np.diff(starts, append=row_count))
    lasts = np.repeat(np.append(starts[1:], row_count), np.diff(starts, append=row_count))

    def solve_step(log_risks: Array, weights: Array, means: Array) -> list[Array]:
        means = means[events]
        hessian = (x.T * weights) @ x - means.T @ means
        return [events @ (x @ beta - log_risks), np.linalg.solve(hessian, (events - weights) @ x)]

    def step_with_groups() -> list[Array]:
        scores = x @ beta
        return solve_step(
            ls.logcumsumexp(scores, groups=strata),
            ls.logcumsumexp_grad(scores, events, groups=strata),
            ls.logcumsumexp_jvp(scores[:, None], x, axis=0, groups=strata),
        )

    def sum_prefixes(terms: Array) -> Array:
        sums = terms.cumsum(0)
        return sums - (sums - terms)[firsts]

    def step_with_numpy() -> list[Array]:
        scores = x @ beta
        hazards = np.exp(scores - scores.max())
        risks = sum_prefixes(hazards)
        sums = np.append(0, np.cumsum(events / risks))
        weights = hazards * (sums[lasts] - sums[:-1])
        return solve_step(
            np.log(risks) + scores.max(),
            weights,
            sum_prefixes(hazards[:, None] * x) / risks[:, None],
        )

    return step_with_groups, {"NumPy": step_with_numpy}


def make_logit_calls(rng: Rng, set_count: int = 50_000) -> Calls:
    sizes = rng.integers(2, 15, set_count)
    sets, starts = np.repeat(np.arange(set_count), sizes), np.cumsum(sizes) - sizes
    x, beta = rng.normal(size=(5, len(sets))), rng.normal(size=5)
    chosen_total = x[:, starts + rng.integers(sizes)].sum(1)

    def evaluate_with_groups() -> list[Array]:
        weights, log_sums = ls.softmax(beta @ x, groups=sets, return_logsumexp=True)
        return [chosen_total @ beta - log_sums.sum(), chosen_total - x @ weights]

    def evaluate_with_numpy() -> list[Array]:
        utilities = beta @ x
        shifts = np.maximum.reduceat(utilities, starts)
        terms = np.exp(utilities - shifts[sets])
        sums = np.add.reduceat(terms, starts)
        return [
            chosen_total @ beta - (np.log(sums) + shifts).sum(),
            chosen_total - x @ (terms / sums[sets]),
        ]

    return evaluate_with_groups, {"NumPy": evaluate_with_numpy}


def make_baum_welch_calls(shape: tuple[int, int, int], rng: Rng) -> Calls:
    from . import hmm

    calls, _ = hmm.make_baum_welch_calls(shape, rng)
    return calls.pop(hmm.OURS), calls


def make_sinkhorn_calls(rng: Rng, size: int = 1000, iteration_count: int = 10) -> Calls:
    import ot

    cost, weights = ot.dist(*rng.normal(size=(2, size, 2))), np.full(size, 1 / size)

    def solve_with_products() -> list[Array]:
        log_kernel, u = cost / -0.05, np.zeros(size)
        for _ in range(iteration_count):
            v = np.log(weights) - ls.logmatmulexp(u, log_kernel)
            u = np.log(weights) - ls.logmatmulexp(log_kernel, v)
        return [np.exp(log_kernel + u[:, None] + v)]

    solve = partial(
        ot.sinkhorn, weights, weights, cost, 0.05, "sinkhorn_log", iteration_count, warn=False
    )
    return solve_with_products, {"POT": lambda: [solve()]}


def make_sampler_calls(rng: Rng, point_count: int = 20_000, component_count: int = 30) -> Calls:
    """A collapsed Gibbs sweep, in which each point's weights depend on the previous assignments."""
    from numba import njit

    from .numba_loops import compute_two_pass_logsumexp

    points, uniforms = rng.normal(0, 3, point_count), rng.random(point_count)
    means = np.linspace(-6, 6, component_count)

    def compile_sweep(logsumexp: Any) -> Call:
        @njit
        def run_sweep() -> list[Array]:
            counts, log_counts, logits = (
                np.ones_like(means),
                np.zeros_like(means),
                np.empty_like(means),
            )
            log_likelihood = 0.0
            for i in range(point_count):
                for k in range(component_count):
                    logits[k] = log_counts[k] - (points[i] - means[k]) ** 2 / 2
                log_total = logsumexp(logits)
                log_likelihood += log_total
                k, remainder = logits.argmax(), uniforms[i]
                while (remainder := remainder - np.exp(logits[k] - log_total)) > 0:
                    k = (k + 1) % component_count
                counts[k] += 1
                log_counts[k] = np.log(counts[k])
            return [np.array([log_likelihood]), counts]

        return run_sweep

    return compile_sweep(ls.logsumexp), {
        "a hand-written loop": compile_sweep(compute_two_pass_logsumexp)
    }


def _replace_logsumexp(module: Any, name: str, function: Any, job: Call) -> Calls:
    def run_patched() -> Any:
        with mock.patch.object(module, name, function):
            return job()

    return run_patched, {"the package unchanged": job}


def make_pymbar_calls(rng: Rng) -> Calls:
    with mock.patch.dict(sys.modules, jax=None):  # pymbar calls SciPy only if JAX is absent
        import pymbar

    centers = np.linspace(0, 8, 16)[:, None]
    energies = (rng.normal(centers, 1, (16, 1000)).ravel() - centers) ** 2 / 2
    options = {"solver_protocol": [{"method": "adaptive"}]}
    return _replace_logsumexp(
        pymbar.mbar_solvers,
        "logsumexp",
        ls.logsumexp,
        lambda: [pymbar.MBAR(energies, [1000] * 16, **options).f_k],
    )


def make_mixture_calls(rng: Rng) -> Calls:
    from sklearn.mixture import GaussianMixture, _base

    points = rng.normal(size=(50_000, 4)) + 3 * rng.integers(2, size=(50_000, 4))
    model = GaussianMixture(
        16,
        covariance_type="diag",
        tol=0,
        max_iter=5,
        init_params="random_from_data",
        random_state=0,
    )
    return _replace_logsumexp(
        _base,
        "_logsumexp",
        lambda x, axis, xp: ls.logsumexp(x, axis),
        lambda: [model.fit(points).means_],
    )


def make_loo_calls(rng: Rng) -> Calls:
    import arviz

    def compute_logsumexp(x: Array, b_inv: float | None = None, axis: Any = None) -> Array:
        return ls.logsumexp(x, axis, None if b_inv is None else 1 / b_inv)

    data = arviz.from_dict(log_likelihood={"y": -(rng.normal(1, 0.2, (4, 1000, 200)) ** 2)})
    return _replace_logsumexp(
        arviz.stats.stats,
        "_logsumexp",
        compute_logsumexp,
        lambda: [arviz.loo(data, reff=1).elpd_loo],
    )


JOBS: dict[str, Callable[[Rng], Calls]] = {
    "a Newton step of a Cox model: 100,000 rows, 10 covariates, 20,000 strata": make_cox_calls,
    "conditional logit, value and gradient: 50,000 ragged sets, 5 covariates": make_logit_calls,
    "a Baum-Welch step: one sequence of 50,000, 4 states": partial(
        make_baum_welch_calls, (1, 50_000, 4)
    ),
    "a Baum-Welch step: 1,000 ragged sequences, 32 states": partial(
        make_baum_welch_calls, (1000, 50, 32)
    ),
    "10 log-domain Sinkhorn iterations, 1,000 by 1,000": make_sinkhorn_calls,
    "a Gibbs sweep in Numba: 20,000 points, 30 components": make_sampler_calls,
    "pymbar with our `logsumexp`: 16 states, 16,000 samples": make_pymbar_calls,
    "scikit-learn's Gaussian mixture with it: 50,000 points, 16 components": make_mixture_calls,
    "ArviZ's LOO with it: 4,000 draws, 200 points": make_loo_calls,
}


def list_jobs() -> dict[str, Callable[[Rng], Calls]]:
    from . import torch_operators

    def make_torch_calls(name: str, rng: Rng) -> Calls:
        ours, baseline = torch_operators.JOBS[name](1)
        return ours, {"PyTorch": baseline}

    return JOBS | {name: partial(make_torch_calls, name) for name in torch_operators.JOBS}


def measure_jobs(seed: int, pattern: str) -> Iterator[Result]:
    for name, make_calls in list_jobs().items():
        if not re.search(pattern, name):
            continue
        ours, baselines = make_calls(make_rng(seed, name))
        for baseline, call in baselines.items():
            for actual, expected in zip(ours(), call(), strict=True):
                tolerance = 0.04 if "bfloat16" in name else 2e-3
                error, scale = (
                    x if isinstance(x, float) else x.max()
                    for x in (abs(actual - expected), abs(expected))
                )
                if not error <= tolerance * scale:
                    sys.exit(f"{name}: our result differs from that of {baseline}")
        seconds = timing.measure_seconds_per_call(ours)
        with timing.use_one_thread():
            single_thread_seconds = timing.measure_seconds_per_call(ours)
        times = {key: timing.measure_seconds_per_call(call) for key, call in baselines.items()}
        yield Result("job", name, "job", 1, seconds, single_thread_seconds, times, {}, 0)
