"""Helpers for calls that build Dask graphs."""


def fail_on_compute(*args, **kwargs):
    """A Dask scheduler, for checking that a call is lazy."""
    raise AssertionError("a task was computed during graph construction")
