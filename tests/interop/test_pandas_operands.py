"""pandas objects give their values in every call, and their labels are never mismatched."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.formulas import compute_log_scan

import npy_logspace as ls

pd = pytest.importorskip("pandas")

VALUES = np.array([3.0, 0.0, 0.0, 1.0])
CONTAINERS = {
    "sparse": lambda: pd.Series(VALUES, dtype=pd.SparseDtype(float, 0.0)),
    "sparse array": lambda: pd.arrays.SparseArray(VALUES.astype(int)),
    "nullable": lambda: pd.Series(VALUES, list("dcba"), "Float64"),
    "nullable array": lambda: pd.array(VALUES, "Int64"),
    "categorical": lambda: pd.Series(VALUES, dtype="category"),
    "index": lambda: pd.Index(VALUES),
}


def add_at(updates):
    target = np.full(2, -np.inf)
    ls.logaddexp.at(target, [0, 0, 1, 1], updates)
    return target


# Each takes a vector, beside the definition of its result.
CALLS = {
    "logsumexp": (ls.logsumexp, np.logaddexp.reduce),
    "reduce": (ls.logaddexp.reduce, np.logaddexp.reduce),
    "initial": (partial(ls.logaddexp.reduce, initial=1), lambda x: np.logaddexp.reduce([1, *x])),
    "accumulate": (ls.logaddexp.accumulate, compute_log_scan),
    "reduceat": (
        lambda x: ls.logaddexp.reduceat(x, [0, 2]),
        lambda x: np.logaddexp(x[::2], x[1::2]),
    ),
    "at": (add_at, lambda x: np.logaddexp(x[::2], x[1::2])),
    "outer": (lambda x: ls.logaddexp.outer(x, x), lambda x: np.logaddexp(x[:, None], x)),
    "logsubexp.reduce": (ls.logsubexp.reduce, lambda x: np.log(np.subtract.reduce(np.exp(x)))),
    "logsubexp.accumulate": (
        ls.logsubexp.accumulate,
        lambda x: np.log(np.subtract.accumulate(np.exp(x))),
    ),
    "gufuncs.logsumexp": (ls.gufuncs.logsumexp, np.logaddexp.reduce),
    "gufuncs.logcumsumexp": (ls.gufuncs.logcumsumexp, compute_log_scan),
}
each_call = pytest.mark.parametrize(("call", "reference"), CALLS.values(), ids=CALLS)


@each_call
@pytest.mark.parametrize("make_container", CONTAINERS.values(), ids=CONTAINERS)
def test_extension_dtypes_give_their_values(call, reference, make_container):
    assert_allclose(np.asarray(call(make_container())), reference(VALUES))


@each_call
@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", pd.SparseDtype(float)], ids=str)
def test_missing_values_are_nan(call, reference, dtype):
    with np.errstate(invalid="ignore"):
        expected = reference(np.array([1, 0, np.nan, 0]))
    assert_allclose(np.asarray(call(pd.Series([1, 0, None, 0], dtype=dtype))), expected)


@each_call
def test_polars_series_gives_its_values(call, reference):
    series = pytest.importorskip("polars").Series(VALUES)
    assert_allclose(np.asarray(call(series)), reference(VALUES))


def test_columns_of_any_numeric_dtype_give_their_values():
    frame = pd.DataFrame(
        {
            "sparse": pd.arrays.SparseArray([np.nan, 2], dtype=pd.SparseDtype(int, np.nan)),
            "nullable": pd.array([1, 0], "Int8"),
            "boolean": [True, False],
        }
    )
    values = np.array([[np.nan, 1, 1], [2, 0, 0]])
    assert_allclose(ls.logaddexp.reduce(frame, 1), np.log(np.exp(values).sum(1)))
    assert_allclose(ls.logsumexp(frame[["sparse"]], 1), values[:, 0])
    assert_allclose(ls.logaddexp(frame, 0), np.log1p(np.exp(values)))


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (3, 3)), list("xyz"), list("abc"))


def test_gufuncs_run_along_last_axis_of_frame(frame):
    values = frame.to_numpy()
    assert_allclose(ls.gufuncs.logsumexp(frame), compute_log_scan(values)[:, -1])
    for options, axis in [({}, 1), ({"axis": 0}, 0)]:
        expected = pd.DataFrame(compute_log_scan(values, axis), frame.index, frame.columns)
        pd.testing.assert_frame_equal(ls.gufuncs.logcumsumexp(frame, **options), expected)
        pd.testing.assert_frame_equal(ls.logaddexp.accumulate(frame, axis), expected)
    moved = ls.gufuncs.logcumsumexp(frame, axes=[0, 1])
    assert type(moved) is np.ndarray
    assert_allclose(moved, compute_log_scan(values, 0).T)


def test_scans_keep_labels_of_series(frame):
    expected = pd.Series(compute_log_scan(frame["a"].to_numpy()), frame.index, name="a")
    pd.testing.assert_series_equal(ls.logaddexp.accumulate(frame["a"]), expected)
    pd.testing.assert_series_equal(ls.gufuncs.logcumsumexp(frame["a"]), expected)


def add_at_labels(updates, indices):
    target = np.zeros(2)
    ls.logaddexp.at(target, (indices > 1.5).astype(int), updates)
    return target


# Each takes a DataFrame and a Series, and pairs the Series with the columns.
COLUMN_PAIRINGS = {
    "b": lambda frame, v: ls.logsumexp(frame, 1, v),
    "where": lambda frame, v: ls.logmeanexp(frame, 1, where=v > v.min()),
    "softmax": lambda frame, v: ls.softmax(frame, 1, where=v > v.min()),
    "reduce": lambda frame, v: ls.logaddexp.reduce(frame, 1, where=v > v.min()),
    "logaddexp_grad": lambda frame, v: ls.logaddexp_grad(frame, v, 1.0)[0],
    "grad of logaddexp": lambda frame, v: ls.logaddexp_grad(frame, 0.0, v)[0],
    "grad of logsumexp": lambda frame, v: ls.logsumexp_grad(frame, v, 0),
    "b of logsumexp_grad": lambda frame, v: ls.logsumexp_grad(frame, 1.0, 0, v)[1],
    "logcumsumexp_grad": lambda frame, v: ls.logcumsumexp_grad(frame, v, 0),
    "cumprod_grad": lambda frame, v: ls.cumprod_grad(frame, v, 0),
    "gufunc": ls.gufuncs.cumprod_grad,
    "logmatmulexp": ls.logmatmulexp,
    "vector by matrix": lambda frame, v: ls.logmatmulexp(v, frame.T),
    "grad of rows": lambda frame, v: ls.logsumexp_grad(frame.T, v, 1),
    "gufunc along rows": lambda frame, v: ls.gufuncs.cumprod_grad(frame.T, v, axis=0),
    "ufunc": ls.logaddexp,
    "where of ufunc": lambda frame, v: ls.logaddexp(
        frame.mean(axis=0), 1, out=np.zeros(3), where=v > v.min()
    ),
    "list": lambda frame, v: ls.logsumexp([frame.mean(axis=0), v], 0),
    "list and weights": lambda frame, v: ls.logsumexp([v, v], 0, frame.mean(axis=0)),
    "list in ufunc": lambda frame, v: ls.log1mexp([-frame.mean(axis=0), -v]),
    "list in gufunc": lambda frame, v: ls.gufuncs.logsumexp([frame.mean(axis=0), v]),
    "at": lambda frame, v: add_at_labels(frame.mean(axis=0), v),
}


@pytest.mark.parametrize("call", COLUMN_PAIRINGS.values(), ids=COLUMN_PAIRINGS)
def test_labels_on_paired_axes_must_be_equal(call, frame):
    series = frame.loc["y"]
    assert_allclose(np.asarray(call(frame, series)), call(frame.to_numpy(), series.to_numpy()))
    for other in (series[::-1], series.set_axis(frame.index), series.reset_index(drop=True)):
        with pytest.raises(ValueError, match="different labels"):
            call(frame, other)


def test_labels_on_unpaired_axes_are_ignored(frame):
    values = frame.to_numpy()
    assert_allclose(ls.logmatmulexp(frame, frame.T), np.log(np.exp(values) @ np.exp(values.T)))
    kept_grad = frame[["b"]]
    expected = values[:, 1:2] * np.exp(values) / np.exp(values).sum(1, keepdims=True)
    assert_allclose(ls.logsumexp_grad(frame, kept_grad, 1), expected)
    with pytest.raises(ValueError, match="different labels"):
        ls.logsumexp_grad(frame, kept_grad[::-1], 1)
    with pytest.raises(ValueError, match="different labels"):
        ls.logmatmulexp(frame, frame)


def test_ufunc_aligns_two_series_or_two_frames(frame):
    pd.testing.assert_frame_equal(ls.logaddexp(frame, frame[::-1]), frame + np.log(2))
    series = frame["a"]
    pd.testing.assert_series_equal(ls.logaddexp(series, series[::-1]), series + np.log(2))
    with pytest.raises(ValueError, match="different labels"):
        ls.logaddexp(series, 0, out=series[::-1].copy())


def test_mask_beside_pandas_object_gives_nan(frame):
    masked = np.ma.masked_array(np.zeros(3), [0, 1, 0])
    for x in (frame, frame["a"], frame["a"].astype(pd.SparseDtype(float))):
        expected = np.log(np.exp(np.asarray(x)) + np.array([1, np.nan, 1]))
        assert_allclose(np.asarray(ls.logaddexp(x, masked)), expected)


def test_at_updates_series_or_rejects_target_that_it_would_copy():
    series = pd.Series([0.0, 0.0], ["a", "b"])
    ls.logaddexp.at(series, [1], pd.Series([0.0], ["z"]))
    assert_allclose(series, [0, np.log(2)])
    for target in (
        series.astype(pd.SparseDtype(float)),
        series.astype("Float64"),
        series.to_frame(),
    ):
        with pytest.raises(TypeError, match=type(target).__name__):
            ls.logaddexp.at(target, [0], 0.0)
        assert_array_equal(np.ravel(target), series)


def test_label_named_unit_is_not_a_unit():
    assert_allclose(ls.logsumexp(pd.Series([0.0, 0.0], ["unit", "units"])), np.log(2))


def test_non_numeric_series_is_rejected_by_type():
    with pytest.raises(TypeError, match=r"`a`.*Series"):
        ls.logsumexp(pd.Series(["x"]))


def test_at_pairs_labels_of_indices_with_axis_that_they_index():
    updates = pd.DataFrame(np.arange(6.0).reshape(3, 2), list("abc"), ["u", "v"])
    indices = pd.Series([1, 0, 1], updates.index)
    target, expected = np.zeros((2, 2)), np.zeros((2, 2))
    np.logaddexp.at(expected, indices.to_numpy(), updates.to_numpy())
    ls.logaddexp.at(target, indices, updates)
    assert_allclose(target, expected)
    target = np.zeros((2, 2))
    ls.logaddexp.at(target, (slice(None), indices), updates.T)
    assert_allclose(target, expected.T)
    with pytest.raises(ValueError, match="different labels"):
        ls.logaddexp.at(target, indices, updates[::-1])


def test_at_pairs_updates_with_labels_that_boolean_index_selects():
    updates, target = pd.Series([1.0, -1.0, 2.0], list("abc")), np.full(3, -np.inf)
    ls.logaddexp.at(target, updates > 0, updates[updates > 0])
    assert_array_equal(target, [1, -np.inf, 2])
    with pytest.raises(ValueError, match="different labels"):
        ls.logaddexp.at(target, updates > 0, updates[updates > 0][::-1])


def test_at_compares_labels_of_series_target():
    updates = pd.Series([1.0, -1.0, 2.0], list("abc"))
    target = pd.Series(-np.inf, updates.index)
    for indices, b in [
        (slice(None), updates[::-1]),
        (..., updates[::-1]),
        ([True, True, False], updates[1:]),
        (updates[::-1] > 0, 0.0),
    ]:
        with pytest.raises(ValueError, match="different labels"):
            ls.logaddexp.at(target, indices, b)
    ls.logaddexp.at(target, slice(1, None), updates[1:])
    assert_array_equal(target, [-np.inf, -1, 2])
