"""Matrix products of DataArrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from ..._arrays.containers import DISPATCHED_LIBRARIES, get_library
from ..._arrays.labels import Labels
from ..._arrays.shapes import Array, expand_to_ndim
from .metadata import (
    Arguments,
    XarrayMetadata,
    align_operands,
    get_data,
    get_ndim,
    label_gradient,
    pad_gradient,
    remove_dims,
)


def multiply_labeled(
    compute: Callable[[Arguments], list[Array]],
    names: tuple[str, ...],
    arguments: Arguments,
    positional_labels: dict[str, Labels],
) -> list[Any]:
    """Contract the first operand's last dimension, wherever the second operand has it.

    If `arguments` has a `grad`, return the gradients.
    """
    a, b = operands = [arguments[name] for name in names]
    if not all(map(get_ndim, operands)):  # this raises the error for a scalar
        return compute(
            arguments | {name: np.empty((0,) * get_ndim(arguments[name])) for name in names}
        )
    labeled = {name: x for name in names if isinstance(x := arguments[name], xr.DataArray)}
    for name in names:
        if name not in labeled and get_ndim(arguments[name]) > 1:
            raise TypeError(f"`{name}` must be a DataArray too, to name the result's dimensions")
    inner = a.dims[-1] if names[0] in labeled else b.dims[-2:][0]
    a_dims, b_dims = (labeled[name].dims if name in labeled else (inner,) for name in names)
    if inner not in b_dims:
        raise ValueError(
            f"`{names[1]}` has dimensions {b_dims}, but needs {inner!r}, "
            f"the last one of `{names[0]}`"
        )
    originals, labeled = labeled, align_operands(labeled)
    row, column = remove_dims(a_dims, b_dims)[-1:], remove_dims(b_dims, a_dims)[-1:]
    stack = remove_dims((*a_dims, *remove_dims(b_dims, a_dims)), (inner, *row, *column))
    all_dims = (*stack, *row, inner), (*stack, inner, *column)
    a, b = (
        get_data(labeled[name], dims) if name in labeled else _convert_vector(arguments[name])
        for name, dims in zip(names, all_dims, strict=True)
    )
    # To matmul a stack of vectors is a matrix, so each vector gets one row or one column.
    rows, columns = (slice(None) if dim else None for dim in (row, column))
    matrices = dict(zip(names, (a[..., rows, :], b[..., columns]), strict=True))

    def multiply(out: Any) -> list[Array]:
        (y,) = compute(matrices | {"out": None if out is None else out[..., rows, columns]})
        return [y[..., rows or 0, columns or 0]]

    metadata, result_dims = XarrayMetadata(labeled.values()), (*stack, *row, *column)
    for name, labels in positional_labels.items():
        metadata.check_labels(name, labels, result_dims if name == "grad" else (inner,))
    if "grad" not in arguments:
        return metadata.compute_results(multiply, arguments.get("out"), [result_dims])

    if isinstance(grad := arguments["grad"], xr.DataArray):
        grad = get_data(pad_gradient(grad, metadata.coords), result_dims)
    grad = (
        expand_to_ndim(_convert_vector(grad), len(result_dims))[..., rows, columns]
        if get_ndim(grad)
        else grad
    )
    grad_a, grad_b = compute(matrices | {"grad": grad})
    gradients = zip(
        names, (grad_a[..., rows or 0, :], grad_b[..., columns or 0]), all_dims, strict=True
    )
    return [
        label_gradient(y, dims, originals[name], labeled[name]) if name in labeled else y
        for name, y, dims in gradients
    ]


def _convert_vector(x: Any) -> Array:
    return x if get_library(x) in DISPATCHED_LIBRARIES else np.asanyarray(x)
