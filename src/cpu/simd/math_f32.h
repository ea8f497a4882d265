/* exp, expm1, log, log1p, tanh, erf, sigmoid and rsqrt for float32. scripts/fit_polynomials.py prints the tables. */
#pragma once

#include "arithmetic.h"

static const f32 EXPM1_f32[] = {0.49999997f, 0.16666546f, 0.041667435f, 0.008366259f, 0.001387065f};
static const f32 LOG1P_f32[] = {
    -0.5000006f, 0.33333546f, -0.24993488f, 0.1997721f, -0.16822395f, 0.14982288f, -0.120665565f, 0.05414172f,
};
static const f32 ERF_f32[] = {0.12837912f, -0.37612325f, 0.11280175f, -0.026711227f, 0.004917483f, -0.0005631212f};
static const f32 LOG_ERFC_f32[] = {
    -1.8496056f, -2.6389627f, -0.8431724f, -0.041262146f, 0.0094523635f, -0.0014805816f, 8.9887704e-05f,
};

#define T(name) name##_f32
#define Lane f32
#define Vector vf32
#define Mask vi32
#define Bits vu32
#define FRACTION_BITS 23
#define BIAS 127
#define LN2_HIGH 0x1.62ep-1
#define LN2_LOW 0x1.0bfbe8p-15
#define EXP_NORMAL 84
#define EXP_LIMIT 104
#define ERF_LIMIT 4
#include "elementary.h"

RW_INLINE vf32 log1p_reduced_f32(vf32 f) { return past_linear_f32(f, RW_TERMS(LOG1P_f32)); }

/* Where one instruction looks up a register, a table of 2^(j / RW_LANES) leaves a much shorter polynomial. */
#if RW_AVX512
static const f32 EXP_16_f32[] = {0.5000162f, 0.16667f};
static const vf32 POWERS_16_f32 = {
    1.0f, 1.0442737f, 1.0905077f, 1.1387886f, 1.1892071f, 1.2418578f, 1.2968396f, 1.3542556f, 1.4142135f, 1.4768262f,
    1.5422108f, 1.6104903f, 1.6817929f, 1.7562522f, 1.8340081f, 1.9152066f,
};

RW_INLINE Factors_f32 factor_exp_f32(vf32 x) {
    const Reduced_f32 parts = reduce_f32(x, 16, 0);
    const vf32 power = (vf32)permute_32((vi32)POWERS_16_f32, (vi32)parts.code);
    return (Factors_f32){power, past_linear_f32(parts.r, RW_TERMS(EXP_16_f32)), parts.n};
}
#elif RW_AVX2
static const f32 EXP_8_f32[] = {0.5000648f, 0.16668181f};
static const vf32 POWERS_8_f32 = {
    1.0f, 1.0905077f, 1.1892071f, 1.2968396f, 1.4142135f, 1.5422108f, 1.6817929f, 1.8340081f,
};

RW_INLINE Factors_f32 factor_exp_f32(vf32 x) {
    const Reduced_f32 parts = reduce_f32(x, 8, 0);
    /* The shift that brings floor(n) to the exponent brings j along below it, so the table has j taken off. */
    const vi32 table = (vi32)POWERS_8_f32 - (iota_i32(0) << 20);
    const vf32 power = (vf32)((vu32)permute_32(table, (vi32)parts.code) + (parts.code << 20));
    return (Factors_f32){power, past_linear_f32(parts.r, RW_TERMS(EXP_8_f32)), parts.n};
}
#else
RW_INLINE Factors_f32 factor_exp_f32(vf32 x) { return factor_by_polynomial_f32(x, 0); }
#endif
