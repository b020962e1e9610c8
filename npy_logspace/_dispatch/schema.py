"""The type of the entries in `schemas.py`."""

import math
from dataclasses import KW_ONLY, dataclass

from .._backends.kernels import Operand, get_kernel

_INITIAL = Operand("initial", "row_input", -math.inf)


class Variant:
    """A kernel of a function, with the parameters that supply its inputs."""

    def __init__(self, kernel_name: str, inputs: tuple[str, ...], schema: "Schema") -> None:
        self.kernel_name, self.inputs = kernel_name, inputs
        self.kernel = get_kernel(kernel_name)
        self.outputs = self.kernel.outputs
        operands = list(self.kernel.inputs)
        if _INITIAL.name in inputs:
            operands.insert(inputs.index(_INITIAL.name), _INITIAL)
        self.kernel_inputs = [name for name in inputs if name != _INITIAL.name]
        self.identities = [operand.identity for operand in operands]
        roles = [operand.role for operand in operands[: len(inputs)]]
        self.grad_index = len(inputs) - 1 if schema.is_gradient else None
        self.row_indices = [i for i, role in enumerate(roles) if role == "row_input"]
        self.step_indices = [
            i for i in range(len(inputs)) if i not in self.row_indices and i != self.grad_index
        ]
        """Of the forward inputs with a value at each step, which broadcast together."""
        self.has_optional_output = bool(schema.optional_output) and len(self.outputs) > 1
        self.required_output_count = len(self.outputs) - self.has_optional_output


@dataclass(eq=False)
class Schema:
    """The description of a public function, for the fast path, dispatch and the adapters.

    Parameters
    ----------
    name : str
        The name of the function, or of a ufunc and its method.
    kernels : dict
        For each kernel, the parameters that supply its inputs, in the kernel's order. If there are
        two, the first omits one input, and runs when that argument is None. `initial` is not the
        kernel's: it is a row input from which the function makes a scan's prefix.
    inputs : tuple of str, optional
        The operands of a function that has no kernel.
    optional_output : str, optional
        The boolean parameter that requests the kernel's last output.
    is_gradient : bool, optional
        The last input is the gradient of the forward result. The results are the gradients of the
        other inputs, in their order and with their shapes.
    is_ufunc : bool, optional
        Integers promote as in a ufunc.
    is_matrix_product : bool, optional
        The inputs are contracted as in `numpy.matmul`, and do not broadcast together.
    has_term_count : bool, optional
        After the only parameter, the kernel has a row input for the number of terms.
    has_sign : bool, optional
        The optional output is a sign, and the first result is then real.
    """

    name: str
    kernels: dict[str, tuple[str, ...]]
    _: KW_ONLY
    inputs: tuple[str, ...] = ()
    optional_output: str | None = None
    is_gradient: bool = False
    is_ufunc: bool = False
    is_matrix_product: bool = False
    has_term_count: bool = False
    has_sign: bool = False

    def __post_init__(self) -> None:
        self.variants = [Variant(kernel, names, self) for kernel, names in self.kernels.items()]
        signatures = list(self.kernels.values()) or [self.inputs]
        self.inputs = signatures[-1]
        self.forward_inputs = self.inputs[:-1] if self.is_gradient else self.inputs
        optional = (i for i, name in enumerate(self.inputs) if name not in signatures[0])
        self.optional_input_index = next(optional, None)
