"""Results do not depend on the memory layout of the operands."""

import itertools

import numpy as np
import pytest
from support.call_table import (
    CALLS,
    assert_all_close,
    assert_close,
    assert_identical,
    has_python_layer,
    parametrize_calls,
    parametrize_targets,
)
from support.memory_layouts import (
    LAYOUTS,
    WRITABLE_LAYOUTS,
    apply_random_layout,
    copy_to_c_array,
    make_nearly_contiguous,
)

import npy_logspace as ls

# Lengths on both sides of the vector widths, and of the thresholds for tiling and partitioning.
LENGTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 127, 128, 129, 257, 1025, 4099]
SPECIAL_VALUES = [-np.inf, -np.inf, np.inf, np.nan]


def assert_layout_independent(call, operands, context, **options):
    copies = [copy_to_c_array(x) for x in operands]
    contiguous_options = {k: copy_to_c_array(v) if k == "where" else v for k, v in options.items()}
    assert_all_close(call(*operands, **options), call(*copies, **contiguous_options), context)
    assert_identical(operands, copies, f"an input was modified: {context}")


def draw_shape(rng, min_ndim, max_size):
    while True:
        shape = rng.choice(LENGTHS, rng.integers(max(min_ndim, 1), 5))
        if shape.prod() <= max_size:
            return tuple(shape.tolist())


def draw_axis(rng, call, ndim):
    if call.kind in ("reduction", "normalization") and rng.random() < 0.5:
        return tuple(rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist())
    return int(rng.integers(-ndim, ndim))


@parametrize_targets
@parametrize_calls()
def test_every_layout_gives_the_result_of_a_contiguous_copy(call):
    for dtype, (name, layout) in itertools.product((np.float32, np.float64), LAYOUTS.items()):
        operands = [layout(x) for x in call.make_operands((3, 18, 7), dtype)]
        for axis in range(3 if call.has_axis else 1):
            assert_layout_independent(call, operands, (name, dtype, axis), axis=axis)


@parametrize_targets
@parametrize_calls()
def test_random_combinations_of_shape_dtype_layout_mask_and_out_match_contiguous_copies(
    call, request
):
    rng = np.random.default_rng(list(request.node.name.encode()))
    for max_size in [3000] * 30 + [150_000] * 2:
        shape, dtype = draw_shape(rng, call.min_ndim, max_size), rng.choice(call.dtypes)
        if call.name.startswith("cumprod") and dtype is np.float16:
            dtype = np.float32  # a long product would leave the range of float16
        operands = call.make_operands(shape, dtype)
        if rng.random() < 0.3 and np.dtype(dtype).kind == "f":
            operands[0].flat[rng.integers(operands[0].size, size=4)] = rng.choice(SPECIAL_VALUES, 4)
        operands = [apply_random_layout(rng, x) for x in operands]
        options = {"axis": draw_axis(rng, call, len(shape))}
        if "where" in call.keywords and rng.random() < 0.5:
            options["where"] = apply_random_layout(rng, rng.random(shape) < 0.8)
        context = (shape, dtype, options["axis"], [x.strides for x in operands])
        # Special values and fully masked rows raise invalid.
        with np.errstate(invalid="ignore"):
            assert_layout_independent(call, operands, context, **options)
            if "out" in call.keywords:
                expected = call(*operands, **options)
                out = apply_random_layout(rng, np.zeros_like(expected[0]), WRITABLE_LAYOUTS)
                call(*operands, out=out, **options)
                assert_close(out, expected[0], (*context, out.strides))


@parametrize_calls()
def test_lists_are_converted_to_arrays(call):
    operands = call.make_operands((3, 5))
    assert_identical(call(*[x.tolist() for x in operands]), call(*operands))


@parametrize_calls(lambda call: call.min_ndim == 0)
@pytest.mark.parametrize("convert_scalar", [np.asarray, np.float64, float])
def test_a_scalar_is_a_single_term(call, convert_scalar):
    operands = call.make_operands(())
    results = call(*map(convert_scalar, operands), axis=None)
    for result, expected in zip(results, call(*[x[None] for x in operands]), strict=True):
        assert_close(np.ravel(result), np.ravel(expected))
        # A forward scan of a scalar is 1-D, as in np.cumulative_sum.
        is_forward_scan = call.kind == "scan" and "grad" not in call.operand_ranges
        assert np.shape(result) == ((1,) if is_forward_scan else ())


@parametrize_calls(lambda call: call.kind in ("elementwise", "reduction", "normalization", "scan"))
@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 200)], ids=str)
def test_empty_input_gives_the_expected_result_shape(call, shape):
    for axis in range(len(shape)):
        with np.errstate(invalid="ignore"):  # the mean of no terms is NaN
            result = call(*call.make_operands(shape, np.float32), axis=axis)[0]
        assert result.shape == (
            np.zeros(shape).sum(axis).shape if call.kind == "reduction" else shape
        )
        assert result.dtype == np.float32
        empty_value = {"logmeanexp": np.nan, "logsumexp_jvp": 0}.get(call.name, -np.inf)
        assert_close(result, np.full_like(result, empty_value))


@parametrize_calls(lambda call: has_python_layer(call) or call.kind == "elementwise")
@pytest.mark.parametrize("ndim", [12, 40, 64])
def test_any_number_of_dimensions_up_to_the_numpy_limit_is_supported(call, ndim):
    shape = (2, 2, 2, 3, 2, 200)
    expanded_shape = shape[:3] + (1,) * (ndim - 6) + shape[3:]
    operands = call.make_operands(shape)
    results = call(*[x.reshape(expanded_shape) for x in operands])
    assert_all_close([np.squeeze(y) for y in results], call(*operands))


def test_weights_broadcast_in_any_number_of_dimensions():
    a = np.zeros((1,) * 39 + (3,))
    assert_close(ls.logsumexp(a, b=[1, 2, 3]), np.log(6.0))


@parametrize_targets
@parametrize_calls(lambda call: call.kind in ("reduction", "normalization"))
@pytest.mark.parametrize("axes", [(0, 2), (3, 1), (0, -1), (0, 1, 3)], ids=str)
def test_several_axes_are_equivalent_to_one_merged_axis(call, axes):
    shape, trailing_axes = (9, 5, 33, 6), range(-len(axes), 0)

    def merge_axes(x):
        x = np.moveaxis(x, axes, trailing_axes)
        return x.reshape(*x.shape[: -len(axes)], -1)

    operands = call.make_operands(shape)
    expected = call(*map(merge_axes, operands))
    for name in ("c", "fortran", "padded"):
        results = call(*map(LAYOUTS[name], operands), axis=axes)
        assert_all_close(
            [merge_axes(y) if y.shape == shape else y for y in results], expected, name
        )


@parametrize_calls(
    lambda call: (
        call.kind in ("elementwise", "reduction", "normalization", "scan")
        and "raw" not in call.name
    )
)
@pytest.mark.parametrize("name", ["c", "fortran", "rotated"])
@pytest.mark.parametrize("dtype", ["f8", "f2", "c8", ">f8"])
def test_a_result_keeps_the_memory_order_of_its_input(call, name, dtype):
    if np.dtype(dtype).type not in call.dtypes:
        dtype = "f4"
    operands = [LAYOUTS[name](x) for x in call.make_operands((3, 4, 5), dtype)]
    for axis in range(3):
        result = call(*operands, axis=axis)[0]
        expected = operands[0].sum(axis) if call.kind == "reduction" else operands[0]
        assert np.argsort(result.strides).tolist() == np.argsort(expected.strides).tolist(), axis


@pytest.mark.parametrize("name", ["logcumsumexp_grad", "cumprod_grad-reverse-exclusive"])
@pytest.mark.parametrize("shape", [(), (1,), (300,), (5, 1), (1, 300)], ids=str)
def test_grad_of_a_scan_broadcasts(name, shape):
    call = CALLS[name]
    x, grad = call.make_operands((5, 300))[0], call.make_operands(shape)[1]
    for axis in (0, 1):
        expanded = copy_to_c_array(np.broadcast_to(grad, x.shape))
        assert_all_close(call(x, grad, axis=axis), call(x, expanded, axis=axis))


@pytest.mark.parametrize("axis", [0, 1, (0, 2), None], ids=str)
def test_grad_of_a_reduction_is_accepted_with_or_without_keepdims(axis):
    a = CALLS["logsumexp"].make_operands((3, 3, 3))[0]
    keepdims_grad = a.sum(axis, keepdims=True)
    for grad in (keepdims_grad, a.sum(axis)):
        assert_close(ls.logsumexp_grad(a, grad, axis), keepdims_grad * ls.softmax(a, axis))


@pytest.mark.parametrize(
    "shapes", [((4, 1), (5,)), ((), (2, 3)), ((1, 3), (0, 3)), ((2, 1, 3), (4, 1))], ids=str
)
def test_gradients_are_reduced_over_broadcast_axes(shapes):
    first, second = (CALLS["logsumexp"].make_operands(shape)[0] for shape in shapes)
    for gradient in (
        lambda x1, x2: ls.logaddexp_grad(x1, x2, 1.0),
        lambda a, b: ls.logsumexp_grad(a, 1.0, -1, b),
    ):
        expanded = gradient(*np.broadcast_arrays(first, second))
        for result, x, full in zip(gradient(first, second), (first, second), expanded, strict=True):
            source_indices = np.broadcast_to(np.arange(x.size).reshape(x.shape), full.shape)
            expected = np.bincount(source_indices.ravel(), full.ravel(), x.size)
            assert_close(result, expected.reshape(x.shape).astype(float))


@parametrize_targets
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@parametrize_calls(
    lambda call: (
        call.kind in ("reduction", "normalization", "scan") and "-reverse-" not in call.name
    )
)
def test_operands_and_out_may_have_different_layouts(call, dtype, rng):
    """A strategy that is valid for one operand or pass may be invalid for another."""
    for _ in range(100):
        shape = draw_shape(rng, 2, 10_000)
        operands, axis = call.make_operands(shape, dtype), draw_axis(rng, call, len(shape))
        expected, options = call(*operands, axis=axis), {"axis": axis}
        if "out" in call.keywords and expected[0].ndim and rng.random() < 0.7:
            options["out"] = make_nearly_contiguous(rng, np.zeros_like(expected[0]))
        operands = [make_nearly_contiguous(rng, x) for x in operands]
        strides = [x.strides for x in (*operands, options.get("out", operands[0]))]
        assert_all_close(call(*operands, **options), expected, f"{shape} {axis} {strides}")
