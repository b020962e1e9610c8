/* The driver of a scan whose steps must be taken one by one, so that rows are never partitioned. */
#pragma once

#include "drivers/panel.h"

typedef aggregate panel_state;

/* A tile with one lane is accessed in place, an element at a time. */
INLINE void load_inputs(const panel *p, int step_index, operands *op, bool is_scalar) {
    if (!is_scalar)
        prefetch_step(p, step_index, STEP_OPERANDS);
    FOR_EACH_OPERAND(k, STEP_INPUTS) FOR_EACH_COMPONENT(c) {
        const real *element = get_element(p->operands[k], step_index, c);
        *get_component(get_operand(op, k), c) = is_scalar ? splat(*element) : load(element);
    }
}

INLINE void store_outputs(const panel *p, int step_index, operands *op, bool is_scalar) {
    FOR_EACH_OPERAND(k, STEP_OUTPUT) FOR_EACH_COMPONENT(c) {
        real *element = get_element(p->operands[k], step_index, c);
        if (is_scalar)
            *element = get_first_lane(*get_component(get_operand(op, k), c));
        else
            store(element, *get_component(get_operand(op, k), c));
    }
}

INLINE void scan_panels(tile *t, bool is_scalar, bool is_exclusive) {
    exception_masks raised = get_no_exceptions();
    for (int k = 0, step_count = t->step_count, first = !t->has_state; k < t->panel_count; k++) {
        panel p = get_panel(t, k, STEP_OPERANDS);
        aggregate prefix;
        if (first) {
            operands op = get_identities();
            load_inputs(&p, 0, &op, is_scalar);
            prefix = make_aggregate(&op);
            if (!is_exclusive)
                compute_outputs(prefix, &op);
            store_outputs(&p, 0, &op, is_scalar);
        } else {
            prefix = *(aggregate *)get_state(t, k);
        }
        for (int i = first; i < step_count; i++) {
            operands op = get_identities();
            load_inputs(&p, i, &op, is_scalar);
            aggregate inclusive = accumulate(prefix, &op);
            compute_outputs(is_exclusive ? prefix : inclusive, &op);
            store_outputs(&p, i, &op, is_scalar);
            prefix = inclusive;
            /* The last step of an exclusive scan affects no output. */
            if (!is_exclusive || i + 1 < step_count || !t->is_row_end)
                collect_exceptions(&raised, &op);
        }
        *(aggregate *)get_state(t, k) = prefix;
    }
    t->status |= get_exception_status(raised, mask_first_n(t->lane_count));
}

static void run_output_pass(tile *t) {
    if (LANES > 1 && t->lane_count == 1)
        t->is_exclusive ? scan_panels(t, true, true) : scan_panels(t, true, false);
    else
        t->is_exclusive ? scan_panels(t, false, true) : scan_panels(t, false, false);
}

#define KERNEL_FIELDS                                         \
    .state_size = sizeof(panel_state), .is_sequential = true, \
    .compute_outputs = {run_output_pass, STEP_INPUT_SET, STEP_OUTPUT_SET}
