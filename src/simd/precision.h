/* The floating-point type that the build's -DPRECISION selects: 32, 64 or 0 for long double. */
#pragma once

#include "simd/compiler.h"

#if PRECISION == 32
typedef float real;
typedef uint32_t real_bits;
#define REAL_LIMIT(name) FLT_##name
#define LIBM(name) name##f
#elif PRECISION == 64
typedef double real;
typedef uint64_t real_bits;
#define REAL_LIMIT(name) DBL_##name
#define LIBM(name) name
#else
typedef long double real;
#define REAL_LIMIT(name) LDBL_##name
#define LIBM(name) name##l
#endif

#define REAL_MIN REAL_LIMIT(MIN)
#define REAL_MAX REAL_LIMIT(MAX)
#define REAL_EPSILON REAL_LIMIT(EPSILON)
#define FRACTION_BITS (REAL_LIMIT(MANT_DIG) - 1)
#define EXPONENT_BIAS (REAL_LIMIT(MAX_EXP) - 1)

#define INF ((real)INFINITY)
#define NOT_A_NUMBER ((real)NAN)
#define LN2 ((real)0.693147180559945309417232121458176568L)
#define LOG2_E ((real)1.442695040888963407359924681001892137L)
#define SQRT2 ((real)1.414213562373095048801688724209698079L)
#define PI ((real)3.141592653589793238462643383279502884L)

/* Adding this leaves no fraction bits, so it rounds any |x| < ROUNDING_CONSTANT / 3 to an integer.
 */
#define ROUNDING_CONSTANT ((real)1.5 / REAL_EPSILON)
