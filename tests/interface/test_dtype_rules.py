"""The dtype of a result, as determined by the operands, `dtype` and `out`."""

import itertools
import math

import numpy as np
import pytest
from support.call_table import (
    CALLS,
    REAL_DTYPES,
    assert_all_close,
    assert_close,
    is_function,
    parametrize_calls,
)

import npy_logspace as ls

INTEGERS = [np.dtype(code) for code in "?bBhHiIlLqQ"]


@parametrize_calls()
def test_floating_dtypes_are_preserved(call):
    for dtype in call.dtypes:
        results = call(*call.make_operands((3, 5), dtype))
        expected = [dtype] * len(results)
        if call.name.endswith("sign"):
            expected[0] = np.finfo(dtype).dtype
        assert [y.dtype for y in results] == expected


@parametrize_calls(lambda call: call.name != "at")
def test_integers_become_float64_in_functions_and_promote_as_in_numpy_in_ufuncs(call):
    for integer in INTEGERS:
        dtype = np.logaddexp(*np.zeros(2, integer)).dtype if call.is_ufunc else np.float64
        operands = [np.arange(6).reshape(2, 3).astype(integer) for _ in call.operand_ranges]
        with np.errstate(invalid="ignore"):  # log1mexp of a positive number
            assert_all_close(call(*operands), call(*[x.astype(dtype) for x in operands]), integer)


def test_differences_of_small_integers_do_not_wrap():
    assert_close(ls.log_softmax(np.int8([-128, 127]))[0], -255.0)


@parametrize_calls(lambda call: len(call.operand_ranges) == 2 and call.name != "at")
def test_mixed_floating_operands_are_computed_in_their_common_dtype(call):
    for dtypes in itertools.permutations(call.dtypes, 2):
        operands = [call.make_operands((3, 5), dtype)[i] for i, dtype in enumerate(dtypes)]
        common = np.result_type(*dtypes)
        assert_all_close(call(*operands), call(*[x.astype(common) for x in operands]), dtypes)


@parametrize_calls(lambda call: len(call.operand_ranges) > 1 and call.min_ndim == 0)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_numpy_scalars_promote_an_array_but_python_scalars_do_not(call, dtype):
    # Its entry in CALLS would convert `grad` to an array.
    if call.name.startswith("logsumexp_grad"):
        call = call._replace(function=lambda a, g, b=None, axis=0: ls.logsumexp_grad(a, g, axis, b))
    x, *others = call.make_operands((3, 5), dtype)
    for scalar, expected in [(1.5, dtype), (2, dtype), (True, dtype), (np.float64(2), np.float64)]:
        assert {y.dtype.type for y in call(x, *[scalar] * len(others))} == {expected}


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("weight", [1e-300, 1e-9, 1e9, 1e300, 10**30])
def test_python_scalar_weight_may_be_outside_the_range_of_the_array_dtype(dtype, weight):
    assert_close(ls.logsumexp(np.zeros(2, dtype), b=weight), dtype(math.log(2 * weight)))


@parametrize_calls(lambda call: "dtype" in call.keywords)
def test_wider_dtype_argument_sets_the_compute_dtype(call):
    operands = call.make_operands((3, 5), np.float32)
    for dtype in (np.float64, np.longdouble, *{np.complex128} & {*call.dtypes}):
        assert_all_close(call(*operands, dtype=dtype), call(*[x.astype(dtype) for x in operands]))


@parametrize_calls(lambda call: "dtype" in call.keywords)
@pytest.mark.parametrize("dtype_like", [np.float32, "f4", np.dtype("float32")], ids=repr)
def test_a_narrower_dtype_rounds_the_result(call, dtype_like):
    operands = call.make_operands((3, 5))
    expected = [y.astype(np.float32) for y in call(*operands)]
    assert_all_close(call(*operands, dtype=dtype_like), expected)


@parametrize_calls(lambda call: "out" in call.keywords and is_function(call))
def test_out_may_have_any_dtype_that_can_hold_the_result(call):
    operands = call.make_operands((3, 5), np.float32)
    for dtype in (*REAL_DTYPES, np.complex128):
        real = np.finfo(dtype).dtype
        expected = call(*[x.astype(np.promote_types(real, "f4")) for x in operands])[0]
        out = np.zeros(expected.shape, dtype)
        call(*operands, out=out)
        assert_close(out, expected.astype(dtype), dtype)


@pytest.mark.parametrize("name", ["logsumexp", "logmeanexp", "logcumsumexp", "reduce", "softmax"])
def test_float16_is_computed_in_float32(name):
    x = np.full(70_000, 2, np.float16)  # the term count exceeds the float16 maximum
    assert_close(CALLS[name](x)[0], CALLS[name](x.astype(np.float32))[0].astype(np.float16))


@pytest.mark.parametrize("name", ["logsumexp", "logmeanexp", "reduce"])
def test_full_reduction_returns_a_numpy_scalar(name):
    assert type(CALLS[name](np.zeros(3, np.float32))[0]) is np.float32
