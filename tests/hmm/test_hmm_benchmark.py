"""The benchmark of hidden Markov models runs and checks its results. No test depends on speed."""

import io
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.child_process import run_in_child_process

import npy_logspace as ls

# Appended, so that the checkout cannot shadow an installed package.
sys.path.append(str(Path(__file__).parents[2]))


# JAX's threads and settings would affect the other tests of this process.
@pytest.mark.skipif(not (find_spec("hmmlearn") and find_spec("jax")), reason="needs the baselines")
@run_in_child_process
def test_baselines_agree_and_an_incorrect_result_fails_the_run():
    from tools.benchmark import hmm, timing

    timing.measure_seconds_per_call = lambda call: 1.0
    arguments = ["--scale", "0.004", "--filter", "(dense|range), 13 x 30, 3 states|Baum"]
    with redirect_stdout(io.StringIO()) as output:
        hmm.main(arguments)
    assert output.getvalue().count("geometric mean") == 4
    assert "wrong" not in output.getvalue()

    viterbi = ls.hmm_viterbi
    ls.hmm_viterbi = lambda x, *others, **options: viterbi(-x, *others, **options)
    with pytest.raises(SystemExit, match=r"Viterbi.* incorrect result"):
        hmm.main(arguments)
