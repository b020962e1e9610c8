"""Array arithmetic at a much higher precision than the dtype under test.

A high-precision array has object dtype and holds mpmath numbers if the input is small, or if
longdouble is not precise enough for its dtype. Otherwise it is a longdouble array. The functions
here accept both, so each reference is written once.
"""

import mpmath
import numpy as np
import pytest

MAX_MPMATH_SIZE = 16
IS_LONGDOUBLE_DOUBLE = np.finfo(np.longdouble).nmant == np.finfo(np.float64).nmant
# Where longdouble is double, float64 also needs mpmath, which takes about a second on this size.
MAX_FLOAT64_MPMATH_SIZE = 5000
MP = mpmath.mp.clone()
MP.prec = 256
# exp(±EXPONENT_LIMIT) is outside the range of every dtype, even when multiplied by any finite
# weight, product or gradient.
EXPONENT_LIMIT = 100_000


def should_use_mpmath(dtype):
    """Return whether longdouble has fewer than 10 more mantissa bits than `dtype`."""
    return np.finfo(np.longdouble).nmant < np.finfo(dtype).nmant + 10


def widen_to_longdouble(x):
    """Convert `x` exactly to longdouble or clongdouble."""
    return np.asarray(x, np.clongdouble if np.iscomplexobj(x) else np.longdouble)


def select_promotion(dtype, size, force_mpmath=False):
    """Return the function that converts arrays to high precision for this `dtype` and `size`."""
    if force_mpmath or size <= MAX_MPMATH_SIZE or should_use_mpmath(dtype):
        if IS_LONGDOUBLE_DOUBLE and size > MAX_FLOAT64_MPMATH_SIZE:
            pytest.skip(f"longdouble is double, and mpmath is too slow for {size} elements")
        return lambda x: _map_elements(_convert_to_mpmath, widen_to_longdouble(x))
    return widen_to_longdouble


@np.errstate(over="ignore")
def round_to_longdouble(z):
    """Round the high-precision array `z` to longdouble or clongdouble."""
    if z.dtype != object:
        return z
    real = _map_elements(lambda v: _convert_to_longdouble(v.real), z).astype(np.longdouble)
    if not any(isinstance(v, MP.mpc) for v in z.flat):
        return real
    return make_complex(
        real, _map_elements(lambda v: _convert_to_longdouble(v.imag), z).astype(np.longdouble)
    )


def compute_residual(z, nearest):
    """Return the rounding error ``z - nearest``."""
    if z.dtype != object:
        return np.longdouble(0)
    return round_to_longdouble(z - _map_elements(_convert_to_mpmath, nearest))


def compute_modulus(z):
    return abs(round_to_longdouble(z))


def make_complex(real, imag):
    """Return ``real + 1j * imag``, without the NaN that ``1j * inf`` would produce."""
    real, imag = np.broadcast_arrays(real, imag)
    z = np.empty(real.shape, np.result_type(real, imag, np.complex64))
    z.real, z.imag = real, imag
    return z


def _map_elements(function, x):
    return np.fromiter(map(function, x.flat), object, x.size).reshape(x.shape)


def _convert_to_mpmath(value):
    if isinstance(value, np.complexfloating):
        return MP.mpc(_convert_to_mpmath(value.real), _convert_to_mpmath(value.imag))
    if value == float(value) or value != value:
        return MP.mpf(float(value))
    mantissa, exponent = np.frexp(value)
    numerator, denominator = mantissa.as_integer_ratio()
    return MP.mpf((numerator, int(exponent) + 1 - denominator.bit_length()))


def _convert_to_longdouble(value):
    sign, mantissa, exponent, _ = MP.mpf(value)._mpf_
    if not mantissa:
        return np.longdouble(float(value))
    scaled = np.ldexp(
        np.longdouble(int(mantissa)), max(-EXPONENT_LIMIT, min(exponent, EXPONENT_LIMIT))
    )
    return -scaled if sign else scaled


def _make_elementwise(longdouble_function, mpmath_function):
    return lambda z: (
        _map_elements(mpmath_function, z) if z.dtype == object else longdouble_function(z)
    )


def _compute_mpmath_exp(z):
    if abs(z.real) > EXPONENT_LIMIT:
        return MP.exp(2 * EXPONENT_LIMIT) if z.real > 0 else MP.zero
    return MP.exp(z)


def _compute_mpmath_log1p(z):
    # mpmath's own log1p is inaccurate for small complex arguments, as NumPy's is.
    return z - z * z / 2 if MP.mag(z) < -MP.prec // 2 else MP.log(1 + z)


def _compute_longdouble_log1p(z):
    if z.dtype.kind != "c":
        return np.log1p(z)
    a, b = z.real, z.imag
    log_modulus = np.where(abs(z) < 0.5, np.log1p(a * (2 + a) + b * b) / 2, np.log(abs(1 + z)))
    return make_complex(log_modulus, np.arctan2(b, 1 + a))


exp = _make_elementwise(np.exp, _compute_mpmath_exp)
expm1 = _make_elementwise(np.expm1, lambda z: MP.expm1(max(z, -EXPONENT_LIMIT)))
log = _make_elementwise(np.log, MP.log)
log1p = _make_elementwise(_compute_longdouble_log1p, _compute_mpmath_log1p)
reciprocal = _make_elementwise(np.reciprocal, lambda z: 1 / z if z else MP.nan)
get_real = _make_elementwise(np.real, lambda z: z.real)
