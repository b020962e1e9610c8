/* Runs a job on ragged rows: its one reduced dimension is split into segments, and each segment is
 * a row of its own. This serves groups, reduceat and at. */
#pragma once

#include "runtime/job.h"

typedef struct {
    /* Each segment extends to the start of the next one, and the last to the end of the axis. */
    const ptrdiff_t *starts;
    ptrdiff_t count;
    ptrdiff_t min_length;   /* 1 for reduceat, whose starts may decrease; otherwise 0 */
    const ptrdiff_t *order; /* if not null, the index along the axis of each position */
} segment_list;

/* The operands with a value for each row have one for each segment: their stride along the reduced
 * dimension leads to the next segment. */
unsigned run_segmented_job(job *, segment_list);
