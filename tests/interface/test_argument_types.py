"""Results do not depend on the Python type of an argument: ndarray, subclass, scalar or masked.

Exact ndarrays take the fast path in C, and subclasses take the general path in Python.
"""

from unittest import mock

import numpy as np
import pytest
from support.call_table import (
    CALLS,
    COMPLEX_DTYPES,
    REAL_DTYPES,
    assert_all_close,
    is_function,
    parametrize_calls,
    parametrize_targets,
)
from support.expected import ensure_tuple
from support.numpy_reference import ArraySubclass, assert_matches_numpy, make_logs

import npy_logspace as ls


def force_general_path(value):
    return value.view(ArraySubclass) if isinstance(value, np.ndarray) else value


def assert_paths_agree(function, *args, **options):
    results = ensure_tuple(function(*args, **options))
    subclass_args = list(map(force_general_path, args))
    # A subclass that is the call's only container is converted, and then takes the fast path too.
    with mock.patch("npy_logspace._dispatch.public._has_one_container", return_value=False):
        general_results = function(*subclass_args, **options)
    for other_results in map(ensure_tuple, (general_results, function(*subclass_args, **options))):
        assert_all_close(results, other_results, options)
        for actual, expected in zip(results, other_results, strict=True):
            assert type(actual) is type(expected)
            assert actual.flags.f_contiguous == expected.flags.f_contiguous


@parametrize_calls(is_function)
def test_every_function_gives_the_same_result_for_an_ndarray_and_a_subclass(call):
    for dtype in call.dtypes:
        for shape, axis in [((5,), 0), ((19, 3), 1), ((19, 2), 0), ((3, 1, 4), 1), ((0, 3), 1)]:
            if len(shape) >= call.min_ndim:
                operands = call.make_operands(shape, dtype)
                assert_paths_agree(call, *operands, axis=axis)
                assert_paths_agree(call, *map(np.asfortranarray, operands), axis=axis)


@pytest.mark.parametrize("dtype", REAL_DTYPES + COMPLEX_DTYPES)
@pytest.mark.parametrize("grad", [2, 0.1, 0.0, 1e-40, 2**60 + 1, np.float32(2), np.float64(0.1)])
def test_scalar_grad_gives_the_same_result_for_an_ndarray_and_a_subclass(dtype, grad):
    x = make_logs(4, 3, dtype=dtype)
    with np.errstate(over="ignore"):
        assert_paths_agree(ls.logsumexp_grad, x, grad, 1)
        assert_paths_agree(ls.logcumsumexp_grad, x, grad, 1, exclusive=True)
        assert_paths_agree(ls.logaddexp_grad, x, x[::-1], grad)


@pytest.mark.parametrize("grad_shape", [(3, 3), (3,), (3, 1), (1, 3), (3, 1, 3), (1, 1, 3)])
def test_grad_broadcasts_to_the_result_when_all_axes_have_equal_length(grad_shape):
    x, grad = make_logs(3, 3, 3), make_logs(*grad_shape, seed=1)
    keepdims_grad = grad if grad.ndim == 3 else np.broadcast_to(grad, (3, 3))[:, None]
    expected = keepdims_grad * np.exp(x) / np.exp(x).sum(1, keepdims=True)
    assert_all_close([ls.logsumexp_grad(x, grad, 1)], [expected])


@parametrize_targets
@parametrize_calls(lambda call: not call.name.startswith("raw"))
def test_int64_input_matches_float64_input(call):
    for shape in [(40, 3), (3, 700)]:
        operands = [(9 * x).astype(np.int64) for x in call.make_operands(shape)]
        if call.name.startswith("cumprod"):
            operands[0] = operands[0] % 2 * 2 - 1
        for view in (np.s_[:], np.s_[::-1, ::2]):
            integers = [x[view] for x in operands]
            assert_all_close(call(*integers), call(*(x.astype(float) for x in integers)))


def test_int64_is_rounded_to_the_nearest_float64():
    x = np.array([2**63 - 1, -(2**63), 2**53 + 1, -(2**53) - 3] * 9)
    assert ls.logsumexp(x[:, None], 1).tolist() == [float(value) for value in x.tolist()]


@pytest.mark.parametrize("dtypes", ["dd", "ee", "ll", "ld", "il", "fd", "lf"])
@pytest.mark.parametrize("order", "CF")
def test_a_ufunc_broadcasts_large_operands_as_numpy_does(dtypes, order):
    for shapes in [((700, 1), (3,)), ((3,), (700, 1)), ((40, 1, 9), (7, 9)), ((700, 2), (3,))]:
        x, y = (make_logs(*s).astype(d, order) for s, d in zip(shapes, dtypes, strict=True))
        for other in (y, 0.1, 3, np.float64(0.1)):
            assert_matches_numpy(lambda f, x=x, other=other: f(x, other))
    x = make_logs(70, 30).astype(dtypes[0], order)
    for pair in [(x, x), (x, x.copy()), (x.copy(), x), (x, x[0]), (x[:, None], x.T.copy().T)]:
        assert ls.logaddexp(*pair).strides == np.logaddexp(*pair).strides


@pytest.mark.parametrize("name", ["logsumexp", "logsumexp-b", "softmax-sum", "logsumexp_grad"])
def test_masked_array_matches_where_with_the_negated_mask(name, rng):
    x, *other_operands = CALLS[name].make_operands((9, 7))
    for mask in (rng.random(x.shape) < 0.3, np.ma.nomask):
        results = CALLS[name](np.ma.masked_array(x, mask), *other_operands)
        assert_all_close(results, CALLS[name](x.view(ArraySubclass), *other_operands, where=~mask))
        assert {type(result) for result in results} == {np.ndarray}


@parametrize_calls(lambda call: is_function(call) and "out" in call.keywords and call.has_axis)
def test_out_without_a_leading_axis_of_length_one_is_rejected(call):
    operands = call.make_operands((1, 3))
    with pytest.raises(ValueError, match="`out` has shape"):
        call(*operands, out=np.zeros(call(*operands)[0].shape[1:]))


def test_masked_structured_array_is_rejected_with_the_argument_name():
    with pytest.raises(TypeError, match="`a` must hold numbers"):
        ls.logsumexp(np.ma.zeros(3, "f8,f8"))
