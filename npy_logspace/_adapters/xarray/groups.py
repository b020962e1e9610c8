"""`groups` in a call on DataArrays: the name of a coordinate, a DataArray or a label array."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..._arrays.containers import convert_container, is_container
from ..._arrays.shapes import Array, get_reduced_axes
from ..._backends.kernels import Operand
from .metadata import Arguments, Dims, XarrayMetadata


class LabeledGroups:
    """As in `groupby`, the dimension of a grouped result is named after the labels.

    Its coordinate is 0 to ``num_groups - 1``. The constructor sets ``arguments["axis"]``.
    """

    def __init__(self, arguments: Arguments, sources: list[xr.DataArray], dims: Dims) -> None:
        self.labels, self.dims = arguments["groups"], dims
        if isinstance(self.labels, str):
            owners = [x for x in sources if self.labels in x.coords]
            if not owners:
                raise ValueError(f"`groups` is {self.labels!r}, but no input has that coordinate")
            self.labels = owners[0].coords[self.labels]
        axis = arguments["axis"]
        if isinstance(self.labels, xr.DataArray | xr.Variable):
            own_axes = tuple(dims.index(dim) for dim in self.labels.dims if dim in dims)
            axes = own_axes if axis is None else get_reduced_axes(axis, len(dims))
            if axes != own_axes or not len(axes) == self.labels.ndim == 1:
                raise ValueError(
                    f"`groups` has the dimensions {self.labels.dims}, but needs just the one "
                    f"that is reduced or scanned, of {dims}"
                )
            axis = arguments["axis"] = axes[0]
        # The function reports an `axis` that is not single.
        self.dim = next((dims[index] for index in get_reduced_axes(axis, len(dims))), None)
        name = self.labels.name if isinstance(self.labels, xr.DataArray) else None
        is_name_used = name in dims or any(
            name in x.coords and self.dim not in x.coords[name].dims for x in sources
        )
        self.group_dim: Hashable = self.dim if name is None or is_name_used else name
        self.grouped_dims = tuple(self.group_dim if dim == self.dim else dim for dim in dims)

    def rename_row_input(self, name: str, x: xr.DataArray) -> xr.DataArray:
        """Return `x`, which has a value for each group, with those along the terms' dimension."""
        if not set(x.dims) <= set(self.grouped_dims):
            raise ValueError(
                f"`{name}` has dimensions {x.dims}, but the forward result has {self.grouped_dims}"
            )
        if self.group_dim not in x.dims:
            return x
        self._check_coordinate(name, x)
        return x.drop_vars([self.group_dim], errors="ignore").rename({self.group_dim: self.dim})

    def check_row_input_size(self, name: str, x: xr.DataArray, arguments: Arguments) -> None:
        """The function would broadcast a dimension of length 1 over the groups."""
        if x.sizes.get(self.dim) != 1:
            return
        if (count := arguments["num_groups"]) is None:
            labels = arguments["groups"]
            labels = labels if hasattr(labels, "dtype") else np.asarray(labels)
            if not (labels.size and labels.dtype.kind in "iu"):
                return  # the function checks these
            count = int(labels.max()) + 1
        if count != 1:
            raise ValueError(
                f"`{name}` has length 1 along {self.group_dim!r}, but there are {count} groups"
            )

    def _check_coordinate(self, name: str, x: xr.DataArray) -> None:
        if not np.array_equal(x[self.group_dim], np.arange(x.sizes[self.group_dim])):
            raise ValueError(f"the {self.group_dim!r} coordinate of `{name}` must count from 0")

    def get_labels(self, metadata: XarrayMetadata) -> Array:
        """Return the labels of the aligned terms."""
        labels, index = self.labels, metadata.coords.indexes.get(self.dim)
        if isinstance(labels, xr.DataArray) and index is not None and self.dim in labels.indexes:
            if not index.isin(labels.indexes[self.dim]).all():
                raise ValueError(f"`groups` lacks some of the terms' {self.dim!r} coordinates")
            if not index.equals(labels.indexes[self.dim]):
                labels = labels.sel({self.dim: index})
        if isinstance(labels, xr.DataArray | xr.Variable):
            return labels.data
        if is_container(labels):
            labels, axis_labels = convert_container(labels, "groups")
            metadata.check_labels("groups", axis_labels, (self.dim,))
        return labels

    def compute_results(
        self,
        metadata: XarrayMetadata,
        compute: Callable[[Any], list[Array]],
        out: Any,
        outputs: Sequence[Operand],
    ) -> list[Any]:
        if outputs[0].is_per_row and isinstance(out, xr.DataArray) and self.group_dim in out.dims:
            self._check_coordinate("out", out)
        grouped, grouped_dims = XarrayMetadata([metadata.first]), self.grouped_dims
        grouped.coords = metadata.coords.drop_dims([self.dim], errors="ignore")
        others: list[Array] = []

        def compute_first(target: Any) -> list[Array]:
            first, *others[:] = compute(target)
            return [first]

        owner, dims = (grouped, grouped_dims) if outputs[0].is_per_row else (metadata, self.dims)
        results = owner.compute_results(compute_first, out, [dims])
        for output, y in zip(outputs[1:], others, strict=False):
            results.append(
                grouped.attach(y, grouped_dims)
                if output.is_per_row
                else metadata.attach(y, self.dims)
            )
        for output, y in zip(outputs, results, strict=False):
            if output.is_per_row and y is not out:
                y.coords[self.group_dim] = np.arange(y.sizes[self.group_dim])
        return results
