/* Integer division, through float64, since no ISA has it for vectors. */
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

#define RW_DIVISION(t)                                                                          \
    RW_INLINE v##t floor_divide_##t(v##t a, v##t b) {                                           \
        const vf64 dividend = cast_##t##_f64(a), divisor = cast_##t##_f64(b);                   \
        if (sizeof(t) == 8 && any_lane(is_large(dividend) | is_large(divisor)))                 \
            return lanewise2_##t(scalar_floor_divide_##t, a, b);                                \
        return cast_i64_##t(small_quotients(dividend, divisor));                                \
    }                                                                                           \
    RW_INLINE v##t remainder_##t(v##t a, v##t b) {                                              \
        const v##t rest = subtract_##t(a, multiply_##t(floor_divide_##t(a, b), b));             \
        return where_##t(equal_##t(b, splat_##t(0)), b, rest);                                  \
    }
RW_DIVISION(i32)
RW_DIVISION(u32)
RW_DIVISION(i64)
RW_DIVISION(u64)
