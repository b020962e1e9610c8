/* A float for NVRTC that keeps subnormals. CuPy always compiles with -ftz=true, which would turn a
 * tiny weight or factor into zero, but the option does not reach instructions that are spelled out.
 */
#pragma once

// clang-format off
struct vec {
    float value;
    vec() = default;
    __forceinline__ vec(float value) : value(value) {}
    __forceinline__ explicit operator float() const { return value; }
};

#define ARITHMETIC(symbol, instruction) \
    INLINE vec operator symbol(vec a, vec b) { \
        asm(instruction " %0, %1, %2;" : "=f"(a.value) : "f"(a.value), "f"(b.value)); \
        return a; \
    } \
    INLINE void operator symbol##=(vec &a, vec b) { a = a symbol b; }

#define COMPARISON(symbol, test) \
    INLINE bool operator symbol(vec a, vec b) { \
        int holds; \
        asm("{ .reg .pred p; setp." test ".f32 p, %1, %2; selp.s32 %0, 1, 0, p; }" \
            : "=r"(holds) : "f"(a.value), "f"(b.value)); \
        return holds; \
    }

ARITHMETIC(+, "add.rn.f32")
ARITHMETIC(-, "sub.rn.f32")
ARITHMETIC(*, "mul.rn.f32")
ARITHMETIC(/, "div.rn.f32")
COMPARISON(<, "lt")
COMPARISON(<=, "le")
COMPARISON(>, "gt")
COMPARISON(==, "eq")
COMPARISON(!=, "neu")

INLINE vec operator-(vec v) {
    asm("neg.f32 %0, %0;" : "+f"(v.value));
    return v;
}

INLINE vec fabsf(vec v) {
    asm("abs.f32 %0, %0;" : "+f"(v.value));
    return v;
}

INLINE vec copysignf(vec v, vec sign) {
    asm("copysign.f32 %0, %1, %0;" : "+f"(v.value) : "f"(sign.value));
    return v;
}

INLINE vec fmaf(vec a, vec b, vec c) {
    asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c.value) : "f"(a.value), "f"(b.value));
    return c;
}
