/* What the thread pool needs from the operating system. C11's <threads.h> is missing on macOS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A condition variable together with its lock. */
#ifdef _WIN32
typedef struct {
    void *lock, *condition; /* an SRWLOCK and a CONDITION_VARIABLE, without all of <windows.h> */
} condition_variable;
#define CONDITION_VARIABLE_INITIALIZER {0}
#else
#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t condition;
} condition_variable;
#define CONDITION_VARIABLE_INITIALIZER {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}
#endif

enum { WORKER_STACK_BYTES = 1 << 20 };

void lock_condition(condition_variable *);
void unlock_condition(condition_variable *);
void wait_on_condition(condition_variable *);
void signal_condition(condition_variable *);

/* Starts a thread that is never joined, and returns whether it could. */
bool start_thread(void (*run)(void));

/* On Linux, later threads run on the CPUs that were added, if any, and not on their creator's. */
void add_thread_affinity(int cpu_index);

void call_in_forked_child(void (*run)(void));
void yield_processor(void);
int64_t get_nanoseconds(void);
