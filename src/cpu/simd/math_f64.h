/* exp, expm1, log, log1p, tanh, erf, sigmoid and rsqrt for float64. scripts/fit_polynomials.py prints the tables. */
#pragma once

#include "arithmetic.h"

static const f64 EXPM1_rf64[] = {
    0.5000000000000006, 0.16666666666666646, 0.04166666666657611, 0.008333333333361767, 0.0013888888931458785,
    0.0001984126976722784, 2.4801505518772576e-05, 2.75573717744008e-06, 2.762592679739275e-07, 2.506342331145586e-08,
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
    -1.8496055099332485, -2.6389675142347193, -0.8431072563624833, -0.041561097960783486, 0.010033824490170982,
    -0.00197789685807891, 0.00023729873323716932, 2.6345057627791827e-05, -2.7293159855298223e-05,
    9.802139158984278e-06, -2.264067930115627e-06, 3.0244313687131124e-07, 5.460239381962395e-09,
    -1.3076916066477126e-08, 3.0406524631872068e-09, -3.4318067401522644e-10, 1.63392737687267e-11,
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
#define EXP_NORMAL 704
#define EXP_LIMIT 746
#define ERF_LIMIT 6
#include "elementary.h"

/* log(1 + f) = 2 atanh(s), where s = f / (2 + f). As 2 s = f - s f, the rounding of s reaches only a small term. */
RW_INLINE rf64 log1p_reduced_rf64(rf64 f) {
    const rf64 s = f / (2 + f), square = s * s;
    return fma_rf64(s, fma_rf64(square, polynomial_rf64(square, RW_TERMS(ATANH_rf64)), -f), f);
}

#if RW_AVX512
static const f64 EXP_16_rf64[] = {
    0.5000000000000006, 0.1666666666441458, 0.04166666665971411, 0.008333472024505451, 0.0013889128212798791,
};
static const vf64 POWERS_16_rf64 = {
    {1.0, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916, 1.189207115002721, 1.241857812073484,
     1.2968395546510096, 1.3542555469368927},
    {1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543, 1.681792830507429,
     1.7562521603732995, 1.8340080864093424, 1.9152065613971474},
};

/* A table of 2^(j / 16) in two registers leaves half the polynomial. */
RW_INLINE Factors_rf64 factor_exp_rf64(rf64 x) {
    const Reduced_rf64 parts = reduce_rf64(x, 16, 0);
    const rf64 power = permute2_rf64(POWERS_16_rf64.low, POWERS_16_rf64.high, (ri64)parts.code);
    return (Factors_rf64){power, past_linear_rf64(parts.r, RW_TERMS(EXP_16_rf64)), parts.n};
}
#else
RW_INLINE Factors_rf64 factor_exp_rf64(rf64 x) { return factor_by_polynomial_rf64(x, 0); }
#endif

RW_LIFT_1(exp, f64)
RW_LIFT_1(expm1, f64)
RW_LIFT_1(log, f64)
RW_LIFT_1(log1p, f64)
RW_LIFT_1(tanh, f64)
RW_LIFT_1(erf, f64)
RW_LIFT_1(sigmoid, f64)
RW_LIFT_1(rsqrt, f64)
