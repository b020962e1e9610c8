/* The gradient of cumprod, without division: grad_x[j] = conj(P[j]) s[j], where
 *
 *     P[j] = x[0] ... x[j - 1],    s[j] = grad[j] + conj(x[j + 1]) s[j + 1].
 *
 * P and s can overflow and underflow in opposite directions. The fast formula uses native
 * arithmetic, and moves the exponent of P out every few steps. The general one uses wide-range
 * numbers, and rounds in the same way. */
#define KERNEL_KIND SCAN_GRADIENT
#define HAS_INDEPENDENT_SUFFIX 1
#define NEEDS_RANGE_CHECK 1
#define OPERANDS(DECLARE)             \
    DECLARE(x, STEP_INPUT, 1)         \
    DECLARE(grad, OUTPUT_GRADIENT, 0) \
    DECLARE(grad_x, STEP_OUTPUT, 0)

#include "kernels/common/product_reduction.h"

/* A product of this many ordinary factors stays in range. A GPU thread has so few steps that it
 * does without, which leaves the exponent out of its records. */
#ifdef ON_GPU
enum { RENORMALIZATION_PERIOD = 0 };
#else
enum { RENORMALIZATION_PERIOD = PRECISION == 32 ? 8 : 32 };
#endif
#define GPU_RECORD_FIELD_COUNT COMPONENT_COUNT

/* The effect of some steps on the backward recurrence: t -> offset + factor t, where t[j] is
 * conj(x[j]) s[j]. */
typedef struct {
    wide_range_number factor, offset;
} suffix_aggregate;

INLINE suffix_aggregate get_suffix_identity(void) {
    return (suffix_aggregate){wide_one(), wide_absent()};
}

INLINE suffix_aggregate combine_suffixes(suffix_aggregate later, suffix_aggregate earlier) {
    return (suffix_aggregate){wide_multiply(earlier.factor, later.factor),
                              wide_multiply_add(earlier.factor, later.offset, earlier.offset)};
}

/* The fast formula uses only the mantissas of next_x and next_s, and no coarse exponent. */
typedef struct {
    wide_range_number prefix, product; /* P is their product */
    wide_range_number next_x, next_s;  /* conj(x) and s at step j + 1 */
    vec max_grad;
    mask is_out_of_range, has_nan_input;
} sweep_state;

/* P[j] / prefix, until the backward sweep multiplies it by the rest of grad_x. */
typedef wide_range_number step_record;

INLINE sweep_state start_sweep(aggregate prefix) {
    return (sweep_state){prefix,
                         wide_one(),
                         wide_one(),
                         wide_absent(),
                         zero(),
                         mask_false(),
                         has_nan(prefix.mantissa)};
}

INLINE wide_range_number conjugate_wide(wide_range_number w) {
    return (wide_range_number){conjugate(w.mantissa), w.exponent, w.coarse_exponent};
}

INLINE void step_forward(sweep_state *s, step_record *record, const operands *op, int step_index,
                         bool is_row_start, bool is_fast) {
    (void)is_row_start;
    if (!is_fast) {
        *record = s->product;
        s->product = wide_multiply(s->product, to_wide(op->x));
        s->has_nan_input |= has_nan(op->x) | has_nan(op->grad);
        return;
    }
    if (RENORMALIZATION_PERIOD > 0 && step_index > 0 &&
        !(step_index & (RENORMALIZATION_PERIOD - 1))) {
        split_number product = frexp_number(s->product.mantissa);
        s->product.mantissa = product.mantissa, s->product.exponent += product.exponent;
    }
    record->mantissa = s->product.mantissa, record->exponent = s->product.exponent;
    s->product.mantissa = multiply_checked(s->product.mantissa, op->x, &s->is_out_of_range);
}

INLINE void add_suffix(sweep_state *s, suffix_aggregate suffix, bool is_fast) {
    s->next_s = suffix.offset;
    s->has_nan_input |= has_nan(suffix.offset.mantissa);
    if (is_fast)
        s->next_s.mantissa = round_to_native_checked(suffix.offset, &s->is_out_of_range);
}

INLINE void step_backward(sweep_state *s, step_record *record, operands *op, bool has_outputs,
                          bool is_fast) {
    if (is_fast) {
        mask *is_out_of_range = &s->is_out_of_range;
        number next_s =
            multiply_add_checked(s->next_x.mantissa, s->next_s.mantissa, op->grad, is_out_of_range);
        if (has_outputs) {
            number product =
                multiply_checked(s->prefix.mantissa, record->mantissa, is_out_of_range);
            record->mantissa = multiply_checked(conjugate(product), next_s, is_out_of_range);
            check_overflow(record->mantissa, is_out_of_range);
        }
        s->next_x.mantissa = conjugate(op->x), s->next_s.mantissa = next_s;
        if (!has_outputs)
            s->max_grad = maximum(max_norm(op->grad), s->max_grad);
    } else {
        wide_range_number grad = wide_or_absent(is_nonzero(op->grad), to_wide(op->grad));
        s->next_s = wide_multiply_add(s->next_x, s->next_s, grad);
        s->next_x = to_wide(conjugate(op->x));
        wide_range_number product = conjugate_wide(wide_multiply(s->prefix, *record));
        *record = wide_or_absent(is_present(s->next_s), wide_multiply(product, s->next_s));
        op->invalid |= has_nan(record->mantissa) & ~s->has_nan_input;
    }
}

/* An infinity or NaN at any step remains in the product or in s. */
INLINE mask has_fast_formula_failed(const sweep_state *s) {
    return s->is_out_of_range | ~is_finite_number(s->prefix.mantissa) |
           ~is_finite_number(s->product.mantissa) | ~is_finite_number(s->next_s.mantissa);
}

/* The aggregate of the swept steps, without the prefix. */
INLINE aggregate get_aggregate(const sweep_state *s) {
    return normalize_wide(s->product.mantissa, s->product.exponent, s->product.coarse_exponent);
}

INLINE suffix_aggregate get_suffix_aggregate(const sweep_state *s, bool is_fast) {
    wide_range_number x = s->next_x, next_s = s->next_s;
    if (is_fast) {
        x = to_wide(x.mantissa);
        next_s = wide_or_absent(greater_scalar(s->max_grad, 0), to_wide(next_s.mantissa));
    }
    return (suffix_aggregate){conjugate_wide(get_aggregate(s)),
                              wide_or_absent(is_present(next_s), wide_multiply(x, next_s))};
}

INLINE void compute_outputs(const sweep_state *s, step_record record, operands *op, bool is_fast) {
    vec exponent =
        is_fast ? get_wide_exponent(s->prefix) + record.exponent : get_wide_exponent(record);
    op->grad_x = ldexp_number(record.mantissa, exponent);
    op->overflow |=
        has_inf(op->grad_x) & (is_fast ? ~mask_false() : is_finite_number(record.mantissa));
}
