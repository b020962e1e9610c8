"""Large inputs are not copied, nothing leaks, and allocation failures are recoverable."""

import gc
import itertools
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support.call_table import CALLS, assert_identical
from support.child_process import needs_linux, read_process_status, run_in_child_process

import npy_logspace as ls

pytestmark = [needs_linux, pytest.mark.needs_system_malloc]

SIZE = 1 << 21


def measure_extra_bytes(action):
    """Return the peak increase in RSS during `action`, less the size of the arrays it returns."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak RSS, VmHWM
    initial_rss = read_process_status("VmRSS")
    results = action()
    return read_process_status("VmHWM") - initial_rss - sum(y.nbytes for y in results)


def assert_low_memory_overhead(actions, input_bytes):
    """Assert that each action's extra memory is below 10% of `input_bytes`."""
    overheads = {}
    for name, action in actions:
        # Code and stack pages become resident on first use, so a high measurement is repeated.
        if measure_extra_bytes(action) >= input_bytes / 10:
            overheads[name] = round(measure_extra_bytes(action) / input_bytes, 2)
    assert max(overheads.values(), default=0) < 0.1, overheads


def has_no_copy_guarantee(call):
    # The 10% limit does not apply to `at`, `outer`, `reduceat` and matrix products, whose results
    # have other sizes. The recurrence's gradient has a limit and a test of its own.
    return call.name.partition("-")[0] not in (
        "at",
        "outer",
        "reduceat",
        "matrix",
        "recurrence_grad",
    )


@pytest.mark.parametrize("shape", [(SIZE,), (1024, 2048)], ids=str)
@run_in_child_process
def test_extra_memory_of_the_recurrence_gradient_is_under_a_fifth_of_one_operand(shape):
    ls.set_num_threads(2)
    x = np.full(shape, -1, np.float32)
    extra_bytes = [
        measure_extra_bytes(lambda: ls.log_linear_recurrence_grad(x, x, x, -1)) for _ in range(2)
    ]
    assert min(extra_bytes) < x.nbytes / 5


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((SIZE,), 0, "f4"),
        ((SIZE // 4, 4), 0, "f8"),
        ((1024, 2048), 1, "f4"),
        ((130, 16384), 0, "f4"),
    ],
    ids=str,
)
@run_in_child_process
def test_extra_memory_is_under_a_tenth_of_the_input(shape, axis, dtype):
    ls.set_num_threads(2)
    operands = CALLS["logsumexp_grad-b"].make_operands(shape, dtype)
    out = np.ones_like(operands[0])

    def call_in_place(call, others):
        out[...] = operands[0]
        call(out, *others, axis=axis, out=out)
        return ()

    def generate_actions():
        for call in filter(has_no_copy_guarantee, CALLS.values()):
            if call.min_ndim <= len(shape):
                call_operands = operands[: len(call.operand_ranges)]
                yield call.name, partial(call, *call_operands, axis=axis)
                if "out" in call.keywords and call.kind in ("elementwise", "normalization", "scan"):
                    yield f"{call.name} in place", partial(call_in_place, call, call_operands[1:])

    with np.errstate(all="ignore"):
        assert_low_memory_overhead(generate_actions(), out.nbytes)


@run_in_child_process
def test_views_weights_and_masks_are_not_expanded():
    ls.set_num_threads(2)
    a = np.ones((128, 128, 256), np.float32)
    row, broadcast_row = a[0, 0], np.broadcast_to(a[0, 0], a.shape)
    matrix = a.reshape(2048, 2048)
    actions = {
        "weights": lambda: [ls.logsumexp(a, (0, 2), row)],
        "scalar weight": lambda: [ls.logsumexp(a, b=0.5)],
        "integer weights": lambda: [ls.logsumexp(a, b=np.ones(256, np.int8))],
        "broadcast weights": lambda: [ls.logsumexp(a, b=broadcast_row)],
        "broadcast weights that need a cast": lambda: [
            ls.logsumexp(a, b=np.broadcast_to(np.int8(2), a.shape))
        ],
        "broadcast terms": lambda: [ls.logsumexp(broadcast_row)],
        "mask": lambda: [ls.logmeanexp(a, (0, 2), where=row > 0)],
        "transposed": lambda: [ls.logsumexp(a.transpose(1, 2, 0), (0, 2))],
        "reversed": lambda: [ls.logcumsumexp(a[::-1, :, ::-1], 1)],
        "scalar grad": lambda: [ls.cumprod_grad(a, 1.0, 0, exclusive=True)],
        "matrix-vector": lambda: [ls.logmatmulexp(matrix.T, matrix[0])],
        "vector-matrix": lambda: [ls.logmatmulexp(matrix[0], matrix.T)],
    }
    assert_low_memory_overhead(actions.items(), a.nbytes)


@run_in_child_process
def test_matrix_product_does_not_materialize_all_terms():
    for standard_deviation in (1, 3000):
        a = np.random.default_rng(0).normal(0, standard_deviation, (300, 300))
        assert measure_extra_bytes(lambda a=a: [ls.logmatmulexp(a, a)]) < 30 * a.nbytes


@contextmanager
def limit_address_space():
    import resource  # Windows has no such module

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (read_process_status("VmSize") + (64 << 10), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@run_in_child_process
def test_a_failed_scratch_allocation_is_a_memory_error():
    x = np.ones(2 * SIZE)
    out = np.empty_like(x)
    for name in ("logcumsumexp_grad", "cumprod_grad", "raw-logcumsumexp_grad", "raw-cumprod_grad"):
        with pytest.raises(MemoryError), limit_address_space():
            CALLS[name](x, x, out=out)
    assert ls.cumprod_grad(x, x, out=out)[0] == x.size


@run_in_child_process
def test_caller_runs_all_tasks_if_no_thread_can_start():
    x = CALLS["logaddexp"].make_operands((200_000,))[0]
    out, thread_count = np.empty_like(x), read_process_status("Threads")
    ls.set_num_threads(1)
    expected = ls.logaddexp(x, 1.0), ls.logsumexp(x)
    ls.set_num_threads(4)
    with limit_address_space():  # thread stacks cannot be allocated
        results = ls.logaddexp(x, 1.0, out=out), ls.logsumexp(x)
    assert read_process_status("Threads") == thread_count
    assert_identical(results, expected)
    ls.logsumexp(x)
    assert read_process_status("Threads") > thread_count


def assert_leaks_no_references(call):
    operands = call.make_operands((3, 5))
    out, where = np.empty_like(call(*operands)[0]), np.ones((3, 5), bool)
    options = {k: v for k, v in {"out": out, "where": where}.items() if k in call.keywords}
    infinite = [np.full((3, 5), sign * np.inf) for sign in (-1, 1, 1)[: len(operands)]]

    def measure_reference_counts(repeat_count):
        for _ in range(repeat_count):
            call(*operands)
            call(*operands, **options)
            with suppress(FloatingPointError), np.errstate(all="raise"):
                call(*infinite)
        gc.collect()  # which also empties the free lists
        watched = (*operands, *infinite, out, where, out.dtype)
        return [sys.getrefcount(x) for x in watched], sys.getallocatedblocks()

    # The interpreter's caches grow in the first rounds, but a leak would grow in every round.
    rounds = itertools.pairwise(measure_reference_counts(100) for _ in range(30))
    assert any(new[0] == old[0] and new[1] - old[1] < 50 for old, new in rounds), call.name


@run_in_child_process
def test_successful_and_failing_calls_leak_no_references():
    for call in CALLS.values():
        assert_leaks_no_references(call)


@run_in_child_process
def test_repeated_calls_leak_no_memory():
    small, long = np.ones(3), np.ones(20_000)

    def measure_rss(repeat_count):
        for _ in range(repeat_count):
            ls.logcumsumexp(long), ls.softmax(long), ls.cumprod_grad(long, long)
            for _ in range(400):
                ls.logaddexp(small, small), ls.gufuncs.logsumexp(small)
            for _ in range(20):
                ls.logsumexp(small)
        return read_process_status("VmRSS")

    initial_rss = measure_rss(50)
    assert measure_rss(1250) - initial_rss < 256 << 10
