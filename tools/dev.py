"""Set up .venv with what a command needs, build the package in it, and run the command."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import time
import tomllib
import venv
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
EDITABLE = ROOT / "build" / "editable"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))

BUILD_CPU_MINUTES = 5  # of a clean build with GCC 12 on AMD Zen 3
PROGRESS_LINE_COUNT = 20

CPU_TESTS = ["tests/conformance", "tests/interface", "-k", "not cuda"]
THREAD_TESTS = [
    "tests/conformance/test_reproducibility.py",
    "tests/interface/test_concurrency.py",
    # ThreadSanitizer does not support fork, and its own thread changes the process's thread count.
    *("-k", "not cuda and not fork and not workers_start"),
]

COMMANDS: dict[str, Callable[[list[str]], None]] = {}


def register_command(function: Callable[[list[str]], None]) -> Callable[[list[str]], None]:
    COMMANDS[function.__name__.removeprefix("run_")] = function
    return function


def make_environment(variables: dict[str, str]) -> dict[str, str]:
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | variables


def run_program(program: str, *arguments: str | Path, **variables: str) -> None:
    print("+", program, shlex.join(map(str, arguments))[:150], flush=True)
    environment = make_environment(variables)
    if status := subprocess.call([BIN / program, *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install_packages(*arguments: str | Path, **variables: str) -> None:
    run_program("python", "-m", "pip", "install", "--quiet", *arguments, **variables)


def report_progress(lines: Iterable[str]) -> list[str]:
    """Print a summary of Ninja's status lines as they arrive, and return the other lines."""
    start_time, printed_count, other_lines = time.monotonic(), 0, []
    for line in lines:
        if not (status := re.match(r" *\[(\d+)/(\d+)\] ", line)):
            other_lines.append(line)
            continue
        step, step_count = map(int, status.groups())
        if (due_count := PROGRESS_LINE_COUNT * step // step_count) > printed_count:
            printed_count, seconds = due_count, time.monotonic() - start_time
            print(f"  build step {step} of {step_count}, after {seconds:.0f} s", flush=True)
    return other_lines


def build_package(directory: Path, *arguments: str | Path, **variables: str) -> None:
    """Build in `directory` and install, printing the build's own output only if it fails."""
    print(
        f"+ building in {directory.relative_to(ROOT)}; the first build takes about "
        f"{BUILD_CPU_MINUTES} minutes divided by the number of cores",
        flush=True,
    )
    has_stable_abi = not sysconfig.get_config_var("Py_GIL_DISABLED")
    command = [
        *(BIN / "python", "-m", "pip", "install", "--verbose", "--no-build-isolation", "--no-deps"),
        f"-Cbuild-dir={directory}",
        "-Csetup-args=-Dwerror=true",
        f"-Csetup-args=-Dpython.allow_limited_api={str(has_stable_abi).lower()}",
        *arguments,
    ]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=make_environment(variables | {"NINJA_STATUS": "[%f/%t] "}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        output = report_progress(process.stdout)
    if process.returncode:
        sys.exit("".join(output))


def prepare_environment(*extras: str) -> None:
    """Install `extras` and an editable build, which rebuilds changed sources on import."""
    if not VENV.exists():
        venv.create(VENV, with_pip=True)
    optional = PROJECT["project"]["optional-dependencies"]
    requirements = [requirement for extra in extras for requirement in optional[extra]]
    install_packages("ninja", *PROJECT["build-system"]["requires"], *requirements)
    build_package(EDITABLE, "--editable", ".")


def build_variant(name: str, *options: str, **variables: str) -> dict[str, str]:
    """Build in build/`name`, and return the environment variables that make Python import it."""
    prepare_environment("test")
    directory = ROOT / "build" / name
    setup = [f"-Csetup-args={option}" for option in options]
    build_package(
        directory / "objects", *setup, "--upgrade", "--target", directory / "site", ".", **variables
    )
    return {"PYTHONPATH": str(directory / "site"), "MESONPY_EDITABLE_SKIP": str(EDITABLE)}


def run_sanitized_tests(name: str, library: str, tests: list[str], **settings: str) -> None:
    variables = build_variant(
        library, f"-Db_sanitize={name}", "-Doptimization=1", "-Ddebug=true", CC="gcc"
    )
    runtime = subprocess.check_output(["gcc", f"-print-file-name=lib{library}.so"], text=True)
    selection = ["-m", "not huge and not exhaustive and not needs_system_malloc"]
    run_program(
        "pytest",
        "-q",
        "-n",
        "auto",
        *selection,
        *tests,
        LD_PRELOAD=runtime.strip(),
        **variables,
        **settings,
    )


@register_command
def run_demo(arguments: list[str]) -> None:
    """Compute a nested-sampling evidence curve, and compare it with NumPy's."""
    prepare_environment()
    run_program("python", "docs/examples/nested_sampling.py", *arguments)


@register_command
def run_test(arguments: list[str]) -> None:
    """Run the tests. Arguments go to pytest."""
    prepare_environment("test")
    run_program("pytest", "-q", *(arguments or ["-n", "auto", "--dist", "loadfile"]))


@register_command
def run_lint(arguments: list[str]) -> None:
    """Run ruff, mypy and clang-format. Every build already has warnings as errors."""
    prepare_environment("lint", "test")
    run_program("ruff", "check", *arguments)
    run_program("ruff", "format", "--check")
    run_program("mypy")
    sources = [
        path for directory in ("src", "tests") for path in (ROOT / directory).rglob("*.[ch]")
    ]
    run_program("clang-format", "--dry-run", "--Werror", *sources)


@register_command
def run_benchmark(arguments: list[str]) -> None:
    """Time the package against other libraries. See `benchmark --help`."""
    prepare_environment("benchmark")
    run_program("python", "-m", "tools.benchmark", *(arguments or ["million"]))


@register_command
def run_accuracy(arguments: list[str]) -> None:
    """Measure errors and rewrite docs/accuracy.md."""
    prepare_environment("test", "benchmark")
    run_program("python", "tools/accuracy.py", *arguments)


@register_command
def run_asan(arguments: list[str]) -> None:
    """Run the CPU tests under AddressSanitizer and UndefinedBehaviorSanitizer (GCC, Linux)."""
    # CPython leaks at exit, so test_memory_use.py checks for leaks instead.
    settings = {"ASAN_OPTIONS": "detect_leaks=0", "UBSAN_OPTIONS": "halt_on_error=1"}
    run_sanitized_tests("address,undefined", "asan", arguments or CPU_TESTS, **settings)


@register_command
def run_tsan(arguments: list[str]) -> None:
    """Run the tests of the thread pool under ThreadSanitizer (GCC, Linux)."""
    run_sanitized_tests("thread", "tsan", arguments or THREAD_TESTS, TSAN_OPTIONS="halt_on_error=1")


@register_command
def run_clang(arguments: list[str]) -> None:
    """Run the CPU tests on a build by Clang."""
    run_program(
        "pytest",
        "-q",
        "-n",
        "auto",
        *(arguments or CPU_TESTS),
        **build_variant("clang", CC="clang"),
    )


def main() -> None:
    listing = "\n".join(f"  {name:10} {function.__doc__}" for name, function in COMMANDS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    COMMANDS[options.command](options.arguments)


if __name__ == "__main__":
    main()
