"""The caller's rounding and flush-to-zero modes do not affect results, and are preserved."""

import ctypes
import platform
from contextlib import contextmanager

import numpy as np
import pytest
from support.call_table import assert_identical, parametrize_calls, parametrize_targets
from support.child_process import needs_linux, run_python

import npy_logspace as ls

# For each architecture: the index of the 32-bit word of fenv_t that holds MXCSR or FPCR, and the
# bits of each mode in it.
CONTROL_REGISTERS = {
    "x86_64": (7, {"flush": 0x8040, "down": 0x2000, "up": 0x4000, "towards-zero": 0x6000}),
    "aarch64": (0, {"flush": 1 << 24, "down": 2 << 22, "up": 1 << 22, "towards-zero": 3 << 22}),
}
WORD_INDEX, MODES = CONTROL_REGISTERS.get(platform.machine(), (0, {}))

pytestmark = [needs_linux, pytest.mark.skipif(not MODES, reason="fenv_t is unknown here")]


def get_fp_environment():
    words = (ctypes.c_uint32 * 16)()
    ctypes.CDLL(None).fegetenv(words)
    return words


@contextmanager
def enable_fp_mode(name):
    original, modified = get_fp_environment(), get_fp_environment()
    modified[WORD_INDEX] |= MODES[name]
    ctypes.CDLL(None).fesetenv(modified)
    try:
        yield
        is_still_enabled = get_fp_environment()[WORD_INDEX] & MODES[name] == MODES[name]
    finally:
        ctypes.CDLL(None).fesetenv(original)
    assert is_still_enabled


# NumPy computes the forward cumprod and part of a matrix product, in the caller's modes.
@parametrize_calls(
    lambda call: call.name.partition("-")[0] != "cumprod" and call.name != "matrix-matrix"
)
def test_results_are_identical_in_every_mode(call):
    for shape, dtype in [((3, 5), np.float16), ((3, 5), np.float64), ((2, 70_000), np.float32)]:
        operands = call.make_operands(shape, dtype)
        expected = call(*operands)
        for mode in MODES:
            with enable_fp_mode(mode):
                results = call(*operands)
            assert_identical(results, expected, (mode, shape, dtype))


@parametrize_targets
@pytest.mark.parametrize("row_count", [1, 100_000])
def test_subnormal_gradients_are_preserved_under_flush_to_zero(row_count):
    x = np.tile([1e-310, 2.0], (row_count, 1))
    with enable_fp_mode("flush"):
        gradient = ls.cumprod_grad(x, [0.0, 1.0], 1)
    assert np.array_equal(gradient, x[:, ::-1])


def test_importing_and_calling_do_not_enable_flush_to_zero():
    code = "import npy_logspace as ls; ls.logsumexp([0.0] * 10**5); print(float('1e-310') * 2)"
    assert run_python(code).stdout == "2e-310\n"
