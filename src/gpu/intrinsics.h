/* The instructions that CUDA C++ has no header-free name for. The tests' emulation defines the same
 * functions for the host. */
#pragma once

#ifdef __CUDACC_RTC__
#define ENTRY_POINT(min_blocks) \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, min_blocks)
#define KERNEL_ARGUMENT const __grid_constant__

enum { WARP_SIZE_LOG2 = 5, WARP_SIZE = 1 << WARP_SIZE_LOG2 };

INLINE char *get_shared_memory() {
    extern __shared__ __align__(16) char shared_memory[];
    return shared_memory;
}

/* Starts a copy of 4, 8 or 16 bytes from global to shared memory. Before sm_80 it is synchronous.
 */
template <class T> INLINE void start_copy(T *shared, const T *global) {
#if __CUDA_ARCH__ >= 800
    unsigned address = (unsigned)__cvta_generic_to_shared(shared);
    if constexpr (sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(global),
                     "n"(sizeof(T))
                     : "memory");
#else
    *shared = *global;
#endif
}

INLINE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

INLINE float from_float16(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE unsigned short to_float16(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

/* Called in each iteration of a loop that waits for another block. */
INLINE void yield_while_waiting() {}
#endif
