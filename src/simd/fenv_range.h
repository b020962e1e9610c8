/* test_and_clear_range_flags in standard C. */
#pragma once

#include <fenv.h>
#include <stdbool.h>

#define HAS_RANGE_FLAGS true
static inline bool test_and_clear_range_flags(void) {
    int errors = fetestexcept(FE_OVERFLOW | FE_UNDERFLOW);
    if (errors)
        feclearexcept(errors);
    return errors;
}
