/* Follows a kernel's source, and exports the launch that the tests call. A few blocks are resident
 * at once. They start in index order, as on a device, and their threads run in a random order. */
#include <setjmp.h>
#include <ucontext.h>

enum { RESIDENT_BLOCKS = 3, FIBRE_COUNT = RESIDENT_BLOCKS * BLOCK_THREADS, GUARD_BYTES = 256 };

struct fibre {
    jmp_buf context;
    bool is_created, is_running;
};

static fibre fibres[FIBRE_COUNT], *current_fibre;
static char stacks[FIBRE_COUNT][1 << 17];
static jmp_buf scheduler;
static addresses launch_addresses;
static geometry launch_geometry;

/* swapcontext makes a system call, so it is used only to create a fibre. */
static void yield_while_waiting() {
    if (!_setjmp(current_fibre->context))
        _longjmp(scheduler, 1);
}

static void run_fibre() {
    while (true) {
        run_kernel(launch_addresses, launch_geometry);
        current_fibre->is_running = false, progress_count++;
        yield_while_waiting();
    }
}

static void __attribute__((noinline)) resume_fibre(int index) {
    current_fibre = &fibres[index];
    if (_setjmp(scheduler))
        return;
    if (current_fibre->is_created)
        _longjmp(current_fibre->context, 1);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[index], context.uc_stack.ss_size = sizeof stacks[index];
    makecontext(&context, run_fibre, 0);
    current_fibre->is_created = true;
    setcontext(&context);
}

struct resident_block {
    block_state state;
    unsigned index, running_count;
};

/* Resumes each running thread of a block once, in an order that depends on *seed. */
static void run_round(resident_block *blocks, int slot, unsigned *seed) {
    resident_block *block = &blocks[slot];
    unsigned first = rand_r(seed), is_descending = rand_r(seed) % 2;
    for (unsigned i = 0; i < blockDim.x && block->running_count; i++) {
        threadIdx.x = (first + (is_descending ? blockDim.x - i : i)) % blockDim.x;
        int index = slot * BLOCK_THREADS + threadIdx.x;
        if (!fibres[index].is_running)
            continue;
        current_block = &block->state, blockIdx.x = block->index;
        resume_fibre(index);
        block->running_count -= !fibres[index].is_running;
    }
}

/* Returns null, or what went wrong. */
extern "C" const char *launch(unsigned block_count, unsigned thread_count, size_t shared_bytes,
                              const void *address_bytes, size_t address_size,
                              const void *geometry_bytes, size_t geometry_size, unsigned seed) {
    if (address_size != sizeof(addresses) || geometry_size != sizeof(geometry))
        return "the planner's arguments do not have the kernel's layout";
    if (block_count == 0 || thread_count > BLOCK_THREADS || thread_count % WARP_SIZE)
        return "the launch has an invalid size";
    memcpy(&launch_addresses, address_bytes, address_size);
    memcpy(&launch_geometry, geometry_bytes, geometry_size);
    blockDim.x = thread_count;

    alignas(16) static char shared_memory[RESIDENT_BLOCKS][1 << 18];
    resident_block blocks[RESIDENT_BLOCKS] = {};
    unsigned started_count = 0, idle_round_count = 0;
    for (bool is_busy = true; is_busy;) {
        unsigned long previous_progress = progress_count;
        is_busy = started_count < block_count;
        for (int slot = 0; slot < RESIDENT_BLOCKS; slot++) {
            resident_block *block = &blocks[slot];
            if (block->running_count == 0 && started_count < block_count) {
                memset(shared_memory[slot], 0xff, shared_bytes + GUARD_BYTES); /* NaN */
                *block = {{shared_memory[slot]}, started_count++, thread_count};
                for (unsigned i = 0; i < thread_count; i++)
                    fibres[slot * BLOCK_THREADS + i].is_running = true;
            }
            if (block->running_count == 0)
                continue;
            is_busy = true;
            for (int count = rand_r(&seed) % 8; count >= 0; count--)
                run_round(blocks, slot, &seed);
            for (int i = 0; block->running_count == 0 && i < GUARD_BYTES; i++)
                if (shared_memory[slot][shared_bytes + i] != (char)0xff)
                    return "a block wrote past its shared memory";
        }
        idle_round_count = progress_count == previous_progress ? idle_round_count + 1 : 0;
        if (idle_round_count > 100) {
            memset(fibres, 0, sizeof fibres);
            return "the threads are deadlocked at a barrier, a shuffle or a look-back";
        }
    }
    return NULL;
}
