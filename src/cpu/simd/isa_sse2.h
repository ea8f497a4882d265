/* Baseline x86-64. isa.h lists what an ISA supplies. */
#pragma once

#include "isa_128.h"

/* max and min give their second operand when either is NaN, and a lane of all ones is a NaN.
 * Adding `integral`, the least float with no fraction bits, rounds a smaller one to an integer. */
#define RW_FLOAT_PRIMITIVES(t, V, Bits, suffix, integral)                                        \
    RW_INLINE V fma_##t(V a, V b, V c) { return a * b + c; }                                     \
    RW_INSTRUCTION_1(V, sqrt_##t, V, "sqrt" #suffix " %1, %0")                                   \
    RW_INLINE V at_least_##t(V x, V limit) { return __builtin_ia32_max##suffix(limit, x); }      \
    RW_INLINE V at_most_##t(V x, V limit) { return __builtin_ia32_min##suffix(limit, x); }       \
    RW_INLINE V maximum_##t(V a, V b) { return (V)((Bits)at_least_##t(a, b) | (Bits)(b != b)); } \
    RW_INLINE V minimum_##t(V a, V b) { return (V)((Bits)at_most_##t(a, b) | (Bits)(b != b)); }  \
    RW_INLINE V rint_##t(V x) {                                                                  \
        const Bits sign = (Bits)x & (Bits)splat_##t(-0.0f);                                      \
        const V size = (V)((Bits)x ^ sign);                                                      \
        const V shift = (V)((Bits)splat_##t(integral) & (Bits)(size < integral));                \
        return (V)((Bits)(size + shift - shift) | sign);                                         \
    }                                                                                            \
    RW_INLINE V floor_##t(V x) {                                                                 \
        const V nearest = rint_##t(x);                                                           \
        return nearest - (V)((Bits)splat_##t(1) & (Bits)(nearest > x));                          \
    }                                                                                            \
    RW_INLINE V ceil_##t(V x) { return -floor_##t(-x); }                                         \
    RW_INLINE V trunc_##t(V x) {                                                                 \
        const Bits sign = (Bits)x & (Bits)splat_##t(-0.0f);                                      \
        return (V)((Bits)floor_##t((V)((Bits)x ^ sign)) | sign);                                 \
    }
RW_FLOAT_PRIMITIVES(f32, vf32, vi32, ps, 0x1p23f)
RW_FLOAT_PRIMITIVES(rf64, rf64, ri64, pd, 0x1p52)

RW_INSTRUCTION_1(rf64, promote_f32, vf32, "cvtps2pd %1, %0")
RW_INSTRUCTION_1(rf64, promote_i32, vi32, "cvtdq2pd %1, %0")
RW_INSTRUCTION_1(vf32, demote_f32, rf64, "cvtpd2ps %1, %0")
RW_INSTRUCTION_1(vi32, demote_i32, rf64, "cvttpd2dq %1, %0")

/* The instruction gives INT32_MIN for NaN and for all that is out of range. */
RW_INSTRUCTION_1(vi32, truncate_or_min, vf32, "cvttps2dq %1, %0")
RW_INLINE vi32 cast_f32_i32(vf32 x) { return (truncate_or_min(x) ^ (x >= 0x1p31f)) & (x == x); }

RW_INLINE int any_lane(vbool mask) { return __builtin_ia32_movmskps((vf32)mask) != 0; }
RW_INLINE int all_lanes(vbool mask) { return __builtin_ia32_movmskps((vf32)mask) == 0xf; }

RW_INLINE vi32 permute_32(vi32 v, vi32 indices) {
    indices &= 3;
    return (vi32){v[indices[0]], v[indices[1]], v[indices[2]], v[indices[3]]};
}

RW_INLINE vi32 permute2_32(vi32 a, vi32 b, vi32 indices) {
    const union { vi32 registers[2]; i32 lanes[8]; } both = {{a, b}};
    indices &= 7;
    return (vi32){both.lanes[indices[0]], both.lanes[indices[1]], both.lanes[indices[2]], both.lanes[indices[3]]};
}

/* The packs saturate, so each lane is first brought into range. */
RW_INLINE vi32 compact_8(vi32 v) {
    v &= 0xff;
    __asm__("packssdw %0, %0\n\tpackuswb %0, %0" : "+x"(v));
    return v;
}

RW_INLINE vi32 compact_16(vi32 v) {
    v = (vi32)((vu32)v << 16) >> 16;
    return (vi32)__builtin_ia32_packssdw128(v, v);
}

RW_INLINE void bypass_i32(void *target, vi32 v) {
    __asm__("movntps %1, %0" : "=m"(*(char(*)[RW_REGISTER_BYTES])target) : "x"(v));
}

RW_INLINE void bypass_fence(void) { __asm__ volatile("sfence" ::: "memory"); }
