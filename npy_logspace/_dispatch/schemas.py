"""The schema of each public function: how its parameters map to the operands of its kernels.

The kernel declares the rest: its kind, and the role and identity of each operand. Options have the
same name in every function (`axis`, `keepdims`, `reverse`, `exclusive`, `where`, `dtype`, `out`,
`groups`, `num_groups` and `dim`), so a schema does not list them.
"""

from .schema import Schema

LOGADDEXP_GRAD = Schema(
    "logaddexp_grad", {"logaddexp_grad": ("x1", "x2", "grad")}, is_gradient=True
)
LOGSUMEXP_GRAD = Schema(
    "logsumexp_grad",
    {"logsumexp_grad": ("a", "grad"), "weighted_logsumexp_grad": ("a", "b", "grad")},
    is_gradient=True,
)
LOGCUMSUMEXP_GRAD = Schema(
    "logcumsumexp_grad", {"logcumsumexp_grad": ("x", "grad")}, is_gradient=True
)
CUMPROD_GRAD = Schema("cumprod_grad", {"cumprod_grad": ("x", "grad")}, is_gradient=True)
LOGSUBEXP_GRAD = Schema(
    "logsubexp_grad", {"logsubexp_grad": ("x1", "x2", "grad")}, is_gradient=True
)
LOG1MEXP_GRAD = Schema("log1mexp_grad", {"log1mexp_grad": ("x", "grad")}, is_gradient=True)
SOFTMAX_GRAD = Schema("softmax_grad", {"softmax_grad": ("x", "grad")}, is_gradient=True)
LOG_SOFTMAX_GRAD = Schema("log_softmax_grad", {"log_softmax_grad": ("x", "grad")}, is_gradient=True)
LOG_LINEAR_RECURRENCE_GRAD = Schema(
    "log_linear_recurrence_grad",
    {"log_linear_recurrence_grad": ("log_a", "log_b", "initial", "grad")},
    is_gradient=True,
)
LOGMATMULEXP_GRAD = Schema(
    "logmatmulexp_grad", {}, inputs=("a", "b", "grad"), is_gradient=True, is_matrix_product=True
)

LOGSUMEXP_JVP = Schema("logsumexp_jvp", {"logsumexp_jvp": ("a", "tangent")})
LOGCUMSUMEXP_JVP = Schema("logcumsumexp_jvp", {"logcumsumexp_jvp": ("x", "tangent")})

LOGSUMEXP = Schema(
    "logsumexp",
    {"logsumexp": ("a",), "weighted_logsumexp": ("a", "b")},
    optional_output="return_sign",
    has_sign=True,
    gradient=LOGSUMEXP_GRAD,
)
LOGMEANEXP = Schema("logmeanexp", {"logmeanexp": ("a",)}, has_term_count=True)
SOFTMAX = Schema("softmax", {"softmax": ("x",)}, optional_output="return_logsumexp")
LOG_SOFTMAX = Schema("log_softmax", {"log_softmax": ("x",)}, optional_output="return_logsumexp")
LOGCUMSUMEXP = Schema("logcumsumexp", {"logcumsumexp": ("x",)}, gradient=LOGCUMSUMEXP_GRAD)
CUMPROD = Schema("cumprod", {"cumprod": ("x",)}, gradient=CUMPROD_GRAD)
LOG_LINEAR_RECURRENCE = Schema(
    "log_linear_recurrence", {"log_linear_recurrence": ("log_a", "log_b", "initial")}
)
LOGMATMULEXP = Schema("logmatmulexp", {}, inputs=("a", "b"), is_matrix_product=True)

LOGADDEXP = Schema("logaddexp", {"logaddexp": ("x1", "x2")}, is_ufunc=True, gradient=LOGADDEXP_GRAD)
LOGSUBEXP = Schema("logsubexp", {"logsubexp": ("x1", "x2")}, is_ufunc=True)
LOG1MEXP = Schema("log1mexp", {"log1mexp": ("x",)}, is_ufunc=True)

LOGADDEXP_REDUCE = Schema("logaddexp.reduce", {"logsumexp": ("array",)}, is_ufunc=True)
LOGADDEXP_ACCUMULATE = Schema("logaddexp.accumulate", {"logcumsumexp": ("array",)}, is_ufunc=True)
# These kernels sum the later terms, which are then subtracted from the first.
LOGSUBEXP_REDUCE = Schema("logsubexp.reduce", {"logsumexp": ("array",)}, is_ufunc=True)
LOGSUBEXP_ACCUMULATE = Schema("logsubexp.accumulate", {"logcumsumexp": ("array",)}, is_ufunc=True)
