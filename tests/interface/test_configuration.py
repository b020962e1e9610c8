"""The thread count, the SIMD target, and importing the package."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.call_table import parametrize_targets
from support.child_process import needs_linux, run_python

import npy_logspace as ls
from npy_logspace import _npy_logspace as core

PRINT_THREADS = "import npy_logspace as ls; print(ls.get_num_threads())"
SHOW_CONFIG = "import npy_logspace as ls; ls.show_config()"


@pytest.mark.parametrize(
    ("requested", "expected"), [(1, 1), (7, 7), (np.int8(3), 3), (10**30, 256)]
)
def test_the_thread_count_can_be_set(requested, expected, set_threads):
    set_threads(requested)
    assert ls.get_num_threads() == expected


@pytest.mark.parametrize(
    ("requested", "error"),
    [(0, ValueError), (-2, ValueError), (2.0, TypeError), ("2", TypeError), (None, TypeError)],
)
def test_invalid_thread_count_is_rejected_and_changes_nothing(requested, error, set_threads):
    set_threads(3)
    with pytest.raises(error, match=r"at least 1|integer"):
        set_threads(requested)
    assert ls.get_num_threads() == 3


@pytest.mark.parametrize(
    ("package_value", "openmp_value", "expected"),
    [("3", "5", 3), ("", " 5 ", 5), ("", "6,2", 6), ("9" * 30, "", 256)],
)
def test_npy_logspace_num_threads_overrides_omp_num_threads(package_value, openmp_value, expected):
    child = run_python(
        PRINT_THREADS, NPY_LOGSPACE_NUM_THREADS=package_value, OMP_NUM_THREADS=openmp_value
    )
    assert (child.stdout, child.stderr) == (f"{expected}\n", "")


@pytest.mark.parametrize("invalid_value", ["many", "0", "-1", "2.5", "²"])
def test_invalid_thread_variable_is_ignored_with_a_warning(invalid_value):
    child = run_python(PRINT_THREADS, NPY_LOGSPACE_NUM_THREADS=invalid_value, OMP_NUM_THREADS="5")
    assert child.stdout == "5\n"
    assert f"RuntimeWarning: NPY_LOGSPACE_NUM_THREADS={invalid_value!r}" in child.stderr


@needs_linux
def test_default_thread_count_is_the_size_of_the_cpu_affinity_mask():
    allowed_cpus = os.sched_getaffinity(0)
    assert run_python(PRINT_THREADS).stdout == f"{min(len(allowed_cpus), 256)}\n"
    set_affinity = f"import os; os.sched_setaffinity(0, [{min(allowed_cpus)}]); "
    assert run_python(set_affinity + PRINT_THREADS).stdout == "1\n"


@parametrize_targets
def test_show_config_reports_the_version_the_targets_and_the_threads(capsys, set_threads):
    set_threads(5)
    ls.show_config()
    assert capsys.readouterr().out.splitlines() == [
        f"npy_logspace {ls.__version__}",
        f"SIMD target: {core.get_target()} (available: {', '.join(core.list_targets())})",
        "threads: 5",
    ]


@pytest.mark.parametrize(("setting", "index"), [("", 0), (core.list_targets()[-1].upper(), -1)])
def test_the_best_target_is_used_unless_another_is_forced(setting, index):
    report = run_python(SHOW_CONFIG, NPY_LOGSPACE_SIMD=setting).stdout
    assert f"SIMD target: {core.list_targets()[index]} " in report


def test_an_unknown_target_fails_the_import_and_lists_the_choices():
    error = run_python(SHOW_CONFIG, NPY_LOGSPACE_SIMD="mmx").stderr.splitlines()[-1]
    assert error.startswith("ImportError: NPY_LOGSPACE_SIMD='mmx'")
    assert all(name in error for name in core.list_targets())


def test_importing_an_unbuilt_checkout_reports_the_install_command(tmp_path):
    binaries = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(ls.__file__).parent, tmp_path / "npy_logspace", ignore=binaries)
    # Without `site`, Python cannot import an installed copy of the extension instead.
    error = run_python("import npy_logspace", options=["-S"], cwd=tmp_path).stderr.splitlines()[-1]
    assert error.startswith("ImportError")
    assert "pip install ." in error


def test_importing_loads_no_optional_library():
    modules = run_python("import sys, npy_logspace; print(*sys.modules)").stdout.split()
    assert "npy_logspace" in modules
    assert not {"cupy", "dask", "pandas", "scipy", "torch", "xarray"} & {*modules}
