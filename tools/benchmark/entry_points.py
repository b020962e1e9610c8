"""The entry points of npy_logspace for each operation."""

from functools import partial

import numpy as np

import npy_logspace as ls

from .cases import Call, Operands
from .formulas import Array


def get_entry_points(operation: str, operands: Operands) -> dict[str, Call]:
    """Return every call that computes `operation` on `operands`, with the main function first."""
    (x, *other_arguments), options = operands.arguments, operands.options
    name = operation.split()[-1]
    match operation:
        case "weighted logsumexp" | "weighted logsumexp_grad":
            b, *grad = other_arguments
            return {f"{name}(b=)": partial(getattr(ls, name), x, *grad, b=b, **options)}
        case "masked logsumexp" | "masked logsumexp_grad":
            is_included, *grad = other_arguments
            function, masked = (
                partial(getattr(ls, name), **options),
                np.ma.array(x, mask=~is_included),
            )
            return {
                f"{name}(where=)": partial(function, x, *grad, where=is_included),
                f"{name}(masked array)": partial(function, masked, *grad),
            }
        case "softmax_and_sum":
            call = partial(ls.softmax, x, return_logsumexp=True, **options)
            return {"softmax(return_logsumexp=)": call}
        case "outer" | "reduceat":
            return {
                f"logaddexp.{name}": partial(getattr(ls.logaddexp, name), x, other_arguments[0])
            }
        case "grouped logsumexp" | "grouped softmax" | "grouped logcumsumexp":
            options = options if name == "logsumexp" else {}
            return {
                f"{name}(groups=)": partial(
                    getattr(ls, name), x, 0, groups=other_arguments[0], **options
                )
            }
        case "log_linear_recurrence_grad":
            return {name: lambda: ls.log_linear_recurrence_grad(x, *other_arguments, **options)[:2]}
        case "at":
            return {"logaddexp.at": partial(_call_at, x, *other_arguments)}

    functions = {name: getattr(ls, name)}
    has_scan_options = options.keys() != {"axis"}
    method = {"logsumexp": "reduce", "logcumsumexp": "accumulate"}.get(name)
    if method and not has_scan_options:
        functions[f"logaddexp.{method}"] = getattr(ls.logaddexp, method)
    if name in ls.gufuncs.__all__ and not has_scan_options and isinstance(options["axis"], int):
        functions[f"gufuncs.{name}"] = getattr(ls.gufuncs, name)
    return {
        entry: partial(function, x, *other_arguments, **options)
        for entry, function in functions.items()
    }


def _call_at(x: Array, indices: Array, destination: Array) -> Array:
    destination = destination.copy()
    ls.logaddexp.at(destination, indices, x)
    return destination
