"""The benchmark of the PyTorch functions runs and checks its results. No test depends on speed."""

import sys
from pathlib import Path

import pytest

import npy_logspace as ls

torch = pytest.importorskip("torch")

# Appended, so that the checkout cannot shadow an installed package.
sys.path.append(str(Path(__file__).parents[2]))


def test_baselines_agree_and_an_incorrect_result_fails_the_run(monkeypatch, capsys):
    from tools.benchmark import timing, torch_operators

    monkeypatch.setattr(timing, "measure_seconds_per_call", lambda call: 1.0)
    arguments = ["--scale", "0.004", "--filter", "8 by 8|^[^`]"]
    torch_operators.main(arguments)
    assert capsys.readouterr().out.count("| 1.00x ") == 14

    monkeypatch.setattr(ls.torch, "softmax", torch.log_softmax)
    with pytest.raises(SystemExit, match="`softmax`, 8 by 8: the results differ"):
        torch_operators.main(arguments)
