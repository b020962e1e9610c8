#include "runtime/pool.h"

#include "runtime/float_env.h"
#include "runtime/interrupt.h"
#include "runtime/system.h"
#include "runtime/thresholds.h"

static atomic_int thread_limit = 1;

/* A caller opens a parallel region by setting free_worker_slots. A worker that takes a slot may
 * read the region until it increments finished_count, and the caller waits only for those workers.
 */
static struct pool {
    atomic_bool is_busy;
    atomic_int free_worker_slots, finished_count, sleeping_count;
    condition_variable region_opened;
    int started_count;

    task_function *run;
    void *context;
    atomic_bool *interrupt_flag;
    int worker_count;
    int64_t last_region_time;
    ptrdiff_t recent_vector_count; /* the work since the workers last had time to go to sleep */
    /* Each worker starts on its own range, which may still be in its cache from the last region. */
    struct task_range {
        _Alignas(CACHE_LINE_BYTES) atomic_ptrdiff_t next;
        ptrdiff_t end;
    } task_ranges[MAX_THREADS];
} pool = {.region_opened = CONDITION_VARIABLE_INITIALIZER};

int npy_logspace_get_num_threads(void) { return thread_limit; }

void npy_logspace_set_num_threads(int count) {
    thread_limit = count < 1 ? 1 : count > MAX_THREADS ? MAX_THREADS : count;
}

static void run_tasks(int worker_index) {
    for (int i = 0; i < pool.worker_count; i++) {
        struct task_range *range = &pool.task_ranges[(worker_index + i) % pool.worker_count];
        for (ptrdiff_t task; range->next < range->end && (task = range->next++) < range->end;)
            pool.run(pool.context, task, worker_index);
    }
}

static void sleep_until_region_opens(void) {
    lock_condition(&pool.region_opened);
    pool.sleeping_count++;
    if (pool.free_worker_slots == 0)
        wait_on_condition(&pool.region_opened);
    pool.sleeping_count--;
    unlock_condition(&pool.region_opened);
}

/* Returns a worker index. It yields while it spins, so that a busy machine loses nothing. */
static int take_worker_slot(void) {
    for (int64_t deadline = get_nanoseconds() + SPIN_NANOSECONDS;;) {
        int slot = pool.free_worker_slots;
        if (slot > 0 && atomic_compare_exchange_weak(&pool.free_worker_slots, &slot, slot - 1))
            return slot;
        if (get_nanoseconds() < deadline) {
            yield_processor();
        } else {
            sleep_until_region_opens();
            deadline = get_nanoseconds() + SPIN_NANOSECONDS;
        }
    }
}

static void run_worker(void) {
    enter_default_float_env();
    while (true) {
        int worker_index = take_worker_slot();
        follow_interrupt_flag(pool.interrupt_flag);
        run_tasks(worker_index);
        pool.finished_count++;
    }
}

/* A forked child has no workers, and perhaps a lock that one of them held. */
static void reset_pool(void) {
    pool = (struct pool){.region_opened = CONDITION_VARIABLE_INITIALIZER};
}

void init_pool(void) { call_in_forked_child(reset_pool); }

static void wake_workers(int count) {
    while (pool.started_count < count && start_thread(run_worker))
        pool.started_count++;
    if (pool.sleeping_count > 0) {
        /* A worker that holds the lock is not waiting yet, and would miss the signal. */
        lock_condition(&pool.region_opened);
        unlock_condition(&pool.region_opened);
        for (int i = 0; i < count; i++)
            signal_condition(&pool.region_opened);
    }
}

void run_in_parallel(task_function *run, void *context, parallel_config config) {
    if (config.worker_count < 2 || atomic_exchange(&pool.is_busy, true)) {
        for (ptrdiff_t task = 0; task < config.task_count; task++)
            run(context, task, 0);
        return;
    }
    pool.run = run, pool.context = context, pool.worker_count = config.worker_count;
    pool.interrupt_flag = get_interrupt_flag();
    for (int i = 0; i < config.worker_count; i++) {
        atomic_store_explicit(&pool.task_ranges[i].next,
                              config.task_count * i / config.worker_count, memory_order_relaxed);
        pool.task_ranges[i].end = config.task_count * (i + 1) / config.worker_count;
    }
    int slot_count = config.worker_count - 1;
    pool.finished_count = 0;
    pool.free_worker_slots = slot_count;
    /* A sleeping worker is too late for a short region, but in a tight loop it helps the next. */
    pool.recent_vector_count *= get_nanoseconds() - pool.last_region_time < SPIN_NANOSECONDS;
    pool.recent_vector_count += config.vector_count;
    if (pool.recent_vector_count >= MIN_VECTORS_TO_WAKE)
        wake_workers(slot_count);
    run_tasks(0);
    int taken_count = slot_count - atomic_exchange(&pool.free_worker_slots, 0);
    while (pool.finished_count < taken_count) {
        poll_interrupt(MIN_TASK_VECTORS); /* about the time of one yield */
        yield_processor();
    }
    pool.last_region_time = get_nanoseconds();
    pool.is_busy = false;
}

parallel_config choose_parallel_config(ptrdiff_t task_count, ptrdiff_t vector_count) {
    ptrdiff_t count = vector_count < GRAIN_SIZE ? 1 : 2 + vector_count / VECTORS_PER_WORKER;
    int limit = thread_limit;
    count = count < task_count ? count : task_count;
    return (parallel_config){task_count, vector_count, count < limit ? (int)count : limit};
}
