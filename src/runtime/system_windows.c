#include "runtime/system.h"

#include <windows.h>

void lock_condition(condition_variable *c) { AcquireSRWLockExclusive((PSRWLOCK)&c->lock); }
void unlock_condition(condition_variable *c) { ReleaseSRWLockExclusive((PSRWLOCK)&c->lock); }
void signal_condition(condition_variable *c) {
    WakeConditionVariable((PCONDITION_VARIABLE)&c->condition);
}

void wait_on_condition(condition_variable *c) {
    SleepConditionVariableSRW((PCONDITION_VARIABLE)&c->condition, (PSRWLOCK)&c->lock, INFINITE, 0);
}

static DWORD WINAPI run_thread(void *run) {
    ((void (*)(void))run)();
    return 0;
}

bool start_thread(void (*run)(void)) {
    HANDLE thread = CreateThread(NULL, WORKER_STACK_BYTES, run_thread, (void *)run, 0, NULL);
    return thread && CloseHandle(thread);
}

void add_thread_affinity(int cpu_index) { (void)cpu_index; }
void call_in_forked_child(void (*run)(void)) { (void)run; /* there is no fork */ }
void yield_processor(void) { SwitchToThread(); }

int64_t get_nanoseconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (int64_t)(1e9 * (double)ticks.QuadPart / (double)per_second.QuadPart);
}
