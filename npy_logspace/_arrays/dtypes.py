"""Rules for dtypes and type promotion."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

PYTHON_NUMBERS = frozenset([float, int, complex, bool])
BOOL, FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, "?efd")
INTP = np.dtype(np.intp)
FLOATING_DTYPES = tuple(map(np.dtype, "efdgFDG"))
FLOATING_DTYPE_SET = frozenset(FLOATING_DTYPES)
FLOATING_TYPES = frozenset(dtype.type for dtype in FLOATING_DTYPES)


def is_bfloat16(dtype: DType) -> bool:
    """Recognize the dtype of `ml_dtypes` without importing that package."""
    return dtype.type.__name__ == "bfloat16"


def is_floating(dtype: DType) -> bool:
    """Whether `dtype` is a supported real or complex floating dtype."""
    return dtype.type in FLOATING_TYPES or is_bfloat16(dtype)


def is_numeric(dtype: DType) -> bool:
    return dtype.kind in "ibu" or is_floating(dtype)


def check_numeric(dtype: DType, name: str) -> None:
    if not is_numeric(dtype):
        raise TypeError(f"`{name}` must hold numbers, but its dtype is {dtype}")


# The caches are typed: where long double is double, the two dtypes are equal and hash equally.
@lru_cache(maxsize=None, typed=True)
def promote(*kinds: DType | type, is_ufunc: bool = False) -> DType:
    """Return the floating dtype for operands with these dtypes, or of these Python number types.

    Integers alone give float64, or in a ufunc the smallest float that represents them.
    """
    numbers = [kind() for kind in kinds if isinstance(kind, type)]
    dtypes = [np.dtype(kind.type) for kind in kinds if not isinstance(kind, type)]
    if bfloat16 := [dtype for dtype in dtypes if is_bfloat16(dtype)]:
        # bfloat16 promotes as float16 does, except that neither can represent the other.
        others = [dtype for dtype in dtypes if not is_bfloat16(dtype)]
        dtype = np.result_type(FLOAT32 if FLOAT16 in others else FLOAT16, *others, *numbers)
        return bfloat16[0] if dtype == FLOAT16 else dtype
    dtype = np.result_type(*dtypes, *numbers)
    if dtype.kind in "fc":
        return dtype
    return np.result_type(FLOAT16, *([dtype] if numbers else dtypes)) if is_ufunc else FLOAT64


@lru_cache(maxsize=None, typed=True)
def get_compute_dtype(*dtypes: DType) -> DType:
    """Return the dtype that kernels compute in, which is float32 for float16 and bfloat16."""
    return promote(FLOAT32, *dtypes)


@lru_cache(maxsize=None, typed=True)
def get_real_dtype(dtype: DType) -> DType:
    return np.empty(0, dtype).real.dtype


def can_represent(dtype: DType, result_dtype: DType) -> bool:
    """Whether `dtype` is floating, and is complex if `result_dtype` is."""
    return is_floating(dtype) and (dtype.kind == "c" or result_dtype.kind != "c")


def parse_dtype(dtype: Any, input_dtype: DType) -> DType:
    """Return the argument `dtype` as a native dtype, which must be able to hold `input_dtype`."""
    is_dtype_class: bool = isinstance(dtype, type) and issubclass(dtype, np.dtype)
    try:
        requested: DType = np.dtype(dtype() if is_dtype_class else dtype)
    except TypeError as error:
        raise TypeError(f"`dtype` is not a dtype: {error}") from None
    if not can_represent(requested, input_dtype):
        raise TypeError(f"`dtype` is {requested}, which cannot hold a {input_dtype} result")
    return promote(requested)
