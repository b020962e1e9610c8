"""NVRTC accepts every kernel, for every dtype and for the oldest and newest architectures."""

import re
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from support.cuda.nvrtc import compile_for

from npy_logspace._backends.cuda import plan
from npy_logspace._backends.cuda.source import OPTIONS, assemble_source
from npy_logspace._backends.kernels import get_kernel, get_parallel_kernel

KERNEL_FILES = (files("npy_logspace._backends.cuda") / "src" / "kernels").iterdir()
KERNELS = sorted(path.name.removesuffix(".h") for path in KERNEL_FILES if path.name.endswith(".h"))
KERNELS = [name for name in KERNELS if get_parallel_kernel(name) == name]
# These are the only instructions that may flush subnormals.
HARDWARE_FUNCTIONS = ("cvt", "ex2.approx", "lg2.approx", "rcp.approx")


def supports_dtype(kernel, code):
    try:
        get_kernel(kernel, np.dtype(code))
    except TypeError:
        return False
    return True


def make_planner(kernel, code, row_length=4096, stage="whole"):
    dtype, shape = np.dtype(code), (64, 64, row_length)
    strides = (64 * row_length * dtype.itemsize, row_length * dtype.itemsize, dtype.itemsize)
    declaration = get_kernel(kernel, dtype)
    axes = () if declaration.kind == "elementwise" else (2,)
    layout = plan.Layout(shape, axes, (strides,) * plan.ARRAY_COUNT, (0,) * plan.ARRAY_COUNT)
    return plan.Planner(kernel, declaration, dtype, layout, stage, plan.Tuning())


def assert_compiles(variant, architectures=("sm_90",)):
    source = assemble_source(variant)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda target: compile_for(target, source, OPTIONS), architectures))
    for log, ptx in results:
        flushing = set(re.findall(r"\S+\.ftz\S*", ptx))
        assert all(instruction.startswith(HARDWARE_FUNCTIONS) for instruction in flushing), flushing
        spills = re.findall(r"(\d+) bytes spill", log)
        assert spills, log
        assert variant.complex or set(spills) == {"0"}, log


@pytest.mark.parametrize(
    ("kernel", "code"),
    [
        pytest.param(
            kernel,
            code,
            marks=[pytest.mark.exhaustive] * (code != "f" and kernel != "logcumsumexp"),
        )
        for kernel in KERNELS
        for code in "fdFD"
        if supports_dtype(kernel, code)
    ],
)
def test_kernel_compiles_and_does_not_spill_if_real(kernel, code):
    architectures = ("sm_70", "sm_90") if (kernel, code) == ("logcumsumexp", "f") else ("sm_90",)
    assert_compiles(make_planner(kernel, code).plan(False, False).variant, architectures)


@pytest.mark.parametrize("kernel", ["softmax", "logcumsumexp", "logcumsumexp_grad", "cumprod_grad"])
def test_variant_for_short_exclusive_rows_compiles(kernel):
    variant = make_planner(kernel, "f", row_length=3).plan(False, kernel != "softmax").variant
    assert variant.has_short_rows
    assert_compiles(variant)


@pytest.mark.parametrize("stage", plan.STAGES[1:])
def test_each_stage_compiles(stage):
    assert_compiles(make_planner("logcumsumexp_grad", "f", stage=stage).plan(False, False).variant)


@pytest.mark.parametrize("code", "fd")
def test_product_driver_compiles(code):
    assert_compiles(make_planner("logdotexp", code).plan_product().variant)


@pytest.mark.parametrize("kernel", ["logsumexp", "logaddexp"])
def test_variant_for_narrow_floats_compiles(kernel):
    variant = make_planner(kernel, "e").plan(False, False).variant
    assert_compiles(variant._replace(has_narrow_storage=True), ("sm_70", "sm_90"))


@pytest.mark.parametrize("kernel", ["softmax", "logcumsumexp_grad"])
def test_driver_for_groups_compiles(kernel):
    assert_compiles(make_planner(kernel, "f").plan_segments(4096, False).variant)
