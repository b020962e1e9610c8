"""Exact results of the hidden Markov model functions for one sequence, and their error bounds.

`enumerate_paths` applies the definition in mpmath. `run_recursion` is the textbook recursion on
logs in long double, for larger models.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

from support import high_precision
from support.high_precision import MP

needs_extended_precision = pytest.mark.skipif(
    high_precision.should_use_mpmath(np.float64), reason="the reference needs a wide long double"
)


class Model(NamedTuple):
    """The positional arguments of a call."""

    emission: np.ndarray
    transition: np.ndarray
    initial: np.ndarray
    final: np.ndarray

    def astype(self, dtype):
        return Model(*(np.asarray(x).astype(dtype) for x in self))


class Reference(NamedTuple):
    """An `abs_sum` is Σ_t m_t: the mean, over the paths summed, of their terms' absolute values."""

    log_likelihood: np.longdouble
    abs_sum: np.longdouble
    log_alpha: np.ndarray
    alpha_abs_sums: np.ndarray
    posteriors: np.ndarray
    step_counts: np.ndarray
    best_score: np.longdouble


def compute_error_bound(dtype, y, step_count, state_count, abs_sum):
    """Return eps (4 |y| + Σ_t (K + 8 + 4 m_t))."""
    eps = np.longdouble(np.finfo(dtype).eps)
    return eps * (4 * abs(y) + step_count * (state_count + 8) + 4 * abs_sum)


def make_model(rng, step_count, state_count, structure="dense", scale=3):
    """Return a random float64 model. The structures with -inf start in state 0."""
    transition = np.log(rng.dirichlet(np.ones(state_count), state_count))
    initial, final = rng.normal(size=(2, state_count))
    distance = np.arange(state_count) - np.arange(state_count)[:, None]
    if structure == "time-varying":
        transition = rng.normal(0, 2, (max(step_count - 1, 0), state_count, state_count))
    elif structure == "sparse":
        transition[(rng.random(transition.shape) < 0.5) & (distance != 0)] = -np.inf
    elif structure == "masked":  # no path should enter the last state, as in a CRF's start tag
        transition[:, -1] = -1e4
    elif structure != "dense":
        low, high = {"banded": (-2, 2), "left-to-right": (0, 1)}[structure]
        transition[(distance < low) | (distance > high)] = -np.inf
        initial[1:] = -np.inf
    return Model(rng.normal(0, scale, (step_count, state_count)), transition, initial, final)


def make_batch(rng, sequence_count, step_count, state_count):
    """Return a batch whose sequences take both the fast and the general paths."""
    structures = itertools.cycle(["dense", "masked", "left-to-right", "sparse"])
    models = [
        make_model(rng, step_count, state_count, next(structures)) for _ in range(sequence_count)
    ]
    batch = Model(*map(np.array, zip(*models, strict=True)))
    return batch._replace(transition=batch.transition[:, None])


def _expand_model(model):
    emission, transition, initial, final = model.astype(np.longdouble)
    step_count, state_count = emission.shape
    transition = np.broadcast_to(transition, (step_count - 1, state_count, state_count))
    return Model(emission, transition, *np.broadcast_arrays(initial, final, emission[0])[:2])


def get_path_terms(model, states):
    """Return the terms of the log weight of the path `states`."""
    emission, transition, initial, final = _expand_model(model)
    states, steps = np.asarray(states), np.arange(len(states))
    moves = transition[steps[:-1], states[:-1], states[1:]]
    return np.r_[initial[states[0]], emission[steps, states], moves, final[states[-1]]]


def enumerate_paths(model):
    model = _expand_model(model)
    step_count, state_count = model.emission.shape
    promote = high_precision.select_promotion(np.longdouble, 0)

    def round_number(x):
        return high_precision.round_to_longdouble(np.array([x], object))[0]

    def sum_paths(paths, has_final):
        """Return the log of the paths' total weight, its `abs_sum`, their shares and the best."""
        terms = [get_path_terms(model, path)[: None if has_final else -1] for path in paths]
        scores = [MP.fsum(promote(x)) for x in terms]
        if max(scores) == -MP.inf:
            return -np.inf, 0, np.zeros(len(paths)), -np.inf
        log_sum = max(scores) + MP.log(MP.fsum(MP.exp(x - max(scores)) for x in scores))
        weights = [round_number(MP.exp(x - log_sum)) for x in scores]
        abs_sum = sum(w * abs(x).sum() for w, x in zip(weights, terms, strict=True) if w)
        return round_number(log_sum), abs_sum, weights, round_number(max(scores))

    log_alpha, alpha_abs_sums, posteriors = np.zeros((3, step_count, state_count), np.longdouble)
    for t, state in np.ndindex(step_count, state_count):
        paths = [(*path, state) for path in itertools.product(range(state_count), repeat=t)]
        log_alpha[t, state], alpha_abs_sums[t, state], *_ = sum_paths(paths, has_final=False)
    paths = np.array(list(itertools.product(range(state_count), repeat=step_count)))
    log_likelihood, abs_sum, weights, best_score = sum_paths(paths, has_final=True)
    counts, steps = np.zeros(model.transition.shape, np.longdouble), np.arange(step_count)
    for path, weight in zip(paths, weights, strict=True):
        posteriors[steps, path] += weight
        counts[steps[:-1], path[:-1], path[1:]] += weight
    return Reference(
        log_likelihood, abs_sum, log_alpha, alpha_abs_sums, posteriors, counts, best_score
    )


def _normalize_logs(logs, axis=None):
    """Return the log sum and the softmax, which is 0 if all the `logs` are -inf."""
    shift = np.nan_to_num(logs.max(axis, keepdims=True), neginf=0)
    exps = np.exp(logs - shift, out=np.zeros_like(logs), where=logs - shift > -100)
    total = exps.sum(axis, keepdims=True)
    return np.squeeze(np.log(total) + shift, axis), exps / np.where(total > 0, total, 1)


@np.errstate(divide="ignore")
def run_recursion(model):
    emission, transition, initial, final = _expand_model(model)
    step_count = len(emission)

    def abs_finite(x):
        return np.where(np.isfinite(x), abs(x), 0)

    # Subtracting each step's maximum keeps the rounding errors from growing with the sums.
    alpha, beta, abs_sums = np.zeros((3, *emission.shape), np.longdouble)
    shifts = np.zeros(step_count, np.longdouble)
    predicted, best, abs_sum = initial, initial, abs_finite(initial)
    for t in range(step_count):
        if t > 0:
            predicted, weights = _normalize_logs(alpha[t - 1, :, None] + transition[t - 1], 0)
            abs_sum = (weights * (abs_sums[t - 1, :, None] + abs_finite(transition[t - 1]))).sum(0)
            best = (best[:, None] + transition[t - 1]).max(0)
        shifts[t] = np.nan_to_num((predicted + emission[t]).max(), neginf=0)
        alpha[t], best = predicted + emission[t] - shifts[t], best + emission[t] - shifts[t]
        abs_sums[t] = abs_sum + abs_finite(emission[t])
    beta[-1] = final
    counts = np.zeros(transition.shape, np.longdouble)
    for t in reversed(range(step_count - 1)):
        terms = transition[t] + (emission[t + 1] + beta[t + 1])
        counts[t] = _normalize_logs(alpha[t, :, None] + terms)[1]
        beta[t] = _normalize_logs(terms, 1)[0]
        beta[t] -= np.nan_to_num(beta[t].max(), neginf=0)
    log_sum, weights = _normalize_logs(alpha[-1] + final)
    return Reference(
        log_sum + shifts.sum(),
        weights @ (abs_sums[-1] + abs_finite(final)),
        alpha + shifts.cumsum()[:, None],
        abs_sums,
        _normalize_logs(alpha + beta, 1)[1],
        counts,
        (best + final).max() + shifts.sum(),
    )


def run_all(api, model, **options):
    """Return every result of the four functions, by name."""
    return {
        "total": api.hmm_log_likelihood(*model, **options),
        "log_alpha": api.hmm_forward(*model[:3], **options),
        **api.hmm_forward_backward(*model, **options)._asdict(),
        **api.hmm_viterbi(*model, **options)._asdict(),
    }


def assert_within(actual, expected, error_bound, name):
    """Infinities must be equal."""
    assert np.shape(actual) == np.shape(expected), name
    with np.errstate(invalid="ignore"):
        error = abs(np.asarray(actual, np.longdouble) - expected)
        is_close = np.where(np.isfinite(expected), error <= error_bound, actual == expected)
        assert is_close.all(), f"{name}: {np.nanmax(error / error_bound)} times the bound"


@np.errstate(all="raise")
def check_all_functions(api, model, reference):
    """Compare the four functions on one sequence with its reference."""
    dtype, (step_count, state_count) = model.emission.dtype, model.emission.shape

    def get_bound(y, abs_sum, step_count=step_count):
        return compute_error_bound(dtype, y, step_count, state_count, abs_sum)

    log_likelihood, posteriors, counts = api.hmm_forward_backward(*model)
    log_alpha = api.hmm_forward(*model[:3])
    score, states = api.hmm_viterbi(*model)
    assert {x.dtype for x in (log_likelihood, posteriors, counts, log_alpha, score)} == {dtype}

    bound = get_bound(reference.log_likelihood, reference.abs_sum)
    assert_within(log_likelihood, reference.log_likelihood, bound, "hmm_forward_backward")
    assert_within(api.hmm_log_likelihood(*model), reference.log_likelihood, bound, "likelihood")
    prefix_lengths = np.arange(1, step_count + 1)[:, None]
    bound = get_bound(reference.log_alpha, reference.alpha_abs_sums, prefix_lengths)
    assert_within(log_alpha, reference.log_alpha, bound, "log_alpha")

    bound = 2 * get_bound(0, reference.abs_sum)
    assert_within(posteriors, reference.posteriors, bound, "posteriors")
    if model.transition.ndim == 2:
        expected_counts, bound = reference.step_counts.sum(0), bound * step_count
    else:
        expected_counts = reference.step_counts
    assert_within(counts, expected_counts, bound, "transition_counts")

    if reference.best_score == -np.inf:
        assert score == -np.inf
        assert (states == -1).all()
        assert not posteriors.any()
        assert not counts.any()
    else:
        assert states.min() >= 0
        terms = get_path_terms(model, states)
        bound = get_bound(reference.best_score, abs(terms).sum())
        assert_within(score, reference.best_score, bound, "log_probability")
        assert_within(terms.sum(), reference.best_score, bound, "the score of `states`")
