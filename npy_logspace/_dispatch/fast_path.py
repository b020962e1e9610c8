"""Configures `src/bindings/fast_path.c` from a schema and a function's signature."""

import sys
from collections.abc import Callable
from inspect import Parameter, Signature, cleandoc
from typing import Any, TypeAlias

from .. import _npy_logspace as _core
from .schema import Schema, Variant

Function: TypeAlias = Callable[..., Any]
CallHandler: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], Any]
"""Takes the `args` and `kwargs` of a call."""

# The slots of `fast_path.c`: the kernel's inputs, these options, and parameters with no role.
_INPUT_SLOT_COUNT, _SLOT_COUNT = 6, 24
_OPTION_DEFAULTS: dict[str, Any] = dict.fromkeys(["axis", "where", "out", "dtype"], None)
_OPTION_DEFAULTS |= dict.fromkeys(["keepdims", "reverse", "exclusive"], False)


def make_fast_path(
    schema: Schema, signature: Signature, doc: Any, general_path: CallHandler
) -> Any:
    """Return a built-in function that runs a kernel of `schema`, or else calls `general_path`.

    It is the public function itself, because a wrapper would add 10% to 30% to a small call.
    """
    # `inspect` reads a built-in's signature from its docstring, with literals as the defaults.
    parameters = [x.replace(annotation=x.empty) for x in signature.parameters.values()]
    header = f"{schema.name.split('.')[-1]}{Signature(parameters)}"
    header = header.replace("<no value>", "...").replace("=-inf", "=-1e999")
    doc, fast_path = f"{header}\n--\n\n{cleandoc(doc or '')}", None
    for variant in reversed(schema.variants):
        for has_optional_output in (True, False) if variant.has_optional_output else (False,):
            config = _configure(schema, variant, signature, has_optional_output)
            fast_path = _core.make_fast_path(schema.name, doc, config, fast_path, general_path)
    return fast_path


def _configure(
    schema: Schema, variant: Variant, signature: Signature, has_optional_output: bool
) -> tuple[Any, ...]:
    """Return the fields of the struct `fast_path`."""
    parameters, has_sign = signature.parameters, has_optional_output and schema.has_sign
    slots = {name: slot for slot, name in enumerate(variant.kernel_inputs)}
    slots |= {name: slot for slot, name in enumerate(_OPTION_DEFAULTS, _INPUT_SLOT_COUNT)}
    defaults: list[Any] = [None] * _SLOT_COUNT
    for name, default in _OPTION_DEFAULTS.items():
        defaults[slots[name]] = default
    if has_sign:  # `out` is real, but the kernel's output may be complex
        del slots["out"]
    others = [name for name in parameters if name not in slots]
    slots |= {name: _SLOT_COUNT - 1 - index for index, name in enumerate(others)}
    for name, parameter in parameters.items():
        defaults[slots[name]] = parameter.default
    required = defaults.copy()
    if has_optional_output:
        required[slots[str(schema.optional_output)]] = True
    # The suffix keeps a positional-only parameter from matching a keyword.
    names = (
        f"{x.name}/" if x.kind == x.POSITIONAL_ONLY else sys.intern(x.name)
        for x in parameters.values()
    )
    return (
        variant.kernel_name,
        len(variant.kernel_inputs),
        variant.required_output_count + has_optional_output,
        schema.is_gradient,
        schema.is_ufunc,
        schema.has_term_count,
        has_sign,
        variant.kernel.kind == "reduction",
        sum(parameter.kind != Parameter.KEYWORD_ONLY for parameter in parameters.values()),
        tuple(names),
        tuple(slots[name] for name in parameters),
        tuple(defaults),
        tuple(required),
    )
