"""Calls from `@njit` code. Numba finds the adapter through the package's entry point."""

import functools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.child_process import get_python_output, needs_linux
from support.conformance import check_function, check_operation, draw_typical_input
from support.distributions import LOG_DISTRIBUTIONS, draw_logs
from support.memory_layouts import LAYOUTS

import npy_logspace as ls

numba = pytest.importorskip("numba")

pytestmark = pytest.mark.cpu_only

AXIS_FUNCTIONS = ["logsumexp", "logcumsumexp", "softmax", "log_softmax"]
UFUNCS = ["logaddexp", "logsubexp", "log1mexp"]
DTYPES = ["float32", "float64"]


@functools.cache
def compile_expression(expression, parameters="x"):
    return numba.njit(eval(f"lambda {parameters}: {expression}"))


def make_function(name, parameters):
    """Return a jitted call of `name` whose scalar results keep their dtype."""
    jitted = compile_expression(f"np.asarray(ls.{name}({parameters}))", parameters)
    if "axis" not in parameters:
        return jitted
    return lambda x, axis=None: jitted(x, axis)


JITTED = SimpleNamespace(
    **{name: make_function(name, "x, axis") for name in AXIS_FUNCTIONS},
    logaddexp=make_function("logaddexp", "x1, x2"),
    logsubexp=make_function("logsubexp", "x1, x2"),
    log1mexp=make_function("log1mexp", "x"),
)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", AXIS_FUNCTIONS + UFUNCS)
def test_rows_of_each_length_are_within_the_bound(api, name, dtype, rng):
    for length in [*range(1, 36), 129, 513, 2000, 4096, 4097, 8192, 8193]:
        check_operation(JITTED, name, draw_typical_input(name, rng, (length,), dtype), rng)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
def test_difficult_rows_are_within_the_bound(api, name, dtype, rng):
    for distribution in LOG_DISTRIBUTIONS:
        for length in (2, 3, 4, 7, 21, 4096):
            x = draw_logs(distribution, rng, (length,), dtype)
            check_function(JITTED, name, x, axis=0, context=distribution)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
def test_special_values_follow_the_rules_in_every_lane(api, name, dtype, rng):
    values = np.array([np.nan, np.inf, -np.inf, -np.inf, 0, np.finfo(dtype).max], dtype)
    for length in (1, 2, 3, 4, 5, 9, 17):
        check_function(JITTED, name, np.full(length, -np.inf, dtype), axis=0)
        for x in rng.choice(values, (20, length)):
            check_function(JITTED, name, x, axis=0, context=x)


@pytest.mark.parametrize("name", AXIS_FUNCTIONS)
def test_each_axis_is_within_the_bound(name, rng):
    x = rng.normal(size=(3, 4, 5))
    for axis in [*range(-3, 3), *[None] * (name != "logcumsumexp")]:
        check_function(JITTED, name, x, axis=axis)


@pytest.mark.parametrize(("shape", "axis"), [((0,), 0), ((3, 0, 2), 0), ((3, 0, 2), 1)])
def test_empty_input_gives_empty_sums_and_empty_outputs(shape, axis):
    x = np.empty(shape)
    np.testing.assert_array_equal(JITTED.logsumexp(x, axis), x.sum(axis) - np.inf, strict=True)
    assert JITTED.softmax(x, axis).shape == JITTED.logcumsumexp(x, axis).shape == shape


@pytest.mark.parametrize("name", [*AXIS_FUNCTIONS, "logaddexp"])
@pytest.mark.parametrize("shape", [(3,), (40,), (200,), (6, 7)], ids=str)
def test_each_memory_layout_is_within_the_bound(name, shape, rng):
    for layout, apply_layout in LAYOUTS.items():
        x = apply_layout(rng.normal(size=shape))
        if type(x) is np.ndarray and x.dtype.isnative:  # Numba has no type for the others
            check_operation(JITTED, name, x, rng, 0, layout)


def test_axis_may_be_a_keyword_a_constant_or_omitted():
    function = compile_expression(
        "(ls.logsumexp(a=x), ls.logsumexp(x, axis=-1), ls.softmax(x=x), ls.logcumsumexp(x[0]))"
    )
    total, row_sums, weights, prefixes = function(np.log([[1.0, 2.0], [3.0, 4.0]]))
    np.testing.assert_allclose(np.exp([total, *row_sums, *prefixes]), [10, 3, 7, 1, 3])
    np.testing.assert_allclose(weights, [[0.1, 0.2], [0.3, 0.4]])


@pytest.mark.parametrize(
    ("x1", "x2"),
    [
        (1.0, -2.0),
        (np.float32(1), np.float32(2)),
        (3, True),
        (np.array(1.0), np.float32(2)),
        (np.arange(3, dtype="float32"), np.float32(1)),
        (np.float64(1), np.arange(30, dtype="float32")),
        (np.arange(4)[:, None], np.arange(5.0)),
        (np.ones(1), np.arange(5.0)),
        (np.ones(0), np.ones(1)),
    ],
)
def test_ufunc_operands_are_promoted_and_broadcast(x1, x2):
    actual, expected = JITTED.logaddexp(x1, x2), np.asarray(np.logaddexp(x1, x2))
    np.testing.assert_allclose(actual, expected, 4 * np.finfo(expected.dtype).eps, strict=True)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("ls.logsumexp(x, b=x)", "`b` is not supported"),
        ("ls.logsumexp(x, 0, x)", "`b` is not supported"),
        ("ls.softmax(x, where=x > 0)", "`where` is not supported"),
        ("ls.logcumsumexp(x, 0, reverse=True)", "`reverse` is not supported"),
        ("ls.logaddexp(x, x, x)", "`out` is not supported"),
        ("ls.log1mexp(x, dtype=np.float32)", "`dtype` is not supported"),
        ("ls.logcumsumexp(x)", "`axis` is required"),
        ("ls.log_softmax(x, (0, 1))", "`axis` is .*Tuple"),
        ("ls.logsumexp(x.astype(np.int64))", r"`a` is array\(int64"),
        ("ls.softmax([1.0])", "`x` is list"),
        ("ls.logaddexp(x, 1j)", "`x2` is complex128"),
    ],
)
def test_unsupported_argument_raises_a_typing_error_with_its_name(expression, message):
    with pytest.raises(numba.TypingError, match=message):
        compile_expression(expression)(np.zeros((2, 2)))


@pytest.mark.parametrize("name", AXIS_FUNCTIONS)
@pytest.mark.parametrize("axis", [-2, 1, 1 << 32])
def test_axis_out_of_range_raises(name, axis):
    with pytest.raises(np.exceptions.AxisError, match=f"axis {axis} is out of bounds"):
        getattr(JITTED, name)(np.zeros(3), axis)


def test_shapes_that_do_not_broadcast_raise():
    with pytest.raises(ValueError, match="broadcast"):
        JITTED.logaddexp(np.zeros(2), np.zeros(3))


def test_kernels_leave_no_floating_point_exception_for_numpy_to_report():
    @numba.vectorize
    def add_infinities(x):
        return ls.logaddexp(x, x) + ls.logsumexp(np.full(3, x))

    with np.errstate(all="raise"):
        assert add_infinities(np.array([np.inf])) == np.inf


def test_results_are_freed():
    code = """if True:
        import numba, numpy as np, npy_logspace as ls
        from numba.core.runtime import rtsys
        numba.njit(lambda x: ls.logaddexp(ls.logsumexp(ls.softmax(x), 0), x))(np.ones((2, 2)))
        statistics = rtsys.get_allocation_stats()
        print(statistics.alloc > 0, statistics.alloc - statistics.free)
    """
    assert get_python_output(code, NUMBA_NRT_STATS="1") == "True 0"


def test_cached_prange_loop_runs_in_a_new_process(tmp_path):
    (tmp_path / "model.py").write_text("""if True:
        import numba, numpy as np, npy_logspace as ls

        @numba.njit(cache=True, parallel=True)
        def reduce_rows(x):
            y = np.empty(len(x))
            for i in numba.prange(len(x)):
                y[i] = ls.logaddexp(ls.logsumexp(x[i]), ls.logcumsumexp(x[i], 0)[-1])
            return ls.logaddexp(y, y) + 1
    """)
    code = """if True:
        import numpy as np
        from model import reduce_rows
        for length in (3, 100_000):
            x = np.random.default_rng(0).normal(size=(16, length))
            np.testing.assert_allclose(reduce_rows(x), np.log(4 * np.exp(x).sum(1)) + 1)
        print(reduce_rows.stats.cache_hits.total())
    """
    hit_counts = [get_python_output(code, cwd=tmp_path, options=["-Werror"]) for _ in range(2)]
    assert hit_counts == ["0", "1"]


@needs_linux
def test_signal_is_handled_after_a_long_call_has_finished():
    code = """if True:
        import ctypes, signal, numba, numpy as np, npy_logspace as ls

        send_signal = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(("raise", ctypes.CDLL(None)))

        @numba.njit
        def store_sum(x, y, signal_number):
            send_signal(signal_number)
            y[0] = ls.logsumexp(x)

        def raise_timeout(*_):
            raise TimeoutError

        y = np.zeros(1)
        signal.signal(signal.SIGALRM, raise_timeout)
        try:
            store_sum(np.broadcast_to(0.0, (1 << 24,)), y, int(signal.SIGALRM))
        except TimeoutError:
            print(round(y[0] / np.log(2), 9))
    """
    assert get_python_output(code) == "24.0"


def test_benchmark_prints_a_row_for_each_loop_and_dtype(capsys):
    script = Path(__file__).parents[2] / "tools" / "benchmark" / "numba_loops.py"
    runpy.run_path(str(script))["main"](["--rounds", "1"])
    assert len(capsys.readouterr().out.splitlines()) == 2 + 4
