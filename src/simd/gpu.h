/* The vector interface for CUDA, where each thread is one lane. It is compiled as C++. */
#pragma once

#include "simd/precision.h"

#if defined(__CUDACC_RTC__) && PRECISION == 32
#include "simd/gpu_float.h"
#else
typedef real vec;
#endif

/* An integer mask would occupy a register, where this compiles to a predicate. */
struct mask {
    bool value;
    __forceinline__ explicit operator bool() const { return value; }
};

INLINE mask to_mask(bool condition) { return mask{condition}; }
INLINE mask operator~(mask m) { return mask{!m.value}; }
INLINE mask operator&(mask a, mask b) { return mask{(bool)(a.value & b.value)}; }
INLINE mask operator|(mask a, mask b) { return mask{(bool)(a.value | b.value)}; }
INLINE void operator&=(mask &a, mask b) { a = a & b; }
INLINE void operator|=(mask &a, mask b) { a = a | b; }

#include "simd/scalar.h"

typedef real_bits bits;

INLINE vec mul_add(vec a, vec b, vec c) { return LIBM(fma)(a, b, c); }

INLINE bits to_bits(vec v) {
    bits b;
    memcpy(&b, &v, sizeof b);
    return b;
}

INLINE vec from_bits(bits b) {
    vec v;
    memcpy(&v, &b, sizeof v);
    return v;
}

#include "simd/exponent_bits.h"

#define HAS_RANGE_FLAGS false
INLINE bool test_and_clear_range_flags(void) { return true; }

/* The special function units. exp2 and log2 are within 2 ulp, or for log2 near 1 within 2^-22. The
 * reciprocal is within 1 ulp in float32, and has 20 bits in float64. All flush subnormals. */
#if defined(__CUDACC_RTC__) && PRECISION == 32
#define DEFINE_HARDWARE_FUNCTION(name, instruction)  \
    INLINE vec name(vec v) {                         \
        asm(instruction " %0, %0;" : "+f"(v.value)); \
        return v;                                    \
    }

DEFINE_HARDWARE_FUNCTION(approximate_exp2, "ex2.approx.ftz.f32")
DEFINE_HARDWARE_FUNCTION(approximate_log2, "lg2.approx.ftz.f32")
DEFINE_HARDWARE_FUNCTION(approximate_reciprocal, "rcp.approx.ftz.f32")
#elif defined(__CUDACC_RTC__)
INLINE vec approximate_reciprocal(vec v) {
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(v));
    return v;
}
#endif

/* IEEE division is a subroutine of some 20 instructions. */
#define HAS_RECIPROCAL
INLINE vec divide_by_normal(vec a, vec b) {
    vec reciprocal = approximate_reciprocal(b);
    if (PRECISION == 64) { /* a third-order Newton step, unless b is zero or infinite */
        vec residual = mul_add(-b, reciprocal, splat(1));
        vec refined = mul_add(reciprocal, mul_add(residual, residual, residual), reciprocal);
        reciprocal = residual == residual ? refined : reciprocal;
    }
    return a * reciprocal;
}
