"""Seeded property tests: randomly drawn calls, and identities that need no reference."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.conformance import (
    AXIS_OPERATIONS,
    COMPLEX_DTYPES,
    ELEMENTWISE,
    REAL_DTYPES,
    REAL_ONLY,
    SCANS,
    SIMD_DTYPES,
    SOFTMAXES,
    assert_conforms,
    check_function,
    check_operation,
    compute_expected,
    get_reference,
    make_arguments,
    select_workload,
)
from support.distributions import (
    FACTOR_DISTRIBUTIONS,
    LOG_DISTRIBUTIONS,
    PHASE_DISTRIBUTIONS,
    draw_factors,
    draw_logs,
)

LAYOUTS = ["C", "Fortran", "sliced", "reversed", "broadcast", "unaligned", "swapped"]
OPERATIONS_WITH_OUT = [*SCANS, *SOFTMAXES, "logaddexp", "logsubexp", "log1mexp"]


def configure_hypothesis(example_count):
    apply_settings = settings(
        max_examples=example_count,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(0)(apply_settings(test))


def apply_layout(x, layout):
    if layout == "Fortran":
        return x.copy(order="F")
    if layout == "sliced":
        return np.repeat(x[..., None], 3, axis=-1)[..., 1]
    if layout == "reversed" and x.ndim:
        return np.flip(np.flip(x).copy())
    if layout == "broadcast" and x.ndim:
        return np.broadcast_to(x[:1], x.shape)
    if layout == "unaligned":
        return np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(x.shape)
    return x.astype(x.dtype.newbyteorder()) if layout == "swapped" else x.copy()


def convert_to_native_order(x):
    return x.astype(x.dtype.newbyteorder("="))


@st.composite
def draw_shape(draw, max_size):
    sizes = []
    for _ in range(draw(st.integers(1, 3))):
        max_length = max(1, max_size // int(np.prod(sizes)))
        sizes.append(draw(st.integers(1, min(max_length, 20)) | st.integers(1, max_length)))
    return tuple(draw(st.permutations(sizes)))


def check_random_call(api, data, dtypes):
    draw, rng = data.draw, np.random.default_rng(data.draw(st.integers(0, 1 << 30)))

    def draw_choice(choices):
        return draw(st.sampled_from(list(choices)))

    operation = draw_choice(AXIS_OPERATIONS + ELEMENTWISE)
    dtype = draw_choice(
        name for name in dtypes if name in REAL_DTYPES or operation not in REAL_ONLY
    )
    shape = draw(draw_shape(select_workload(dtype, 2000, 30)))
    if operation == "cumprod_grad":
        x = draw_factors(draw_choice(FACTOR_DISTRIBUTIONS), rng, shape, dtype)
        special_values = [0, -1]
    else:
        x = draw_logs(
            draw_choice(LOG_DISTRIBUTIONS), rng, shape, dtype, draw_choice(PHASE_DISTRIBUTIONS)
        )
        special_values = [-np.inf, np.inf, np.nan, 0, np.finfo(dtype).min]
    for _ in range(draw(st.integers(0, 3))):
        x.flat[draw(st.integers(0, x.size - 1))] = draw_choice(special_values)

    axis = draw_choice(range(-len(shape), len(shape)))
    if operation not in SCANS + ELEMENTWISE:
        axis = draw_choice([axis, None, tuple(range(0, len(shape), 2))])
    name, args, options = make_arguments(operation, x, rng, axis)
    args = [apply_layout(np.asarray(arg), draw_choice(LAYOUTS)) for arg in args]
    if operation in SCANS:
        options |= {"reverse": draw(st.booleans()), "exclusive": draw(st.booleans())}
    elif operation not in ELEMENTWISE and draw(st.booleans()):
        options["where"] = apply_layout(rng.random(shape) < 0.7, draw_choice(LAYOUTS))
    expected_results = compute_expected(
        get_reference(name), *map(convert_to_native_order, args), **options
    )

    if operation in OPERATIONS_WITH_OUT:
        aliases = [arg for arg in args if arg.flags.writeable and arg.dtype.isnative]
        out_choices = [None, apply_layout(x, draw_choice(LAYOUTS[:4])), *aliases]
        options["out"] = out_choices[draw_choice(range(len(out_choices)))]
    assert_conforms(
        lambda: getattr(api, name)(*args, **options), expected_results, f"{name} {options}"
    )


@configure_hypothesis(100)
@given(data=st.data())
def test_any_call_meets_its_bound(api, data):
    check_random_call(api, data, SIMD_DTYPES)


@pytest.mark.cpu_only
@configure_hypothesis(400)
@given(data=st.data())
def test_any_call_meets_its_bound_in_any_dtype(api, data):
    check_random_call(api, data, REAL_DTYPES + COMPLEX_DTYPES)


def make_vector_strategy(**limits):
    def make_strategy_for_width(width):
        numbers = st.floats(width=width, allow_subnormal=False, **limits)
        return arrays(f"float{width}", st.integers(1, 12), elements=numbers)

    return st.sampled_from([16, 32, 64]).flatmap(make_strategy_for_width)


@configure_hypothesis(60)
@given(
    x=make_vector_strategy(allow_nan=False) | make_vector_strategy(min_value=-800, max_value=800)
)
def test_any_floats_meet_the_bounds(api, x):
    for operation in AXIS_OPERATIONS + ELEMENTWISE:
        if operation != "cumprod_grad" or np.isfinite(x).all():
            check_operation(api, operation, x, np.random.default_rng(0))
    check_function(api, "logmatmulexp", x, x[::-1])


@configure_hypothesis(60)
@given(x=make_vector_strategy(allow_nan=False))
def test_logaddexp_is_commutative_with_identity_negative_inf(api, x):
    np.testing.assert_array_equal(api.logaddexp(x, x[::-1]), api.logaddexp(x[::-1], x))
    np.testing.assert_array_equal(api.logaddexp(x, np.full_like(x, -np.inf)), x)


@configure_hypothesis(60)
@given(x=make_vector_strategy(allow_nan=False, allow_infinity=False))
def test_softmax_weights_sum_to_one(api, x):
    for softmax_weights in (api.softmax(x), api.logsumexp_grad(x, 1.0)):
        assert abs(softmax_weights.sum(dtype=np.float64) - 1) <= 8 * np.finfo(x.dtype).eps
