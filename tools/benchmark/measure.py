"""Checks the results of one case, and times npy_logspace and each baseline on it."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .baselines import BASELINES
from .cases import Case, Operands
from .entry_points import get_entry_points
from .reference import BASELINE_TOLERANCE, Reference
from .results import Result
from .timing import measure_seconds_per_call, use_one_thread

# Some cases have NaN as the correct result, and some baselines overflow.
ignore_fp_exceptions = np.errstate(all="ignore")
LONG_CALL_SECONDS = 1.0  # a longer call is timed once, without warm-up


class IncorrectResultError(Exception):
    pass


@dataclass
class BaselineTimes:
    seconds: dict[str, float] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)


class Trial:
    """A case whose operands have been built and whose npy_logspace results have been checked."""

    @ignore_fp_exceptions
    def __init__(self, case: Case, seed: int) -> None:
        self.case, self.operands = case, case.make_operands(seed)
        self.reference = Reference(case, self.operands)
        self.entry_points = get_entry_points(case.operation, self.operands)
        for entry, call in self.entry_points.items():
            if not self.reference.is_correct(call(), self.reference.our_tolerance):
                raise IncorrectResultError(
                    f"{entry} gives an incorrect result for '{case.name}' with seed {seed}"
                )

    @ignore_fp_exceptions
    def time_baselines(self, names: Iterable[str]) -> BaselineTimes:
        times = BaselineTimes()
        with warnings.catch_warnings(action="ignore"):
            for name in names:
                try:
                    if not (call := BASELINES[name](self.case, self.operands)):
                        continue
                    start, result = time.perf_counter(), call()
                    first_call_seconds = time.perf_counter() - start
                except (TypeError, ValueError, RuntimeError, MemoryError) as error:
                    times.excluded[name] = f"unsupported: {str(error)[:80]}"
                    continue
                if self.reference.is_correct(result, BASELINE_TOLERANCE):
                    del result
                    times.seconds[name] = (
                        first_call_seconds
                        if first_call_seconds > LONG_CALL_SECONDS
                        else measure_seconds_per_call(call)
                    )
                else:
                    times.excluded[name] = "incorrect"
        return times

    @ignore_fp_exceptions
    def time_entry_points(self, times: BaselineTimes) -> list[Result]:
        case, size = self.case, _count_terms(self.case, self.operands)
        copy_seconds = measure_seconds_per_call(
            partial(max(self.operands.arrays, key=np.size).copy, "K")
        )
        results = []
        for entry, call in self.entry_points.items():
            seconds = measure_seconds_per_call(call)
            with use_one_thread():
                single_thread_seconds = measure_seconds_per_call(call)
            timings = seconds, single_thread_seconds, times.seconds, times.excluded, copy_seconds
            results.append(Result(entry, case.label, case.category, size, *timings))
        return results


def _count_terms(case: Case, operands: Operands) -> int:
    x, other = operands.arrays[0], operands.arrays[:2][-1]
    if case.forward_operation == "logmatmulexp":
        return x.size * (other.shape[-1] if other.ndim > 1 else 1)
    return x.size * other.size if case.operation == "outer" else x.size
