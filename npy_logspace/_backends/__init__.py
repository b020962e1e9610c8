"""The array libraries that kernels run on, and the choice between them."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .._arrays.containers import BUILTIN_TYPES, DISPATCHED_LIBRARIES, get_type_info
from .base import Backend
from .numpy import BACKEND as NUMPY

__all__ = ["HOST_TYPES", "NUMPY", "Backend", "find_libraries", "get_backend", "load_backend"]

HOST_TYPES = frozenset([*BUILTIN_TYPES, list, str, type, *(type(np.dtype(x)) for x in "efdFD")])
"""Common types of arguments, which are neither on a device nor of a library with a back end."""


def find_libraries(values: Iterable[Any]) -> set[str]:
    """Return those of "cupy", "dask" and "xarray" that have an array among `values`.

    An object with `__cuda_array_interface__` counts as CuPy's, unless it is a PyTorch tensor.
    """
    libraries = set()
    for value in values:
        if type(value) not in HOST_TYPES:
            library = get_type_info(type(value)).library
            if library in DISPATCHED_LIBRARIES:
                libraries.add(library)
            elif library is None and hasattr(value, "__cuda_array_interface__"):
                libraries.add("cupy")
    return libraries


def get_backend(libraries: set[str]) -> Backend:
    """Return the back end for the result of `find_libraries`. A Dask chunk may be on a GPU."""
    if "dask" in libraries:
        return load_backend("dask")
    return load_backend("cuda") if "cupy" in libraries else NUMPY


@cache
def load_backend(name: str) -> Backend:
    backend: Backend = import_module(f".{name}", __package__).BACKEND
    return backend
