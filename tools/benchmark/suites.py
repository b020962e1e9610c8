"""The cases of each suite."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

from .cases import Case, make_rng
from .grid import (
    OPERATIONS,
    REAL_DTYPES,
    STANDARD_DEVIATIONS,
    cycle_shuffled,
    draw_case,
    get_category,
    list_distributions,
    list_layouts,
    list_product_shapes,
    make_grid_case,
    make_product_case,
)
from .workloads import generate_workload_cases


@dataclass(frozen=True)
class Sampling:
    seed: int = 0
    sample_count: int | None = None
    size: int | None = None


def generate_million_cases(sampling: Sampling) -> Iterator[Case]:
    """Each category of operation gets the same number of cases, with layouts that do not repeat."""
    for category in dict.fromkeys(map(get_category, OPERATIONS)):
        rng = make_rng(sampling.seed, category)
        operations = [name for name in OPERATIONS if get_category(name) == category]
        configurations = cycle_shuffled(rng, list(product(operations, REAL_DTYPES)))
        layouts = {name: cycle_shuffled(rng, list_layouts(name)) for name in operations}
        distributions = cycle_shuffled(rng, list_distributions(operations[0], "float64"))
        products = cycle_shuffled(rng, list(product(range(4), STANDARD_DEVIATIONS)))
        for operation, dtype in islice(configurations, sampling.sample_count or 12):
            size = int((sampling.size or 10**6) * rng.uniform(0.9, 1.1))
            if operation.startswith("logmatmulexp"):
                index, dynamic_range = next(products)
                case = make_product_case(
                    operation, dtype, *list_product_shapes(size)[index], dynamic_range
                )
            else:
                case = make_grid_case(
                    operation, dtype, next(layouts[operation]), next(distributions), size
                )
            yield replace(case, category=category)


def generate_grid_cases(sampling: Sampling) -> Iterator[Case]:
    rng = make_rng(sampling.seed, "grid")
    for operation in islice(
        cycle_shuffled(rng, OPERATIONS), sampling.sample_count or 12 * len(OPERATIONS)
    ):
        yield draw_case(rng, operation, sampling.size or int(10 ** rng.uniform(1, 6.2)))


def generate_large_cases(sampling: Sampling) -> Iterator[Case]:
    """Limits the item size to 8 bytes, to leave memory for the baselines' temporary arrays."""
    rng = make_rng(sampling.seed, "large")
    for operation in islice(
        cycle_shuffled(rng, OPERATIONS), sampling.sample_count or len(OPERATIONS)
    ):
        size = int((sampling.size or 10**8) * rng.uniform(1, 1.01))
        yield draw_case(rng, operation, size, max_item_size=8)


SUITES: dict[str, Callable[[Sampling], Iterator[Case]]] = {
    "million": generate_million_cases,
    "grid": generate_grid_cases,
    "workloads": lambda sampling: generate_workload_cases(),
    "large": generate_large_cases,
}
