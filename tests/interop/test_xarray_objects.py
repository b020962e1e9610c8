"""Variables, Datasets, `dim`, xarray's options, and labels that are paired by position."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import npy_logspace as ls

xr = pytest.importorskip("xarray")


@pytest.fixture
def x():
    values = np.random.default_rng(0).uniform(0, 1, (3, 3)) + np.array([3, 0, 0])
    return xr.DataArray(values, {"chain": [7, 8, 9], "draw": list("pqr")}, ("chain", "draw"))


def scan(x, ufunc, reverse=False):
    """Accumulate along "draw", which is last, or else is one term."""
    if "draw" not in x.dims:
        return x
    step = -1 if reverse else 1
    return x.copy(data=ufunc.accumulate(x.values[..., ::step], -1)[..., ::step])


def sum_draws(x):
    return x.sum("draw") if "draw" in x.dims else x


# Each takes an xarray object and `axis` or `dim`, beside the definition of its result on "draw".
CALLS = {
    "logsumexp": (ls.logsumexp, lambda x: np.log(sum_draws(np.exp(x)))),
    "logmeanexp": (ls.logmeanexp, lambda x: np.log(sum_draws(np.exp(x)) / x.sizes.get("draw", 1))),
    "softmax": (ls.softmax, lambda x: np.exp(x) / sum_draws(np.exp(x))),
    "log_softmax": (ls.log_softmax, lambda x: x - np.log(sum_draws(np.exp(x)))),
    "logcumsumexp": (ls.logcumsumexp, lambda x: scan(x, np.logaddexp)),
    "cumprod": (ls.cumprod, lambda x: scan(x, np.multiply)),
    "logsumexp_grad": (
        partial(ls.logsumexp_grad, grad=1.0),
        lambda x: np.exp(x) / sum_draws(np.exp(x)),
    ),
    "logcumsumexp_grad": (
        partial(ls.logcumsumexp_grad, grad=1.0),
        lambda x: np.exp(x) * scan(1 / scan(np.exp(x), np.add), np.add, reverse=True),
    ),
    "cumprod_grad": (
        partial(ls.cumprod_grad, grad=1.0),
        lambda x: scan(scan(x, np.multiply), np.add, reverse=True) / x,
    ),
    "reduce": (ls.logaddexp.reduce, lambda x: np.log(sum_draws(np.exp(x)))),
    "reduce with initial": (
        partial(ls.logaddexp.reduce, initial=0),
        lambda x: np.log1p(sum_draws(np.exp(x))),
    ),
    "accumulate": (ls.logaddexp.accumulate, lambda x: scan(x, np.logaddexp)),
    "logsubexp.reduce": (
        partial(ls.logsubexp.reduce, initial=9),
        lambda x: np.log(np.exp(9) - sum_draws(np.exp(x))),
    ),
    "logsubexp.accumulate": (
        ls.logsubexp.accumulate,
        lambda x: np.log(scan(np.exp(x), np.subtract)),
    ),
}
each_call = pytest.mark.parametrize(("call", "reference"), CALLS.values(), ids=CALLS)


@each_call
def test_dim_names_the_axis(call, reference, x):
    for dim in ("draw", ["draw"]):
        xr.testing.assert_allclose(call(x, dim=dim), reference(x))
    with pytest.raises(ValueError, match="`dim` is 'time'"):
        call(x, dim="time")
    with pytest.raises(ValueError, match="only one"):
        call(x, axis=1, dim="draw")
    for dim in ("draw", 0):
        with pytest.raises(TypeError, match=r"`dim`.*xarray"):
            call(x.values, dim=dim)


def test_dim_may_name_several_dimensions_or_an_integer(x):
    for dim in (..., ("draw", "chain"), {"draw", "chain"}):
        xr.testing.assert_allclose(ls.logsumexp(x, dim=dim), np.log(np.exp(x).sum()))
    numbered = xr.DataArray(x.values, dims=(1, 0))
    assert_allclose(ls.logsumexp(numbered, dim=0), np.log(np.exp(x.values).sum(1)))


@each_call
def test_variable_gives_variable(call, reference, x):
    actual = call(x.variable, axis="draw")
    assert type(actual) is xr.Variable
    xr.testing.assert_allclose(actual, reference(x).variable)


def test_variable_aligns_by_name(x):
    b = xr.Variable("chain", [10.0, 1.0, 2.0])
    xr.testing.assert_allclose(ls.logsumexp(x, "chain", b), np.log((np.exp(x) * b).sum("chain")))
    xr.testing.assert_allclose(
        ls.logsumexp(x, "chain", where=b > 1), np.log(np.exp(x[[0, 2]]).sum("chain"))
    )
    by_x, by_b = ls.logaddexp_grad(x, b, 1.0)
    xr.testing.assert_allclose(by_x, 1 / (1 + np.exp(-x + b)))
    xr.testing.assert_allclose(by_b, (1 / (1 + np.exp(x - b))).sum("draw").variable)
    xr.testing.assert_allclose(ls.logmatmulexp(b, x.T), np.log(np.exp(x + b).sum("chain")))
    out = xr.Variable(("draw", "chain"), np.zeros((3, 3)))
    assert ls.logcumsumexp(x, "draw", out=out) is out
    assert_allclose(out.T, np.logaddexp.accumulate(x.values, 1))


def test_index_variable_is_an_operand(x):
    assert_allclose(ls.softmax(x["chain"].variable), np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum())


@pytest.fixture
def dataset(x):
    variables = {"matrix": x, "draws": x[0].drop_vars("chain"), "chains": x[:, 0].drop_vars("draw")}
    return xr.Dataset(variables, {"unused": [1, 2]}, {"model": "a"})


@each_call
def test_dataset_is_mapped_over_its_variables(call, reference, dataset):
    expected = dataset.map(reference).assign_coords(unused=[1, 2])
    for actual in (call(dataset, dim="draw"), call(dataset, axis="draw")):
        xr.testing.assert_allclose(actual, expected)
        assert actual.attrs == {"model": "a"}


def test_datasets_are_paired_by_variable_name(dataset):
    weights = (dataset + 1)[["chains", "draws", "matrix"]]
    y, sign = ls.logsumexp(dataset, "draw", -weights, return_sign=True)
    expected = np.log((weights * np.exp(dataset)).map(sum_draws))
    xr.testing.assert_allclose(y.drop_vars("unused"), expected)
    assert (sign.to_dataarray() == -1).all()
    _, log_sum = ls.softmax(dataset, dim="draw", return_logsumexp=True)
    xr.testing.assert_allclose(log_sum["matrix"], np.log(np.exp(dataset["matrix"]).sum("draw")))
    with pytest.raises(ValueError, match="different data variables"):
        ls.logsumexp(dataset, b=weights.drop_vars("draws"))
    with pytest.raises(ValueError, match="'time'"):
        ls.logsumexp(dataset, dim="time")
    with pytest.raises(TypeError, match="`out`"):
        ls.softmax(dataset, out=dataset.copy())


def test_gradient_of_shared_operand_is_summed_over_variables(x):
    dataset, shared = xr.Dataset({"u": x, "v": -x}), x.isel(chain=0, drop=True)
    by_dataset, by_shared = ls.logaddexp_grad(dataset, shared, 1.0)
    expected = 1 / (1 + np.exp(shared - dataset))
    xr.testing.assert_allclose(by_dataset, expected.transpose("chain", "draw"))
    xr.testing.assert_allclose(by_shared, (1 - expected).to_dataarray().sum(["variable", "chain"]))
    _, by_number = ls.logaddexp_grad(dataset, 0.0, 1.0)
    assert_allclose(by_number, (1 / (1 + np.exp(dataset))).to_dataarray().sum())


def test_arithmetic_broadcast_option_is_respected(x):
    vector = x.isel(draw=0, drop=True)
    with xr.set_options(arithmetic_broadcast=False):
        xr.testing.assert_allclose(ls.logsumexp(x, "draw", x), np.log((x * np.exp(x)).sum("draw")))
        actual = ls.logsumexp_grad(x, vector, "draw", 1.0)[0]
        for call in [
            lambda: ls.logsumexp(x, "draw", vector),
            lambda: ls.logsumexp(vector, "draw", x),
            lambda: ls.softmax(x, where=vector.values > 0),
            lambda: ls.cumprod_grad(x, vector, "draw"),
        ]:
            with pytest.raises(ValueError, match="arithmetic_broadcast"):
                call()
    xr.testing.assert_allclose(actual, vector * np.exp(x) / np.exp(x).sum("draw"))


def test_arithmetic_compat_option_is_respected(x):
    a, b = x.assign_coords(seed=1), x.assign_coords(seed=2)
    assert "seed" not in ls.logsumexp(a, "draw", b).coords
    with xr.set_options(arithmetic_compat="override"):
        assert ls.logsumexp(a, "draw", b)["seed"] == 1
    with xr.set_options(arithmetic_compat="equals"), pytest.raises(xr.MergeError):
        ls.logsumexp(a, "draw", b)


LIST_CALLS = {
    "function": lambda items: ls.logsumexp(items, 0),
    "method": ls.logaddexp.reduce,
    "gufunc": lambda items: ls.gufuncs.logsumexp(items, axis=0),
    "ufunc": lambda items: np.logaddexp.reduce(ls.logaddexp(items, -np.inf)),
}


@pytest.mark.parametrize("call", LIST_CALLS.values(), ids=LIST_CALLS)
def test_items_of_list_must_have_equal_labels(call, x):
    assert_allclose(call([x, x.variable]), x + np.log(2))
    with pytest.raises(ValueError, match="different labels"):
        call([x, x[::-1]])
    with pytest.raises(ValueError, match="different dimension names"):
        call([x.variable, x.variable.T])
    with pytest.raises(TypeError, match="Dataset"):
        call([x.to_dataset(name="v")])


def test_labels_paired_with_data_array_by_position_must_be_equal(x):
    by_draw, by_chain = x[0].to_series(), x[:, 0].to_series()
    for call, operand in [
        (lambda b: ls.logsumexp(x, "chain", b), by_draw),
        (lambda b: ls.logsumexp(x, "chain", [b, b, b]), x[0]),
        (lambda b: ls.logmatmulexp(x, b), by_draw),
        (lambda grad: ls.logsumexp_grad(x, grad, "draw"), by_chain),
        (lambda b: ls.logaddexp(x, [b, b, b]), x[0]),
    ]:
        xr.testing.assert_identical(call(operand), call(operand.values))
        with pytest.raises(ValueError, match="different labels"):
            call(operand[::-1])


def test_calls_without_labelled_form_name_the_type(x):
    for call in (
        ls.gufuncs.logsumexp,
        partial(ls.logaddexp.outer, 1.0),
        partial(ls.logaddexp.reduceat, indices=[0]),
    ):
        for operand in (x, x.variable, x.to_dataset(name="v")):
            with pytest.raises(TypeError, match=type(operand).__name__):
                call(operand)
