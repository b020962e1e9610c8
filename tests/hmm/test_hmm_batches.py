"""Batches, lengths, impossible sequences, special values and ties."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.reference_hmm import Model, get_path_terms, make_batch, run_all

pytestmark = pytest.mark.cpu_only

each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])
each_state_count = pytest.mark.parametrize("state_count", [3, 9])


@each_dtype
@each_state_count
@pytest.mark.parametrize("is_time_varying", [False, True])
def test_ragged_batch_equals_its_sequences(api, rng, is_time_varying, state_count, dtype):
    lengths = np.array([40, 0, 1, 2, 17, 33, 39, 16])
    batch = make_batch(rng, len(lengths), 40, state_count).astype(dtype)
    is_ignored = np.arange(40) >= lengths[:, None]
    batch.emission[is_ignored] = np.nan
    if is_time_varying:
        transition = batch.transition + rng.normal(size=(39, 1, state_count)).astype(dtype)
        transition[is_ignored[:, 1:]] = np.inf
        batch = batch._replace(transition=transition)
    with np.errstate(all="raise"):
        actual = run_all(api, batch, lengths=lengths)
    assert_array_equal(actual["log_alpha"][is_ignored], -np.inf)
    assert_array_equal(actual["posteriors"][is_ignored], 0)
    assert_array_equal(actual["states"][is_ignored], -1)
    for name in "total", "log_likelihood", "log_probability", "transition_counts":
        assert_array_equal(actual[name][1], 0)
    if is_time_varying:
        assert_array_equal(actual["transition_counts"][is_ignored[:, 1:]], 0)
    for n in np.flatnonzero(lengths):
        emission, transition, initial, final = (x[n] for x in batch)
        transition = transition[: lengths[n] - 1] if is_time_varying else transition
        model = Model(emission[: lengths[n]], transition, initial, final)
        for name, expected in run_all(api, model).items():
            used = tuple(map(slice, expected.shape))
            assert_array_equal(actual[name][n][used], expected, name, strict=True)


@each_state_count
def test_results_are_bitwise_equal_for_any_thread_count(api, rng, set_threads, state_count):
    batch, lengths = make_batch(rng, 200, 60, state_count), rng.integers(0, 61, 200)
    set_threads(1)
    expected = run_all(api, batch, lengths=lengths)
    for thread_count in 2, 5:
        set_threads(thread_count)
        for name, actual in run_all(api, batch, lengths=lengths).items():
            assert actual.tobytes() == expected[name].tobytes(), name


@pytest.mark.parametrize(
    "transition_shape", [(), (1, 1, 1), (2, 1, 1), (1, 3, 1), (1, 1, 5), (2, 3, 5)]
)
def test_operands_broadcast_over_the_batch_and_the_steps(api, rng, transition_shape):
    emission = rng.normal(size=(2, 3, 6, 4))
    model = Model(emission, rng.normal(size=(*transition_shape, 4, 4)), rng.normal(size=(3, 1)), 2)
    lengths = np.array([[6], [4]])
    shapes = emission.shape, (2, 3, 5, 4, 4), (2, 3, 4), (2, 3, 4)
    expanded = Model(*(np.broadcast_to(x, s).copy() for x, s in zip(model, shapes, strict=True)))
    expected = run_all(api, expanded, lengths=lengths.repeat(3, 1))
    if transition_shape[-1:] != (5,):
        step_counts = expected["transition_counts"]
        expected["transition_counts"] = step_counts.sum(2, keepdims=bool(transition_shape))
    for name, actual in run_all(api, model, lengths=lengths).items():
        assert_allclose(actual, expected[name], rtol=1e-14, err_msg=name, strict=True)


@pytest.mark.parametrize("shape", [(0, 5, 3), (2, 0, 3), (2, 5, 0), (0, 0), (1, 1)])
@pytest.mark.parametrize("is_time_varying", [False, True])
def test_empty_axes_give_sums_of_no_terms(api, shape, is_time_varying):
    *batch_shape, step_count, state_count = shape
    matrix_shape = (*[max(step_count - 1, 0)] * is_time_varying, state_count, state_count)
    transition = np.zeros((*batch_shape, *matrix_shape) if is_time_varying else matrix_shape)
    actual = run_all(api, Model(np.zeros(shape), transition, 0, 0))
    total = np.full(batch_shape, -np.inf if step_count and not state_count else 0.0)
    for name in "total", "log_likelihood", "log_probability":
        assert_array_equal(actual[name], total, strict=True)
    assert actual["posteriors"].shape == actual["log_alpha"].shape == shape
    counts = np.zeros((*batch_shape, *matrix_shape))
    assert_array_equal(actual["transition_counts"], counts, strict=True)
    assert_array_equal(actual["states"], np.full(shape[:-1], state_count - 1))


@each_dtype
@each_state_count
@pytest.mark.parametrize("name", Model._fields)
def test_impossible_sequence_has_no_posteriors_or_path(api, rng, name, state_count, dtype):
    batch = make_batch(rng, 4, 20, state_count).astype(dtype)
    getattr(batch, name)[(slice(None), 7) if name == "emission" else ...] = -np.inf
    with np.errstate(all="raise"):
        actual = run_all(api, batch)
    for result_name in "total", "log_likelihood", "log_probability":
        assert_array_equal(actual[result_name], -np.inf)
    assert_array_equal(actual["posteriors"], 0)
    assert_array_equal(actual["transition_counts"], 0)
    assert_array_equal(actual["states"], -1)
    possible_count = {"emission": 7, "transition": 1, "initial": 0, "final": 20}[name]
    assert np.isfinite(actual["log_alpha"][:, :possible_count].max(2)).all()
    assert_array_equal(actual["log_alpha"][:, possible_count:], -np.inf)


@each_dtype
@each_state_count
@pytest.mark.parametrize("name", Model._fields)
def test_nan_affects_only_its_own_sequence(api, rng, name, state_count, dtype):
    batch = make_batch(rng, 8, 20, state_count).astype(dtype)
    batch.emission[0, 3] = -np.inf  # NaN also overrides an impossible sequence
    expected = run_all(api, batch, lengths=19)
    x = getattr(batch, name)
    x[(slice(4), *[7] * (name == "emission"), ..., -1)] = np.nan
    with np.errstate(all="raise"):
        actual = run_all(api, batch, lengths=19)
    for result_name in "total", "log_likelihood", "log_probability", "transition_counts":
        expected[result_name][:4] = np.nan
    expected["posteriors"][:4, :19], expected["states"][:4] = np.nan, -1
    t = {"emission": 7, "transition": 1, "initial": 0, "final": 19}[name]
    expected["log_alpha"][:4, t:19, -1] = expected["log_alpha"][:4, t + 1 : 19] = np.nan
    assert_allclose(actual.pop("log_alpha"), expected["log_alpha"], rtol=1e-5, atol=1e-5)
    for result_name, result in actual.items():
        assert_array_equal(result, expected[result_name], result_name)


def test_single_step_does_not_read_the_transitions(api):
    assert api.hmm_log_likelihood([[1.0], [2.0]], [[np.nan]], lengths=1) == 1


@each_dtype
def test_positive_infinity_follows_the_rules_of_logmatmulexp(api, dtype):
    emission, zeros = np.array([[0, 0], [np.inf, 1], [0, 0]], dtype), np.zeros((2, 2), dtype)
    with np.errstate(all="raise"):
        assert api.hmm_log_likelihood(emission, zeros) == np.inf
        assert api.hmm_viterbi(emission, zeros).log_probability == np.inf
        log_alpha = api.hmm_forward(emission, zeros)
    assert_allclose(log_alpha, [[0, 0], [np.inf, 1 + np.log(2)], [np.inf, np.inf]], rtol=1e-6)
    with pytest.warns(RuntimeWarning, match="invalid value .* hmm_forward_backward"):
        assert np.isnan(api.hmm_forward_backward(emission, zeros).posteriors).all()
    with pytest.warns(RuntimeWarning, match="invalid value .* hmm_log_likelihood"):
        assert np.isnan(api.hmm_log_likelihood(emission, [[0, -np.inf], [0, 0]]))


@each_dtype
@each_state_count
@pytest.mark.parametrize("sign", [-1, 1])
def test_total_that_overflows_is_reported(api, sign, state_count, dtype):
    emission = np.full((5, state_count), sign * np.finfo(dtype).max / 2, dtype)
    transition = np.zeros((state_count, state_count), dtype)
    with pytest.warns(RuntimeWarning, match="overflow"):
        result = api.hmm_forward_backward(emission, transition)
    assert result.log_likelihood == sign * np.inf
    assert_allclose(result.posteriors, 1 / state_count, rtol=1e-6)
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert api.hmm_viterbi(emission, transition).log_probability == sign * np.inf


@each_dtype
@pytest.mark.parametrize(("step_count", "state_count"), [(6, 2), (4, 3), (3, 5), (2, 9), (2, 17)])
def test_viterbi_breaks_ties_towards_the_lower_state(api, rng, step_count, state_count, dtype):
    shapes = (step_count, state_count), (state_count, state_count), state_count, state_count
    # argmax returns the first of equal paths, and this order varies the last step slowest.
    paths = [path[::-1] for path in itertools.product(range(state_count), repeat=step_count)]
    for scale in 1, 1, 1000:
        model = Model(*(scale * rng.integers(-1, 1, shape) for shape in shapes)).astype(dtype)
        scores = [get_path_terms(model, path).sum() for path in paths]
        assert_array_equal(api.hmm_viterbi(*model).states, paths[np.argmax(scores)])
