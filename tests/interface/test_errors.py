"""An invalid argument raises NumPy's exception type, with its name and the cause in the message.

`out` is not modified.
"""

import datetime
import re

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support.call_table import REAL_DTYPES, has_python_layer, is_function, parametrize_calls

import npy_logspace as ls

SHAPE = (3, 5)
NON_NUMERIC_ARRAYS = {
    "<U1": np.full(SHAPE, "1"),
    "S1": np.full(SHAPE, b"1"),
    "object": np.full(SHAPE, datetime.date(2020, 1, 1)),
    "datetime64": np.zeros(SHAPE, "M8[D]"),
    "timedelta64": np.zeros(SHAPE, "m8[s]"),
    "field": np.zeros(SHAPE, [("field", float)]),
}


def assert_rejected(call, error, *substrings, operands=None, **options):
    """Assert that `call` raises `error` with all of `substrings` in the message.

    If the call accepts `out`, one is supplied by default, and it must not be modified.
    """
    if "out" in call.keywords and "out" not in options:
        options["out"] = np.full_like(call(*call.make_operands(SHAPE))[0], 99)
    with pytest.raises(error) as caught:
        call(*(operands or call.make_operands(SHAPE)), **options)
    for substring in substrings:
        assert substring in str(caught.value)
    assert np.all(np.equal(options.get("out", 99), 99))


def replace_operand(call, name, value):
    return [
        value if operand_name == name else x
        for operand_name, x in zip(call.operand_ranges, call.make_operands(SHAPE), strict=True)
    ]


def make_keyword_filter(keyword):
    return lambda call: keyword in call.keywords and has_python_layer(call)


@parametrize_calls(lambda call: call.name != "at")
def test_operands_must_be_numeric(call):
    for name in call.operand_ranges:
        for dtype, value in NON_NUMERIC_ARRAYS.items():
            substrings = (f"`{name}`", dtype) if has_python_layer(call) else ()
            assert_rejected(
                call, TypeError, *substrings, operands=replace_operand(call, name, value)
            )


@parametrize_calls(lambda call: is_function(call) and call.kind != "product")
@pytest.mark.parametrize(
    "value", [None, "text", {1.0}, iter([1.0])], ids=lambda v: type(v).__name__
)
def test_objects_that_are_not_arrays_are_rejected(call, value):
    name = next(iter(call.operand_ranges))
    assert_rejected(call, TypeError, f"`{name}`", operands=replace_operand(call, name, value))


@parametrize_calls(lambda call: has_python_layer(call) and call.kind != "product")
def test_ragged_lists_are_rejected(call):
    name = next(iter(call.operand_ranges))
    operands = replace_operand(call, name, [[1.0], [1.0, 2.0]])
    assert_rejected(call, ValueError, f"`{name}`", "inhomogeneous", operands=operands)


@parametrize_calls(lambda call: call.dtypes == REAL_DTYPES)
def test_real_only_calls_reject_complex_input(call):
    substrings = ("real", "complex128") if is_function(call) else (call.name,)
    assert_rejected(call, TypeError, *substrings, operands=call.make_operands(SHAPE, complex))


def is_axis_forwarded(call):
    """The entries in CALLS for logsumexp_grad and reduceat use `axis` before the library does."""
    return call.has_axis and not call.name.startswith(("logsumexp_grad", "reduceat"))


@parametrize_calls(is_axis_forwarded)
@pytest.mark.parametrize("axis", [2, -3, np.int64(7)])
def test_axis_must_be_in_range(call, axis):
    assert_rejected(call, AxisError, f"axis {axis}", "dimension 2", axis=axis)


@parametrize_calls(lambda call: is_axis_forwarded(call) and has_python_layer(call))
@pytest.mark.parametrize("axis", [1.0, "rows", True, slice(None)], ids=repr)
def test_axis_must_be_an_integer(call, axis):
    assert_rejected(call, TypeError, "`axis`", "integer", repr(axis), axis=axis)


@parametrize_calls(
    lambda call: is_axis_forwarded(call) and call.kind in ("reduction", "normalization")
)
def test_several_axes_must_be_distinct_integers_in_range(call):
    assert_rejected(call, ValueError, "axis", "repeated", axis=(1, -1))
    assert_rejected(call, AxisError, "axis 2", axis=(0, 2))
    assert_rejected(call, TypeError, "`axis`", "None", axis=(0, None))


@parametrize_calls(lambda call: call.kind == "scan" and is_function(call))
def test_scan_of_a_multidimensional_array_requires_exactly_one_axis(call):
    assert_rejected(call, ValueError, "`axis`", "required", "2 dimensions", axis=None)
    assert_rejected(call, TypeError, "`axis`", "(0, 1)", axis=(0, 1))


@parametrize_calls(
    lambda call: is_function(call) and call.kind != "product" and len(call.operand_ranges) > 1
)
def test_shapes_that_do_not_broadcast_are_both_reported(call):
    for name in [*call.operand_ranges][1:]:
        if not (name == "grad" and call.kind == "normalization"):
            operands = replace_operand(call, name, np.ones((3, 4)))
            assert_rejected(call, ValueError, f"`{name}`", "(3, 4)", "(3, 5)", operands=operands)


@parametrize_calls(
    lambda call: (
        is_function(call) and "grad" in call.operand_ranges and call.kind != "normalization"
    )
)
def test_grad_may_not_be_larger_than_the_forward_result(call):
    operands = replace_operand(call, "grad", np.ones((2, 3, 5)))
    assert_rejected(call, ValueError, "`grad`", "(2, 3, 5)", "(3, 5)", operands=operands)


@pytest.mark.parametrize("shape", [(5,), (3, 5), (1, 3), (2, 3, 1)], ids=str)
def test_grad_of_a_reduction_must_broadcast_to_its_result(shape):
    with pytest.raises(ValueError, match=f"`grad`.*{re.escape(str(shape))}.*" + r"\(3,\)"):
        ls.logsumexp_grad(np.ones(SHAPE), np.ones(shape), 1)


def test_reduction_gradient_validates_axis():
    with pytest.raises(AxisError, match="axis 2"):
        ls.logsumexp_grad(np.ones(SHAPE), 1.0, 2)


@parametrize_calls(make_keyword_filter("where"))
def test_where_must_be_boolean_and_broadcast_to_the_input(call):
    assert_rejected(call, TypeError, "`where`", "bool", "float64", where=np.ones(SHAPE))
    assert_rejected(call, ValueError, "`where`", "(4,)", "(3, 5)", where=np.ones(4, bool))
    assert_rejected(call, ValueError, "`where`", "(2, 1, 1)", where=np.ones((2, 1, 1), bool))


@parametrize_calls(make_keyword_filter("dtype"))
def test_dtype_must_be_able_to_hold_the_result(call):
    for dtype in ("int64", "bool", "object"):
        assert_rejected(call, TypeError, "`dtype`", dtype, dtype=dtype)
    operands = call.make_operands(SHAPE, complex)
    assert_rejected(call, TypeError, "`dtype`", "complex128", operands=operands, dtype=float)
    assert_rejected(call, TypeError, "nonsense", dtype="nonsense")


@parametrize_calls(make_keyword_filter("out"))
def test_out_must_be_a_writable_floating_array_of_the_result_shape(call):
    shape = call(*call.make_operands(SHAPE))[0].shape
    valid_out = np.full(shape, 99.0)
    assert_rejected(call, TypeError, "`out`", "list", out=valid_out.tolist())
    assert_rejected(call, TypeError, "`out`", "int64", out=valid_out.astype(np.int64))
    assert_rejected(call, ValueError, "`out`", "read-only", out=np.broadcast_to(valid_out, shape))
    for invalid_out in (valid_out[1:], valid_out[None]):
        assert_rejected(
            call, ValueError, "`out`", str(invalid_out.shape), str(shape), out=invalid_out
        )


@parametrize_calls(
    lambda call: (
        make_keyword_filter("out")(call) and call.dtypes != REAL_DTYPES and "sign" not in call.name
    )
)
def test_real_out_is_rejected_for_a_complex_result(call):
    assert_rejected(
        call, TypeError, "`out`", "complex128", operands=call.make_operands(SHAPE, complex)
    )


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ((), (3,), "`a` is a scalar"),
        ((3,), (), "`b` is a scalar"),
        ((2, 3), (4, 2), r"\(2, 3\).*\(4, 2\).*inner"),
        ((2, 1), (4, 2), r"\(2, 1\).*\(4, 2\).*inner"),
        ((2, 3, 3), (4, 3, 3), r"\(2, 3, 3\).*\(4, 3, 3\).*broadcast"),
    ],
)
def test_matrix_product_reports_why_shapes_are_incompatible(a, b, message):
    with pytest.raises(ValueError, match=message):
        ls.logmatmulexp(np.ones(a), np.ones(b))


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((), {}, "missing 1 required positional argument: 'x'"),
        (([0.0], 0, None), {}, "takes from 1 to 2 positional arguments"),
        (([0.0], 0), {"axis": 0}, "multiple values for argument 'axis'"),
        (([0.0],), {"x": [0.0]}, "multiple values for argument 'x'"),
        (([0.0],), {"keepdims": True}, "unexpected keyword argument 'keepdims'"),
    ],
)
def test_arguments_must_match_the_signature(args, options, message):
    with pytest.raises(TypeError, match=message):
        ls.softmax(*args, **options)


@pytest.mark.parametrize("function", [ls.logsumexp, ls.log1mexp, ls.logaddexp.reduce])
def test_dtype_without_a_type_number_is_rejected(function):
    with pytest.raises(TypeError):
        function(np.array(["-1", "-2"], np.dtypes.StringDType()))


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="logsumexp2"):
        _ = ls.logsumexp2
