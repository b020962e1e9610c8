"""The implementation of `npy_logspace.torch`. Each module uses only those below it.

==============  ====================================================================================
`fast_path`     calls a primitive at once, if the arguments need no conversion
`registration`  defines the operators in ``torch.ops.npy_logspace``
`functions`     resolves dimensions, dtypes and broadcasting, and calls a primitive
`autograd`      applies a primitive, and records it for both modes of differentiation
`derivatives`   the table of derivative rules, built from `formulas` and `scan_formulas`
`execution`     runs a primitive on the memory of tensors, through `host_memory` or `cuda`
`primitives`    the table of primitives: their outputs, and what computes them; `hmm` has two
`checks`        errors for unsupported tensors
==============  ====================================================================================
"""
