"""Every example in the documentation runs, and prints its documented output."""

import doctest
import re
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import npy_logspace as ls

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted(ROOT.glob("docs/examples/*.py"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC_CALLABLES = [
    *(name for name in ls.__all__ if callable(getattr(ls, name))),
    *(f"gufuncs.{name}" for name in ls.gufuncs.__all__),
    "logaddexp.reduce",
    "logaddexp.accumulate",
    "logaddexp.reduceat",
    "logaddexp.at",
]
OPTIONAL_MODULES = {
    "cupy",
    "dask",
    "jax",
    "numba",
    "pandas",
    "scipy",
    "threadpoolctl",
    "torch",
    "xarray",
}


def run_examples(text, name, **extra_globals):
    """Run the `>>>` examples in `text`, and return their count."""
    # doctest would parse a closing code fence as part of the expected output.
    text = re.sub(r"(?m)^ *```.*$", "", text)
    test = doctest.DocTestParser().get_doctest(
        text, {"np": np, "ls": ls, **extra_globals}, name, name, 0
    )
    runner = doctest.DebugRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    try:
        runner.run(test)
    except doctest.DocTestFailure as failure:
        example = failure.example
        pytest.fail(f"{name}: {example.source}expected:\n{example.want}actual:\n{failure.got}")
    except doctest.UnexpectedException as failure:
        error = failure.exc_info[1]
        if isinstance(error, ModuleNotFoundError) and error.name in OPTIONAL_MODULES:
            pytest.skip(f"the rest of {name} needs {error.name}")
        raise AssertionError(f"{name}: {failure.example.source}") from error
    return len(test.examples)


@pytest.mark.parametrize("script", EXAMPLES, ids=attrgetter("name"))
def test_example_script_passes_its_assertions(script, tmp_path):
    imported = re.findall(r"(?m)^(?:from|import) (\w+)", script.read_text("utf-8"))
    for module in OPTIONAL_MODULES.intersection(imported):
        pytest.importorskip(module)
    subprocess.run([sys.executable, "-W", "error", script], cwd=tmp_path, check=True, timeout=300)


@pytest.mark.parametrize("name", PUBLIC_CALLABLES)
def test_public_callable_has_a_passing_doctest(name):
    assert run_examples(attrgetter(name)(ls).__doc__, name) > 0


@pytest.mark.parametrize("module", [ls, ls.gufuncs], ids=attrgetter("__name__"))
def test_module_doctests_pass(module):
    run_examples(module.__doc__, module.__name__)


def test_torch_functions_have_passing_doctests():
    torch = pytest.importorskip("torch")
    run_examples(ls.torch.__doc__, "torch", torch=torch)
    for name in ls.torch.__all__:
        assert run_examples(getattr(ls.torch, name).__doc__, f"torch.{name}", torch=torch) > 0


@pytest.mark.parametrize("page", PAGES, ids=attrgetter("name"))
def test_page_doctests_pass(page):
    run_examples(page.read_text("utf-8"), page.name)
