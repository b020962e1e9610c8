"""Dimensions, coordinates and attributes: how they are aligned, removed and attached."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from ..._arrays.containers import is_masked
from ..._arrays.labels import Labels, make_labels, merge_labels, move_labels
from ..._arrays.shapes import Array

Dims: TypeAlias = tuple[Hashable, ...]
Arguments: TypeAlias = dict[str, Any]


class XarrayMetadata:
    """The coordinates of aligned operands, and the name and attributes of the first."""

    def __init__(self, operands: Iterable[xr.DataArray]) -> None:
        self.first, *others = operands
        self.coords = self.first.coords.to_dataset()
        compat = get_option("arithmetic_compat")
        options = {} if compat is None else {"compat": compat}
        for other in others:
            self.coords = self.coords.coords.merge(other.coords, **options)

    def check_labels(self, name: str, labels: Labels, dims: Dims, ignored: Dims = ()) -> None:
        """Compare the labels of operand `name`, which is paired with `dims` by position."""
        axes = {axis: axis for axis, dim in enumerate(dims, -len(dims)) if dim not in ignored}
        own_labels = move_labels(make_labels(dims, self.coords.indexes), axes)
        merge_labels({"xarray operands": own_labels, name: labels})

    def drop_coords(self, dims: Dims) -> None:
        self.coords = self.coords.drop_dims(dims, errors="ignore")

    def attach(self, data: Array, dims: Dims) -> xr.DataArray:
        coords = self.coords.drop_dims(remove_dims(tuple(self.coords.dims), dims)).coords
        attrs = None if get_option("keep_attrs") is False else self.first.attrs
        result = xr.DataArray(data, coords, dims, attrs=attrs)
        result.name = self.first.name  # the constructor would take a Dask array's key for None
        return result

    def compute_results(
        self, compute: Callable[[Any], list[Array]], out: Any, result_dims: list[Dims]
    ) -> list[Any]:
        """Label the results of ``compute(out)``, which gets the data of `out` for the first."""
        dims, target = result_dims[0], out
        if isinstance(out, xr.DataArray):
            if set(out.dims) != set(dims):
                raise ValueError(f"`out` has dimensions {out.dims}, but the result has {dims}")
            for name, index in out.xindexes.items():
                if name in self.coords.xindexes and not index.equals(self.coords.xindexes[name]):
                    raise ValueError(f"`out` and the result have different {name!r} coordinates")
            target = out.transpose(*dims).data
        first, *others = compute(target)
        if not is_masked(first):  # a DataArray would drop a scan's mask, or turn it into NaN
            first = out if isinstance(out, xr.DataArray) else self.attach(first, dims)
        return [first, *map(self.attach, others, result_dims[1:])]


def get_option(name: str) -> Any:
    """Return None if this version of xarray has no such option."""
    return xr.get_options().get(name)  # type: ignore[no-untyped-call]


def get_ndim(operand: Any) -> int:
    """Dask's arrays do not support `numpy.ndim` under query planning."""
    return int(operand.ndim if hasattr(operand, "ndim") else np.ndim(operand))


def align_operands(operands: dict[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    join = get_option("arithmetic_join")
    return dict(zip(operands, xr.align(*operands.values(), join=join, copy=False), strict=True))


def pad_gradient(gradient: xr.DataArray, model: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """Return `gradient` at the coordinates of `model`, with 0 at those that it lacks."""
    join: Any = "exact" if get_option("arithmetic_join") == "exact" else "left"
    indexed, zero = gradient.reset_coords(drop=True), gradient.dtype.type(0)
    return xr.align(model.coords.to_dataset(), indexed, join=join, copy=False, fill_value=zero)[1]


def get_data(x: xr.DataArray, dims: Dims) -> Array:
    """Return the data with `dims` in order, and length 1 on those that `x` lacks."""
    return x.variable.set_dims(dims).data  # type: ignore[no-untyped-call]


def label_gradient(gradient: Array, dims: Dims, x: xr.DataArray, aligned: xr.DataArray) -> Any:
    """Return the gradient for `x`, by inverting `align_operands` and `get_data`."""
    variable = xr.Variable(dims, gradient).isel(dict.fromkeys(remove_dims(dims, x.dims), 0))
    joined = XarrayMetadata([aligned]).attach(variable.transpose(*x.dims).data, x.dims)
    data = pad_gradient(joined, x).data
    # xarray pads an empty array with a read-only view.
    return XarrayMetadata([x]).attach(data if joined.size else data.copy(), x.dims)


def remove_dims(dims: Dims, removed: Dims) -> Dims:
    return tuple(dim for dim in dims if dim not in removed)
