"""Optimal transport by Sinkhorn's iteration, in the log domain.

At a regularisation of 1e-4 much of the kernel exp(-cost / ε) underflows to zero, and the scaling
vectors overflow. On logarithms, each half step is one matrix-vector product.
"""

from time import perf_counter

import numpy as np
from scipy.special import logsumexp

import npy_logspace as ls

POINTS, REGULARISATION = 200, 1e-4
TOLERANCE = 1e-6  # on the relative error of each marginal
MOST_STEPS, TIMED_STEPS = 50_000, 200

position = np.linspace(0, 1, POINTS)
log_source = ls.log_softmax(-0.5 * ((position - 0.2) / 0.06) ** 2)
log_target = ls.log_softmax(ls.logaddexp(-40 * abs(position - 0.6), -40 * abs(position - 0.85)))
log_kernel = -((position[:, None] - position) ** 2) / REGULARISATION


def sinkhorn(log_product, steps):
    """Scale the kernel's rows and columns in turn, and return the logarithm of the plan."""
    log_v = np.zeros(POINTS)
    for _ in range(steps):
        log_u = log_source - log_product(log_kernel, log_v)
        previous, log_v = log_v, log_target - log_product(log_kernel.T, log_u)
        if abs(log_v - previous).max() < TOLERANCE / 2:
            break
    return log_u[:, None] + log_kernel + log_v


def scipy_product(matrix, vector):
    return logsumexp(matrix + vector, axis=1)


plan = np.exp(sinkhorn(ls.logmatmulexp, MOST_STEPS))
np.testing.assert_allclose(plan.sum(axis=1), np.exp(log_source), rtol=TOLERANCE)
np.testing.assert_allclose(plan.sum(axis=0), np.exp(log_target), rtol=TOLERANCE)
print(f"{np.mean(np.exp(log_kernel) == 0):.0%} of the kernel underflows")
print(f"both marginals are right to {TOLERANCE:g}")
print(f"transport cost {-REGULARISATION * np.sum(plan * log_kernel):.5f}")

for name, log_product in [
    ("SciPy's logsumexp", scipy_product),
    ("ls.logmatmulexp", ls.logmatmulexp),
]:
    start = perf_counter()
    sinkhorn(log_product, TIMED_STEPS)
    print(f"{TIMED_STEPS} steps with {name:18} {(perf_counter() - start) * 1e3:6.1f} ms")
