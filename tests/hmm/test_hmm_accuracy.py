"""The hidden Markov model functions meet their error bounds, on any dynamic range."""

import math
from functools import lru_cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.reference_hmm import (
    Model,
    assert_within,
    check_all_functions,
    compute_error_bound,
    enumerate_paths,
    make_model,
    needs_extended_precision,
    run_recursion,
)

from npy_logspace import _npy_logspace as core

pytestmark = pytest.mark.cpu_only

each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])
STRUCTURES = ["dense", "time-varying", "sparse", "masked", "banded", "left-to-right"]


def has_used_wide_range():
    return core.get_last_strategies()["GENERAL_FORMULA"]


def make_identity_transition(state_count, dtype):
    return np.where(np.eye(state_count), 0, -np.inf).astype(dtype)


@lru_cache(maxsize=1)
def make_cases(compute_reference, dtype, structure, shapes, scales):
    rng = np.random.default_rng(STRUCTURES.index(structure))
    models = [make_model(rng, *shape, structure, scale) for shape in shapes for scale in scales]
    return [(model.astype(dtype), compute_reference(model.astype(dtype))) for model in models]


@pytest.mark.parametrize("dtype", ["float32", "float64", "longdouble"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_small_models_match_the_enumeration_of_paths(api, structure, dtype):
    shapes = ((1, 1), (3, 1), (1, 3), (4, 2), (3, 3), (2, 4), (2, 5))
    for model, reference in make_cases(enumerate_paths, dtype, structure, shapes, (1, 3e4)):
        check_all_functions(api, model, reference)


@needs_extended_precision
@each_dtype
@pytest.mark.parametrize("structure", STRUCTURES)
def test_each_state_count_matches_the_recursion(api, structure, dtype):
    shapes = (
        *((35 + state_count, state_count) for state_count in range(1, 10)),
        *((18, state_count) for state_count in (15, 16, 17, 33)),
        (6, 70),
    )
    for model, reference in make_cases(run_recursion, dtype, structure, shapes, (3, 400)):
        check_all_functions(api, model, reference)


@needs_extended_precision
@each_dtype
@pytest.mark.parametrize("structure", ["dense", "masked", "banded"])
def test_256_states_match_the_recursion(api, structure, dtype):
    for model, reference in make_cases(run_recursion, dtype, structure, ((4, 256),), (3,)):
        check_all_functions(api, model, reference)


@needs_extended_precision
@each_dtype
def test_log_ratios_around_the_underflow_threshold_match_the_recursion(api, rng, dtype):
    """Entries at every depth down to the smallest subnormal test when the fast path declines."""
    depth = -float(np.log(np.finfo(dtype).smallest_subnormal))
    used_wide_range = []
    for _ in range(100):
        model = make_model(rng, rng.integers(2, 7), rng.integers(2, 10))
        for x in model:
            x -= depth * rng.uniform(0, rng.choice([0.2, 0.6, 1.2]), x.shape)
            x += rng.choice([0, depth])
            x[rng.random(x.shape) < 0.1] = -np.inf
        model = model.astype(dtype)
        check_all_functions(api, model, run_recursion(model))
        api.hmm_forward_backward(*model)
        used_wide_range.append(has_used_wide_range())
    assert 0.1 < np.mean(used_wide_range) < 0.9


@each_dtype
@pytest.mark.parametrize("state_count", [2, 9])
@pytest.mark.parametrize("gap", [60, 700, 5000, 1e6])
def test_negligible_state_dominates_later_with_no_error_growth(api, gap, state_count, dtype):
    step_count = 10_000
    emission = np.full((step_count, state_count), -0.3, dtype)
    emission[:, 1] = -0.1
    emission[0, 1] = emission[-1, 1:] = -gap
    emission[-1, 1], emission[-1, 0], emission[-1, 2:] = 0, -3 * gap, -3 * gap
    model = emission, make_identity_transition(state_count, dtype)
    expected = math.fsum(emission[:, 1])
    bound = compute_error_bound(dtype, expected, step_count, state_count, -expected)
    log_likelihood, posteriors, counts = api.hmm_forward_backward(*model)
    score, states = api.hmm_viterbi(*model)
    for y in log_likelihood, score, api.hmm_log_likelihood(*model), api.hmm_forward(*model)[-1, 1]:
        assert_within(y, expected, bound, "total")
    assert_array_equal(posteriors[:, 1], 1)
    assert_array_equal(states, 1)
    assert counts[1, 1] == counts.sum() == step_count - 1


@each_dtype
@pytest.mark.parametrize("state_count", [3, 9])
def test_negligible_states_are_compared_at_full_precision(api, state_count, dtype):
    """State 2 beats state 1 at each step by less than the rounding error of their deficit."""
    step_count, advantage = 4000, 256 * np.finfo(dtype).eps
    emission = np.full((step_count, state_count), -1, dtype)
    emission[:, 2] += advantage
    emission[0, 1:], emission[-1, 0], emission[0, 3:] = -5000, -20_000, -6000
    model = emission, make_identity_transition(state_count, dtype)
    assert_array_equal(api.hmm_viterbi(*model).states, 2)
    posteriors = api.hmm_forward_backward(*model).posteriors.astype(float)
    log_odds = np.log(posteriors[:, 2] / posteriors[:, 1])
    assert_allclose(log_odds, (step_count - 1) * advantage, rtol=1e-3)


@each_dtype
def test_state_negligible_in_both_recursions_does_not_underflow(api, dtype):
    emission = np.array([[0, -900], [0, 1000], [0, 1000], [0, -900]], dtype)
    result = api.hmm_forward_backward(emission, make_identity_transition(2, dtype))
    assert result.log_likelihood == 200
    assert_array_equal(result.posteriors[:, 1], 1)


@each_dtype
def test_only_path_is_found_below_states_with_no_successor_or_predecessor(api, dtype):
    transition = make_identity_transition(3, dtype)
    for gap in np.linspace(0.5, 1, 100, dtype=dtype) * -np.log(np.finfo(dtype).tiny):
        emission = np.array([[-gap, 0, -np.inf], [0, -np.inf, 0], [0, 0, 0], [-gap, 0, 0]], dtype)
        _, posteriors, counts = api.hmm_forward_backward(emission, transition)
        assert_array_equal(posteriors, [[1, 0, 0]] * 4)
        assert_allclose(counts, np.diag([3, 0, 0]), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("dtype", "offset"), [("float32", 40), ("float64", 400), ("float64", 1e15)]
)
def test_dominant_state_that_becomes_impossible_adds_no_error(api, dtype, offset):
    emission = np.array([[offset, 0.1], [-np.inf, 0.2]], dtype)
    model = Model(emission, make_identity_transition(2, dtype), 0, 0).astype(dtype)
    check_all_functions(api, model, enumerate_paths(model))


@each_dtype
@pytest.mark.parametrize("state_count", [2, 9])
def test_small_terms_are_summed_accurately_below_a_dominant_state(api, state_count, dtype):
    emission = np.zeros((10_000, state_count), dtype)
    emission[:, 0], emission[0, 1:], emission[-1, 1:] = -0.1, 1e30, -np.inf
    model = emission, make_identity_transition(state_count, dtype)
    expected = math.fsum(emission[:, 0])
    bound = compute_error_bound(dtype, expected, *emission.shape, -expected)
    assert_within(api.hmm_log_likelihood(*model), expected, bound, "log_likelihood")
    assert_within(api.hmm_viterbi(*model).log_probability, expected, bound, "log_probability")


@each_dtype
@pytest.mark.parametrize("structure", ["dense", "left-to-right"])
def test_huge_finite_masks_act_as_minus_infinity(api, rng, structure, dtype):
    model = make_model(rng, 30, 9, structure).astype(dtype)
    model.emission[:, 3:][rng.random((30, 6)) < 0.2] = -np.inf
    expected = api.hmm_forward_backward(*model)
    for mask_value in -1e30, np.finfo(dtype).min:
        masked = [np.maximum(x, mask_value) for x in model]
        with np.errstate(all="raise"):
            for actual_x, expected_x in zip(
                api.hmm_forward_backward(*masked), expected, strict=True
            ):
                tolerance = 100 * np.finfo(dtype).eps
                assert_allclose(actual_x, expected_x, rtol=tolerance, atol=tolerance)
            assert_array_equal(api.hmm_viterbi(*masked).states, api.hmm_viterbi(*model).states)


@each_dtype
@pytest.mark.parametrize("state_count", [3, 9])
@pytest.mark.parametrize("mask_value", [0, -1e4, -1e30])
def test_common_offset_does_not_affect_the_posteriors(api, rng, mask_value, state_count, dtype):
    model = make_model(rng, 3000, state_count).astype(dtype)
    model.transition[:, -1] += mask_value
    emission = np.round(model.emission * 8) / 8  # so that adding the offset is exact
    expected = api.hmm_forward_backward(emission, *model[1:])
    for offset in np.array([-1, 1], dtype) / np.finfo(dtype).eps / 16:
        actual = api.hmm_forward_backward(emission + offset, *model[1:])
        assert_allclose(actual.posteriors, expected.posteriors, 0, 20 * np.finfo(dtype).eps)
        assert_allclose(actual.log_likelihood, 3000 * offset + expected[0], 4 * np.finfo(dtype).eps)


@each_dtype
def test_usual_models_take_the_fast_path(api, rng, dtype):
    separated = make_model(rng, 2000, 9, scale=1000)
    separated.initial[separated.emission[0] < separated.emission[0].max()] = -1e4
    sticky = separated._replace(transition=np.where(np.eye(9), 0, np.log(1e-7)))
    unreachable = make_model(rng, 6, 9, "left-to-right", scale=1)
    for model in separated, sticky, unreachable:
        api.hmm_forward_backward(*model.astype(dtype))
        assert not has_used_wide_range()
    api.hmm_viterbi(*make_model(rng, 2000, 16).astype(dtype))
    assert not has_used_wide_range()


@lru_cache(maxsize=1)
def make_million_step_case(structure):
    """Return a float32 model, its log likelihood, and some steps with their posteriors."""
    rng = np.random.default_rng(6)
    model = make_model(rng, 10**6, 3, structure)
    model = model._replace(emission=model.emission - 100).astype(np.float32)
    emission, transition, initial, final = model.astype(np.longdouble)
    # The last state of "masked" has no weight after step 0. A pairwise product of the steps'
    # matrices has the error of 20 multiplications.
    shifts = emission.max(1)
    exps = np.exp(emission - shifts[:, None])
    matrices, log_scale = np.exp(transition) * exps[1:, None, :], shifts.sum()
    while len(matrices) > 1:
        pair_count = len(matrices) // 2
        products = matrices[: 2 * pair_count : 2] @ matrices[1::2]
        scales = products.max((1, 2), keepdims=True)
        matrices = np.concatenate([products / scales, matrices[2 * pair_count :]])
        log_scale += np.log(scales).sum()
    log_likelihood = log_scale + np.log(np.exp(initial) * exps[0] @ matrices[0] @ np.exp(final))
    # The chain mixes, so only nearby steps affect a posterior.
    steps, radius = [0, *rng.integers(100, 10**6 - 100, 6), 10**6 - 1], 100
    windows = [model._replace(emission=emission[max(t - radius, 0) : t + radius]) for t in steps]
    posteriors = [
        run_recursion(window).posteriors[min(t, radius)]
        for t, window in zip(steps, windows, strict=True)
    ]
    return model, log_likelihood, steps, np.array(posteriors)


@needs_extended_precision
@each_dtype
@pytest.mark.parametrize("structure", ["dense", "masked"])
def test_million_steps_are_as_accurate_as_a_few(api, structure, dtype):
    model, expected, steps, expected_posteriors = make_million_step_case(structure)
    model, eps = model.astype(dtype), np.finfo(dtype).eps
    log_likelihood, posteriors, counts = api.hmm_forward_backward(*model)
    assert has_used_wide_range() == (structure == "masked")
    assert_within(log_likelihood, expected, 4 * eps * abs(expected), "log_likelihood")
    assert_within(posteriors[steps], expected_posteriors, 20 * eps, "posteriors")
    visit_counts = posteriors[:-1].T.astype(np.longdouble, order="C").sum(1)
    assert_within(counts.sum(1), visit_counts, 8 * eps * visit_counts, "transition_counts")
    score, states = api.hmm_viterbi(*model)
    terms = np.r_[
        model.emission[np.arange(10**6), states], model.transition[states[:-1], states[1:]]
    ]
    path_score = math.fsum([*terms.tolist(), model.initial[states[0]], model.final[states[-1]]])
    assert_allclose(score, path_score, rtol=4 * eps)


@needs_extended_precision
@each_dtype
@pytest.mark.parametrize("structure", ["dense", "time-varying", "left-to-right"])
def test_results_hold_the_gradients_of_all_four_inputs(api, rng, structure, dtype):
    model = make_model(rng, 12, 5, structure).astype(dtype)
    _, posteriors, counts = api.hmm_forward_backward(*model)
    gradients = posteriors, counts, posteriors[0], posteriors[-1]
    for name, x, gradient in zip(Model._fields, model, gradients, strict=True):
        tangent, step = rng.normal(size=x.shape), np.longdouble(1e-6)
        above, below = (
            run_recursion(model._replace(**{name: x + h * tangent})).log_likelihood
            for h in (step, -step)
        )
        tolerance = max(1e-9, 100 * np.finfo(dtype).eps)
        assert abs((gradient * tangent).sum() - (above - below) / (2 * step)) < tolerance
