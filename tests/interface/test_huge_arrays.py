"""Counts and offsets above 32 bits. This needs 5 GB of memory; run it with `-m huge`."""

import math

import numpy as np
import pytest
from support.call_table import assert_close

import npy_logspace as ls


@pytest.mark.huge
def test_results_are_correct_above_2_to_the_31_elements():
    size = 2**31 + 1030
    x = np.zeros(size, np.float16)
    x[-1] = 22  # the last element dominates the sum
    expected_total = np.float16(math.log(size - 1 + math.exp(22)))

    assert_close(ls.logsumexp(x), expected_total)
    assert_close(ls.gufuncs.logsumexp(x[::-1]), expected_total)
    assert_close(ls.logsumexp(x.reshape(-1, 2), 0)[0], np.float16(math.log(size / 2)))
    assert_close(ls.logmeanexp(np.broadcast_to(np.float32(3), size)), np.float32(3))

    ls.logcumsumexp(x, out=x)
    indices = np.array([1, 2**16, 2**30, 2**31 - 1, 2**31, size - 2])
    assert_close(x[indices], np.log(indices + 1).astype(np.float16))
    assert_close(x[-1], expected_total)

    ls.logaddexp(x, 40, out=x)
    assert (x[indices] == 40).all()
