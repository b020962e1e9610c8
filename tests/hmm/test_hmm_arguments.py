"""Dtypes, layouts, containers and errors of the hidden Markov model functions."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.memory_layouts import LAYOUTS, copy_to_c_array
from support.reference_hmm import Model, make_batch, make_model, run_all

import npy_logspace as ls

ARGUMENTS = ("log_emission", "log_transition", "log_initial", "log_final")


def assert_same_results(actual, expected):
    for name in expected:
        assert_array_equal(actual[name], expected[name], name, strict=True)


def make_arguments(**replacements):
    shapes = (2, 5, 3), (3, 3), 3, 3
    arguments = dict(zip(ARGUMENTS, map(np.zeros, shapes), strict=True))
    return arguments | {"lengths": np.array([5, 2])} | replacements


@pytest.mark.cpu_only
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_change_the_results(api, rng, layout):
    for state_count, dtype in (3, "f"), (9, "f"), (4, "d"), (18, "d"), (3, "g"):
        batch = make_batch(rng, 4, 20, state_count).astype(dtype)
        batch = batch._replace(transition=batch.transition.repeat(19, 1))
        *arrays, lengths = map(LAYOUTS[layout], (*batch, np.array([20, 1, 7, 19])))
        expected = run_all(api, list(map(copy_to_c_array, arrays)), lengths=lengths.tolist())
        assert_same_results(run_all(api, arrays, lengths=lengths), expected)


def test_marginals_keep_the_memory_order_of_the_emissions():
    time_major = np.zeros((5, 2, 3)).transpose(1, 0, 2)
    assert ls.hmm_forward(time_major, np.eye(3)).strides == time_major.strides
    assert ls.hmm_forward_backward(time_major, np.eye(3)).posteriors.strides == time_major.strides


@pytest.mark.parametrize(
    ("emission_dtype", "transition_dtype", "expected"),
    [
        ("float16", "float16", "float16"),
        ("bfloat16", "bfloat16", "bfloat16"),
        ("bfloat16", "float16", "float32"),
        ("float32", "int8", "float32"),
        ("float32", "float64", "float64"),
        ("int8", "bool", "float64"),
        ("uint64", "longdouble", "longdouble"),
    ],
)
def test_dtypes_promote_and_narrow_results_are_rounded_once(
    rng, emission_dtype, transition_dtype, expected
):
    if emission_dtype == "bfloat16":
        pytest.importorskip("ml_dtypes")
    emission = rng.uniform(0, 4, (300, 3)).astype(emission_dtype)
    transition = rng.uniform(0, 4, (3, 3)).astype(transition_dtype)
    compute_dtype = np.promote_types(expected, np.float32)
    wide = run_all(ls, (emission.astype(compute_dtype), transition.astype(compute_dtype), 0.1, 2))
    rounded = {name: x if name == "states" else x.astype(expected) for name, x in wide.items()}
    with np.errstate(all="raise"):
        assert_same_results(run_all(ls, (emission, transition, 0.1, 2)), rounded)


def test_python_number_outside_float32_does_not_overflow():
    zeros = np.zeros((2, 2), np.float32)
    result = ls.hmm_log_likelihood(zeros[:1], zeros, 1e300, -1e300)
    assert_array_equal(result, np.log(np.float32(2)), strict=True)


def test_one_sequence_gives_scalars():
    results = run_all(ls, ([[0, 1]], [[0, 0], [0, 0]], 0, 0))
    for name in "total", "log_likelihood", "log_probability":
        assert type(results[name]) is np.float64


def test_lists_equal_arrays(rng):
    batch = make_batch(rng, 2, 4, 3)
    assert_same_results(run_all(ls, [x.tolist() for x in batch]), run_all(ls, batch))


def test_masked_entries_count_as_minus_infinity(rng):
    batch = make_batch(rng, 4, 6, 5)
    masked = [np.ma.masked_array(x, rng.random(x.shape) < 0.2) for x in batch]
    expected = run_all(ls, [x.filled(-np.inf) for x in masked])
    assert_same_results(run_all(ls, masked), expected)
    assert_same_results(run_all(ls, [list(x) for x in masked]), expected)


def test_pandas_labels_must_agree(rng):
    pd = pytest.importorskip("pandas")
    model, states = make_model(rng, 4, 3), list("abc")
    labelled = Model(
        pd.DataFrame(model.emission, columns=states),
        pd.DataFrame(model.transition, states, states),
        pd.Series(model.initial, states),
        pd.Series(model.final, states),
    )
    assert_same_results(run_all(ls, labelled), run_all(ls, model))
    for name, x in labelled._asdict().items():
        for axis in [1] if name == "emission" else range(x.ndim):
            permuted = labelled._replace(**{name: x.take([1, 0, 2], axis=axis)})
            with pytest.raises(ValueError, match="different labels"):
                ls.hmm_log_likelihood(*permuted)
    initial = pd.DataFrame(np.zeros((2, 3)), ["x", "y"])
    arguments = make_arguments(log_initial=initial, lengths=pd.Series([1, 2], ["x", "y"]))
    assert_allclose(ls.hmm_log_likelihood(**arguments), np.log([3, 9]))
    with pytest.raises(ValueError, match="`log_initial` and `lengths` have different labels"):
        ls.hmm_log_likelihood(**arguments | {"lengths": arguments["lengths"][::-1]})


@pytest.mark.parametrize("name", [*ARGUMENTS, "lengths"])
@pytest.mark.parametrize("container", ["dask", "list of dask", "xarray", "units", "strings"])
def test_unsupported_container_raises_type_error(name, container):
    convert = {
        "dask": lambda x: pytest.importorskip("dask.array").from_array(x),
        "list of dask": lambda x: list(pytest.importorskip("dask.array").from_array(x)),
        "xarray": lambda x: pytest.importorskip("xarray").DataArray(x),
        "units": lambda x: x * pytest.importorskip("astropy.units").m,
        "strings": lambda x: x.astype(str),
    }[container]
    arguments = make_arguments()
    with pytest.raises(TypeError, match=name):
        ls.hmm_viterbi(**arguments | {name: convert(arguments[name])})


def test_cupy_array_raises_type_error():
    cupy = pytest.importorskip("cupy")
    uninitialized = cupy.ndarray.__new__(cupy.ndarray, (0, 0), _no_init=True)  # needs no GPU
    with pytest.raises(TypeError, match="`log_emission` holds cupy data"):
        ls.hmm_forward(uninitialized, np.zeros((0, 0)))


@pytest.mark.parametrize("name", ARGUMENTS)
def test_complex_input_raises_type_error(name):
    arguments = make_arguments()
    with pytest.raises(TypeError, match="real only"):
        ls.hmm_log_likelihood(**arguments | {name: arguments[name] + 0j})


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *(("log_transition", shape) for shape in [(), (3,), (1, 1), (3, 4), (2, 3, 3), (4, 3, 3)]),
        *(("log_transition", shape) for shape in [(2, 5, 3, 3), (3, 1, 3, 3), (1, 2, 4, 3, 3)]),
        ("log_initial", (4,)),
        ("log_initial", (2, 1, 3)),
        ("log_final", (5, 3)),
        ("lengths", (3,)),
        ("lengths", (2, 1)),
    ],
)
def test_shape_error_names_the_argument_and_both_shapes(name, shape):
    message = f"`{name}` has shape {shape}, but for `log_emission` with shape (2, 5, 3)"
    with pytest.raises(ValueError, match=re.escape(message)):
        ls.hmm_forward_backward(**make_arguments(**{name: np.ones(shape, int)}))


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("log_emission", np.zeros(3), ValueError, r"has shape \(3,\)"),
        ("log_emission", [[0, 0, 0], [0]], ValueError, "is not an array"),
        ("log_initial", None, TypeError, "must hold numbers"),
        ("lengths", [1, 6], ValueError, "contains 6"),
        ("lengths", -1, ValueError, "contains -1"),
        ("lengths", np.uint64(2**64 - 1), ValueError, f"contains {2**64 - 1}"),
        ("lengths", 2.0, TypeError, "must hold integers"),
        ("lengths", [True, False], TypeError, "must hold integers"),
        ("lengths", np.ma.masked_array([1, 2], [0, 1]), ValueError, "has masked entries"),
    ],
)
def test_invalid_value_raises_an_error_that_names_it(name, value, error, message):
    with pytest.raises(error, match=f"`{name}` {message}"):
        ls.hmm_log_likelihood(**make_arguments(**{name: value}))
