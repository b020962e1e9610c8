/* The standard headers and compiler hints that the arithmetic needs, for GCC, Clang and NVRTC. */
#pragma once

#ifndef __CUDACC_RTC__
#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Of a streaming store. NumPy guarantees no higher alignment. */
enum { STREAM_ALIGNMENT = 16 };

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline, unused))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")
/* Hides the value of `pointer` from the optimiser. */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))
#define PREFETCH(address, offset) \
    __builtin_prefetch((const void *)((uintptr_t)(address) + (uintptr_t)(offset)))
#else
/* NVRTC has the C library's functions, but none of its headers. */
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;

/* IEEE 754 binary32 and binary64. CuPy's own headers define some of these. */
#undef FLT_MIN
#undef FLT_MAX
#undef FLT_EPSILON
#undef DBL_MIN
#undef DBL_MAX
#undef DBL_EPSILON
#define FLT_MIN 0x1p-126f
#define FLT_MAX 0x1.fffffep127f
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define FLT_MAX_EXP 128
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#define DBL_MAX_EXP 1024
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#ifndef NULL
#define NULL nullptr
#endif

#pragma nv_diag_suppress declared_but_not_referenced
#define INLINE static __forceinline__
#define NOINLINE static __noinline__
#define UNLIKELY(condition) (condition)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#endif
