/* The aggregates of logsumexp for real terms with unsorted labels. Each term is added to the bin of
 * its label as it comes, which is several times as fast as sorting the terms into segments. */
#include "drivers/dispatch_table.h"
#include "math/logsum.h"
#include "runtime/interrupt.h"

/* One lane of a logsum. Its fields are adjacent, so that a term misses the cache only once. */
typedef struct {
    real shift, sum, compensation;
} bin;

static_assert(sizeof(bin) == BIN_FIELD_COUNT * sizeof(real), "the runtime allocates the bins");
static_assert(sizeof(logsum) == BIN_FIELD_COUNT * sizeof(vec), "a bin is an aggregate");

/* The caller has checked the labels. Clamping them keeps memory safe even if they then change. */
INLINE bin *find_bin(const scatter_reduction *r, bin *bins, ptrdiff_t term_index) {
    size_t label = (size_t)r->labels[term_index < r->term_count ? term_index : r->term_count - 1];
    return bins + (label < (size_t)r->bin_count ? label : 0);
}

/* Returns the terms as contiguous reals: in place if they are, and otherwise in `buffer`. */
INLINE const real *read_terms(scatter_reduction r, ptrdiff_t first, int count, real *buffer) {
    char *terms = r.terms + first * r.term_stride;
    if (r.storage == STORAGE_NATIVE && r.term_stride == sizeof(real))
        return (const real *)terms;
    int vector_count = count / LANES;
    copy_descriptor d = {terms,         (char *)buffer,
                         r.storage,     LANES,
                         r.term_stride, {vector_count, LANES * r.term_stride, sizeof(vec)},
                         {1, 0, 0}};
    EXPORTED(gather)(&d);
    d.array += vector_count * d.inner.array_stride,
        d.buffer += vector_count * d.inner.buffer_stride;
    d.lane_count = count % LANES, d.inner.count = 1;
    if (d.lane_count)
        EXPORTED(gather)(&d);
    return buffer;
}

/* Stores in old_shifts the shift that each term found. A branch is faster only if it is rare. */
INLINE void update_shifts(real *old_shifts, const real *terms, bin *const *targets, int count,
                          bool is_rare) {
    for (int i = 0; i < count; i++) {
        vec shift = splat(old_shifts[i] = targets[i]->shift), x = splat(terms[i]);
        if (!is_rare)
            targets[i]->shift =
                get_first_lane(if_then_else(should_replace_shift(shift, x), x, shift));
        else if (UNLIKELY(any_true(should_replace_shift(shift, x))))
            targets[i]->shift = terms[i];
    }
}

/* The old sum is scaled as by rescale_where. Kahan's summation needs no renormalisation. */
INLINE void add_to_bin(bin *b, real offset_scale, real old_sum_scale, real ratio) {
    compensated_sum s = {splat(b->sum), splat(b->compensation)};
    s = compensated_scale(compensated_scale(s, splat(offset_scale)), splat(old_sum_scale));
    s = kahan_add(s, splat(ratio));
    b->sum = get_first_lane(s.sum), b->compensation = get_first_lane(s.compensation);
}

/* logsum_add in three loops. Terms may share a bin, so only the exps can be vectorised. `targets`
 * holds the bins of this batch on entry, and those of the next on return. */
static void add_batch(scatter_reduction r, bin *bins, bin **targets, ptrdiff_t first, int count) {
    vec buffer[SCATTER_BATCH_TERMS / LANES];
    real old_shifts[SCATTER_BATCH_TERMS], scales[SCATTER_BATCH_TERMS], ratios[SCATTER_BATCH_TERMS];
    real offset_scales[SCATTER_BATCH_TERMS];
    const real *terms = read_terms(r, first, count, (real *)buffer);
    if (r.term_count > RARE_SHIFT_TERMS_PER_BIN * r.partition_count * r.bin_count)
        update_shifts(old_shifts, terms, targets, count, true);
    else
        update_shifts(old_shifts, terms, targets, count, false);
    for (int i = 0; i < count; i += LANES) {
        int lane_count = min_int(count - i, LANES);
        shift_update u = update_shift(load_n(old_shifts + i, lane_count),
                                      load_n(terms + i, lane_count), LOGSUM_OFFSET);
        store(offset_scales + i, if_then_else(u.is_replaced, get_pow2(-LOGSUM_OFFSET), splat(1)));
        store(scales + i, get_old_sum_scale(u)), store(ratios + i, u.ratio);
    }
    for (int i = 0; i < count; i++) {
        add_to_bin(targets[i], offset_scales[i], scales[i], ratios[i]);
        targets[i] = find_bin(&r, bins, first + SCATTER_BATCH_TERMS + i);
        PREFETCH(targets[i], 0), PREFETCH(targets[i], offsetof(bin, compensation));
        PREFETCH(r.terms, (first + SCATTER_BATCH_TERMS + i) * r.term_stride);
    }
}

void EXPORTED(scatter_reduce)(const scatter_reduction *r, int partition_index) {
    bin *bins = (bin *)r->bins + partition_index * r->bin_stride, *targets[SCATTER_BATCH_TERMS];
    for (ptrdiff_t i = 0; i < r->bin_count; i++)
        bins[i] = (bin){-INF, 0, 0};
    ptrdiff_t first = r->term_count * partition_index / r->partition_count;
    ptrdiff_t end = r->term_count * (partition_index + 1) / r->partition_count;
    for (int i = 0; i < SCATTER_BATCH_TERMS && first + i < end; i++)
        targets[i] = find_bin(r, bins, first + i);
    for (; first < end && !poll_interrupt(SCATTER_BATCH_TERMS); first += SCATTER_BATCH_TERMS)
        add_batch(*r, bins, targets, first,
                  end - first < SCATTER_BATCH_TERMS ? (int)(end - first) : SCATTER_BATCH_TERMS);
}
