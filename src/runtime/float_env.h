/* Gives kernels the default floating-point environment whatever the caller has set, and hides the
 * exception flags that they set. */
#pragma once

#include <fenv.h>

#ifdef __x86_64__
/* fegetenv and fesetenv also move the x87 state, which costs more than a small call does. */
#include <xmmintrin.h>

/* The part of the environment that float32 and float64 kernels use. */
typedef unsigned simd_env;

static inline simd_env enter_default_simd_env(void) {
    simd_env saved = _mm_getcsr();
    if ((saved & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK)
        _mm_setcsr(_MM_MASK_MASK);
    return saved;
}

static inline void restore_simd_env(const simd_env *saved) {
    if (_mm_getcsr() != *saved)
        _mm_setcsr(*saved);
}

typedef struct {
    simd_env sse;
    unsigned short x87_control, x87_status;
} float_env;

/* Round to nearest, at full precision, with no traps. */
static const unsigned short X87_DEFAULT = 0x37f;

static inline unsigned short get_x87_status(void) {
    unsigned short status;
    __asm__ volatile("fnstsw %0" : "=a"(status));
    return status & (FE_ALL_EXCEPT & ~FE_INEXACT);
}

static inline float_env enter_default_float_env(void) {
    float_env saved = {.sse = enter_default_simd_env(), .x87_status = get_x87_status()};
    __asm__ volatile("fnstcw %0" : "=m"(saved.x87_control));
    if (saved.x87_control != X87_DEFAULT)
        __asm__ volatile("fldcw %0" : : "m"(X87_DEFAULT));
    return saved;
}

static inline void restore_float_env(const float_env *saved) {
    int new_x87_flags = get_x87_status() & ~saved->x87_status;
    if (new_x87_flags)
        feclearexcept(new_x87_flags);
    if (saved->x87_control != X87_DEFAULT)
        __asm__ volatile("fldcw %0" : : "m"(saved->x87_control));
    restore_simd_env(&saved->sse);
}
#else
typedef fenv_t float_env;

static inline float_env enter_default_float_env(void) {
    float_env saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void restore_float_env(const float_env *saved) { fesetenv(saved); }

typedef float_env simd_env;
#define enter_default_simd_env enter_default_float_env
#define restore_simd_env restore_float_env
#endif
