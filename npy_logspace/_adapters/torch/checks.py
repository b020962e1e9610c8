"""Errors for the tensor types, layouts and devices that the kernels cannot read."""

from typing import Any

import torch
from torch import Tensor

BUILTIN_TYPES = (Tensor, torch.nn.Parameter)


def check_tensor(name: str, x: Any) -> bool:
    """Raise an error if `x` is unsupported. Return False if it is a subclass that may dispatch."""
    is_builtin = type(x) in BUILTIN_TYPES
    if not is_builtin:
        if not isinstance(x, Tensor):
            raise TypeError(f"`{name}` must be a Tensor, not {type(x).__name__}")
        if hasattr(x, "device_mesh"):  # importing the class itself takes a second
            raise _make_error(name, "is a DTensor", "use `to_local` or `full_tensor`")
    if x.is_nested:
        kind = "jagged" if x.layout == torch.jagged else "strided"
        raise _make_error(name, f"is a {kind} nested tensor", "use its values and `groups`")
    if x.layout != torch.strided:
        raise _make_error(name, f"has layout {x.layout}", "use `to_dense`")
    if not (x.is_cpu or x.is_cuda or x.is_meta):
        device = f"is on the {x.device.type.upper()} device {x.device}"
        raise _make_error(name, device, "move it to the CPU or to a CUDA device")
    return is_builtin


def check_same_device(name: str, tensors: Any) -> None:
    """Raise an error if `tensors`, of which all but the first may be None, differ in device."""
    device = tensors[0].device
    for x in tensors[1:]:
        if x is not None and x.device != device:
            raise RuntimeError(f"{name} has tensors on two devices, {device} and {x.device}")


def _make_error(name: str, cause: str, advice: str) -> Exception:
    return TypeError(f"`{name}` {cause}, which npy_logspace.torch does not support; {advice}")
