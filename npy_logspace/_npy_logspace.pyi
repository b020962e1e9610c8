from collections.abc import Callable
from typing import Any

import numpy as np

MAX_THREADS: int
VERSION: str

def run(
    kernel: str,
    dtype: np.dtype[Any],
    operands: tuple[Any, ...],
    /,
    axes: tuple[int, ...] = (),
    where: Any = None,
    keepdims: bool = False,
    reverse: bool = False,
    exclusive: bool = False,
    name: str | None = None,
    stage: str = "whole",
    prefix: Any = None,
    suffix: Any = None,
    segments: tuple[Any, Any, int] = ...,
) -> tuple[Any, ...]:
    """Run a kernel of `src/kernels`, and return its outputs, which have `dtype`.

    `operands` are the kernel's inputs and then its outputs. An output given as None is allocated,
    and row outputs at the end may be omitted. Inputs broadcast together; a row input has length 1
    on `axes`. `name` is the function that warnings name.

    A row that is split over several arrays is computed in stages. An array of aggregates has the
    real dtype that the kernel computes in, a first axis for their fields, and length 1 on `axes`.

    ================  =========================================  ===============================
    stage             takes                                      returns
    ================  =========================================  ===============================
    upsweep           the step inputs                            the aggregates
    suffix_upsweep    the step inputs, `prefix`                  a gradient's suffix aggregates
    combine           one array of aggregates along `axes`       their combination, in order
    combine_suffixes  the same of suffix aggregates              theirs, from last to first
    downsweep         all operands, `prefix` and `suffix`        the outputs
    ================  =========================================  ===============================

    An absent `prefix` or `suffix` is the identity. A reduction's `prefix` is the aggregate of the
    whole row, and without step outputs its downsweep takes None for the step inputs. With
    `reverse`, every stage takes the steps in the opposite order. In the downsweep of a
    nondecreasing scan, the caller raises the outputs to the last output of the earlier arrays;
    those that only repeat it are -inf until then. That is the last output of the inclusive scan,
    which an exclusive one does not store.

    `segments` is ``(starts, order, min_length)``, as in `src/runtime/segments.h`. Each segment of
    the one axis is then a row, and a row operand has a value for each along that axis.
    """

def run_hmm(name: str, /, *operands: Any) -> None:
    """Run the function `name` on the operands of `src/hmm/job.h`. Unused outputs are None."""

def describe_kernel(kernel: str, dtype: np.dtype[Any], /) -> tuple[Any, ...]:
    """Return the fields of `_backends.kernels.Kernel`, with numbers for the kind and the roles."""

def find_group_starts(labels: Any, group_count: int, /) -> Any:
    """Return the first index of each group, or None unless the labels are sorted."""

def sort_into_groups(labels: Any, group_count: int, /) -> tuple[Any, Any]:
    """Return the `starts` and `order` of `run`'s segments, by a stable sort."""

def number_labels(labels: Any, /) -> tuple[Any, Any]:
    """Number the distinct labels in order of appearance. Return the numbers and those labels."""

def scatter_terms(x: Any, dtype: np.dtype[Any], labels: Any, group_count: int, /) -> Any:
    """Return logsumexp's aggregates of the real vector `x`, by partition, label and field.

    The second axis may be longer than `group_count`.
    """

def get_last_strategies() -> dict[str, bool]:
    """Return which strategies of `src/runtime/strategy.h` this thread's last kernel call used."""

def make_fast_path(
    name: str,
    doc: str,
    config: tuple[Any, ...],
    next_fast_path: Callable[..., Any] | None,
    general_path: Callable[[tuple[Any, ...], dict[str, Any]], Any],
    /,
) -> Callable[..., Any]:
    """Return a built-in function that runs a kernel if its arguments need no handling.

    `_dispatch/fast_path.py` builds `config`. A call that it does not match goes to
    `next_fast_path`, and one that every fast path declines to ``general_path(args, kwargs)``.
    """

def make_ufunc(
    fast_path: Callable[..., Any] | None,
    hook: Callable[[tuple[Any, ...], dict[str, Any]], Any],
    name: str,
    doc: str,
    kernel: str,
    input_count: int,
    signature: str | None,
    identity: float | None,
    types: bytes,
    /,
) -> np.ufunc:
    """Return a ufunc with no loops. `types` has the type numbers of the operands of each loop.

    `hook` receives the calls whose operands are not all built in.
    """

def add_ufunc_loop(ufunc: np.ufunc, dtype: np.dtype[Any], /) -> None: ...
def call_numpy_ufunc(ufunc: np.ufunc, /, *args: Any, **options: Any) -> Any:
    """Call a ufunc without its fast path and its hook."""

def is_builtin_operand(value: Any, /) -> bool:
    """Whether NumPy's conversion of `value` loses nothing, and gives one of its built-in dtypes."""

def enable_signal_checks(main_thread_id: int, /) -> None: ...
def add_worker_cpu(cpu_index: int, /) -> None: ...
def get_c_function_address(name: str, /) -> int:
    """Return the address of a function in the table of src/bindings/c_api.c."""

def list_targets() -> list[str]:
    """Return the SIMD targets that this processor supports, fastest first."""

def get_target() -> str: ...
def set_target(name: str, /) -> None: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
