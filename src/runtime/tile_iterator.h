/* Runs passes over a job, tile by tile, on as many threads as its plan says. */
#pragma once

#include "runtime/job.h"

/* The passes run in order on each block of rows, and share its state. Those with no `run` function
 * are skipped. Returns their status. */
unsigned for_each_tile(const job *, const pass *passes, int pass_count);
