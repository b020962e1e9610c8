"""Named distributions of numerically difficult input, for the tests and the accuracy report.

A distribution is a function ``f(rng, shape, finfo)`` that returns rows along the last axis.
"""

import numpy as np

from support.high_precision import make_complex


def _make_ramp(shape):
    return np.broadcast_to(np.linspace(0, 1, shape[-1]), shape)


def _get_log_range(finfo):
    """Return the d at which exp(-d) is the smallest normal number."""
    return float(-np.log(finfo.smallest_normal))


def _draw_normal(rng, shape, finfo):
    return rng.normal(0, 3, shape)


def _draw_below_epsilon(rng, shape, finfo):
    """Draw one term of 0, then terms whose exponentials are each less than eps."""
    x = np.log(float(finfo.eps)) - 1 + rng.normal(0, 0.01, shape)
    x[..., :1] = 0
    return x


def _draw_log_probabilities(rng, shape, finfo):
    p = rng.exponential(size=shape)
    return np.log(p / p.sum(-1, keepdims=True))


def _draw_dominant_zero(rng, shape, finfo):
    """Draw rows whose maximum is 0 and whose logsumexp is a tiny positive number."""
    x = -_get_log_range(finfo) * rng.uniform(0.02, 1, (*shape[:-1], 1)) - rng.exponential(
        size=shape
    )
    return np.where(x == x.max(-1, keepdims=True, initial=-np.inf), 0, x)


def _draw_random_jumps(rng, shape, finfo):
    increments = (rng.random(shape) < 0.05) * rng.uniform(-0.7, 1.3, shape) * _get_log_range(finfo)
    return np.clip(increments.cumsum(-1), -finfo.max / 2, finfo.max / 2) + rng.normal(size=shape)


def _draw_large_offset(rng, shape, finfo):
    offset = rng.choice([-1, 1], (*shape[:-1], 1)) * 2.0 ** rng.integers(-4, 4, (*shape[:-1], 1))
    return offset / finfo.eps + rng.normal(0, 3, shape).astype(np.longdouble)


def _draw_log_uniform(rng, shape, finfo):
    exponents = rng.integers(finfo.minexp + 1, finfo.maxexp, shape)
    mantissas = rng.uniform(0.5, 1, shape).astype(np.longdouble)
    return np.ldexp(mantissas, exponents) * draw_signs(rng, shape)


def _make_mixture(*values):
    """Return the normal distribution with random elements replaced by ``value(finfo)``."""

    def draw_mixture(rng, shape, finfo):
        replacements = np.array([value(finfo) for value in values], np.longdouble)
        is_replaced = rng.random(shape) < rng.choice(
            [0.1, 0.5, 1.0], (*shape[:-1], 1), p=[0.4, 0.5, 0.1]
        )
        return np.where(
            is_replaced, rng.choice(replacements, shape), _draw_normal(rng, shape, finfo)
        )

    return draw_mixture


LOG_DISTRIBUTIONS = {
    "normal": _draw_normal,
    "constant": lambda rng, shape, finfo: np.zeros(shape) + rng.normal(size=(*shape[:-1], 1)),
    "slow_ramp": lambda rng, shape, finfo: _make_ramp(shape),
    "ramp_to_zero": lambda rng, shape, finfo: (
        3 * _make_ramp(shape) - 3 - np.log(max(shape[-1], 3) / 3)
    ),
    "steep_increase": lambda rng, shape, finfo: (
        12_000 * _make_ramp(shape) - 9000 + rng.normal(size=shape)
    ),
    "steep_decrease": lambda rng, shape, finfo: -3 * _get_log_range(finfo) * _make_ramp(shape),
    "random_jumps": _draw_random_jumps,
    "below_epsilon": _draw_below_epsilon,
    "log_probabilities": _draw_log_probabilities,
    "dominant_zero": _draw_dominant_zero,
    "near_zero": lambda rng, shape, finfo: rng.normal(size=shape) * float(finfo.eps) ** 0.7,
    "wide_normal": lambda rng, shape, finfo: rng.normal(0, _get_log_range(finfo), shape),
    "large_offset": _draw_large_offset,
    "log_uniform": _draw_log_uniform,
    "with_finfo_min": _make_mixture(lambda finfo: finfo.min),
    "with_finfo_extremes": _make_mixture(lambda finfo: finfo.min, lambda finfo: finfo.max),
    "with_negative_inf": _make_mixture(lambda finfo: -np.inf),
}

PHASE_DISTRIBUTIONS = {
    "uniform": lambda rng, shape, finfo: rng.uniform(-np.pi, np.pi, shape),
    "clustered": lambda rng, shape, finfo: rng.normal(0.3, 0.2, shape),
    "tiny": lambda rng, shape, finfo: rng.normal(size=shape) * 1e-20,
    "opposite": lambda rng, shape, finfo: np.pi * rng.choice([-1, 0, 0, 1], shape),
    "large": lambda rng, shape, finfo: rng.normal(size=shape) * 10 ** rng.uniform(1, 4, shape),
    "huge": lambda rng, shape, finfo: rng.normal(size=shape) / np.sqrt(finfo.eps) * 30,
}

WEIGHT_DISTRIBUTIONS = {
    "positive": lambda rng, shape, finfo: rng.exponential(size=shape),
    "signed": lambda rng, shape, finfo: rng.normal(0.5, 1, shape),
    "sparse": lambda rng, shape, finfo: rng.integers(0, 4, shape) * rng.integers(0, 2, shape),
    "tiny": lambda rng, shape, finfo: rng.uniform(2, 9, shape) * finfo.smallest_normal,
    "huge": lambda rng, shape, finfo: rng.uniform(0.1, 0.7, shape) * finfo.max,
    "log_uniform": lambda rng, shape, finfo: abs(_draw_log_uniform(rng, shape, finfo)),
}


def _draw_near_one(rng, shape, finfo):
    return np.exp(rng.normal(0, 0.5 / np.sqrt(max(shape[-1], 1)), shape))


def _draw_out_of_range_product(rng, shape, finfo):
    """Draw factors whose cumulative product overflows, underflows and returns to range."""
    period_count = min(shape[-1] / 20, 3)
    log_product = (
        np.sin(2 * np.pi * period_count * _make_ramp(shape))
        * min(2.5, shape[-1] / 8)
        * _get_log_range(finfo)
    )
    log_factors = np.diff(log_product, prepend=0).astype(np.longdouble)
    return np.exp(log_factors) * _draw_near_one(rng, shape, finfo)


FACTOR_DISTRIBUTIONS = {
    "near_one": _draw_near_one,
    "signed": lambda rng, shape, finfo: _draw_near_one(rng, shape, finfo) * draw_signs(rng, shape),
    "decaying": lambda rng, shape, finfo: rng.uniform(0.01, 1, shape),
    "with_zeros": lambda rng, shape, finfo: (
        _draw_near_one(rng, shape, finfo) * (rng.random(shape) * shape[-1] > 1.5)
    ),
    "out_of_range_product": _draw_out_of_range_product,
    "log_uniform": _draw_log_uniform,
}


def draw_signs(rng, shape):
    return rng.choice([-1, 1], shape)


@np.errstate(under="ignore")
def draw_real(distribution, rng, shape, dtype):
    """Draw real values from `distribution`, with every mantissa bit of `dtype` in use."""
    finfo = np.finfo(dtype)
    x = np.asarray(distribution(rng, shape, finfo)).astype(finfo.dtype)
    if finfo.eps < np.finfo(np.float64).eps:
        x = x * (1 - rng.integers(0, 2048, shape) * finfo.eps)
    return x


def draw_logs(name, rng, shape, dtype, phases="uniform"):
    x = draw_real(LOG_DISTRIBUTIONS[name], rng, shape, dtype)
    if np.dtype(dtype).kind == "c":
        return make_complex(x, draw_real(PHASE_DISTRIBUTIONS[phases], rng, shape, dtype))
    return x


@np.errstate(under="ignore")
def _apply_random_phases(x, rng, dtype):
    """Multiply `x` by random unit phasors if `dtype` is complex."""
    if np.dtype(dtype).kind == "c":
        return (x * np.exp(1j * rng.normal(size=x.shape))).astype(dtype)
    return x


def draw_weights(name, rng, shape, dtype):
    return _apply_random_phases(
        draw_real(WEIGHT_DISTRIBUTIONS[name], rng, shape, dtype), rng, dtype
    )


def draw_factors(name, rng, shape, dtype):
    return _apply_random_phases(
        draw_real(FACTOR_DISTRIBUTIONS[name], rng, shape, dtype), rng, dtype
    )


def draw_grads(rng, shape, dtype):
    """Draw values of both signs, with 20% exact zeros."""
    g = draw_weights("signed", rng, shape, dtype)
    return np.where(rng.random(shape) < 0.2, 0, g)
