"""Masks apply in the gufuncs, and inside lists in every kind of call."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.formulas import compute_log_scan, compute_log_scan_grad, compute_product_grad

import npy_logspace as ls

RNG = np.random.default_rng(0)
MASK = RNG.random((4, 6)) < 0.3
X = np.ma.masked_array(np.where(MASK, np.nan, RNG.uniform(1, 2, MASK.shape)), MASK)
GRAD = RNG.uniform(1, 2, MASK.shape)


# Definitions for one row of unmasked terms.
SCANS = {
    "logcumsumexp": compute_log_scan,
    "logcumsumexp_grad": compute_log_scan_grad,
    "cumprod_grad": compute_product_grad,
}


def test_logsumexp_gufunc_skips_masked_terms():
    expected = np.log(np.exp(X.filled(-np.inf)).sum(1))
    for actual in [
        ls.gufuncs.logsumexp(X),
        ls.gufuncs.logsumexp(list(X)),
        ls.gufuncs.logsumexp(X.T, axis=0),
        ls.gufuncs.logsumexp(X.T, axes=[(0,)], keepdims=True).ravel(),
        ls.gufuncs.logsumexp(X, out=np.ma.masked_all(4)).filled(np.nan),
    ]:
        assert type(actual) is np.ndarray
        assert_allclose(actual, expected)
    assert ls.gufuncs.logsumexp(np.ma.masked_equal([0, 50], 50)) == 0


@pytest.mark.parametrize("name", SCANS)
def test_scan_gufuncs_skip_masked_terms_and_keep_mask(name):
    gufunc = getattr(ls.gufuncs, name)
    grads = [GRAD] * (gufunc.nin - 1)
    rows = zip(~MASK, X.data, *grads, strict=True)
    expected = np.concatenate([SCANS[name](*(x[kept] for x in row)) for kept, *row in rows])
    for actual in [
        gufunc(X, *grads),
        gufunc(list(X), *grads),
        gufunc(X.T, *(grad.T for grad in grads), axis=0).T,
        gufunc(X.T, *grads, axes=[0, *[(1,)] * len(grads), 1]),
        gufunc(X, *grads, np.zeros(X.shape)),
        gufunc(X, *grads, out=np.ma.masked_all(X.shape)),
    ]:
        assert_array_equal(actual.mask, MASK)
        assert_allclose(actual.compressed(), expected)


@pytest.mark.parametrize("name", ["logcumsumexp_grad", "cumprod_grad"])
def test_masked_grad_counts_as_zero_and_masks_broadcast(name):
    gufunc = getattr(ls.gufuncs, name)
    actual = gufunc(GRAD[0], X)
    assert type(actual) is np.ndarray
    assert_allclose(actual, [SCANS[name](GRAD[0], row) for row in X.filled(0)])
    assert_array_equal(gufunc(X[1], GRAD).mask, np.tile(MASK[1], (4, 1)))


@pytest.mark.parametrize(
    ("grad", "options", "error"),
    [
        (GRAD[:, :1], {}, ValueError),
        (GRAD, {"axes": [1, 1]}, ValueError),
        (GRAD, {"axis": 2}, np.exceptions.AxisError),
        (GRAD, {"axis": 1, "axes": [1, 1, 1]}, TypeError),
    ],
)
def test_bad_gufunc_arguments_leave_masked_out_unchanged(grad, options, error):
    out = np.ma.masked_array(np.zeros(X.shape), True)
    with pytest.raises(error):
        ls.gufuncs.cumprod_grad(X, grad, out=out, **options)
    assert out.mask.all()
    assert not out.data.any()


@pytest.mark.parametrize(
    "terms",
    [
        [0.0, np.ma.masked, 0.0],
        [0.0, np.ma.masked_array(50.0, True), 0.0],
        [np.ma.masked_array([0.0, 50, 0], [0, 1, 0])],
        [[(np.ma.masked_array([0, 50, 0], [0, 1, 0]),)]],
    ],
    ids=["constant", "scalar", "row", "nested"],
)
def test_masks_inside_lists_apply(terms):
    assert_allclose(ls.logsumexp(terms), np.log(2))
    assert_allclose(ls.logaddexp.reduce(terms, -1), np.log(2))
    assert_allclose(ls.gufuncs.logsumexp(terms), np.log(2))
    assert_allclose(ls.logmatmulexp(terms, np.zeros(3)), np.log(2))
    for actual in [
        ls.logaddexp(terms, -np.inf),
        ls.logsubexp(terms, -np.inf),
        ls.logaddexp.outer(terms, [-np.inf]),
        ls.logsubexp.outer(terms, [-np.inf]),
    ]:
        assert actual.ravel().tolist() == [0, None, 0]


def test_masked_entries_of_where_are_false_in_ufunc_call():
    where = np.ma.masked_array([True, True], [False, True])
    assert_allclose(ls.logaddexp(0.0, 0.0, out=np.zeros(2), where=where), [np.log(2), 0])


def test_masked_initial_is_no_term():
    assert_allclose(ls.logaddexp.reduce([0.0, 0.0], initial=np.ma.masked), np.log(2))


def test_list_that_contains_itself_is_rejected():
    for items in ([], [np.ma.masked]):
        items.append(items)
        for call in (ls.logsumexp, ls.log1mexp):
            with pytest.raises(ValueError, match=r"`[ax]"):
                call(items)
