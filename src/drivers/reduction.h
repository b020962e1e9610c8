/* The driver of reductions: the reduce pass, then `finalize` for each row, then an output pass if
 * the kernel has an output at each step. */
#pragma once

#include "drivers/reduce_pass.h"

#if HAS_ROLE(STEP_OUTPUT)
#include "drivers/reduction_outputs.h"
#else
typedef aggregate row_state;
#define OUTPUT_PASS {NULL}
#endif

/* `finalize` replaces the aggregate with the row state. */
typedef union {
    aggregate aggregate;
    row_state row_state;
} panel_state;

static_assert(FIELD_COUNT(row_state) <= MAX_FIELDS, "the row state has too many fields");

static void run_finalize_pass(tile *t) {
    assert(t->has_state && t->state_size == sizeof(panel_state));
    panel_state *states = (panel_state *)t->states;
    panel p = get_panels_as_steps(t, ROW_INPUT | ROW_OUTPUT);
    exception_masks raised = get_no_exceptions();
    for (int i = 0, count = t->panel_count; i < count; i++) {
        operands op = load_partial_step(&p, i, LANES, ROW_INPUT);
        FOR_EACH_OPERAND(k, ROW_OUTPUT)((bool *)&op.is_requested)[k] = p.operands[k].data;
#if HAS_ROLE(STEP_OUTPUT)
        states[i].row_state = finalize(states[i].aggregate, &op);
#else
        finalize(states[i].aggregate, &op);
#endif
        FOR_EACH_OPERAND(k, ROW_OUTPUT) {
            if (p.operands[k].data)
                store_number(p.operands[k], i, LANES, *get_operand(&op, k));
        }
        collect_exceptions(&raised, &op);
    }
    t->status |= get_exception_status(raised, mask_first_n(t->lane_count));
}

#define KERNEL_FIELDS                                                                   \
    .state_size = sizeof(panel_state), .aggregate = AGGREGATE_MONOID,                   \
    .row_state = {0, FIELD_COUNT(row_state)}, .reduce = REDUCE_PASS,                    \
    .finalize = {run_finalize_pass, ROW_INPUT_SET, ROW_OUTPUT_SET, .is_per_row = true}, \
    .compute_outputs = OUTPUT_PASS
