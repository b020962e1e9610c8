"""The labels of a grouped call, and the checks of their values."""

from typing import Any, NamedTuple

import numpy as np

from .shapes import Array

ADVICE = "`np.unique(groups, return_inverse=True)` gives valid labels for any values"


class Groups(NamedTuple):
    labels: Array
    """A contiguous vector of intp."""
    count: int | None  # type: ignore[assignment]
    """Exceeds every label. It may be None, or huge, unless `has_values`."""
    has_values: bool = True
    """Whether an operand has a value for each group, at the index of its label."""
    starts: Array | None = None
    """The first index of each group, if the labels are in host memory and known to be sorted."""


def check_group_order(name: str, index: Any) -> None:
    """Reject the pandas `index` of a value for each group, if it is the labels in another order."""
    is_unsorted = (
        index is not None and index.dtype.kind in "iu" and not index.is_monotonic_increasing
    )
    if is_unsorted and np.array_equal(index.sort_values(), np.arange(len(index))):
        raise ValueError(
            f"`{name}` is paired with the groups by position, but its index is {index!r}; "
            "call its `sort_index()` first"
        )


def check_labels(
    labels: Array, num_groups: int | None, is_included: Array | None
) -> tuple[Array, int]:
    """Return in-memory `labels` with 0 for the negative ones, and the largest label plus one.

    A negative label is allowed where the vector `is_included` is false.
    """
    if not labels.size:
        return labels, 0
    is_signed = labels.dtype.kind == "i"
    # As an unsigned number a negative label is the largest, so one pass finds both.
    largest = int(labels.view(f"u{labels.itemsize}").max())
    if is_signed and largest > np.iinfo(labels.dtype).max:
        is_negative = labels < 0
        invalid = labels[is_negative if is_included is None else is_negative & is_included]
        if invalid.size:
            raise ValueError(
                f"`groups` has the negative label {int(invalid[0])} for a term that is not "
                f"excluded; {ADVICE}"
            )
        largest, labels = max(int(labels.max()), -1), labels * ~is_negative
    if num_groups is not None and largest >= num_groups:
        raise ValueError(
            f"`groups` has the label {largest}, but `num_groups` is {num_groups}; {ADVICE}"
        )
    return labels, largest + 1
