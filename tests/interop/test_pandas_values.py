"""A Series or DataFrame gives the same values as its underlying array."""

import numpy as np
import pytest
from support import reference

import npy_logspace as ls

pd = pytest.importorskip("pandas")

CALLS = [
    (ls.logsumexp, reference.logsumexp),
    (ls.logmeanexp, reference.logmeanexp),
    (ls.softmax, reference.softmax),
    (ls.log_softmax, reference.log_softmax),
    (ls.logcumsumexp, reference.logcumsumexp),
    (ls.logaddexp.reduce, reference.logsumexp),
    (ls.logaddexp.accumulate, reference.logcumsumexp),
]
parametrize_calls = pytest.mark.parametrize(
    ("function", "reference_function"), CALLS, ids=[f.__name__ for f, _ in CALLS]
)


@parametrize_calls
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(3, 3), (4, 2)], ids=str)
def test_dataframe_is_processed_along_the_given_axis(
    function, reference_function, axis, shape, rng
):
    x = rng.normal(size=shape)
    reference_function(x, axis).assert_matches(np.asarray(function(pd.DataFrame(x), axis=axis)))


@parametrize_calls
def test_series_is_processed_in_positional_order_for_any_index(function, reference_function, rng):
    x = rng.normal(size=4)
    actual = function(pd.Series(x, index=[3, 1, 2, 0]), axis=0)
    reference_function(x, 0).assert_matches(np.asarray(actual))


def test_nullable_columns_are_converted_to_floats():
    frame = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [0.5, 2.0]})
    reference.logsumexp(np.array([[1, 0.5], [np.nan, 2]]), 1).assert_matches(ls.logsumexp(frame, 1))
