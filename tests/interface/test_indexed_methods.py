"""`.reduceat` and `.at` accept the same arguments as NumPy's, and give the same results."""

import itertools
from functools import partial
from operator import methodcaller

import numpy as np
import pytest
from support.call_table import (
    COMPLEX_DTYPES,
    REAL_DTYPES,
    assert_close,
    assert_identical,
    parametrize_targets,
)
from support.memory_layouts import LAYOUTS, WRITABLE_LAYOUTS
from support.numpy_reference import (
    ArraySubclass,
    assert_matches_numpy,
    capture_outcome,
    make_logs,
    parametrize_method_lookup,
)

import npy_logspace as ls

SEGMENT_STARTS = {
    "short": np.cumsum([0, 1, 2, 3, 1, 1, 8, 17] * 9),
    "long": [0, 700],
    "repeated": [5, 5, 5, 9],
    "decreasing": [900, 3, 40, 2, 0],
    "last": [999],
    "none": np.array([], int),
    "out-of-range": [0, 1000],
    "negative": [-1],
}


@parametrize_targets
@parametrize_method_lookup
@pytest.mark.parametrize("starts", SEGMENT_STARTS.values(), ids=SEGMENT_STARTS)
def test_reduceat_matches_numpy_for_any_segment_starts(starts, ufunc):
    for shape, axis in [((1000,), 0), ((1000, 3), 0), ((2, 1000, 9), 1), ((3, 1000), -1)]:
        for x in (make_logs(*shape), np.flip(make_logs(*shape, dtype="f4"))):
            assert_matches_numpy(methodcaller("reduceat", x, starts, axis), ufunc)


@parametrize_targets
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
def test_reduceat_matches_logsumexp_on_segments_of_random_lengths(dtype, rng):
    for max_length in (2, 5, 20, 150, 3000):
        starts = np.cumsum(rng.integers(1, max_length + 1, 70))
        x = make_logs(starts[-1] + 1, dtype=dtype)
        x[rng.integers(x.size, size=12)] = [-np.inf] * 10 + [np.inf, np.nan]
        expected = [ls.logsumexp(segment) for segment in np.split(x, starts)[1:]]
        for name, layout in WRITABLE_LAYOUTS.items():
            assert_close(ls.logaddexp.reduceat(layout(x), starts), expected, (max_length, name))


def test_reduceat_is_identical_for_any_thread_count(rng, set_threads):
    starts = np.cumsum(rng.choice([1, 3, 9, 40, 5000], 20_000, p=[0.3, 0.3, 0.3, 0.099, 0.001]))
    x, results = make_logs(starts[-1] + 100_000), []
    for thread_count in (1, 2, 7):
        set_threads(thread_count)
        results.append(ls.logaddexp.reduceat(x, starts))
    assert_identical(results[1:], results[:-1])
    assert_close(results[0], np.log(np.add.reduceat(np.exp(x), starts)))


INDEX_FORMS = {
    **{name: layout(np.array([0, 3, 2])) for name, layout in LAYOUTS.items()},
    **{code: np.array([0, 1, 1], code) for code in ("i1", "u4", "u8", "?", "f8", "O")},
    "list": [0, 3, 2],
    "tuple": (0, 2),
    "range": range(3),
    "scalar": 1,
    "zero-dimensional": np.array(1),
    "matrix": [[0, 1, 1], [2, 0, 1]],
    "matrix-and-ellipsis": (np.array([[0, 1, 1], [2, 0, 1]]), ...),
    "pair-of-lists": ([0, 1, 1], [2, -1, 2]),
    "pair-that-broadcasts": ([[0], [1]], [2, -1, 2]),
    "pair-that-does-not-broadcast": ([0, 1], [2, 1, 2]),
    "list-and-scalar": ([0, 1, 1], -1),
    "booleans": [True, False, True, True],
    "true": True,
    "floats": [0.0, 2.0],
    "ragged": [[0], [1, 2]],
    "empty-list": [],
    "empty-tuple": (),
    "negative": [-1, -4, -1],
    "below-range": [0, -5, 0],
    "above-range": [0, 4, 0],
    "above-32-bits": [0, 2**32, 0],
    "slice": slice(1, None),
    "ellipsis": ...,
    "none": None,
}
parametrize_indices = pytest.mark.parametrize("indices", INDEX_FORMS.values(), ids=INDEX_FORMS)


@parametrize_indices
def test_reduceat_accepts_the_same_indices_as_numpy(indices):
    for shape, axis in [((4,), 0), ((4,), -1), ((4, 3), 0), ((0, 4), 1), ((0,), 0)]:
        x = make_logs(*shape)
        assert_matches_numpy(methodcaller("reduceat", x, indices, axis), context=(shape, axis))


REDUCEAT_CALLS = {
    "keywords": lambda f: f.reduceat(array=make_logs(5), indices=[0, 2]),
    "scalar": lambda f: f.reduceat(np.array(1.0), [0]),
    "axis-out-of-range": lambda f: f.reduceat(make_logs(5), [0, 2], 1),
    "axis-none": lambda f: f.reduceat(make_logs(5), [0, 2], None),
    "axis-tuple": lambda f: f.reduceat(make_logs(5, 3), [0, 2], (1,)),
    "dtype": lambda f: f.reduceat(make_logs(5), [0, 2], dtype="f4"),
    "dtype-integer": lambda f: f.reduceat(make_logs(5), [0, 2], dtype=int),
    "out-tuple": lambda f: f.reduceat(make_logs(5), [0, 2], out=(np.zeros(2),)),
    "out-wider": lambda f: f.reduceat(make_logs(5, dtype="f4"), [0, 2], out=np.zeros(2)),
    "out-for-integers": lambda f: f.reduceat(np.int8([1, 2, 3]), [0, 2], out=np.zeros(2)),
    "out-wrong-shape": lambda f: f.reduceat(make_logs(5), [0, 2], out=np.zeros(3)),
    "out-overlaps": lambda f: f.reduceat(x := make_logs(50), np.arange(0, 50, 2), out=x[25:]),
}


@pytest.mark.parametrize("invoke", REDUCEAT_CALLS.values(), ids=REDUCEAT_CALLS)
def test_reduceat_accepts_the_same_keywords_as_numpy(invoke):
    assert_matches_numpy(invoke)


def test_invalid_segment_start_is_reported_before_out_is_written():
    out = np.zeros(2)
    with pytest.raises(IndexError, match=r"index 7.*5"):
        ls.logaddexp.reduceat(make_logs(5), [0, 7], out=out)
    assert not out.any()


def apply_updates(f, make_destination, indices, values):
    destination = make_destination()
    assert f.at(destination, indices, values) is None
    return destination


@parametrize_indices
def test_at_accepts_the_same_indices_and_values_as_numpy(indices):
    shapes = [(), (1,), (3,), (4,), (3, 1), (1, 3), (2, 3), (3, 3), (1, 1, 3)]
    for shape in [(4,), (4, 3), (4, 3, 3), (4, 0), ()]:
        for value_shape in shapes:
            options = {"indices": indices, "values": make_logs(*value_shape, seed=1)}
            invoke = partial(apply_updates, make_destination=partial(make_logs, *shape), **options)
            assert_matches_numpy(invoke, context=(shape, value_shape))
            if isinstance(capture_outcome(invoke, np.logaddexp), IndexError | DeprecationWarning):
                # If the values are invalid too, either exception would be correct.
                break


DESTINATION_LAYOUTS = WRITABLE_LAYOUTS | {
    "subclass": lambda x: x.view(ArraySubclass),
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", DESTINATION_LAYOUTS.values(), ids=DESTINATION_LAYOUTS)
def test_at_updates_any_destination_in_place_from_values_of_any_dtype(layout):
    update_values = [
        2,
        0.1,
        [1, 2, 3],
        np.int8([1, 2, 3]),
        *(make_logs(3, dtype=d) for d in REAL_DTYPES),
    ]
    for shape, dtype, values in itertools.product([(4,), (4, 3)], REAL_DTYPES, update_values):
        make_destination = partial(
            lambda shape, dtype: layout(make_logs(*shape, dtype=dtype)), shape, dtype
        )
        invoke = partial(
            apply_updates, make_destination=make_destination, indices=[[0, 3, 0]] * 2, values=values
        )
        assert_matches_numpy(invoke, context=(shape, dtype, values))


_rng = np.random.default_rng(0)
UPDATES = {
    "repeats": ((10,), _rng.integers(0, 10, 3000), (3000,)),
    "one-index": ((10,), np.full(700, 3), (700,)),
    "negative": ((10,), _rng.integers(-10, 10, 300), (300,)),
    "scattered": ((20_000,), _rng.integers(-20_000, 20_000, 80_000), (80_000,)),
    "same-low-bits": ((20_000,), np.tile(np.arange(4) * 4096, 50), (200,)),
    "scalar-update": ((10,), [1, 1, 2], ()),
    "small-index-dtype": ((200,), np.uint8([199, 0, 199]), (3,)),
    "strided-indices": ((10,), _rng.integers(0, 10, 60)[::-2], (30,)),
    "matrix-of-indices": ((10,), _rng.integers(0, 10, (4, 6)), (6,)),
    "rows": ((4, 9), [0, 3, 0], (3, 9)),
    "pairs": ((4, 9), ([0, 3, 0], [1, -1, 1]), (3,)),
    "slice-and-list": ((4, 9), np.s_[1:, [2, 2]], (3, 1)),
    "boolean": ((10,), np.arange(10) % 3 == 0, (4,)),
    "single": ((10,), 4, ()),
    "none": ((10,), np.array([], int), (0,)),
    "out-of-range": ((10,), [1, 10], (2,)),
}


@parametrize_targets
@pytest.mark.parametrize(("shape", "indices", "update_shape"), UPDATES.values(), ids=UPDATES)
def test_at_applies_every_update(shape, indices, update_shape):
    def call_at(f, dtype, stride):
        destination = make_logs(*shape, dtype=dtype)[::stride]
        f.at(destination, indices, make_logs(*update_shape, dtype=dtype, seed=1))
        return destination

    for dtype, stride in [("f8", 1), ("f4", -1), ("g", 1), (">f8", 1)]:
        assert_matches_numpy(partial(call_at, dtype=dtype, stride=stride))


def test_at_copies_values_that_overlap_the_destination():
    assert_matches_numpy(lambda f: (f.at(x := make_logs(50), np.arange(50)[::-1], x), x)[1])


@pytest.mark.parametrize(
    ("dtype", "bin_count"), [("complex128", 900), ("complex128", 40_000), ("float64", 70_000)]
)
def test_at_applies_every_update_of_a_long_list(dtype, bin_count, rng):
    indices, values = rng.integers(-bin_count, bin_count, 150_001), rng.normal(size=150_001)
    destination = np.zeros(bin_count, dtype)
    ls.logaddexp.at(destination, indices, values.astype(dtype))
    assert_close(
        destination.real, np.log1p(np.bincount(indices % bin_count, np.exp(values), bin_count))
    )


def test_outer_rejects_more_dimensions_than_numpy_supports():
    x = np.zeros((1,) * 33)
    with pytest.raises(ValueError, match="dimension"):
        ls.logaddexp.outer(x, x)


def test_logsubexp_and_log1mexp_support_at():
    x = np.log([10.0, 20.0])
    ls.logsubexp.at(x, [0, 0, 1], np.log([1.0, 2.0, 5.0]))
    assert_close(x, np.log([7.0, 15.0]))
    x = np.log([0.25, 0.25])
    ls.log1mexp.at(x, [0, 1, 1])
    assert_close(x, np.log([0.75, 0.25]))


@parametrize_targets
@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
@pytest.mark.parametrize("repeat_count", [1, 9, 70_000])
def test_at_follows_the_special_value_rules_and_preserves_other_elements_bitwise(
    dtype, repeat_count
):
    inf, nan = np.inf, np.nan
    destination = np.array([-0.0, -inf, -inf, 0, 0, nan, inf, 7], dtype)
    indices, values = [1, 2, 3, 3, 4, 4, 4, 5, 6], [-inf, inf, inf, inf, 1, nan, inf, 1, -inf]
    with np.errstate(all="raise"):
        ls.logaddexp.at(
            destination, np.tile(indices, repeat_count), np.tile(values, repeat_count).astype(dtype)
        )
    assert_identical([destination.real], [[0, -inf, inf, inf, nan, nan, inf, 7]])
    assert np.signbit(destination[0].real)


def test_at_applies_every_update_to_a_destination_with_stride_zero():
    destination = np.zeros(1)
    ls.logaddexp.at(
        np.lib.stride_tricks.as_strided(destination, (4,), (0,)), np.arange(4), np.zeros(4)
    )
    assert_close(destination, np.log([5.0]))


@pytest.mark.parametrize(
    "dtypes", ["dd", "ef", "bb", "ll", "lf", "id", "dl", "?e", ("f4", ">f4")], ids=str
)
@pytest.mark.parametrize(
    "shapes", [((3000,), (3,)), ((5, 7), (9, 15)), ((4,), (3, 2)), ((0,), (3,))], ids=str
)
def test_outer_matches_numpy(dtypes, shapes):
    x, y = (make_logs(*shape).astype(dtype) for shape, dtype in zip(shapes, dtypes, strict=True))
    assert_matches_numpy(methodcaller("outer", x, y))
