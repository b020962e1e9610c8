"""`out` receives the result, however it overlaps the inputs."""

import itertools

import numpy as np
import pytest
from support.call_table import (
    CALLS,
    assert_all_close,
    assert_close,
    parametrize_calls,
    parametrize_targets,
)
from support.memory_layouts import WRITABLE_LAYOUTS

import npy_logspace as ls


def has_out_keyword(call):
    return "out" in call.keywords


def can_run_in_place(call):
    return has_out_keyword(call) and call.kind in ("elementwise", "normalization", "scan")


@parametrize_calls(has_out_keyword)
def test_out_in_any_layout_is_filled_and_returned(call):
    operands = call.make_operands((3, 18, 7))
    expected = call(*operands, axis=1)
    for name, layout in WRITABLE_LAYOUTS.items():
        out = layout(np.zeros_like(expected[0]))
        results = call(*operands, axis=1, out=out)
        assert results[0] is out
        assert_all_close(results, expected, name)


@parametrize_calls(has_out_keyword)
def test_no_memory_adjacent_to_out_is_written(call):
    for length in (1, 3, 17, 131):
        operands = call.make_operands((5, length), np.float32)
        shape = call(*operands)[0].shape
        padded_buffer = np.full([size + 2 for size in shape], 99, np.float32)
        out = padded_buffer[(slice(1, -1),) * len(shape)]
        call(*operands, out=out)
        out[...] = 99
        assert (padded_buffer == 99).all()


@parametrize_calls(lambda call: call.kind == "reduction" and has_out_keyword(call))
def test_full_reduction_accepts_a_zero_dimensional_out(call):
    operands, out = call.make_operands((3, 5)), np.zeros(())
    assert call(*operands, axis=None, out=out)[0] is out
    assert_close(out, call(*operands, axis=None)[0])


@parametrize_calls(lambda call: has_out_keyword(call) and call.min_ndim == 0)
def test_out_has_the_shape_of_the_result_for_scalars_too(call):
    operands = call.make_operands(())
    expected = call(*operands, axis=None)[0]
    assert_close(call(*operands, axis=None, out=np.zeros_like(expected))[0], expected)


@parametrize_targets
@parametrize_calls(can_run_in_place)
def test_out_may_be_any_of_the_inputs(call):
    cases = [((1,), 0), ((2,), 0), ((70_001,), 0), ((37, 300), 0), ((37, 300), 1), ((3, 9000), 0)]
    for shape, axis in cases:
        expected = call(*call.make_operands(shape), axis=axis)
        for index in range(len(call.operand_ranges)):
            operands = call.make_operands(shape)
            results = call(*operands, axis=axis, out=operands[index])
            assert_all_close(results, expected, (shape, axis, index))


@parametrize_calls(can_run_in_place)
def test_in_place_calls_support_every_layout_and_dtype(call):
    for dtype, (name, layout) in itertools.product(call.dtypes, WRITABLE_LAYOUTS.items()):
        x, *others = call.make_operands((5, 140), dtype)
        expected, x = call(x, *others), layout(x)
        assert_all_close(call(x, *others, out=x), expected, (dtype, name))


@parametrize_calls(lambda call: can_run_in_place(call) and "grad" in call.operand_ranges)
def test_x_grad_and_out_may_all_be_one_array(call):
    x = call.make_operands((3, 500))[0]
    expected = call(x, x.copy())
    assert_all_close(call(x, x, out=x), expected)


OVERLAPS = {
    "out-after-input": lambda matrix: (matrix[:-1, :-1], matrix[:-1, 1:]),
    "out-before-input": lambda matrix: (matrix[:-1, 1:], matrix[:-1, :-1]),
    "next-row": lambda matrix: (matrix[:-1], matrix[1:]),
    "previous-row": lambda matrix: (matrix[1:], matrix[:-1]),
    "reversed": lambda matrix: (matrix, matrix[:, ::-1]),
    "transposed": lambda matrix: (matrix, matrix.T),
    "interleaved": lambda matrix: (matrix[:, ::2], matrix[:, 1::2]),
    "compacted": lambda matrix: (matrix[:, ::2], matrix[:, : matrix.shape[1] // 2]),
    "broadcast-row": lambda matrix: (np.broadcast_to(matrix[3], matrix.shape), matrix),
    "flat-out-after-input": lambda matrix: (matrix.ravel()[:-1], matrix.ravel()[1:]),
    "flat-out-before-input": lambda matrix: (matrix.ravel()[1:], matrix.ravel()[:-1]),
}


@parametrize_calls(can_run_in_place)
def test_out_may_partially_overlap_an_input(call):
    for (name, make_views), index in itertools.product(
        OVERLAPS.items(), range(len(call.operand_ranges))
    ):
        overlapping_input, out = make_views(call.make_operands((140, 140))[index])
        operands = call.make_operands(overlapping_input.shape, seed=1)
        operands[index] = overlapping_input
        expected = call(*operands)
        assert_all_close(call(*operands, out=out), expected, (name, index))


@parametrize_calls(
    lambda call: (
        (call.kind == "reduction" and has_out_keyword(call))
        or call.name in ("raw-logsumexp", "matrix-vector")
    )
)
@pytest.mark.parametrize("out_index", [np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[::-1, -1]], ids=str)
def test_out_of_a_reduction_may_be_a_row_or_column_of_an_input(call, out_index):
    for axis, index in itertools.product((0, 1), range(len(call.operand_ranges))):
        operands = call.make_operands((150, 150))
        expected = call(*operands, axis=axis)
        assert_all_close(call(*operands, axis=axis, out=operands[index][out_index]), expected)


@pytest.mark.parametrize("size", [5, 80])
def test_a_matrix_may_be_squared_in_place(size):
    a = CALLS["matrix-matrix"].make_operands((size, size))[0]
    expected = ls.logmatmulexp(a, a)
    assert_close(ls.logmatmulexp(a, a, out=a), expected)


@parametrize_calls(lambda call: call.name.startswith("raw") and call.kind == "scan")
@pytest.mark.parametrize("size", [3, 150])
def test_gufunc_may_overwrite_its_input_along_another_axis(call, size):
    input_count = len(call.operand_ranges)
    for index in range(input_count):
        operands = call.make_operands((size, size))
        expected = call(*operands, axis=0)[0].T
        out = operands[index]
        assert call.function(*operands, axes=[0] * input_count + [1], out=out) is out
        assert_close(out, expected)
