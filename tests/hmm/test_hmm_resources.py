"""Memory use and safety, the GIL and signals in the hidden Markov model functions."""

import signal
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.child_process import needs_linux, read_process_status, run_in_child_process
from support.memory_layouts import GuardedBuffer
from support.reference_hmm import make_batch, run_all

import npy_logspace as ls

pytestmark = needs_linux


def repeat_zero(*shape):
    return np.broadcast_to(0.0, shape)


def measure_peak_memory(call):
    """Return the bytes by which `call` raises the resident set."""
    Path("/proc/self/clear_refs").write_text("5")
    before = read_process_status("VmRSS")
    call()
    return read_process_status("VmHWM") - before


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_no_byte_outside_an_input_is_read(api, rng, dtype):
    buffers = [GuardedBuffer(16) for _ in range(4)]
    for state_count in 1, 2, 3, 4, 5, 9, 17:
        batch = make_batch(rng, 4, 3, state_count).astype(dtype)
        expected = run_all(api, batch)
        for placement in GuardedBuffer.PLACEMENTS:
            arrays = [b.copy_array(x, *placement) for b, x in zip(buffers, batch, strict=True)]
            for name, actual in run_all(api, arrays).items():
                assert_array_equal(actual, expected[name], name)


@pytest.mark.needs_system_malloc
@run_in_child_process
def test_memory_is_bounded_by_the_outputs():
    emission, output_bytes = np.zeros((200_000, 16), order="F"), 200_000 * 16 * 8
    dense, left_to_right = np.zeros((16, 16)), np.where(np.tri(16).T, 0, -np.inf)
    emission[:, 0] = -1000
    for transition, history_bytes in (dense, 0), (left_to_right, 3 * output_bytes):
        expanded = np.broadcast_to(transition.astype(np.float32), (199_999, 16, 16))
        for function, matrices, limit in [
            (ls.hmm_log_likelihood, transition, 0),
            (ls.hmm_log_likelihood, expanded, 0),
            (ls.hmm_forward, transition, output_bytes),
            (ls.hmm_forward_backward, transition, output_bytes + history_bytes),
            (ls.hmm_viterbi, transition, output_bytes * 17 / 16),
        ]:
            assert measure_peak_memory(partial(function, emission, matrices)) < limit + 5e6


@pytest.mark.needs_system_malloc
@run_in_child_process
def test_allocation_failure_raises_memory_error():
    import resource

    ls.set_num_threads(1)
    limit = read_process_status("VmSize") + 2**27
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    unreachable = np.tile([0, -1e4], (2, 1))
    for function, emission, transition in [
        (ls.hmm_log_likelihood, repeat_zero(2, 10**5), repeat_zero(10**5, 10**5)),
        (ls.hmm_log_likelihood, repeat_zero(2, 2**29), repeat_zero(2**29, 2**29)),
        (ls.hmm_viterbi, repeat_zero(10**6, 100), repeat_zero(100, 100)),
        (ls.hmm_forward_backward, repeat_zero(4 * 10**6, 2), unreachable),
    ]:
        with pytest.raises(MemoryError, match=r"^$"):  # NumPy's own error has a message
            function(emission, transition)
    assert_allclose(ls.hmm_log_likelihood(repeat_zero(3, 2), repeat_zero(2, 2)), np.log(8))


@pytest.mark.parametrize("thread_count", [1, 3])
@run_in_child_process
def test_keyboard_interrupt_stops_a_long_call(thread_count):
    ls.set_num_threads(thread_count)
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    # Each call would take a minute or more.
    for function, emission, transition in [
        (ls.hmm_log_likelihood, repeat_zero(3, 10**11, 2), repeat_zero(2, 2)),
        (ls.hmm_log_likelihood, repeat_zero(10**11, 2), [[0, -1e4]] * 2),
        (ls.hmm_forward_backward, repeat_zero(3, 10**5, 1000), repeat_zero(1000, 1000)),
        (ls.hmm_viterbi, repeat_zero(10**6, 1, 10**4), repeat_zero(10**4, 10**4)),
    ]:
        signal.setitimer(signal.ITIMER_PROF, 0.05)
        start = time.thread_time()
        with pytest.raises(KeyboardInterrupt):
            function(emission, transition)
        assert time.thread_time() - start < 1.05
    assert_allclose(ls.hmm_log_likelihood(repeat_zero(999, 9, 2), repeat_zero(2, 2)), np.log(512))


@run_in_child_process
def test_other_threads_run_during_a_call():
    # The call lasts for hours, so the main thread can only finish if the GIL is released.
    arguments = repeat_zero(10**12, 2), repeat_zero(2, 2)
    thread = threading.Thread(target=ls.hmm_log_likelihood, args=arguments, daemon=True)
    thread.start()
    while time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) < 0.1:
        time.sleep(0.01)
    assert thread.is_alive()
