"""Laziness, metadata, masks and errors on Dask arrays, and execution on a cluster."""

import numpy as np
import pytest
from support import reference
from support.dask_graphs import fail_on_compute
from support.expected import ensure_tuple

import npy_logspace as ls

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

# Each function takes a matrix and operates along axis 0.
CALLS = {
    "logsumexp": lambda x: ls.logsumexp(x, 0),
    "logsumexp of all": lambda x: ls.logsumexp(x, keepdims=True),
    "sign": lambda x: ls.logsumexp(x, 0, return_sign=True),
    "weights": lambda x: ls.logsumexp(x, 0, -2.0, True, True),
    "where": lambda x: ls.softmax(x, 0, where=np.arange(x.shape[1]) > 0),
    "weights on one term": lambda x: ls.logsumexp(np.float32(1), 0, b=x * x),
    "logmeanexp": lambda x: ls.logmeanexp(x, 0, dtype=np.float64),
    "softmax": lambda x: ls.softmax(x, 0, return_logsumexp=True),
    "complex softmax": lambda x: ls.softmax(x * 0.1j, 0),
    "log_softmax": lambda x: ls.log_softmax(x, 0),
    "logcumsumexp": lambda x: ls.logcumsumexp(x, 0),
    "reversed scan": lambda x: ls.logcumsumexp(x, 0, reverse=True, exclusive=True),
    "cumprod": lambda x: ls.cumprod(x, 0),
    "logmatmulexp": lambda x: ls.logmatmulexp(x.T, x),
    "logaddexp_grad": lambda x: ls.logaddexp_grad(x, x[:1], 2.0),
    "logsumexp_grad": lambda x: ls.logsumexp_grad(x, np.ones(x.shape[1], np.float32), 0),
    "weighted gradients": lambda x: ls.logsumexp_grad(x, 1.0, 0, 2.0),
    "logcumsumexp_grad": lambda x: ls.logcumsumexp_grad(x, 1.0, 0, exclusive=True),
    "cumprod_grad": lambda x: ls.cumprod_grad(x, 1.0, 0),
    "reduce": ls.logaddexp.reduce,
    "accumulate": ls.logaddexp.accumulate,
}
SCAN_NAMES = ["logcumsumexp", "reversed scan", "cumprod", "logcumsumexp_grad", "cumprod_grad"]
parametrize_calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def assert_matches_eager(call, x, chunks):
    """Assert that `call` is lazy, and matches the NumPy backend in values and chunk metadata."""
    with dask.config.set(scheduler=fail_on_compute):
        results = ensure_tuple(call(da.from_array(x, chunks)))
    with np.errstate(invalid="ignore"):
        for lazy, eager in zip(results, ensure_tuple(call(x)), strict=True):
            assert isinstance(lazy, da.Array)
            da.utils.assert_eq(lazy, eager, rtol=1e-5, atol=1e-6, check_type=False)
            assert np.ma.isMaskedArray(lazy._meta) == np.ma.isMaskedArray(eager)


@parametrize_calls
@pytest.mark.parametrize("chunks", [-1, (-1, 2), ((2, 0, 1, 3), (0, 3, 1))], ids=str)
def test_results_are_lazy_with_correct_metadata(call, chunks, rng):
    assert_matches_eager(call, rng.normal(size=(6, 4)).astype(np.float32), chunks)


@parametrize_calls
def test_masks_of_chunks_are_applied(call, rng):
    x = rng.normal(size=(6, 4))
    mask = rng.random(x.shape) < 0.3
    mask[:2], mask[-1] = True, False
    assert_matches_eager(call, np.ma.masked_array(x, mask), 2)


@parametrize_calls
@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (1, 4)], ids=str)
def test_empty_and_short_axes_are_supported(call, shape):
    assert_matches_eager(call, np.ones(shape), 2)


@pytest.mark.parametrize("dtype", [np.int32, ">f8"])
@pytest.mark.parametrize("name", ["logsumexp", "softmax", "logcumsumexp", "cumprod"])
def test_other_dtypes_and_scalars_are_converted(name, dtype):
    assert_matches_eager(getattr(ls, name), np.arange(1, 6).astype(dtype), 2)
    assert_matches_eager(getattr(ls, name), np.array(2, dtype), ())


@pytest.mark.parametrize("name", ["logsumexp", "weights", "softmax", "logsumexp_grad", *SCAN_NAMES])
def test_no_task_result_is_larger_than_one_chunk(name):
    max_result_size = 0

    def record_result_size(key, result, *state):
        nonlocal max_result_size
        max_result_size = max(max_result_size, *(np.size(item) for item in ensure_tuple(result)))

    x = da.ones((2000, 1), chunks=100)
    with dask.callbacks.Callback(posttask=record_result_size):
        dask.compute([y.sum() for y in ensure_tuple(CALLS[name](x))], optimize_graph=False)
    assert max_result_size == 100


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("function", [ls.logcumsumexp_grad, ls.cumprod_grad])
def test_a_task_of_a_scan_gradient_reads_only_one_chunk_of_each_input(function, reverse):
    max_input_size = 0

    def record_input_size(key, graph, state):
        nonlocal max_input_size
        size = sum(np.size(state["cache"][other]) for other in state["dependencies"][key])
        max_input_size = max(max_input_size, size)

    x, grad = da.ones(50_000, chunks=1000), da.full(50_000, 2.0, chunks=1000)
    with dask.callbacks.Callback(pretask=record_input_size):
        function(x, grad, reverse=reverse).sum().compute(scheduler="sync", optimize_graph=False)
    assert 2000 <= max_input_size < 2100


def test_a_long_scan_holds_few_chunks_at_a_time():
    max_chunk_count = 0

    def count_chunks(key, result, graph, state, worker):
        nonlocal max_chunk_count
        max_chunk_count = max(
            max_chunk_count, sum(np.size(value) == 100 for value in state["cache"].values())
        )

    x = da.random.default_rng(0).random(20_000, chunks=100)
    with dask.callbacks.Callback(posttask=count_chunks):
        ls.logcumsumexp(x).max().compute(scheduler="sync")
    assert max_chunk_count <= 20


def test_different_calls_have_different_task_keys(rng):
    x = rng.normal(size=(6, 4))
    lazy = da.from_array(x, 2)
    joint_results = dask.compute(*(call(lazy) for call in CALLS.values()))
    for results, call in zip(joint_results, CALLS.values(), strict=True):
        for actual, expected in zip(ensure_tuple(results), ensure_tuple(call(x)), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-10)


@pytest.mark.parametrize("name", ["logsumexp", "weights", "logmeanexp", "softmax", "logcumsumexp"])
def test_valid_results_raise_no_floating_point_warning(name):
    x = np.float32([[-np.inf, -np.inf, -1e4, 0, -95], [np.inf, 0, -np.inf, np.inf, 1e30]]).T
    with np.errstate(all="raise"):
        dask.compute(CALLS[name](da.from_array(x, 2)), scheduler="sync")


@pytest.mark.parametrize("chunks", [1, -1])
@pytest.mark.parametrize(
    ("call", "x"),
    [
        (lambda x: ls.logsumexp_grad(x, 1.0), np.float16([0, -20, 0])),
        (lambda x: ls.logsumexp_grad(x, 1.0, b=2.0), np.float16([0, -20, 0])),
        (lambda x: ls.logaddexp_grad(x, 0.0, 1.0), np.float16([0, -20, 0])),
        (lambda x: ls.logcumsumexp_grad(x, 1.0), np.float16([0, -20, 0])),
        (lambda x: ls.logcumsumexp(x, dtype=np.float32), np.array([1e-60, 2, 3])),
        (lambda x: ls.logsumexp(x, dtype=np.float32), np.array([0.0, -200])),
        (ls.softmax, np.complex64([0, -200 + 1j])),
    ],
)
def test_rounding_a_tiny_result_raises_no_warning(call, x, chunks):
    with np.errstate(all="raise"):
        assert_matches_eager(call, x, chunks)


def test_result_too_large_for_its_dtype_raises_overflow():
    with pytest.warns(RuntimeWarning, match="overflow"):
        ls.logsumexp(da.full(4, 1e60, chunks=2), dtype=np.float32).compute(scheduler="sync")


def test_masked_array_with_nomask_excludes_no_term():
    x, lazy = np.ma.masked_array(np.zeros(4)), da.zeros(4, chunks=2)
    np.testing.assert_allclose(ls.logsumexp(x, b=lazy + 1).compute(), np.log(4))
    scanned = ls.logcumsumexp(da.from_array(x, 2)).compute()
    np.testing.assert_allclose(scanned.filled(np.nan), np.log([1, 2, 3, 4]))


def test_softmax_of_only_negative_inf_raises_invalid():
    with pytest.warns(RuntimeWarning, match="invalid value"):
        ls.softmax(da.full(4, -np.inf, chunks=2)).compute(scheduler="sync")


def test_masked_constant_excludes_every_term():
    assert ls.logsumexp(da.ones(4, chunks=2), b=np.ma.masked).compute() == -np.inf


def test_masked_chunks_with_unmasked_meta_are_rejected():
    x = da.ones(4, chunks=2).map_blocks(np.ma.masked_equal, 1.0, meta=np.empty(0))
    with pytest.raises(TypeError, match="not declared as masked"):
        ls.logsumexp(x).compute()
    assert ls.logsumexp(da.ma.masked_array(x)).compute() == -np.inf


def test_unknown_chunk_sizes_are_rejected_and_the_error_names_compute_chunk_sizes():
    x = da.arange(4.0, chunks=2)
    selected = x[x > 2]
    with pytest.raises(ValueError, match=r"`x` has chunks of unknown size.*compute_chunk_sizes"):
        ls.logcumsumexp(selected, exclusive=True)
    assert ls.logsumexp(selected.compute_chunk_sizes()).compute() == 3


def test_out_is_rejected():
    with pytest.raises(TypeError, match="`out` cannot be used with Dask"):
        ls.logcumsumexp(da.ones(4), out=np.empty(4))


def test_graphs_run_on_a_cluster_of_two_processes(rng):
    distributed = pytest.importorskip("distributed")
    x = rng.normal(size=(24, 4))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert len(client.nthreads()) == 2
        lazy = da.from_array(x, (5, 3))
        results = dask.compute({name: call(lazy) for name, call in CALLS.items()})[0]
        added = ls.logaddexp(lazy, 1.0).compute()
    reference.logsumexp(x, 0).assert_matches(results["logsumexp"])
    reference.logcumsumexp(x, 0).assert_matches(results["logcumsumexp"])
    reference.logaddexp(x, np.array(1.0)).assert_matches(added)
    for name, call in CALLS.items():
        for actual, eager in zip(ensure_tuple(results[name]), ensure_tuple(call(x)), strict=True):
            np.testing.assert_allclose(actual, eager, rtol=1e-10, err_msg=name)


@pytest.mark.parametrize(
    ("x", "grad"),
    [
        ([0j, 0j], complex(np.inf, np.inf)),
        pytest.param(
            [0.0, np.inf],
            np.inf,
            marks=pytest.mark.xfail(
                strict=True, reason="the kernel gives inf for a weight of exp(-inf) times inf"
            ),
        ),
    ],
    ids=str,
)
def test_gradient_across_chunks_raises_invalid_when_it_produces_nan(x, grad):
    gradient = ls.logsumexp_grad(da.from_array(np.array(x), 1), grad)
    with pytest.warns(RuntimeWarning, match="invalid"):
        assert np.isnan(gradient.compute(scheduler="sync")[0])
