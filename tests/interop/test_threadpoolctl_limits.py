"""threadpoolctl lists and limits the thread pool, and is an optional dependency."""

import pytest
from support.child_process import get_python_output

import npy_logspace as ls

threadpoolctl = pytest.importorskip("threadpoolctl")


@pytest.mark.parametrize(
    "import_order", ["npy_logspace, threadpoolctl", "threadpoolctl, npy_logspace"]
)
def test_pool_is_listed_once_in_either_import_order(import_order, tmp_path):
    code = f"""
import {import_order}
(pool,) = (p for p in threadpoolctl.threadpool_info() if p["user_api"] == "npy_logspace")
assert pool["num_threads"] == npy_logspace.get_num_threads()
assert pool["version"] == npy_logspace.__version__
"""
    get_python_output(code, options=["-W", "error"], cwd=tmp_path)


@pytest.mark.parametrize(
    ("user_api", "expected_thread_count"), [(None, 1), ("npy_logspace", 1), ("blas", 3)]
)
def test_limit_holds_within_its_block(user_api, expected_thread_count, set_threads):
    set_threads(3)
    with threadpoolctl.threadpool_limits(1, user_api):
        assert ls.get_num_threads() == expected_thread_count
    assert ls.get_num_threads() == 3


def test_import_needs_none_of_the_optional_libraries(tmp_path):
    code = """
import sys
sys.modules["threadpoolctl"] = None
import npy_logspace
npy_logspace.logsumexp([0.0])
assert not {"dask", "xarray", "torch", "pandas"} & set(sys.modules)
"""
    get_python_output(code, options=["-W", "error"], cwd=tmp_path)
