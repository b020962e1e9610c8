#include "runtime/interrupt.h"

#include "runtime/system.h"
#include "runtime/thresholds.h"

static bool (*check_interrupt)(void);

static _Thread_local struct {
    ptrdiff_t vectors_until_poll;
    int64_t last_check_time;
    atomic_bool is_interrupted, *followed_flag;
} thread;

void set_interrupt_check(bool (*check)(void)) { check_interrupt = check; }
atomic_bool *get_interrupt_flag(void) { return &thread.is_interrupted; }
void follow_interrupt_flag(atomic_bool *flag) { thread.followed_flag = flag; }

bool test_and_clear_interrupt(void) {
    return thread.is_interrupted && atomic_exchange(&thread.is_interrupted, false);
}

bool poll_interrupt(ptrdiff_t vector_count) {
    if ((thread.vectors_until_poll -= vector_count) > 0)
        return false;
    if (!thread.followed_flag && !thread.is_interrupted &&
        get_nanoseconds() - thread.last_check_time > INTERRUPT_POLL_NANOSECONDS) {
        thread.is_interrupted = check_interrupt();
        thread.last_check_time = get_nanoseconds();
    }
    bool is_interrupted = thread.followed_flag ? *thread.followed_flag : thread.is_interrupted;
    thread.vectors_until_poll = is_interrupted ? 0 : INTERRUPT_POLL_VECTORS;
    return is_interrupted;
}
