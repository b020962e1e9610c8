"""logsumexp, softmax and log_softmax match SciPy's, except as listed in docs/migrating.md."""

import inspect

import numpy as np
import pytest
import scipy.special
from support.call_table import COMPLEX_DTYPES, REAL_DTYPES

import npy_logspace as ls

NAMES = ["logsumexp", "softmax", "log_softmax"]
INTEGERS = (np.int8, np.uint16, np.int64, np.bool)


def draw_values(rng, shape, dtype, low, high):
    values = rng.uniform(low if np.dtype(dtype).kind != "u" else 0, high, shape)
    if dtype in COMPLEX_DTYPES:
        values = values + 1j * rng.uniform(-0.5, 0.5, shape)
    array = np.asarray(values).astype(dtype)
    return array.tolist() if rng.random() < 0.1 else array


def draw_call(rng, name):
    shape = rng.choice([1, 2, 3, 7, 18], rng.integers(0, 4)).tolist()
    if shape and rng.random() < 0.1:
        shape[rng.integers(len(shape))] = 131
    # SciPy's softmaxes subtract in the integer dtype, which wraps around for narrow ones.
    dtypes = REAL_DTYPES + COMPLEX_DTYPES + (INTEGERS if name == "logsumexp" else (np.int64,))
    x = draw_values(rng, shape, rng.choice(dtypes), -5, 5)
    axes = [None, tuple(rng.permutation(len(shape))[: rng.integers(len(shape) + 1)].tolist())]
    if not shape:
        # With axis=(), SciPy's logsumexp returns a 1-D result for a scalar.
        axes.pop()
    axes += range(-len(shape), len(shape))
    options = {"axis": axes[rng.integers(len(axes))]}
    if name == "logsumexp":
        options |= {"keepdims": rng.random() < 0.3, "return_sign": rng.random() < 0.3}
        if rng.random() < 0.6:
            sizes = [size if rng.random() < 0.7 else 1 for size in shape]
            weight_shape = [2, *sizes][rng.integers(len(shape) + 2) :]
            options["b"] = draw_values(rng, weight_shape, rng.choice(dtypes), 1, 4)
    return x, options


def assert_matches_scipy(name, *arguments, **options):
    with np.errstate(all="ignore"):
        results = getattr(ls, name)(*arguments, **options)
        expected_results = getattr(scipy.special, name)(*arguments, **options)
    if not isinstance(expected_results, tuple):
        results, expected_results = (results,), (expected_results,)
    context = repr([(np.shape(x), np.asarray(x).dtype) for x in (*arguments, options.get("b"))])
    for actual, expected in zip(results, expected_results, strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), context
        # SciPy's logsumexp rounds the phase of a clongdouble to float64.
        tolerance = 16 * np.finfo(float if expected.dtype == np.clongdouble else expected.dtype).eps
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=context)


@pytest.mark.parametrize("name", NAMES)
def test_signature_starts_with_the_parameters_and_defaults_of_scipy(name):
    our_parameters, scipy_parameters = (
        [
            (p.name, p.kind, p.default)
            for p in inspect.signature(getattr(module, name)).parameters.values()
        ]
        for module in (ls, scipy.special)
    )
    assert our_parameters[: len(scipy_parameters)] == scipy_parameters


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(4))
def test_random_calls_agree_in_value_shape_and_dtype(name, seed):
    rng = np.random.default_rng(seed)
    for _ in range(250):
        x, options = draw_call(rng, name)
        assert_matches_scipy(name, x, **options)


@pytest.mark.parametrize("return_sign", [False, True])
def test_weights_of_either_sign_agree(return_sign):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-3, 0, (200, 5)), rng.integers(-2, 3, (200, 5))
    a[:, 0], b[:, 0] = 4, rng.choice([-1, 1], 200)  # one term dominates, which limits cancellation
    assert_matches_scipy("logsumexp", a, 1, b, return_sign=return_sign)


EDGE_CASES = {
    "empty": ([],),
    "empty-rows": (np.ones((2, 0)), 1),
    "no-rows": (np.ones((0, 2)), 1),
    "empty-keepdims": (np.ones((2, 0)), 1, None, True),
    "negative-infinity": ([-np.inf, -np.inf],),
    "infinity": ([np.inf, 1.0, np.inf],),
    "nan": ([np.inf, np.nan],),
    "zero-weight": ([np.inf, 1.0], None, [0, 1]),
    "zero-sum": ([1.0, 1.0], None, [1, -1], False, True),
    "negative-sum": ([1.0, 2.0], None, [1, -1]),
    "scalar-axis": (2.0, 0),
    "scalar-keepdims": (2.0, None, None, True),
    "scalar-term": (2.0, 0, [1.0, 2.0]),
    "python-weight": (np.float32([1, 2]), None, 0.5),
    "python-complex-weight": (np.float32([1, 2]), None, 2j),
    "range": (range(5),),
}


@pytest.mark.parametrize("arguments", EDGE_CASES.values(), ids=EDGE_CASES)
def test_edge_cases_agree(arguments):
    assert_matches_scipy("logsumexp", *arguments)


def test_complex_softmax_is_accurate_for_large_inputs():
    assert_matches_scipy("softmax", np.complex64([3e7, 3e7]))
    assert_matches_scipy("log_softmax", np.complex64([3e7, 3e7]))


def test_complex_log_softmax_matches_scipy_on_the_principal_branch():
    x = [[1 + 9j, 3 + 10j], [1 + 3j, 3 - 3j]]
    expected = np.log(scipy.special.softmax(x, 1))
    np.testing.assert_allclose(ls.log_softmax(x, 1), expected, rtol=1e-13)


def test_complex_infinity_has_softmax_one_where_scipy_gives_nan():
    assert ls.softmax([complex(np.inf, 0), 0]).tolist() == [1, 0]
