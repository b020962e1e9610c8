#define _DARWIN_C_SOURCE /* for the BSD types in <sys/sysctl.h> */
#include "runtime/targets.h"

#if LDBL_MANT_DIG > DBL_MANT_DIG
extern const dispatch_table dispatch_table_extended;
#define LONG_DOUBLE_TABLE(name) dispatch_table_extended
#else
#define LONG_DOUBLE_TABLE(name) dispatch_table_##name##_64
#endif

#define ROW_FUNCTIONS(kernel, name) \
    try_single_row_##kernel##_##name##_32, try_single_row_##kernel##_##name##_64

#define DECLARE_TARGET(name)                                                            \
    extern const dispatch_table dispatch_table_##name##_32, dispatch_table_##name##_64; \
    single_row_function ROW_FUNCTIONS(logsumexp, name), ROW_FUNCTIONS(softmax, name),   \
        ROW_FUNCTIONS(log_softmax, name)

#define TARGET(name, is_supported)                                                                \
    {                                                                                             \
        #name, is_supported,                                                                      \
            {&dispatch_table_##name##_32, &dispatch_table_##name##_64, &LONG_DOUBLE_TABLE(name)}, \
            {ROW_FUNCTIONS(logsumexp, name)}, {ROW_FUNCTIONS(softmax, name)}, {                   \
            ROW_FUNCTIONS(log_softmax, name)                                                      \
        }                                                                                         \
    }

static bool is_always_supported(void) { return true; }

#ifdef __x86_64__
#include <cpuid.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

DECLARE_TARGET(avx512);
DECLARE_TARGET(avx2);
DECLARE_TARGET(sse2);

/* __builtin_cpu_supports would need a runtime library that clang-cl does not link. A feature also
 * needs the system to save its registers, which XCR0 tells. */
static bool has_features(unsigned leaf_7_bits, unsigned saved_registers) {
    const unsigned leaf_1_bits = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & leaf_1_bits) != leaf_1_bits)
        return false;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & saved_registers) == saved_registers && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (b & leaf_7_bits) == leaf_7_bits;
}

enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };

static bool has_avx2(void) { return has_features(bit_AVX2, YMM_STATE); }

static bool has_avx512(void) {
    const unsigned leaf_7_bits = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
#ifdef __APPLE__
    /* macOS sets a thread's ZMM bits of XCR0 only at its first AVX-512 instruction. */
    int is_enabled = 0;
    sysctlbyname("hw.optional.avx512f", &is_enabled, &(size_t){sizeof is_enabled}, NULL, 0);
    return is_enabled && has_features(leaf_7_bits, YMM_STATE);
#else
    return has_features(leaf_7_bits, ZMM_STATE);
#endif
}

const target targets[] = {
    TARGET(avx512, has_avx512),
    TARGET(avx2, has_avx2),
    TARGET(sse2, is_always_supported),
    {0},
};
#else
DECLARE_TARGET(neon);

const target targets[] = {
    TARGET(neon, is_always_supported),
    {0},
};
#endif
