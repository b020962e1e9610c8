"""The error bound of each operation, shared by the tests and the table in docs/accuracy.md."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Bound(NamedTuple):
    """An error bound of ``factor * eps * scale(...)``. `formula` is `scale` written as text."""

    operations: str
    factor: int
    formula: str
    scale: Callable

    def compute_error_bound(self, dtype, **quantities):
        return self.factor * np.longdouble(np.finfo(dtype).eps) * self.scale(**quantities)


# w_j is the softmax weight of term j. The arguments of `scale` are `y`, the modulus of the exact
# result; `weighted_abs_x`, Σ |w_j| |x_j|; and `abs_term_sum`, Σ |w_j|.
LOGADDEXP = Bound(
    "`logaddexp`", 2, "(|y| + Σ w_j |x_j|)", lambda y, weighted_abs_x: y + weighted_abs_x
)
LOG_SUM = LOGADDEXP._replace(
    operations="`logsumexp`, `logcumsumexp`, `.reduce`, `.accumulate`, `.reduceat`", factor=4
)
COMPLEX_SUM = LOGADDEXP._replace(
    operations="all of those on complex input",
    factor=8,
    formula="(|y| + Σ |w_j| |x_j|), modulo 2πi",
)
WEIGHTED_SUM = Bound(
    "`logsumexp` with `b`, `logmeanexp`",
    4,
    "(|y| + Σ |w_j| (1 + |x_j|)), where w_j includes b_j; "
    "the largest term's `1 +` is dropped if its b_j is 1",
    lambda y, weighted_abs_x, abs_term_sum: y + abs_term_sum + weighted_abs_x,
)
LOGSUBEXP = Bound(
    "`logsubexp`",
    4,
    "(|y| + Σ |w_j| (1 + |x_j|) / Σ |w_j|), so nearly equal arguments lose no accuracy",
    lambda y, weighted_abs_x, abs_term_sum: y + 1 + weighted_abs_x / abs_term_sum,
)
LOG1MEXP = Bound("`log1mexp`", 4, "|y|", lambda y: y)
LOG_SOFTMAX = Bound("`log_softmax`", 4, "(|y| + Σ w_j |x_j - max x|)", LOGADDEXP.scale)
SOFTMAX = Bound(
    "`softmax`",
    4,
    "y (1 + |log y| + Σ w_j |x_j - max x|)",
    lambda y, weighted_abs_x: y * (1 + compute_abs_log(y) + weighted_abs_x),
)
LOGMATMULEXP = Bound(
    "`logmatmulexp`",
    16,
    "(1 + |y| + Σ w_k (|a_ik| + |b_kj|)), plus min(K, 1024) eps if BLAS sums the K terms",
    lambda y, weighted_abs_x, blas_term_count: (
        1 + y + weighted_abs_x + np.minimum(blas_term_count, 1024) / LOGMATMULEXP.factor
    ),
)
# `weighted_abs_log_a` is Σ w_j D_j.
RECURRENCE = Bound(
    "`log_linear_recurrence`",
    8,
    "(|y| + Σ w_j (|log_b_j| + D_j))",
    lambda y, weighted_abs_x, weighted_abs_log_a: y + weighted_abs_x + weighted_abs_log_a,
)
# w_ij is the softmax weight of term j in output i. `abs_grad_sum` is Σ_i |grad_i| |w_ij|, and
# `log_weighted_grad_sum` is that sum with each term multiplied by |log w_ij|.
GRADIENT = Bound(
    "`logaddexp_grad`, `logsumexp_grad`, `logcumsumexp_grad`",
    16,
    "Σ_i |grad_i| w_ij (1 + |log w_ij|)",
    lambda abs_grad_sum, log_weighted_grad_sum: abs_grad_sum + log_weighted_grad_sum,
)
# `forward_error_sum` is `abs_grad_sum` with each term multiplied by the error bound of forward
# output i, in units of eps.
SIGNED_GRADIENT = Bound(
    "those gradients with `b` or complex input",
    16,
    "Σ_i |grad_i| |w_ij| (1 + |log w_ij|), plus the forward bound as a relative error on each term",
    lambda abs_grad_sum, log_weighted_grad_sum, forward_error_sum: (
        abs_grad_sum + log_weighted_grad_sum + forward_error_sum / SIGNED_GRADIENT.factor
    ),
)
CUMPROD_GRAD = Bound(
    "`cumprod_grad`",
    1,
    "n G, for n steps, where G is the same gradient of |x| and |grad|",
    lambda step_count, abs_gradient: step_count * abs_gradient,
)
JVP = GRADIENT._replace(
    operations="`logsumexp_jvp`, `logcumsumexp_jvp`",
    formula="Σ_j |tangent_j| w_ij (1 + |log w_ij|)",
)
SOFTMAX_GRAD = GRADIENT._replace(
    operations="`softmax_grad`",
    formula="Σ_k (|grad_j| + |grad_k|) w_j w_k (1 + |log w_j w_k|), over k ≠ j",
)
LOG_SOFTMAX_GRAD = GRADIENT._replace(
    operations="`log_softmax_grad`",
    formula="Σ_k (|grad_j| w_k (1 + |log w_k|) + |grad_k| w_j (1 + |log w_j|)), over k ≠ j",
)
COMPLEX_DERIVATIVE = SIGNED_GRADIENT._replace(
    operations="those four on complex input",
    formula="times the same sum of moduli, with k = j included, "
    "plus the bound of the log sum as a relative error on each weight",
)
LOG1MEXP_GRAD = LOG1MEXP._replace(operations="`log1mexp_grad`, `grad_x1` of `logsubexp_grad`")
LOGSUBEXP_GRAD = Bound(
    "`grad_x2` of `logsubexp_grad`",
    4,
    "|y| (1 + x1 - x2)",
    lambda y, difference: y * (1 + difference),
)
# `blas_allowance` is in units of eps.
LOGMATMULEXP_GRAD = Bound(
    "`logmatmulexp_grad`",
    16,
    "Σ_i |grad_i| w_ij (1 + |log w_ij|), plus (min(K, 1024) + min(n, 1024) + |log tiny| / 3) eps "
    "as a relative error on each of the n terms if BLAS sums them",
    lambda abs_grad_sum, log_weighted_grad_sum, blas_allowance: (
        abs_grad_sum * (1 + blas_allowance / LOGMATMULEXP_GRAD.factor) + log_weighted_grad_sum
    ),
)
# Here `log_weighted_grad_sum` includes the sums of |log_a|.
RECURRENCE_GRAD = GRADIENT._replace(
    operations="`log_linear_recurrence_grad`",
    formula="Σ_i |grad_i| w_ij (1 + |log w_ij| + D_ij + E_i + E_j) for `log_b[j]`; "
    "for `log_a[t]` the same, summed over j < t ≤ i",
)

ALL_BOUNDS = [value for value in list(vars().values()) if isinstance(value, Bound)]


def compute_abs_log(w):
    """Return |log w|, or 0 where `w` is 0, since such a term adds nothing to a bound."""
    return abs(np.log(np.where(w > 0, w, 1)))


def get_underflow_threshold(dtype):
    """Return the magnitude below which a result or a softmax weight may be flushed to zero.

    float16 is computed in float32, and so has the threshold of float32.
    """
    return np.longdouble(np.finfo(np.promote_types(dtype, np.float32)).smallest_normal)


def format_markdown_table():
    def format_row(bound):
        factor = f"{bound.factor} eps" if bound.factor > 1 else "eps"
        error = f"{factor} {bound.formula}".replace("|", r"\|")
        return f"| {bound.operations} | {error} |"

    return "\n".join(["| operation | error bound |", "| --- | --- |", *map(format_row, ALL_BOUNDS)])
