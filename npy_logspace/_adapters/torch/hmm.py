"""The primitives of hidden Markov models, on NumPy arrays that all have every batch dimension."""

import numpy as np

from ..._arrays.shapes import Array, sum_to_shape
from ..._functions.hmm import hmm_forward_backward, hmm_log_likelihood


def compute_likelihood(*arrays: Array) -> Array:
    """Take the four inputs of the model, and `lengths`."""
    return hmm_log_likelihood(*arrays[:4], lengths=arrays[4])


def compute_gradients(*arrays: Array) -> tuple[Array, ...]:
    """Take the arguments of `compute_likelihood` and `grad`. Return the gradients of the model."""
    *model, lengths, grad = arrays
    log_likelihood, posteriors, counts = hmm_forward_backward(*model, lengths=lengths)
    is_finite = bool(np.isfinite(log_likelihood * grad).all())
    for values in (posteriors, counts):
        factor = grad.reshape(grad.shape + (1,) * (values.ndim - grad.ndim))
        # A factor of 0 gives 0, even with infinity or NaN.
        is_zero = False if is_finite else (values == 0) | (factor == 0)
        values *= factor
        if not is_finite:
            values[is_zero] = 0
    first = last = posteriors[..., :1, :]
    if posteriors.shape[-2]:  # the posteriors of a sequence of length 0 are 0 at every step
        last = np.take_along_axis(posteriors, lengths[..., None, None] - 1, -2)
    gradients = posteriors, counts, first.sum(-2), last.sum(-2)
    return tuple(sum_to_shape(y, x.shape) for y, x in zip(gradients, model, strict=True))
