"""`ls.torch.hmm_log_likelihood` has first derivatives with respect to its four inputs."""

import itertools
import math
from functools import partial

import pytest

import npy_logspace as ls

torch = pytest.importorskip("torch")

from support.torch_reference import draw_tensor  # noqa: E402
from torch.func import jacfwd, jacrev  # noqa: E402

# PyTorch's own modules call its deprecated functions.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")

ALL_INPUTS = (0, 1, 2, 3)
# The shapes of the four inputs, and `lengths`.
MODELS = {
    "one sequence": ([(3, 2), (2, 2), (2,), (2,)], None),
    "shared matrix": ([(3, 4, 2), (2, 2), (2,), ()], [4, 1, 0]),
    "matrix for each sequence": ([(2, 3, 2), (2, 1, 2, 2), (2, 2), (2, 1)], [2, 3]),
    "matrix for each step": ([(2, 1, 3, 2), (1, 1, 2, 2, 2), (2,), (2, 1, 2)], [[3], [2]]),
    "one step": ([(2, 1, 3), (3, 3), (3,), (3,)], None),
}


def draw_model(shapes):
    return [draw_tensor(*shape, seed=seed) for seed, shape in enumerate(shapes)]


def enumerate_paths(emission, transition, initial, final, lengths=None):
    *batch, step_count, state_count = emission.shape
    transition = transition.expand(*batch, step_count - 1, state_count, state_count)
    initial, final = (x.expand(*batch, state_count) for x in (initial, final))
    lengths = torch.tensor(step_count if lengths is None else lengths).expand(batch)

    def score_path(index, path):
        score = initial[index][path[0]] + final[index][path[-1]]
        score = score + sum(emission[index][t, state] for t, state in enumerate(path))
        return score + sum(
            transition[index][t, *pair] for t, pair in enumerate(itertools.pairwise(path))
        )

    def sum_paths(index):
        if not (length := int(lengths[index])):
            return emission.new_zeros(())
        paths = itertools.product(range(state_count), repeat=length)
        return sum(score_path(index, path).exp() for path in paths).log()

    indices = itertools.product(*map(range, batch))
    return torch.stack([sum_paths(index) for index in indices]).reshape(batch)


@pytest.mark.parametrize(("shapes", "lengths"), MODELS.values(), ids=MODELS)
def test_value_and_jacobians_agree_with_the_enumeration_of_paths(shapes, lengths):
    inputs = draw_model(shapes)
    function, reference = (
        partial(f, lengths=lengths) for f in (ls.torch.hmm_log_likelihood, enumerate_paths)
    )
    torch.testing.assert_close(function(*inputs), reference(*inputs))
    expected = jacrev(reference, ALL_INPUTS)(*inputs)
    for differentiate in (jacrev, jacfwd):
        torch.testing.assert_close(differentiate(function, ALL_INPUTS)(*inputs), expected)
    vectorized = torch.autograd.functional.jacobian(
        function, tuple(inputs), vectorize=True, strategy="forward-mode"
    )
    torch.testing.assert_close(vectorized, expected)
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, fast_mode=True)


def test_padding_impossible_and_unused_sequences_contribute_exactly_zero():
    emission, transition = draw_model([(4, 3, 2), (2, 2)])
    expected = torch.autograd.grad(
        enumerate_paths(emission[0, :2], transition, *torch.zeros(2)), (emission, transition)
    )
    padded = emission.detach().clone()
    padded[0, 2], padded[1, 0], padded[2, 1] = math.nan, math.nan, -math.inf
    y = ls.torch.hmm_log_likelihood(padded.requires_grad_(), transition, lengths=[2, 3, 3, 0])
    grad = torch.tensor([1, 0, math.nan, math.inf], dtype=torch.float64)
    torch.testing.assert_close(torch.autograd.grad(y, (padded, transition), grad), expected)


def test_sequences_of_no_steps_have_zero_gradients():
    inputs = draw_model([(2, 0, 3), (3, 3), (3,), (3,)])
    y = ls.torch.hmm_log_likelihood(*inputs)
    assert y.tolist() == [0, 0]
    assert not any(x.any() for x in torch.autograd.grad(y.sum(), inputs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_result_and_gradient_have_the_dtype_of_the_inputs(dtype):
    inputs = [x.detach().to(dtype).requires_grad_() for x in draw_model([(2, 3, 2), (2, 2)])]
    actual = ls.torch.hmm_log_likelihood(*inputs, 0.5)
    expected = enumerate_paths(*(x.double() for x in inputs), *torch.tensor([0.5, 0])).to(dtype)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (actual, expected)))


def test_vmap_over_lengths_and_compile_agree_with_the_enumeration_of_paths():
    inputs, lengths = draw_model([(3, 2), (2, 2), (2,), (2,)]), torch.tensor([3, 1])
    expected = torch.stack([enumerate_paths(*inputs, length) for length in lengths.tolist()])
    function = torch.vmap(lambda length: ls.torch.hmm_log_likelihood(*inputs, lengths=length))
    for f in (function, torch.compile(function, backend="aot_eager", fullgraph=True)):
        actual = f(lengths)
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(y.sum(), inputs, retain_graph=True) for y in (actual, expected))
        )


@pytest.mark.parametrize("outer", [jacrev, jacfwd])
@pytest.mark.parametrize("inner", [jacrev, jacfwd])
def test_second_derivative_raises(outer, inner):
    with pytest.raises(NotImplementedError, match="no second derivative"):
        outer(inner(ls.torch.hmm_log_likelihood))(*draw_model([(3, 2), (2, 2)]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"log_transition": torch.ones(2, 4, 4)}, ValueError, r"`log_transition` has shape \(2, 4"),
        ({"log_initial": torch.ones(3)}, ValueError, r"`log_initial` has shape \(3,\)"),
        ({"log_final": [0.0]}, TypeError, "`log_final` must be a Tensor"),
        ({"lengths": [1, 2, 3]}, ValueError, r"`lengths` has shape \(3,\)"),
        ({"lengths": [1, 4]}, ValueError, "`lengths` contains 4"),
        ({"lengths": [1.0, 2.0]}, TypeError, "`lengths` must hold integers"),
    ],
)
def test_invalid_argument_raises_an_error_that_names_it(options, error, message):
    arguments = {"log_emission": torch.ones(2, 3, 4), "log_transition": torch.ones(4, 4)}
    with pytest.raises(error, match=message):
        ls.torch.hmm_log_likelihood(**arguments | options)
