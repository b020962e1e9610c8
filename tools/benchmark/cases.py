"""A benchmark case: an operation, a label and a function that builds its operands."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Call = Callable[[], Any]
Rng = np.random.Generator


@dataclass
class Operands:
    arrays: tuple[np.ndarray, ...]  # a gradient's last array is `grad`
    options: dict[str, Any] = field(default_factory=dict)
    as_lists: bool = False

    @property
    def arguments(self) -> tuple[Any, ...]:
        return tuple(array.tolist() for array in self.arrays) if self.as_lists else self.arrays


@dataclass(frozen=True)
class Case:
    operation: str
    label: str
    build_operands: Callable[[Rng], Operands]
    category: str = ""  # the key by which tables aggregate results

    @property
    def name(self) -> str:
        return f"{self.operation}: {self.label}"

    @property
    def forward_operation(self) -> str:
        return self.operation.removesuffix("_grad")

    @property
    def is_gradient(self) -> bool:
        return self.operation != self.forward_operation

    def make_operands(self, seed: int) -> Operands:
        return self.build_operands(make_rng(seed, self.name))


def make_rng(seed: int, name: str) -> Rng:
    """Return a generator that depends only on `seed` and `name`, not on which other cases run."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def make_operands_with_grad(
    rng: Rng, operation: str, arrays: tuple[np.ndarray, ...], **options: Any
) -> Operands:
    """Return the forward operands, with a random `grad` appended if `operation` is a gradient."""
    if operation.endswith("_grad"):
        x = arrays[0]
        is_reduction = operation.endswith("logsumexp_grad")
        x = x @ arrays[1] if operation == "logmatmulexp_grad" else x
        grad = np.empty_like(x.max(options["axis"]) if is_reduction else x)
        grad[...] = rng.normal(size=grad.shape)
        arrays = (*arrays, grad)
    return Operands(arrays, options)
