"""Small inputs on which other libraries have had bugs, checked against closed forms."""

import numpy as np
import pytest
from numpy import e, exp, inf, log, log1p, nan
from support.conformance import record_fp_exceptions
from support.expected import ensure_tuple

f32 = np.float32
# The relative tolerance of each real component, so that a tiny phase or result cannot be 0.
TOLERANCE = {"float16": 2e-3, "float32": 2e-6, "float64": 1e-13}
LOG1P_INV_E = log1p(1 / e)  # logaddexp(x, x - 1) - x
Z = np.array([1 + 2j, 0.5 - 1j])


def make_case(name, function, *args, expected, marks=(), **options):
    return pytest.param(function, args, options, expected, id=name, marks=marks)


def compute_softmax(x):
    return exp(x) / exp(x).sum(-1, keepdims=True)


# fmt: off
INFINITIES_AND_NAN = [
    make_case("two -inf", "logaddexp", -inf, -inf, expected=-inf),
    make_case("two inf", "logaddexp", inf, inf, expected=inf),
    make_case("NaN overrides inf", "logaddexp", inf, nan, expected=nan),
    make_case("difference overflows", "logaddexp", 1.5e308, -1.5e308, expected=1.5e308),
    make_case("term underflows", "logaddexp", 3.0, -900.0, expected=3),
    make_case("terms overflow", "logaddexp", 1000.0, 1000.0, expected=1000 + log(2)),
    make_case("only -inf", "logsumexp", [-inf] * 37, expected=-inf),
    make_case("empty list", "logsumexp", [], expected=-inf),
    make_case("empty matrix", "logsumexp", np.zeros((2, 0)), expected=-inf),
    make_case("scan of padding", "logcumsumexp", [-inf, -inf, 0.5, -inf, 1.5],
              expected=[-inf, -inf, 0.5, 0.5, 1.5 + LOG1P_INV_E]),
    make_case("scan of two inf", "logcumsumexp", [0.5, inf, inf, 2], expected=[0.5, inf, inf, inf]),
    make_case("scan of NaN", "logcumsumexp", [0.5, nan, 3], expected=[0.5, nan, nan]),
]
RANGE = [
    make_case("scan beyond the range of exp", "logcumsumexp", [-900, -899, 5, 950],
              expected=[-900, -899 + LOG1P_INV_E, 5, 950]),
    make_case("exclusive before a jump", "logcumsumexp", [1, 60], exclusive=True,
              expected=[-inf, 1]),
    make_case("reverse and exclusive", "logcumsumexp", [0, 0, 0], reverse=True, exclusive=True,
              expected=[log(2), 0, -inf]),
    make_case("tiny sum", "logsumexp", [0, -45], expected=exp(-45)),
    make_case("tiny scan", "logcumsumexp", [-45, 0, -45], expected=[-45, exp(-45), 2 * exp(-45)]),
    make_case("term count exceeds float16", "logsumexp", np.zeros(70_000, np.float16),
              expected=log(70_000), marks=pytest.mark.cpu_only),
]
# The inputs and expected values are from the tests of the dfdx library.
VECTOR, MATRIX = [-2, -1, 0, 1, 2], [[-2, -1, 0], [1, 4, 7]]
FLOAT32 = [
    make_case("vector", "logsumexp", f32(VECTOR), expected=2.4519143),
    make_case("matrix", "logsumexp", f32(MATRIX), axis=1, expected=[0.40760595, 7.0509458]),
    make_case("vector gradient", "logsumexp_grad", f32(VECTOR), 1.0,
              expected=compute_softmax(VECTOR)),
    make_case("matrix gradient", "logsumexp_grad", f32(MATRIX), 0.5, axis=1,
              expected=compute_softmax(MATRIX) / 2),
]
WEIGHTS_AND_DIFFERENCES = [
    make_case("maximum has zero weight", "logsumexp", [-850, 4], b=[1, 0], expected=-850),
    make_case("NaN has zero weight", "logsumexp", [1, nan], b=[2, 0], expected=1 + log(2)),
    make_case("maxima cancel", "logsumexp", [800, 800, 799], b=[1, -1, 1], expected=799),
    make_case("all weights zero", "logsumexp", [800, 1], b=[0, 0], return_sign=True,
              expected=(-inf, 0)),
    make_case("negative inf", "logsumexp", [inf, 1], b=[-1, 1], return_sign=True,
              expected=(inf, -1)),
    make_case("weights overflow", "logsumexp", [0, 0], b=[1e308] * 2, expected=log(2) + log(1e308)),
    make_case("masked maximum", "logsumexp", np.ma.masked_equal([1.0, 9.0, 2.0], 9),
              expected=2 + LOG1P_INV_E, marks=pytest.mark.cpu_only),
    make_case("mean without NaN", "logmeanexp", [3.0, nan, 3.0], where=[True, False, True],
              expected=3),
    make_case("close arguments", "logsubexp", 0, -1e-18, expected=log(1e-18)),
    make_case("limits", "logsubexp", [2, -inf, inf], [2, -inf, 1], expected=[-inf, -inf, inf]),
    make_case("undefined difference", "logsubexp", [1, inf], [2, inf], expected=[nan, nan]),
    make_case("domain limits", "log1mexp", [-1e-20, -50, 0, -inf],
              expected=[log(1e-20), -exp(-50), -inf, 0]),
]
SOFTMAX = [
    make_case("maximum element", "log_softmax", [0, -45], expected=[-exp(-45), -45]),
    make_case("one inf", "softmax", [0.5, inf, -2], expected=[0, 1, 0]),
    make_case("unsigned input", "softmax", np.uint8([1, 2, 4]),
              expected=compute_softmax([1, 2, 4])),
    make_case("all terms excluded", "softmax", [1.0, 2.0], where=[False, False], expected=[0, 0]),
    make_case("return_logsumexp", "softmax", [7.0, 7.0], return_logsumexp=True,
              expected=([0.5, 0.5], 7 + log(2))),
]
COMPLEX = [
    make_case("phases above pi", "logaddexp", 1 + 7j, 0.5 + 8j,
              expected=log(exp(1 + 7j) + exp(0.5 + 8j))),
    make_case("tiny phase", "logaddexp", 0j, -1 + 1e-25j,
              expected=complex(LOG1P_INV_E, 1e-25 / (1 + e))),
    make_case("tiny complex sum", "logsumexp", [0, -45 + 1j], expected=exp(-45 + 1j)),
    make_case("zero with a phase", "logcumsumexp", [complex(-inf, 1), 2 + 0.5j],
              expected=[-inf, 2 + 0.5j]),
    make_case("inf with a phase", "logcumsumexp", [2 + 0.5j, complex(inf, 1), 3j],
              expected=[2 + 0.5j, complex(inf, 1), complex(inf, 1)]),
    make_case("two phases at inf", "logaddexp", complex(inf, 0.25), complex(inf, 1),
              expected=complex(inf, nan)),
]
LOG_SUM_GRADIENTS = [
    make_case("large pair", "logaddexp_grad", 1000.0, 1000.0, 1.0, expected=(0.5, 0.5)),
    make_case("pair of -inf", "logaddexp_grad", -inf, -inf, 1.0, expected=(0, 0)),
    make_case("broadcast axes reduced", "logaddexp_grad", np.zeros((4, 1)), np.zeros((1, 2)), 1.0,
              expected=([[1]] * 4, [[2, 2]])),
    make_case("empty broadcast axis reduced", "logaddexp_grad", np.zeros((4, 1)), np.zeros((1, 1,
              0)), 1.0, expected=([[0]] * 4, [[[]]])),
    make_case("sum rounds to a term", "logsumexp_grad", f32([3e7, 3e7]), 1.0, expected=[0.5, 0.5]),
    make_case("inf has the whole gradient", "logsumexp_grad", [inf, 1.5], 1.0, expected=[1, 0]),
    make_case("zero weight", "logsumexp_grad", [0.0, 1.0], 1.0, b=[2.0, 0.0],
              expected=([1, 0], [0.5, e / 2])),
    make_case("leading padding", "logcumsumexp_grad", [-inf, -inf, 0.5, 1.5], [0, 0, 1, 1],
              expected=[0, 0, 1 + 1 / (1 + e), e / (1 + e)]),
    make_case("signed grad", "logcumsumexp_grad", [-700, 100, 100], [1, -3, 4],
              expected=[1, -1, 2]),
    make_case("trailing NaN", "logcumsumexp_grad", [1, 1, nan], [1, 1, 0], expected=[1.5, 0.5, 0]),
    make_case("conjugate", "logsumexp_grad", Z, 1.0, expected=compute_softmax(Z).conj()),
]
PRODUCTS = [
    make_case("one zero", "cumprod_grad", [3, 0, 5, 2], 1.0, expected=[1, 48, 0, 0]),
    make_case("two zeros", "cumprod_grad", [3, 0, 5, 0, 2], 1.0, expected=[1, 18, 0, 0, 0]),
    make_case("exclusive product", "cumprod_grad", [-2, 3, -4], 1.0, exclusive=True,
              expected=[4, -2, 0]),
    make_case("prefix underflows", "cumprod_grad", [1e-200, 1e-200, 1e200], [0, 0, 1],
              expected=[1, 1, 0]),
    make_case("product overflows", "cumprod_grad", [1e200, 1e200], 1.0, expected=[1e200, 1e200]),
    make_case("zero before overflow", "cumprod_grad", [2, 0, 1e200, 1e200], 1.0,
              expected=[1, inf, 0, 0]),
    make_case("trailing inf", "cumprod_grad", [2, 3, inf], [1, 1, 0], expected=[4, 2, 0]),
    make_case("maxima at different inner indices", "logmatmulexp", [[0, -2000], [-2000, 0]],
              [[-2000, 0], [0, -inf]], expected=[[log(2) - 2000, 0], [0, -2000]]),
]
# fmt: on
CASES = INFINITIES_AND_NAN + RANGE + FLOAT32 + WEIGHTS_AND_DIFFERENCES
CASES += SOFTMAX + COMPLEX + LOG_SUM_GRADIENTS + PRODUCTS


def assert_closed_form(results, expected_results):
    for result, expected in zip(ensure_tuple(results), ensure_tuple(expected_results), strict=True):
        assert result.shape == np.shape(expected)
        for component in (np.real, np.imag):
            actual = np.asarray(component(result), np.float64)
            np.testing.assert_allclose(
                actual, component(expected), TOLERANCE[result.real.dtype.name]
            )


@pytest.mark.parametrize(("function", "args", "options", "expected"), CASES)
def test_case_matches_its_closed_form(api, function, args, options, expected):
    with record_fp_exceptions() as exceptions:
        results = getattr(api, function)(*args, **options)
    assert_closed_form(results, expected)
    values = np.concatenate([np.ravel(component) for component in ensure_tuple(expected)])
    assert not exceptions or np.isnan(values).any() or (values == inf).any()


def test_scan_of_a_matrix_requires_an_axis(api):
    with pytest.raises(ValueError, match="axis"):
        api.logcumsumexp(np.zeros((2, 2)))


def test_integers_give_float64_and_a_python_scalar_weight_does_not_promote(api):
    assert api.logsumexp(np.int8([1, 2])).dtype == np.float64
    assert api.logsumexp(f32([1, 2]), b=0.5).dtype == np.float32


@pytest.mark.cpu_only
def test_float32_methods_accumulate_terms_smaller_than_one_ulp_of_the_sum(api):
    assert_closed_form(
        api.logaddexp.accumulate(np.full(50_000, -5000, f32))[-1], log(50_000) - 5000
    )
    assert_closed_form(api.logaddexp.reduce(np.zeros((4_000_000, 2), f32), axis=0), [log(4e6)] * 2)


# Padding values that lengthen each operand of a case without changing its result.
PADDING = {
    "logsumexp": {"x": -inf, "b": 1},
    "logmeanexp": {"x": nan, "where": False},
    "softmax": {"x": -inf, "where": False},
    "log_softmax": {"x": -inf},
    "logsumexp_grad": {"x": -inf, "b": 1},
    "logcumsumexp": {"x": -inf},
    "logcumsumexp_grad": {"x": -inf, "grad": 0},
    "cumprod_grad": {"x": 1, "grad": 0},
}
ELEMENTWISE = {"logaddexp": (1, 2), "logsubexp": (2, 1), "log1mexp": (-1,)}
ELEMENTWISE["logaddexp_grad"] = (1, 2, 3)


def is_one_short_row(function, args, *_):
    x = args[0]
    if function in ELEMENTWISE:
        return np.ndim(x) < 2
    return function in PADDING and np.ndim(x) == 1 and 0 < len(x) < 9 and not np.ma.isMA(x)


def check_embedded(api, function, args, options, expected, step_count, indices):
    """Check a case with its steps at `indices` of a padded row of length `step_count`."""

    def embed_values(values, padding):
        values = np.asarray(values)
        padded = np.full(step_count, padding, np.result_type(values, padding))
        padded[indices] = values
        return padded

    if function in ELEMENTWISE:
        args = [embed_values(*pair) for pair in zip(args, ELEMENTWISE[function], strict=True)]
        expected = tuple(np.broadcast_to(value, len(indices)) for value in ensure_tuple(expected))
    else:
        padding = PADDING[function]
        options = {
            k: embed_values(v, padding[k]) if k in padding else v for k, v in options.items()
        }
        other_args = [embed_values(args[1], 0)] if "grad" in padding else args[1:]
        args = [embed_values(args[0], padding["x"]), *other_args]
    with np.errstate(invalid="ignore", over="ignore"):
        results = ensure_tuple(getattr(api, function)(*args, **options))
    assert_closed_form(
        tuple(actual[indices] if actual.ndim else actual for actual in results), expected
    )


@pytest.mark.parametrize(
    ("step_count", "boundaries"),
    [
        (300, [16, 112, 296]),
        pytest.param(2100, range(1, 115), marks=pytest.mark.cpu_only),
        pytest.param(1_100_000, [1040 * 529], marks=pytest.mark.cpu_only),
        pytest.param(70_000, [112 * 16, 272, 32_768, 35_000, 69_996], marks=pytest.mark.cpu_only),
    ],
    ids=["short", "every index", "longest partitions", "many partitions"],
)
def test_closed_forms_hold_at_any_index_of_a_long_row(api, step_count, boundaries):
    for case in filter(lambda case: is_one_short_row(*case.values), CASES):
        steps = np.arange(np.size(case.values[1][0]))
        spaced_indices = np.linspace(0, step_count - 1, len(steps)).astype(int)
        boundary_indices = [boundary - 1 + steps for boundary in boundaries]
        for indices in [spaced_indices, *boundary_indices]:
            try:
                check_embedded(api, *case.values, step_count, indices)
            except AssertionError as error:
                error.add_note(f"{case.id}, at {indices} of {step_count}")
                raise
