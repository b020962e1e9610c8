/* The gradient of h[t] = a[t] h[t - 1] + b[t], for the logarithms of a, b and h:
 *
 *     s[t] = grad[t] / h[t] + a[t + 1] s[t + 1],
 *     grad_log_a[t] = a[t] h[t - 1] s[t],    grad_log_b[t] = b[t] s[t].
 *
 * h is held relative to e^shift and s to e^-shift. The shift absorbs each log_a, so a enters
 * neither sum as a rounded factor. */
#define KERNEL_KIND SCAN_GRADIENT
#define IS_REAL_ONLY 1
#define OPERANDS(DECLARE)                 \
    DECLARE(log_a, STEP_INPUT, 0)         \
    DECLARE(log_b, STEP_INPUT, -INFINITY) \
    DECLARE(grad, OUTPUT_GRADIENT, 0)     \
    DECLARE(grad_log_a, STEP_OUTPUT, 0)   \
    DECLARE(grad_log_b, STEP_OUTPUT, 0)

#include "kernels/common/backward_sum.h"
#include "kernels/common/recurrence_reduction.h"

/* The effect of some steps on t = a s, from their last to their first: t -> e^log_slope t + e^shift
 * sum. */
typedef struct {
    moving_shift shift;
    log_product log_slope;
    unbounded_sum sum;
} suffix_aggregate;

INLINE suffix_aggregate get_suffix_identity(void) {
    return (suffix_aggregate){shift_from(splat(-INF)), log_product_from(zero()), unbounded_zero()};
}

/* A log_slope of +inf or NaN makes h infinite or NaN from there on, which `later` already shows. */
INLINE suffix_aggregate combine_suffixes(suffix_aggregate later, suffix_aggregate earlier) {
    mask is_reset = has_reset(earlier.log_slope);
    moving_shift log_slope = earlier.log_slope.sum;
    moving_shift shift = select_shift(less_scalar(log_slope.base, INF),
                                      add_shifts(later.shift, log_slope), later.shift);
    shift.base = if_then_else(is_reset, splat(-INF), shift.base);
    shift_update u = update_moving_shift(&shift, earlier.shift);
    return (suffix_aggregate){
        shift, combine_log_products(later.log_slope, earlier.log_slope),
        unbounded_combine(unbounded_or_zero(~is_reset, later.sum), earlier.sum, u)};
}

typedef struct {
    recurrence_state h;
    moving_shift prefix_shift;
    log_product log_slope;
    backward_state backward;
} sweep_state;

/* The two terms of h are relative to e^shift, until the backward sweep replaces them with their
 * gradients. */
typedef struct {
    vec quotient, old_term, new_term, old_sum_scale;
} step_record;

#define BACKWARD_READS_INPUTS 0

INLINE sweep_state start_sweep(aggregate prefix) {
    moving_shift shift = prefix.h.shift; /* that of a NaN sum is arbitrary */
    shift.base = if_then_else(logsum_has_nan(to_logsum(prefix.h)), splat(NOT_A_NUMBER), shift.base);
    return (sweep_state){prefix.h, shift, log_product_from(zero()), start_backward()};
}

INLINE void step_forward(sweep_state *s, step_record *record, const operands *op, int step_index,
                         bool is_row_start, bool is_fast) {
    (void)step_index, (void)is_row_start;
    vec old_total = logsum_get_relative(to_logsum(s->h));
    mask is_carried = (not_equal_scalar(s->h.shift.base, -INF) | is_nan(old_total)) &
                      not_equal_scalar(op->log_a, -INF);
    shift_update u = advance_state(&s->h, op);
    s->log_slope = add_log_factor(s->log_slope, op->log_a);
    record->old_sum_scale = if_then_else_zero(is_carried, get_old_sum_scale(u));
    record->old_term = if_then_else_zero(is_carried, old_total * get_old_sum_scale(u));
    record->new_term = if_then_else_zero(not_equal_scalar(op->log_b, -INF), get_exp_term(u));
    vec total = logsum_get_relative(to_logsum(s->h));
    record->quotient = compute_quotient(&s->backward, op->grad, total, is_fast);
}

/* The two shifts nearly cancel, unless one is NaN. The suffix is then either NaN or zero, and a
 * finite scale keeps it so. */
#define MAX_LOG_SCALE 40

INLINE void add_suffix(sweep_state *s, suffix_aggregate suffix, bool is_fast) {
    vec log_scale = subtract_shifts(s->h.shift, negate_shift(suffix.shift));
    vec scale = exp_flush_to_zero(minimum(log_scale, splat(MAX_LOG_SCALE)), 0);
    resume_backward(&s->backward, suffix.sum, scale, is_fast);
}

INLINE void step_backward(sweep_state *s, step_record *record, operands *op, bool has_outputs,
                          bool is_fast) {
    backward_state *backward = &s->backward;
    add_quotient(backward, record->quotient, op->grad, is_fast);
    if (has_outputs) {
        vec log_old_term = if_then_else_zero(equal_scalar(record->old_term, 0), splat(-INF));
        record->old_term = get_term_gradient(backward, log_old_term, record->old_term, op, is_fast);
        record->new_term = get_term_gradient(backward, op->log_b, record->new_term, op, is_fast);
    }
    rescale_backward(backward, record->old_sum_scale, is_fast);
    if (!is_fast) /* no gradient crosses a reset, not even a NaN */
        backward->sum = unbounded_or_zero(not_equal_scalar(op->log_a, -INF), backward->sum);
}

INLINE mask has_fast_formula_failed(const sweep_state *s) {
    return has_fast_backward_failed(&s->backward);
}

/* A prefix that is not finite gives a shift of -inf, which cannot displace that of earlier steps.
 */
INLINE suffix_aggregate get_suffix_aggregate(const sweep_state *s, bool is_fast) {
    moving_shift shift = negate_shift(s->prefix_shift);
    shift.base = if_then_else(is_finite(shift.base), shift.base, splat(-INF));
    return (suffix_aggregate){shift, s->log_slope, get_backward_sum(&s->backward, is_fast)};
}

INLINE void compute_outputs(const sweep_state *s, step_record record, operands *op, bool is_fast) {
    (void)s, (void)is_fast;
    op->grad_log_a = record.old_term, op->grad_log_b = record.new_term;
}
