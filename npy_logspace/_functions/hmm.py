"""Hidden Markov models and linear-chain conditional random fields."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _npy_logspace as _core
from .._arrays.containers import convert_container
from .._arrays.dtypes import get_compute_dtype
from .._arrays.labels import Labels, merge_labels, move_labels
from .._arrays.shapes import Array, Shape, can_broadcast, unwrap_scalar
from .._backends import NUMPY, find_libraries
from .._dispatch.operands import Operands
from .._dispatch.schema import Schema

# These run on NumPy arrays only, so they do not use `implements`, which dispatches to back ends.
__all__ = ["hmm_forward", "hmm_forward_backward", "hmm_log_likelihood", "hmm_viterbi"]

_INPUTS = ("log_emission", "log_transition", "log_initial", "log_final")
_SCHEMAS = {name: Schema(name, {}, inputs=_INPUTS) for name in __all__}
_MAX_DIMENSIONS = 64


class ForwardBackwardResult(NamedTuple):
    """The result of `hmm_forward_backward`."""

    log_likelihood: Any
    posteriors: NDArray[np.floating]
    transition_counts: NDArray[np.floating]


class ViterbiResult(NamedTuple):
    """The result of `hmm_viterbi`."""

    log_probability: Any
    states: NDArray[np.intp]


def hmm_log_likelihood(
    log_emission: ArrayLike,
    log_transition: ArrayLike,
    log_initial: ArrayLike = 0.0,
    log_final: ArrayLike = 0.0,
    *,
    lengths: ArrayLike | None = None,
) -> Any:
    """Log likelihood of a hidden Markov model, or log partition function of a linear-chain CRF.

    This is the log of the sum, over all paths ``s`` through K states, of the exponential of
    ``log_initial[s[0]] + sum(log_emission[t, s[t]]) + sum(log_transition[s[t], s[t + 1]])
    + log_final[s[-1]]``. No argument has to be normalized, and any dynamic range is allowed.

    Parameters
    ----------
    log_emission : array_like, shape (..., T, K)
        The log weight of each state at each step. The leading axes index the sequences.
    log_transition : array_like
        Element ``[i, j]`` is the log weight of a move from state i to state j. The shape is
        (K, K), or has one more dimension than `log_emission` and broadcasts to
        (..., T - 1, K, K). One matrix for each of B sequences is therefore (B, 1, K, K).
    log_initial, log_final : array_like, optional
        The log weights of the first and the last state, which broadcast to (..., K).
    lengths : array_like of int, optional
        The step count of each sequence, from 0 to T, which broadcasts to (...). Later steps are
        not read. The default is T.

    Returns
    -------
    ndarray or scalar, shape (...)
        -inf if no path is possible, and 0 for a length of 0.

    Examples
    --------
    State 1 is 5,000 below state 0 at the first step, and dominates at the last:

    >>> stay = [[0, -np.inf], [-np.inf, 0]]
    >>> ls.hmm_log_likelihood([[0, -5000], [0, 0], [-9000, 0]], stay)
    np.float64(-5000.0)
    """
    model = _Model(
        "hmm_log_likelihood", (log_emission, log_transition, log_initial, log_final), lengths
    )
    return model.round_result(model.run())


def hmm_forward(
    log_emission: ArrayLike,
    log_transition: ArrayLike,
    log_initial: ArrayLike = 0.0,
    *,
    lengths: ArrayLike | None = None,
) -> Any:
    """Forward variables of a hidden Markov model.

    Parameters
    ----------
    log_emission, log_transition, log_initial, lengths : array_like
        As in `hmm_log_likelihood`.

    Returns
    -------
    log_alpha : ndarray, shape (..., T, K)
        Element ``[t, j]`` is the log of the total weight of the paths through steps 0 to t that
        end in state j. It is -inf past a sequence's length. Its `softmax` along the last axis is
        the filtering distribution.

    Examples
    --------
    >>> np.exp(ls.hmm_forward(np.log([[0.5, 0.1], [0.2, 0.4]]), np.log([[0.9, 0.1], [0.5, 0.5]])))
    array([[0.5 , 0.1 ],
           [0.1 , 0.04]])
    """
    model = _Model("hmm_forward", (log_emission, log_transition, log_initial, 0.0), lengths)
    log_alpha = model.allocate_marginals()
    model.run(marginals=log_alpha)
    return model.round_result(log_alpha)


def hmm_forward_backward(
    log_emission: ArrayLike,
    log_transition: ArrayLike,
    log_initial: ArrayLike = 0.0,
    log_final: ArrayLike = 0.0,
    *,
    lengths: ArrayLike | None = None,
) -> ForwardBackwardResult:
    """Log likelihood, state posteriors and expected transition counts of a hidden Markov model.

    The last two are the gradients of each sequence's log likelihood with respect to `log_emission`
    and `log_transition`. The posteriors of its first and last step are those with respect to
    `log_initial` and `log_final`.

    Parameters
    ----------
    log_emission, log_transition, log_initial, log_final, lengths : array_like
        As in `hmm_log_likelihood`.

    Returns
    -------
    log_likelihood : ndarray or scalar, shape (...)
        The result of `hmm_log_likelihood`.
    posteriors : ndarray, shape (..., T, K)
        The probability of each state at each step, given the whole sequence. It is 0 past a
        sequence's length, and if no path is possible.
    transition_counts : ndarray
        The expected number of moves from state i to state j in each sequence. The shape is
        (..., K, K) for a 2-D `log_transition`. Otherwise it is (..., S, K, K), where S is
        ``log_transition.shape[-3]``, and the steps are summed only if S is 1.

    Examples
    --------
    >>> result = ls.hmm_forward_backward(np.log([[1, 1], [1, 3]]), [[0, -np.inf], [-np.inf, 0]])
    >>> result.posteriors
    array([[0.25, 0.75],
           [0.25, 0.75]])
    >>> result.transition_counts
    array([[0.25, 0.  ],
           [0.  , 0.75]])
    """
    model = _Model(
        "hmm_forward_backward", (log_emission, log_transition, log_initial, log_final), lengths
    )
    emission, transition = model.inputs[:2]
    state_count = emission.shape[-1]
    posteriors = model.allocate_marginals()
    counts = np.empty(
        (*emission.shape[:-2], *transition.shape[-3:-2], state_count, state_count), emission.dtype
    )
    step_counts = counts[..., None, :, :] if transition.ndim == 2 else counts
    total = model.run(marginals=posteriors, counts=step_counts)
    return ForwardBackwardResult(*map(model.round_result, (total, posteriors, counts)))


def hmm_viterbi(
    log_emission: ArrayLike,
    log_transition: ArrayLike,
    log_initial: ArrayLike = 0.0,
    log_final: ArrayLike = 0.0,
    *,
    lengths: ArrayLike | None = None,
) -> ViterbiResult:
    """Most probable path of a hidden Markov model.

    Parameters
    ----------
    log_emission, log_transition, log_initial, log_final, lengths : array_like
        As in `hmm_log_likelihood`.

    Returns
    -------
    log_probability : ndarray or scalar, shape (...)
        The log weight of the path, which is its joint log probability with the observations.
    states : ndarray of intp, shape (..., T)
        The path. Ties go to the lower state, from the last step backwards. States are -1 past a
        sequence's length, and if no path is possible.

    Examples
    --------
    >>> ls.hmm_viterbi([[0, -3], [-1, 0], [0, -3], [-9, 0]], [[0, -2], [-2, 0]])
    ViterbiResult(log_probability=np.float64(-3.0), states=array([0, 0, 0, 1]))
    """
    model = _Model("hmm_viterbi", (log_emission, log_transition, log_initial, log_final), lengths)
    states = np.empty(model.inputs[0].shape[:-1], np.intp)
    return ViterbiResult(model.round_result(model.run(path=states)), states)


class _Model:
    """The validated arguments of a call, as arrays that the driver can read."""

    def __init__(self, name: str, values: tuple[Any, ...], lengths: Any) -> None:
        operands = _convert_operands(_SCHEMAS[name], _INPUTS, values)
        operands.check_real(operands.dtype)
        check_shapes(*[array.shape for array in operands.arrays])
        shape, labels = operands.arrays[0].shape, operands.labels
        if lengths is None:
            self.lengths = np.array(shape[-2], np.intp)
        else:
            length_operand = _convert_operands(_SCHEMAS[name], ("lengths",), (lengths,))
            self.lengths = _validate_lengths(length_operand, shape)
            labels |= length_operand.labels
        if labels:
            _check_labels(labels)
        self.name, self.dtype = name, operands.dtype
        compute_dtype = get_compute_dtype(operands.min_compute_dtype)
        self.inputs = [NUMPY.cast(array, compute_dtype) for array in operands.arrays]
        for index, mask in enumerate(operands.masks):
            if mask is not None:
                self.inputs[index] = NUMPY.fill_masked(self.inputs[index], mask, -math.inf)

    def allocate_marginals(self) -> Array:
        """Return an array like `log_emission`, in C order if that is broadcast."""
        emission = self.inputs[0]
        return np.empty_like(emission, order="C" if 0 in emission.strides else "K")

    def run(self, marginals: Array = None, counts: Array = None, path: Array = None) -> Array:
        """Fill the operation's outputs, and return the total of each sequence."""
        total = np.empty(self.inputs[0].shape[:-2], self.inputs[0].dtype)
        _core.run_hmm(self.name, *self.inputs, self.lengths, total, marginals, counts, path)
        return total

    def round_result(self, result: Array) -> Array:
        return unwrap_scalar(NUMPY.round_to_dtype(result, self.dtype))


def _convert_operands(schema: Schema, names: tuple[str, ...], values: tuple[Any, ...]) -> Operands:
    """Raise TypeError for the arrays of another back end, even inside a list."""
    if not find_libraries(values):
        operands = Operands(schema, names, values, None, None)
        if operands.backend is NUMPY:
            return operands
    name, library = next(
        (name, library)
        for name, x in zip(names, values, strict=True)
        for library in find_libraries([x]) or find_libraries(convert_container(x, name)[:1])
    )
    raise TypeError(
        f"`{name}` holds {library} data, which {schema.name} does not support; "
        "convert it to a NumPy array"
    )


def check_shapes(emission: Shape, transition: Shape, initial: Shape, final: Shape) -> None:
    if len(emission) < 2:
        raise ValueError(f"`log_emission` has shape {emission}, but must have shape (..., T, K)")
    *batch, step_count, state_count = emission
    matrix = (state_count, state_count)
    matrices = (*batch, max(step_count - 1, 0), *matrix)
    if transition != matrix and not (
        len(transition) == len(matrices) and can_broadcast(transition, matrices)
    ):
        raise ValueError(
            f"`log_transition` has shape {transition}, but for `log_emission` with shape "
            f"{emission} it must have shape {matrix}, or have {len(matrices)} dimensions and "
            f"broadcast to {matrices}"
        )
    _check_broadcast("log_initial", initial, (*batch, state_count), emission)
    _check_broadcast("log_final", final, (*batch, state_count), emission)


def _check_broadcast(name: str, shape: Shape, target: Shape, emission: Shape) -> None:
    if not can_broadcast(shape, target):
        raise ValueError(
            f"`{name}` has shape {shape}, but for `log_emission` with shape {emission} "
            f"it must broadcast to {target}"
        )


def _check_labels(labels: dict[str, Labels]) -> None:
    """Compare the pandas labels of all the axes that index the states, the steps or the batch."""
    # The new axis numbers are those of `log_emission`. The matrices are between its steps.
    batch_axes = range(-_MAX_DIMENSIONS, -2)
    boundary_axes = {axis + 1: axis for axis in batch_axes} | {-1: -1}
    new_axes = {
        "log_transition": {axis - 1: axis for axis in batch_axes} | {-1: -1},
        "log_initial": boundary_axes,
        "log_final": boundary_axes,
        "lengths": {axis + 2: axis for axis in batch_axes},
    }
    moved = {
        name: move_labels(x, new_axes[name]) if name in new_axes else x
        for name, x in labels.items()
    }
    moved["log_transition.index"] = move_labels(labels.get("log_transition", {}), {-2: -1})
    merge_labels(moved)


def _validate_lengths(operand: Operands, emission: Shape) -> Array:
    (lengths,), (mask,) = operand.arrays, operand.masks
    if mask is not None and mask.any():
        raise ValueError("`lengths` has masked entries; use a length of 0 to skip a sequence")
    if lengths.dtype.kind not in "iu" and lengths.size:
        raise TypeError(f"`lengths` must hold integers, but its dtype is {lengths.dtype}")
    _check_broadcast("lengths", lengths.shape, emission[:-2], emission)
    for length in (lengths.min(), lengths.max()) if lengths.size else ():
        if not 0 <= length <= emission[-2]:
            raise ValueError(
                f"`lengths` contains {length}, but for `log_emission` with shape {emission} "
                f"it must be from 0 to {emission[-2]}"
            )
    return NUMPY.cast(lengths, np.dtype(np.intp))
