"""The references of the derivatives and the recurrence agree with their definitions.

Each definition is evaluated directly in mpmath, and differentiated by a finite difference.
"""

from functools import partial

import mpmath
import numpy as np
import pytest
from support import high_precision
from support.conformance import get_reference
from support.distributions import draw_grads, draw_logs
from support.expected import ensure_tuple

MP = mpmath.mp.clone()
MP.prec = 400
STEP = MP.mpf(2) ** -170
# Lengths on both sides of the size at which the references switch from mpmath to longdouble.
LENGTHS = [3, high_precision.MAX_MPMATH_SIZE + 2]
exp, log, convert_to_mpmath = (np.frompyfunc(f, 1, 1) for f in (MP.exp, MP.log, MP.mpmathify))


def compute_recurrence(log_a, log_b, initial):
    states = [exp(initial)]
    for a, b in zip(exp(log_a), exp(log_b), strict=True):
        states.append(a * states[-1] + b)
    return log(np.array(states[1:]))


def compute_vjp(function, inputs, grad):
    inputs, gradients = [np.asarray(convert_to_mpmath(x)) for x in inputs], []
    y = function(*inputs)
    for x in inputs:
        gradients.append(np.empty(x.shape, object))
        for index in np.ndindex(x.shape):
            x[index] += STEP
            gradients[-1][index] = np.sum(np.conj(function(*inputs) - y) / STEP * grad)
            x[index] -= STEP
    return gradients


def assert_reference_is_exact(name, args, definitions, **options):
    """The reference may use a twentieth of the error bound."""
    results = ensure_tuple(get_reference(name)(*args, **options))
    for expected, exact in zip(results, definitions, strict=True):
        exact = np.frompyfunc(high_precision.MP.mpmathify, 1, 1)(exact)
        value = high_precision.round_to_longdouble(np.asarray(exact))
        assert (abs(value - expected.value) <= expected.error_bound / 20 + 1e-45).all(), name


@pytest.fixture(params=["normal", "large_offset", "below_epsilon"])
def draw_input(request, rng):
    return partial(draw_logs, request.param, rng)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_softmax_derivatives(rng, draw_input, dtype, length):
    x, grad = draw_input((length,), dtype), draw_grads(rng, (length,), dtype)
    for name, function in [
        ("softmax_grad", lambda x: exp(x) / exp(x).sum()),
        ("log_softmax_grad", lambda x: x - log(exp(x).sum())),
    ]:
        assert_reference_is_exact(name, (x, grad), compute_vjp(function, [x], grad))
    start, end = convert_to_mpmath(x), convert_to_mpmath(x) + STEP * convert_to_mpmath(grad)
    jvp = log(exp(end).cumsum() / exp(start).cumsum()) / STEP
    assert_reference_is_exact("logcumsumexp_jvp", (x, grad), [jvp])
    assert_reference_is_exact("logsumexp_jvp", (x, grad), [jvp[-1]])


@pytest.mark.parametrize("length", LENGTHS)
def test_recurrence_and_its_gradient(rng, draw_input, length):
    terms, grad = draw_input((length + 1,), "float64"), draw_grads(rng, (length,), "float64")
    log_a, log_b, initial = rng.normal(size=length), terms[1:], terms[0, ...]
    log_a[length // 2 + 1], log_b[1] = -np.inf, -np.inf
    y = compute_recurrence(*map(convert_to_mpmath, (log_a, log_b, initial)))
    assert_reference_is_exact("log_linear_recurrence", (log_a, log_b), [y], initial=initial)
    gradients = compute_vjp(compute_recurrence, (log_a, log_b, initial), grad)
    args = log_a, log_b, grad
    assert_reference_is_exact("log_linear_recurrence_grad", args, gradients, initial=initial)


@pytest.mark.parametrize(("a_shape", "b_shape"), [((2, 3), (3, 2)), ((2, 1, 2, 3), (2, 3, 1))])
def test_product_gradient(rng, draw_input, a_shape, b_shape):
    a, b = draw_input(a_shape, "float64"), rng.normal(size=b_shape)
    grad = draw_grads(rng, (a @ b).shape, "float64")
    gradients = compute_vjp(lambda a, b: log(exp(a) @ exp(b)), (a, b), grad)
    assert_reference_is_exact("logmatmulexp_grad", (a, b, grad), gradients)


@pytest.mark.parametrize("length", LENGTHS)
def test_difference_gradients(rng, length):
    x, grad = -np.exp(rng.normal(-3, 3, length)), draw_grads(rng, (length,), "float64")
    gradients = compute_vjp(lambda x: log(1 - exp(x)), [x], grad)
    assert_reference_is_exact("log1mexp_grad", (x, grad), gradients)
    gradients = compute_vjp(lambda x1, x2: log(exp(x1) - exp(x2)), (5 - x, 5 + x), grad)
    assert_reference_is_exact("logsubexp_grad", (5 - x, 5 + x, grad), gradients)
