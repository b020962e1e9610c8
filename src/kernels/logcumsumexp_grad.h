/* grad_x[j] = sum over i >= j of grad[i] conj(e^x[j] / S[i]), where S[i] = sum(e^x[:i + 1]).
 *
 * The forward sweep finds each S[i] as e^shift[i] total[i]. The backward sweep sums grad[i] / S[i]
 * relative to the same shifts, so it reuses their ratios. No logarithm is taken. */
#define KERNEL_KIND SCAN_GRADIENT
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, -INFINITY) \
    DECLARE(grad, OUTPUT_GRADIENT, 0) \
    DECLARE(grad_x, STEP_OUTPUT, 0)

#include "kernels/common/backward_sum.h"
#include "kernels/common/scaled_sum_reduction.h"

/* The sum of grad / conj(S) over some steps, as e^shift sum. */
typedef struct {
    vec shift;
    unbounded_sum sum;
} suffix_aggregate;

INLINE suffix_aggregate get_suffix_identity(void) {
    return (suffix_aggregate){splat(-INF), unbounded_zero()};
}

INLINE suffix_aggregate combine_suffixes(suffix_aggregate a, suffix_aggregate b) {
    shift_update u = update_shift(a.shift, b.shift, 0);
    return (suffix_aggregate){u.shift, unbounded_combine(a.sum, b.sum, u)};
}

typedef struct {
    scaled_sum sum;
    vec prefix_shift;
    backward_state backward;
} sweep_state;

typedef struct {
    number value; /* grad / conj(total), until the backward sweep replaces it with grad_x */
    number term;  /* e^(x - shift), or 0 where x is -inf */
    vec old_sum_scale;
} step_record;

#define BACKWARD_READS_INPUTS 0

INLINE sweep_state start_sweep(aggregate prefix) {
    return (sweep_state){prefix, prefix.shift, start_backward()};
}

INLINE void step_forward(sweep_state *s, step_record *record, const operands *op, int step_index,
                         bool is_row_start, bool is_fast) {
    (void)step_index;
    number term;
    if (is_row_start) {
        s->sum = scaled_sum_from_term(op->x);
        term = s->sum.total.sum, record->old_sum_scale = zero();
    } else {
        shift_update u = update_shift(s->sum.shift, real_part(op->x), 0);
        term = apply_phase(op->x, get_exp_term(u)), record->old_sum_scale = get_old_sum_scale(u);
        s->sum = scaled_sum_add(s->sum, term, u);
    }
    record->term = number_or_zero(not_equal_scalar(real_part(op->x), -INF), term);
    record->value =
        compute_quotient(&s->backward, op->grad, round_finite_sum(s->sum.total), is_fast);
}

INLINE void add_suffix(sweep_state *s, suffix_aggregate suffix, bool is_fast) {
    vec scale = exp_flush_to_zero(subtract_shift(s->sum.shift, -suffix.shift), 0);
    resume_backward(&s->backward, suffix.sum, scale, is_fast);
}

INLINE void step_backward(sweep_state *s, step_record *record, operands *op, bool has_outputs,
                          bool is_fast) {
    add_quotient(&s->backward, record->value, op->grad, is_fast);
    if (has_outputs)
        record->value = get_term_gradient(&s->backward, op->x, record->term, op, is_fast);
    rescale_backward(&s->backward, record->old_sum_scale, is_fast);
}

INLINE mask has_fast_formula_failed(const sweep_state *s) {
    return has_fast_backward_failed(&s->backward);
}

INLINE suffix_aggregate get_suffix_aggregate(const sweep_state *s, bool is_fast) {
    return (suffix_aggregate){-s->prefix_shift, get_backward_sum(&s->backward, is_fast)};
}

INLINE void compute_outputs(const sweep_state *s, step_record record, operands *op, bool is_fast) {
    (void)s, (void)is_fast;
    op->grad_x = record.value;
}
