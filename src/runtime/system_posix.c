#define _GNU_SOURCE
#include "runtime/system.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

void lock_condition(condition_variable *c) { pthread_mutex_lock(&c->lock); }
void unlock_condition(condition_variable *c) { pthread_mutex_unlock(&c->lock); }
void wait_on_condition(condition_variable *c) { pthread_cond_wait(&c->condition, &c->lock); }
void signal_condition(condition_variable *c) { pthread_cond_signal(&c->condition); }

#ifdef __linux__
static cpu_set_t thread_affinity;

void add_thread_affinity(int cpu_index) { CPU_SET((size_t)cpu_index, &thread_affinity); }

/* This fails on an empty set, which leaves the inherited one. */
static void apply_thread_affinity(void) {
    sched_setaffinity(0, sizeof thread_affinity, &thread_affinity);
}
#else
void add_thread_affinity(int cpu_index) { (void)cpu_index; }
static void apply_thread_affinity(void) {}
#endif

static void *run_thread(void *run) {
    apply_thread_affinity();
    ((void (*)(void))run)();
    return NULL;
}

bool start_thread(void (*run)(void)) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* The thread inherits this mask, which leaves asynchronous signals to the program's own
     * threads. A fault while its signal is blocked would kill the process without running any
     * handler. */
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS), sigdelset(&blocked, SIGSEGV), sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    bool is_started = pthread_create(&thread, &attributes, run_thread, (void *)run) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return is_started;
}

void call_in_forked_child(void (*run)(void)) { pthread_atfork(NULL, NULL, run); }
void yield_processor(void) { sched_yield(); }

int64_t get_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}
