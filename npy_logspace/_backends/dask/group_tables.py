"""Tables with a value for each of the groups in some chunks, and their scan over a row of chunks.

A binary tree merges the tables, and then passes down to each node the entries for its own labels.
So the work is proportional to the groups that a node has, and not to all the groups.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._arrays.groups import Groups
from ..._arrays.shapes import Array
from .graphs import AddTask, Key


class Table(NamedTuple):
    labels: Array
    """Distinct and sorted."""
    values: Array


class Monoid(NamedTuple):
    combine: Callable[[Array, Groups], Array]
    """Combines the values of each group in order, and gives the identity for an empty one."""
    axis: int
    """Of the labels, in the values."""


_Node: TypeAlias = tuple[Key, list["_Node"]]


def merge_tables(monoid: Monoid, model: Table | None, *tables: Table) -> Table:
    """Combine `tables` in order, for all their labels or else for those of `model`."""
    labels = np.concatenate([table.labels for table in tables])
    values = np.concatenate([table.values for table in tables], monoid.axis)
    if model is None:
        distinct, indices = np.unique(labels, return_inverse=True)
    else:
        distinct, indices = model.labels, np.searchsorted(model.labels, labels)
        is_used = distinct.take(indices, mode="clip") == labels
        indices, values = indices[is_used], values.compress(is_used, monoid.axis)
    return Table(distinct, monoid.combine(values, Groups(indices, distinct.size)))


def build_tree(add_task: AddTask, monoid: Monoid, tables: list[Key]) -> _Node:
    if len(tables) == 1:
        return tables[0], []
    halves = tables[: len(tables) // 2], tables[len(tables) // 2 :]
    children = [build_tree(add_task, monoid, half) for half in halves]
    merge = partial(merge_tables, monoid, None)
    return add_task("merge", merge, *(table for table, _ in children)), children


def scan_tables(
    add_task: AddTask, monoid: Monoid, tables: list[Key], is_total: bool = False
) -> list[Key]:
    """Return for each table's labels the combination of the earlier tables, or of all of them.

    The first table has no earlier ones, and gets None.
    """
    select = partial(merge_tables, monoid)

    def descend(node: _Node, sources: list[Key]) -> list[Key]:
        table, children = node
        own = [add_task("select", select, table, *sources)] if sources else []
        if not children:
            return own or [None]
        left, right = children
        return descend(left, own) + descend(right, own if is_total else [*own, left[0]])

    root = build_tree(add_task, monoid, tables)
    return descend(root, [root[0]] if is_total else [])
