"""The functions follow PyTorch's conventions for values, layouts, dtypes and errors."""

import itertools
import math

import numpy as np
import pytest
from support import reference, reference_gradients

import npy_logspace as ls

torch = pytest.importorskip("torch")

from support import torch_reference  # noqa: E402
from support.torch_reference import draw_tensor  # noqa: E402
from torch._subclasses import FakeTensorMode  # noqa: E402

from npy_logspace._adapters.torch import host_memory  # noqa: E402

# PyTorch's own modules call its deprecated functions.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")

SCAN_OPTIONS = [
    {"reverse": reverse, "exclusive": exclusive}
    for reverse, exclusive in itertools.product([False, True], repeat=2)
]
# Each function takes `ls.torch` or `torch`, and a tensor.
CALLS = {
    "logaddexp": lambda module, x: module.logaddexp(x, other=x.flip(-1) / 2),
    "logsumexp": lambda module, x: module.logsumexp(x, dim=-1),
    "logsumexp keepdim": lambda module, x: module.logsumexp(x, dim=(0,), keepdim=True),
    "logcumsumexp": lambda module, x: module.logcumsumexp(x, dim=0),
    "cumprod": lambda module, x: module.cumprod(x, dim=-1),
}
SOFTMAX_CALLS = {
    "softmax": lambda module, x: module.softmax(x, dim=-1),
    "log_softmax": lambda module, x: module.log_softmax(x, dim=0),
}
CALLS |= SOFTMAX_CALLS
LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "strided": lambda x: x[1:, ::2],
    "expanded": lambda x: x[:1].expand(3, 4),
    "conjugated": lambda x: x.conj(),
    "negated": lambda x: x.conj().imag if x.is_complex() else x,
    "scalar": lambda x: x[0, 0],
    "empty": lambda x: x[:0],
}
parametrize_calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
parametrize_dtypes = pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)


@parametrize_calls
@parametrize_dtypes
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_values_and_gradients_agree_with_pytorch_on_any_layout(call, layout, dtype):
    x = draw_tensor(3, 4, dtype=dtype)
    is_missing = dtype.is_complex and call in SOFTMAX_CALLS.values()  # from PyTorch
    baseline = torch_reference if is_missing else torch
    actual, expected = (call(module, layout(x)) for module in (ls.torch, baseline))
    torch.testing.assert_close(actual, expected)
    grad = draw_tensor(*actual.shape, dtype=actual.dtype).detach().conj()
    torch.testing.assert_close(*(torch.autograd.grad(y, x, grad) for y in (actual, expected)))


@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
def test_scan_and_its_gradient_meet_their_bounds(options):
    x = (draw_tensor(2, 300, dtype=torch.float32) * 100).detach().requires_grad_()
    y = ls.torch.logcumsumexp(x, 1, **options)
    y.backward(torch.ones_like(y))
    terms = x.detach().numpy()
    reference.logcumsumexp(terms, 1, **options).assert_matches(y.detach().numpy())
    expected = reference_gradients.logcumsumexp_grad(terms, np.float32(1), 1, **options)
    expected.assert_matches(x.grad.numpy())


@parametrize_calls
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_half_precision_is_rounded_once(call, dtype):
    x = (1 + draw_tensor(200, 200).detach() / 20).to(dtype)
    expected = call(torch, x.double()).to(dtype)
    torch.testing.assert_close(call(ls.torch, x), expected, rtol=torch.finfo(dtype).eps, atol=0)


def test_dtypes_are_promoted_as_in_pytorch():
    integers, float32_ones = torch.tensor([3, 7**10, 7**10], dtype=torch.int32), torch.ones(3)
    for call in [
        lambda module: module.logsumexp(integers, 0),
        lambda module: module.logaddexp(float32_ones, torch.tensor(1.0, dtype=torch.float64)),
        lambda module: module.logaddexp(float32_ones, float32_ones.double()),
        lambda module: module.cumprod(integers, 0),
        lambda module: module.cumprod(integers, 0, dtype=torch.float64),
    ]:
        torch.testing.assert_close(call(ls.torch), call(torch))
    products = ls.torch.cumprod(integers, 0, reverse=True, exclusive=True)
    assert products.tolist() == [7**20, 7**10, 1]


def list_allocation_sizes(function):
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    return [event.self_cpu_memory_usage for event in profile.events()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_tensors_are_read_in_place_even_with_a_wider_result(dtype):
    pytest.importorskip("ml_dtypes")
    x = draw_tensor(400, 60).detach().to(dtype).T[::2]
    sizes = list_allocation_sizes(lambda: ls.torch.logsumexp(x, 1, dtype=torch.float32))
    assert max(sizes) == 4 * len(x)


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax", "logcumsumexp"])
@pytest.mark.parametrize("has_ml_dtypes", [True, False])
@pytest.mark.parametrize("dtype", [None, torch.float32, torch.float64], ids=str)
def test_dtype_converts_bfloat16_input_first(name, has_ml_dtypes, dtype, monkeypatch):
    if not has_ml_dtypes:
        monkeypatch.delitem(host_memory.ARRAY_DTYPES, torch.bfloat16, raising=False)
    x = draw_tensor(3, 40).detach().bfloat16().requires_grad_()
    actual = getattr(ls.torch, name)(x, 1, dtype=dtype)
    expected = getattr(torch, name)(x.double(), 1).to(dtype or x.dtype)
    torch.testing.assert_close(actual, expected)
    grad = draw_tensor(*actual.shape).detach().to(actual.dtype)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, grad) for y in (actual, expected)))


def test_gradient_of_a_broadcast_bfloat16_operand_is_rounded_once():
    x, other = torch.zeros(2, dtype=torch.bfloat16, requires_grad=True), torch.full((2, 2), -6.0)
    grad = torch.tensor([[1.0, 1.0], [-1.0, -1.0]]).bfloat16()
    other[1] = -5.5  # the two weights nearly cancel
    (actual,) = torch.autograd.grad(ls.torch.logaddexp(x, other.bfloat16()), x, grad)
    expected = (torch.sigmoid(-other[0]) - torch.sigmoid(-other[1])).bfloat16()
    torch.testing.assert_close(actual, expected)


@pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
def test_complex32_is_computed_in_complex64():
    x = draw_tensor(3, 4, dtype=torch.complex64).detach().to(torch.complex32)
    actual, expected = ls.torch.logsumexp(x, 1), torch.logsumexp(x.to(torch.complex64), 1)
    assert actual.dtype == torch.complex32
    torch.testing.assert_close(actual.to(torch.complex64), expected, rtol=1e-3, atol=0)


@parametrize_calls
def test_cpu_autocast_gives_the_dtype_of_pytorch(call):
    for dtype in (torch.bfloat16, torch.float32):
        with torch.autocast("cpu", torch.bfloat16):
            actual, expected = (call(f, torch.ones(2, 3, dtype=dtype)) for f in (ls.torch, torch))
        assert actual.dtype == expected.dtype


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax", "logcumsumexp", "cumprod"])
def test_cuda_autocast_gives_the_dtype_of_pytorch_on_fake_tensors(name):
    function, torch_function = getattr(ls.torch, name), getattr(torch, name)
    torch.set_autocast_enabled("cuda", True)  # `torch.autocast` needs a device
    try:
        with FakeTensorMode():
            x = torch.empty(2, 3, dtype=torch.float16, device="cuda")
            assert function(x, 1).dtype == torch_function(x, 1).dtype
    finally:
        torch.set_autocast_enabled("cuda", False)


@pytest.mark.parametrize("call", torch_reference.CALLS.values(), ids=torch_reference.CALLS)
def test_results_and_inputs_keep_resizable_storage(call):
    x = draw_tensor(3, 4)
    y = call(ls.torch, x)
    (gradient,) = torch.autograd.grad(y.sum(), x)
    assert all(z.untyped_storage().resizable() for z in (x, y, gradient))


@pytest.mark.parametrize("call", torch_reference.CALLS.values(), ids=torch_reference.CALLS)
def test_inference_mode_gives_the_values_of_the_definition(call):
    with torch.inference_mode():
        x = draw_tensor(3, 4).detach()
        torch.testing.assert_close(call(ls.torch, x), call(torch_reference, x))


def test_large_result_is_correct():
    x = draw_tensor(1100, 1000, dtype=torch.float32).detach()  # large enough for huge pages
    torch.testing.assert_close(ls.torch.log_softmax(x, 1), x.log_softmax(1))


def test_floating_point_exceptions_are_not_reported():
    with np.errstate(all="raise"):
        assert ls.torch.log1mexp(torch.ones(1)).isnan()


def test_empty_and_excluded_groups_are_sums_of_no_terms():
    x, where = draw_tensor(3), torch.zeros(3, dtype=torch.bool)
    y = ls.torch.logsumexp(x, 0, groups=torch.tensor([2, 2, 2], dtype=torch.uint8), num_groups=4)
    assert y.isneginf().tolist() == [True, True, False, True]
    y = ls.torch.logsumexp(x, 0, where=where, groups=[-1, -1, -1])
    assert y.shape == (0,)
    (gradient,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    assert gradient.tolist() == torch.autograd.grad(gradient.sum(), x)[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "shapes",
    [
        ((3,), (3,)),
        ((2, 4, 3), (3,)),
        ((4, 3), (2, 3, 5)),
        ((2, 1, 4, 3), (6, 3, 5)),
        ((0, 3), (3, 2)),
    ],
    ids=str,
)
def test_logmatmulexp_has_the_shape_rules_of_matmul(shapes):
    inputs = [draw_tensor(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    actual, expected = (module.logmatmulexp(*inputs) for module in (ls.torch, torch_reference))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (actual, expected)))


def test_recurrence_takes_a_number_as_initial_and_keeps_the_dtype():
    log_a, log_b = (draw_tensor(2, 5, dtype=torch.float32, seed=seed) for seed in range(2))
    actual = ls.torch.log_linear_recurrence(log_a, log_b, -1, initial=2)
    torch.testing.assert_close(actual, torch_reference.log_linear_recurrence(log_a, log_b, -1, 2))
    assert ls.torch.log_linear_recurrence(log_a[:, :0], log_b[:, :0], 1, initial=2).shape == (2, 0)
    scalar = ls.torch.log_linear_recurrence(torch.tensor(1), torch.tensor(3), 0, initial=2.0)
    torch.testing.assert_close(scalar, torch.tensor(3 + math.log(2)))


def test_subclass_and_meta_tensors_keep_their_type_and_device():
    class Subclass(torch.Tensor):
        pass

    assert type(ls.torch.softmax(torch.ones(3).as_subclass(Subclass), 0)) is Subclass
    y = ls.torch.logsumexp(torch.ones(3, 4, device="meta"), 0)
    assert (y.device.type, y.shape) == ("meta", (4,))
    with pytest.raises(RuntimeError, match="two devices, cpu and meta"):
        ls.torch.logaddexp(torch.ones(4), y)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize(
    ("make_tensor", "message"),
    [
        (lambda x: torch.nested.nested_tensor([x, x[1:]], layout=torch.jagged), "jagged"),
        (lambda x: torch.nested.nested_tensor([x, x[1:]]), "strided nested"),
        (lambda x: x.to_sparse(), "sparse_coo"),
        (lambda x: x.to_mkldnn(), "mkldnn"),
        (lambda x: x.to(torch.float8_e5m2), "float8_e5m2"),
    ],
)
def test_unsupported_tensor_raises_an_error_that_names_it(make_tensor, message):
    x = make_tensor(torch.ones(3))
    for call in (lambda: ls.torch.logsumexp(x, -1), lambda: ls.torch.logaddexp(x, x)):
        with pytest.raises(TypeError, match=message):
            call()


def test_mps_tensor_raises_an_error_that_names_it():
    with FakeTensorMode(), pytest.raises(TypeError, match="`input` is on the MPS device"):
        ls.torch.softmax(torch.empty(3, device="mps"), 0)


def test_dtensor_raises_an_error_that_names_it():
    distributed = pytest.importorskip("torch.distributed.tensor")
    store = pytest.importorskip("torch.testing._internal.distributed.fake_pg").FakeStore()
    torch.distributed.init_process_group("fake", rank=0, world_size=1, store=store)
    try:
        x = distributed.DTensor.from_local(torch.ones(3), distributed.DeviceMesh("cpu", [0]))
        with pytest.raises(TypeError, match="`input` is a DTensor"):
            ls.torch.logsumexp(x, 0)
    finally:
        torch.distributed.destroy_process_group()


def test_tensor_with_freed_storage_raises():
    x = torch.ones(3)
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="no allocated storage"):
        ls.torch.logsumexp(x, 0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda f, x: f.logsumexp(x, 1, groups=[0, -1, 0]), ValueError, "negative label -1"),
        (lambda f, x: f.softmax(x, 1, groups=[0, 2, 0], num_groups=2), ValueError, "label 2"),
        (lambda f, x: f.logsumexp(x, 1, groups=[0, 1]), ValueError, r"`groups` has shape \(2,\)"),
        (lambda f, x: f.cumprod(x, 1, groups=[0.0, 1.0, 0.0]), TypeError, "must hold integers"),
        (lambda f, x: f.logsumexp(x, (0, 1), groups=[0, 1]), ValueError, "single `dim`"),
        (lambda f, x: f.logsumexp(x, 1, num_groups=2), ValueError, "`groups` is not given"),
        (lambda f, x: f.logsumexp(x, 0, groups=[0, 0], num_groups=-1), ValueError, "negative"),
        (lambda f, x: f.logsumexp(x, 0, groups=[0, 0], num_groups=1.0), TypeError, "`num_groups`"),
        (lambda f, x: f.cumprod(x.long(), 0, groups=[0, 0]), TypeError, "floating"),
        (lambda f, x: f.softmax(x, 1, where=x), TypeError, "`where` must be boolean"),
        (lambda f, x: f.softmax(x[0], 0, where=x > 0), ValueError, "`where` has shape"),
        (lambda f, x: f.softmax(x, 1, torch.int64), TypeError, "`dtype` must be a floating"),
        (lambda f, x: f.softmax(x * 1j, 1, torch.float32), TypeError, "`dtype` is torch.float32"),
        (lambda f, x: f.cumprod(x, 1, dtype=np.float32), TypeError, "must be a torch.dtype"),
        (lambda f, x: f.logsubexp(x, x * 1j), TypeError, "real only"),
        (lambda f, x: f.log1mexp(x * 1j), TypeError, "real only"),
        (lambda f, x: f.logmatmulexp(x, x.T * 1j), TypeError, "real only"),
        (lambda f, x: f.logmatmulexp(x, x), RuntimeError, "`input` .* `other` .* inner lengths"),
        (lambda f, x: f.log_linear_recurrence(x, x, 0, initial=x), ValueError, "`initial` has"),
    ],
)
def test_invalid_argument_raises_an_error_that_names_it(call, error, message):
    with pytest.raises(error, match=message):
        call(ls.torch, torch.ones(2, 3))


def test_result_may_be_modified_in_place():
    x = draw_tensor(3)
    ls.torch.logsumexp(x, 0).mul_(2).backward()
    torch.testing.assert_close(x.grad, 2 * x.softmax(0))


def test_out_is_resized_and_is_rejected_under_autograd():
    x, out = draw_tensor(3, 4), torch.empty(0, dtype=torch.float64)
    assert ls.torch.logsumexp(x.detach(), 1, out=out) is out
    torch.testing.assert_close(out, x.logsumexp(1))
    with pytest.raises(RuntimeError, match="require a gradient"):
        ls.torch.logsumexp(x, 1, out=out)


@pytest.mark.parametrize("name", ["logsumexp", "logcumsumexp", "cumprod"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize(
    ("dim", "error"), [(1, IndexError), (-2, IndexError), (0.0, TypeError), (True, TypeError)]
)
def test_invalid_dim_raises_the_same_exception_as_pytorch_and_is_named(name, dtype, dim, error):
    x = torch.ones(3, dtype=dtype)
    with pytest.raises(error):
        getattr(torch, name)(x, dim)
    with pytest.raises(error, match="`dim`"):
        getattr(ls.torch, name)(x, dim)


def test_repeated_dim_raises_the_same_exception_as_pytorch():
    for module in (torch, ls.torch):
        with pytest.raises(RuntimeError, match="dim"):
            module.logsumexp(draw_tensor(3, 4), (1, -1))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda module, x: module.logaddexp(x, 1.0), "other"),
        (lambda module, x: module.logaddexp(1.0, x), "input"),
        (lambda module, x: module.logaddexp(x, x, out=x.numpy()), "out"),
        (lambda module, x: module.logsumexp(x.numpy(), 0), "input"),
        (lambda module, x: module.logcumsumexp(x.tolist(), 0), "input"),
        (lambda module, x: module.cumprod(x, 0, out=x.numpy()), "out"),
    ],
)
def test_non_tensor_argument_raises_type_error_as_in_pytorch(call, name):
    with pytest.raises(TypeError):
        call(torch, torch.ones(3))
    with pytest.raises(TypeError, match=f"`{name}` must be a Tensor"):
        call(ls.torch, torch.ones(3))
