"""Generated files match the output of their generators."""

import runpy
from pathlib import Path

import mpmath
from support import bounds

ROOT = Path(__file__).parents[2]


def test_the_accuracy_page_states_the_bounds_that_are_tested():
    assert bounds.format_markdown_table() in (ROOT / "docs/accuracy.md").read_text(encoding="utf-8")


def test_coefficients_header_matches_the_output_of_its_generator(capsys):
    # The script sets mpmath's global precision, which `workprec` restores.
    with mpmath.workprec(mpmath.mp.prec):
        runpy.run_path(str(ROOT / "tools/coefficients.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "src/math/coefficients.h").read_text()
