"""`where` and masked arrays."""

import numpy as np
import pytest
from support.call_table import (
    CALLS,
    assert_all_close,
    assert_close,
    has_python_layer,
    parametrize_calls,
    parametrize_targets,
)

import npy_logspace as ls

SHAPE = (6, 37)
IS_INCLUDED = np.random.default_rng(0).random(SHAPE) < 0.7


def has_where_keyword(call):
    return "where" in call.keywords


def make_masked(x, is_included=IS_INCLUDED, excluded_value=np.nan):
    return np.ma.masked_array(np.where(is_included, x, excluded_value), ~is_included)


@parametrize_targets
@parametrize_calls(has_where_keyword)
@pytest.mark.parametrize("excluded_value", [np.nan, np.inf, 1e300])
def test_where_excludes_a_term_of_any_value(call, excluded_value):
    a, *others = call.make_operands(SHAPE)
    if "grad" in call.operand_ranges:
        others[0][...] = 0.5
    results = call(np.where(IS_INCLUDED, a, excluded_value), *others, where=IS_INCLUDED)
    for row, is_included in enumerate(IS_INCLUDED):
        expected = call(*[x[row, is_included] for x in (a, *others)])
        assert_all_close(
            [y[row, is_included] if y.ndim == 2 else y[row] for y in results], expected
        )


@parametrize_calls(lambda call: call.kind == "normalization")
def test_excluded_term_has_zero_softmax_weight(call):
    for dtype in call.dtypes:
        for y in call(*call.make_operands(SHAPE, dtype), where=IS_INCLUDED):
            if y.shape == SHAPE:
                expected = -np.inf if "log_softmax" in call.name else 0
                assert (y[~IS_INCLUDED] == expected).all(), dtype


@parametrize_calls(has_where_keyword)
@pytest.mark.parametrize(
    "where",
    [True, np.True_, IS_INCLUDED[0], IS_INCLUDED[:, :1] | True, IS_INCLUDED.tolist()],
    ids=lambda w: str(np.shape(w)),
)
def test_where_broadcasts(call, where):
    operands = call.make_operands(SHAPE)
    expanded = np.broadcast_to(where, SHAPE).copy()
    for axis in (1, None):
        expected = call(*operands, axis=axis, where=expanded)
        assert_all_close(call(*operands, axis=axis, where=where), expected)


@parametrize_targets
@parametrize_calls(has_where_keyword)
def test_any_nonzero_byte_in_where_is_true(call):
    operands = call.make_operands(SHAPE)
    nonzero_bytes = (
        (IS_INCLUDED * np.random.default_rng(0).integers(1, 256, SHAPE)).astype(np.uint8).view(bool)
    )
    assert_all_close(call(*operands, where=nonzero_bytes), call(*operands, where=IS_INCLUDED))


def test_excluding_every_term_gives_the_empty_reduction():
    x = np.ones(3)
    assert ls.logsumexp(x, where=False) == ls.logaddexp.reduce(x, where=False) == -np.inf
    assert ls.logsumexp_grad(x, 1.0, where=False).tolist() == [0, 0, 0]
    with np.errstate(invalid="ignore"):
        assert np.isnan(ls.logmeanexp(x, where=False))


@parametrize_calls(has_where_keyword)
def test_mask_is_equivalent_to_where_and_the_result_is_unmasked(call):
    for index, name in enumerate(call.operand_ranges):
        if name != "grad":
            operands = call.make_operands(SHAPE)
            expected = call(*operands, where=IS_INCLUDED)
            operands[index] = make_masked(operands[index])
            results = call(*operands)
            assert {type(y) for y in results} == {np.ndarray}
            assert_all_close(results, expected)


@parametrize_calls(has_where_keyword)
def test_a_mask_and_where_both_apply(call):
    a, *others = call.make_operands(SHAPE)
    where = np.arange(SHAPE[1]) % 3 > 0
    assert_all_close(
        call(make_masked(a), *others, where=where), call(a, *others, where=IS_INCLUDED & where)
    )


@parametrize_calls(has_where_keyword)
def test_masked_elements_of_where_are_false(call):
    operands, where = call.make_operands(SHAPE), make_masked(True, excluded_value=True)
    assert_all_close(call(*operands, where=where), call(*operands, where=IS_INCLUDED))


@parametrize_calls(lambda call: call.kind == "scan" and has_python_layer(call))
def test_scans_skip_masked_terms_and_keep_the_mask(call):
    x, *others = call.make_operands(SHAPE)
    x = make_masked(x)
    (result,) = call(x, *others)
    assert np.array_equal(result.mask, ~IS_INCLUDED)
    assert not np.shares_memory(result.mask, x.mask)
    for row, is_included in enumerate(IS_INCLUDED):
        assert_close(
            result[row].compressed(), call(*[v[row, is_included] for v in (x, *others)])[0]
        )


@parametrize_calls(
    lambda call: call.kind == "scan" and has_python_layer(call) and "out" in call.keywords
)
def test_a_masked_array_can_be_scanned_in_place(call):
    x, *others = call.make_operands(SHAPE)
    x = make_masked(x)
    (expected,) = call(x, *others)
    assert call(x, *others, out=x)[0] is x
    assert np.array_equal(x.mask, ~IS_INCLUDED)
    assert_close(x.compressed(), expected.compressed())


@parametrize_calls(lambda call: "out" in call.keywords and has_python_layer(call))
def test_existing_mask_of_out_is_cleared(call):
    operands = call.make_operands(SHAPE)
    expected = call(*operands)[0]
    out = np.ma.masked_all(expected.shape)
    call(*operands, out=out)
    assert_close(out.filled(np.nan), expected)


@parametrize_calls(
    lambda call: (
        "grad" in call.operand_ranges and call.kind != "normalization" and not call.is_ufunc
    )
)
def test_masked_elements_of_grad_count_as_zero(call):
    *inputs, grad = call.make_operands(SHAPE)
    assert_all_close(call(*inputs, make_masked(grad)), call(*inputs, grad * IS_INCLUDED))


def test_masked_row_of_grad_counts_as_zero_in_a_reduction():
    result = ls.logsumexp_grad(np.zeros((2, 2)), make_masked(1.0, np.array([True, False])), 1)
    assert result.tolist() == [[0.5, 0.5], [0, 0]]


def test_masked_logaddexp_output_has_zero_gradient():
    x1, x2, grad = CALLS["logaddexp_grad"].make_operands(SHAPE)
    expected = ls.logaddexp_grad(x1, x2, grad * IS_INCLUDED)
    assert_all_close(ls.logaddexp_grad(make_masked(x1), x2, grad), expected)
    assert_all_close(ls.logaddexp_grad(x1, make_masked(x2), grad), expected)


@parametrize_calls(lambda call: call.kind == "elementwise" and call.is_ufunc)
def test_ufuncs_keep_a_mask(call):
    x, *others = call.make_operands(SHAPE)
    (result,) = call(make_masked(x), *others)
    assert np.array_equal(result.mask, ~IS_INCLUDED)
    assert_close(result.compressed(), call(x, *others)[0][IS_INCLUDED])


def test_masked_elements_count_as_negative_inf_in_a_matrix_product():
    a, b = map(make_masked, CALLS["matrix-matrix"].make_operands(SHAPE))
    assert_close(ls.logmatmulexp(a, b.T), ls.logmatmulexp(a.filled(-np.inf), b.filled(-np.inf).T))


ROW = np.ma.masked_array([0.0, 50.0], [False, True])


@pytest.mark.parametrize(
    "rows",
    [[ROW], (ROW,), [ROW, [-np.inf] * 2], [[ROW]], [[[-np.inf] * 2], [ROW]]],
    ids=["list", "tuple", "mixed", "nested", "nested-mixed"],
)
def test_masks_inside_a_list_are_not_ignored(rows):
    assert ls.logsumexp(rows) == 0


def test_masked_integers_and_the_masked_constant_are_supported():
    assert ls.logsumexp(np.ma.masked_equal([0, 50], 50)) == 0
    assert ls.logsumexp(np.ma.masked) == -np.inf
    assert ls.cumprod(np.ma.masked_equal([2, 0, 3], 0)).tolist() == [2, None, 6]
