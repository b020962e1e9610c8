#include "runtime/labels.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/float_env.h"
#include "runtime/pool.h"

/* The labels that are compared at once: several cache lines. */
enum { LABEL_RUN_LENGTH = 64 };

/* Each task has a range of steps, and fills in the groups that start in it or are empty there. */
typedef struct {
    label_array labels;
    ptrdiff_t task_count, *starts;
    atomic_bool is_unsorted;
} start_search;

/* Compilers vectorize this, so a large group is skipped at the speed of memory. */
static bool is_run_of(const ptrdiff_t *values, size_t label) {
    size_t differences = 0;
    for (int i = 0; i < LABEL_RUN_LENGTH; i++)
        differences |= (size_t)values[i] ^ label;
    return !differences;
}

/* A negative label compares as a huge one. */
static bool find_range_starts(label_array labels, ptrdiff_t *starts, ptrdiff_t first,
                              ptrdiff_t end) {
    const ptrdiff_t *values = labels.values;
    size_t limit = (size_t)(end < labels.count ? values[end - 1] : labels.group_count - 1);
    size_t earlier = first ? (size_t)values[first - 1] : 0, last = limit;
    if (limit >= (size_t)labels.group_count || earlier > limit)
        return false;
    size_t lowest = first ? earlier + 1 : 0;
    for (size_t group = lowest; group <= last; group++)
        starts[group] = end;
    for (ptrdiff_t i = end - 1, stop; i >= first;) {
        stop = max_size(i + 1 - LABEL_RUN_LENGTH, first);
        if (stop > first && (size_t)values[stop] == limit && is_run_of(values + stop, limit))
            i = stop;
        for (; i >= stop; i--) {
            if ((size_t)values[i] > limit)
                return false;
            if ((limit = (size_t)values[i]) >= lowest)
                starts[limit] = i;
        }
    }
    for (ptrdiff_t next = end; last + 1 > lowest; last--) /* for the empty groups */
        starts[last] = next = min_size(starts[last], next);
    return limit >= earlier;
}

static void search_range(void *context, ptrdiff_t task_index, int worker_index) {
    start_search *s = context;
    ptrdiff_t size = s->labels.count / s->task_count, first = task_index * size;
    ptrdiff_t end = task_index + 1 < s->task_count ? first + size : s->labels.count;
    if ((void)worker_index, s->is_unsorted || !find_range_starts(s->labels, s->starts, first, end))
        s->is_unsorted = true;
}

bool find_sorted_starts(label_array labels, ptrdiff_t *starts) {
    if (labels.group_count == 0)
        return labels.count == 0;
    /* Most unsorted labels show that at once, before the tasks write to the same entries. */
    start_search s = {labels, 1 + labels.count / PARTITION_TERMS, starts, false};
    for (ptrdiff_t i = 1; i < min_size(labels.count, LABEL_RUN_LENGTH); i++)
        if (labels.values[i] < labels.values[i - 1])
            return false;
    run_in_parallel(search_range, &s, choose_parallel_config(s.task_count, labels.count / 4));
    return !s.is_unsorted;
}

/* A counting sort, in which each task has a range of steps and its own counter for each group. */
typedef struct {
    label_array labels;
    ptrdiff_t task_count, *counters, counter_stride, *order;
    atomic_bool has_invalid_label;
} counting_sort;

INLINE void visit_labels(counting_sort *s, ptrdiff_t task_index, bool should_store) {
    label_array labels = s->labels;
    ptrdiff_t *counters = s->counters + task_index * s->counter_stride, *order = s->order;
    ptrdiff_t size = divide_up(labels.count, s->task_count);
    for (ptrdiff_t i = task_index * size, end = min_size(i + size, labels.count); i < end; i++) {
        size_t label = (size_t)labels.values[i];
        if (UNLIKELY(label >= (size_t)labels.group_count ||
                     (should_store && counters[label] >= labels.count)))
            s->has_invalid_label = true;
        else if (should_store)
            order[counters[label]++] = i;
        else
            counters[label]++;
    }
}

static void count_labels(void *context, ptrdiff_t task_index, int worker_index) {
    (void)worker_index, visit_labels(context, task_index, false);
}

static void store_order(void *context, ptrdiff_t task_index, int worker_index) {
    (void)worker_index, visit_labels(context, task_index, true);
}

unsigned sort_by_label(label_array labels, ptrdiff_t *starts, ptrdiff_t *order) {
    ptrdiff_t stride = labels.group_count + CACHE_LINE_BYTES;
    parallel_config config = choose_parallel_config(1 + labels.count / stride, labels.count / 8);
    config.task_count = config.worker_count;
    ptrdiff_t *counters = calloc((size_t)(config.task_count * stride), sizeof *counters);
    if (!counters)
        return STATUS_NO_MEMORY;
    counting_sort s = {labels, config.task_count, counters, stride, order, false};
    run_in_parallel(count_labels, &s, config);
    for (ptrdiff_t group = 0, position = 0; group < labels.group_count; group++) {
        starts[group] = position;
        for (ptrdiff_t task = 0; task < config.task_count; task++) {
            ptrdiff_t *counter = &counters[task * stride + group], count = *counter;
            *counter = position, position += count;
        }
    }
    run_in_parallel(store_order, &s, config);
    free(counters);
    return s.has_invalid_label ? STATUS_INVALID : 0;
}

/* Open addressing. A slot holds 1 more than the index of its key, or 0. */
typedef struct {
    ptrdiff_t *slots;
    const ptrdiff_t *keys;
    int size_log2;
} hash_table;

/* The two multiplications mix all the bits, so that no stride between keys makes them cluster. */
INLINE ptrdiff_t *find_slot(hash_table t, ptrdiff_t key) {
    uint64_t hash = (uint64_t)key * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93) >> (64 - t.size_log2);
    while (t.slots[hash] && t.keys[t.slots[hash] - 1] != key)
        hash = (hash + 1) & ((UINT64_C(1) << t.size_log2) - 1);
    return &t.slots[hash];
}

ptrdiff_t compact_labels(const ptrdiff_t *values, ptrdiff_t count, ptrdiff_t *numbers,
                         ptrdiff_t *keys) {
    ptrdiff_t key_count = 0, i = 0;
    int size_log2 = ceil_log2(4 * min_size(count, INITIAL_HASH_KEYS) + 4);
    for (; i < count; size_log2 += 2) { /* the table grows when it is half full */
        hash_table t = {calloc((size_t)1 << size_log2, sizeof *t.slots), keys, size_log2};
        if (!t.slots)
            return -1;
        for (ptrdiff_t k = 0; k < key_count; k++)
            *find_slot(t, keys[k]) = k + 1;
        for (; i < count && key_count >> (size_log2 - 1) == 0; i++) {
            ptrdiff_t key = values[i], *slot = find_slot(t, key);
            if (!*slot)
                keys[key_count++] = key, *slot = key_count;
            numbers[i] = *slot - 1;
        }
        free(t.slots);
    }
    return key_count;
}

scatter_reduction plan_scatter_reduction(operand terms, ptrdiff_t term_stride, label_array labels) {
    ptrdiff_t partition_terms = max_size(4 * labels.group_count, PARTITION_TERMS);
    ptrdiff_t count = min_size(max_size(labels.count / partition_terms, 1), TASKS_PER_THREAD);
    return (scatter_reduction){
        terms.data,    labels.values, term_stride,
        terms.storage, labels.count,  labels.group_count,
        (int)count,    NULL,          labels.group_count + (count > 1) * CACHE_LINE_BYTES};
}

typedef struct {
    const dispatch_table *table;
    const scatter_reduction *reduction;
} scatter_job;

static void scatter_partition(void *context, ptrdiff_t task_index, int worker_index) {
    const scatter_job *s = context;
    float_env caller = enter_default_float_env();
    (void)worker_index, s->table->scatter_reduce(s->reduction, (int)task_index);
    restore_float_env(&caller);
}

void run_scatter_reduction(const dispatch_table *table, const scatter_reduction *r) {
    run_in_parallel(scatter_partition, &(scatter_job){table, r},
                    choose_parallel_config(r->partition_count, r->term_count));
}
