"""Helpers for tests that limit, measure or may crash their process."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux and glibc")

_CONFIGURATION_PREFIXES = (
    "NPY_LOGSPACE_NUM",
    "NPY_LOGSPACE_SIMD",
    "OMP_",
    "GOMP_",
    "KMP_",
    "PYTHON_CPU",
)


def run_python(code, *, options=(), cwd=Path(__file__).parent, **variables):
    """Run `code` in a new interpreter, with a timeout.

    The environment variables that configure the package are unset, except those in `variables`.
    """
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_CONFIGURATION_PREFIXES)
    }
    return subprocess.run(
        [sys.executable, "-X", "faulthandler", *options, "-c", code],
        cwd=cwd,
        env=environment | {"OPENBLAS_NUM_THREADS": "1"} | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )


def get_python_output(code, **options):
    """Assert that `run_python` succeeds, and return what `code` printed."""
    child = run_python(code, **options)
    assert child.returncode == 0, child.stdout[-2000:] + child.stderr
    return child.stdout.strip()


def run_in_child_process(test):
    """Run a test in a new interpreter. Its parameters must be literals."""

    @functools.wraps(test)
    def launch_test(**parameters):
        get_python_output(
            f"import sys; sys.path[:] = {sys.path!r}\n"
            f"from {test.__module__} import {test.__name__} as test\n"
            f"test.__wrapped__(**{parameters!r})",
            # glibc then unmaps each large block when it is freed, so every new one raises RSS.
            MALLOC_MMAP_THRESHOLD_="65536",
        )

    return launch_test


def read_process_status(field):
    """Return the integer `field` of /proc/self/status, in bytes if it is a size."""
    lines = Path("/proc/self/status").read_text().splitlines()
    _, value, *unit = next(line for line in lines if line.startswith(f"{field}:")).split()
    return int(value) * (1024 if unit else 1)
