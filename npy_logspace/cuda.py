"""Every ufunc and function of npy_logspace, for CuPy arrays.

The top-level functions send CuPy arrays to the GPU by themselves. Elementwise calls have to come
here, since CuPy replaces a NumPy ufunc with its own of the same name.
"""

from functools import cache, partial, wraps
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from . import _functions, _ufuncs
from ._backends import find_libraries
from ._backends.cuda import BACKEND
from ._dispatch import schemas
from ._dispatch.fast_path import Function
from ._dispatch.generic import run_elementwise
from ._dispatch.public import PUBLIC_FUNCTIONS
from ._dispatch.schema import Schema
from ._ufuncs import cuda_methods


@cache
def _check_device() -> None:
    try:
        BACKEND.xp.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f"npy_logspace.cuda needs an NVIDIA GPU and its driver: {error}"
        ) from error


def _upload_first_input(schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
    """Return `args`, with the first input moved to the GPU if no argument is there yet."""
    if not find_libraries((*args, *kwargs.values())):
        _check_device()
        name = schema.inputs[0]
        if args:
            return BACKEND.convert(args[0], name)[0], *args[1:]
        if name in kwargs:
            kwargs[name], _ = BACKEND.convert(kwargs[name], name)
    return args


def _wrap_function(schema: Schema) -> Function:
    function = PUBLIC_FUNCTIONS[schema]

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*_upload_first_input(schema, args, kwargs), **kwargs)

    call.__module__ = __name__  # for pickle
    return call


class _Elementwise:
    """A ufunc's call, with ``out``, ``where`` and ``dtype``."""

    def __init__(self, schema: Schema) -> None:
        self._schema, ufunc = schema, getattr(_ufuncs, schema.name)
        self.__name__, self.__doc__ = ufunc.__name__, ufunc.__doc__
        self.nin, self.nout, self.identity = ufunc.nin, ufunc.nout, ufunc.identity

    def __repr__(self) -> str:
        return f"<npy_logspace.cuda.{self.__name__}>"

    def __reduce__(self) -> str:
        return str(self.__name__)

    def __call__(
        self, *args: Any, out: Any = None, where: Any = True, dtype: DTypeLike | None = None
    ) -> Any:
        if len(args) == self.nin + 1 and out is None:
            args, out = args[:-1], args[-1]
        if len(args) != self.nin:
            raise TypeError(f"{self.__name__} takes {self.nin} inputs, but was given {len(args)}")
        schema, options = self._schema, {"out": out, "where": where, "dtype": dtype}
        if type(args[0]) is not BACKEND.xp.ndarray:
            args = _upload_first_input(schema, args, options)
        return BACKEND.call(schema, partial(run_elementwise, schema), args, options)


class _Logaddexp(_Elementwise):
    reduce = staticmethod(_wrap_function(schemas.LOGADDEXP_REDUCE))
    accumulate = staticmethod(_wrap_function(schemas.LOGADDEXP_ACCUMULATE))
    reduceat = staticmethod(cuda_methods.reduceat)
    at = staticmethod(cuda_methods.at)


logaddexp = _Logaddexp(schemas.LOGADDEXP)
logsubexp = _Elementwise(schemas.LOGSUBEXP)
log1mexp = _Elementwise(schemas.LOG1MEXP)

if TYPE_CHECKING:
    from ._functions import *  # noqa: F403
else:
    globals().update({x.name: _wrap_function(x) for x in PUBLIC_FUNCTIONS if not x.is_ufunc})
    __all__ = sorted([*_functions.__all__, *_ufuncs.__all__])
