"""Time npy_logspace against other libraries, or write the report of saved results."""

import argparse
import shlex
import sys
from functools import reduce
from importlib.util import find_spec
from pathlib import Path

from .baselines import BASELINES
from .results import Result, Run, describe_machine
from .runner import Runner
from .suites import SUITES, Sampling
from .tables import format_summary

COMMAND = "python -m tools.benchmark"
ROOT = Path(__file__).parents[2]


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    modules = {
        "SciPy": "scipy",
        "PyTorch": "torch",
        "JAX": "jax",
        "Numba": "numba",
        "ONNX": "onnxruntime",
    }
    installed = [baseline for baseline in BASELINES if find_spec(modules.get(baseline, "numpy"))]
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    add_option = parser.add_argument
    add_option(
        "commands",
        nargs="+",
        choices=[*SUITES, "jobs", "report"],
        help="suites to run, or `report`",
    )
    add_option("--seed", type=int, default=0, help="seed of the cases and their values")
    add_option(
        "--samples",
        type=int,
        help="cases of each operation in `million` (12), or in all in `grid` and `large`",
    )
    add_option("--size", type=lambda text: int(float(text)), help="elements per case, such as 1e8")
    add_option("--rounds", type=int, default=1, help="runs of each suite; minimum times are kept")
    add_option("-k", "--filter", default="", help="a regular expression that case names must match")
    add_option(
        "--baselines",
        nargs="*",
        choices=list(BASELINES),
        default=installed,
        help="default: all installed",
    )
    add_option(
        "--reuse-baselines", action="store_true", help="use saved baseline times, for tuning"
    )
    add_option("--rows", type=int, default=30, help="approximate number of worst cases to print")
    add_option(
        "--results", type=Path, default=ROOT / "build" / "benchmark", help="results directory"
    )
    add_option("--docs", type=Path, default=ROOT / "docs", help="report directory")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> None:
    options = parse_arguments(arguments)
    options.results.mkdir(parents=True, exist_ok=True)
    sampling = Sampling(options.seed, options.samples, options.size)
    runner = Runner(sampling, options.baselines, options.results, options.reuse_baselines)
    for command in options.commands:
        if command == "report":
            from .report import write_report  # imports Matplotlib

            write_report(options.results, options.docs)
            continue
        rounds = [list(runner.run_suite(command, options.filter)) for _ in range(options.rounds)]
        results = [reduce(Result.merge_minimum, repeats) for repeats in zip(*rounds, strict=True)]
        print(format_summary(command, results, options.rows), end="\n\n", flush=True)
        # The report reads only complete runs, in which the baselines were timed in the same run.
        is_partial = options.filter or options.reuse_baselines or runner.failures
        run = Run(f"{COMMAND} {shlex.join(arguments)}", describe_machine(), results)
        run.save_json(options.results / f"{command}{'.partial' if is_partial else ''}.json")
        if runner.failures:
            sys.exit("\n".join(runner.failures))
        if not results:
            sys.exit(f"no case in {command} matches {options.filter!r}")


if __name__ == "__main__":
    main(sys.argv[1:])
