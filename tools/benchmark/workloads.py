"""Application workloads: calls with the shapes and value ranges that other packages produce."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .cases import Case, Operands, Rng, make_operands_with_grad
from .grid import Shape, make_segmented_operands, replace_random

Draw = Callable[[Rng], Any]


def _make_uniform(low: float, high: float, shape: Shape) -> Draw:
    return lambda rng: rng.uniform(low, high, shape)


def _make_heavy_tailed(
    shape: Shape, maximum: float, width: float, tail_fraction: float, tail_depth: float
) -> Draw:
    """Return a distribution within `width` below `maximum`, with a heavy lower tail.

    A fraction `tail_fraction` of the values are log-uniformly 750 to `tail_depth` below `maximum`.
    """

    def draw_values(rng: Rng) -> np.ndarray:
        tail = np.exp(rng.uniform(math.log(750), math.log(tail_depth), shape))
        return maximum - replace_random(rng, rng.uniform(0, width, shape), tail_fraction, tail)

    return draw_values


def _draw_log_weights(size: int, rng: Rng) -> np.ndarray:
    return replace_random(rng, -rng.chisquare(3, size), 0.01, -math.inf)


def _draw_shell_volumes(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    volumes = -rng.exponential(0.004, (10_001, 1000)).cumsum(0)
    return volumes[:-1], volumes[1:]


def _draw_padded_scores(rng: Rng) -> np.ndarray:
    lengths = rng.integers(48, 241, (64, 1))  # the mean length is 60% of 240
    return np.where(np.arange(240) < lengths, rng.normal(size=(64, 240)), -math.inf)


def _draw_gated_states(rng: Rng) -> np.ndarray:
    return rng.normal(size=(8, 4096, 256)) + 0.8 * np.arange(4096)[:, None]


def _draw_transmittances(rng: Rng) -> np.ndarray:
    return rng.uniform(-0.1, 1.5, (4096, 192)).clip(0, 1)


def _draw_alignments(rng: Rng) -> np.ndarray:
    impossible = rng.choice([-math.inf, np.finfo(np.float32).min], (3, 32, 201))
    return replace_random(rng, rng.uniform(-300, 0, impossible.shape), 0.5, impossible)


def _generate_cases(
    label: str, operations: str, draw_values: Draw, dtype: str = "float64", **options: Any
) -> Iterator[Case]:
    def build_operands(operation: str, rng: Rng) -> Operands:
        drawn = draw_values(rng)
        arrays = drawn if isinstance(drawn, tuple) else (drawn,)
        return make_operands_with_grad(
            rng, operation, tuple(np.asarray(a, dtype) for a in arrays), **options
        )

    for operation in operations.split(", "):
        yield Case(operation, f"{label}, {dtype}", partial(build_operands, operation))


def generate_workload_cases() -> Iterator[Case]:
    weighted, scan = "weighted logsumexp", "logcumsumexp, logcumsumexp_grad"

    dynesty_operands = Operands((np.array([-5.0, -5.002]), np.array([0.5, -0.5])), {"axis": 0})
    yield Case(
        weighted, "dynesty, list of 2, float64", lambda _: replace(dynesty_operands, as_lists=True)
    )
    evidence = -20 - 12_730 * np.linspace(1, 0, 7545) ** 8
    yield from _generate_cases(
        "dynesty, 7545", "logcumsumexp", lambda rng: evidence + rng.normal(0, 0.01, 7545), axis=0
    )
    for size in (2, 10):
        yield from _generate_cases(
            f"choix, {size}", "logsumexp", _make_uniform(0.5, 1.5, (size,)), axis=0
        )

    energies = _make_heavy_tailed((16, 64_016), 0, 16 * 7, 0.1, 1e23)
    yield from _generate_cases(
        "pymbar, (64016, 16) Fortran, axis 1",
        weighted,
        lambda rng: (energies(rng).T, np.full(16, 4001)),
        axis=1,
    )
    yield from _generate_cases("pymbar, (16, 64016), axis 1", "logsumexp", energies, axis=1)

    kernel, potential = _make_uniform(-1440, 155, (1000, 1000)), _make_uniform(-155, 155, (1000,))
    for axis in (0, 1):
        label, order = f"POT Sinkhorn, (1000, 1000), axis {axis}", 1 if axis else -1
        yield from _generate_cases(label, "logsumexp", kernel, axis=axis)
        yield from _generate_cases(
            label, "logmatmulexp", lambda rng, order=order: (kernel(rng), potential(rng))[::order]
        )
    image = _make_uniform(-1300, 237, (64, 64))
    yield from _generate_cases(
        "POT barycenter, (64, 64) by (64, 64)", "logmatmulexp", lambda rng: (image(rng), image(rng))
    )

    yield from _generate_cases(
        "scikit-learn mixture, (91094, 16), axis 1",
        "logsumexp, log_softmax",
        _make_heavy_tailed((91_094, 16), 0, 300, 0.32, 1.4e6),
        axis=1,
    )
    for operation, offset, state_count in (("logsumexp", 0, 3), ("log_softmax", -1.7e5, 6)):
        lattice = _make_uniform(offset - 130, offset - 3, (20_000, state_count))
        yield from _generate_cases(
            f"hmmlearn, (20000, {state_count}), axis 1", operation, lattice, axis=1
        )
    yield from _generate_cases(
        "ArviZ LOO, 4000 strided",
        weighted,
        lambda rng: (rng.uniform(-7, -1, (4000, 8))[:, 0], 1 / 4000),
        axis=0,
    )
    likelihoods = _make_heavy_tailed((10_000,), 4e11, 700, 0.6, 4e11)
    yield from _generate_cases(
        "bilby, 10000", weighted, lambda rng: (likelihoods(rng), rng.random(10_000)), axis=0
    )
    samples = _make_uniform(-283, 5, (393_886,))
    yield Case(
        "reduceat",
        "gwpopulation, 393886 in 70 segments, float64",
        lambda rng: make_segmented_operands(
            rng, replace_random(rng, samples(rng), 0.05, -math.inf), 70
        ),
    )

    for size in (10**3, 10**6):
        weights = partial(_draw_log_weights, size)
        yield from _generate_cases(f"particle filter, {size}", "softmax_and_sum", weights, axis=0)
    yield from _generate_cases("anesthetic, (10000, 1000)", "logsubexp", _draw_shell_volumes)
    for size in (7874, 10**6):
        for dtype in ("float32", "float64"):
            risks = partial(Rng.normal, size=size)
            yield from _generate_cases(
                f"Cox, {size}, reverse", scan, risks, dtype, axis=0, reverse=True
            )

    generate_float32_cases = partial(_generate_cases, dtype="float32")
    yield from generate_float32_cases(
        "ListMLE, (64, 240), reverse", scan, _draw_padded_scores, axis=1, reverse=True
    )
    yield from generate_float32_cases(
        "minGRU, (8, 4096, 256), axis 1", scan, _draw_gated_states, axis=1
    )
    yield from generate_float32_cases(
        "NeRF, (4096, 192), exclusive", "cumprod_grad", _draw_transmittances, axis=1, exclusive=True
    )
    yield from generate_float32_cases(
        "CTC, (3, 32, 201), axis 0", "logsumexp, logsumexp_grad", _draw_alignments, axis=0
    )
