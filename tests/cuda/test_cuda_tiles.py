"""The planner and the agent, with the tile sizes that a device really gets."""

import math

import numpy as np
import pytest
from support.conformance import check_function, check_operation, draw_typical_input
from support.cuda import emulation
from support.cuda.device_api import IS_ON_DEVICE, create_cuda_api, emulate_cupy

from npy_logspace import cuda
from npy_logspace._backends.cuda import plan
from npy_logspace._backends.kernels import get_kernel

MULTIPROCESSOR_COUNT = 132  # an H100's
LARGE_SHAPES = {
    "one long row": ((1 << 26,), 0),
    "a few long rows": ((2, 1 << 24), 1),
    "many short rows": ((1 << 23, 3), 1),
    "a few columns": ((1 << 23, 3), 0),
    "a middle axis": ((16, 4096, 256), 1),
    "a short middle axis": ((1 << 21, 5, 3), 1),
    "more than 2^31 elements": ((1 << 33,), 0),
}


def plan_contiguous_call(kernel, shape, axis):
    dtype = np.dtype("f")
    strides = tuple(4 * math.prod(shape[i + 1 :]) for i in range(len(shape)))
    layout = plan.Layout(shape, (axis,), (strides,) * plan.ARRAY_COUNT, (0,) * plan.ARRAY_COUNT)
    planner = plan.Planner(kernel, get_kernel(kernel, dtype), dtype, layout, "whole", plan.Tuning())
    return planner.plan(reverse=False, exclusive=False)


@pytest.mark.parametrize("layout", LARGE_SHAPES)
@pytest.mark.parametrize("kernel", ["softmax", "logcumsumexp", "logcumsumexp_grad"])
def test_every_shape_fills_the_device_with_little_scratch(kernel, layout):
    shape, axis = LARGE_SHAPES[layout]
    call = plan_contiguous_call(kernel, shape, axis)
    assert all(6 * MULTIPROCESSOR_COUNT <= launch.grid[0] < 2**31 for launch in call.launches)
    assert call.tree_bytes < 4 * math.prod(shape) / 6


@pytest.mark.parametrize(
    "operation", ["softmax", "logcumsumexp", "logcumsumexp_grad", "cumprod_grad"]
)
@pytest.mark.parametrize(
    ("shape", "axis"), [((25000,), 0), ((150, 3), 1), ((5100, 3), 0), ((700, 40), 0)]
)
def test_bounds_hold_with_full_blocks(rng, operation, shape, axis):
    with create_cuda_api(is_full_size=True) as api:
        x = draw_typical_input(operation, rng, shape, "float32", axis)
        check_operation(api, operation, x, rng, axis)


@pytest.mark.parametrize("operation", ["logsumexp", "softmax"])
def test_bounds_hold_over_axes_that_cannot_be_merged(rng, operation):
    with create_cuda_api() as api:
        check_operation(api, operation, rng.normal(size=(9, 4, 50))[:, :, ::-2], rng, (0, 2))


@pytest.mark.parametrize("name", ["softmax", "logcumsumexp", "logcumsumexp_grad"])
def test_long_row_uses_several_tree_levels_and_is_bitwise_reproducible(rng, name):
    x = emulation.asarray(rng.normal(size=9000))
    with emulate_cupy() as cupy:
        operands = (x, x) if name.endswith("_grad") else (x,)
        results = [getattr(cuda, name)(*operands).tobytes() for _ in range(4)]
    assert cupy.launches[-1].geometry["tile_count"] > cupy.warp_size**3
    assert len(set(results)) == 1


def test_offsets_beyond_32_bits_are_addressed():
    memory = np.zeros(2**30 + 1)  # only the pages that are accessed are ever allocated
    x = memory[:: 2**28]
    x[:] = np.log([1, 2, 3, 4, 5])
    with emulate_cupy():
        y = cuda.logcumsumexp(emulation.asarray(x))
    np.testing.assert_allclose(np.exp(np.asarray(y)), [1, 3, 6, 10, 15], rtol=1e-14)


@pytest.mark.skipif(not IS_ON_DEVICE, reason="needs a GPU")
def test_a_device_scans_more_than_2_to_the_32_elements():
    import cupy

    count = 2**32 + 5
    x = cupy.zeros(count, np.float32)
    cuda.logcumsumexp(x, out=x)
    np.testing.assert_allclose(x[[1, 2**31 - 1, -1]].get(), np.log([2, 2**31, count]), rtol=1e-6)
    x[...] = 1
    x[1], x[-2] = 3, 5
    assert cuda.cumprod(x, out=x)[[0, 1, -3, -1]].tolist() == [1, 3, 3, 15]


@pytest.mark.parametrize("scale", [3, 500])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((2, 7, 40), (40, 3)),
        ((9, 21), (21, 10)),
        ((2, 1, 5, 1100), (3, 1100, 7)),
        ((6, 5000), (5000, 7)),
    ],
)
def test_each_matrix_product_strategy_meets_the_bound(rng, shapes, dtype, scale):
    a, b = (rng.normal(0, scale, shape).astype(dtype) for shape in shapes)
    a[..., 1, :] = -np.inf
    with create_cuda_api() as api:
        check_function(api, "logmatmulexp", a, b)


def test_where_leaves_the_rest_of_out_unchanged():
    out = np.array([0.1, 0.1])
    with create_cuda_api() as api:
        api.logaddexp(np.zeros(2), 0.0, out=out, where=np.array([True, False]), dtype="f")
    assert out.tolist() == [np.float32(np.log(2)), 0.1]
