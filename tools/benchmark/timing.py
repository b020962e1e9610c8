"""Timing functions, used alike for npy_logspace and the baselines."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from timeit import timeit

import npy_logspace as ls

from .cases import Call

MIN_BATCH_SECONDS = 5e-4  # long enough that the timer's overhead is negligible
# A measurement ends when it reaches any of these pairs of batch count and total seconds. Slow calls
# have less variance, so they need fewer batches.
STOPPING_CRITERIA = [(7, 0.03), (3, 0.2), (1, 1.0)]


def measure_seconds_per_call(call: Call) -> float:
    """Return the lower quartile of consecutive batches, which is robust as noise only adds time."""
    wait_until_idle()
    call_count = 1
    while (elapsed := timeit(call, number=call_count)) < MIN_BATCH_SECONDS:
        call_count *= 2
    batch_times = [elapsed]
    while not any(
        len(batch_times) >= batch_count and sum(batch_times) >= min_seconds
        for batch_count, min_seconds in STOPPING_CRITERIA
    ):
        batch_times.append(timeit(call, number=call_count))
    return sorted(batch_times)[len(batch_times) // 4] / call_count


def wait_until_idle() -> None:
    """Wait until the worker threads of the previously timed library stop spinning."""
    poll_interval = 0.01  # other threads' CPU time is updated once per scheduler tick
    for _ in range(50):
        start_cpu_time = time.process_time()
        time.sleep(poll_interval)
        if time.process_time() - start_cpu_time < poll_interval / 5:
            return


@contextmanager
def use_one_thread() -> Iterator[None]:
    thread_count = ls.get_num_threads()
    ls.set_num_threads(1)
    try:
        yield
    finally:
        ls.set_num_threads(thread_count)
