"""The benchmark runs and checks its results. No test here depends on speed."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pytest

import npy_logspace as ls

# Appended, so that the checkout cannot shadow an installed package.
sys.path.append(str(Path(__file__).parents[1]))

from tools.benchmark import grid, jobs, measure, timing
from tools.benchmark.__main__ import main
from tools.benchmark.results import Run
from tools.benchmark.suites import SUITES, Sampling


@pytest.fixture(autouse=True)
def _minimize_timing(monkeypatch):
    monkeypatch.setattr(timing, "MIN_BATCH_SECONDS", 0)
    monkeypatch.setattr(timing, "STOPPING_CRITERIA", [(1, 0)])
    monkeypatch.setattr(timing, "wait_until_idle", lambda: None)


@pytest.fixture
def run_benchmark(tmp_path):
    def run_main(arguments):
        directory_options = ["--results", str(tmp_path), "--docs", str(tmp_path)]
        main([*arguments.split(), *directory_options, "--baselines", "NumPy", "max-shift"])

    return run_main


def test_grid_covers_every_function(run_benchmark, tmp_path):
    run_benchmark("grid --size 300 --samples 280")
    entries = {result.entry for result in Run.load_json(tmp_path / "grid.json").results}
    configuration = {"get_num_threads", "set_num_threads", "show_config"}
    functions = {name for name in ls.__all__ if callable(getattr(ls, name))} - configuration
    assert entries >= {name for name in functions if not name.startswith("hmm_")}  # see hmm.py
    assert entries >= {f"gufuncs.{name}" for name in ls.gufuncs.__all__}


@pytest.mark.parametrize("suite", SUITES)
def test_seed_determines_the_cases(suite):
    first, second = ([case.name for case in SUITES[suite](Sampling(3))] for _ in range(2))
    assert first == second


def test_incorrect_result_of_npy_logspace_fails_the_run(run_benchmark, monkeypatch):
    monkeypatch.setattr(ls, "logsumexp", lambda x, axis: np.max(x, axis))
    with pytest.raises(SystemExit, match="logsumexp gives an incorrect result"):
        run_benchmark("workloads -k choix")


@pytest.mark.parametrize(
    ("dtype", "distribution", "baseline", "reason"),
    [
        ("float64", "increasing", "max-shift", "incorrect"),
        ("complex128", "normal", "NumPy", "unsupported"),
    ],
)
def test_incorrect_or_unsupported_baseline_is_excluded(dtype, distribution, baseline, reason):
    case = grid.make_grid_case("logcumsumexp", dtype, "one row", distribution, 1000)
    times = measure.Trial(case, seed=0).time_baselines([baseline])
    assert not times.seconds
    assert times.excluded[baseline].startswith(reason)


def test_reused_baseline_times_are_not_saved_for_the_report(run_benchmark, tmp_path):
    run_benchmark("grid --size 50 --samples 5")
    run_benchmark("grid --size 50 --samples 5 --reuse-baselines")
    fresh, reused = (Run.load_json(tmp_path / name) for name in ("grid.json", "grid.partial.json"))
    assert [row.baseline_seconds for row in reused.results] == [
        row.baseline_seconds for row in fresh.results
    ]
    assert "--reuse-baselines" not in fresh.command


@pytest.mark.parametrize("stalled_round", [1, 2])
def test_stall_in_one_round_affects_no_reported_time(
    run_benchmark, tmp_path, monkeypatch, stalled_round
):
    trials = []
    time_baselines = measure.Trial.time_baselines
    monkeypatch.setattr(
        measure.Trial, "time_baselines", lambda *a: trials.append(a) or time_baselines(*a)
    )
    monkeypatch.setattr(
        measure, "measure_seconds_per_call", lambda _: 9 if len(trials) == stalled_round else 1
    )
    run_benchmark("million --size 1000 --samples 1 --rounds 2 -k ^logcumsumexp:.float")
    first = Run.load_json(tmp_path / "million.partial.json").results[0]
    assert len(trials) == 2
    assert {
        first.seconds,
        first.single_thread_seconds,
        first.baseline_seconds["NumPy"],
        first.copy_seconds,
    } == {1}


def test_report_is_written_from_every_suite(run_benchmark, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    for name, suite in SUITES.items():
        monkeypatch.setitem(SUITES, name, lambda s, suite=suite: itertools.islice(suite(s), 2))
    small_jobs = {
        "Cox": lambda rng: jobs.make_cox_calls(rng, 500),
        "logit": lambda rng: jobs.make_logit_calls(rng, 50),
    }
    monkeypatch.setattr(jobs, "JOBS", small_jobs)
    run_benchmark("million grid jobs report --size 1000")
    page = (tmp_path / "performance.md").read_text("utf-8")
    assert "| logsumexp, logmeanexp" in page
    assert "| Cox" in page
    assert (tmp_path / "images" / "speed.png").exists()
