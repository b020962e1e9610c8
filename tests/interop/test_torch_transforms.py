"""The functions and their derivatives are correct under torch.func and in captured graphs."""

import io
from functools import partial

import pytest

import npy_logspace as ls

torch = pytest.importorskip("torch")

from support import torch_reference  # noqa: E402
from support.torch_reference import CALLS, COMPLEX_CALLS, draw_tensor  # noqa: E402
from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

# PyTorch's own modules call its deprecated functions and read the `grad` of intermediate tensors,
# and `jit.trace` reports constant labels.
pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning:torch"),
    pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf"),
    pytest.mark.filterwarnings("ignore:torch.tensor results are registered as constants"),
]


def make_scalar_function(function):
    return lambda x: function(x).real.sin().sum()


def compute_vjp(function, x):
    y, vjp_function = torch.func.vjp(function, x)
    return vjp_function(y)


def compute_dual_tangent(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))).tangent


# Each takes a function of a (3, 4) tensor, and a tensor of shape (2, 3, 4).
TRANSFORMS = {
    "vjp": lambda f, x: compute_vjp(f, x[0]),
    "vmap": lambda f, x: torch.vmap(f, 1)(x.transpose(0, 1)),
    "vmap of vmap": lambda f, x: torch.vmap(torch.vmap(f))(torch.stack([x, x / 2])),
    "vmap of grad": lambda f, x: torch.vmap(torch.func.grad(make_scalar_function(f)))(x),
    "grad of vmap": lambda f, x: torch.func.grad(make_scalar_function(torch.vmap(f)))(x),
    "jvp of vmap": lambda f, x: torch.func.jvp(torch.vmap(f), (x,), (x.cos(),)),
    "autograd of vmap": lambda f, x: torch.autograd.grad(make_scalar_function(torch.vmap(f))(x), x),
    "autograd of jvp": lambda f, x: torch.autograd.grad(
        compute_dual_tangent(f, x[0]).real.sum(), x
    ),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x[0]),
    "grad of functionalize": lambda f, x: torch.func.grad(
        make_scalar_function(torch.func.functionalize(f))
    )(x[0]),
    "vectorized hessian": lambda f, x: torch.autograd.functional.hessian(
        make_scalar_function(f), x[0].real, vectorize=True
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_transforms_agree_with_the_definition(name):
    x = draw_tensor(2, 3, 4, dtype=torch.complex128 if name in COMPLEX_CALLS else torch.float64)
    for description, transform in TRANSFORMS.items():
        actual, expected = (
            transform(partial(CALLS[name], module), x) for module in (ls.torch, torch_reference)
        )
        torch.testing.assert_close(actual, expected, msg=f"{description}: {{}}".format)


@pytest.mark.parametrize("name", ["logsumexp", "logcumsumexp", "cumprod"])
def test_dim_0_of_a_scalar_under_vmap_is_not_the_batch_dimension(name):
    x = draw_tensor(3)
    torch.testing.assert_close(torch.vmap(partial(getattr(ls.torch, name), dim=0))(x), x)


@pytest.mark.parametrize("name", ["logaddexp", "logmatmulexp"])
@pytest.mark.parametrize("dims", [(0, 0), (None, 1), (1, None)], ids=str)
def test_vmap_gives_each_sample_the_gradients_of_broadcast_operands(name, dims):
    def compute_gradients(module):
        function = torch.func.grad(lambda *pair: getattr(module, name)(*pair).sum(), argnums=(0, 1))
        return torch.vmap(function, dims)(draw_tensor(3, 3), draw_tensor(3, 3, 3).mT)

    torch.testing.assert_close(compute_gradients(ls.torch), compute_gradients(torch_reference))


def test_each_sample_may_have_its_own_labels_and_mask():
    x, groups = draw_tensor(4), torch.tensor([[0, 1, 0, 1], [1, 1, 1, 0]])
    where = torch.tensor([[True, True, False, True], [False, True, True, True]])

    def compute_hessian(module, groups, where):
        function = partial(module.logsumexp, dim=0, where=where, groups=groups, num_groups=2)
        return torch.func.hessian(function)(x)

    actual = torch.vmap(partial(compute_hessian, ls.torch))(groups, where)
    expected = map(partial(compute_hessian, torch_reference), groups.tolist(), where)
    torch.testing.assert_close(actual, torch.stack(list(expected)))


def compute_loss(module, x):
    return sum(call(module, x).sin().sum() for call in CALLS.values())


class Model(torch.nn.Module):
    def forward(self, x):
        return compute_loss(ls.torch, x)


def export_and_reload(x):
    torch.export.save(torch.export.export(Model(), (x,)), buffer := io.BytesIO())
    return torch.export.load(buffer).module()


CAPTURES = {
    "export": export_and_reload,
    "decomposed export": lambda x: torch.export.export(Model(), (x,)).run_decompositions().module(),
    "trace": lambda x: torch.jit.trace(Model(), (x,), check_trace=False),
    "make_fx": lambda x: make_fx(Model())(x),
    "compile": lambda x: torch.compile(Model(), backend="eager", fullgraph=True),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("capture", CAPTURES)
def test_captured_graph_has_derivatives_in_both_modes(capture):
    captured, x = CAPTURES[capture](draw_tensor(3, 4, seed=1).detach()), draw_tensor(3, 4).detach()
    reference = partial(compute_loss, torch_reference)
    derivatives = [lambda f, x: f(x), compute_dual_tangent]
    derivatives.append(lambda f, x: torch.autograd.functional.hvp(f, x, x.cos()))
    if capture != "compile":  # PyTorch supports the transforms only inside a compiled function
        derivatives.append(lambda f, x: torch.func.jvp(f, (x,), (x.cos(),)))
        derivatives.append(lambda f, x: torch.vmap(f)(torch.stack([x, x / 2])))
    for differentiate in derivatives:
        torch.testing.assert_close(differentiate(captured, x), differentiate(reference, x))


def test_traced_graph_resolves_dim_dtype_and_group_count_at_each_call():
    def compute(module, x, groups):
        y = module.logaddexp(module.logcumsumexp(x, -1), x)
        return module.logsumexp(y, -1, groups=groups)

    example = torch.zeros(3), torch.zeros(3, dtype=torch.int64)
    traced = torch.jit.trace(lambda *x: compute(ls.torch, *x), example)
    x, groups = draw_tensor(2, 4), [2, 0, 1, 2]
    torch.testing.assert_close(traced(x, torch.tensor(groups)), compute(torch_reference, x, groups))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")  # from `torch.autograd.grad`
def test_traced_backward_pass_is_recorded():
    def compute_gradient(x):
        return torch.autograd.grad(ls.torch.logsumexp(x, 0), x)[0]

    traced, x = torch.jit.trace(compute_gradient, draw_tensor(4), check_trace=False), draw_tensor(5)
    torch.testing.assert_close(traced(x), x.softmax(0))


def test_every_function_compiles_as_one_graph_with_its_gradient():
    compiled, x = torch.compile(Model(), backend="aot_eager", fullgraph=True), draw_tensor(3, 4)
    actual, expected = compiled(x), compute_loss(torch_reference, x)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, x) for y in (actual, expected)))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_graph_accepts_other_sizes(backend):
    def compute(module, x):
        y = module.logaddexp(module.logcumsumexp(x.T, 0), module.cumprod(x.float(), 1).T)
        return module.logsumexp(module.logmatmulexp(module.softmax(y, 0), x[:, 0]), 0)

    compiled = torch.compile(
        partial(compute, ls.torch), backend=backend, fullgraph=True, dynamic=True
    )
    for x in (draw_tensor(3, 4), draw_tensor(5, 6)):
        actual, expected = compiled(x), compute(torch_reference, x)
        gradients = (torch.autograd.grad(y, x) for y in (actual, expected))
        torch.testing.assert_close(actual, expected, rtol=1e-5, atol=1e-6)
        torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-6)


COMPILED_TRANSFORMS = {
    "dual": lambda f: partial(compute_dual_tangent, f),
    "vmap of grad": lambda f: torch.vmap(torch.func.grad(f)),
    "hessian": torch.func.hessian,
    "nested jvp": lambda f: torch.func.jacfwd(torch.func.jacfwd(f)),
}


@pytest.mark.parametrize("transform", COMPILED_TRANSFORMS.values(), ids=COMPILED_TRANSFORMS)
def test_transforms_compile_as_one_graph(transform):
    function, reference = (
        transform(make_scalar_function(partial(module.logcumsumexp, dim=0)))
        for module in (ls.torch, torch_reference)
    )
    x = draw_tensor(2, 3).detach()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(x), reference(x))


def test_group_count_that_depends_on_the_labels_compiles():
    function = partial(ls.torch.logsumexp, dim=0)
    compiled, x = torch.compile(function, backend="aot_eager"), draw_tensor(4)
    for groups in ([0, 1, 1, 0], [2, 1, 0, 0]):
        expected = torch_reference.logsumexp(x, 0, groups=groups)
        torch.testing.assert_close(compiled(x, groups=torch.tensor(groups)), expected)


@pytest.mark.parametrize(
    ("name", "input_count", "options"),
    [
        ("logaddexp", 2, ()),
        ("logsumexp", 1, ([0], False)),
        ("log_softmax", 1, ([-1], True, torch.float32)),
        ("cumprod", 1, (-1, False, True)),
        ("logmatmulexp", 2, ()),
    ],
)
def test_opcheck_passes(name, input_count, options):
    assert name in ls.torch.__all__  # importing the module registers the operators
    inputs = [draw_tensor(4, 3, 2).permute(2, 0, 1), draw_tensor(3)][:input_count]
    inputs = [x.detach().bfloat16().requires_grad_() for x in inputs]
    torch.library.opcheck(getattr(torch.ops.npy_logspace, name), (*inputs, *options))
