"""Benchmark results, and their JSON files."""

import io
import json
import os
import platform
import re
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import npy_logspace as ls


@dataclass
class Result:
    """The timings of one entry point on one case, in seconds per call."""

    entry: str
    label: str
    category: str
    size: int
    seconds: float
    single_thread_seconds: float
    baseline_seconds: dict[str, float]
    excluded: dict[str, str]  # the reason for each baseline that was not timed
    copy_seconds: float  # of a plain copy of the largest operand, for comparison

    @property
    def name(self) -> str:
        return f"{self.entry}: {self.label}"

    def find_fastest(self) -> tuple[str, float] | None:
        return min(self.baseline_seconds.items(), key=lambda timing: timing[1], default=None)

    def compute_speedup(self) -> float | None:
        fastest = self.find_fastest()
        return fastest and fastest[1] / self.seconds

    def merge_minimum(self, other: "Result") -> "Result":
        """Return a result with the minimum of each time in `self` and `other`."""
        return replace(
            self,
            seconds=min(self.seconds, other.seconds),
            single_thread_seconds=min(self.single_thread_seconds, other.single_thread_seconds),
            baseline_seconds=_take_minimum_times(self.baseline_seconds, other.baseline_seconds),
            copy_seconds=min(self.copy_seconds, other.copy_seconds),
        )


def _take_minimum_times(times: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    return {name: min(seconds, other.get(name, seconds)) for name, seconds in times.items()}


@dataclass
class Run:
    command: str
    machine: dict[str, str]
    results: list[Result]

    def save_json(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load_json(cls, path: Path) -> "Run":
        saved = json.loads(path.read_text())
        return cls(saved["command"], saved["machine"], [Result(**row) for row in saved["results"]])


def describe_machine() -> dict[str, str]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    with redirect_stdout(io.StringIO()) as config:
        ls.show_config()
    versions = [f"Python {platform.python_version()}"]
    for package in ("NumPy", "SciPy", "torch", "JAX", "Numba", "onnxruntime"):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    return {
        "Hardware": f"{processor}, {os.cpu_count()} CPUs, {platform.system()} {platform.machine()}",
        "Package": "; ".join(config.getvalue().splitlines()),
        "Versions": ", ".join(versions),
    }
