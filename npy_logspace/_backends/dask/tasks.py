"""The tasks that run one stage of a kernel on chunks. `_npy_logspace.pyi` defines the stages."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from ..._arrays.dtypes import BOOL, DType
from ..._arrays.groups import Groups
from ..._arrays.shapes import Array, Shape
from .. import Backend, load_backend
from .chunks import check_chunk, get_chunk_backend, prepare_chunk


@dataclass(frozen=True)
class KernelTasks:
    """The arguments of `run` that are the same for every chunk."""

    kernel: str
    dtype: DType
    output_count: int
    axes: Shape
    reverse: bool
    exclusive: bool
    name: str
    is_on_gpu: bool = False
    """Whether any operand has CuPy chunks. A CPU's aggregates are not valid on a GPU."""

    def run(
        self,
        stage: str,
        prefix: Any,
        suffix: Any,
        where: Any,
        *inputs: Array | None,
        groups: Groups | None = None,
    ) -> Any:
        """Return the stage's output, or a tuple if it has several. Row outputs keep the axes."""
        backend = self._get_backend(where, prefix, suffix, *inputs)
        arrays = [None if x is None else prepare_chunk(backend, x, self.dtype) for x in inputs]
        # An array that another process has sent may be unaligned.
        prefix, suffix = (None if x is None else backend.cast(x, x.dtype) for x in (prefix, suffix))
        where = None if where is None else backend.cast(check_chunk(where, BOOL), BOOL)
        operands = (*arrays, *[None] * self.output_count)
        options = where, True, self.reverse, self.exclusive, self.name, stage, prefix, suffix
        run = backend.run if groups is None else partial(backend.run_groups, groups)
        results = run(self.kernel, self.dtype, operands, self.axes, *options)
        return results if len(results) > 1 else results[0]

    def combine(self, stage: str, aggregates: Array) -> Array:
        """Combine aggregates that are adjacent along the axes, in the order of their chunks."""
        backend = self._get_backend(aggregates)
        operands = (backend.cast(aggregates, aggregates.dtype),)
        return backend.run(
            self.kernel, self.dtype, operands, self.axes, reverse=self.reverse, stage=stage
        )[0]

    def _get_backend(self, *chunks: Any) -> Backend:
        return load_backend("cuda") if self.is_on_gpu else get_chunk_backend(*chunks)
