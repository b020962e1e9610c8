"""On a machine with an NVIDIA GPU: build, test, run compute-sanitizer, and time the kernels.

It installs nothing. It needs meson, ninja, CuPy, pytest with xdist, Hypothesis, mpmath and PyTorch,
and for the benchmark JAX.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD_DIRECTORY = ROOT / "build" / "gpu"
SITE_DIRECTORY = BUILD_DIRECTORY / "site"

# pytest-benchmark, if it is installed, warns under xdist, and warnings are errors.
PYTEST = [sys.executable, "-P", "-m", "pytest", "-q", "--tb=short", "-p", "no:benchmark"]
DEVICE_TESTS = [f"tests/cuda/test_cuda_{name}.py" for name in ("tiles", "replay", "streams")]
SANITIZED_TESTS = [*PYTEST, DEVICE_TESTS[0], "-k", "bounds_hold"]
SANITIZER = ["compute-sanitizer", "--error-exitcode=1", "--tool"]

STEPS: dict[str, list[str]] = {
    "test": [
        *PYTEST,
        "-n",
        "auto",
        "tests/conformance",
        *DEVICE_TESTS,
        "-k",
        "cuda",
        "-m",
        "not huge",
    ],
    "memcheck": [*SANITIZER, "memcheck", *SANITIZED_TESTS],
    "racecheck": [*SANITIZER, "racecheck", *SANITIZED_TESTS],
    "benchmark": [sys.executable, "-P", "tools/benchmark/gpu.py"],
}


def build_package() -> None:
    BUILD_DIRECTORY.mkdir(parents=True, exist_ok=True)
    native_file = BUILD_DIRECTORY / "native.ini"
    native_file.write_text(f"[binaries]\npython = '{sys.executable}'\n")
    directories = [f"-Dpython.{name}={SITE_DIRECTORY}" for name in ("platlibdir", "purelibdir")]
    objects = BUILD_DIRECTORY / "objects"
    setup = ["meson", "setup", "--reconfigure", f"--native-file={native_file}", *directories]
    for command in ([*setup, objects, ROOT], ["meson", "install", "--quiet", "-C", objects]):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def run_step(step: str, arguments: list[str]) -> bool:
    """Return whether the step passed."""
    search_path = [str(SITE_DIRECTORY), os.environ.get("PYTHONPATH")]
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        "MESONPY_EDITABLE_SKIP": str(ROOT / "build" / "editable"),
        "NPY_LOGSPACE_TEST_DEVICE": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # the benchmark has its own pool
    }
    print(f"== {step}", flush=True)
    return subprocess.call([*STEPS[step], *arguments], cwd=ROOT, env=os.environ | variables) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to each step.")
    parser.add_argument(
        "--steps", nargs="*", choices=STEPS, default=list(STEPS), help="default: all"
    )
    options, arguments = parser.parse_known_args()
    build_package()
    if failed_steps := [step for step in options.steps if not run_step(step, arguments)]:
        sys.exit(f"failed: {', '.join(failed_steps)}")


if __name__ == "__main__":
    main()
