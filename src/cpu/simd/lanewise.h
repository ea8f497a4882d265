/* The rarer ops, which run one lane at a time: the platform's math library, and integer division and its kin. */
#pragma once

#include "memory.h"

/* Declared here because math.h takes longer to parse than a kernel does. */
#define RW_LIBM_1(name) float name##f(float); double name(double);
#define RW_LIBM_2(name) float name##f(float, float); double name(double, double);
RW_LIBM_1(sin) RW_LIBM_1(cos) RW_LIBM_1(tan) RW_LIBM_1(erfc)
RW_LIBM_1(sinh) RW_LIBM_1(cosh) RW_LIBM_1(asinh) RW_LIBM_1(acosh) RW_LIBM_1(atanh)
RW_LIBM_2(hypot) RW_LIBM_2(fmod) RW_LIBM_2(nextafter) RW_LIBM_2(pow)

#define RW_LANEWISE(t)                                                  \
    RW_INLINE v##t lanewise1_##t(t (*function)(t), v##t a) {            \
        t x[RW_LANES];                                                  \
        store_##t(x, a);                                                \
        for (int i = 0; i < RW_LANES; i++) x[i] = function(x[i]);       \
        return load_##t(x);                                             \
    }                                                                   \
    RW_INLINE v##t lanewise2_##t(t (*function)(t, t), v##t a, v##t b) { \
        t x[RW_LANES], y[RW_LANES];                                     \
        store_##t(x, a);                                                \
        store_##t(y, b);                                                \
        for (int i = 0; i < RW_LANES; i++) x[i] = function(x[i], y[i]); \
        return load_##t(x);                                             \
    }
RW_LANEWISE(f32)
RW_LANEWISE(f64)
RW_LANEWISE(i32)
RW_LANEWISE(u32)
RW_LANEWISE(i64)
RW_LANEWISE(u64)

#define RW_BY_LANE(name, t) \
    RW_INLINE v##t name##_##t(v##t a, v##t b) { return lanewise2_##t(scalar_##name##_##t, a, b); }

/* U is t's unsigned twin. Dividing by -1 is set apart because MIN / -1 traps. */
#define RW_INTEGER_DIVISION(t, U)                                                             \
    static inline int is_negative_##t(t a) { return a <= 0 && a != 0; }                       \
    static inline t scalar_floor_divide_##t(t a, t b) {                                       \
        if (b == 0) return 0;                                                                 \
        if (is_negative_##t(b) && b == (t)-1) return (t)(0 - (U)a);                           \
        return a / b - (a % b != 0 && is_negative_##t(a ^ b));                                \
    }                                                                                         \
    static inline t scalar_gcd_##t(t a, t b) {                                                \
        U x = is_negative_##t(a) ? 0 - (U)a : (U)a, y = is_negative_##t(b) ? 0 - (U)b : (U)b; \
        while (y != 0) {                                                                      \
            const U rest = x % y;                                                             \
            x = y;                                                                            \
            y = rest;                                                                         \
        }                                                                                     \
        return (t)x;                                                                          \
    }                                                                                         \
    static inline t scalar_integer_power_##t(t base, t exponent) {                            \
        if (is_negative_##t(exponent) && base != 1 && base != (t)-1) return 0;                \
        U power = 1;                                                                          \
        for (U square = (U)base, rest = (U)exponent; rest != 0; rest >>= 1, square *= square) \
            if (rest & 1) power *= square;                                                    \
        return (t)power;                                                                      \
    }                                                                                         \
    RW_BY_LANE(gcd, t) RW_BY_LANE(integer_power, t)
RW_INTEGER_DIVISION(i32, u32)
RW_INTEGER_DIVISION(u32, u32)
RW_INTEGER_DIVISION(i64, u64)
RW_INTEGER_DIVISION(u64, u64)
