/* The instruction sets that the kernels are compiled for. */
#pragma once

#include "drivers/interface.h"

/* A kernel under the driver in drivers/single_row.h. It returns false if it declines the row. */
typedef bool single_row_function(const void *x, ptrdiff_t term_count, void *y);

typedef struct {
    const char *name;
    bool (*is_supported)(void);
    const dispatch_table *tables[3]; /* for float, double and long double */
    single_row_function *logsumexp_row[2], *softmax_row[2], *log_softmax_row[2]; /* float, double */
} target;

/* Fastest first, and ended by a null name. The last one runs everywhere. */
extern const target targets[];
