"""The stages of `run`, on a row that is split over several arrays, agree with one whole call."""

import contextlib
import itertools
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.call_table import SCAN_OPTIONS
from support.cuda import emulation
from support.cuda.device_api import emulate_cupy

from npy_logspace import _npy_logspace as core
from npy_logspace._backends import load_backend
from npy_logspace._backends.kernels import get_kernel

REDUCTIONS = [
    "logsumexp",
    "logmeanexp",
    "weighted_logsumexp",
    "softmax",
    "log_softmax",
    "logsumexp_grad",
    "weighted_logsumexp_grad",
]
SCANS = ["logcumsumexp", "parallel_cumprod", "logcumsumexp_grad", "cumprod_grad"]
# Each is a shape, an axis and the indices at which it is split. They include an empty array, one
# step, and arrays long enough to be partitioned.
SPLITS = [
    ((9,), 0, [1, 4]),
    ((1500,), 0, [700, 700, 701]),
    ((19, 45), 1, [2, 30]),
    ((640, 3), 0, [300]),
    ((2, 11, 5), 1, [3, 4, 10]),
]


def parametrize_kernels(names):
    """The emulated GPU compiles each stage for each dtype, so it gets only a few of those."""
    cases = [("cpu", name, code) for name in names for code in "efdD"]
    cases += [("cuda", name, "f") for name in names] + [("cuda", names[0], code) for code in "eD"]
    cases = [(backend, name, np.dtype(code)) for backend, name, code in cases]
    similar_kernels = {
        "logmeanexp",
        "weighted_logsumexp",
        "log_softmax",
        "logsumexp_grad",
        "cumprod_grad",
    }
    cases = [
        pytest.param(
            *case,
            marks=[pytest.mark.exhaustive]
            * (case[0] == "cuda" and (case[1] in similar_kernels or case[2] != "f")),
        )
        for case in cases
    ]
    return pytest.mark.parametrize(("run", "name", "dtype"), cases, indirect=["run"], ids=str)


def run_on_gpu(kernel, dtype, operands, axes, where=None, prefix=None, suffix=None, **options):
    where, prefix, suffix, *operands = (
        None if x is None else emulation.asarray(x) for x in (where, prefix, suffix, *operands)
    )
    results = load_backend("cuda").run(
        kernel, dtype, tuple(operands), axes, where, prefix=prefix, suffix=suffix, **options
    )
    return tuple(map(np.asarray, results))


@pytest.fixture
def run(request):
    is_on_gpu = request.param == "cuda"
    if is_on_gpu:
        pytest.importorskip("cupy")
    with emulate_cupy() if is_on_gpu else contextlib.nullcontext():
        yield partial(run_on_gpu if is_on_gpu else core.run, keepdims=True)


def draw_inputs(name, rng, shape, axes, dtype):
    """Values near 1 are well-conditioned as logarithms, weights, factors and gradients."""
    inputs = []
    for operand in get_kernel(name).inputs:
        own_shape = [1 if operand.is_per_row and i in axes else n for i, n in enumerate(shape)]
        phases = 1j * rng.uniform(-1e-3, 1e-3, own_shape) if dtype.kind == "c" else 0
        inputs.append((rng.uniform(0.98, 1.02, own_shape) + phases).astype(dtype))
    return inputs


def split_inputs(inputs, shape, axis, indices):
    """Return the inputs of each array. Row inputs and an absent mask serve all of them."""
    count = len(indices) + 1
    by_input = (
        np.split(x, indices, axis) if x is not None and x.shape == shape else [x] * count
        for x in inputs
    )
    return list(zip(*by_input, strict=True))


def assert_results_agree(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    eps = np.finfo(expected.dtype).eps
    # Products round at each step, in an order that depends on the split.
    assert_allclose(actual, expected, rtol=2 * eps if expected.dtype == "e" else 100 * eps)


@pytest.mark.parametrize("has_mask", [False, True])
@parametrize_kernels(REDUCTIONS)
def test_stages_of_a_reduction_give_the_whole_result(run, rng, name, dtype, has_mask):
    kernel = get_kernel(name, dtype)
    outputs = (None,) * len(kernel.outputs)
    for shape, axis, indices in SPLITS:
        axes = (axis, 2) if len(shape) == 3 else (axis,)
        inputs = draw_inputs(name, rng, shape, axes, dtype)
        where = rng.random(shape) < 0.8 if has_mask else None
        arrays = split_inputs([where, *inputs], shape, axis, indices)
        aggregates = [run(name, dtype, tuple(x), axes, w, stage="upsweep")[0] for w, *x in arrays]
        assert aggregates[0].shape[0] == kernel.field_count
        (total,) = run(name, dtype, (np.concatenate(aggregates, axis + 1),), axes, stage="combine")

        if not kernel.has_step_outputs:
            pairs = zip(inputs, kernel.inputs, strict=True)
            arrays = [(None, *(x if operand.is_per_row else None for x, operand in pairs))]
        results = [
            run(name, dtype, (*x, *outputs), axes, w, stage="downsweep", prefix=total)
            for w, *x in arrays
        ]
        expected_results = run(name, dtype, (*inputs, *outputs), axes, where)
        by_output = zip(kernel.outputs, expected_results, *results, strict=True)
        for output, expected, *actual in by_output:
            for y in actual if output.is_per_row else [np.concatenate(actual, axis)]:
                assert_results_agree(y, expected)


def scan_in_stages(run, name, dtype, arrays, axis, reverse=False, exclusive=False):
    """Return the downsweep of each array's inputs."""
    run = partial(run, name, dtype, axes=(axis,), reverse=reverse, exclusive=exclusive)

    def combine(stage, aggregates, index, is_before):
        others = aggregates[:index] if is_before else aggregates[index + 1 :]
        return run((np.concatenate(others, axis + 1),), stage=stage)[0] if others else None

    aggregates = [run(x, stage="upsweep")[0] for x in arrays]
    prefixes = [combine("combine", aggregates, i, not reverse) for i in range(len(arrays))]
    suffixes = [None] * len(arrays)
    if get_kernel(name).kind == "scan_gradient":
        pairs = zip(arrays, prefixes, strict=True)
        aggregates = [run(x, stage="suffix_upsweep", prefix=prefix)[0] for x, prefix in pairs]
        suffixes = [combine("combine_suffixes", aggregates, i, reverse) for i in range(len(arrays))]
    return [
        run((*x, None), stage="downsweep", prefix=prefix, suffix=suffix)[0]
        for x, prefix, suffix in zip(arrays, prefixes, suffixes, strict=True)
    ]


@pytest.mark.parametrize("options", SCAN_OPTIONS.values(), ids=SCAN_OPTIONS)
@parametrize_kernels(SCANS)
def test_stages_of_a_scan_give_the_whole_result(run, rng, name, dtype, options):
    for shape, axis, indices in SPLITS:
        inputs = draw_inputs(name, rng, shape, (axis,), dtype)
        arrays = split_inputs(inputs, shape, axis, indices)
        actual = np.concatenate(scan_in_stages(run, name, dtype, arrays, axis, **options), axis)
        (expected,) = run(name, dtype, (*inputs, None), (axis,), **options)
        if get_kernel(name, dtype).is_nondecreasing:  # the caller fills in the repeated outputs
            is_repeated = actual == -np.inf
            max_count = len(arrays) * options.get("exclusive", 0)
            assert is_repeated.sum(axis).max() <= max_count
            actual = np.where(is_repeated, expected, actual)
        assert_results_agree(actual, expected)


def test_cpu_downsweep_leaves_repeated_outputs_of_a_nondecreasing_scan_to_the_caller():
    arrays = [(np.array([0.0]),), (np.array([-np.inf, -np.inf, 0.0, -np.inf]),)]
    _, actual = scan_in_stages(core.run, "logcumsumexp", np.dtype(float), arrays, 0)
    assert_array_equal(actual, [-np.inf, -np.inf, np.log(2), np.log(2)])


@pytest.mark.parametrize("run", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("logcumsumexp_grad", [-np.inf, 0, 1e30, np.inf, np.nan]),
        ("cumprod_grad", [0, 1e-30, -1, 1e30, np.nan]),
    ],
)
def test_special_values_in_one_array_propagate_to_the_others(run, name, values):
    dtype = np.dtype("f")
    x = np.array(list(itertools.product(values, repeat=3)), dtype)
    for grad in np.array([[1, 2, 4], [0, 0, 1e38], [1, 0, 0]], dtype):
        inputs = x, np.broadcast_to(grad, x.shape)
        with np.errstate(all="ignore"):
            arrays = split_inputs(inputs, x.shape, 1, [1, 2])
            actual = np.concatenate(scan_in_stages(run, name, dtype, arrays, 1), 1)
            (expected,) = run(name, dtype, (*inputs, None), (1,))
        assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "operands", "options", "error"),
    [
        ("logsumexp", (np.zeros(3), None), {"stage": "downsweep"}, ValueError),
        ("logsumexp", (np.zeros((2, 3)),), {"stage": "combine"}, ValueError),
        ("logsumexp", (np.zeros(3),), {"stage": "suffix_upsweep"}, TypeError),
        ("logsumexp", (np.zeros(3), None), {"stage": "other"}, ValueError),
        ("logsumexp", ([0.0], None), {}, TypeError),
        ("logsumexp", (np.zeros(3, "i1"), None), {}, ValueError),
        ("logsumexp", (np.zeros(3), np.zeros(2)), {}, ValueError),
        ("logsumexp", (np.zeros(()), None), {}, ValueError),
        ("logcumsumexp", (np.zeros(3), None), {"where": np.ones(3, bool)}, ValueError),
        ("logcumsumexp", (np.zeros(3), None), {"prefix": np.zeros((3, 2))}, ValueError),
        ("logaddexp", (np.zeros(3), np.zeros(3)), {"stage": "upsweep"}, TypeError),
        ("other", (np.zeros(3), None), {}, ValueError),
    ],
)
def test_operands_that_are_invalid_for_the_stage_are_rejected(kernel, operands, options, error):
    with pytest.raises(error):
        core.run(kernel, np.dtype(float), operands, (0,), **options)
