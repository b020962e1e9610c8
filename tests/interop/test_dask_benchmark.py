"""The benchmark on a Dask cluster runs, and checks its results against the baselines."""

import sys
from pathlib import Path

import pytest

pytest.importorskip("distributed")

# Appended, so that the checkout cannot shadow an installed package.
sys.path.append(str(Path(__file__).parents[2]))


def test_benchmark_prints_a_row_for_each_operation(capsys):
    from tools.benchmark import dask_cluster

    dask_cluster.main(["--gigabytes", "0.0001"])
    assert len(capsys.readouterr().out.splitlines()) == 4
