/* Enough of CUDA to run the kernels' source on the host, as C++. Each thread is a fibre. It yields
 * at barriers and shuffles and while it waits for another block, and shim_launch.h schedules it. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define __forceinline__ inline
#define ENTRY_POINT(min_blocks) static void
#define KERNEL_ARGUMENT const

enum { WARP_SIZE = 1 << WARP_SIZE_LOG2, MAX_WARPS = BLOCK_THREADS / WARP_SIZE };

static struct {
    unsigned x;
} threadIdx, blockIdx, blockDim;

struct barrier {
    unsigned arrival_count, generation;
};

struct block_state {
    char *shared_memory;
    barrier block_barrier, warp_barriers[MAX_WARPS];
    uint64_t shuffled_words[2][BLOCK_THREADS];
    bool votes[2];
};

static block_state *current_block;
static unsigned long progress_count; /* if no fibre increments it, the launch is deadlocked */
static void yield_while_waiting();

static void wait_at_barrier(barrier *b, unsigned thread_count) {
    unsigned generation = b->generation;
    progress_count++;
    if (++b->arrival_count == thread_count)
        b->arrival_count = 0, b->generation++;
    do
        yield_while_waiting();
    while (b->generation == generation);
}

static void __syncthreads() { wait_at_barrier(&current_block->block_barrier, blockDim.x); }

static bool __syncthreads_or(bool vote) {
    unsigned parity = current_block->block_barrier.generation % 2;
    if (current_block->block_barrier.arrival_count == 0)
        current_block->votes[parity] = false;
    current_block->votes[parity] |= vote;
    __syncthreads();
    return current_block->votes[parity];
}

static uint64_t __shfl_sync(unsigned, uint64_t word, int source, int width) {
    barrier *b = &current_block->warp_barriers[threadIdx.x / WARP_SIZE];
    uint64_t *words = current_block->shuffled_words[b->generation % 2];
    words[threadIdx.x] = word;
    wait_at_barrier(b, WARP_SIZE);
    return words[(threadIdx.x & -width) + (source & (width - 1))];
}

static char *get_shared_memory() { return current_block->shared_memory; }
template <class T> static void start_copy(T *shared, const T *global) { *shared = *global; }
static void wait_for_copies() {}

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }
static unsigned __umulhi(unsigned a, unsigned b) { return (uint64_t)a * b >> 32; }
static uint64_t __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }

static float from_float16(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
static unsigned short to_float16(float value) {
    return __builtin_bit_cast(unsigned short, (_Float16)value);
}

/* The special function units, with a pseudo-random error up to the documented one. The error is a
 * function of the argument, and is zero where the hardware is exact. */
static double get_error_fraction(double x) {
    uint64_t hash = __builtin_bit_cast(uint64_t, x) * 0x9e3779b97f4a7c15u;
    return (double)(int64_t)((hash ^ hash >> 32) * 0x9e3779b97f4a7c15u) / 0x1p63;
}

static float round_and_flush(double value) { return fabs(value) < 0x1p-126 ? 0 * value : value; }

/* Moves `exact` so that it is within ulp_count of its value after rounding to float32. */
static float perturb(double exact, double x, double ulp_count) {
    int exponent;
    if (!isfinite(exact) || fabs(frexp(exact, &exponent)) <= 0.5)
        return round_and_flush(exact);
    return round_and_flush(exact + ldexp((ulp_count - 0.5) * get_error_fraction(x), exponent - 24));
}

static float approximate_exp2(float x) { return perturb(exp2((double)x), x, 2); }
static float approximate_log2(float x) { return perturb(log2((double)x), x, 2); }
static float approximate_reciprocal(float x) {
    return perturb(1 / (double)round_and_flush(x), x, 1);
}
static double approximate_reciprocal(double x) { return (1 + 0x1p-20 * get_error_fraction(x)) / x; }
