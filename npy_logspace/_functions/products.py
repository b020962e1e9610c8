"""Matrix products in log space."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays.dtypes import DType, get_compute_dtype
from .._arrays.labels import merge_labels, move_labels
from .._arrays.shapes import (
    MAX_NDIM,
    Array,
    Shape,
    broadcast_shapes,
    check_broadcast,
    check_term_count,
)
from .._backends import NUMPY, Backend
from .._dispatch import schemas
from .._dispatch.operands import Operands
from .._dispatch.output import Output
from .._dispatch.public import implements

_REAL_DTYPES = frozenset(map(np.dtype, "efdg"))


def _try_fast_product(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The fast path, for NumPy arrays of one floating dtype."""
    a, b = args if len(args) == 2 and not kwargs else (None, None)
    if not (type(a) is type(b) is np.ndarray and a.dtype is b.dtype and a.dtype in _REAL_DTYPES):
        return None
    shape, dtype = _get_product_shape(a.shape, b.shape), a.dtype
    y = _multiply(NUMPY, NUMPY.cast(a, dtype), NUMPY.cast(b, dtype), shape, dtype)
    return NUMPY.round_to_dtype(y, dtype) if shape else y[()]


@implements(schemas.LOGMATMULEXP, _try_fast_product)
def logmatmulexp(a: ArrayLike, b: ArrayLike, *, out: Any = None) -> Any:
    """Matrix product in log space, ``log(exp(a) @ exp(b))``, on any range of values.

    Parameters
    ----------
    a, b : array_like
        Real logarithms: vectors, matrices or stacks of matrices, with the
        shape rules of `numpy.matmul`. Masked entries count as -inf.
    out : ndarray, optional
        The destination of the result.

    Examples
    --------
    >>> ls.logmatmulexp([[0.0, -2000.0], [-2000.0, -2000.0]], [-2000.0, 0.0])
    array([-1999.30685282, -2000.        ])
    """
    operands = Operands(schemas.LOGMATMULEXP, schemas.LOGMATMULEXP.inputs, (a, b), None, out)
    operands.check_real(operands.dtype)
    backend, (left, right) = operands.backend, operands.arrays
    shape = _get_product_shape(left.shape, right.shape)
    output = Output(backend, operands.dtype, None)
    if operands.out is not None:
        output.set_out(operands.out, shape)
    _compare_labels(operands)
    left, right = operands.prepare_inputs(output.dtype, (-math.inf, -math.inf))
    return output.finalize_result(_multiply(backend, left, right, shape, output.dtype))


@implements(schemas.LOGMATMULEXP_GRAD)
def logmatmulexp_grad(a: ArrayLike, b: ArrayLike, grad: ArrayLike) -> Any:
    """Gradient of `logmatmulexp`, on any range of values.

    Parameters
    ----------
    a, b : array_like
        The forward inputs.
    grad : array_like
        The gradient of a loss with respect to the product, to whose shape it
        broadcasts.

    Returns
    -------
    grad_a, grad_b : ndarray
        In the shapes of `a` and `b`, summed over the broadcast stack axes.

    Examples
    --------
    >>> ls.logmatmulexp_grad([[0.0, -2000.0]], [-2000.0, 0.0], 1.0)
    (array([[0.5, 0.5]]), array([0.5, 0.5]))
    """
    schema = schemas.LOGMATMULEXP_GRAD
    operands = Operands(schema, schema.inputs, (a, b, grad), None, None)
    operands.check_real(operands.dtype)
    backend, (a_shape, b_shape, grad_shape) = operands.backend, (x.shape for x in operands.arrays)
    shape = _get_product_shape(a_shape, b_shape)
    check_broadcast("grad", grad_shape, shape, "the forward result")
    _compare_labels(operands)
    dtype = get_compute_dtype(operands.min_compute_dtype)
    left, right, seed = operands.prepare_inputs(dtype, (-math.inf, -math.inf, 0))
    rows, columns = (slice(None) if len(x) > 1 else None for x in (a_shape, b_shape))
    seed = backend.xp.broadcast_to(backend.cast(seed, dtype), shape)[..., rows, columns]
    grad_a, grad_b = backend.differentiate_product(
        left[..., rows, :], right[..., columns], seed, dtype
    )
    output = Output(backend, operands.dtype, None)
    return tuple(
        map(output.finalize_other_result, (grad_a[..., rows or 0, :], grad_b[..., columns or 0]))
    )


def _multiply(backend: Backend, a: Array, b: Array, shape: Shape, dtype: DType) -> Array:
    if a.ndim > 1 and b.ndim > 1:
        return backend.multiply_matrices(a, b, dtype)
    # Each entry is the dot product of a vector and a row or column of the other input.
    if b.ndim > 1:
        b = b.transpose((*range(b.ndim - 2), -1, -2))
    # The kernel would allocate a stack of vectors in the memory order of the inputs.
    y = np.empty(shape, dtype) if len(shape) > 1 and backend is NUMPY else None
    name = schemas.LOGMATMULEXP.name
    return backend.run(
        "logdotexp", dtype, (a, b, y), (len(shape),), None, False, False, False, name
    )[0]


def _compare_labels(operands: Operands) -> None:
    """Renumber the axes as (..., row, column, inner), where the product pairs them."""
    if len(operands.labels) < 2:
        return
    has_rows, has_columns = (x.ndim > 1 for x in operands.arrays[:2])
    own_axes = {
        "a": [-3] * has_rows + [-1],
        "b": [-1] + [-2] * has_columns,
        "grad": [-3] * has_rows + [-2] * has_columns,
    }
    for name, labels in operands.labels.items():
        new_axes = [*range(-MAX_NDIM, -3), *own_axes[name]]
        operands.labels[name] = move_labels(labels, dict(enumerate(new_axes, -len(new_axes))))
    merge_labels(operands.labels)


def _get_product_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b:
        raise ValueError(f"`{'b' if a else 'a'}` is a scalar, but needs at least one dimension")
    inner_length = b[-2] if len(b) > 1 else b[0]
    if a[-1] != inner_length:
        raise ValueError(
            f"`a` with shape {a} and `b` with shape {b} have different inner lengths, "
            f"{a[-1]} and {inner_length}"
        )
    try:
        stack = broadcast_shapes("ab", a[:-2], b[:-2]) if len(b) > 2 else a[:-2]
    except ValueError:
        raise ValueError(
            f"the stacks of matrices in `a` with shape {a} and `b` with shape {b} "
            "do not broadcast together"
        ) from None
    shape = stack + a[-2:-1] + (b[-1:] if len(b) > 1 else ())
    check_term_count("ab", (*shape, inner_length))
    return shape
