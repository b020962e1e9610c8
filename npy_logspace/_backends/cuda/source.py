"""Assembles the text that NVRTC compiles: a kernel's header, as the CPU has it, and a driver."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

OPTIONS = ("-std=c++20", "--fmad=false")

_SOURCES = files(__package__) / "src"
_CPU_ONLY = {"simd/avx512.h", "simd/portable.h", "simd/extended.h", "math/libm.h"}
_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


class Variant(NamedTuple):
    """What a kernel is compiled for. Each field after the first two is a macro of `src/gpu`."""

    kernel: str
    driver: str
    precision: int
    complex: bool
    stage: int
    has_narrow_storage: bool
    has_short_rows: bool
    is_exclusive: bool
    axis_capacity: int
    block_threads: int
    min_blocks: int
    max_items: int
    warp_aggregate_bytes: int


def assemble_source(variant: Variant) -> str:
    """Return one text with no includes, since CuPy's disk cache ignores changes in those."""
    macros = {name.upper(): int(getattr(variant, name)) for name in Variant._fields[2:]}
    # Elementwise kernels have tighter bounds than sums, and instructions to spare.
    is_float32_sum = (variant.precision, variant.complex) == (32, False)
    macros |= {
        "ON_GPU": 1,
        "USES_HARDWARE_MATH": is_float32_sum and variant.driver != "elementwise",
    }
    defines = "".join(f"#define {name} {int(value)}\n" for name, value in macros.items())
    paths = (f"kernels/{variant.kernel}.h", f"gpu/{variant.driver}.h")
    source = defines + "".join(_expand_includes(path) for path in paths)
    # NVRTC reads C++, where C's compound literal `(type){...}` is spelled `type{...}`.
    return re.sub(r"\((\w+)\)\{", r"\1{", source)


@cache
def _read_source(path: str) -> str:
    return _SOURCES.joinpath(*path.split("/")).read_text("utf-8").replace("#pragma once\n", "")


def _expand_includes(path: str) -> str:
    """Return a file with its includes in place. Guards make repeated headers empty."""
    if path in _CPU_ONLY:
        return ""
    guard = re.sub(r"\W", "_", path).upper()
    text = _INCLUDE.sub(lambda match: _expand_includes(match[1]), _read_source(path))
    return f"#ifndef {guard}\n#define {guard}\n{text}#endif\n"
