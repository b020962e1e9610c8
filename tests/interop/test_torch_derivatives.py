"""Derivatives of every order and mode are correct, at special values too."""

import itertools
import math
from functools import partial

import pytest

import npy_logspace as ls

torch = pytest.importorskip("torch")

from support import torch_reference  # noqa: E402
from support.torch_reference import CALLS, COMPLEX_CALLS, draw_tensor  # noqa: E402
from torch.autograd import forward_ad, gradcheck, gradgradcheck  # noqa: E402
from torch.func import jacfwd, jacrev  # noqa: E402

# PyTorch's own modules call its deprecated functions.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch", "ignore::FutureWarning:torch"
)

INF = math.inf
MODE_PAIRS = list(itertools.product([jacrev, jacfwd], repeat=2))
parametrize_calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def check_gradients(function, x):
    assert gradcheck(
        function, x, check_forward_ad=True, check_batched_grad=True, fast_mode=x.is_complex()
    )
    assert gradgradcheck(function, x, check_fwd_over_rev=True, fast_mode=True)


@parametrize_calls
def test_gradcheck_and_gradgradcheck_pass_in_both_modes(call):
    check_gradients(partial(call, ls.torch), draw_tensor(3, 4))


@pytest.mark.parametrize("call", COMPLEX_CALLS.values(), ids=COMPLEX_CALLS)
def test_complex_gradcheck_and_gradgradcheck_pass_in_both_modes(call):
    check_gradients(partial(call, ls.torch), draw_tensor(3, 4, dtype=torch.complex128))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("exclusive", [False, True])
def test_cumprod_has_every_derivative_at_zeros(reverse, exclusive):
    x = torch.tensor([[2, 0, 3, 0, 5], [0, 0, 0, 2, 3], [2, 3, 0, 5, 7]], dtype=torch.float64)
    function, reference = (
        partial(module.cumprod, dim=-1, reverse=reverse, exclusive=exclusive)
        for module in (ls.torch, torch_reference)
    )
    check_gradients(function, x.clone().requires_grad_())
    actual, expected = (jacrev(jacfwd(jacrev(f)))(x[1]) for f in (function, reference))
    assert expected.any()
    torch.testing.assert_close(actual, expected)


@parametrize_calls
def test_second_derivatives_agree_with_the_definition_in_every_mode(call):
    x = draw_tensor(3, 4).detach()
    expected = jacrev(jacrev(partial(call, torch_reference)))(x)
    for outer, inner in MODE_PAIRS:
        torch.testing.assert_close(outer(inner(partial(call, ls.torch)))(x), expected)


def differentiate_forward(function, tangent):
    return lambda x: torch.func.jvp(function, (x,), (tangent,))[1]


def differentiate_reverse(function, tangent):
    return lambda x: (torch.func.grad(function)(x) * tangent).sum()


@parametrize_calls
def test_third_derivatives_agree_with_the_definition(call):
    x, *tangents = (draw_tensor(3, 4, seed=seed).detach() for seed in range(4))

    def differentiate(module, modes):
        function = lambda x: call(module, x).sin().sum()  # noqa: E731
        for mode, tangent in zip(modes, tangents, strict=True):
            function = mode(function, tangent)
        return function(x)

    forward, reverse = differentiate_forward, differentiate_reverse
    expected = differentiate(torch_reference, [reverse] * 3)
    for modes in [[forward] * 3, [reverse] * 3, [forward, reverse, forward]]:
        torch.testing.assert_close(differentiate(ls.torch, modes), expected)


@pytest.mark.parametrize("call", COMPLEX_CALLS.values(), ids=COMPLEX_CALLS)
def test_nested_forward_mode_is_correct_on_complex_values(call):
    x, v, u = (draw_tensor(3, 4, dtype=torch.complex128, seed=seed).detach() for seed in range(3))
    actual, expected = (
        differentiate_forward(differentiate_forward(partial(call, module), v), u)(x)
        for module in (ls.torch, torch_reference)
    )
    torch.testing.assert_close(actual, expected)


def compute_weights(x):
    """Return the softmax w of a vector, and 1 - w with no cancellation."""
    terms = (x.double() - x.double().max()).exp()
    others = (1 - torch.eye(len(x), dtype=torch.float64)) @ terms
    return terms / terms.sum(), others / terms.sum()


def compute_logsumexp_hessian(x):
    weights, complements = compute_weights(x)
    return (-weights.outer(weights)).fill_diagonal_(0) + (weights * complements).diag()


def compute_softmax_hessian(x):
    """Of the first weight: w0 (c c' - H), where c = e0 - w, and H is the Hessian of logsumexp."""
    weights, complements = compute_weights(x)
    centered = torch.cat([complements[:1], -weights[1:]])
    return weights[0] * (centered.outer(centered) - compute_logsumexp_hessian(x))


# Each of these is logsumexp of three terms, up to a linear function.
LOGSUMEXP_FORMS = {
    "logsumexp": lambda x: ls.torch.logsumexp(x, 0),
    "groups": lambda x: ls.torch.logsumexp(x, 0, groups=[1, 1, 1], num_groups=2)[1],
    "log_softmax": lambda x: -ls.torch.log_softmax(x, 0)[0],
    "logcumsumexp": lambda x: ls.torch.logcumsumexp(x, 0)[-1],
    "reverse logcumsumexp": lambda x: ls.torch.logcumsumexp(x, 0, reverse=True)[0],
    "recurrence": lambda x: ls.torch.log_linear_recurrence(x.new_zeros(3), x, 0)[-1],
    "initial": lambda x: ls.torch.log_linear_recurrence(x.new_zeros(2), x[1:], 0, initial=x[0])[-1],
    "logmatmulexp": lambda x: ls.torch.logmatmulexp(x, x.new_full((3,), 0.3)),
}
POINTS = {
    "-inf": torch.tensor([0.5, -INF, 1.5], dtype=torch.float64),
    "float32 offset": torch.tensor([2.0, 0.0, 4.0]) + 3e7,
    "float64 offset": torch.tensor([2.0, 0.0, 4.0], dtype=torch.float64) - 1e16,
    "lowest float": torch.full((3,), torch.finfo(torch.float32).min),
    "first dominant": torch.tensor([0.0, -45.0, -47.0], dtype=torch.float64),
    "middle dominant": torch.tensor([-20.0, 10.0, -22.0]),
}
parametrize_points = pytest.mark.parametrize("x", POINTS.values(), ids=POINTS)


def assert_hessian_matches(function, x, expected):
    """The tolerance is relative to the largest entry, which is tiny at a dominant term."""
    eps = torch.finfo(x.dtype).eps
    for outer, inner in MODE_PAIRS:
        actual = outer(inner(function))(x)
        assert actual.dtype == x.dtype
        tolerance = 16 * eps * expected.abs().max().item()
        torch.testing.assert_close(actual.double(), expected, rtol=64 * eps, atol=tolerance)
        assert not actual[x == -INF].any()


@parametrize_points
@pytest.mark.parametrize("function", LOGSUMEXP_FORMS.values(), ids=LOGSUMEXP_FORMS)
def test_hessian_of_a_sum_matches_its_closed_form(function, x):
    assert_hessian_matches(function, x, compute_logsumexp_hessian(x))


@parametrize_points
def test_hessians_of_softmax_and_logaddexp_match_their_closed_forms(x):
    assert_hessian_matches(lambda x: ls.torch.softmax(x, 0)[0], x, compute_softmax_hessian(x))
    pair = x[:2]
    assert_hessian_matches(lambda x: ls.torch.logaddexp(*x), pair, compute_logsumexp_hessian(pair))


@pytest.mark.parametrize(("x1", "gap"), [(0, 1e-9), (1e15, 0.5), (0, 45), (3, INF)])
def test_hessians_of_differences_match_their_closed_forms(x1, gap):
    curvature = -math.exp(-gap) / math.expm1(-gap) ** 2
    expected = curvature * torch.tensor([[1, -1], [-1, 1]], dtype=torch.float64)
    x = torch.tensor([x1, x1 - gap], dtype=torch.float64)
    assert_hessian_matches(lambda x: ls.torch.logsubexp(*x), x, expected)
    assert_hessian_matches(lambda x: ls.torch.log1mexp(x[0]), x[1:] - x1, expected[:1, :1])


SUMS = {
    "logaddexp": lambda x: ls.torch.logaddexp(x, x.flip(0)),
    "logsumexp": lambda x: ls.torch.logsumexp(x, 0),
    "softmax": lambda x: ls.torch.softmax(x, 0),
    "logcumsumexp": lambda x: ls.torch.logcumsumexp(x, 0),
    "recurrence": lambda x: ls.torch.log_linear_recurrence(x, x, 0),
    "logmatmulexp": lambda x: ls.torch.logmatmulexp(x, x),
}


@pytest.mark.parametrize("function", SUMS.values(), ids=SUMS)
def test_term_of_weight_zero_contributes_nothing_whatever_its_tangent(function):
    x = torch.tensor([-INF, 1.0, -INF, 2.0, 0.5])
    finite = torch.tensor([0.0, 1.0, 0.0, -2.0, 3.0])
    undefined = torch.tensor([INF, 1.0, math.nan, -2.0, 3.0])
    gradient = torch.func.grad(lambda x: (function(x) * finite[: function(x).numel()].exp()).sum())
    for f in (function, gradient):
        actual, expected = (torch.func.jvp(f, (x,), (v,))[1] for v in (undefined, finite))
        torch.testing.assert_close(actual, expected)


def test_row_with_no_terms_has_zero_derivatives():
    for name in ("logaddexp", "logsumexp", "logcumsumexp", "recurrence", "logmatmulexp"):
        for outer, inner in MODE_PAIRS:
            assert not outer(inner(SUMS[name]))(torch.full((3,), -INF)).any()


@pytest.mark.parametrize("state", [1.0, INF, math.nan])
def test_no_derivative_crosses_a_reset(state):
    x = torch.tensor([[0.1, 0.2, -INF, 0.3], [state, 0.4, 0.5, 0.6]], dtype=torch.float64)

    def compute_last(module, x):
        return module.log_linear_recurrence(x[0], x[1], 0)[-1]

    expected = jacrev(jacrev(lambda x: compute_last(torch_reference, x[:, 2:])))(x)
    for outer, inner in MODE_PAIRS:
        actual = outer(inner(partial(compute_last, ls.torch)))(x)
        torch.testing.assert_close(actual[:, 2:, :, 2:], expected[:, 2:, :, 2:])
        if math.isfinite(state):
            torch.testing.assert_close(actual, expected)


def test_error_of_a_tangent_does_not_grow_along_a_long_float32_recurrence():
    length = 200_000
    log_a, log_b = torch.full((length,), -1e-6), torch.zeros(length)
    function = partial(ls.torch.log_linear_recurrence, log_a, dim=0)
    _, actual = torch.func.jvp(function, (log_b,), (torch.ones(length),))
    torch.testing.assert_close(actual, torch.ones(length), rtol=3e-7, atol=0)


@parametrize_calls
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_derivatives_have_the_dtype_of_the_input(call, dtype):
    x, v = (draw_tensor(3, 4, seed=seed).detach().to(dtype) for seed in range(2))

    def differentiate(module, x, v):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x.clone().requires_grad_(), v)
            y = call(module, dual)
            (gradient,) = torch.autograd.grad(y.sum(), dual)
            return [forward_ad.unpack_dual(z).tangent for z in (y, gradient)]

    expected = [y.to(dtype) for y in differentiate(torch_reference, x.double(), v.double())]
    tolerance = 16 * torch.finfo(dtype).eps
    torch.testing.assert_close(
        differentiate(ls.torch, x, v), expected, rtol=tolerance, atol=tolerance
    )


@pytest.mark.parametrize("name", ["where", "groups"])
def test_modifying_an_option_before_the_backward_pass_raises(name):
    option = torch.ones(3, dtype=torch.bool if name == "where" else torch.int64)
    y = ls.torch.softmax(draw_tensor(3), 0, **{name: option})
    option[0] = 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y[1].backward()
