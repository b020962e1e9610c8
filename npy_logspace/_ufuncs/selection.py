"""Elementwise calls with `where`, computed on the selected elements alone.

NumPy calls the loop once for each run of true values, which is too short for a vector kernel, and
the fast path computes every element, which is wasteful if few are selected.
"""

from typing import Any

import numpy as np

from .._backends.numpy.blocks import CACHE_BLOCK_SIZE
from .._npy_logspace import call_numpy_ufunc

_OUTPUT_FLAGS: Any = ["readwrite", "overlap_assume_elementwise"]
_INPUT_FLAGS: Any = ["readonly", "overlap_assume_elementwise"]


def call_on_selected(ufunc: np.ufunc, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """For NumPy arrays and Python numbers. `options` has `out` and a boolean `where`."""
    out, where = options.pop("out"), options.pop("where")
    indices = [index for index, x in enumerate(inputs) if type(x) is np.ndarray]
    iterator = np.nditer(
        [out, where, *[inputs[index] for index in indices]],
        ["external_loop", "buffered", "copy_if_overlap"],
        [_OUTPUT_FLAGS] + [_INPUT_FLAGS] * (1 + len(indices)),
        buffersize=CACHE_BLOCK_SIZE // 2,
    )
    args = list(inputs)
    with iterator:
        for out_block, where_block, *blocks in iterator:
            (selected,) = where_block.nonzero()
            for index, block in zip(indices, blocks, strict=True):
                args[index] = block[selected]
            results = np.empty(selected.size, out.dtype)
            out_block[selected] = call_numpy_ufunc(ufunc, *args, results, **options)
    return out
