"""The fast path of a call with `groups`, for NumPy arrays that need no conversion or broadcasting.

It accepts or declines, as the one in C does. The general path takes 30 µs longer.
"""

from inspect import Signature
from typing import Any

import numpy as np

from .._arrays.dtypes import FLOAT32, FLOAT64, INTP
from .._arrays.groups import Groups
from .._backends.numpy.groups import find_sorted_groups, run_groups
from .fast_path import CallHandler
from .schema import Schema

_DTYPES = frozenset([FLOAT32, FLOAT64])
_OPTION_TYPES = {
    "groups": np.ndarray,
    "axis": int,
    "num_groups": int,
    "reverse": bool,
    "exclusive": bool,
}


def make_grouped_fast_path(schema: Schema, signature: Signature) -> CallHandler | None:
    """Return None unless the function has `groups`, and its kernel has only step inputs."""
    if "groups" not in signature.parameters:
        return None
    variant = schema.variants[0]
    if any(operand.is_per_row for operand in variant.kernel.inputs):
        return None
    input_count, has_values = len(variant.inputs), variant.outputs[0].is_per_row
    option_types = {
        name: kind for name, kind in _OPTION_TYPES.items() if name in signature.parameters
    }

    def try_fast_path(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(args) == input_count + 1 and "axis" not in kwargs:
            args, kwargs = args[:-1], kwargs | {"axis": args[-1]}
        if len(args) != input_count or any(
            type(x) is not option_types.get(k) for k, x in kwargs.items()
        ):
            return None
        x, labels, count = args[0], kwargs["groups"], kwargs.get("num_groups")
        if not all(is_like(other, x) for other in args) or x.dtype not in _DTYPES:
            return None
        axis = kwargs.get("axis", 0 if x.ndim == 1 else x.ndim)
        if not (-x.ndim <= axis < x.ndim and labels.shape == (x.shape[axis],)):
            return None
        if not (labels.dtype is INTP and labels.size and labels.flags.carray):
            return None
        if (groups := find_sorted_groups(labels, count, has_values)) is None:
            bound = int(labels.view(np.uintp).max()) + 1  # huge if a label is negative
            if not bound <= (bound if count is None else count) <= labels.size + 1024:
                return None
            groups = Groups(labels, count or bound, has_values)
        options = kwargs.get("reverse", False), kwargs.get("exclusive", False), schema.name
        return run_groups(
            groups,
            variant.kernel_name,
            x.dtype,
            (*args, None),
            (axis % x.ndim,),
            None,
            True,
            *options,
        )[0]

    return try_fast_path


def is_like(x: Any, model: Any) -> bool:
    """Whether `x` is an aligned NumPy array with the shape and dtype of `model`."""
    return (
        type(x) is np.ndarray
        and x.dtype is model.dtype
        and x.shape == model.shape
        and x.flags.aligned
    )
