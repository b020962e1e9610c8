"""The number of CPUs that this process may use."""

import ctypes
import math
import os
import posixpath
import re
import sys
from collections.abc import Iterator

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_OPENMP_RUNTIME_PATTERN = r"(?m) (/.*/lib(?:gomp|iomp5|omp)[-.][^/ ]*)$"

# The mount point and the files that hold "quota period", for cgroup v2 and for cgroup v1.
_CGROUP_V2 = "/sys/fs/cgroup", ("cpu.max",)
_CGROUP_V1 = "/sys/fs/cgroup/cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us")


def get_cpu_count() -> int:
    """Return Python's CPU count override, or else the affinity count limited by cgroup quotas."""
    override = str(sys._xoptions.get("cpu_count") or os.environ.get("PYTHON_CPU_COUNT"))
    if override.isdecimal() and int(override) > 0:
        return int(override)
    return min([_get_affinity_count(), *_read_cgroup_limits()])


def get_unbound_cpus() -> set[int]:
    """Return the CPUs of the process if OpenMP is set to bind threads, and otherwise none.

    An OpenMP runtime then narrows the main thread's affinity mask when it is loaded, and new
    threads inherit that. Its places still list the original CPUs.
    """
    if not hasattr(os, "sched_getaffinity") or os.environ.keys().isdisjoint(_BINDING_VARIABLES):
        return set()
    cpus = os.sched_getaffinity(0)
    for path in set(re.findall(_OPENMP_RUNTIME_PATTERN, _read_text("/proc/self/maps"))):
        runtime = ctypes.CDLL(path)
        for place_index in range(runtime.omp_get_num_places()):
            place_cpus = (ctypes.c_int * runtime.omp_get_place_num_procs(place_index))()
            runtime.omp_get_place_proc_ids(place_index, place_cpus)
            cpus.update(place_cpus)
    return cpus


def _get_affinity_count() -> int:
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return len(get_unbound_cpus() or os.sched_getaffinity(0))


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the CPU quota, rounded up, of the process's cgroup and of each of its ancestors."""
    for line in _read_text("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        mount_point, file_names = _CGROUP_V1 if controllers else _CGROUP_V2
        components = path.split("/")
        for depth in range(len(components)):
            directory = posixpath.join(mount_point, *components[: depth + 1])
            fields = " ".join(_read_text(f"{directory}/{name}") for name in file_names).split()
            if len(fields) == 2 and fields[0].isdecimal():  # "max" and "-1" mean no quota
                yield math.ceil(int(fields[0]) / int(fields[1]))


def _read_text(path: str) -> str:
    """Return the contents of `path`, or an empty string if it cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
