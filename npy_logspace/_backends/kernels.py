"""The declarations of the compiled kernels, as every back end sees them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import _npy_logspace as _core

# By their values in `src/kernels/common/roles.h`.
_KINDS = ("elementwise", "reduction", "scan", "scan_gradient")
_ROLES = {1: "step_input", 2: "output_gradient", 4: "step_output", 8: "row_input", 16: "row_output"}


class Operand(NamedTuple):
    """An operand of a kernel. `src/kernels/common/operands.h` defines the fields."""

    name: str
    role: str
    identity: float

    @property
    def is_output(self) -> bool:
        return self.role in ("step_output", "row_output")

    @property
    def is_per_row(self) -> bool:
        return self.role in ("row_input", "row_output")


class Kernel(NamedTuple):
    kind: str
    """One of "elementwise", "reduction", "scan" and "scan_gradient"."""
    operands: tuple[Operand, ...]
    """The inputs, and then the outputs."""
    field_count: int
    suffix_field_count: int
    gpu_buffer_count: int
    is_nondecreasing: bool
    has_independent_suffix: bool
    is_real_only: bool

    @property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if not operand.is_output)

    @property
    def outputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.is_output)

    @property
    def has_step_outputs(self) -> bool:
        return any(operand.role == "step_output" for operand in self.operands)


@cache
def get_kernel(name: str, dtype: np.dtype[Any] = np.dtype(float)) -> Kernel:  # noqa: B008
    """Return the declaration of the kernel `name`. Its operands do not depend on `dtype`."""
    kind, declarations, *properties = _core.describe_kernel(name, dtype)
    operands = tuple(Operand(name, _ROLES[role], identity) for name, role, identity in declarations)
    return Kernel(_KINDS[kind], operands, *properties)


def get_parallel_kernel(name: str) -> str:
    """Return the kernel to use where a row is split. `cumprod` is sequential, as NumPy's is."""
    return "parallel_cumprod" if name == "cumprod" else name
