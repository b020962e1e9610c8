"""The ufuncs and gufuncs, with their methods."""

from functools import partial
from typing import Any

import numpy as np

from .._dispatch.public import implements
from .at import at
from .definitions import log1mexp, logaddexp, logsubexp
from .differences import try_fast_accumulate, try_fast_reduce
from .outer import outer
from .reduceat import reduceat
from .reductions import ACCUMULATE_SCHEMAS, REDUCE_SCHEMAS, accumulate, reduce

__all__ = ["log1mexp", "logaddexp", "logsubexp"]


class _Method(partial[Any]):
    """A function that is bound to a ufunc, and is pickled and copied by name."""

    def __init__(self, function: Any, ufunc: np.ufunc) -> None:
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        self.__module__, self.__qualname__ = "npy_logspace", f"{ufunc.__name__}.{self.__name__}"

    def __reduce__(self) -> str:
        return self.__qualname__


def _replace_methods(ufunc: np.ufunc, fast_reduce: Any = None, fast_accumulate: Any = None) -> None:
    vars(ufunc).update(
        {function.__name__: _Method(function, ufunc) for function in (at, outer, reduceat)},
        reduce=implements(REDUCE_SCHEMAS[ufunc], fast_reduce)(_Method(reduce, ufunc)),
        accumulate=implements(ACCUMULATE_SCHEMAS[ufunc], fast_accumulate)(
            _Method(accumulate, ufunc)
        ),
    )


# NumPy's methods call the loop in pieces, often on one element of each row, and round after each.
# An instance attribute shadows a method, and leaves the object a real ufunc.
_replace_methods(logaddexp)
_replace_methods(logsubexp, try_fast_reduce, try_fast_accumulate)
vars(log1mexp)["at"] = _Method(at, log1mexp)
