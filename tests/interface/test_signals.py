"""Ctrl-C stops a long kernel call, and workers leave fault signals to faulthandler."""

import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.child_process import needs_linux, run_in_child_process

import npy_logspace as ls

pytestmark = needs_linux


def make_repeated(shape):
    """Return a writable array of `shape` whose elements share one address."""
    return np.lib.stride_tricks.as_strided(np.zeros(1), shape, (0,) * len(shape))


# Each call would take minutes.
LONG_CALLS = {
    "one row": lambda: ls.logsumexp(make_repeated((1 << 38,))),
    "many rows": lambda: ls.logsumexp(make_repeated((1 << 19, 1 << 19)), 1),
    "columns": lambda: ls.logaddexp.reduce(np.broadcast_to(np.zeros(99), (1 << 31, 99))),
    "weights": lambda: ls.logsumexp(np.zeros((1 << 19, 1)), b=np.ones(1 << 19)),
    "masked": lambda: ls.logmeanexp(
        make_repeated((1 << 19, 1 << 19)), where=np.ones(1 << 19, bool)
    ),
    "cumprod": lambda: ls.cumprod(make_repeated((1 << 36,)), out=make_repeated((1 << 36,))),
    "groups": lambda: ls.logsumexp(
        make_repeated((1 << 19, 1 << 19)), 0, groups=np.zeros(1 << 19, int)
    ),
    "longdouble": lambda: ls.logsumexp(np.broadcast_to(np.longdouble(0), (1 << 36,))),
}


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize("name", LONG_CALLS)
@run_in_child_process
def test_keyboard_interrupt_stops_a_long_call_and_leaves_the_pool_usable(name, thread_count):
    ls.set_num_threads(thread_count)
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, 0.1)
    start = time.thread_time()
    with pytest.raises(KeyboardInterrupt):
        LONG_CALLS[name]()
    assert time.thread_time() - start < 1.1
    assert_allclose(ls.logcumsumexp(np.zeros(10**6)), np.log(np.arange(1, 10**6 + 1)))


@run_in_child_process
def test_workers_block_asynchronous_signals_but_not_faults():
    ls.set_num_threads(3)
    ls.logsumexp(np.zeros(10**7))
    tasks = {int(path.name) for path in Path("/proc/self/task").iterdir()}
    workers = tasks - {threading.get_native_id()}
    assert len(workers) == 2
    for worker in workers:
        status = Path(f"/proc/self/task/{worker}/status").read_text()
        mask = int(status.split("SigBlk:")[1].split()[0], 16)
        blocked = {number for number in signal.Signals if mask >> number - 1 & 1}
        assert signal.SIGINT in blocked
        assert not blocked & {signal.SIGBUS, signal.SIGSEGV}
