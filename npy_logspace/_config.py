"""The thread count and the SIMD target."""

import operator
import os
import threading
import warnings

from . import _npy_logspace as _core
from ._adapters.torch_data_loader import call_in_data_loader_workers
from ._cpu_count import get_cpu_count, get_unbound_cpus

__all__ = ["__version__", "get_num_threads", "set_num_threads", "show_config"]

__version__ = _core.VERSION

_is_thread_count_explicit = False


def set_num_threads(n: int) -> None:
    """Set the maximum number of threads that one call may use, for the whole process.

    Results are bitwise identical for any number.

    Parameters
    ----------
    n : int
        At least 1. More than 256 counts as 256.

    Examples
    --------
    >>> before = ls.get_num_threads()
    >>> ls.set_num_threads(3)
    >>> ls.get_num_threads()
    3
    >>> ls.set_num_threads(before)
    """
    global _is_thread_count_explicit
    if operator.index(n) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {n}")
    _core.set_num_threads(min(n, _core.MAX_THREADS))
    _is_thread_count_explicit = True


def get_num_threads() -> int:
    """Return the maximum number of threads that one call may use.

    It starts as ``NPY_LOGSPACE_NUM_THREADS``, else ``OMP_NUM_THREADS``, else
    the number of CPUs that this process may use. In a PyTorch DataLoader worker
    it is 1, unless ``NPY_LOGSPACE_NUM_THREADS`` or `set_num_threads` has set it.

    Examples
    --------
    >>> ls.get_num_threads() >= 1
    True
    """
    return _core.get_num_threads()


def show_config() -> None:
    """Print the version, the SIMD target in use and those available, and the threads.

    Examples
    --------
    >>> ls.show_config()  # doctest: +ELLIPSIS
    npy_logspace ...
    SIMD target: ... (available: ...)
    threads: ...
    """
    print(f"npy_logspace {__version__}")
    print(f"SIMD target: {_core.get_target()} (available: {', '.join(_core.list_targets())})")
    print(f"threads: {get_num_threads()}")


def _read_thread_count(variable: str) -> int | None:
    # OpenMP allows a list, with a count for each level of nesting.
    setting = os.environ.get(variable, "").split(",")[0].strip()
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    if setting:
        warnings.warn(
            f"{variable}={setting!r} is not a positive integer, so npy_logspace ignores it",
            RuntimeWarning,
            stacklevel=2,
        )
    return None


def _set_default_thread_count(count: int = 1) -> None:
    if not _is_thread_count_explicit:
        _core.set_num_threads(min(count, _core.MAX_THREADS))


def _force_target(name: str) -> None:
    available = _core.list_targets()
    if name.lower() not in available:
        raise ImportError(
            f"NPY_LOGSPACE_SIMD={name!r} is not a target that this processor can run; "
            f"choose from {', '.join(available)}"
        )
    _core.set_target(name.lower())


_core.enable_signal_checks(threading.main_thread().ident or 0)
if _thread_count := _read_thread_count("NPY_LOGSPACE_NUM_THREADS"):
    set_num_threads(_thread_count)
else:
    _set_default_thread_count(_read_thread_count("OMP_NUM_THREADS") or get_cpu_count())
    call_in_data_loader_workers(_set_default_thread_count)
for _cpu_index in get_unbound_cpus():
    _core.add_worker_cpu(_cpu_index)
if _forced := os.environ.get("NPY_LOGSPACE_SIMD", "").strip():
    _force_target(_forced)
