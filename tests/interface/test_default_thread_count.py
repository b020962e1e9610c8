"""The default thread count follows the process's CPU limits, and importing has no side effect."""

import pytest
from support.child_process import get_python_output, needs_linux

PRINT_THREAD_COUNT = "import npy_logspace as ls; print(ls.get_num_threads())"

# Replaces the files under /proc and /sys, and reports 16 CPUs.
MOCK_SYSTEM = """
import builtins, io, os, numpy
real_open = builtins.open
def open_mock(path, *args, **kwargs):
    if not str(path).startswith(("/proc/", "/sys/")):
        return real_open(path, *args, **kwargs)
    if os.path.normpath(path) not in files:
        raise FileNotFoundError(path)
    return io.StringIO(files[os.path.normpath(path)])
builtins.open, os.sched_getaffinity = open_mock, lambda pid: set(range(16))
"""
V2_MEMBERSHIP = {"/proc/self/cgroup": "0::/pod/job\n"}
V1_MEMBERSHIP = {"/proc/self/cgroup": "3:cpuset:/other\n2:cpu,cpuacct:/docker/id\n0::/\n"}


def make_v1_files(directory, quota):
    prefix = f"/sys/fs/cgroup/cpu{directory}/cpu.cfs"
    return V1_MEMBERSHIP | {f"{prefix}_quota_us": f"{quota}\n", f"{prefix}_period_us": "100000\n"}


@needs_linux
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        (V2_MEMBERSHIP | {"/sys/fs/cgroup/pod/job/cpu.max": "max 100000\n"}, 16),
        (V2_MEMBERSHIP | {"/sys/fs/cgroup/pod/job/cpu.max": "250000 100000\n"}, 3),
        (V2_MEMBERSHIP | {"/sys/fs/cgroup/cpu.max": "1000 100000\n"}, 1),
        (V2_MEMBERSHIP | {"/sys/fs/cgroup/cpu.max": "6400000 100000\n"}, 16),
        (
            V2_MEMBERSHIP
            | {"/sys/fs/cgroup/pod/job/cpu.max": "800000 100000\n"}
            | {"/sys/fs/cgroup/pod/cpu.max": "100000 50000\n"},
            2,
        ),
        (make_v1_files("/docker/id", 400_000), 4),
        (make_v1_files("", 500_000), 5),
        (make_v1_files("/other", 100_000), 16),
        (make_v1_files("/docker/id", -1), 16),
    ],
)
def test_cgroup_quota_limits_thread_count(files, expected):
    assert get_python_output(f"files = {files!r}\n{MOCK_SYSTEM}\n{PRINT_THREAD_COUNT}") == str(
        expected
    )


def test_python_cpu_count_overrides_cpu_count_but_not_thread_variables():
    assert get_python_output(PRINT_THREAD_COUNT, PYTHON_CPU_COUNT="1") == "1"
    assert (
        get_python_output(PRINT_THREAD_COUNT, options=["-X", "cpu_count=5"], PYTHON_CPU_COUNT="1")
        == "5"
    )
    assert get_python_output(PRINT_THREAD_COUNT, PYTHON_CPU_COUNT="1", OMP_NUM_THREADS="3") == "3"
    expected = get_python_output(PRINT_THREAD_COUNT)
    assert get_python_output(PRINT_THREAD_COUNT, PYTHON_CPU_COUNT="default") == expected


@needs_linux
@pytest.mark.parametrize("variables", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_openmp_binding_does_not_reduce_thread_count(variables):
    pytest.importorskip("torch")
    expected = get_python_output(PRINT_THREAD_COUNT)
    assert get_python_output(f"import torch; {PRINT_THREAD_COUNT}", **variables) == expected


@needs_linux
def test_workers_may_run_on_every_cpu_under_openmp_binding():
    pytest.importorskip("torch")
    code = """
import os
cpus = os.sched_getaffinity(0)
import numpy, torch, npy_logspace as ls
ls.set_num_threads(2)
threads = set(os.listdir("/proc/self/task"))
ls.logsumexp(numpy.zeros(10**7))
(worker,) = set(os.listdir("/proc/self/task")) - threads
print(os.sched_getaffinity(int(worker)) == cpus)"""
    assert get_python_output(code, OMP_PROC_BIND="true") == "True"


@needs_linux
def test_affinity_limits_thread_count_under_openmp_binding():
    pytest.importorskip("torch")
    restrict = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code = f"{restrict}; import torch; {PRINT_THREAD_COUNT}"
    assert get_python_output(code, OMP_PROC_BIND="true") == "1"


@pytest.mark.parametrize("variables", [{}, {"KMP_DUPLICATE_LIB_OK": "FALSE"}])
def test_import_does_not_modify_environment(variables):
    code = "import os; before = dict(os.environ); import npy_logspace; print(os.environ == before)"
    assert get_python_output(code, **variables) == "True"
