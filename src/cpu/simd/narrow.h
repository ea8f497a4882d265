/* The storage dtypes narrower than a lane: bool, f16, bf16, f8 (float8_e4m3fn), i8, u8, i16 and u16.
 *
 * widen_s reads RW_LANES of them, pack_s writes as many, and narrow_s is what packing and widening again gives.
 * Floats round to even and integers wrap. The integers' widen_s are with each ISA.
 */
#pragma once

#include "arithmetic.h"

RW_INLINE void store_compacted(void *target, vi32 compacted, size_t lane_bytes) {
    __builtin_memcpy(target, &compacted, lane_bytes * RW_LANES);
}

RW_INLINE void pack_i8(void *target, vi32 v) { store_compacted(target, compact_8(v), 1); }
RW_INLINE void pack_u8(void *target, vi32 v) { pack_i8(target, v); }
RW_INLINE void pack_i16(void *target, vi32 v) { store_compacted(target, compact_16(v), 2); }
RW_INLINE void pack_u16(void *target, vi32 v) { pack_i16(target, v); }
RW_INLINE vi32 narrow_i8(vi32 v) { return (vi32)((vu32)v << 24) >> 24; }
RW_INLINE vi32 narrow_u8(vi32 v) { return v & 0xff; }
RW_INLINE vi32 narrow_i16(vi32 v) { return (vi32)((vu32)v << 16) >> 16; }
RW_INLINE vi32 narrow_u16(vi32 v) { return v & 0xffff; }

RW_INLINE vbool widen_bool(const void *source) { return widen_u8(source) > 0; }
RW_INLINE void pack_bool(void *target, vbool v) { pack_i8(target, v & 1); }

/* Adds what rounds `bits` to even when its lowest `dropped` bits are then cut off. */
RW_INLINE vu32 round_bits(vu32 bits, int dropped) { return bits + ((1u << (dropped - 1)) - 1) + (bits >> dropped & 1); }

/* A bfloat16 in each lane's high half. Rounding a NaN could carry it to infinity or zero, so it is made quiet. */
RW_INLINE vu32 round_bf16(vf32 x) { return select_u32(x == x, round_bits((vu32)x, 16), (vu32)x | 0x00400000); }

RW_INLINE vf32 widen_bf16(const void *source) { return (vf32)((vu32)widen_u16(source) << 16); }
RW_INLINE void pack_bf16(void *target, vf32 x) { pack_i16(target, (vi32)(round_bf16(x) >> 16)); }
RW_INLINE vf32 narrow_bf16(vf32 x) { return (vf32)(round_bf16(x) & 0xffff0000); }

RW_INLINE f32 power_of_two(int exponent) {
    return (union { i32 bits; f32 value; }){(127 + exponent) << 23}.value;
}

/* The value of an unsigned, finite small float. No step sees a float32 subnormal, which would be slow. */
RW_INLINE vf32 decode_magnitude(vi32 code, int fraction_bits, int bias) {
    const vf32 normal = (vf32)((code << (23 - fraction_bits)) + ((127 - bias) << 23));
    const vf32 subnormal = __builtin_convertvector(code, vf32) * power_of_two(1 - bias - fraction_bits);
    return select_f32(code < (1 << fraction_bits), subnormal, normal);
}

/* The code of |x|, or `overflow` if that is less, as it is for NaN. */
RW_INLINE vi32 encode_magnitude(vf32 x, int fraction_bits, int bias, i32 overflow) {
    const vf32 size = absolute_f32(x);
    const int dropped = 23 - fraction_bits;
    const vi32 normal = (vi32)(round_bits((vu32)size, dropped) >> dropped) - ((127 - bias) << fraction_bits);
    /* This float's last place is the least subnormal, so adding it does the rounding. */
    const vf32 shift = splat_f32(power_of_two(dropped + 1 - bias));
    const vi32 subnormal = (vi32)(size + shift) - (vi32)shift;
    return select_i32(size < power_of_two(1 - bias), subnormal, minimum_i32(normal, splat_i32(overflow)));
}

/* float8_e4m3fn has no infinity: what overflows is NaN. */
RW_INLINE vi32 encode_f8(vf32 x) { return encode_magnitude(x, 3, 7, 0x7f) | ((vi32)x >> 24 & 0x80); }

RW_INLINE vf32 decode_f8(vi32 code) {
    const vf32 size = select_f32((code & 0x7f) == 0x7f, splat_f32(RW_NAN), decode_magnitude(code & 0x7f, 3, 7));
    return copysign_f32(size, (vf32)((vu32)code << 24));
}

RW_INLINE vf32 widen_f8(const void *source) { return decode_f8(widen_u8(source)); }
RW_INLINE void pack_f8(void *target, vf32 x) { pack_i8(target, encode_f8(x)); }
RW_INLINE vf32 narrow_f8(vf32 x) { return decode_f8(encode_f8(x)); }

#if RW_SSE2
RW_INLINE vf32 widen_f16(const void *source) {
    const vi32 code = widen_u16(source), magnitude = code & 0x7fff;
    const vi32 size = (vi32)decode_magnitude(magnitude, 10, 15) | ((magnitude >= 0x7c00) & 0x7f800000);
    return copysign_f32((vf32)size, (vf32)((vu32)code << 16));
}

RW_INLINE vi32 compact_f16(vf32 x) {
    return compact_16(encode_magnitude(x, 10, 15, 0x7c00) | ((x != x) & 0x200) | ((vi32)x >> 16 & 0x8000));
}
#endif

RW_INLINE void pack_f16(void *target, vf32 x) { store_compacted(target, compact_f16(x), 2); }

RW_INLINE vf32 narrow_f16(vf32 x) {
    const vi32 compacted = compact_f16(x);
    return widen_f16(&compacted);
}
