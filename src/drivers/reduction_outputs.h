/* The output pass of a reduction that has an output at each step, such as softmax. */
#pragma once

#include "drivers/panel.h"

/* A panel, or a row of a ROWWISE tile: its full vectors, and the lanes of a last partial one. */
typedef struct {
    int index, step_count, remainder;
    mask is_used;
    row_state state;
} output_range;

#if HAS_FAST_OUTPUTS
/* Computes `count` steps from `first`, where `count` is a constant of at most UNROLL_FACTOR. If the
 * fast formula fails it stores nothing, since the output may be the input. */
INLINE bool try_output_steps(const panel *p, const output_range *r, const tile_view *saved_exps,
                             int first, int count, int lane_count) {
    operands ops[UNROLL_FACTOR];
    mask has_failed = mask_false();
    UNROLLED for (int k = 0; k < count; k++) {
        if (!saved_exps)
            prefetch_step(p, first + k, STEP_OPERANDS);
        ops[k] = load_partial_step(p, first + k, lane_count, STEP_INPUTS);
        vec exp_term = saved_exps ? load(get_address(*saved_exps, 0, first + k))
                                  : compute_exp_term(r->state.shift, &ops[k]);
        has_failed |= try_compute_outputs(r->state, exp_term, &ops[k]);
    }
    if (UNLIKELY(any_true(has_failed & r->is_used)))
        return false;
    UNROLLED for (int k = 0; k < count; k++) store_partial_step(p, first + k, lane_count, &ops[k]);
    return true;
}

/* Returns the number of full vectors that were completed. */
INLINE int run_fast_formula(const panel *p, const output_range *r, const tile_view *saved_exps) {
    int i = 0;
    for (; i + UNROLL_FACTOR <= r->step_count; i += UNROLL_FACTOR)
        if (!try_output_steps(p, r, saved_exps, i, UNROLL_FACTOR, LANES))
            return i;
    ROLLED for (; UNROLL_FACTOR > 1 && i < r->step_count; i++) {
        if (!try_output_steps(p, r, saved_exps, i, 1, LANES))
            break;
    }
    return i;
}
#endif

/* Lanes in which the fast formula is valid keep its result, so that no row's result depends on
 * another row. The fast formula gives masked inputs the identity by itself; this one may not. */
NOINLINE void run_general_formula(tile *t, output_range r, int first) {
    panel p = get_panel(t, r.index, STEP_OPERANDS);
    tile_view where = t->operands[WHERE];
    exception_masks raised = get_no_exceptions();
    for (int i = first; i < r.step_count + (r.remainder > 0); i++) {
        int lane_count = i < r.step_count ? LANES : r.remainder;
        prefetch_step(&p, i, STEP_OPERANDS);
        operands op =
            i < r.step_count ? load_step(&p, i) : load_partial_step(&p, i, lane_count, STEP_INPUTS);
        operands other = op;
        compute_outputs(r.state, &op);
        mask is_general = mask_first_n(lane_count);
#if HAS_FAST_OUTPUTS
        is_general &= try_compute_outputs(r.state, compute_exp_term(r.state.shift, &other), &other);
#endif
        if (where.data) {
            mask is_included = not_equal_scalar(load(get_address(where, r.index, i)), 0);
            is_general &= is_included;
            FOR_EACH_OPERAND(k, STEP_OUTPUT) {
                number *value = get_operand(&other, k);
                *value = select_number(is_included, *value, get_operand_identity(k));
            }
        }
        FOR_EACH_OPERAND(k, STEP_OUTPUT) {
            if (HAS_FAST_OUTPUTS || where.data)
                *get_operand(&op, k) =
                    select_number(is_general, *get_operand(&op, k), *get_operand(&other, k));
        }
        op.invalid &= is_general, op.overflow &= is_general;
        collect_exceptions(&raised, &op);
        store_partial_step(&p, i, lane_count, &op);
    }
    t->status |=
        get_exception_status(raised, r.is_used) | HAS_FAST_OUTPUTS * STATUS_GENERAL_FORMULA;
}

INLINE void compute_output_range(tile *t, output_range r) {
    int completed_count = 0;
#if HAS_FAST_OUTPUTS
    panel p = get_panel(t, r.index, STEP_OPERANDS);
    if (REUSES_EXP_TERMS && t->saved_exps.data) {
        tile_view saved_exps = offset_view(t->saved_exps, r.index);
        completed_count = run_fast_formula(&p, &r, &saved_exps);
    } else {
        completed_count = run_fast_formula(&p, &r, NULL);
    }
    if (completed_count == r.step_count &&
        (!r.remainder || try_output_steps(&p, &r, NULL, r.step_count, 1, r.remainder)))
        return;
#endif
    run_general_formula(t, r, completed_count);
}

static void run_output_pass(tile *t) {
    assert(t->has_state);
    output_range r = {.step_count = t->step_count, .is_used = mask_first_n(t->lane_count)};
    if (LANES == 1 || t->layout != ROWWISE) {
        for (; r.index < t->panel_count; r.index++) {
            r.state = *(row_state *)get_state(t, r.index);
            compute_output_range(t, r);
        }
        return;
    }
    r.step_count = t->step_count / LANES, r.remainder = t->step_count % LANES;
    r.is_used = ~mask_false();
    for (; r.index < t->panel_count * t->lane_count; r.index++) {
        splat_fields(&r.state, get_state(t, r.index / LANES), r.index % LANES, sizeof r.state);
        compute_output_range(t, r);
    }
}

#define OUTPUT_PASS \
    {run_output_pass, STEP_INPUT_SET, STEP_OUTPUT_SET, .layouts = (LANES > 1) << ROWWISE}
