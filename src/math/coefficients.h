/* Written by tools/coefficients.py. Chebyshev fits, lowest power first. */
#pragma once

#include "simd/precision.h"

// clang-format off
#if PRECISION == 32

/* log(2), as a sum */
static const real LN2_PIECES[] = {
    0x1.62ep-1f,
    0x1.0bfbe8p-15f,
};

/* pi / 2, as a sum */
static const real HALF_PI_PIECES[] = {
    0x1.922p+0f,
    -0x1.2aep-18f,
    -0x1.de973ep-31f,
};

/* 2^(j / 16) */
static const real SIXTEENTHS[] = {
    0x1.p+0f,
    0x1.0b5586p+0f,
    0x1.172b84p+0f,
    0x1.2387a6p+0f,
    0x1.306fep+0f,
    0x1.3dea64p+0f,
    0x1.4bfdaep+0f,
    0x1.5ab07ep+0f,
    0x1.6a09e6p+0f,
    0x1.7a1148p+0f,
    0x1.8ace54p+0f,
    0x1.9c4918p+0f,
    0x1.ae89fap+0f,
    0x1.c199bep+0f,
    0x1.d5818ep+0f,
    0x1.ea4afap+0f,
};

/* e^r = 1 + r + r^2 P(r), |r| <= log(2) / 2; P is within 6.5e-08 */
static const real EXP_POLYNOMIAL[] = {
    0x1.p-1f,
    0x1.5554dcp-3f,
    0x1.555518p-5f,
    0x1.120be2p-7f,
    0x1.6d117cp-10f,
};

/* e^r = 1 + r + r^2 P(r), |r| <= log(2) / 32; P is within 9.8e-06 */
static const real FINE_EXP_POLYNOMIAL[] = {
    0x1.000148p-1f,
    0x1.55565cp-3f,
};

/* 2 atanh(s) = 2 s + s^3 P(s^2), |s| <= 3 - 2 sqrt(2); P is within 1.9e-07 */
static const real LOG_POLYNOMIAL[] = {
    0x1.55555cp-1f,
    0x1.997c22p-2f,
    0x1.2ee8c8p-2f,
};

/* log(1 + x) = x + x^2 P(x), 0 <= x <= 1; P is within 3.0e-08 */
static const real LOG1P_POLYNOMIAL[] = {
    -0x1.fffffep-2f,
    0x1.55540cp-2f,
    -0x1.ffb95cp-3f,
    0x1.969cb2p-3f,
    -0x1.448ee2p-3f,
    0x1.d992bcp-4f,
    -0x1.11708cp-4f,
    0x1.9d455ap-6f,
    -0x1.24b298p-8f,
};

/* sin(r) = r + r^3 P(r^2), |r| <= pi / 4; P is within 2.8e-11 */
static const real SIN_POLYNOMIAL[] = {
    -0x1.555556p-3f,
    0x1.11110ep-7f,
    -0x1.a013a4p-13f,
    0x1.6dbcfcp-19f,
};

/* cos(r) = 1 - r^2 / 2 + r^4 P(r^2), |r| <= pi / 4; P is within 2.0e-09 */
static const real COS_POLYNOMIAL[] = {
    0x1.555554p-5f,
    -0x1.6c12dp-10f,
    0x1.9bd786p-16f,
};

/* atan(t) = t + t^3 P(t^2), |t| <= tan(pi / 8); P is within 1.6e-08 */
static const real ATAN_POLYNOMIAL[] = {
    -0x1.555554p-2f,
    0x1.99972ep-3f,
    -0x1.241fe6p-3f,
    0x1.b8099p-4f,
    -0x1.082f6cp-4f,
};

#elif PRECISION == 64

/* log(2), as a sum */
static const real LN2_PIECES[] = {
    0x1.62e42ffp-1,
    -0x1.718432a1b0e26p-35,
};

/* pi / 2, as a sum */
static const real HALF_PI_PIECES[] = {
    0x1.921fb544p+0,
    0x1.0b4611a6p-34,
    0x1.3198a2e037073p-69,
};

/* 2^(j / 16) */
static const real SIXTEENTHS[] = {
    0x1.p+0,
    0x1.0b5586cf9890fp+0,
    0x1.172b83c7d517bp+0,
    0x1.2387a6e756238p+0,
    0x1.306fe0a31b715p+0,
    0x1.3dea64c123422p+0,
    0x1.4bfdad5362a27p+0,
    0x1.5ab07dd485429p+0,
    0x1.6a09e667f3bcdp+0,
    0x1.7a11473eb0187p+0,
    0x1.8ace5422aa0dbp+0,
    0x1.9c49182a3f09p+0,
    0x1.ae89f995ad3adp+0,
    0x1.c199bdd85529cp+0,
    0x1.d5818dcfba487p+0,
    0x1.ea4afa2a490dap+0,
};

/* e^r = 1 + r + r^2 P(r), |r| <= log(2) / 2; P is within 1.1e-16 */
static const real EXP_POLYNOMIAL[] = {
    0x1.0000000000001p-1,
    0x1.5555555555556p-3,
    0x1.5555555553d37p-5,
    0x1.11111111109a6p-7,
    0x1.6c16c1789d1d7p-10,
    0x1.a01a01a7cebcdp-13,
    0x1.a019b8ca26fcfp-16,
    0x1.71de0d85293b8p-19,
    0x1.2891d4ffbb0f9p-22,
    0x1.af390ba7e6f47p-26,
};

/* e^r = 1 + r + r^2 P(r), |r| <= log(2) / 32; P is within 6.0e-14 */
static const real FINE_EXP_POLYNOMIAL[] = {
    0x1.p-1,
    0x1.55555554dcc9bp-3,
    0x1.55555555190f9p-5,
    0x1.11120b77051e7p-7,
    0x1.6c17bbd1f560ap-10,
};

/* 2 atanh(s) = 2 s + s^3 P(s^2), |s| <= 3 - 2 sqrt(2); P is within 3.1e-16 */
static const real LOG_POLYNOMIAL[] = {
    0x1.5555555555558p-1,
    0x1.9999999995273p-2,
    0x1.2492492dfd86cp-2,
    0x1.c71c62d5e53ep-3,
    0x1.7462b91b8df65p-3,
    0x1.39fdcceb4bb45p-3,
    0x1.2b5f68a50d903p-3,
};

/* sin(r) = r + r^3 P(r^2), |r| <= pi / 4; P is within 2.1e-17 */
static const real SIN_POLYNOMIAL[] = {
    -0x1.5555555555555p-3,
    0x1.1111111110babp-7,
    -0x1.a01a019e820aep-13,
    0x1.71de37946ed6dp-19,
    -0x1.ae6008d114485p-26,
    0x1.5e0a4fc16be59p-33,
};

/* cos(r) = 1 - r^2 / 2 + r^4 P(r^2), |r| <= pi / 4; P is within 1.3e-18 */
static const real COS_POLYNOMIAL[] = {
    0x1.5555555555555p-5,
    -0x1.6c16c16c16963p-10,
    0x1.a01a019f4ddfdp-16,
    -0x1.27e4fa16cc2d1p-22,
    0x1.1eeb67d026ec6p-29,
    -0x1.907cd8ff5ede7p-37,
};

/* atan(t) = t + t^3 P(t^2), |t| <= tan(pi / 8); P is within 3.2e-17 */
static const real ATAN_POLYNOMIAL[] = {
    -0x1.5555555555555p-2,
    0x1.999999999933dp-3,
    -0x1.24924924355d5p-3,
    0x1.c71c7184c32bfp-4,
    -0x1.745d0b153ffadp-4,
    0x1.3b126143b5cbcp-4,
    -0x1.10fa5ee9ab25cp-4,
    0x1.dfe49b2919c4ep-5,
    -0x1.a090d1950d2b4p-5,
    0x1.41495cefb6c73p-5,
    -0x1.39f38ad451ea6p-6,
};

#else

/* log(2), as a sum */
static const real LN2_PIECES[] = {
    0x1.62e42ffp-1L,
    -0x1.718432a1b0e2634p-35L,
};

/* pi / 2, as a sum */
static const real HALF_PI_PIECES[] = {
    0x1.921fb544p+0L,
    0x1.0b4611a6p-34L,
    0x1.3198a2e03707344ap-69L,
};

/* 2^(j / 16) */
static const real SIXTEENTHS[] = {
    0x1.p+0L,
    0x1.0b5586cf9890f62ap+0L,
    0x1.172b83c7d517adcep+0L,
    0x1.2387a6e75623866cp+0L,
    0x1.306fe0a31b7152dep+0L,
    0x1.3dea64c12342235cp+0L,
    0x1.4bfdad5362a271d4p+0L,
    0x1.5ab07dd48542958cp+0L,
    0x1.6a09e667f3bcc908p+0L,
    0x1.7a11473eb0186d7ep+0L,
    0x1.8ace5422aa0db5bap+0L,
    0x1.9c49182a3f0901c8p+0L,
    0x1.ae89f995ad3ad5e8p+0L,
    0x1.c199bdd85529c222p+0L,
    0x1.d5818dcfba48725ep+0L,
    0x1.ea4afa2a490d9858p+0L,
};

/* e^r = 1 + r + r^2 P(r), |r| <= log(2) / 2; P is within 1.7e-20 */
static const real EXP_POLYNOMIAL[] = {
    0x1.fffffffffffffffep-2L,
    0x1.5555555555555556p-3L,
    0x1.5555555555556cdap-5L,
    0x1.1111111111111756p-7L,
    0x1.6c16c16c15a47bbap-10L,
    0x1.a01a01a01969af22p-13L,
    0x1.a01a01a9f72ac87ap-16L,
    0x1.71de3a5aaefb98p-19L,
    0x1.27e4d3f50d87f40cp-22L,
    0x1.ae642c5c1fa32f64p-26L,
    0x1.1f7f6aa421dd7822p-29L,
    0x1.61bff1c64f493b08p-33L,
};

/* e^r = 1 + r + r^2 P(r), |r| <= log(2) / 32; P is within 8.1e-17 */
static const real FINE_EXP_POLYNOMIAL[] = {
    0x1.0000000000000b9cp-1L,
    0x1.5555555555555a7ep-3L,
    0x1.55555554e8d7a97cp-5L,
    0x1.11111110e0d93acep-7L,
    0x1.6c17ede661f5c53ep-10L,
    0x1.a01b0cb76698b07ep-13L,
};

/* 2 atanh(s) = 2 s + s^3 P(s^2), |s| <= 3 - 2 sqrt(2); P is within 1.4e-20 */
static const real LOG_POLYNOMIAL[] = {
    0x1.5555555555555556p-1L,
    0x1.99999999999983dp-2L,
    0x1.2492492492961c7ep-2L,
    0x1.c71c71c64b462d9ep-3L,
    0x1.745d17d40cf592ap-3L,
    0x1.3b137afb813a013cp-3L,
    0x1.111d30dcfa149888p-3L,
    0x1.debd2cc5021dfa3ep-4L,
    0x1.e6bf079f670fdbbcp-4L,
};

/* sin(r) = r + r^3 P(r^2), |r| <= pi / 4; P is within 1.2e-20 */
static const real SIN_POLYNOMIAL[] = {
    -0x1.5555555555555554p-3L,
    0x1.111111111110fffcp-7L,
    -0x1.a01a01a01992f096p-13L,
    0x1.71de3a545f8362c8p-19L,
    -0x1.ae645410e937ad4ap-26L,
    0x1.61217d9252c0379cp-33L,
    -0x1.ab16f5caa198a77ep-41L,
};

/* cos(r) = 1 - r^2 / 2 + r^4 P(r^2), |r| <= pi / 4; P is within 6.5e-22 */
static const real COS_POLYNOMIAL[] = {
    0x1.5555555555555554p-5L,
    -0x1.6c16c16c16c1647ep-10L,
    0x1.a01a01a019d066b8p-16L,
    -0x1.27e4fb77125c50a2p-22L,
    0x1.1eed8deac3dfe5b4p-29L,
    -0x1.9394b8bd50ae1544p-37L,
    0x1.ab779550c8d9b4cep-45L,
};

/* atan(t) = t + t^3 P(t^2), |t| <= tan(pi / 8); P is within 4.3e-20 */
static const real ATAN_POLYNOMIAL[] = {
    -0x1.5555555555555552p-2L,
    0x1.999999999999684ep-3L,
    -0x1.24924924920a33d6p-3L,
    0x1.c71c71c6dd2d7aacp-4L,
    -0x1.745d173542f7a79ap-4L,
    0x1.3b13aea53b18f60ep-4L,
    -0x1.1110ce80547d6996p-4L,
    0x1.e1d8ddf459f4d226p-5L,
    -0x1.aebcad6415c5d00ap-5L,
    0x1.829a09d7f37d8898p-5L,
    -0x1.5030c280136856f4p-5L,
    0x1.f5ba271a2a8e7a3ap-6L,
    -0x1.c7a6bc6dde7f8ea8p-7L,
};

#endif
