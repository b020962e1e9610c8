"""Runs the same code on `ls.logaddexp` and `np.logaddexp`, and compares the outcomes."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import npy_logspace as ls
from support.call_table import CALLS, assert_close

# The methods of `np.ufunc`, bound to `ls.logaddexp`. They bypass the overrides on the instance, and
# call the ufunc's inner loop directly.
BASE_METHODS = SimpleNamespace(
    **{
        name: partial(getattr(np.ufunc, name), ls.logaddexp)
        for name in ("reduce", "accumulate", "reduceat", "at")
    }
)
parametrize_method_lookup = pytest.mark.parametrize(
    "ufunc", [ls.logaddexp, BASE_METHODS], ids=["instance-method", "base-method"]
)


def make_logs(*shape, dtype=np.float64, seed=0):
    return CALLS["logsumexp"].make_operands(shape, dtype, seed)[0]


def capture_outcome(invoke, ufunc):
    """Return the result of ``invoke(ufunc)``, or the exception that it raises."""
    try:
        return invoke(ufunc)
    # NumPy 2.2 gives a DeprecationWarning for an out-of-range index into an empty array.
    except (TypeError, ValueError, IndexError, DeprecationWarning) as error:
        return error


def assert_matches_numpy(invoke, ufunc=ls.logaddexp, context=""):
    """Assert that `invoke` has the same outcome for `ufunc` as for `np.logaddexp`.

    That is a result of the same type and value, or an instance of the same built-in exception.
    """
    actual, expected = capture_outcome(invoke, ufunc), capture_outcome(invoke, np.logaddexp)
    if isinstance(expected, Exception):
        builtin_type = next(
            base for base in type(expected).__mro__ if base.__module__ == "builtins"
        )
        assert isinstance(actual, builtin_type), (context, actual, expected)
    else:
        assert type(actual) is type(expected), (context, actual, expected)
        assert_close(actual, expected, context)


class ArraySubclass(np.ndarray):
    """An ndarray subclass that does not override `__array_ufunc__`."""
