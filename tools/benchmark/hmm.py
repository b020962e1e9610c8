"""Time the hidden Markov model functions against hmmlearn and JAX's `lax.scan`.

Each column is a baseline's time divided by ours, and `speedup` is that of the fastest baseline. A
baseline whose result is incorrect is marked `wrong`, and does not count. hmmlearn is called through
its compiled routines, without its estimator's overhead, and computes in float64.
"""

import argparse
import math
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from hmmlearn import _hmmc

import npy_logspace as ls

from . import timing
from .results import describe_machine

STATE_COUNTS = (2, 3, 4, 8, 16, 32, 64, 128, 256)
STRUCTURES = ("dense", "banded", "left-to-right")
OURS, ONE_THREAD = "npy_logspace", "one thread"
BASELINES = SCALING, LOG, JAX = "hmmlearn scaling", "hmmlearn log", "JAX"

Array = Any
Call = Callable[[], tuple[Array, ...]]


class Batch(NamedTuple):
    """Sequences padded to a common length, which share their transition and initial weights."""

    log_emission: Array
    log_transition: Array
    log_initial: Array
    lengths: Array


class Case(NamedTuple):
    group: str
    name: str
    make_calls: Callable[[np.random.Generator], tuple[dict[str, Call], Batch]]


def run_forward_backward(batch: Batch) -> tuple[Array, ...]:
    """Return the log likelihoods, the posteriors and the counts summed over the sequences."""
    log_likelihood, posteriors, counts = ls.hmm_forward_backward(*batch[:3], lengths=batch.lengths)
    return log_likelihood, posteriors, counts.sum(0)


def run_viterbi(batch: Batch) -> tuple[Array, ...]:
    return ls.hmm_viterbi(*batch[:3], lengths=batch.lengths)


def split_for_hmmlearn(batch: Batch) -> tuple[Array, Array, list[Array]]:
    sequences = [x[:length] for x, length in zip(batch.log_emission, batch.lengths, strict=True)]
    return np.exp(batch.log_initial), np.exp(batch.log_transition), sequences


def run_hmmlearn_scaling(batch: Batch) -> tuple[Array, ...]:
    initial, transition, sequences = split_for_hmmlearn(batch)
    log_likelihoods, posteriors, counts = [], [], 0
    for log_emission in sequences:
        emission = np.exp(log_emission)
        log_likelihood, alpha, scales = _hmmc.forward_scaling(initial, transition, emission)
        beta = _hmmc.backward_scaling(initial, transition, emission, scales)
        log_likelihoods.append(log_likelihood)
        posteriors.append(alpha * beta / scales[:, None])
        counts += _hmmc.compute_scaling_xi_sum(alpha, transition, beta, emission)
    return log_likelihoods, posteriors, counts


def run_hmmlearn_log(batch: Batch) -> tuple[Array, ...]:
    initial, transition, sequences = split_for_hmmlearn(batch)
    log_likelihoods, posteriors, counts = [], [], 0
    for log_emission in sequences:
        log_likelihood, log_alpha = _hmmc.forward_log(initial, transition, log_emission)
        log_beta = _hmmc.backward_log(initial, transition, log_emission)
        log_likelihoods.append(log_likelihood)
        posteriors.append(np.exp(log_alpha + log_beta - log_likelihood))
        counts += np.exp(_hmmc.compute_log_xi_sum(log_alpha, transition, log_beta, log_emission))
    return log_likelihoods, posteriors, counts


def run_hmmlearn_viterbi(batch: Batch) -> tuple[Array, ...]:
    initial, transition, sequences = split_for_hmmlearn(batch)
    return tuple(zip(*(_hmmc.viterbi(initial, transition, x) for x in sequences), strict=True))


@cache
def compile_jax_functions() -> dict[str, Callable[..., tuple[Array, ...]]]:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def scan_steps(step: Callable[..., Any], emission: Array, initial: Array, length: Array) -> Any:
        is_used = jnp.arange(1, len(emission)) < length
        return jax.lax.scan(step, initial + emission[0], (emission[1:], is_used))

    def compute_likelihood(
        emission: Array, transition: Array, initial: Array, length: Array
    ) -> Array:
        def step(alpha: Array, inputs: tuple[Array, Array]) -> tuple[Array, None]:
            updated = jax.nn.logsumexp(alpha[:, None] + transition, 0) + inputs[0]
            return jnp.where(inputs[1], updated, alpha), None

        return jax.nn.logsumexp(scan_steps(step, emission, initial, length)[0])

    def forward_backward(emission: Array, transition: Array, *others: Array) -> tuple[Array, ...]:
        # The gradient of a log sum of -inf terms is NaN, so the mask has to be finite.
        transition, initial = jnp.maximum(transition, -1e30), jnp.maximum(others[0], -1e30)
        batched = jax.vmap(compute_likelihood, (0, None, None, 0))
        y, pull_back = jax.vjp(lambda *x: batched(*x, initial, others[1]), emission, transition)
        return y, *pull_back(jnp.ones_like(y))

    def viterbi(emission: Array, transition: Array, initial: Array, length: Array) -> Any:
        def step(scores: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            candidates = scores[:, None] + transition
            return (
                jnp.where(inputs[1], candidates.max(0) + inputs[0], scores),
                jnp.where(inputs[1], candidates.argmax(0), jnp.arange(len(scores))),
            )

        scores, backpointers = scan_steps(step, emission, initial, length)
        first, later = jax.lax.scan(
            lambda state, row: (row[state], state), scores.argmax(), backpointers, reverse=True
        )
        return scores.max(), jnp.append(first, later)

    return {
        "forward-backward": jax.jit(forward_backward),
        "Viterbi": jax.jit(jax.vmap(viterbi, (0, None, None, 0))),
    }


def prepare_jax_call(operation: str, batch: Batch) -> Call:
    import jax

    function = compile_jax_functions()[operation]
    arrays = jax.device_put(tuple(batch))
    return lambda: jax.block_until_ready(function(*arrays))


def make_transition(rng: np.random.Generator, state_count: int, structure: str) -> Array:
    distance = np.arange(state_count) - np.arange(state_count)[:, None]
    low, high = {"banded": (-2, 2), "left-to-right": (0, 1)}.get(structure, (-np.inf, np.inf))
    weights = rng.exponential(size=distance.shape) * ((low <= distance) & (distance <= high))
    if structure == "wide-range":  # the last state trails the others by 700
        weights[:, -1] = 1e-305
    return np.log(weights / weights.sum(1, keepdims=True))


def make_lengths(rng: np.random.Generator, sequence_count: int, mean_length: int) -> Array:
    if sequence_count == 1:
        return np.array([mean_length])
    return rng.integers(mean_length // 2, mean_length * 3 // 2 + 1, sequence_count)


def make_recursion_calls(
    operation: str,
    structure: str,
    shape: tuple[int, int, int],
    dtype: str,
    rng: np.random.Generator,
) -> tuple[dict[str, Call], Batch]:
    sequence_count, mean_length, state_count = shape
    lengths = make_lengths(rng, sequence_count, mean_length)
    initial = np.eye(state_count)[0] if structure == "left-to-right" else 1 / state_count
    arrays = (
        rng.normal(0, 3, (sequence_count, lengths.max(), state_count)),
        make_transition(rng, state_count, structure),
        np.log(initial * np.ones(state_count)),
    )
    batch = Batch(*(x.astype(dtype) for x in arrays), lengths)
    float64_batch = Batch(*(x.astype(np.float64) for x in batch[:3]), lengths)
    if structure == "wide-range":
        baselines = {LOG: run_hmmlearn_log}
    elif operation == "Viterbi":
        baselines = {LOG: run_hmmlearn_viterbi}
    else:
        baselines = {LOG: run_hmmlearn_log, SCALING: run_hmmlearn_scaling}
    calls = {name: partial(function, float64_batch) for name, function in baselines.items()}
    calls[OURS] = partial(run_viterbi if operation == "Viterbi" else run_forward_backward, batch)
    if structure != "wide-range":
        calls[JAX] = prepare_jax_call(operation, batch)
    return calls, batch


def make_baum_welch_calls(
    shape: tuple[int, int, int], rng: np.random.Generator
) -> tuple[dict[str, Call], Batch]:
    """One training step with Gaussian emissions, by hmmlearn's estimator and around our call."""
    from hmmlearn.hmm import GaussianHMM

    sequence_count, mean_length, state_count = shape
    lengths = make_lengths(rng, sequence_count, mean_length)
    is_used = np.arange(lengths.max()) < lengths[:, None]
    means, variances = np.linspace(-3, 3, state_count), np.ones(state_count)
    x = rng.normal(0, 2, is_used.shape)
    log_transition = make_transition(rng, state_count, "dense")
    log_initial = np.full(state_count, -math.log(state_count))
    powers = np.stack([np.ones_like(x), x, x * x], -1)

    def train_with_npy_logspace() -> tuple[Array, ...]:
        constants = means**2 / variances + np.log(2 * np.pi * variances)
        log_emission = powers @ (np.array([constants, -2 * means / variances, 1 / variances]) / -2)
        batch = Batch(log_emission, log_transition, log_initial, lengths)
        log_likelihood, posteriors, counts = run_forward_backward(batch)
        weights, sums, squares = powers.reshape(-1, 3).T @ posteriors.reshape(-1, state_count)
        return (
            log_likelihood.sum(),
            posteriors[:, 0].mean(0),
            counts / counts.sum(1, keepdims=True),
            sums / weights,
            squares / weights - (sums / weights) ** 2,
        )

    def train_with_hmmlearn(implementation: str, samples: Array) -> tuple[Array, ...]:
        model = GaussianHMM(
            state_count, n_iter=1, init_params="", covars_prior=0, implementation=implementation
        )
        model.startprob_, model.transmat_ = np.exp(log_initial), np.exp(log_transition)
        model.means_, model.covars_ = means[:, None], variances[:, None]
        model.fit(samples, lengths)
        parameters = model.startprob_, model.transmat_, model.means_.ravel(), model.covars_.ravel()
        return model.monitor_.history[0], *parameters

    calls = {
        OURS: train_with_npy_logspace,
        SCALING: partial(train_with_hmmlearn, "scaling", x[is_used, None]),
        LOG: partial(train_with_hmmlearn, "log", x[is_used, None]),
    }
    return calls, Batch(x, log_transition, log_initial, lengths)


def list_cases(dtype: str, scale: float) -> Iterator[Case]:
    groups = [
        *product(["forward-backward", "Viterbi"], STRUCTURES),
        ("forward-backward", "wide-range"),
    ]
    for (operation, structure), is_batch, state_count in product(
        groups, (False, True), STATE_COUNTS
    ):
        step_count = max(round(scale * min(100_003, 2e7 / state_count**2)), 4)
        shape = (max(step_count // 30, 2), 30) if is_batch else (1, step_count)
        yield Case(
            f"{operation}, {structure}",
            f"{shape[0]} x {shape[1]}, {state_count} states",
            partial(make_recursion_calls, operation, structure, (*shape, state_count), dtype),
        )
    for shape in (1, round(50_000 * scale), 4), (round(1000 * scale), 50, 32):
        name = "{} x {}, {} states".format(*shape)
        yield Case("Baum-Welch step", name, partial(make_baum_welch_calls, shape))


def is_correct(actual: tuple[Array, ...], expected: tuple[Array, ...], batch: Batch) -> bool:
    """Compare with hmmlearn's log mode, whose results for each step are a list of sequences."""
    tolerance = 1e-3 if batch.log_emission.dtype == np.float32 else 1e-5
    for x, y in zip(actual, expected, strict=True):
        if isinstance(y, list | tuple) and np.ndim(y[0]) > 0:
            x = np.concatenate(
                [np.asarray(row)[:n] for row, n in zip(x, batch.lengths, strict=True)]
            )
            y = np.concatenate(y)
        if not np.allclose(x, y, rtol=tolerance, atol=tolerance):
            return False
    return True


def measure_case(case: Case, seed: int, round_count: int) -> tuple[dict[str, float], int]:
    """Return the minimum seconds of each correct implementation, and the total step count."""
    calls, batch = case.make_calls(np.random.default_rng(seed))
    expected = calls[LOG]()
    if not is_correct(calls[OURS](), expected, batch):
        sys.exit(f"{case.group}, {case.name}: npy_logspace gives an incorrect result")
    seconds = dict.fromkeys([*calls, ONE_THREAD], math.inf)
    for name in calls.keys() - {OURS, LOG}:
        try:
            is_valid = is_correct(calls[name](), expected, batch)
        except ValueError:  # the scaling mode raises this on underflow
            is_valid = False
        if not is_valid:
            del calls[name]
    for _ in range(round_count):
        for name, call in calls.items():
            seconds[name] = min(seconds[name], timing.measure_seconds_per_call(call))
        with timing.use_one_thread():
            elapsed = timing.measure_seconds_per_call(calls[OURS])
        seconds[ONE_THREAD] = min(seconds[ONE_THREAD], elapsed)
    return seconds, batch.lengths.sum()


def format_ratio(seconds: dict[str, float], baseline: str) -> str:
    if baseline not in seconds:
        return ""
    return "wrong" if seconds[baseline] == math.inf else f"{seconds[baseline] / seconds[OURS]:.1f}"


@np.errstate(all="ignore")
def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark.hmm", description=__doc__)
    add_option = parser.add_argument
    add_option("-k", "--filter", default="", help="a regular expression that case names must match")
    add_option("--dtype", choices=["float32", "float64"], default="float64")
    add_option("--seed", type=int, default=0, help="seed of the values")
    add_option("--scale", type=float, default=1, help="multiplies the step count of each case")
    add_option("--rounds", type=int, default=2, help="runs of each case; minimum times are kept")
    options = parser.parse_args(arguments)

    print(*(f"{key}: {value}" for key, value in describe_machine().items()), sep="\n")
    row_format = "{:<32}{:<25}{:>10}{:>12}{:>18}{:>14}{:>8}{:>9}".format
    print(row_format("", "sequences x mean length", "ns a step", ONE_THREAD, *BASELINES, "speedup"))
    speedups = defaultdict(list)
    for case in list_cases(options.dtype, options.scale):
        if not re.search(options.filter, f"{case.group}, {case.name}"):
            continue
        seconds, step_count = measure_case(case, options.seed, options.rounds)
        speedup = min(seconds.get(name, math.inf) for name in BASELINES) / seconds[OURS]
        speedups[case.group].append(speedup)
        times = (f"{seconds[name] / step_count * 1e9:.1f}" for name in (OURS, ONE_THREAD))
        ratios = (format_ratio(seconds, name) for name in BASELINES)
        print(row_format(case.group, case.name, *times, *ratios, f"{speedup:.1f}"), flush=True)
    for group, values in speedups.items():
        mean = statistics.geometric_mean(values)
        print(f"{group}: minimum {min(values):.1f}, geometric mean {mean:.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
