/* Arithmetic, bitwise ops, comparisons and selection. Each is defined on one register, then lifted to the pairs. */
#pragma once

#include "shuffle.h"

/* In the macros below, t is the suffix and V the register; S and U are the signed and unsigned integer registers
 * with the same lanes. A mask is an S. */

/* Compilers see through this to the comparison, and make it one blend. With | for ^, GCC 12 takes two steps. */
#define RW_SELECT(t, V, S) \
    RW_INLINE V select_##t(S mask, V a, V b) { return (V)((mask & (S)a) ^ (~mask & (S)b)); }

/* Integers wrap, so they compute in `Wrapping`, an unsigned register. */
#define RW_RING(t, V, Wrapping)                                                   \
    RW_INLINE V add_##t(V a, V b) { return (V)((Wrapping)a + (Wrapping)b); }      \
    RW_INLINE V subtract_##t(V a, V b) { return (V)((Wrapping)a - (Wrapping)b); } \
    RW_INLINE V multiply_##t(V a, V b) { return (V)((Wrapping)a * (Wrapping)b); } \
    RW_INLINE V negative_##t(V a) { return (V)(-(Wrapping)a); }

#define RW_BITWISE(t, V)                                    \
    RW_INLINE V bitwise_and_##t(V a, V b) { return a & b; } \
    RW_INLINE V bitwise_or_##t(V a, V b) { return a | b; }  \
    RW_INLINE V bitwise_xor_##t(V a, V b) { return a ^ b; } \
    RW_INLINE V invert_##t(V a) { return ~a; }

#define RW_FLOAT_OPS(t, V, S)                                                  \
    RW_SELECT(t, V, S)                                                         \
    RW_RING(t, V, V)                                                           \
    RW_INLINE V divide_##t(V a, V b) { return a / b; }                         \
    RW_INLINE S sign_bit_##t(V a) { return (S)a & (S)splat_##t(-0.0f); }       \
    RW_INLINE V absolute_##t(V a) { return (V)((S)a & ~(S)splat_##t(-0.0f)); } \
    RW_INLINE V copysign_##t(V a, V b) { return (V)((S)absolute_##t(a) | sign_bit_##t(b)); }

#define RW_INTEGER_OPS(t, V, S, U, bits) \
    RW_SELECT(t, V, S)                   \
    RW_RING(t, V, U)                     \
    RW_BITWISE(t, V)                     \
    RW_INLINE V left_shift_##t(V a, V count) { return (V)((U)a << ((U)count & (bits - 1))) & (V)((U)count < bits); }

#define RW_SIGNED_OPS(t, S, U, bits)                                                     \
    RW_INTEGER_OPS(t, S, S, U, bits)                                                     \
    RW_INLINE S absolute_##t(S a) { return select_##t((S)(a < 0), negative_##t(a), a); } \
    RW_INLINE S right_shift_##t(S a, S count) { return a >> ((count | (S)((U)count >= bits)) & (bits - 1)); }

#define RW_UNSIGNED_OPS(t, S, U, bits)          \
    RW_INTEGER_OPS(t, U, S, U, bits)            \
    RW_INLINE U absolute_##t(U a) { return a; } \
    RW_INLINE U right_shift_##t(U a, U count) { return (a >> (count & (bits - 1))) & (U)(count < bits); }

RW_SELECT(bool, vbool, vbool)
RW_BITWISE(bool, vbool)
RW_FLOAT_OPS(f32, vf32, vi32)
RW_FLOAT_OPS(rf64, rf64, ri64)
RW_SIGNED_OPS(i32, vi32, vu32, 32)
RW_SIGNED_OPS(ri64, ri64, ru64, 64)
RW_UNSIGNED_OPS(u32, vi32, vu32, 32)
RW_UNSIGNED_OPS(ru64, ri64, ru64, 64)

/* a, unless b is beyond it. On x86 that is just what one instruction does with NaN and with zeros. */
#ifdef __x86_64__
#define RW_UNLESS_BEYOND(t, V, S)                                     \
    RW_INLINE V larger_##t(V a, V b) { return at_least_##t(a, b); } \
    RW_INLINE V smaller_##t(V a, V b) { return at_most_##t(a, b); }
#else
#define RW_UNLESS_BEYOND(t, V, S)                                              \
    RW_INLINE V larger_##t(V a, V b) { return select_##t((S)(a < b), b, a); } \
    RW_INLINE V smaller_##t(V a, V b) { return select_##t((S)(b < a), b, a); }
#endif
RW_UNLESS_BEYOND(f32, vf32, vi32)
RW_UNLESS_BEYOND(rf64, rf64, ri64)

/* For the integer types that the ISA has no maximum and minimum instructions for. */
#define RW_EXTREMA_BY_COMPARISON(t, V, S)                                      \
    RW_INLINE V maximum_##t(V a, V b) { return select_##t((S)(a > b), a, b); } \
    RW_INLINE V minimum_##t(V a, V b) { return select_##t((S)(a < b), a, b); }
#if RW_SSE2
RW_EXTREMA_BY_COMPARISON(i32, vi32, vi32)
RW_EXTREMA_BY_COMPARISON(u32, vu32, vi32)
#endif
#if !RW_AVX512
RW_EXTREMA_BY_COMPARISON(ri64, ri64, ri64)
RW_EXTREMA_BY_COMPARISON(ru64, ru64, ri64)
#endif

#define RW_LIFT_1(name, t) \
    RW_INLINE v##t name##_##t(v##t a) { return (v##t){name##_r##t(a.low), name##_r##t(a.high)}; }
#define RW_LIFT_2(name, t) \
    RW_INLINE v##t name##_##t(v##t a, v##t b) { return (v##t){name##_r##t(a.low, b.low), name##_r##t(a.high, b.high)}; }
#define RW_LIFT_NUMBER(t)                                                                  \
    RW_LIFT_2(add, t) RW_LIFT_2(subtract, t) RW_LIFT_2(multiply, t) RW_LIFT_1(negative, t) \
    RW_LIFT_1(absolute, t) RW_LIFT_2(maximum, t) RW_LIFT_2(minimum, t)
#define RW_LIFT_INTEGER(t)                                                                    \
    RW_LIFT_NUMBER(t) RW_LIFT_2(left_shift, t) RW_LIFT_2(right_shift, t) RW_LIFT_1(invert, t) \
    RW_LIFT_2(bitwise_and, t) RW_LIFT_2(bitwise_or, t) RW_LIFT_2(bitwise_xor, t)
RW_LIFT_INTEGER(i64)
RW_LIFT_INTEGER(u64)
RW_LIFT_NUMBER(f64)
RW_LIFT_2(divide, f64)
RW_LIFT_2(copysign, f64)
RW_LIFT_2(larger, f64)
RW_LIFT_2(smaller, f64)
RW_INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c) {
    return (vf64){fma_rf64(a.low, b.low, c.low), fma_rf64(a.high, b.high, c.high)};
}
RW_LIFT_1(sqrt, f64)
RW_LIFT_1(floor, f64)
RW_LIFT_1(ceil, f64)
RW_LIFT_1(trunc, f64)
RW_LIFT_1(rint, f64)

#define RW_COMPARE_32(name, t, operator) \
    RW_INLINE vbool name##_##t(v##t a, v##t b) { return a operator b; }
#define RW_COMPARE_64(name, t, operator)                                                    \
    RW_INLINE vbool name##_##t(v##t a, v##t b) {                                            \
        return unzip_even_32((vi32)(a.low operator b.low), (vi32)(a.high operator b.high)); \
    }
#define RW_COMPARISONS(t, bits)         \
    RW_COMPARE_##bits(equal, t, ==)     \
    RW_COMPARE_##bits(not_equal, t, !=) \
    RW_COMPARE_##bits(less, t, <)       \
    RW_COMPARE_##bits(less_equal, t, <=)
RW_COMPARISONS(f32, 32)
RW_COMPARISONS(i32, 32)
RW_COMPARISONS(u32, 32)
RW_COMPARISONS(f64, 64)
RW_COMPARISONS(i64, 64)
RW_COMPARISONS(u64, 64)

/* x86 makes a NaN with the sign set, and passes others on unchanged. So it can tell NumPy's NaN from its own. */
#ifdef __x86_64__
#define RW_MAY_BE_OWN_NAN(t, bits, a) equal_i##bits(RW_BITS_OF(bits, a), splat_i##bits(RW_OWN_NAN_##bits))
#define RW_BITS_OF(bits, a) ((union { vf##bits value; vi##bits lanes; }){a}).lanes
#define RW_OWN_NAN_32 (-(1 << 22))
#define RW_OWN_NAN_64 (-(1LL << 51))
#else
#define RW_MAY_BE_OWN_NAN(t, bits, a) not_equal_##t(a, a)
#endif
#define RW_OVERFLOWED(t, bits)                                                                     \
    RW_INLINE vbool overflowed_##t(v##t a) {                                                       \
        return equal_##t(absolute_##t(a), splat_##t(RW_INFINITY)) | RW_MAY_BE_OWN_NAN(t, bits, a); \
    }
RW_OVERFLOWED(f32, 32)
RW_OVERFLOWED(f64, 64)

RW_INLINE vi64 mask_64(vbool mask) { return (vi64){(ri64)zip_low_32(mask, mask), (ri64)zip_high_32(mask, mask)}; }

#define RW_WHERE_32(t) \
    RW_INLINE v##t where_##t(vbool mask, v##t a, v##t b) { return select_##t(mask, a, b); }
#define RW_WHERE_64(t)                                                                              \
    RW_INLINE v##t where_##t(vbool mask, v##t a, v##t b) {                                          \
        const vi64 wide = mask_64(mask);                                                            \
        return (v##t){select_r##t(wide.low, a.low, b.low), select_r##t(wide.high, a.high, b.high)}; \
    }
RW_WHERE_32(bool)
RW_WHERE_32(f32)
RW_WHERE_32(i32)
RW_WHERE_32(u32)
RW_WHERE_64(f64)
RW_WHERE_64(i64)
RW_WHERE_64(u64)
