"""A repeated call skips the general path, and gives what the general path would."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.cuda.device_api import create_cuda_api

from npy_logspace._dispatch.generic import KernelCall


@pytest.fixture
def cuda():
    with create_cuda_api() as functions:
        yield functions


def test_replayed_call_reads_its_own_arguments(cuda, rng):
    first, x, grad = rng.normal(size=(3, 4, 9)).astype(np.float32)
    cuda.softmax_grad(first, first, axis=1)
    with mock.patch.object(KernelCall, "run", side_effect=AssertionError("general path")):
        actual = cuda.softmax_grad(x, grad, axis=1)
    weights = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    assert_allclose(actual, weights * (grad - (weights * grad).sum(1, keepdims=True)), atol=1e-6)


def test_options_and_layouts_have_their_own_recordings(cuda, rng):
    x = rng.normal(size=(5, 5)).astype(np.float32)
    for array, axis, reverse in [(x, 0, False), (x, 1, False), (x.T, 1, False), (x, 1, True)] * 2:
        flip = (lambda y, axis=axis: np.flip(y, axis)) if reverse else np.asarray
        expected = flip(np.logaddexp.accumulate(flip(array), axis))
        assert_allclose(cuda.logcumsumexp(array, axis=axis, reverse=reverse), expected, atol=1e-6)


def test_calls_that_depend_on_values_or_write_to_out_are_not_replayed(cuda):
    x = np.log(np.float32([1, 2, 3]))
    for groups, expected in [([0, 0, 1], [1, 3, 3]), ([0, 1, 1], [1, 2, 5])]:
        assert_allclose(np.exp(cuda.logcumsumexp(x, groups=np.array(groups))), expected, rtol=1e-6)
        out = np.zeros(3, np.float32)
        cuda.logcumsumexp(x, out=out)
        assert_allclose(np.exp(out), [1, 3, 6], rtol=1e-6)
