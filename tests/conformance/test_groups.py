"""Each group meets the error bound, and has the special values, of a row of its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.conformance import (
    AXIS_OPERATIONS,
    REDUCTION_GRADIENTS,
    SCANS,
    draw_typical_input,
    make_arguments,
    make_operation_params,
)
from support.distributions import draw_grads
from support.groups import PATTERNS, check_grouped, draw_labels

import npy_logspace as ls


def check_operation(api, operation, x, rng, axis, labels, **extra_options):
    name, args, options = make_arguments(operation, x, rng, axis)
    if operation in REDUCTION_GRADIENTS:
        shape = (*x.shape[:axis], labels.max() + 1, *x.shape[axis + 1 :])
        args = x, draw_grads(rng, shape, x.dtype)
    return check_grouped(getattr(api, name), name, args, options | extra_options, labels)


@pytest.mark.parametrize(
    ("operation", "dtype"), make_operation_params(AXIS_OPERATIONS, ["float32"])
)
def test_bounds_hold_for_any_sizes_and_order(api, operation, dtype, rng):
    for index, pattern in enumerate(PATTERNS):
        shape, axis = [((700,), 0), ((130, 10), 0), ((3, 90, 2), 1), ((5, 150), 1)][index % 4]
        x, labels = (
            draw_typical_input(operation, rng, shape, dtype, axis),
            draw_labels(pattern, rng, shape[axis]),
        )
        check_operation(api, operation, x, rng, axis, labels)
        options = {"reverse": True} if operation in SCANS else {"where": rng.random(shape) < 0.8}
        check_operation(api, operation, x, rng, axis, rng.permutation(labels), **options)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("operation", "dtype"),
    make_operation_params(AXIS_OPERATIONS, ["float16", "float64", "complex64"]),
)
def test_bounds_hold_in_other_dtypes(api, operation, dtype, rng):
    x, labels = (
        draw_typical_input(operation, rng, (300,), dtype),
        draw_labels("heavy tail", rng, 300),
    )
    for order in (labels, rng.permutation(labels)):
        check_operation(api, operation, x, rng, 0, order)


@pytest.mark.parametrize("operation", SCANS)
def test_exclusive_scans_restart_in_each_group(api, operation, rng):
    x, labels = (
        draw_typical_input(operation, rng, (200,), "float32"),
        draw_labels("heavy tail", rng, 200),
    )
    for reverse in (False, True):
        check_operation(
            api, operation, x, rng, 0, rng.permutation(labels), exclusive=True, reverse=reverse
        )


@pytest.mark.parametrize("pattern", PATTERNS[2:])
@pytest.mark.parametrize("operation", ["logsumexp", "softmax", "logcumsumexp", "logcumsumexp_grad"])
def test_large_inputs_meet_the_bounds_with_the_same_bits_on_any_threads(
    operation, pattern, set_threads
):
    rng = np.random.default_rng(1)
    x, labels = (
        draw_typical_input(operation, rng, (150_001,), "float32"),
        draw_labels(pattern, rng, 150_001),
    )
    for order in (labels, rng.permutation(labels)):
        set_threads(1)
        expected = check_operation(ls, operation, x, np.random.default_rng(2), 0, order)[0]
        set_threads(5)
        name, args, options = make_arguments(operation, x, np.random.default_rng(2), 0)
        assert_array_equal(getattr(ls, name)(*args, groups=order, **options), expected)


@pytest.mark.parametrize("operation", ["logsumexp", "softmax", "logcumsumexp", "logcumsumexp_grad"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_special_values_stay_in_their_group(api, operation, value, rng):
    labels = draw_labels("small groups", rng, 120)
    x, (boundaries,) = rng.normal(size=120).astype(np.float32), np.nonzero(np.diff(labels))
    x[boundaries[::3]] = x[boundaries[1::5] + 1] = value
    order = rng.permutation(120)
    check_operation(api, operation, x, rng, 0, labels)
    check_operation(api, operation, x[order], rng, 0, labels[order])


def test_a_million_unsorted_terms_in_few_groups_do_not_accumulate_error(rng):
    labels = rng.integers(3, size=10**6)
    y = ls.logsumexp(np.full(10**6, -0.25, np.float32), groups=labels)
    assert_allclose(y, np.log(np.bincount(labels)) - 0.25, rtol=2 * np.finfo("f").eps)


@pytest.mark.cpu_only
def test_cumprod_has_numpy_values_in_each_group(api, rng):
    def compare(results, args, options):
        assert_array_equal(results[0], np.cumprod(args[0], -1))

    labels = rng.permutation(draw_labels("heavy tail", rng, 3000))
    check_grouped(
        api.cumprod, "cumprod", (rng.normal(1, 0.1, (3000, 2)),), {"axis": 0}, labels, compare
    )


def differentiate_softmax(x, grad):
    weights = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    return weights * (grad - (weights * grad).sum(-1, keepdims=True))


FORMULAS = {
    "cumprod": lambda x, _: np.cumprod(x, -1),
    "softmax_grad": differentiate_softmax,
    "log_softmax_grad": lambda x, g: (
        g - np.exp(x) * g.sum(-1, keepdims=True) / np.exp(x).sum(-1, keepdims=True)
    ),
    "logsumexp_jvp": lambda x, t: (np.exp(x) * t).sum(-1) / np.exp(x).sum(-1).clip(1e-30),
    "logcumsumexp_jvp": lambda x, t: np.cumsum(np.exp(x) * t, -1) / np.cumsum(np.exp(x), -1),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_other_functions_match_their_definitions_in_each_group(api, name, rng):
    def compare(results, args, options):
        expected = FORMULAS[name](args[0].astype(float), args[-1].astype(float))
        assert_allclose(results[0], expected, rtol=1e-5, atol=1e-5)

    args = tuple(rng.normal(size=(1 + (name != "cumprod"), 200, 3)).astype(np.float32))
    labels = rng.permutation(draw_labels("heavy tail", rng, 200))
    check_grouped(getattr(api, name), name, args, {"axis": 0}, labels, compare)


@pytest.mark.cpu_only
def test_scan_never_decreases_within_a_group(api, rng):
    labels = rng.permutation(draw_labels("large groups", rng, 60_000))
    y = api.logcumsumexp(rng.normal(-20, 9, 60_000).astype(np.float32), groups=labels)
    assert all((np.diff(y[labels == label]) >= 0).all() for label in np.unique(labels))


def test_empty_groups_are_sums_of_no_terms(api):
    x, labels = np.float32([1, 2]), np.array([3, 1])
    assert_array_equal(
        api.logsumexp(x, groups=labels, num_groups=5), [-np.inf, 2, -np.inf, 1, -np.inf]
    )
    assert_array_equal(api.logsumexp(x[:0], groups=labels[:0], num_groups=2), [-np.inf] * 2)
    assert (
        api.logsumexp(x[:0], groups=labels[:0]).shape
        == api.softmax(x[:0], groups=labels[:0]).shape
        == (0,)
    )
    assert_array_equal(api.logsumexp(x[:1], groups=labels[1:]), [-np.inf, 1])
    with np.errstate(invalid="ignore"):
        assert_array_equal(api.logmeanexp(x, groups=labels), [np.nan, 2, np.nan, 1])
    weights, log_sums = api.softmax(x, groups=labels, return_logsumexp=True)
    assert_array_equal(weights, [1, 1])
    assert_array_equal(log_sums, [-np.inf, 2, -np.inf, 1])
    y, sign = api.logsumexp(x, b=np.float32([-1, 1]), groups=labels, return_sign=True)
    assert_array_equal([y, sign], [log_sums, [0, 1, 0, -1]])


@pytest.mark.parametrize("starts", [[0, 1, 3, 40], [50, 2, 2, 99, 0], []])
def test_reduceat_matches_numpy(api, starts, rng):
    x, starts = rng.normal(size=(3, 100)).astype(np.float32), np.array(starts, np.intp)
    expected = np.logaddexp.reduceat(x.astype(float), starts, axis=1)
    assert_allclose(api.logaddexp.reduceat(x, starts, axis=1), expected, rtol=1e-6, atol=1e-6)
    with pytest.raises(IndexError, match="index 100"):
        api.logaddexp.reduceat(x, np.array([0, 100]), axis=1)


@pytest.mark.parametrize(
    "index",
    [
        [0, -1, 0, 5],
        ([1, 1], [[2], [2], [0]]),
        (slice(1, 4), [3, 3, 0]),
        ([0, 0], None, ..., [1, 1]),
        2,
        np.arange(6) > 2,
    ],
    ids=repr,
)
def test_at_matches_numpy(api, index, rng):
    a = rng.normal(size=(6, 4, 2)).astype(np.float32)
    b, expected = rng.normal(size=a[index].shape).astype(np.float32), a.astype(float)
    np.logaddexp.at(expected, index, b.astype(float))
    api.logaddexp.at(a, index, b)
    assert_allclose(a, expected, rtol=1e-6, atol=1e-6)
