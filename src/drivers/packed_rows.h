/* A scan gradient on a PACKED tile, whose rows of 2 to 4 steps go from memory through registers and
 * back. Transposing them through buffers would cost several times the arithmetic. */
#pragma once

#include "drivers/sweep.h"

/* The steps of one panel, for each operand. */
typedef number packed_steps[OPERAND_COUNT][MAX_PACKED_STEPS];

/* A negative step_stride means that each row is stored in reverse. */
INLINE void order_steps(number *steps, tile_view v, int step_count) {
    UNROLLED for (int i = 0; i < step_count / 2; i++) {
        number first = steps[i], last = steps[step_count - 1 - i];
        if (v.step_stride < 0)
            steps[i] = last, steps[step_count - 1 - i] = first;
    }
}

/* Complex numbers are split into components first, since compilers shuffle at most four columns
 * well. */
INLINE void unpack_steps(number *steps, tile_view v, int panel_index, int step_count) {
    const real *rows = (const real *)get_address(v, panel_index, 0);
    vec components[COMPONENT_COUNT][MAX_PACKED_STEPS], columns[MAX_PACKED_STEPS];
    UNROLLED for (int i = 0; i < step_count; i++) {
        deinterleave(columns, rows + i * COMPONENT_COUNT * LANES, COMPONENT_COUNT);
        FOR_EACH_COMPONENT(c) components[c][i] = columns[c];
    }
    FOR_EACH_COMPONENT(c) {
        deinterleave(columns, COMPLEX ? (const real *)components[c] : rows, step_count);
        UNROLLED for (int i = 0; i < step_count; i++) * get_component(&steps[i], c) = columns[i];
    }
    order_steps(steps, v, step_count);
}

INLINE void pack_steps(number *steps, tile_view v, int panel_index, int step_count,
                       bool is_streaming) {
    vec *rows = (vec *)get_address(v, panel_index, 0);
    vec components[COMPONENT_COUNT][MAX_PACKED_STEPS], columns[MAX_PACKED_STEPS];
    order_steps(steps, v, step_count);
    FOR_EACH_COMPONENT(c) {
        UNROLLED for (int i = 0; i < step_count; i++) columns[i] = *get_component(&steps[i], c);
        interleave((real *)components[c], columns, step_count);
    }
    UNROLLED for (int i = 0; i < step_count; i++) {
        FOR_EACH_COMPONENT(c) columns[c] = components[c][i];
        vec vectors[COMPONENT_COUNT] = {columns[0]};
        if (COMPLEX)
            interleave((real *)vectors, columns, COMPONENT_COUNT);
        FOR_EACH_COMPONENT(c) {
            if (is_streaming)
                store_streaming(rows + COMPONENT_COUNT * i + c, vectors[c]);
            else
                store(rows + COMPONENT_COUNT * i + c, vectors[c]);
        }
    }
}

INLINE mask sweep_packed_panels(const tile *t, int step_count) {
    tile_view views[OPERAND_COUNT];
    FOR_EACH_OPERAND(k, STEP_OPERANDS) views[k] = t->operands[k];
    bool is_streaming = NEEDS_RANGE_CHECK && t->is_streaming, is_exclusive = t->is_exclusive;
    exception_masks raised = get_no_exceptions();
    mask has_failed = mask_false();
    for (int panel_index = 0, panel_count = t->panel_count; panel_index < panel_count;
         panel_index++) {
        packed_steps steps;
        panel p;
        FOR_EACH_OPERAND(k, STEP_OPERANDS) {
            UNROLLED for (int i = 0; i < COMPONENT_COUNT * step_count * VECTOR_BYTES;
                          i += CACHE_LINE_BYTES) {
                if (has_role(k, STEP_INPUTS) || !is_streaming)
                    PREFETCH(get_address(views[k], panel_index, 0), PACKED_PREFETCH_BYTES + i);
            }
            if (has_role(k, STEP_INPUTS))
                unpack_steps(steps[k], views[k], panel_index, step_count);
            if (has_role(k, OUTPUT_GRADIENT) && is_exclusive) {
                UNROLLED for (int i = 0; i < step_count; i++) {
                    steps[k][i] = i + 1 < step_count ? steps[k][i + 1] : get_operand_identity(k);
                }
            }
            p.operands[k] = (tile_view){(char *)steps[k], 0, sizeof(number), sizeof(vec)};
        }
        step_record records[MAX_PACKED_STEPS];
        sweep_state s =
            sweep_panel(&p, (sweep_range){.step_count = step_count, .has_outputs = true}, records,
                        true, &raised);
        has_failed |= has_fast_formula_failed(&s);
        UNROLLED for (int i = 0; i < step_count; i++) {
            operands op = get_identities();
            compute_outputs(&s, records[i], &op, true);
            FOR_EACH_OPERAND(k, STEP_OUTPUT) steps[k][i] = *get_operand(&op, k);
        }
        FOR_EACH_OPERAND(k, STEP_OUTPUT)
        pack_steps(steps[k], views[k], panel_index, step_count, is_streaming);
    }
    if (is_streaming)
        fence_streaming_stores();
    return has_failed;
}

NOINLINE bool try_packed_sweeps(const tile *t) {
    assert(!t->has_state && t->lane_count == LANES);
    assert(2 <= t->step_count && t->step_count <= MAX_PACKED_STEPS);
    return !any_true(t->step_count == 2   ? sweep_packed_panels(t, 2)
                     : t->step_count == 3 ? sweep_packed_panels(t, 3)
                                          : sweep_packed_panels(t, 4));
}

/* Unless this sets is_done, the runtime repeats the tile with one row per lane. */
INLINE void run_packed_pass(tile *t) {
    start_range_check();
    t->is_done = try_packed_sweeps(t) && has_stayed_in_range();
}
