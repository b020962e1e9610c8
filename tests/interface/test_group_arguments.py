"""The forms that `groups` may take, its errors, and the memory of grouped calls and `.at`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.allocations import measure_peak_bytes

import npy_logspace as ls

X, LABELS = np.log([1.0, 2, 3, 4]), np.array([2, 0, 2, 1])


@pytest.mark.parametrize(
    "groups",
    [
        LABELS.tolist(),
        tuple(LABELS),
        *(LABELS.astype(code) for code in ("i1", "u2", ">i4", "u8")),
        LABELS.repeat(2)[::2],
        np.frombuffer(b"\0" + LABELS.tobytes(), LABELS.dtype, offset=1),
        np.ma.masked_array(LABELS),
        pd.Series(LABELS),
        pd.Series(LABELS, dtype="Int64"),
        pd.Categorical(list("cacb")).codes,
    ],
)
def test_labels_may_be_any_integer_vector(groups):
    assert_allclose(np.exp(ls.logsumexp(X, groups=groups)), [2, 4, 4])
    assert_allclose(ls.softmax(X, groups=groups), [0.25, 1, 0.75, 1])


@pytest.mark.parametrize("function", [ls.logsumexp, ls.softmax, ls.logcumsumexp, ls.cumprod])
@pytest.mark.parametrize(
    ("groups", "error", "cause"),
    [
        ([0, -3, 1, 1], ValueError, "negative label -3"),
        ([0, 1, 1], ValueError, r"shape \(3,\)"),
        ([[0, 1, 1, 0]], ValueError, r"shape \(1, 4\)"),
        (0, ValueError, r"shape \(\)"),
        ([0.0, 1, 1, 0], TypeError, "float64"),
        (list("abab"), TypeError, "<U1"),
        ([True, False, True, True], TypeError, "bool"),
    ],
)
def test_invalid_labels_raise_before_anything_is_written(function, groups, error, cause):
    out = np.zeros(2 if function is ls.logsumexp else 4)
    with pytest.raises(error, match=f"{cause}.*np.unique"):
        function(X, groups=groups, out=out)
    assert not out.any()


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"groups": LABELS, "num_groups": 2}, ValueError, "label 2, but `num_groups` is 2"),
        ({"groups": LABELS, "num_groups": -1}, ValueError, "negative"),
        ({"groups": LABELS, "num_groups": 3.0}, TypeError, "`num_groups`"),
        ({"num_groups": 3}, ValueError, "`groups` is not given"),
        ({"groups": [0, 0, 0, 2**62]}, ValueError, "too many"),
        ({"groups": LABELS, "axis": ()}, ValueError, "single `axis`"),
        ({"groups": np.ma.masked_equal(LABELS, 0)}, TypeError, "masked"),
        ({"groups": "site"}, TypeError, "xarray"),
        ({"groups": LABELS, "out": np.zeros(4)}, ValueError, r"shape \(3,\)"),
    ],
)
def test_errors_name_their_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        ls.logsumexp(X, **options)


def test_pandas_labels_are_compared_along_the_axis():
    frame, groups = pd.DataFrame({"p": X, "q": X}), pd.Series(LABELS)
    assert ls.logsumexp(frame, axis=0, groups=groups).shape == (3, 2)
    with pytest.raises(ValueError, match="different labels"):
        ls.logsumexp(frame, axis=0, groups=groups[::-1])


def test_an_excluded_term_may_have_a_negative_label():
    groups, x = [0, -1, 0, -7], np.ma.masked_array(X, [0, 1, 0, 1])
    assert_allclose(ls.logsumexp(x, groups=groups), [np.log(4)])
    assert_allclose(ls.softmax(X, groups=groups, where=~x.mask), [0.25, 0, 0.75, 0])
    assert_allclose(np.exp(ls.logcumsumexp(x, groups=groups).compressed()), [1, 4])
    assert ls.logsumexp(X, groups=[-1] * 4, where=False).shape == (0,)
    assert_array_equal(ls.logsumexp_grad(X, [], groups=[-1] * 4, where=False), np.zeros(4))


def test_scans_and_softmaxes_take_identifiers_of_any_size():
    groups = np.array([2**64 - 1, 7, 2**64 - 1, 2**63], np.uint64)
    assert measure_peak_bytes(lambda: ls.softmax(X, groups=LABELS * 10**8)) < 10**5
    assert_allclose(ls.softmax(X, groups=groups), [0.25, 1, 0.75, 1])
    assert_allclose(np.exp(ls.logcumsumexp(X, groups=groups)), [1, 2, 4, 4])


@pytest.mark.parametrize("function", [ls.softmax, ls.logcumsumexp])
def test_out_may_be_the_input(function, rng):
    x, groups = rng.normal(size=5000), rng.integers(300, size=5000)
    expected = function(x, groups=groups)
    assert function(x, groups=groups, out=x) is x
    assert_array_equal(x, expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("is_sliced", [False, True])
def test_at_rounds_each_element_once(order, is_sliced):
    target, indices = np.full((2, 2), -np.inf, np.float32, order=order), np.zeros(10**6, np.int32)
    ls.logaddexp.at(target, (slice(None) if is_sliced else indices, indices), np.float32(-1000))
    assert_allclose(target[0, 0], np.log(1e6) - 1000, rtol=np.finfo("f").eps)


def test_at_streams_broadcast_indices():
    target, indices = np.zeros((100, 100)), np.arange(3000) % 100
    peak = measure_peak_bytes(lambda: ls.logaddexp.at(target, np.ix_(indices, indices), 0.0))
    assert peak < 10**7
    assert_allclose(target, np.log(901))


@pytest.mark.parametrize("distinct_count", [5, 300_000])
def test_at_keeps_aggregates_for_the_updated_elements_only(distinct_count, rng):
    target = np.full(4 * 10**6, -np.inf, np.float32)
    indices = rng.integers(distinct_count, size=700_000) * 13
    peak = measure_peak_bytes(lambda: ls.logaddexp.at(target, indices, np.float32(0)))
    assert peak < 10**7 + 100 * distinct_count
    assert_allclose(np.exp(target), np.bincount(indices, minlength=target.size), rtol=3e-6)


def test_at_sums_the_updates_to_overlapping_elements():
    storage = np.zeros(4)
    windows = np.lib.stride_tricks.sliding_window_view(storage, 2, writeable=True)
    ls.logaddexp.at(windows, [0, 1, 2], 0.0)
    assert_allclose(np.exp(storage), [2, 3, 3, 2])
