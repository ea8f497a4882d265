/* exp, expm1, log, log1p, tanh, erf, sigmoid and rsqrt for float64. scripts/fit_polynomials.py prints the tables. */
#pragma once

#include "arithmetic.h"

static const f64 EXPM1_rf64[] = {
    0.5, 0.16666666666666677, 0.041666666666666685, 0.008333333333321787, 0.0013888888888892571,
    0.0001984126988536476, 2.4801587282577084e-05, 2.755724513799358e-06, 2.755732575651897e-07,
    2.510868851962205e-08, 2.08952122134638e-09,
};
static const f64 ATANH_rf64[] = {
    0.6666666666667271, 0.39999999996160596, 0.28571429395436637, 0.22222138492006444, 0.1818635639233376,
    0.15250183103154274, 0.1536822785786355,
};
static const f64 ERF_rf64[] = {
    0.12837916709551256, -0.37612638903183343, 0.1128379167093689, -0.026866170641937154, 0.005223977596443861,
    -0.0008548325465286378, 0.00012055279728492376, -1.4924447353766557e-05, 1.6443880605665458e-06,
    -1.618158115136351e-07, 1.3604791905432171e-08, -7.582833258978439e-10,
};
static const f64 LOG_ERFC_rf64[] = {
    -1.8496055099332482, -2.638967514234783, -0.8431072563591636, -0.041561098028997545, 0.0100338252130136,
    -0.0019779013966415124, 0.00023731707299269787, 2.629476783512436e-05, -2.719625586798954e-05,
    9.667934087716082e-06, -2.1287325313230444e-06, 2.0260889702796107e-07, 5.912163689359051e-08,
    -3.379536816672417e-08, 8.621945159812679e-09, -1.3365867600355916e-09, 1.2108843925950052e-10,
    -4.944873401319001e-12,
};

#define T(name) name##_rf64
#define Lane f64
#define Vector rf64
#define Mask ri64
#define Bits ru64
#define FRACTION_BITS 52
#define BIAS 1023
#define LN2_HIGH 0x1.62e42fefap-1
#define LN2_LOW 0x1.cf79abc9e3b3ap-40
#define EXP_LIMIT 1000
#define ERF_LIMIT 6
#include "elementary.h"

/* log(1 + f) = 2 atanh(s), where s = f / (2 + f). As 2 s = f - s f, the rounding of s reaches only a small term. */
RW_INLINE rf64 log1p_reduced_rf64(rf64 f) {
    const rf64 s = f / (2 + f), square = s * s;
    return fma_rf64(s, fma_rf64(square, RW_POLYNOMIAL(horner_rf64, square, ATANH_rf64), -f), f);
}

#if RW_AVX512
static const f64 EXP_16_rf64[] = {
    1.0000000000000022, 0.5000000000000008, 0.16666666662856378, 0.041666666658574325, 0.008333496109472408,
    0.0013889142374238907,
};
static const vf64 POWERS_16_rf64 = {
    {1.0, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916, 1.189207115002721, 1.241857812073484,
     1.2968395546510096, 1.3542555469368927},
    {1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543, 1.681792830507429,
     1.7562521603732995, 1.8340080864093424, 1.9152065613971474},
};

/* exp(x) = 2^floor(n) * 2^(j / 16) * exp(r), with the middle factor from a table in two registers. */
RW_INLINE rf64 exp_rf64(rf64 x) {
    const Reduced_rf64 parts = reduce_rf64(clamp_rf64(x, -1000, 1000), 16, 0);
    const rf64 power = permute2_rf64(POWERS_16_rf64.low, POWERS_16_rf64.high, (ri64)parts.code);
    return scale_rf64(fma_rf64(power * parts.r, RW_POLYNOMIAL(horner_rf64, parts.r, EXP_16_rf64), power), parts.n);
}
#else
RW_INLINE rf64 exp_rf64(rf64 x) { return exp_by_polynomial_rf64(x); }
#endif

RW_LIFT_1(exp, f64)
RW_LIFT_1(expm1, f64)
RW_LIFT_1(log, f64)
RW_LIFT_1(log1p, f64)
RW_LIFT_1(tanh, f64)
RW_LIFT_1(erf, f64)
RW_LIFT_1(sigmoid, f64)
RW_LIFT_1(rsqrt, f64)
