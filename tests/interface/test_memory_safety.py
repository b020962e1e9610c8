"""No kernel accesses memory outside its operands. Guard pages make any such access crash."""

import itertools

import numpy as np
import pytest
from support.call_table import CALLS, assert_all_close
from support.child_process import needs_linux, run_in_child_process
from support.memory_layouts import GuardedBuffer

import npy_logspace as ls
from npy_logspace import _npy_logspace as core

# Shapes smaller than a vector, with partial vectors along both axes, and with rows long enough to
# be partitioned.
SHAPES = [
    (1, 1),
    (1, 3),
    (1, 37),
    (1, 301),
    (2, 7),
    (17, 2),
    (19, 3),
    (16, 3),
    (16, 5),
    (33, 17),
    (3, 133),
    (2, 1301),
    (133, 16),
]
SHAPES += [(71, 61)]  # large enough for logmatmulexp to use BLAS


@needs_linux
@pytest.mark.parametrize("target", core.list_targets())
@run_in_child_process
def test_operands_may_start_or_end_at_a_guard_page(target):
    core.set_target(target)
    out_buffer, mask_buffer, *buffers = (GuardedBuffer() for _ in range(5))
    rng = np.random.default_rng(0)
    # A scan with both `reverse` and `exclusive` covers the scans with only one.
    calls = [c for c in CALLS.values() if c.name.count("-reverse") == c.name.count("-exclusive")]
    for call, shape in itertools.product(calls, SHAPES):
        for dtype in call.dtypes:
            if np.finfo(dtype).bits > 64 and target != core.list_targets()[-1]:
                continue  # long double uses the same scalar code on every target
            operands, options = call.make_operands(shape, dtype), {"axis": int(rng.integers(2))}
            if "where" in call.keywords and rng.random() < 0.5:
                options["where"] = np.ones(shape, bool)
            # Identifies the failing case if the process crashes.
            print(call.name, shape, dtype, options["axis"], flush=True)
            expected = call(*operands, **options)
            for placement in GuardedBuffer.PLACEMENTS:
                guarded = [
                    buffer.copy_array(x, *placement)
                    for buffer, x in zip(buffers, operands, strict=False)
                ]
                if "where" in options:
                    options["where"] = mask_buffer.copy_array(options["where"].copy(), *placement)
                if "out" in call.keywords:
                    options["out"] = out_buffer.copy_array(np.zeros_like(expected[0]), *placement)
                results = call(*guarded, **options)
                if placement == ("end", "c"):
                    assert_all_close(results, expected)


@needs_linux
@pytest.mark.parametrize("target", core.list_targets())
@run_in_child_process
def test_at_does_not_read_past_the_end_of_its_operands(target):
    core.set_target(target)
    buffers, rng = [GuardedBuffer() for _ in range(3)], np.random.default_rng(0)
    sizes = [(1, 1), (3, 127), (17, 129), (37, 4099), (4099, 37)]
    for (bin_count, update_count), dtype in itertools.product(sizes, "efdD"):
        indices, values = (
            rng.integers(bin_count, size=update_count),
            rng.normal(size=update_count).astype(dtype),
        )
        expected = np.log1p(np.bincount(indices, np.exp(values.real, dtype=float), bin_count))
        for placement in GuardedBuffer.PLACEMENTS:
            operands = np.zeros(bin_count, dtype), indices, values
            destination, *other_operands = (
                buffer.copy_array(x, *placement)
                for buffer, x in zip(buffers, operands, strict=True)
            )
            ls.logaddexp.at(destination, *other_operands)
            np.testing.assert_allclose(destination, expected, 8 * np.finfo(dtype).eps)
