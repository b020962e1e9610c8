/* Lets a signal stop a long call. The thread that made the call checks for signals a few times a
 * second, and the workers that help it follow its result. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* `check` runs on a calling thread, and returns whether to abort that thread's call. */
void set_interrupt_check(bool (*check)(void));

/* Returns whether to abort, given the vectors of work done since the last poll. It keeps returning
 * true until the calling thread calls test_and_clear_interrupt. */
bool poll_interrupt(ptrdiff_t vector_count);
bool test_and_clear_interrupt(void);

/* A worker polls the flag of the thread whose call it is helping with. */
atomic_bool *get_interrupt_flag(void);
void follow_interrupt_flag(atomic_bool *);
