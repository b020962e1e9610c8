/* The driver of a real shifted sum on one short contiguous row, with none of the runtime's set-up.
 * The kernel's first operand is its only input, and its second is the output. */
#pragma once

#include "drivers/shifted_sum.h"

static_assert(HAS_SHIFTED_SUM && STEP_INPUT_COUNT == 1, "the kernel cannot run on a single row");

/* The time of a row of up to this many terms is the latency of one data dependency. */
enum { TINY_ROW_TERMS = LANES < 4 ? LANES : 4 };

/* The saved exp_terms fit on the stack, and the row is too short for a second thread. */
enum { MAX_ROW_VECTORS = STACK_SCRATCH_BYTES / sizeof(vec) };

/* A row is `step_count` full vectors, and then a last vector of `last_count` <= LANES terms. */
typedef struct {
    panel views;
    int step_count, last_count;
    operands last;
    vec last_exp_term;
} single_row;

INLINE single_row make_row(const real *x, int term_count, int step_count, real *y) {
    return (single_row){.views.operands = {{.data = (char *)x, .step_stride = sizeof(vec)},
                                           {.data = (char *)y, .step_stride = sizeof(vec)}},
                        .step_count = step_count,
                        .last_count = term_count - step_count * LANES,
                        .last = get_identities()};
}

/* The first lane of `sum` holds the whole row. `exp_terms` are those of the full vectors. */
INLINE bool try_store_outputs(single_row *r, shifted_sum sum, shift_candidate max,
                              const vec *exp_terms) {
    aggregate total;
    mask has_failed = try_finish_sum(sum, max, &total);
#if HAS_ROLE(STEP_OUTPUT)
    row_state first_lane = finalize(total, &r->last), state;
    splat_fields(&state, &first_lane, 0, sizeof state);
    for (int i = 0; i < r->step_count; i++) {
        operands op = load_step(&r->views, i);
        has_failed |= try_compute_outputs(state, REUSES_EXP_TERMS ? exp_terms[i] : zero(), &op);
        store_step(&r->views, i, &op);
    }
    has_failed |= try_compute_outputs(state, r->last_exp_term, &r->last);
    store_partial_step(&r->views, r->step_count, r->last_count, &r->last);
#else
    (void)exp_terms;
    finalize(total, &r->last);
    *(real *)r->views.operands[1].data = get_first_lane(*get_operand(&r->last, 1));
#endif
    return !any_true(has_failed);
}

/* The terms are loaded one by one, since a vector load would stall until the caller's scalar
 * stores of them retire. Adding them in sequence is also shorter than add_sums across lanes. */
INLINE bool try_tiny_row(const real *x, int term_count, real *y) {
    single_row r = make_row(x, term_count, 0, y);
    operands term = get_identities();
    vec *terms = get_operand(&r.last, 0);
    shift_candidate max = get_lowest_candidate();
    UNROLLED for (int i = 0; i < term_count; i++) {
        *get_operand(&term, 0) = splat(x[i]);
        max = update_max(max, term);
        *terms = if_then_else(mask_first_n(i + 1) & ~mask_first_n(i), splat(x[i]), *terms);
    }
    shifted_sum sum = start_sum(max);
    r.last_exp_term = compute_exp_term(sum.shift, &r.last);
    UNROLLED for (int i = 0; i < term_count; i++) {
        vec pair = i < 2 ? r.last_exp_term : swap_blocks(r.last_exp_term, 2);
        sum = add_term(sum, i % 2 ? swap_blocks(pair, 1) : pair, &r.last);
    }
    return try_store_outputs(&r, sum, max, NULL);
}

/* Out of line, so that a tiny row needs no stack frame. */
NOINLINE bool try_vector_row(const real *x, int term_count, real *y) {
    single_row r = make_row(x, term_count, (term_count - 1) / LANES, y);
    r.last = load_partial_step(&r.views, r.step_count, r.last_count, STEP_INPUTS);
    shift_candidate max = update_max(find_max(&r.views, r.step_count), r.last), other_max;
    UNROLLED for (int n = LANES / 2; n > 0; n /= 2) {
        swap_field_blocks(&other_max, &max, n, sizeof max);
        max = choose_candidate(other_max, max);
    }
    vec exp_terms[REUSES_EXP_TERMS ? MAX_ROW_VECTORS : 1];
    tile_view saved_exps = {.data = (char *)exp_terms, .step_stride = sizeof(vec)};
    shifted_sum sum = start_sum(max), other_sum;
    r.last_exp_term = compute_exp_term(sum.shift, &r.last);
    sum = add_term(sum_steps(sum, &r.views, saved_exps, r.step_count), r.last_exp_term, &r.last);
    UNROLLED for (int n = LANES / 2; n > 0; n /= 2) {
        swap_field_blocks(&other_sum, &sum, n, sizeof sum);
        sum = add_sums(sum, other_sum);
    }
    return try_store_outputs(&r, sum, max, exp_terms);
}

/* Returns false, with `y` undefined, if the row is empty or long or needs the general formula. */
INLINE bool try_single_row(const real *x, ptrdiff_t term_count, real *y) {
    UNROLLED for (int n = 2; n <= TINY_ROW_TERMS; n++) {
        if (term_count == n)
            return try_tiny_row(x, n, y);
    }
    return term_count > 0 && term_count <= MAX_ROW_VECTORS * LANES &&
           try_vector_row(x, (int)term_count, y);
}
