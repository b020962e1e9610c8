"""Print src/math/coefficients.h: the constants and polynomials of the vector math functions."""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.prec = 300


@dataclass(frozen=True)
class Precision:
    bits: int
    suffix: str
    # A head of this many bits, times the integer quotient of an argument reduction, is exact.
    head_bits: int


@dataclass(frozen=True)
class Polynomial:
    name: str
    identity: str
    function: Callable[[mp.mpf], mp.mpf]
    interval: tuple[mp.mpf, mp.mpf]
    term_counts: dict[int, int]  # keyed by mantissa bits


def substitute_square(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
    """Return g such that g(x^2) = function(x)."""
    return lambda z: function(mp.sqrt(z))


FLOAT32, FLOAT64, X87 = Precision(24, "f", 12), Precision(53, "", 32), Precision(64, "L", 32)
# Rounding in an argument reduction can put its result slightly outside the interval.
INTERVAL_MARGIN = mp.mpf("1.001")
NEAR_ZERO = mp.mpf(2) ** -60  # the fitted quotients are 0/0 at exactly zero

POLYNOMIALS = [
    Polynomial(
        "EXP",
        "e^r = 1 + r + r^2 P(r), |r| <= log(2) / 2",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-mp.ln2 / 2 * INTERVAL_MARGIN, mp.ln2 / 2 * INTERVAL_MARGIN + NEAR_ZERO),
        {24: 5, 53: 10, 64: 12},
    ),
    Polynomial(
        "FINE_EXP",
        "e^r = 1 + r + r^2 P(r), |r| <= log(2) / 32",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-mp.ln2 / 32 * INTERVAL_MARGIN, mp.ln2 / 32 * INTERVAL_MARGIN + NEAR_ZERO),
        {24: 2, 53: 5, 64: 6},
    ),
    Polynomial(
        "LOG",
        "2 atanh(s) = 2 s + s^3 P(s^2), |s| <= 3 - 2 sqrt(2)",
        substitute_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        (NEAR_ZERO, (3 - 2 * mp.sqrt(2)) ** 2 * INTERVAL_MARGIN),
        {24: 3, 53: 7, 64: 9},
    ),
    Polynomial(
        "LOG1P",
        "log(1 + x) = x + x^2 P(x), 0 <= x <= 1",
        lambda x: (mp.log1p(x) - x) / x**2,
        (NEAR_ZERO, mp.mpf(1)),
        {24: 9},
    ),
    Polynomial(
        "SIN",
        "sin(r) = r + r^3 P(r^2), |r| <= pi / 4",
        substitute_square(lambda r: (mp.sin(r) - r) / r**3),
        (NEAR_ZERO, (mp.pi / 4) ** 2 * INTERVAL_MARGIN),
        {24: 4, 53: 6, 64: 7},
    ),
    Polynomial(
        "COS",
        "cos(r) = 1 - r^2 / 2 + r^4 P(r^2), |r| <= pi / 4",
        substitute_square(lambda r: (mp.cos(r) - 1 + r**2 / 2) / r**4),
        (NEAR_ZERO, (mp.pi / 4) ** 2 * INTERVAL_MARGIN),
        {24: 3, 53: 6, 64: 7},
    ),
    Polynomial(
        "ATAN",
        "atan(t) = t + t^3 P(t^2), |t| <= tan(pi / 8)",
        substitute_square(lambda t: (mp.atan(t) - t) / t**3),
        (NEAR_ZERO, mp.tan(mp.pi / 8) ** 2 * INTERVAL_MARGIN),
        {24: 5, 53: 11, 64: 13},
    ),
]


def round_to_bits(value: mp.mpf, bits: int) -> mp.mpf:
    with mp.workprec(bits):
        return +value


def format_literal(value: mp.mpf, precision: Precision) -> str:
    """Return `value` as a C hexadecimal floating-point literal."""
    fraction, exponent = mp.frexp(abs(round_to_bits(value, precision.bits)))
    digits = f"{int(fraction * 2**65):x}".rstrip("0")
    return f"{'-' * (value < 0)}0x1.{digits[1:]}p{exponent - 1:+}{precision.suffix}"


def split_constant(value: mp.mpf, head_count: int, precision: Precision) -> list[mp.mpf]:
    """Split `value` into `head_count` terms of `head_bits` bits and a full-precision remainder."""
    if head_count == 0:
        return [value]
    head = round_to_bits(value, precision.head_bits)
    return [head, *split_constant(value - head, head_count - 1, precision)]


def format_array(name: str, comment: str, values: list[mp.mpf], precision: Precision) -> str:
    lines = "".join(f"    {format_literal(value, precision)},\n" for value in values)
    return f"/* {comment} */\nstatic const real {name}[] = {{\n{lines}}};\n"


def fit_chebyshev(polynomial: Polynomial, term_count: int) -> tuple[list[mp.mpf], mp.mpf]:
    """Return the interpolant at the Chebyshev nodes, and its maximum error at the extrema."""
    low, high = polynomial.interval
    points = [
        (low + high + (high - low) * mp.cospi(mp.mpf(k) / (2 * term_count))) / 2
        for k in range(2 * term_count + 1)
    ]
    nodes, extrema = points[1::2], points[::2]
    powers = mp.matrix([[x**k for k in range(term_count)] for x in nodes])
    coefficients = list(mp.lu_solve(powers, [polynomial.function(x) for x in nodes]))
    errors = (
        sum(c * x**k for k, c in enumerate(coefficients)) - polynomial.function(x) for x in extrema
    )
    return coefficients, max(map(abs, errors))


def format_section(precision: Precision) -> str:
    arrays = [
        format_array(
            "LN2_PIECES", "log(2), as a sum", split_constant(+mp.ln2, 1, precision), precision
        ),
        format_array(
            "HALF_PI_PIECES", "pi / 2, as a sum", split_constant(mp.pi / 2, 2, precision), precision
        ),
        format_array(
            "SIXTEENTHS", "2^(j / 16)", [2 ** (mp.mpf(j) / 16) for j in range(16)], precision
        ),
    ]
    for polynomial in POLYNOMIALS:
        if (term_count := polynomial.term_counts.get(precision.bits)) is None:
            continue
        coefficients, error = fit_chebyshev(polynomial, term_count)
        comment = f"{polynomial.identity}; P is within {float(error):.1e}"
        arrays.append(
            format_array(f"{polynomial.name}_POLYNOMIAL", comment, coefficients, precision)
        )
    return "\n".join(arrays)


def format_header() -> str:
    return (
        "/* Written by tools/coefficients.py. Chebyshev fits, lowest power first. */\n"
        '#pragma once\n\n#include "simd/precision.h"\n\n// clang-format off\n'
        f"#if PRECISION == 32\n\n{format_section(FLOAT32)}\n"
        f"#elif PRECISION == 64\n\n{format_section(FLOAT64)}\n"
        f"#else\n\n{format_section(X87)}\n#endif\n"
    )


if __name__ == "__main__":
    print(format_header(), end="")
