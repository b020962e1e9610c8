"""Runs the cases of a suite, and caches the times of the baselines."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from .cases import Case
from .jobs import measure_jobs
from .measure import BaselineTimes, IncorrectResultError, Trial
from .results import Result
from .suites import SUITES, Sampling


def select_cases(suite: str, sampling: Sampling, pattern: str) -> list[Case]:
    return [case for case in SUITES[suite](sampling) if re.search(pattern, case.name)]


class Runner:
    def __init__(
        self,
        sampling: Sampling,
        baselines: list[str],
        results_directory: Path,
        should_reuse_baselines: bool,
    ) -> None:
        self.sampling, self.baselines = sampling, baselines
        self.should_reuse_baselines = should_reuse_baselines
        self.failures: list[str] = []
        self.cache_path = results_directory / "baselines.json"
        self.cached_times = (
            json.loads(self.cache_path.read_text()) if self.cache_path.exists() else {}
        )

    def run_suite(self, suite: str, pattern: str) -> Iterator[Result]:
        if suite == "jobs":
            yield from measure_jobs(self.sampling.seed, pattern)
            return
        for case in _report_progress(select_cases(suite, self.sampling, pattern)):
            try:
                trial = Trial(case, self.sampling.seed)
            except IncorrectResultError as error:
                self.failures.append(str(error))
                continue
            yield from trial.time_entry_points(self._get_baseline_times(trial))

    def _get_baseline_times(self, trial: Trial) -> BaselineTimes:
        key = f"{trial.case.name}; seed {self.sampling.seed}; {', '.join(self.baselines)}"
        if not (self.should_reuse_baselines and key in self.cached_times):
            self.cached_times[key] = asdict(trial.time_baselines(self.baselines))
            # Written atomically after each case, so that an interrupted run leaves a usable cache.
            temporary_path = self.cache_path.with_suffix(".tmp")
            temporary_path.write_text(json.dumps(self.cached_times))
            temporary_path.replace(self.cache_path)
        return BaselineTimes(**self.cached_times[key])


def _report_progress(cases: list[Case]) -> Iterator[Case]:
    for completed_count, case in enumerate(cases):
        if sys.stderr.isatty():
            print(f"\x1b[K{completed_count}/{len(cases)} {case.name}", end="\r", file=sys.stderr)
        yield case
    if sys.stderr.isatty():
        print(end="\x1b[K", file=sys.stderr, flush=True)
