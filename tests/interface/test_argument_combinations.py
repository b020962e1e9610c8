"""Combinations of arguments that the other files test only separately."""

import collections

import numpy as np
import pytest
from support.allocations import measure_peak_bytes
from support.conformance import check_function, record_fp_exceptions

import npy_logspace as ls


@pytest.mark.parametrize("n", [40, 200])
def test_out_may_be_a_broadcast_input_of_a_reduction(rng, n):
    x, weights = rng.normal(size=n), rng.random((n, n))
    expected = np.log(weights @ np.exp(x))
    np.testing.assert_allclose(ls.logsumexp(x, 1, weights, out=x), expected, rtol=1e-13)


def test_a_masked_out_that_overlaps_the_input_gets_its_mask():
    x = np.ma.masked_array([0.0, 99.0, 0.0], [0, 1, 0])
    assert ls.logcumsumexp(x[:2], out=x[1:]).tolist() == [0, None]


def test_masks_apply_inside_any_sequence():
    assert ls.logsumexp(collections.deque([np.ma.masked_array([0.0, 99.0], [0, 1])])) == 0


@pytest.mark.cpu_only
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:, ::2], np.s_[:3], np.s_[:, :3]])
@pytest.mark.parametrize("axis", [0, 1, None])
def test_float32_terms_with_float64_weights_have_float64_accuracy(api, rng, view, axis):
    x, b = rng.normal(size=(70, 900)).astype("f")[view], rng.random((70, 900))[view]
    expected = check_function(api, "logsumexp", x.astype("d"), axis=axis, b=b)
    np.testing.assert_allclose(api.logsumexp(x, axis, b), expected, rtol=1e-15)


@pytest.mark.parametrize("options", [{"dtype": float}, {"b": np.float64(0.5)}, {"b": 1e-40}])
def test_float64_reduction_does_not_copy_float32_terms(options):
    x = np.zeros(1_000_000, "f")
    assert measure_peak_bytes(lambda: ls.logsumexp(x, **options)) < x.nbytes / 10


def test_the_indexed_methods_do_not_copy_a_large_array():
    x = np.zeros((100, 100, 100))
    assert measure_peak_bytes(lambda: ls.logaddexp.reduceat(x, [0, 50], 1)) < x.nbytes / 10
    assert measure_peak_bytes(lambda: ls.logaddexp.at(x, np.arange(100), 0.0)) < x.nbytes / 10
    np.testing.assert_allclose(x, np.log(2))


@pytest.mark.parametrize("bin_count", [1, 4, 700])
@pytest.mark.parametrize("dtype", ["e", "f", "d", "G"])
def test_at_sums_repeated_indices(rng, bin_count, dtype):
    indices, destination = rng.integers(0, bin_count, 3000), np.zeros(bin_count, dtype)
    ls.logaddexp.at(destination, indices, np.zeros(3000, dtype))
    counts = np.bincount(indices, minlength=bin_count).astype("g")
    np.testing.assert_allclose(destination, np.log1p(counts), rtol=8 * np.finfo(dtype).eps)


def test_float16_reduction_with_initial_is_rounded_once(rng):
    x = rng.normal(size=(5, 2000)).astype("e")
    expected = np.log(np.exp(x.astype("d")).sum(0) + np.exp(1))
    assert (ls.logaddexp.reduce(x, initial=1.0) != expected.astype("e")).mean() < 0.002


def test_array_wrap_with_the_numpy_1_signature_is_supported():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return np.zeros(2)

        def __array_wrap__(self, array):
            return array.tolist()

    assert ls.logaddexp.accumulate(Wrapper()) == [0, np.log(2)]


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["f", "d"])
def test_product_of_triangular_matrices_is_negative_inf_above_the_diagonal(api, rng, dtype):
    x = np.where(np.tri(90, dtype=bool), rng.normal(size=(90, 90)), -np.inf).astype(dtype)
    assert np.array_equal(
        check_function(api, "logmatmulexp", x, x) > -np.inf, np.tri(90, dtype=bool)
    )


@pytest.mark.parametrize("shape", [(3, 1_100_000), (2200, 1000), (2, 3, 800_000)])
def test_each_row_of_a_very_large_array_gets_its_own_result(shape):
    offsets = np.arange(np.prod(shape[:-1]), dtype=float).reshape(*shape[:-1], 1)
    x = np.zeros(shape) + offsets
    np.testing.assert_allclose(ls.logsumexp(x, -1, keepdims=True), offsets + np.log(shape[-1]))
    np.testing.assert_allclose(ls.softmax(x, -1), 1 / shape[-1])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_softmax_follows_the_real_special_value_rules(api, dtype):
    x = np.array(
        [[np.inf + 1j, np.inf + 2j, 0], [3e7, 3e7, -np.inf], [9j, -np.inf, -np.inf]], dtype
    )
    expected_softmax = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [1, 0, 0]])
    with record_fp_exceptions() as exceptions:
        np.testing.assert_allclose(api.softmax(x, 1), expected_softmax, atol=1e-6)
        np.testing.assert_allclose(np.exp(api.log_softmax(x, 1)), expected_softmax, atol=1e-6)
    assert not exceptions


def test_complex_softmax_of_only_negative_inf_raises_invalid():
    with pytest.warns(RuntimeWarning, match="invalid"):
        assert np.isnan(ls.softmax(np.full(2, -np.inf + 0j))).all()


@pytest.mark.parametrize(("dtype", "max_phase"), [("complex64", 2.0**25), ("complex128", 2.0**54)])
def test_phase_of_any_magnitude_is_reduced_within_4_eps(api, rng, dtype, max_phase):
    x = (1j * max_phase ** rng.uniform(0.1, 1, 3000)).astype(dtype)
    reduced_phases = api.logaddexp(x, np.full_like(x, -np.inf)).imag.astype("g")
    error = abs(np.exp(1j * reduced_phases) - np.exp(1j * x.imag.astype("g")))
    assert error.max() < 4 * np.finfo(dtype).eps


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", "efdgFD")
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[::2], np.s_[:5]])
def test_where_on_a_ufunc_changes_only_the_selected_outputs(api, rng, dtype, view):
    x1, x2, out = (rng.normal(size=1500).astype(dtype)[view] for _ in range(3))
    where = (rng.random(1500) < 0.5)[view]
    expected = np.where(where, check_function(api, "logaddexp", x1, x2), out)
    assert np.array_equal(api.logaddexp(x1, x2, out=out, where=where), expected)
    assert np.array_equal(api.logaddexp(x1, x2, x1, where=where)[where], expected[where])


def test_where_on_a_ufunc_suppresses_exceptions_from_excluded_inputs():
    x, out = np.array([-1.0, 1.0]), np.full(2, 7.0)
    with np.errstate(all="raise"):
        assert ls.log1mexp(x, out=out, where=x < 0)[1] == 7
        assert ls.logsubexp(x, 0.0, out=out, where=x > 0)[0] == pytest.approx(np.log1p(-np.exp(-1)))


@pytest.mark.parametrize("dtype", ["d", "D"])
def test_infinite_weight_gives_its_term_the_whole_gradient_and_b_a_zero_gradient(api, dtype):
    grad_a, grad_b = api.logsumexp_grad(np.zeros(2, dtype), 1.0, b=np.array([np.inf, 1], dtype))
    assert (grad_a.tolist(), grad_b.tolist()) == ([1, 0], [0, 0])


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["f", "d"])
def test_overlapping_and_broadcast_rows_meet_the_bound(api, rng, dtype):
    windows = np.lib.stride_tricks.sliding_window_view(
        rng.normal(size=20_000).astype(dtype), 16_000
    )
    for x, axis in [
        (windows[:192:32, ::32], 1),
        (windows[:48:16, :301], 1),
        (np.broadcast_to(windows[0, 0], (301, 3)), 0),
    ]:
        for name in ("logsumexp", "softmax"):
            check_function(api, name, x, axis=axis)
