/* The kernel's aggregate as a monoid that the runtime can call. It starts the panel's state. */
#pragma once

#include "drivers/panel.h"

static_assert(FIELD_COUNT(aggregate) <= MAX_FIELDS, "the aggregate has too many fields");

static void set_identity(void *result) { *(aggregate *)result = get_identity(); }

NOINLINE void combine_in_place(void *result, const void *next) {
    *(aggregate *)result = combine(*(aggregate *)result, *(const aggregate *)next);
}

#define AGGREGATE_MONOID {0, FIELD_COUNT(aggregate), set_identity, combine_in_place}
