/* The phase of an infinite sum, or its sign in a real build. It is defined only if all the infinite
 * terms have the same one. */
#pragma once

#include "math/elementary.h"

/* Results show this as NaN. It is distinct from the NaN of an input, which does not raise the
 * invalid exception. */
#define UNDEFINED_PHASE INF

INLINE vec combine_infinity_phases(vec a, vec b) {
    return if_then_else(equal(a, b), a, UNDEFINED_PHASE + (a + b));
}

INLINE vec replace_undefined_phase(vec phase) {
    return if_then_else(equal_scalar(phase, UNDEFINED_PHASE), splat(NOT_A_NUMBER), phase);
}

INLINE vec wrap_infinity_phase(vec phase) {
    return if_then_else(is_infinite(phase), splat(UNDEFINED_PHASE), wrap_phase(phase));
}
