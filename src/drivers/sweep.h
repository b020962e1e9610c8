/* The forward and backward loops of a scan gradient over all the steps of a panel. */
#pragma once

#include "drivers/panel.h"

typedef struct {
    aggregate prefix;        /* of the steps before the tile */
    suffix_aggregate suffix; /* of the steps after it */
} panel_state;

static_assert(FIELD_COUNT(suffix_aggregate) <= MAX_FIELDS, "the suffix has too many fields");

typedef struct {
    int step_count;
    int first_step; /* 0, or -1 to include the first output gradient of an exclusive scan */
    bool is_exclusive, has_outputs, should_prefetch;
    const aggregate *prefix;        /* null at the start of a row */
    const suffix_aggregate *suffix; /* null at its end */
} sweep_range;

/* Output i of an exclusive scan is output i - 1 of the inclusive scan. So step i takes the output
 * gradient of step i + 1, and an operand that is out of range takes its identity. */
INLINE operands load_sweep_step(const panel *p, sweep_range r, int step_index) {
    operands op = get_identities();
    FOR_EACH_OPERAND(k, STEP_INPUTS) {
        bool is_offset = has_role(k, OUTPUT_GRADIENT);
        int index = step_index + (is_offset && r.is_exclusive);
        if (is_offset ? index < r.step_count : index >= 0 || r.first_step == 0)
            *get_operand(&op, k) = load_number(p->operands[k], index, LANES);
    }
    return op;
}

/* `records` has room for each step from first_step. */
INLINE sweep_state sweep_panel(const panel *p, sweep_range r, step_record *records, bool is_fast,
                               exception_masks *raised) {
    sweep_state s = start_sweep(r.prefix ? *r.prefix : get_identity());
    int count = r.step_count - r.first_step;
    for (int i = 0; i < count; i++) {
        if (r.should_prefetch)
            prefetch_step(p, i, STEP_INPUTS);
        operands op = load_sweep_step(p, r, r.first_step + i);
        step_forward(&s, &records[i], &op, i, !r.prefix && i == 0, is_fast);
    }
    if (r.suffix)
        add_suffix(&s, *r.suffix, is_fast);
    for (int i = count - 1; i >= 0; i--) {
        operands op = load_sweep_step(p, r, r.first_step + i);
        step_backward(&s, &records[i], &op, r.has_outputs, is_fast);
        collect_exceptions(raised, &op);
    }
    return s;
}

/* These surround a fast formula. It must be in a function that is not inlined, or the compiler
 * could move its arithmetic past them. */
INLINE void start_range_check(void) {
    if (NEEDS_RANGE_CHECK)
        test_and_clear_range_flags();
}

INLINE bool has_stayed_in_range(void) {
    return !NEEDS_RANGE_CHECK || !test_and_clear_range_flags();
}
