"""Comparison of the axis labels of operands that are paired by position."""

from collections.abc import Mapping
from typing import Any, TypeAlias

# Keys are (negative axis, DIMENSION_NAME or INDEX), so broadcasting pairs equal keys.
Labels: TypeAlias = dict[tuple[int, str], Any]
DIMENSION_NAME, INDEX = "dimension names", "labels"


def make_labels(dims: tuple[Any, ...], indexes: Mapping[Any, Any]) -> Labels:
    """Return the labels of an xarray object with these dimensions and pandas indexes."""
    labels: Labels = {}
    for axis, dim in enumerate(dims, -len(dims)):
        labels[axis, DIMENSION_NAME] = dim
        if dim in indexes:
            labels[axis, INDEX] = indexes[dim]
    return labels


def move_labels(labels: Labels, new_axes: Mapping[int, int]) -> Labels:
    """Return `labels` with each axis renumbered by `new_axes`, or dropped if it is not there."""
    return {(new_axes[axis], kind): x for (axis, kind), x in labels.items() if axis in new_axes}


def merge_labels(labels_by_operand: Mapping[str, Labels]) -> Labels:
    """Return the labels of the broadcast operands. Raise ValueError if any two differ."""
    merged: Labels = {}
    owners = {}
    for name, labels in labels_by_operand.items():
        for key, label in labels.items():
            if key not in merged:
                merged[key], owners[key] = label, name
            elif not (label.equals(merged[key]) if key[1] == INDEX else label == merged[key]):
                raise ValueError(
                    f"`{owners[key]}` and `{name}` have different {key[1]} on axes that are "
                    f"paired by position: {merged[key]!r} and {label!r}; align them first"
                )
    return merged
