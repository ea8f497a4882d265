/* The vector math for float32. scripts/fit_polynomials.py prints the tables. */
#pragma once

#include "arithmetic.h"
#include "lanewise.h"

static const f32 EXPM1_f32[] = {0.49999997f, 0.16666546f, 0.041667435f, 0.008366259f, 0.001387065f};
static const f32 LOG1P_f32[] = {
    -0.5000006f, 0.33333546f, -0.24993488f, 0.1997721f, -0.16822395f, 0.14982288f, -0.120665565f, 0.05414172f,
};
static const f32 ERF_f32[] = {0.12837912f, -0.37612325f, 0.11280175f, -0.026711227f, 0.004917483f, -0.0005631212f};
static const f32 LOG_ERFC_f32[] = {
    -1.8496056f, -2.6389627f, -0.8431724f, -0.041262146f, 0.0094523635f, -0.0014805816f, 8.9887704e-05f,
};
static const f32 EXP_16_f32[] = {0.5000162f, 0.16667f};
static const f32 POWERS_16_f32[] = {
    1.0f, 1.0442737f, 1.0905077f, 1.1387886f, 1.1892071f, 1.2418578f, 1.2968396f, 1.3542556f, 1.4142135f, 1.4768262f,
    1.5422108f, 1.6104903f, 1.6817929f, 1.7562522f, 1.8340081f, 1.9152066f,
};
static const f32 POWERS_16_LOW_f32[] = {
    0.0f, 4.83347e-08f, -1.307754e-08f, 5.3862223e-08f, 3.7976353e-08f, 4.496838e-08f, -4.0189995e-08f, -1.0123349e-08f,
    2.4203235e-08f, -4.500899e-08f, 8.070905e-09f, 9.836217e-09f, -2.4755327e-08f, -9.23577e-09f, -1.1239278e-08f,
    9.845328e-09f,
};
static const f32 RECIPROCALS_f32[] = {
    1.25f, 1.1875f, 1.125f, 1.0625f, 1.0f, 0.9375f, 0.90625f, 0.875f, 0.84375f, 0.8125f, 0.78125f, 0.75f, 0.71875f,
    0.6875f, 0.65625f, 1.3125f,
};
static const f32 LOGS_HIGH_f32[] = {
    -0.22314453f, -0.17184448f, -0.11778259f, -0.06062317f, 0.0f, 0.06454468f, 0.09843445f, 0.13352966f, 0.16990662f,
    0.2076416f, 0.24685669f, 0.2876892f, 0.33024597f, 0.37469482f, 0.42121887f, -0.27192688f,
};
static const f32 LOGS_LOW_f32[] = {
    9.799357e-07f, -5.7745046e-06f, -4.4288294e-07f, -1.4528712e-06f, 0.0f, -6.156597e-06f, 5.6245713e-06f,
    1.7295386e-06f, -7.5794155e-06f, -2.2367842e-06f, 3.3884785e-06f, -7.1365325e-06f, -4.284809e-06f, -1.3747773e-06f,
    -5.406994e-06f, -6.8356007e-06f,
};
static const f32 LOG1P_16_f32[] = {0.33333316f, -0.24999997f, 0.20032845f, -0.16680731f};
static const f32 SIN_f32[] = {-0.16666651f, 0.008331911f, -0.00019481334f};
static const f32 COS_f32[] = {-0.5f, 0.041666638f, -0.0013886947f, 2.4391504e-05f};
static const f32 ATAN_f32[] = {
    -0.33333302f, 0.19998628f, -0.1426512f, 0.1095686f, -0.08417194f, 0.058192804f, -0.03141116f, 0.011038953f,
    -0.0018211651f,
};
#if RW_SSE2
/* Without FMA the parts are short, so that their products with a quadrant's number are exact. */
static const f32 HALF_PI_f32[] = {1.5703125f, 0.0004837513f, 7.5495336e-08f, 2.563283e-12f, 6.123234e-17f};
#define ANGLE_LIMIT 0x1p13
#else
static const f32 HALF_PI_f32[] = {1.5707964f, -4.371139e-08f, -1.7151245e-15f};
#define ANGLE_LIMIT 0x1p20
#endif

#define T(name) name##_f32
#define LIBM(name) name##f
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
#include "each_float.h"

RW_INLINE Product_f32 log1p_excess_f32(vf32 f) { return (Product_f32){f * f, polynomial_f32(f, RW_TERMS(LOG1P_f32))}; }

/* Where one instruction looks up a table of fractional powers of two, that leaves a much shorter polynomial. */
#if RW_AVX512
static const f32 EXP_32_f32[] = {1.0000147f, 0.50000495f};
static const f32 POWERS_32_f32[] = {
    1.0f, 1.0218972f, 1.0442737f, 1.0671405f, 1.0905077f, 1.1143868f, 1.1387886f, 1.1637249f, 1.1892071f, 1.2152474f,
    1.2418578f, 1.269051f, 1.2968396f, 1.3252367f, 1.3542556f, 1.38391f, 1.4142135f, 1.4451808f, 1.4768262f, 1.5091645f,
    1.5422108f, 1.5759809f, 1.6104903f, 1.6457555f, 1.6817929f, 1.7186193f, 1.7562522f, 1.7947091f, 1.8340081f,
    1.8741677f, 1.9152066f, 1.9571441f,
};

RW_INLINE Factors_f32 factor_exp_f32(vf32 x, enum rw_base base) {
    const Reduced_f32 parts = reduce_f32(x, base, 32, 0);
    const vf32 power = (vf32)permute2_32(load_i32(POWERS_32_f32), load_i32(POWERS_32_f32 + 16), (vi32)parts.code);
    return (Factors_f32){power, parts.r * polynomial_f32(parts.r, RW_TERMS(EXP_32_f32)), parts.n};
}
#elif RW_AVX2
static const f32 EXP_8_f32[] = {0.5000648f, 0.16668181f};
static const vf32 POWERS_8_f32 = {
    1.0f, 1.0905077f, 1.1892071f, 1.2968396f, 1.4142135f, 1.5422108f, 1.6817929f, 1.8340081f,
};

RW_INLINE Factors_f32 factor_exp_f32(vf32 x, enum rw_base base) {
    const Reduced_f32 parts = reduce_f32(x, base, 8, 0);
    /* The shift that brings floor(n) to the exponent brings j along below it, so the table has j taken off. */
    const vi32 table = (vi32)POWERS_8_f32 - (iota_i32(0) << 20);
    const vf32 power = (vf32)((vu32)permute_32(table, (vi32)parts.code) + (parts.code << 20));
    return (Factors_f32){power, past_linear_f32(parts.r, RW_TERMS(EXP_8_f32)), parts.n};
}
#else
RW_INLINE Factors_f32 factor_exp_f32(vf32 x, enum rw_base base) { return factor_by_polynomial_f32(x, base, 0); }
#endif
