/* A small thread pool that survives fork. */
#pragma once

#include <stddef.h>

enum { MAX_THREADS = 256 };

typedef struct {
    ptrdiff_t task_count, vector_count;
    int worker_count;
} parallel_config;

/* worker_index is below the config's worker_count, and no two running tasks share one. */
typedef void task_function(void *context, ptrdiff_t task_index, int worker_index);

void init_pool(void);

/* For tasks whose total work is vector_count, in the unit of thresholds.h. */
parallel_config choose_parallel_config(ptrdiff_t task_count, ptrdiff_t vector_count);

/* Runs the tasks on the calling thread and up to worker_count - 1 others. The caller runs them all
 * if the pool is busy or no thread can be started. */
void run_in_parallel(task_function *run, void *context, parallel_config);

#ifdef _WIN32
#define VISIBLE __declspec(dllexport)
#else
#define VISIBLE __attribute__((visibility("default")))
#endif

/* threadpoolctl finds these by name. */
VISIBLE int npy_logspace_get_num_threads(void);
VISIBLE void npy_logspace_set_num_threads(int count);
