/* cast_<from>_<to> between every two compute types, and bits_<from>_<to>.
 *
 * Float to integer truncates and saturates, with 0 for NaN. Integers wrap. Anything to bool is != 0.
 */
#pragma once

#include "arithmetic.h"

#define RW_CAST(from, to, ...) RW_INLINE v##to cast_##from##_##to(v##from x) { return __VA_ARGS__; }
#define RW_CAST_THROUGH(from, middle, to) RW_CAST(from, to, cast_##middle##_##to(cast_##from##_##middle(x)))
#define RW_EACH_HALF(t, convert) (v##t){(r##t)convert(x.low), (r##t)convert(x.high)}
#define RW_WIDENED(t, convert) (v##t){(r##t)convert(x), (r##t)convert((__typeof__(x))high_half((vi32)x))}
#define RW_NARROWED(t, convert) (v##t)join_low_halves((vi32)convert(x.low), (vi32)convert(x.high))

RW_INLINE vi32 bits_f32_i32(vf32 x) { return (vi32)x; }
RW_INLINE vf32 bits_i32_f32(vi32 x) { return (vf32)x; }
RW_INLINE vi64 bits_f64_i64(vf64 x) { return RW_EACH_HALF(i64, ); }
RW_INLINE vf64 bits_i64_f64(vi64 x) { return RW_EACH_HALF(f64, ); }

#define RW_TRIVIAL_CASTS(t)                          \
    RW_CAST(t, t, x)                                 \
    RW_CAST(t, bool, not_equal_##t(x, splat_##t(0))) \
    RW_CAST(bool, t, where_##t(x, splat_##t(1), splat_##t(0)))
RW_CAST(bool, bool, x)
RW_TRIVIAL_CASTS(f32)
RW_TRIVIAL_CASTS(f64)
RW_TRIVIAL_CASTS(i32)
RW_TRIVIAL_CASTS(u32)
RW_TRIVIAL_CASTS(i64)
RW_TRIVIAL_CASTS(u64)

/* Integer to integer. */
RW_CAST(i32, u32, (vu32)x)
RW_CAST(u32, i32, (vi32)x)
RW_CAST(i64, u64, RW_EACH_HALF(u64, ))
RW_CAST(u64, i64, RW_EACH_HALF(i64, ))
RW_CAST(i32, i64, RW_WIDENED(i64, extend_i32))
RW_CAST(u32, u64, RW_WIDENED(u64, extend_u32))
RW_CAST(i64, i32, unzip_even_32((vi32)x.low, (vi32)x.high))
RW_CAST_THROUGH(i32, i64, u64)
RW_CAST_THROUGH(u32, u64, i64)
RW_CAST_THROUGH(i64, i32, u32)
RW_CAST_THROUGH(u64, i64, i32)
RW_CAST_THROUGH(u64, i64, u32)

/* Float to float. */
RW_CAST(f32, f64, RW_WIDENED(f64, promote_f32))
RW_CAST(f64, f32, RW_NARROWED(f32, demote_f32))

/* Integer to float, with one rounding. */
#if RW_AVX512 || RW_NEON
RW_INLINE rf64 float_of_ri64(ri64 x) { return __builtin_convertvector(x, rf64); }
RW_INLINE rf64 float_of_ru64(ru64 x) { return __builtin_convertvector(x, rf64); }
#else
/* No instruction does this. Each 32-bit word becomes the fraction of a float, exactly; only their sum rounds. */
RW_INLINE rf64 float_of_excess(ru64 x, f64 excess) {
    const rf64 high = (rf64)(x >> 32 | (ru64)splat_rf64(0x1p84)) - (0x1p84 + 0x1p52 + excess);
    return high + (rf64)((x & 0xffffffff) | (ru64)splat_rf64(0x1p52));
}
RW_INLINE rf64 float_of_ri64(ri64 x) { return float_of_excess((ru64)(x ^ INT64_MIN), 0x1p63); }
RW_INLINE rf64 float_of_ru64(ru64 x) { return float_of_excess(x, 0); }
#endif

/* Where float64 would round x, folds the low 11 bits into one sticky bit, so that only float32's rounding counts. */
RW_INLINE ru64 sticky_low_bits(ru64 x, ru64 size) {
    return select_ru64((ri64)(size >> 53 == 0), x, (x | ((x & 0x7ff) + 0x7ff)) & ~(u64)0x7ff);
}
RW_INLINE vf32 demote_ri64(ri64 x) {
    return demote_f32(float_of_ri64((ri64)sticky_low_bits((ru64)x, (ru64)absolute_ri64(x))));
}
RW_INLINE vf32 demote_ru64(ru64 x) { return demote_f32(float_of_ru64(sticky_low_bits(x, x))); }

RW_CAST(i32, f32, __builtin_convertvector(x, vf32))
RW_CAST(u32, f32, __builtin_convertvector(x, vf32))
RW_CAST(i32, f64, RW_WIDENED(f64, promote_i32))
RW_CAST(i64, f64, RW_EACH_HALF(f64, float_of_ri64))
RW_CAST(u64, f64, RW_EACH_HALF(f64, float_of_ru64))
RW_CAST(i64, f32, RW_NARROWED(f32, demote_ri64))
RW_CAST(u64, f32, RW_NARROWED(f32, demote_ru64))
RW_CAST_THROUGH(u32, u64, f64)

/* Float to integer. C defines the conversion only in [low, end), so other lanes convert a zero or `low`. */
#define RW_SATURATE(name, t, V, S, Result, low, end, largest)                              \
    RW_INLINE Result name(V x) {                                                           \
        const V in_range = (V)((S)at_least_##t(x, splat_##t(low)) & (S)(x < end));         \
        return __builtin_convertvector(in_range, Result) | ((Result)(x >= end) & largest); \
    }
RW_SATURATE(cast_f32_u32, f32, vf32, vi32, vu32, 0, 0x1p32f, UINT32_MAX)
RW_SATURATE(saturate_ri64, rf64, rf64, ri64, ri64, -0x1p63, 0x1p63, INT64_MAX)
RW_SATURATE(saturate_ru64, rf64, rf64, ri64, ru64, 0, 0x1p64, UINT64_MAX)

RW_INLINE rf64 clamp_or_zero(rf64 x, f64 low, f64 high) {
    return (rf64)((ri64)at_most_rf64(at_least_rf64(x, splat_rf64(low)), splat_rf64(high)) & (ri64)(x == x));
}
RW_INLINE vi32 saturate_to_i32(rf64 x) { return demote_i32(clamp_or_zero(x, INT32_MIN, INT32_MAX)); }
RW_INLINE vi32 saturate_to_u32(rf64 x) {
    return demote_i32(trunc_rf64(clamp_or_zero(x, 0, UINT32_MAX)) - 0x1p31) ^ INT32_MIN;
}

RW_CAST(f64, i32, RW_NARROWED(i32, saturate_to_i32))
RW_CAST(f64, u32, RW_NARROWED(u32, saturate_to_u32))
RW_CAST(f64, i64, RW_EACH_HALF(i64, saturate_ri64))
RW_CAST(f64, u64, RW_EACH_HALF(u64, saturate_ru64))
RW_CAST_THROUGH(f32, f64, i64)
RW_CAST_THROUGH(f32, f64, u64)
