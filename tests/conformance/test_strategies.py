"""The shapes that the other tests use make the runtime take every one of its strategies."""

import numpy as np
from support.strategy_shapes import LARGE, SMALL

import npy_logspace as ls
from npy_logspace import _npy_logspace as core


def iterate_calls():
    for shape, axis in (SMALL | LARGE).values():
        x = np.ones(shape, np.float32)
        for function in (ls.logsumexp, ls.softmax, ls.logcumsumexp, ls.cumprod):
            yield function(x, axis)
        yield ls.cumprod_grad(1e30 * x, 0 * x, axis)
        yield ls.logcumsumexp_grad(x, np.inf * x, axis)
    yield ls.logsumexp(np.ones((50, 3, 40), np.float32), (0, 2))
    yield ls.logsumexp(np.ones(5000), groups=np.arange(5000) // 3)
    yield ls.logsumexp(np.ones(5000), groups=np.arange(5000) // 2000)
    x = np.ones((40, 100_000), np.float32)
    yield ls.softmax(x.reshape(4, -1, 10), 1)
    yield ls.cumprod_grad(x.reshape(-1, 2), x.reshape(-1, 2), 1)


def test_every_strategy_runs(set_threads):
    set_threads(2)
    unused = set(core.get_last_strategies())
    for _ in iterate_calls():
        unused -= {name for name, is_used in core.get_last_strategies().items() if is_used}
    assert not unused
