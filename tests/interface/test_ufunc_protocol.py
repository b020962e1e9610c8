"""The ufuncs behave as np.logaddexp does: each test runs the same code on both."""

import copy
import itertools
import pickle
import warnings
from functools import partial

import numpy as np
import pytest
from support.call_table import CALLS, COMPLEX_DTYPES, REAL_DTYPES, assert_close, parametrize_targets
from support.numpy_reference import (
    BASE_METHODS,
    ArraySubclass,
    assert_matches_numpy,
    capture_outcome,
    make_logs,
    parametrize_method_lookup,
)

import npy_logspace as ls

UFUNCS = [ls.logaddexp, ls.logsubexp, ls.log1mexp]
GUFUNCS = [getattr(ls.gufuncs, name) for name in ls.gufuncs.__all__]


def test_ufuncs_have_the_expected_attributes():
    assert all(type(f) is np.ufunc and f.nout == 1 and f.__doc__ for f in UFUNCS + GUFUNCS)
    assert [(f.__name__, f.nin, f.identity, f.signature) for f in UFUNCS] == [
        ("logaddexp", 2, -np.inf, None),
        ("logsubexp", 2, None, None),
        ("log1mexp", 1, None, None),
    ]
    assert ls.gufuncs.logsumexp.signature == "(n)->()"
    assert ls.gufuncs.logcumsumexp.signature == "(n)->(n)"
    assert ls.gufuncs.logcumsumexp_grad.signature == "(n),(n)->(n)"
    assert ls.gufuncs.cumprod_grad.signature == "(n),(n)->(n)"


@pytest.mark.parametrize("ufunc", UFUNCS + GUFUNCS, ids=lambda f: f.__name__)
def test_types_lists_every_loop(ufunc):
    dtypes = REAL_DTYPES if ufunc in (ls.logsubexp, ls.log1mexp) else REAL_DTYPES + COMPLEX_DTYPES
    codes = [np.dtype(dtype).char for dtype in dtypes]
    assert ufunc.types == [f"{code * ufunc.nin}->{code}" for code in codes]
    assert ufunc.ntypes == len(codes)


def test_every_callable_can_be_pickled_and_copied():
    public = [getattr(ls, name) for name in ls.__all__]
    methods = [getattr(ls.logaddexp, name) for name in vars(BASE_METHODS)]
    for f in [*filter(callable, public), *GUFUNCS, *methods]:
        assert pickle.loads(pickle.dumps(f)) is f
        assert copy.deepcopy(f) is f


def test_operands_promote_as_in_numpy():
    arrays = [np.ones(2, code) for code in "?bBhHiIlLefdg"]
    scalars = [True, 3, 300, 2.5, np.float32(2), np.int64(2), np.array(2.0)]
    for x1, x2 in itertools.product(arrays + scalars, repeat=2):
        assert_matches_numpy(lambda f, x1=x1, x2=x2: f(x1, x2), context=(x1, x2))
        assert ls.logsubexp(x1, x1).dtype == np.logaddexp(x1, x1).dtype


def test_complex_operands_promote_as_in_add():
    for x1, x2 in itertools.product(
        [np.ones(2, code) for code in "bhlefdgFDG"], [1j, np.cdouble(1)]
    ):
        assert ls.logaddexp(x1, x2).dtype == np.add(x1, x2).dtype


CALL_KEYWORDS = {
    "positional-out": lambda f: f(make_logs(4), 1, np.zeros(4)),
    "out-tuple": lambda f: f(make_logs(4), 1, out=(np.zeros(4),)),
    "out-broadcasts-inputs": lambda f: f(make_logs(4), 1, out=np.zeros((3, 4))),
    "out-ellipsis": lambda f: f(1.0, 2.0, out=...),
    "out-narrower": lambda f: f(make_logs(4), 1, out=np.zeros(4, "f4")),
    "out-integer": lambda f: f(make_logs(4), 1, out=np.zeros(4, int)),
    "where": lambda f: f(
        make_logs(999), make_logs(999, seed=1), out=np.zeros(999), where=make_logs(999) > 1
    ),
    "dtype": lambda f: f(make_logs(4), 1, dtype="f4"),
    "dtype-of-integers": lambda f: f([1, 2], [3, 4], dtype="f4"),
    "dtype-integer": lambda f: f([1, 2], [3, 4], dtype=int),
    "signature": lambda f: f(make_logs(4), 1, signature="ff->f"),
    "partial-signature": lambda f: f(make_logs(4), 1, signature=(None, None, np.float32)),
    "casting-no": lambda f: f(make_logs(4), make_logs(4, dtype="f4"), casting="no"),
    "casting-unsafe": lambda f: f(make_logs(4), 1, out=np.zeros(4, int), casting="unsafe") * 1.0,
    "order": lambda f: np.array(f(make_logs(3, 4), 1, order="F").strides, float),
    "subok": lambda f: f(make_logs(4).view(ArraySubclass), 1, subok=False),
    "buffered-cast": lambda f: f(make_logs(20_001, dtype="f4"), make_logs(20_001, seed=1)),
    "shape-mismatch": lambda f: f(make_logs(3), make_logs(4)),
    "resolve_dtypes": lambda f: np.ones(1, f.resolve_dtypes((np.dtype("f4"), float, None))[2]),
    "outer": lambda f: f.outer(make_logs(3, 2), make_logs(17)),
    "outer-scalar": lambda f: f.outer(2, [1, 2]),
    "outer-keywords": lambda f: f.outer(
        make_logs(3), make_logs(2), out=np.zeros((3, 2)), where=[True, False]
    ),
}


@pytest.mark.parametrize("invoke", CALL_KEYWORDS.values(), ids=CALL_KEYWORDS)
def test_calls_accept_the_same_keywords_as_numpy(invoke):
    assert_matches_numpy(invoke)


@parametrize_method_lookup
def test_reduce_accepts_any_combination_of_numpy_keywords(ufunc):
    choices = {
        "axis": [1, -1, None, (), (0, 2), (2, 0, 1), 3],
        "dtype": [np.float32],
        "keepdims": [True],
        "initial": [1.5, -np.inf, None],
        "where": [make_logs(5) > 1.5, False],
    }
    for x in (make_logs(3, 4, 5), make_logs(3, 0, 5)):
        for combination in itertools.product(*([..., *values] for values in choices.values())):
            options = {k: v for k, v in zip(choices, combination, strict=True) if v is not ...}
            invoke = lambda f, x=x, options=options, **out: f.reduce(x, **options, **out)  # noqa: E731
            assert_matches_numpy(invoke, ufunc, (x.shape, options))
            expected = capture_outcome(invoke, np.logaddexp)
            if not isinstance(expected, Exception):
                out = np.zeros_like(expected)
                assert invoke(ufunc, out=out) is out
                assert_close(out, expected, (x.shape, options))


METHOD_CALLS = {
    "reduce-positional": lambda f: f.reduce(
        make_logs(3, 4), 1, "f4", None, True, 2.0, make_logs(4) > 1
    ),
    "reduce-keyword-array": lambda f: f.reduce(array=make_logs(3)),
    "reduce-list": lambda f: f.reduce([[1, 2], [3, 4]]),
    "reduce-empty-list": lambda f: f.reduce([]),
    "reduce-scalar": lambda f: f.reduce(2.0),
    "reduce-scalar-keepdims": lambda f: f.reduce(2.0, keepdims=True),
    "reduce-scalar-initial": lambda f: f.reduce(2.0, None, initial=1),
    "reduce-scalar-bad-axis": lambda f: f.reduce(2.0, 1),
    "reduce-out-tuple": lambda f: f.reduce(make_logs(3, 4), out=(np.zeros(4),)),
    "reduce-out-wider": lambda f: f.reduce(make_logs(3, 4, dtype="f4"), out=np.zeros(4)),
    "reduce-out-wider-initial": lambda f: f.reduce(
        make_logs(3, 4, dtype="f4"), 0, None, np.zeros(4), False, 1
    ),
    "reduce-out-wrong-shape": lambda f: f.reduce(make_logs(3, 4), out=np.zeros(3)),
    "reduce-where-list": lambda f: f.reduce(make_logs(3), where=[True, False, True]),
    "reduce-where-list-of-integers": lambda f: f.reduce(make_logs(3), where=[1, 0, 1]),
    "reduce-initial-array": lambda f: f.reduce(make_logs(3), initial=np.array(2.0)),
    "reduce-initial-longdouble": lambda f: f.reduce(
        make_logs(3, dtype="g"), initial=np.longdouble(31) / 3
    ),
    "reduce-initial-sequence": lambda f: f.reduce(make_logs(3, 2), initial=[1.0, 2.0]),
    "reduce-initial-complex": lambda f: f.reduce(make_logs(3), initial=1j),
    "reduce-initial-nan": lambda f: f.reduce(make_logs(0), initial=np.nan),
    "reduce-dtype-integer": lambda f: f.reduce(make_logs(3), dtype=int),
    "reduce-repeated-axis": lambda f: f.reduce(make_logs(3, 4), (0, 0)),
    "reduce-buffered-cast": lambda f: f.reduce(make_logs(20_001, dtype="f4"), dtype="g").astype(
        "f4"
    ),
    "accumulate-default-axis": lambda f: f.accumulate(make_logs(3, 4)),
    "accumulate-positional": lambda f: f.accumulate(
        make_logs(3, 4), -1, "f4", np.zeros((3, 4), "f4")
    ),
    "accumulate-long-rows": lambda f: f.accumulate(make_logs(3, 2500), 1),
    "accumulate-reversed": lambda f: f.accumulate(make_logs(300)[::-1], out=np.zeros(300)[::-1]),
    "accumulate-in-place": lambda f: f.accumulate(x := make_logs(300), out=x),
    "accumulate-axis-none": lambda f: f.accumulate(make_logs(3), None),
    "accumulate-axis-none-2d": lambda f: f.accumulate(make_logs(3, 4), None),
    "accumulate-axis-tuple": lambda f: f.accumulate(make_logs(3, 4), (1,)),
    "accumulate-two-axes": lambda f: f.accumulate(make_logs(3, 4), (0, 1)),
    "accumulate-scalar": lambda f: f.accumulate(2.0),
    "accumulate-empty": lambda f: f.accumulate(make_logs(0, 3)),
    "accumulate-out-tuple": lambda f: f.accumulate(make_logs(3), out=(np.zeros(3),)),
    "accumulate-out-wider": lambda f: f.accumulate(make_logs(3, dtype="f4"), out=np.zeros(3)),
    "accumulate-keepdims": lambda f: f.accumulate(make_logs(3), keepdims=True),
}


@parametrize_method_lookup
@pytest.mark.parametrize("invoke", METHOD_CALLS.values(), ids=METHOD_CALLS)
def test_reduce_and_accumulate_accept_the_same_arguments_as_numpy(invoke, ufunc):
    assert_matches_numpy(invoke, ufunc)


@parametrize_targets
@pytest.mark.parametrize("dtype", [np.float32, *COMPLEX_DTYPES])
def test_base_ufunc_methods_agree_with_the_overrides(dtype):
    x = make_logs(3, 131, 20, dtype=dtype)
    for view, axis in itertools.product((x, x.T, x[::-1, ::-1, ::-1]), range(3)):
        assert_close(BASE_METHODS.reduce(view, axis), ls.logaddexp.reduce(view, axis))
        assert_close(BASE_METHODS.accumulate(view, axis), ls.logaddexp.accumulate(view, axis))


@pytest.mark.parametrize("size", [2, 37, 40_000])
def test_overlapping_operands_act_as_if_copied_first(size):
    def call_with_overlap(f, views):
        memory = make_logs(2 * size + 4)
        x1, x2, out = (memory[start::stride][:size] for start, stride in views)
        f(x1, x2, out=out)
        return memory

    views = [(0, 1), (1, 1), (3, 1), (0, 2), (2, 2), (size, -1), (size + 1, -1)]
    for view_triple in itertools.product(views if size < 100 else views[:2] + views[3:4], repeat=3):
        assert_matches_numpy(partial(call_with_overlap, views=view_triple), context=view_triple)


@pytest.mark.parametrize("size", [1, 2, 300])
def test_an_operand_may_be_one_element_of_out(size):
    assert_matches_numpy(lambda f: f((x := make_logs(size))[:1], x, out=x))
    assert_matches_numpy(lambda f: f(x := make_logs(size), x[-1:], out=x))


@pytest.mark.parametrize("axis", [0, 1])
def test_logsubexp_reduces_from_left_to_right(axis):
    linear_values = np.moveaxis(np.c_[np.full(3, 1e4), make_logs(3, 40)], 1, axis)
    x = np.log(linear_values)
    assert_close(ls.logsubexp.reduce(x, axis), np.log(np.subtract.reduce(linear_values, axis)))
    assert_close(
        ls.logsubexp.accumulate(x, axis), np.log(np.subtract.accumulate(linear_values, axis))
    )
    assert_close(
        ls.logsubexp.reduceat(x, [0], axis), np.log(np.subtract.reduceat(linear_values, [0], axis))
    )


def test_logsubexp_has_no_identity_and_cannot_be_reordered():
    with pytest.raises(ValueError, match="no identity"):
        ls.logsubexp.reduce([])
    with pytest.raises(ValueError, match="not reorderable"):
        ls.logsubexp.reduce(make_logs(2, 2), None)


def make_matrix(x):
    with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
        return np.asmatrix(x)


METHODS = {
    "__call__": lambda f, x: f(x, 1.0),
    "reduce": lambda f, x: f.reduce(x, 1),
    "reduce-all": lambda f, x: f.reduce(x, None),
    "reduce-keywords": lambda f, x: f.reduce(x, axis=1, keepdims=True, initial=0, where=[True]),
    "accumulate": lambda f, x: f.accumulate(x, axis=1),
    "reduceat": lambda f, x: f.reduceat(x, [0, 1]),
}


@pytest.mark.parametrize("invoke", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize(
    "wrap", [lambda x: x.view(ArraySubclass), make_matrix], ids=["subclass", "matrix"]
)
def test_subclasses_are_preserved(invoke, wrap):
    assert_matches_numpy(lambda f: invoke(f, wrap(make_logs(3, 4))))


class Wrapper:
    """An array-like object that is not an ndarray and defines `__array_wrap__`."""

    def __array__(self, dtype=None, copy=None):
        return make_logs(3, 4)

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return array.view(ArraySubclass)


@pytest.mark.parametrize("invoke", METHODS.values(), ids=METHODS)
def test_array_wrap_is_applied(invoke):
    assert_matches_numpy(lambda f: invoke(f, Wrapper()))


class UfuncOverride:
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return ufunc, method, inputs, options


OVERRIDDEN_CALLS = METHODS | {
    "reduceat-out": lambda f, x: f.reduceat(np.ones(1), [0], out=x),
    "at": lambda f, x: f.at(x, [0], 1.0),
    "at-values": lambda f, x: f.at(np.ones((2, 2)), [0], x)[:2],
    "reduce-defaults": lambda f, x: f.reduce(x),
    "accumulate-defaults": lambda f, x: f.accumulate(x),
    "reduce-out": lambda f, x: f.reduce([1.0], out=x),
    "reduce-where": lambda f, x: f.reduce([1.0], where=x),
    "accumulate-out": lambda f, x: f.accumulate([1.0], out=(x,)),
}


@pytest.mark.parametrize("invoke", OVERRIDDEN_CALLS.values(), ids=OVERRIDDEN_CALLS)
def test_array_ufunc_receives_the_original_arguments(invoke):
    x = UfuncOverride()
    assert invoke(ls.logaddexp, x) == (ls.logaddexp, *invoke(np.logaddexp, x)[1:])


@pytest.mark.parametrize("invoke", OVERRIDDEN_CALLS.values(), ids=OVERRIDDEN_CALLS)
def test_array_ufunc_of_none_raises_type_error(invoke):
    with pytest.raises(TypeError, match="does not support ufuncs"):
        invoke(ls.logaddexp, type("UfuncOptOut", (), {"__array_ufunc__": None})())


def test_gufuncs_accept_numpy_keywords():
    x, grad = CALLS["logcumsumexp_grad"].make_operands((3, 4, 5))
    gufuncs = ls.gufuncs
    assert_close(gufuncs.logsumexp(x), ls.logsumexp(x, -1))
    assert_close(gufuncs.logsumexp(x, axis=1, keepdims=True), ls.logsumexp(x, 1, keepdims=True))
    assert_close(gufuncs.logsumexp(x, axes=[(0,)]), ls.logsumexp(x, 0))
    assert_close(gufuncs.logcumsumexp(x, axes=[0, 2]), np.moveaxis(ls.logcumsumexp(x, 0), 0, 2))
    assert_close(gufuncs.logcumsumexp_grad(x, grad[0, 0]), ls.logcumsumexp_grad(x, grad[0, 0], -1))
    assert gufuncs.logsumexp(x, signature="f->f").dtype == np.float32


@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axes": [0, 0]}], ids=str)
def test_array_ufunc_receives_the_called_gufunc(options):
    assert ls.gufuncs.logcumsumexp(UfuncOverride(), **options)[0] is ls.gufuncs.logcumsumexp


def test_methods_accept_ellipsis_and_a_tuple_of_none_as_out():
    x = np.log([1.0, 2.0, 3.0])
    total = ls.logaddexp.reduce(x, out=...)
    assert type(total) is np.ndarray
    assert_close(total, np.array(np.log(6)))
    assert_close(ls.logaddexp.accumulate(x, out=(None,)), np.log([1, 3, 6.0]))
