"""The raw generalized ufuncs. They run along the last axis unless given ``axis=``."""

from ._ufuncs import definitions as _definitions

__all__ = ["cumprod_grad", "logcumsumexp", "logcumsumexp_grad", "logsumexp"]

logsumexp = _definitions.raw_logsumexp
logcumsumexp = _definitions.raw_logcumsumexp
logcumsumexp_grad = _definitions.raw_logcumsumexp_grad
cumprod_grad = _definitions.raw_cumprod_grad
