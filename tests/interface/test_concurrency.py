"""GIL release, concurrent callers, fork, and the lifetime of the thread pool."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from support.call_table import CALLS, assert_identical, parametrize_calls
from support.child_process import needs_linux, read_process_status, run_in_child_process, run_python

import npy_logspace as ls

LARGE_SHAPE = (200_000,)
WORKLOAD_CALLS = [
    "logaddexp",
    "logsumexp",
    "logcumsumexp",
    "softmax",
    "cumprod_grad",
    "raw-logsumexp",
]


def make_workload():
    """Return a function that makes multithreaded calls and checks that they are reproducible."""
    operands = {name: CALLS[name].make_operands(LARGE_SHAPE) for name in WORKLOAD_CALLS}
    expected = {name: CALLS[name](*operands[name]) for name in WORKLOAD_CALLS}

    def check_workload():
        for name in WORKLOAD_CALLS:
            assert_identical(CALLS[name](*operands[name]), expected[name], name)

    return check_workload


@contextmanager
def repeat_in_background(action):
    """Call `action` in a loop on another thread for the duration of the block."""
    stop = threading.Event()

    def repeat_action():
        while not stop.is_set():
            action()

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(repeat_action)
        try:
            yield
        finally:
            stop.set()
        future.result()


@parametrize_calls(lambda call: call.name.partition("-")[0] not in ("at", "cumprod"))
def test_large_call_releases_the_gil(call):
    operands = call.make_operands((1,) * (call.min_ndim - 1) + LARGE_SHAPE)
    ticks = []

    def record_tick():
        ticks.append(None)
        time.sleep(1e-4)

    def count_ticks_during_call():
        initial_count = len(ticks)
        call(*operands)
        return len(ticks) - initial_count

    # With this interval, the interpreter switches threads only when the GIL is released explicitly.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with repeat_in_background(record_tick):
            assert any(count_ticks_during_call() for _ in range(500))
    finally:
        sys.setswitchinterval(interval)


@run_in_child_process
def test_eight_concurrent_callers_get_identical_results():
    check_workload = make_workload()
    ls.set_num_threads(4)
    with ThreadPoolExecutor(8) as executor:
        for future in [executor.submit(check_workload) for _ in range(40)]:
            future.result()


@run_in_child_process
def test_the_thread_count_may_change_during_a_call():
    check_workload, rng = make_workload(), np.random.default_rng(0)
    sys.setswitchinterval(1e-5)
    with repeat_in_background(lambda: ls.set_num_threads(rng.integers(1, 12))):
        for _ in range(20):
            check_workload()


@pytest.mark.needs_system_malloc
@run_in_child_process
def test_calls_succeed_on_a_thread_with_a_256_kb_stack():
    threading.stack_size(256 * 1024)
    with ThreadPoolExecutor(1) as executor:
        executor.submit(make_workload()).result()
        z = np.zeros(3000, complex)
        for gradient in (ls.logcumsumexp_grad, ls.cumprod_grad):
            assert not executor.submit(gradient, z, z).result().any()


def test_floating_point_exception_is_raised_only_in_the_calling_thread():
    invalid_input, valid_input = np.ones(LARGE_SHAPE), -np.ones(LARGE_SHAPE)

    def raise_invalid():
        with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
            ls.log1mexp(invalid_input)

    with repeat_in_background(raise_invalid), np.errstate(all="raise"):
        for _ in range(50):
            ls.log1mexp(valid_input)


def assert_passes_after_fork(check_workload):
    if (pid := os.fork()) == 0:
        signal.alarm(60)
        try:
            check_workload()
            # The child must have started its own thread pool.
            os._exit(0 if read_process_status("Threads") > 1 else 2)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 0


@needs_linux
@run_in_child_process
def test_parent_and_child_can_call_after_a_fork():
    ls.set_num_threads(3)
    check_workload = make_workload()
    assert_passes_after_fork(lambda: (check_workload(), assert_passes_after_fork(check_workload)))
    check_workload()


@needs_linux
@run_in_child_process
def test_child_forked_during_a_call_can_call():
    ls.set_num_threads(3)
    check_workload = make_workload()
    with repeat_in_background(check_workload):
        for _ in range(12):
            assert_passes_after_fork(check_workload)


@needs_linux
@run_in_child_process
def test_workers_start_only_when_needed_and_within_the_limit():
    initial_count = read_process_status("Threads")
    ls.set_num_threads(3)
    ls.logsumexp(np.ones(100))
    assert read_process_status("Threads") == initial_count
    make_workload()()
    assert initial_count < read_process_status("Threads") <= initial_count + 2


@pytest.mark.parametrize(
    "final_statement",
    [
        "run_scan()",
        "import atexit; atexit.register(run_scan)",
        (
            "Thread(target=lambda: [run_scan() for _ in iter(int, 1)], daemon=True).start(); "
            "run_scan()"
        ),
    ],
    ids=["idle-pool", "call-at-exit", "call-in-progress"],
)
def test_the_interpreter_exits_cleanly(final_statement):
    child = run_python(
        "from threading import Thread; import numpy as np, npy_logspace as ls\n"
        f"x = np.ones(10**6); run_scan = lambda: ls.logcumsumexp(x)\n{final_statement}",
        NPY_LOGSPACE_NUM_THREADS="4",
    )
    assert (child.returncode, child.stderr) == (0, "")
