"""`groups` on Dask arrays, where groups span chunks, and on xarray objects."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support.conformance import (
    AXIS_OPERATIONS,
    REDUCTION_GRADIENTS,
    SCANS,
    draw_typical_input,
    make_arguments,
)
from support.dask_graphs import fail_on_compute
from support.groups import check_grouped, draw_labels

import npy_logspace as ls


def call_on_chunks(name, chunks, has_lazy_labels):
    def call(*args, groups, **options):
        args = [da.from_array(x, chunks) for x in args]
        groups = da.from_array(groups, 23) if has_lazy_labels else groups
        results = dask.compute(getattr(ls, name)(*args, groups=groups, **options), scheduler="sync")
        return results[0]

    return call


@pytest.mark.parametrize("operation", AXIS_OPERATIONS)
@pytest.mark.parametrize("chunks", [(2, 17), (3, -1)])
def test_groups_that_span_chunks_meet_the_bounds(operation, chunks, rng):
    x, labels = (
        draw_typical_input(operation, rng, (3, 100), "float32"),
        draw_labels("heavy tail", rng, 100),
    )
    name, args, options = make_arguments(operation, x, rng, 1)
    if operation in REDUCTION_GRADIENTS:
        args = x, rng.normal(size=(3, labels.max() + 1)).astype(np.float32)
    check_grouped(call_on_chunks(name, chunks, False), name, args, options, labels)
    options |= (
        {"reverse": True, "exclusive": True}
        if operation in SCANS
        else {"where": rng.random(100) < 0.8}
    )
    check_grouped(call_on_chunks(name, chunks, True), name, args, options, rng.permutation(labels))


@pytest.mark.parametrize(
    "name", ["cumprod", "softmax_grad", "log_softmax_grad", "logsumexp_jvp", "logcumsumexp_jvp"]
)
def test_other_functions_on_chunks_match_numpy_input(name, rng):
    args, labels = rng.normal(size=(1 + (name != "cumprod"), 60)), rng.integers(7, size=60)
    actual = call_on_chunks(name, 11, True)(*args, groups=labels)
    assert_allclose(actual, getattr(ls, name)(*args, groups=labels), atol=1e-13)


def test_optional_outputs_on_chunks():
    x, groups = da.from_array(np.log([1.0, 2, 3, 4]), 1), [3, 0, 3, 1]
    weights, log_sums = dask.compute(*ls.softmax(x, groups=groups, return_logsumexp=True))
    assert_allclose(weights, [0.25, 1, 0.75, 1])
    assert_allclose(np.exp(log_sums), [2, 4, 0, 4])
    y, sign = dask.compute(*ls.logsumexp(x, b=[1, 1, -1, 1], groups=groups, return_sign=True))
    assert_allclose(np.exp(y) * sign, [2, 4, 0, -2])


@pytest.mark.parametrize("exclusive", [False, True])
def test_grouped_scan_never_decreases_across_chunks(exclusive, rng):
    x, labels = rng.normal(-20, 9, 4000).astype(np.float32), rng.integers(3, size=4000) * 10**12
    y = ls.logcumsumexp(da.from_array(x, 100), groups=labels, exclusive=exclusive).compute()
    assert all((y[labels == label][1:] >= y[labels == label][:-1]).all() for label in set(labels))


def test_lazy_labels_are_checked_when_the_result_is_computed():
    x, groups = da.zeros(4, chunks=2), da.from_array(np.array([0, 1, -1, 5]), 2)
    with dask.config.set(scheduler=fail_on_compute):
        results = (
            ls.logcumsumexp(x, groups=groups),
            ls.logsumexp(x, groups=abs(groups), num_groups=3),
        )
    for y, cause in zip(results, ["negative label", "label 5"], strict=True):
        with pytest.raises(ValueError, match=cause):
            y.compute()


@pytest.fixture
def labeled():
    coords = {"row": [10, 20, 30, 40], "site": ("row", [2, 0, 2, 0]), "draw": ["p", "q"]}
    return xr.DataArray(np.log([[1.0, 2, 3, 6]] * 2), coords, ("draw", "row"), name="x")


@pytest.mark.parametrize("is_lazy", [False, True])
def test_groups_may_name_a_coordinate(labeled, is_lazy):
    x = labeled.chunk(row=3) if is_lazy else labeled
    y = ls.logsumexp(x, groups="site")
    assert (y.dims, y.name, set(y.coords)) == (("draw", "site"), "x", {"draw", "site"})
    assert_array_equal(y["site"], [0, 1, 2])
    assert_allclose(np.exp(y), [[8, 0, 4]] * 2)
    weights, log_sums = ls.softmax(x, dim="row", groups="site", return_logsumexp=True)
    xr.testing.assert_allclose(weights, labeled.copy(data=[[0.25, 0.25, 0.75, 0.75]] * 2))
    xr.testing.assert_allclose(log_sums, y)
    xr.testing.assert_allclose(ls.logsumexp_grad(x, xr.ones_like(y).T, groups="site"), weights)
    assert_allclose(np.exp(ls.logcumsumexp(x, groups="site")), [[1, 2, 4, 8]] * 2)


def test_labels_in_a_data_array_are_aligned(labeled):
    groups = labeled["site"].isel(row=[3, 1, 0, 2]).rename("cluster")
    y = ls.logsumexp(labeled.to_dataset(), groups=groups)["x"]
    assert y.dims == ("draw", "cluster")
    assert_allclose(np.exp(y), [[8, 0, 4]] * 2)
    with pytest.raises(ValueError, match="lacks some"):
        ls.logsumexp(labeled, groups=groups[:3])


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"groups": "city"}, "no input has"), ({"groups": "site", "dim": "draw"}, "dimensions")],
)
def test_invalid_coordinate_is_named(labeled, options, cause):
    with pytest.raises(ValueError, match=cause):
        ls.logsumexp(labeled, **options)


@pytest.fixture
def terms():
    coords = {"t": [0, 1, 2], "site": ("t", [2, 0, 1]), "r": [5, 6]}
    return xr.DataArray(np.arange(6.0).reshape(2, 3), coords, ("r", "t"))


@pytest.mark.parametrize("options", [{"dim": "t"}, {"axis": 1}])
def test_dataset_with_one_term_in_each_group_drops_coordinates_of_terms(terms, options):
    dataset = xr.Dataset({"x": terms}, {"unused": [7]})
    expected = xr.Dataset(
        {"x": (("r", "t"), terms.values[:, [1, 2, 0]])},
        {"r": [5, 6], "t": [0, 1, 2], "unused": [7]},
    )
    xr.testing.assert_identical(ls.logsumexp(dataset, groups=[2, 0, 1], **options), expected)
    weights, log_sums = ls.softmax(dataset, groups=[2, 0, 1], return_logsumexp=True, **options)
    xr.testing.assert_identical(weights, xr.ones_like(dataset))
    xr.testing.assert_identical(log_sums, expected)


def test_variable_without_dimension_of_groups_is_named(terms):
    dataset = xr.Dataset({"x": terms, "offset": ("r", [1.0, 2.0])})
    for options in ({"groups": "site"}, {"groups": terms.site}, {"groups": [0, 0, 1], "dim": "t"}):
        with pytest.raises(ValueError, match="variable 'offset' of `a` lacks the dimension 't'"):
            ls.logsumexp(dataset, **options)


def test_name_of_groups_does_not_replace_coordinate_of_other_dimension(terms):
    y = ls.logsumexp(terms.assign_coords(site=("r", [8, 9])), groups=terms.site)
    assert y.dims == ("r", "t")
    assert_array_equal(y.site, [8, 9])


def test_coordinate_of_out_must_be_group_labels(terms):
    out = xr.DataArray(np.zeros((2, 3)), {"site": [2, 1, 0]}, ("r", "site"))
    with pytest.raises(ValueError, match="'site' coordinate of `out`"):
        ls.logsumexp(terms, groups="site", out=out)
    assert not out.any()
    ls.logsumexp(terms, groups="site", out=out.assign_coords(site=[0, 1, 2]))
    assert_array_equal(out, terms.values[:, [1, 2, 0]])


@pytest.mark.parametrize(
    ("grad", "cause"),
    [
        (xr.DataArray([1.0], {"site": [0]}), "3 groups"),
        (xr.DataArray([1.0, 2.0, 3.0], dims="t"), "forward result has"),
        (pd.Series([1.0, 2.0, 3.0], [2, 0, 1]), "sort_index"),
    ],
)
def test_grad_with_other_labels_than_groups_is_rejected(terms, grad, cause):
    with pytest.raises(ValueError, match=cause):
        ls.logsumexp_grad(terms, grad, groups="site")


def test_pandas_grad_must_be_in_order_of_groups():
    grad = pd.Series([1.0, 2.0], [1, 0])
    with pytest.raises(ValueError, match="sort_index"):
        ls.logsumexp_grad(np.zeros(3), grad, groups=[1, 0, 0])
    assert_allclose(ls.logsumexp_grad(np.zeros(3), grad.sort_index(), groups=[1, 0, 0]), 1)


def test_error_for_series_of_strings_points_to_unique():
    with pytest.raises(TypeError, match="return_inverse"):
        ls.logsumexp(np.zeros(2), groups=pd.Series(["a", "b"]))


def test_recurrence_from_last_step_keeps_coordinates_of_steps(terms):
    y = ls.log_linear_recurrence(0.0, terms, dim="t", initial=terms.isel(t=-1))
    expected = np.log(np.exp(terms).cumsum("t").values + np.exp(terms.values[:, -1:]))
    xr.testing.assert_allclose(y, terms.copy(data=expected))
