"""The evidence curve of a nested-sampling run, on a problem whose answer is known.

Nested sampling shrinks the prior volume X step by step and adds up Z = Σ L ΔX. Here the likelihood
is a narrow Gaussian inside a uniform ball, so L and X both lie far outside the range of a float,
and only their logarithms can be stored.
"""

import math
from timeit import repeat

import numpy as np

import npy_logspace as ls

DIMENSIONS, WIDTH = 200, 0.005  # of the Gaussian; the ball has radius 1
STEPS, SHRINKAGE = 1_000_000, 0.001  # each step lowers log X by this much

# The Gaussian's integral over the ball's volume. Its mass outside the ball is below e^-19000.
exact = DIMENSIONS / 2 * math.log(2 * WIDTH**2) + math.lgamma(DIMENSIONS / 2 + 1)

# Each shell weighs L dX = L X d(log X). On so smooth a bump the sum has no error but rounding.
log_volume = -SHRINKAGE * np.arange(STEPS)
radius = np.exp(log_volume / DIMENSIONS)
log_weight = -0.5 * (radius / WIDTH) ** 2 + log_volume + math.log(SHRINKAGE)

print(f"{STEPS:,} log weights from {log_weight.min():.0f} to {log_weight.max():.0f}")
print(f"{'exact':26} log Z = {exact:.13f}")
for name, scan in [
    ("np.logaddexp.accumulate", np.logaddexp.accumulate),
    ("ls.logcumsumexp", ls.logcumsumexp),
]:
    log_z = scan(log_weight)[-1]
    seconds = min(repeat(lambda scan=scan: scan(log_weight), number=1, repeat=7))
    print(
        f"{name:26} log Z = {log_z:.13f}   error {abs(log_z - exact):.1e}   {seconds * 1e3:5.2f} ms"
    )

curve = ls.logcumsumexp(log_weight)
first, last = np.searchsorted(curve, curve[-1] + np.log([0.05, 0.95]))
print(f"90% of the evidence arrives between steps {first:,} and {last:,}")

assert abs(curve[-1] - exact) < 1e-12
