/* Splits long rows into partitions, each of which is processed as a row, to fill the lanes and the
 * threads. */
#pragma once

#include "runtime/strategy.h"

typedef struct {
    const job *whole;
    /* The partitions as rows. PREFIX and SUFFIX are scratch arrays with an aggregate for each. */
    job body, tail;
    bool has_tail;
    job aggregates; /* the whole job with those scratch arrays, and the partitions as its steps */
    int axis;       /* in `tail` and `aggregates` */
    void *scratch;
} partitions;

/* Allocates aggregates with the given numbers of fields. Returns false if there is no memory;
 * otherwise the caller frees `scratch`. */
bool create_partitions(partitions *, const job *, partition_config, int prefix_field_count,
                       int suffix_field_count);

/* Makes the job that combines the partitions' aggregates in `operand`. Its steps read them as
 * AGGREGATES, and its PREFIX is the whole job's own `operand`. */
void get_aggregate_job(job *result, const partitions *, int operand);

/* Runs the passes on the body and then on the tail. */
unsigned run_on_partitions(const partitions *, const pass *passes, int pass_count);
