/* Integer division and float remainders, which no ISA has for vectors. */
#pragma once

#include "convert.h"
#include "lanewise.h"

/* floor(a / b), for whole numbers of under 50 bits; 0 if b is. Half a unit more in `a` keeps the quotient further from a
 * whole number than rounding can move it. So a reciprocal will do, which a loop with one divisor finds only once. */
RW_INLINE ri64 small_quotient(rf64 a, rf64 b) {
    const rf64 rounder = splat_rf64(0x1.8p52), near = (a + copysign_rf64(splat_rf64(0.5), b)) * (1 / b) - 0.5;
    return (ri64)((ru64)(near + rounder) - (ru64)rounder) & (ri64)(b != 0);
}

RW_INLINE vi64 small_quotients(vf64 a, vf64 b) {
    return (vi64){small_quotient(a.low, b.low), small_quotient(a.high, b.high)};
}

RW_INLINE vbool is_large(vf64 x) { return less_f64(splat_f64(0x1p49), absolute_f64(x)); }

/* floor(a / b) for a positive constant, which the compiler turns into a product. `~a` mirrors a negative `a`. */
#define RW_FLOOR_BY_CONSTANT(V, U, a, b) ((V)((U)((a) ^ (V)((a) < 0)) / (U)(b)) ^ (V)((a) < 0))

RW_INLINE int is_positive_constant(vi32 b) { return __builtin_constant_p(b[0]) && b[0] > 0 && all_lanes(b == b[0]); }

#define RW_BY_CONSTANT_32(t) \
    if (is_positive_constant((vi32)b)) return RW_FLOOR_BY_CONSTANT(v##t, vu32, a, b);
#define RW_BY_CONSTANT_64(t) /* No ISA has the high half of such a product. */

#define RW_DIVISION(t, bits)                                                        \
    RW_INLINE v##t floor_divide_##t(v##t a, v##t b) {                               \
        RW_BY_CONSTANT_##bits(t)                                                    \
        const vf64 dividend = cast_##t##_f64(a), divisor = cast_##t##_f64(b);       \
        if (sizeof(t) == 8 && any_lane(is_large(dividend) | is_large(divisor)))     \
            return lanewise2_##t(scalar_floor_divide_##t, a, b);                    \
        return cast_i64_##t(small_quotients(dividend, divisor));                    \
    }                                                                               \
    RW_INLINE v##t remainder_##t(v##t a, v##t b) {                                  \
        const v##t rest = subtract_##t(a, multiply_##t(floor_divide_##t(a, b), b)); \
        return where_##t(equal_##t(b, splat_##t(0)), b, rest);                      \
    }
RW_DIVISION(i32, 32)
RW_DIVISION(u32, 32)
RW_DIVISION(i64, 64)
RW_DIVISION(u64, 64)

#if RW_SSE2
#define RW_HAS_FMA 0
#else
#define RW_HAS_FMA 1
#endif

/* While the quotient is a whole number that a float holds, one fused operation leaves the exact remainder, or that less
 * the divisor if the quotient was rounded up. Infinities and zero divisors make it NaN. */
#define RW_FMOD(t, V, S, exact)                                                        \
    RW_INLINE V fmod_or_nan_##t(V a, V b) {                                            \
        const V size = absolute_##t(b), quotient = trunc_##t(absolute_##t(a) / size);  \
        const V rest = fma_##t(-quotient, size, absolute_##t(a));                      \
        const V found = copysign_##t(select_##t((S)(rest < 0), rest + size, rest), a); \
        return select_##t((S)(quotient < exact), found, splat_##t(RW_NAN));            \
    }
RW_FMOD(f32, vf32, vi32, 0x1p23f)
RW_FMOD(rf64, rf64, ri64, 0x1p52)
RW_LIFT_2(fmod_or_nan, f64)

#define RW_FMOD_OR_LIBRARY(t, function)                                                               \
    RW_INLINE v##t fmod_##t(v##t a, v##t b) {                                                         \
        const v##t rest = fmod_or_nan_##t(a, b);                                                      \
        return RW_HAS_FMA && all_lanes(equal_##t(rest, rest)) ? rest : lanewise2_##t(function, a, b); \
    }
RW_FMOD_OR_LIBRARY(f32, fmodf)
RW_FMOD_OR_LIBRARY(f64, fmod)
