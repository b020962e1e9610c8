"""Results keep the metadata of DataArrays, and operands are aligned by dimension name."""

from functools import partial

import numpy as np
import pytest
from support import reference, reference_gradients

import npy_logspace as ls

xr = pytest.importorskip("xarray")


@pytest.fixture
def x(rng):
    coords = {"chain": [10, 20, 30], "draw": [0.0, 0.5, 1.0], "seed": ("chain", [7, 8, 9]), "n": 1}
    return xr.DataArray(rng.normal(size=(3, 3)), coords, ("chain", "draw"), "lp", {"model": "a"})


def assert_result_matches(expected, result, template):
    """Assert that `result` has the values of `expected` and the metadata of `template`."""
    expected.assert_matches(result.values)
    xr.testing.assert_identical(result, template.copy(data=result.values))


@pytest.mark.parametrize("name", ["logsumexp", "logmeanexp"])
def test_reductions_drop_the_named_dimension_and_its_coordinates(name, x):
    reference_function, function = getattr(reference, name), getattr(ls, name)
    assert_result_matches(
        reference_function(x.values, 0), function(x, "chain"), x.isel(chain=0, drop=True)
    )
    assert_result_matches(
        reference_function(x.values, 1), function(x, -1), x.isel(draw=0, drop=True)
    )
    assert_result_matches(
        reference_function(x.values), function(x, ("draw", 0)), x.isel(chain=0, draw=0, drop=True)
    )
    assert function(x, "draw", keepdims=True).sizes == {"chain": 3, "draw": 1}


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logcumsumexp"])
def test_results_with_the_input_shape_keep_all_metadata(name, x):
    assert_result_matches(
        getattr(reference, name)(x.values, 0), getattr(ls, name)(x, axis="chain"), x
    )


def test_optional_outputs_have_metadata(x):
    reduced_template = x.isel(chain=0, drop=True)
    _, log_sum = ls.softmax(x, "chain", return_logsumexp=True)
    assert_result_matches(reference.logsumexp(x.values, 0), log_sum, reduced_template)
    _, sign = ls.logsumexp(x, "chain", b=-1, return_sign=True)
    xr.testing.assert_identical(sign, xr.full_like(reduced_template, -1))


def test_weights_and_masks_align_by_name_and_coordinate(x):
    b = xr.DataArray([3.0, 2.0, 1.0], {"chain": [30, 20, 10]}, "chain")
    where = (x > x.min()).T
    expected = reference.logsumexp(x.values, 0, np.array([[1.0], [2], [3]]), where=where.values.T)
    assert_result_matches(
        expected, ls.logsumexp(x, "chain", b, where=where), x.isel(chain=0, drop=True)
    )


def test_weights_may_add_a_dimension_or_be_unlabeled(x):
    b = xr.DataArray([1.0, 2.0], {"prior": ["flat", "steep"]}, "prior")
    y = ls.logsumexp(x, "draw", b)
    assert (y.dims, list(y.prior)) == (("chain", "prior"), ["flat", "steep"])
    reference.logsumexp(x.values[..., None], 1, b.values).assert_matches(y.values)
    unlabeled = np.array([1.0, 2.0, 3.0])
    expected = reference.logsumexp(x.values, 1, unlabeled)
    expected.assert_matches(ls.logsumexp(x, "draw", unlabeled).values)


def test_gradients_have_the_metadata_of_their_inputs(x):
    grad = x.isel(draw=0, drop=True)
    expected = reference_gradients.logsumexp_grad(x.values, grad.values, 1)
    assert_result_matches(expected, ls.logsumexp_grad(x, grad, "draw"), x)
    assert_result_matches(expected, ls.logsumexp_grad(x, grad.expand_dims("draw"), "draw"), x)
    for name in ["logcumsumexp_grad", "cumprod_grad"]:
        expected = getattr(reference_gradients, name)(x.values, grad.values[:, None], 1)
        assert_result_matches(expected, getattr(ls, name)(x, grad, "draw"), x)

    grad_x1, grad_x2 = ls.logaddexp_grad(grad, x.T, 1.0)
    xr.testing.assert_allclose(grad_x1, (1 / (1 + np.exp(x - grad))).sum("draw"))
    xr.testing.assert_allclose(grad_x2, 1 / (1 + np.exp(grad - x)).T)
    _, grad_b = ls.logsumexp_grad(x, 1.0, "chain", b=xr.ones_like(grad))
    xr.testing.assert_allclose(grad_b, (np.exp(x) / np.exp(x).sum("chain")).sum("draw"))


def make_series(values, labels, dtype=float):
    return xr.DataArray(np.array(values, dtype), {"t": labels}, "t")


@pytest.mark.parametrize("name", ["logcumsumexp_grad", "cumprod_grad"])
def test_grad_that_lacks_coordinates_drops_no_term_of_a_scan(name):
    x = make_series([0.5, 2, 3], [0, 1, 2], np.float32)
    grad = make_series([5, 7, 9], [2, 1, 8], np.float32).assign_coords(note=("t", list("abc")))
    expected = getattr(reference_gradients, name)(x.values, np.float32([0, 7, 5]))
    assert_result_matches(expected, getattr(ls, name)(x, grad, "t"), x)
    with xr.set_options(arithmetic_join="exact"), pytest.raises(ValueError, match="exact"):
        getattr(ls, name)(x, grad, "t")


def test_grad_that_lacks_coordinates_drops_no_row_of_a_reduction(x):
    expected = reference_gradients.logsumexp_grad(x.values, np.array([0.0, 3, 2]), 1)
    grad = xr.DataArray([2.0, 3.0], {"chain": [30, 20]}, "chain")
    assert_result_matches(expected, ls.logsumexp_grad(x, grad, "draw"), x)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_terms_excluded_by_the_join_have_zero_gradient(is_lazy):
    a, b = (
        make_series([0, 0, 0], [0, 1, 2], np.float32),
        make_series([3, 1, 5], [2, 1, 7], np.float32),
    )
    if is_lazy:
        pytest.importorskip("dask.array")
        a = a.chunk(2)
    softmax_weight = 1 / (1 + np.e)
    results = [
        *ls.logsumexp_grad(a, 1.0, "t", b),
        *ls.logaddexp_grad(a, b, make_series([1, 1], [0, 1], np.float32)),
        ls.logsumexp_grad(a, 1.0, "t", where=b > 0),
    ]
    expected = [
        [0, 0.25, 0.75],
        [0.25, 0.25, 0],
        [0, softmax_weight, 0],
        [0, 1 - softmax_weight, 0],
        [0, 0.5, 0.5],
    ]
    for result, values, template in zip(results, expected, [a, b, a, b, a], strict=True):
        assert (result.dtype, result.chunks is not None) == (np.float32, is_lazy)
        xr.testing.assert_allclose(result, template.copy(data=values))


def test_inputs_with_no_coordinate_in_common_have_gradients_of_zero():
    inputs = make_series([1, 2], [0, 1]), make_series([3], [2])
    for result, template in zip(ls.logaddexp_grad(*inputs, 1.0), inputs, strict=True):
        xr.testing.assert_identical(result, xr.zeros_like(template))
        assert (result.dtype, result.values.flags.writeable) == (float, True)


def test_mask_applies_when_another_operand_is_a_data_array():
    x, masked = make_series([0, 0, 0], [0, 1, 2]), np.ma.masked_array([1.0, 9, 1], [0, 1, 0])
    for result, expected in [
        (ls.logmatmulexp(x, masked), np.log(2) + 1),
        (ls.logmatmulexp(masked, x), np.log(2) + 1),
        (ls.logsumexp(x, b=masked), np.log(2)),
        (ls.logsumexp(masked, b=x + 1), np.log(2) + 1),
        (ls.logmeanexp(masked, where=x == 0), 1),
        (ls.softmax(x, where=masked > 0), [0.5, 0, 0.5]),
        (ls.logsumexp_grad(x, 1.0, b=masked)[0], [0.5, 0, 0.5]),
        (ls.logaddexp_grad(x + 1, masked, 1.0)[0], [0.5, 0, 0.5]),
        (ls.logcumsumexp_grad(x, masked), [4 / 3, 1 / 3, 1 / 3]),
    ]:
        assert isinstance(result, xr.DataArray)
        np.testing.assert_allclose(result, expected, rtol=1e-14)
    assert ls.cumprod_grad(masked, x + 1).tolist() == [2, None, 1]
    assert ls.cumprod(masked, out=x.copy()).tolist() == [1, None, 1]


@pytest.mark.parametrize(
    ("call", "value"),
    [
        (ls.logcumsumexp, 2),
        (partial(ls.cumprod, exclusive=True), 1),
        (partial(ls.logsumexp, keepdims=True), 2),
        (partial(ls.logmeanexp, keepdims=True), 2),
        (partial(ls.logcumsumexp_grad, grad=3.0), 3),
        (ls.softmax, 1),
    ],
)
def test_zero_dimensional_input_gives_a_zero_dimensional_result(call, value):
    x = xr.DataArray(2.0, {"n": 1}, name="lp")
    expected, out = x.copy(data=float(value)), xr.zeros_like(x)
    xr.testing.assert_identical(call(x), expected)
    assert call(x, out=out) is out
    xr.testing.assert_identical(out, expected)


def test_ufuncs_and_their_methods_keep_metadata(x):
    reduced_template = x.isel(draw=0, drop=True)
    assert_result_matches(
        reference.logsumexp(x.values, 1), ls.logaddexp.reduce(x, "draw"), reduced_template
    )
    assert_result_matches(reference.logcumsumexp(x.values, 0), ls.logaddexp.accumulate(x), x)
    padded = np.pad(x.values, [(0, 0), (0, 1)])
    assert_result_matches(
        reference.logsumexp(padded, 1),
        ls.logaddexp.reduce(x, "draw", initial=0.0),
        reduced_template,
    )
    assert_result_matches(reference.logaddexp(x.values, x.values), ls.logaddexp(x, x.T), x)


@pytest.mark.parametrize(
    ("a_dims", "b_dims", "result_dims"),
    [
        ("ik", "kj", "ij"),
        ("ik", "jk", "ij"),
        ("ik", "k", "i"),
        ("k", "kj", "j"),
        ("k", "k", ""),
        ("sik", "ksj", "sij"),
        ("sk", "skj", "sj"),
        ("sk", "ks", "s"),
        ("sik", "tkj", "stij"),
    ],
)
def test_matrix_product_contracts_the_last_dimension_of_a(a_dims, b_dims, result_dims, rng):
    a, b = (
        xr.DataArray(rng.normal(size=(3,) * len(dims)), [(dim, [1, 2, 3]) for dim in dims])
        for dims in (a_dims, b_dims)
    )
    expected = np.log(xr.dot(np.exp(a), np.exp(b), dim="k")).transpose(*result_dims)
    xr.testing.assert_allclose(ls.logmatmulexp(a, b.isel(k=[2, 0, 1])), expected, rtol=1e-12)
    out = xr.zeros_like(expected.T)
    assert ls.logmatmulexp(a, b, out=out) is out
    xr.testing.assert_allclose(out, expected.T, rtol=1e-12)


def test_matrix_product_accepts_an_unlabeled_vector(x):
    v = np.array([1.0, 2.0, 3.0])
    assert_result_matches(
        reference.logmatmulexp(x.values, v), ls.logmatmulexp(x, v), x.isel(draw=0, drop=True)
    )
    assert_result_matches(
        reference.logmatmulexp(v, x.values), ls.logmatmulexp(v, x), x.isel(chain=0, drop=True)
    )


def test_out_is_aligned_by_dimension_name(x):
    out = xr.zeros_like(x.T)
    assert ls.logcumsumexp(x, "draw", out=out) is out
    reference.logcumsumexp(x.values, 1).assert_matches(out.values.T)
    assert ls.softmax(x.values, 0, out=out) is out
    reference.softmax(x.values, 0).assert_matches(out.values)


def test_out_may_be_in_a_tuple(x):
    out = xr.zeros_like(x.T)
    assert ls.logaddexp.accumulate(x, "draw", out=(out,)) is out
    reference.logcumsumexp(x.values, 1).assert_matches(out.values.T)
    assert ls.softmax(x, 0, out=(out,)) is out
    reference.softmax(x.values, 0).assert_matches(out.values.T)
    total = xr.zeros_like(x.isel(draw=0, drop=True))
    assert ls.logmatmulexp(x, np.zeros(3), out=(total,)) is total
    reference.logmatmulexp(x.values, np.zeros(3)).assert_matches(total.values)


def test_dask_backed_data_stays_lazy(x):
    pytest.importorskip("dask.array")
    lazy = x.chunk(2).rename(None)
    y = ls.logcumsumexp(lazy, "draw")
    assert (y.chunks, y.name) == (lazy.chunks, None)
    reference.logcumsumexp(x.values, 1).assert_matches(y.values)
    assert ls.logsumexp(x, "chain", b=lazy).chunks == ((2, 1),)
    assert ls.logmatmulexp(lazy, x.rename(chain="other", seed="s")).chunks is not None


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ls.logsumexp(x, "time"), ValueError, "`axis` is 'time', but the dimensions"),
        (lambda x: ls.logcumsumexp(x), ValueError, "`axis` is required"),
        (lambda x: ls.logsumexp(x, b=np.ones((2, 3, 3))), ValueError, "`b` has more dimensions"),
        (lambda x: ls.softmax(x, out=x.rename(draw="d")), ValueError, "`out` has dimensions"),
        (lambda x: ls.softmax(x, out=x[::-1]), ValueError, "different 'chain' coordinates"),
        (lambda x: ls.logmatmulexp(x, x[:, 0]), ValueError, "needs 'draw'"),
        (lambda x: ls.logmatmulexp(x, x.values), TypeError, "`b` must be a DataArray"),
        (lambda x: ls.logmatmulexp(x, 1.0), ValueError, "`b` is a scalar"),
    ],
)
def test_mismatched_dimensions_and_coordinates_are_named_in_the_error(call, error, message, x):
    with pytest.raises(error, match=message):
        call(x)


def test_out_in_a_tuple_may_be_the_only_data_array():
    out = xr.DataArray(np.zeros(2), dims="row")
    assert ls.logsumexp(np.zeros((2, 3)), 1, out=(out,)) is out
    np.testing.assert_allclose(out, np.log(3))
