"""PyTorch's DataLoader workers use one thread by default."""

import multiprocessing
import os
import subprocess
import sys

import pytest

pytest.importorskip("torch")

SCRIPT = """
import multiprocessing, sys
import torch
{import_statement}

def get_thread_count(batch=None):
    import npy_logspace
    return npy_logspace.get_num_threads()

if __name__ == "__main__":
    {setup_statement}
    context = multiprocessing.get_context(sys.argv[1])
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=get_thread_count, multiprocessing_context=context
    )
    with context.Pool(1) as pool:
        print(*loader, pool.apply(get_thread_count), get_thread_count())
"""


def get_thread_counts(directory, start_method, import_statement, setup_statement="", **variables):
    """Return the thread counts of a DataLoader worker, another child process and the parent."""
    script = directory / "train.py"
    script.write_text(
        SCRIPT.format(import_statement=import_statement, setup_statement=setup_statement)
    )
    environment = os.environ | {"NPY_LOGSPACE_NUM_THREADS": "", "OMP_NUM_THREADS": "3"} | variables
    command = [sys.executable, script, start_method]
    child = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert child.returncode == 0, child.stderr
    return [int(count) for count in child.stdout.split()]


@pytest.mark.parametrize("start_method", multiprocessing.get_all_start_methods())
def test_only_workers_use_one_thread(start_method, tmp_path):
    assert get_thread_counts(tmp_path, start_method, "import npy_logspace") == [1, 3, 3]


@pytest.mark.skipif(sys.platform != "linux", reason="uses fork")
@pytest.mark.parametrize(
    ("statements", "variables", "expected"),
    [
        ([""], {}, [1, 3, 3]),
        (["import npy_logspace"], {"NPY_LOGSPACE_NUM_THREADS": "5"}, [5, 5, 5]),
        (["import npy_logspace", "npy_logspace.set_num_threads(4)"], {}, [4, 4, 4]),
    ],
    ids=["imported in worker", "variable", "set_num_threads"],
)
def test_only_explicit_setting_overrides_worker_default(statements, variables, expected, tmp_path):
    assert get_thread_counts(tmp_path, "fork", *statements, **variables) == expected
