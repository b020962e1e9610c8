"""logmatmulexp accepts the same shapes as np.matmul."""

import itertools

import numpy as np
import pytest
from support.call_table import CALLS, assert_close

import npy_logspace as ls


def assert_matches_matmul(a_shape, b_shape):
    a = CALLS["matrix-matrix"].make_operands(a_shape)[0]
    b = CALLS["matrix-matrix"].make_operands(b_shape)[1]
    try:
        product = np.matmul(np.exp(a), np.exp(b))
    except ValueError:
        with pytest.raises(ValueError, match=r"`[ab]`"):
            ls.logmatmulexp(a, b)
        return
    with np.errstate(divide="ignore"):
        expected = np.log(product)
    actual = ls.logmatmulexp(a, b)
    assert type(actual) is type(expected)
    assert_close(actual, expected, (a_shape, b_shape))


def test_every_pair_of_small_shapes_is_accepted_or_rejected_as_by_matmul():
    shapes = [s for ndim in range(4) for s in itertools.product((0, 1, 3), repeat=ndim)]
    for a_shape, b_shape in itertools.product(shapes, repeat=2):
        assert_matches_matmul(a_shape, b_shape)


@pytest.mark.parametrize(
    ("a_stack", "b_stack"),
    [((), ()), ((3,), ()), ((), (3,)), ((2, 1), (3,)), ((1,), (2, 3)), ((0,), ()), ((0,), (1,))],
    ids=str,
)
@pytest.mark.parametrize("sizes", [(2, 5, 3), (70, 60, 50), (1, 900, 200), (400, 1, 300)], ids=str)
def test_stacks_broadcast_at_every_size(a_stack, b_stack, sizes):
    assert_matches_matmul(a_stack + sizes[:2], b_stack + sizes[1:])
