/* Turns an integer label for each step into a list of segments, or sums the terms by label. */
#pragma once

#include "runtime/job.h"

typedef struct {
    const ptrdiff_t *values;
    ptrdiff_t count;
    ptrdiff_t group_count; /* the valid labels are 0 to group_count - 1 */
} label_array;

/* Fills in the first step of each group. Returns false unless the labels are valid and sorted. */
bool find_sorted_starts(label_array, ptrdiff_t *starts);

/* A stable sort: fills in the steps in order of their labels, and where each group starts in that
 * order. Returns STATUS_INVALID for an invalid label, STATUS_NO_MEMORY or 0. */
unsigned sort_by_label(label_array, ptrdiff_t *starts, ptrdiff_t *order);

/* Numbers the distinct values, which may be any integers, from 0 in order of first appearance.
 * Fills in the number of each step, and the value of each number in `keys`. Returns the count of
 * those, or -1 if there is no memory. */
ptrdiff_t compact_labels(const ptrdiff_t *values, ptrdiff_t count, ptrdiff_t *numbers,
                         ptrdiff_t *keys);

/* The caller allocates the bins of the plan. The partitions depend on the sizes alone. */
scatter_reduction plan_scatter_reduction(operand terms, ptrdiff_t term_stride, label_array);
void run_scatter_reduction(const dispatch_table *, const scatter_reduction *);
