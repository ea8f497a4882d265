/* The primitives that AVX2 and AVX-512 spell alike. RW_HALF names the register half as wide as an operand. */
#pragma once

#include "types.h"

#if RW_AVX512
#define RW_HALF "%t"
#define RW_ROUND "vrndscale"
#else
#define RW_HALF "%x"
#define RW_ROUND "vround"
#endif

/* An instruction that names part of a register. clang 22 misnames the parts of those past the sixteenth. */
#ifdef __clang__
#define RW_PART_INSTRUCTION(...) RW_INSTRUCTION_IN("x", __VA_ARGS__)
#else
#define RW_PART_INSTRUCTION RW_INSTRUCTION_1
#endif

/* vmax and vmin give the operand written first when either is NaN. */
#define RW_FLOAT_PRIMITIVES(t, V, suffix)                             \
    RW_INSTRUCTION_1(V, sqrt_##t, V, "vsqrt" suffix " %1, %0")        \
    RW_INSTRUCTION_1(V, rint_##t, V, RW_ROUND suffix " $8, %1, %0")   \
    RW_INSTRUCTION_1(V, floor_##t, V, RW_ROUND suffix " $9, %1, %0")  \
    RW_INSTRUCTION_1(V, ceil_##t, V, RW_ROUND suffix " $10, %1, %0")  \
    RW_INSTRUCTION_1(V, trunc_##t, V, RW_ROUND suffix " $11, %1, %0") \
    RW_INSTRUCTION_2(V, at_least_##t, V, "vmax" suffix " %1, %2, %0") \
    RW_INSTRUCTION_2(V, at_most_##t, V, "vmin" suffix " %1, %2, %0")
RW_FLOAT_PRIMITIVES(f32, vf32, "ps")
RW_FLOAT_PRIMITIVES(rf64, rf64, "pd")

#define RW_INTEGER_EXTREMA(t, V, suffix)                              \
    RW_INSTRUCTION_2(V, maximum_##t, V, "vpmax" suffix " %2, %1, %0") \
    RW_INSTRUCTION_2(V, minimum_##t, V, "vpmin" suffix " %2, %1, %0")
RW_INTEGER_EXTREMA(i32, vi32, "sd")
RW_INTEGER_EXTREMA(u32, vu32, "ud")

RW_PART_INSTRUCTION(rf64, promote_f32, vf32, "vcvtps2pd " RW_HALF "1, %0")
RW_PART_INSTRUCTION(rf64, promote_i32, vi32, "vcvtdq2pd " RW_HALF "1, %0")
RW_PART_INSTRUCTION(ri64, extend_i32, vi32, "vpmovsxdq " RW_HALF "1, %0")
RW_PART_INSTRUCTION(ru64, extend_u32, vu32, "vpmovzxdq " RW_HALF "1, %0")
RW_PART_INSTRUCTION(vf32, demote_f32, rf64, "vcvtpd2ps %1, " RW_HALF "0")
RW_PART_INSTRUCTION(vi32, demote_i32, rf64, "vcvttpd2dq %1, " RW_HALF "0")
RW_PART_INSTRUCTION(vi32, compact_f16, vf32, "vcvtps2ph $0, %1, " RW_HALF "0")
RW_INSTRUCTION_2(vi32, permute_32, vi32, "vpermd %1, %2, %0")
RW_INSTRUCTION_2(vi32, permute_bytes, vi32, "vpshufb %2, %1, %0")

/* The instruction gives INT32_MIN for NaN and for all that is out of range. */
RW_INSTRUCTION_1(vi32, truncate_or_min, vf32, "vcvttps2dq %1, %0")
RW_INLINE vi32 cast_f32_i32(vf32 x) { return (truncate_or_min(x) ^ (x >= 0x1p31f)) & (x == x); }

#define RW_WIDENING_LOAD(Result, name, lane_bytes, instruction)                                             \
    RW_INLINE Result name(const void *source) {                                                             \
        Result result;                                                                                      \
        __asm__(instruction " %1, %0" : "=v"(result) : "m"(*(const char(*)[lane_bytes * RW_LANES])source)); \
        return result;                                                                                      \
    }
RW_WIDENING_LOAD(vi32, widen_i8, 1, "vpmovsxbd")
RW_WIDENING_LOAD(vi32, widen_u8, 1, "vpmovzxbd")
RW_WIDENING_LOAD(vi32, widen_i16, 2, "vpmovsxwd")
RW_WIDENING_LOAD(vi32, widen_u16, 2, "vpmovzxwd")
RW_WIDENING_LOAD(vf32, widen_f16, 2, "vcvtph2ps")

RW_INLINE void bypass_i32(void *target, vi32 v) {
    __asm__("vmovntps %1, %0" : "=m"(*(char(*)[RW_REGISTER_BYTES])target) : "v"(v));
}

RW_INLINE void bypass_fence(void) { __asm__ volatile("sfence" ::: "memory"); }
