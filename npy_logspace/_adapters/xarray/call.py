"""A public call on DataArrays, Variables or Datasets."""

from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np
import xarray as xr

from ..._arrays.containers import convert_container, is_container, is_masked
from ..._arrays.groups import check_group_order
from ..._arrays.labels import INDEX, Labels
from ..._arrays.shapes import Array, get_reduced_axes, unwrap_out
from ..._backends import find_libraries, get_backend
from ..._dispatch.fast_path import Function
from ..._dispatch.schema import Schema
from .datasets import map_over_variables
from .groups import LabeledGroups
from .metadata import (
    Arguments,
    Dims,
    XarrayMetadata,
    align_operands,
    get_data,
    get_ndim,
    get_option,
    label_gradient,
    pad_gradient,
    remove_dims,
)
from .products import multiply_labeled

_get_signature = cache(signature)


def call(schema: Schema, function: Function, args: Any, kwargs: Arguments, dim: Any) -> Any:
    """Call `function`, which takes no labels, on arguments that include an xarray object."""
    bound = _get_signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    arguments = bound.arguments
    if dim is not None:
        if "axis" not in arguments:
            raise TypeError(f"{schema.name} has no `axis`, so it does not take `dim`")
        if (axis := arguments["axis"]) is not bound.signature.parameters["axis"].default:
            raise ValueError(f"`axis` is {axis!r} and `dim` is {dim!r}, but only one may be given")
    if "out" in arguments:
        arguments["out"] = unwrap_out(arguments["out"])
    results = LabeledCall(schema, function, arguments, dim).run(arguments)
    return results[0] if len(results) == 1 else tuple(results)


class LabeledCall:
    """What is the same for each variable of a call. Every method returns a list of results."""

    def __init__(self, schema: Schema, function: Function, arguments: Arguments, dim: Any) -> None:
        self.schema, self.function, self.dim = schema, function, dim
        joined = [name for name in (*schema.forward_inputs, "where") if name in arguments]
        self.grad_name = schema.inputs[-1] if schema.is_gradient else None
        # In the order in which they bring their dimensions to the result.
        self.operand_names = [*joined, self.grad_name] if self.grad_name else joined
        # A join may drop terms, whose gradients are then 0. Other results have the joined labels.
        has_join = schema.is_gradient and len(joined) > 1
        self.gradient_names = [
            x for x in schema.forward_inputs if has_join and arguments[x] is not None
        ]
        # The names that `dim` or `axis` gives.
        names = arguments.get("axis") if dim is None else () if dim is ... else dim
        names = names if isinstance(names, tuple | list | set | frozenset) else [names]
        self.axis_names = [name for name in names if dim is not None or isinstance(name, str)]

    def run(self, arguments: Arguments) -> list[Any]:
        datasets = self._select_operands(arguments, xr.Dataset)
        out = arguments.get("out")
        if isinstance(out, xr.Dataset) or (datasets and out is not None):
            raise TypeError("`out` cannot be used with a Dataset")
        if not datasets:
            return self._run_on_variables(arguments)
        count = 1 + bool(arguments.get(str(self.schema.optional_output)))
        owners = self.gradient_names or [next(iter(datasets))] * count
        is_grouped = [
            arguments.get("groups") is not None and self.schema.variants[-1].outputs[i].is_per_row
            for i in range(len(owners))
        ]
        return map_over_variables(
            self._run_on_variables, arguments, datasets, self.axis_names, owners, is_grouped
        )

    def _select_operands(self, arguments: Arguments, kind: type) -> Arguments:
        return {name: x for name in self.operand_names if isinstance(x := arguments[name], kind)}

    def _run_on_variables(self, arguments: Arguments) -> list[Any]:
        """A Variable takes part as a DataArray without coordinates."""
        variables, out = self._select_operands(arguments, xr.Variable), arguments.get("out")
        has_data_array = bool(self._select_operands(arguments, xr.DataArray))
        converted = variables | ({"out": out} if isinstance(out, xr.Variable) else {})
        arguments = arguments | {
            name: xr.DataArray(x.to_base_variable()) for name, x in converted.items()
        }
        results = self._run_on_data_arrays(dict(arguments))
        for index, result in enumerate(results):
            owners = self.gradient_names
            is_variable = owners[index] in variables if owners else not has_data_array
            if result is arguments.get("out"):
                results[index] = out
            elif is_variable and isinstance(result, xr.DataArray):
                results[index] = result.variable
        return results

    def _run_on_data_arrays(self, arguments: Arguments) -> list[Any]:
        labeled, out = self._select_operands(arguments, xr.DataArray), arguments.get("out")
        if not labeled:  # there is nothing to align
            if self.dim is not None:
                raise TypeError(f"`dim` is {self.dim!r}, but no input is an xarray object")
            if not isinstance(out, xr.DataArray):
                return self._compute(arguments)
            first, *others = self._compute(arguments, out.data)
            return [first if is_masked(first) else out, *others]
        # pandas objects and lists are paired by position, so any labels of theirs must be equal.
        positional_labels = {}
        for name in self.operand_names:
            if name not in labeled and is_container(arguments[name]):
                arguments[name], positional_labels[name] = convert_container(arguments[name], name)
        if self.schema.is_matrix_product:
            return multiply_labeled(
                self._compute, self.schema.forward_inputs, arguments, positional_labels
            )
        return self._run_broadcast(arguments, labeled, positional_labels)

    def _run_broadcast(
        self,
        arguments: Arguments,
        labeled: dict[str, xr.DataArray],
        positional_labels: dict[str, Labels],
    ) -> list[Any]:
        variant = self.schema.variants[-1]
        row_inputs = [variant.inputs[index] for index in variant.row_indices]
        has_groups = arguments.get("groups") is not None  # a row input then has their dimension
        sources = [x for name, x in labeled.items() if not (has_groups and name in row_inputs)]
        dims = tuple(dict.fromkeys(dim for x in sources for dim in x.dims))
        if "axis" in arguments:
            arguments["axis"] = self._number_axes(arguments["axis"], dims)
        groups = LabeledGroups(arguments, sources, dims) if has_groups else None
        reduced_dims = tuple(dims[i] for i in get_reduced_axes(arguments.get("axis"), len(dims)))
        row_dims = remove_dims(dims, reduced_dims)
        for name in labeled.keys() & row_inputs:
            if groups:
                labeled[name] = groups.rename_row_input(name, labeled[name])
                continue
            unit_dims = [dim for dim in reduced_dims if labeled[name].sizes.get(dim) == 1]
            labeled[name] = labeled[name].squeeze(unit_dims, drop=True)
        # `grad` is left out of the join, since it has no effect on the forward call's terms.
        aligned = align_operands({name: x for name, x in labeled.items() if name != self.grad_name})
        # `initial` may be one step of a result, whose coordinates must not replace the steps'.
        step_coords = {
            key
            for x in sources
            for key, coord in x.coords.variables.items()
            if not set(coord.dims).isdisjoint(reduced_dims)
        }
        metadata = XarrayMetadata(
            x.drop_vars(step_coords, errors="ignore") if name in row_inputs else x
            for name, x in (aligned or labeled).items()
        )
        if groups:
            arguments["groups"], row_dims = groups.get_labels(metadata), dims
            for name in row_inputs:
                if name in labeled:
                    groups.check_row_input_size(name, labeled[name], arguments)
                elif labels := positional_labels.get(name):
                    check_group_order(name, labels.get((dims.index(groups.dim) - len(dims), INDEX)))
        for name in self.operand_names:
            operand, is_per_row = labeled.get(name, arguments[name]), name in row_inputs
            own_dims = row_dims if is_per_row and get_ndim(operand) <= len(row_dims) else dims
            _check_broadcast(name, operand, own_dims)
            if labels := positional_labels.get(name):
                metadata.check_labels(name, labels, own_dims, reduced_dims if is_per_row else ())
        arguments |= {name: get_data(x, dims) for name, x in aligned.items()}
        if self.grad_name in labeled:
            skipped_dims = reduced_dims if self.grad_name in row_inputs else ()
            coords = metadata.coords.drop_dims(skipped_dims, errors="ignore")
            grad = pad_gradient(labeled[self.grad_name], coords)
            arguments[self.grad_name] = get_data(grad, dims)

        if self.gradient_names:
            return [
                label_gradient(y, dims, labeled[name], aligned[name]) if name in labeled else y
                for name, y in zip(self.gradient_names, self._compute(arguments), strict=True)
            ]
        if arguments.get("keepdims") and not groups:
            arguments["keepdims"], row_dims = bool(dims), dims
            metadata.drop_coords(reduced_dims)
        is_scalar_scan = not dims and variant.kernel.kind == "scan"
        compute = partial(self._compute_scalar_scan if is_scalar_scan else self._compute, arguments)
        result_dims = [row_dims if output.is_per_row else dims for output in variant.outputs]
        if groups:
            return groups.compute_results(metadata, compute, arguments.get("out"), variant.outputs)
        return metadata.compute_results(compute, arguments.get("out"), result_dims)

    def _number_axes(self, axis: Any, dims: Dims) -> Any:
        """Return `dim`, or else `axis`, with numbers in place of names."""
        if not set(self.axis_names) <= set(dims):
            name, value = ("axis", axis) if self.dim is None else ("dim", self.dim)
            raise ValueError(f"`{name}` is {value!r}, but the dimensions are {dims}")
        if self.dim is not None:
            axes = tuple(map(dims.index, self.axis_names))
            return None if self.dim is ... else axes[0] if len(axes) == 1 else axes
        if isinstance(axis, tuple | list):
            return tuple(self._number_axes(item, dims) for item in axis)
        return dims.index(axis) if isinstance(axis, str) else axis

    def _compute(self, arguments: Arguments, out: Array | None = None) -> list[Array]:
        arguments = arguments if out is None else arguments | {"out": out}
        backend = get_backend(find_libraries(arguments.values()))
        results = backend.call(self.schema, self.function, (), arguments)
        return list(results) if type(results) is tuple else [results]

    def _compute_scalar_scan(self, arguments: Arguments, out: Array | None) -> list[Array]:
        """A scan gives a scalar a dimension, for which there is no name."""
        return [y[0, ...] for y in self._compute(arguments, None if out is None else out[None])]


def _check_broadcast(name: str, operand: Any, dims: Dims) -> None:
    """Also apply xarray's option `arithmetic_broadcast`, which exempts scalars."""
    if get_ndim(operand) > len(dims):
        raise ValueError(f"`{name}` has more dimensions than the named ones, {dims}")
    if get_option("arithmetic_broadcast") is not False or np.isscalar(operand) or operand is None:
        return
    is_labeled = isinstance(operand, xr.DataArray)
    if (operand.dims != dims) if is_labeled else (get_ndim(operand) != len(dims)):
        raise ValueError(
            f"`{name}` would be broadcast to the dimensions {dims}, but xarray's option "
            "`arithmetic_broadcast` is False"
        )
