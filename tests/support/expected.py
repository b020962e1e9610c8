"""An exact result with its error bound, and the error metric that compares a result with it."""

from dataclasses import dataclass, replace

import numpy as np

from support import high_precision

TWO_PI = 8 * np.arctan(np.longdouble(1))
_ARRAY_FIELDS = ("value", "residual", "error_bound", "underflow_tolerance", "is_unspecified")


@dataclass(frozen=True)
class Expected:
    """The exact result of a call, with an error bound for each element."""

    dtype: np.dtype
    value: np.ndarray
    residual: np.ndarray
    """The exact result minus `value`."""
    error_bound: np.ndarray
    underflow_tolerance: np.ndarray
    """The absolute error that underflow may add to `error_bound`."""
    is_unspecified: np.ndarray
    """True where the documentation does not specify the result."""
    is_logarithm: bool
    """Whether imaginary parts are compared modulo 2π."""

    @classmethod
    def from_exact(cls, dtype, exact, error_bound, underflow_tolerance=0, is_logarithm=False):
        """Build from a high-precision array `exact`. The other arrays broadcast against it."""
        value = high_precision.round_to_longdouble(exact)
        value = value.astype(np.promote_types(value.dtype, dtype), copy=False)
        smallest_subnormal = np.longdouble(np.finfo(dtype).smallest_subnormal)
        underflow_tolerance = underflow_tolerance + smallest_subnormal
        residual = high_precision.compute_residual(exact, value)
        arrays = np.broadcast_arrays(value, residual, error_bound, underflow_tolerance, False)
        return cls(np.dtype(dtype), *arrays, is_logarithm)

    def map_arrays(self, function):
        """Apply an indexing or reshaping `function` to every array field."""
        return replace(self, **{name: function(getattr(self, name)) for name in _ARRAY_FIELDS})

    def override_value(self, where, value):
        """Return a copy that requires exactly `value` where `where` is true."""
        if not np.any(where):
            return self
        fields = dict.fromkeys(_ARRAY_FIELDS, False) | {"value": value}
        return replace(self, **{k: np.where(where, v, getattr(self, k)) for k, v in fields.items()})

    def mark_unspecified(self, where):
        """Return a copy that accepts any result where `where` is true."""
        return replace(self, is_unspecified=self.is_unspecified | where)

    @np.errstate(all="ignore")
    def compute_error_ratios(self, actual):
        """Return each error divided by its bound, or inf for an incorrect NaN or infinity."""
        actual, value = high_precision.widen_to_longdouble(actual), self.value
        difference = actual - value - self.residual
        if self.is_logarithm and self.dtype.kind == "c":
            difference = high_precision.make_complex(difference.real, wrap_phase(difference.imag))
        excess = abs(difference) - self.underflow_tolerance
        error_ratios = np.where(excess <= 0, 0, excess / self.error_bound)
        error_ratios = np.where(np.isfinite(actual) & np.isfinite(value), error_ratios, np.inf)
        error_ratios = np.where(np.isnan(error_ratios), np.inf, error_ratios)
        if not np.isfinite(error_ratios).all():
            error_ratios = np.where(self._is_matching_special_value(actual), 0, error_ratios)
        return np.where(self.is_unspecified, 0, error_ratios)

    def _is_matching_special_value(self, actual):
        value, finfo = self.value, np.finfo(self.dtype)
        if self.dtype.kind == "c" and not self.is_logarithm:
            can_overflow = np.isinf(value) | (abs(value) + self.error_bound > finfo.max)
            return np.where(np.isnan(value), np.isnan(actual), can_overflow & np.isinf(actual))
        can_overflow = abs(value.real) + self.error_bound > finfo.max
        is_same_infinity = actual.real == np.copysign(np.inf, value.real)
        phase_error = abs(wrap_phase(actual.imag - value.imag))
        is_same_phase = np.where(
            np.isnan(value.imag),
            np.isnan(actual.imag),
            phase_error <= 8 * finfo.eps * abs(value.imag),
        )
        is_matching_infinity = (
            (np.isinf(value.real) | can_overflow) & is_same_infinity & is_same_phase
        )
        return np.where(np.isnan(value.real), np.isnan(actual.real), is_matching_infinity)

    def assert_matches(self, actual, context=""):
        """Assert that `actual` has the expected shape and dtype, and is within the error bound."""
        assert (actual.shape, actual.dtype) == (self.value.shape, self.dtype), context
        error_ratios = self.compute_error_ratios(actual)
        if (error_ratios > 1).any():
            worst_index = tuple(
                map(int, np.unravel_index(error_ratios.argmax(), error_ratios.shape))
            )
            raise AssertionError(
                f"{context}: {(error_ratios > 1).sum()} of {error_ratios.size} elements exceed "
                f"the error bound; at index {worst_index}, "
                f"actual {actual[worst_index]!s}, "
                f"expected {self.value[worst_index]!s} "
                f"({float(error_ratios[worst_index]):.3g} times the bound)"
            )


def wrap_phase(phase):
    """Reduce `phase` modulo 2π to [-π, π]."""
    return phase - TWO_PI * np.round(phase / TWO_PI)


def ensure_tuple(results):
    return results if isinstance(results, tuple) else (results,)
