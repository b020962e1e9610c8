/* The driver of elementwise kernels. A tile has one step. */
#pragma once

#include "drivers/panel.h"

/* The intermediates of the whole tile are computed first, and then the outputs. The processor
 * overlaps two short data dependencies, such as an exp and a log, better than one long one. */
static void run_output_pass(tile *t) {
    assert(t->step_count == 1 && t->panel_count <= MAX_TILE_PANELS);
    panel p = get_panels_as_steps(t, STEP_OPERANDS);
    intermediate intermediates[MAX_TILE_PANELS];
    exception_masks raised = get_no_exceptions();
    int count = t->panel_count;
    for (int i = 0; i < count; i++) {
        prefetch_step(&p, i, STEP_OUTPUT);
        operands op = load_step(&p, i);
        intermediates[i] = compute_intermediate(&op);
    }
    for (int i = 0; i < count; i++) {
        prefetch_step(&p, i, STEP_INPUTS);
        operands op = load_step(&p, i);
        compute_outputs(intermediates[i], &op);
        store_step(&p, i, &op);
        collect_exceptions(&raised, &op);
    }
    t->status |= get_exception_status(raised, mask_first_n(t->lane_count));
}

static unsigned run_short(storage type, int count, char *const *data, const ptrdiff_t *strides) {
    unsigned status = 0;
    for (int first = 0; first < count; first += LANES) {
        int lane_count = min_int(count - first, LANES);
        operands op = get_identities();
        FOR_EACH_OPERAND(k, STEP_INPUTS) FOR_EACH_COMPONENT(c) {
            char *address = data[k] + first * strides[k] + c * (int)sizeof(real);
            *get_component(get_operand(&op, k), c) =
                EXPORTED(load_strided)(type, address, strides[k], lane_count);
        }
        compute_outputs(compute_intermediate(&op), &op);
        FOR_EACH_OPERAND(k, STEP_OUTPUT) FOR_EACH_COMPONENT(c) {
            char *address = data[k] + first * strides[k] + c * (int)sizeof(real);
            vec value = *get_component(get_operand(&op, k), c);
            status |= EXPORTED(store_strided)(type, address, strides[k], lane_count, value);
        }
        status |= get_exception_status((exception_masks){op.invalid, op.overflow},
                                       mask_first_n(lane_count));
    }
    return status;
}

#define KERNEL_FIELDS \
    .compute_outputs = {run_output_pass, STEP_INPUT_SET, STEP_OUTPUT_SET}, .run_short = run_short
