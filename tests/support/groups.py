"""Labels for grouped calls, and the comparison of each group with an ungrouped reference."""

import numpy as np

from support.conformance import get_reference, record_fp_exceptions
from support.expected import ensure_tuple

PER_GROUP_RESULTS = ("logsumexp", "logmeanexp", "logsumexp_jvp")


def draw_labels(pattern, rng, length):
    """Return sorted labels. Every pattern but the first two leaves some groups empty."""
    sizes = {
        "one group": lambda: [length],
        "single terms": lambda: np.ones(length, int),
        "small groups": lambda: rng.poisson(3, length),
        "large groups": lambda: (
            rng.integers(0, 2, length) * rng.integers(length // 5 + 2, size=length)
        ),
        "heavy tail": lambda: rng.zipf(1.6, length).clip(max=length) * (rng.random(length) < 0.9),
    }[pattern]()
    labels = np.searchsorted(np.cumsum(sizes), np.arange(length), "right")
    return labels.astype(np.intp)


PATTERNS = ["one group", "single terms", "small groups", "large groups", "heavy tail"]


def iterate_equal_groups(labels, group_count):
    """Yield the labels of the groups of each size, and a row of their indices for each."""
    sizes, order = np.bincount(labels, minlength=group_count), np.argsort(labels, kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        (members,) = np.nonzero(sizes == size)
        yield members, order[starts[members, None] + np.arange(size)]


def check_grouped(function, name, args, options, labels, compare=None):
    """Compare ``function(*args, groups=labels)`` with the reference on each group as a row.

    ``compare(results, args, options)`` replaces the comparison with the reference.
    """
    axis, shape = options["axis"], args[0].shape
    with record_fp_exceptions():
        results = ensure_tuple(function(*args, groups=labels, **options))

    def select(x, indices):
        full_shape = np.broadcast_shapes(x.shape, (*shape[:axis], 1, *shape[axis + 1 :]))
        return np.moveaxis(np.broadcast_to(x, full_shape), axis, -1)[..., indices]

    for members, indices in iterate_equal_groups(labels, labels.max() + 1):
        if not indices.size and name not in PER_GROUP_RESULTS:
            continue
        row_args = [
            select(x, members if index and name == "logsumexp_grad" else indices)
            for index, x in enumerate(args)
        ]
        row_options = {
            key: select(np.broadcast_to(x, shape), indices) if isinstance(x, np.ndarray) else x
            for key, x in options.items()
        } | {"axis": -1}
        selected = [select(y, members if name in PER_GROUP_RESULTS else indices) for y in results]
        if compare:
            compare(selected, row_args, row_options)
            continue
        expected_results = ensure_tuple(get_reference(name)(*row_args, **row_options))
        for actual, expected in zip(selected, expected_results, strict=True):
            expected.assert_matches(actual, f"{name} {shape} groups of {indices.shape[1]}")
    return results
