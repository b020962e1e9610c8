"""Calls on xarray Datasets, which are mapped over their data variables."""

from collections.abc import Callable, Hashable
from functools import reduce
from operator import add
from typing import Any

import xarray as xr

from ..._arrays.dtypes import FLOAT64, promote
from .metadata import Arguments, get_option


def map_over_variables(
    call: Callable[[Arguments], list[Any]],
    arguments: Arguments,
    datasets: dict[str, xr.Dataset],
    axis_names: list[Hashable],
    owners: list[str],
    is_grouped: list[bool],
) -> list[Any]:
    """Return the results of `call` on each variable of `datasets`, which are among `arguments`.

    Result i is a Dataset like the operand ``owners[i]``, or else is the gradient of that operand.
    It has a value for each group if ``is_grouped[i]``.
    """
    (first_name, first), *others = datasets.items()
    for name, other in others:
        if set(other.data_vars) != set(first.data_vars):
            raise ValueError(
                f"`{first_name}` and `{name}` have different data variables: "
                f"{list(first.data_vars)} and {list(other.data_vars)}"
            )
    if unknown := [dim for dim in axis_names if dim not in _get_dims(arguments)]:
        raise ValueError(f"no operand has the dimension {unknown[0]!r}")

    results, groups = {}, arguments.get("groups")
    labels = first.coords.get(groups) if isinstance(groups, str) else groups
    grouped_dims = [] if groups is None else axis_names or list(_get_dims({"groups": labels}))
    for key in first.data_vars:
        variables = arguments | {name: dataset[key] for name, dataset in datasets.items()}
        term_dims = _get_dims(variables | {"groups": None, "grad": None})
        if first_name != "grad" and (missing := [x for x in grouped_dims if x not in term_dims]):
            raise ValueError(
                f"the variable {key!r} of `{first_name}` lacks the dimension {missing[0]!r} of "
                "`groups`; drop that variable or broadcast it"
            )
        # A variable that lacks a dimension has one term along it, as in xarray's reductions.
        missing = [dim for dim in axis_names if dim not in _get_dims(variables)]
        variables[first_name] = variables[first_name].expand_dims(missing)
        results[key] = [_drop_dims(y, missing) for y in call(variables)]

    collected = []
    for index, name in enumerate(owners):
        by_key = {key: result[index] for key, result in results.items()}
        if name in datasets:
            model = datasets[name]
            if is_grouped[index]:  # a dimension may keep its name and length, but not its meaning
                used_dims = {dim for x in model.data_vars.values() for dim in x.dims}
                model = model.drop_dims(grouped_dims or used_dims, errors="ignore")
            collected.append(_make_dataset(by_key, model, axis_names))
        else:
            collected.append(_sum_gradients(list(by_key.values()), name))
    return collected


def _get_dims(arguments: Arguments) -> set[Hashable]:
    xarray_types = xr.Dataset | xr.DataArray | xr.Variable
    return {dim for x in arguments.values() if isinstance(x, xarray_types) for dim in x.dims}


def _drop_dims(result: Any, dims: list[Hashable]) -> Any:
    if not isinstance(result, xr.DataArray):
        return result
    return result.isel(dict.fromkeys(dims, 0), missing_dims="ignore")


def _make_dataset(
    variables: dict[Any, Any], model: xr.Dataset, axis_names: list[Any]
) -> xr.Dataset:
    """Also keep the coordinates of `model` that belong to no variable, unless they were reduced."""
    keep_attrs = get_option("keep_attrs") is not False
    result = xr.Dataset(variables, attrs=model.attrs if keep_attrs else None)
    used_dims = {*axis_names, *(dim for x in model.data_vars.values() for dim in x.dims)}
    changed_dims = [dim for dim in used_dims if result.sizes.get(dim) != model.sizes.get(dim)]
    coords = model.coords.to_dataset().drop_dims(changed_dims, errors="ignore")
    return result.merge(coords, compat="override", join="left")


def _sum_gradients(gradients: list[Any], name: str) -> Any:
    """An operand that is not a Dataset is broadcast over the variables."""
    if not gradients:
        raise ValueError(f"the Dataset has no data variables, so `{name}` has no gradient")
    dtype = promote(*(gradient.dtype for gradient in gradients))
    with xr.set_options(keep_attrs=True):  # type: ignore[no-untyped-call]
        return reduce(add, (x.astype(promote(dtype, FLOAT64)) for x in gradients)).astype(dtype)
