"""Units, masks of other types and unreadable tensors raise TypeError instead of being dropped."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import npy_logspace as ls

X = np.array([-1.0, -2.0])
FUNCTIONS = {
    **{f.__name__: f for f in (ls.logsumexp, ls.logmeanexp, ls.softmax, ls.log_softmax)},
    **{f.__name__: f for f in (ls.logcumsumexp, ls.cumprod)},
    "b": lambda x: ls.logsumexp(X, b=x),
    "logmatmulexp": partial(ls.logmatmulexp, X),
    "logaddexp_grad": lambda x: ls.logaddexp_grad(X, x, 1.0),
    "logsumexp_grad": lambda x: ls.logsumexp_grad(X, x, ()),
    "logcumsumexp_grad": lambda x: ls.logcumsumexp_grad(x, 1.0),
    "cumprod_grad": partial(ls.cumprod_grad, X),
}
METHODS = {
    f"{ufunc.__name__}.{name}": partial(use, getattr(ufunc, name))
    for ufunc in (ls.logaddexp, ls.logsubexp)
    for name, use in {
        "reduce": lambda method, x: method(x),
        "accumulate": lambda method, x: method(x),
        "reduceat": lambda method, x: method(x, [0]),
        "outer": lambda method, x: method(X, x),
        "at": lambda method, x: method(np.zeros(2), [0, 1], x),
    }.items()
}
GUFUNCS = {
    "gufuncs.logsumexp": ls.gufuncs.logsumexp,
    "gufuncs.logcumsumexp": ls.gufuncs.logcumsumexp,
    "gufuncs.cumprod_grad": partial(ls.gufuncs.cumprod_grad, X),
}
UFUNCS = {"logaddexp": partial(ls.logaddexp, X), "log1mexp": ls.log1mexp}
CALLS = FUNCTIONS | METHODS | GUFUNCS | UFUNCS
each_call = pytest.mark.parametrize("name", CALLS)


@pytest.fixture(scope="module", params=["astropy", "astropy column", "pint"])
def quantity(request):
    if request.param == "pint":
        return pytest.importorskip("pint").UnitRegistry().Quantity(X.copy(), "m / km")
    if request.param == "astropy":
        return pytest.importorskip("astropy.units").Quantity(X, "m / km")
    return pytest.importorskip("astropy.table").Column(X, unit="m / km")


@each_call
def test_units_are_rejected(name, quantity):
    for x in (quantity, [quantity], [[quantity]]):
        with pytest.raises(TypeError, match=f"{type(quantity).__name__} with units"):
            CALLS[name](x)


def test_units_are_rejected_in_any_position():
    quantity = pytest.importorskip("astropy.units").Quantity(X, "m / km")
    for call in [
        lambda: ls.logsumexp(list(quantity)),
        lambda: ls.logaddexp.reduce(X, initial=quantity[0]),
        lambda: ls.softmax(X, out=quantity),
        lambda: ls.logaddexp(X, X, out=quantity),
        lambda: ls.logaddexp.accumulate(X, out=quantity),
        lambda: ls.logaddexp.at(quantity, [0], 1.0),
        lambda: ls.log1mexp.at(quantity, [0]),
    ]:
        with pytest.raises(TypeError, match="Quantity with units"):
            call()
    assert_allclose(quantity.value, X)


@pytest.mark.parametrize("name", [*FUNCTIONS, "logaddexp.reduce", "logaddexp.at", *UFUNCS])
def test_units_inside_xarray_are_rejected(name):
    quantity = pytest.importorskip("pint").UnitRegistry().Quantity(X, "m / km")
    with pytest.raises(TypeError, match="Quantity with units"):
        CALLS[name](pytest.importorskip("xarray").DataArray(quantity))


def test_units_inside_dask_chunks_are_rejected():
    quantity = pytest.importorskip("astropy.units").Quantity(X, "m / km")
    x = pytest.importorskip("dask.array").from_array(quantity, 1, asarray=False)
    for call in (ls.logsumexp, ls.log1mexp):
        with pytest.raises(TypeError, match="Quantity with units"):
            call(x).compute()


def test_columns_without_units_are_arrays():
    table = pytest.importorskip("astropy.table")
    for call in (ls.logsumexp, ls.logaddexp.reduce, ls.gufuncs.logsumexp):
        assert_allclose(call(table.Column([0.0, 0.0])), np.log(2))
        assert call(table.MaskedColumn([0.0, 50.0], mask=[False, True])) == 0


@each_call
def test_mask_of_another_type_is_rejected(name):
    masked = pytest.importorskip("astropy.utils.masked").Masked(X, [False, True])
    with pytest.raises(TypeError, match="MaskedNDArray, whose mask"):
        CALLS[name]([masked])
    if name in UFUNCS:  # its `__array_ufunc__` propagates the mask
        assert CALLS[name](masked).mask.tolist() == [False, True]
    else:
        with pytest.raises(TypeError, match="MaskedNDArray, whose mask"):
            CALLS[name](masked)


@each_call
def test_error_for_unreadable_tensor_names_torch_module(name):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(X)
    for x in (tensor.clone().requires_grad_(), tensor.bfloat16(), [tensor.bfloat16()]):
        with pytest.raises(TypeError, match=r"npy_logspace\.torch"):
            CALLS[name](x)


@pytest.mark.filterwarnings("ignore:__array_wrap__ must accept:DeprecationWarning")
def test_mask_beside_tensor_gives_nan():
    torch = pytest.importorskip("torch")
    actual = ls.logaddexp(torch.zeros(2), np.ma.masked_array([0.0, 50.0], [0, 1]))
    assert isinstance(actual, torch.Tensor)
    assert_allclose(actual.numpy(), [np.log(2), np.nan])


@each_call
def test_error_for_sparse_matrix_names_its_type(name):
    with pytest.raises(TypeError, match="csr_array"):
        CALLS[name](pytest.importorskip("scipy.sparse").csr_array(np.eye(2)))
