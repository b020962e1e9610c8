"""Measures the memory that a call allocates through Python and NumPy."""

import tracemalloc


def trace_allocations(call):
    """Return the result of `call`, the bytes that are still allocated after it, and their peak."""
    tracemalloc.start()
    try:
        return call(), *tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def measure_peak_bytes(call):
    return trace_allocations(call)[2]


def measure_extra_bytes(call):
    """Return the result, and the peak memory beyond that of the result."""
    result, current_bytes, peak_bytes = trace_allocations(call)
    return result, peak_bytes - current_bytes
