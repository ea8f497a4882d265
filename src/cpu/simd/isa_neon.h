/* aarch64 NEON. isa.h lists what an ISA supplies. */
#pragma once

#include "isa_128.h"

#define RW_FLOAT_PRIMITIVES(t, V, shape)                                               \
    RW_INSTRUCTION_1(V, sqrt_##t, V, "fsqrt %0" shape ", %1" shape)                    \
    RW_INSTRUCTION_1(V, rint_##t, V, "frintn %0" shape ", %1" shape)                   \
    RW_INSTRUCTION_1(V, floor_##t, V, "frintm %0" shape ", %1" shape)                  \
    RW_INSTRUCTION_1(V, ceil_##t, V, "frintp %0" shape ", %1" shape)                   \
    RW_INSTRUCTION_1(V, trunc_##t, V, "frintz %0" shape ", %1" shape)                  \
    RW_INSTRUCTION_2(V, maximum_##t, V, "fmax %0" shape ", %1" shape ", %2" shape)     \
    RW_INSTRUCTION_2(V, minimum_##t, V, "fmin %0" shape ", %1" shape ", %2" shape)     \
    RW_INLINE V at_least_##t(V x, V limit) { return maximum_##t(x, limit); }           \
    RW_INLINE V at_most_##t(V x, V limit) { return minimum_##t(x, limit); }            \
    RW_INLINE V fma_##t(V a, V b, V c) {                                               \
        __asm__("fmla %0" shape ", %1" shape ", %2" shape : "+w"(c) : "w"(a), "w"(b)); \
        return c;                                                                      \
    }
RW_FLOAT_PRIMITIVES(f32, vf32, ".4s")
RW_FLOAT_PRIMITIVES(rf64, rf64, ".2d")

RW_INSTRUCTION_2(vi32, maximum_i32, vi32, "smax %0.4s, %1.4s, %2.4s")
RW_INSTRUCTION_2(vi32, minimum_i32, vi32, "smin %0.4s, %1.4s, %2.4s")
RW_INSTRUCTION_2(vu32, maximum_u32, vu32, "umax %0.4s, %1.4s, %2.4s")
RW_INSTRUCTION_2(vu32, minimum_u32, vu32, "umin %0.4s, %1.4s, %2.4s")

RW_INSTRUCTION_1(vi32, cast_f32_i32, vf32, "fcvtzs %0.4s, %1.4s")
RW_INSTRUCTION_1(rf64, promote_f32, vf32, "fcvtl %0.2d, %1.2s")
RW_INSTRUCTION_1(rf64, promote_i32, vi32, "sxtl %0.2d, %1.2s\n\tscvtf %0.2d, %0.2d")
RW_INSTRUCTION_1(vf32, demote_f32, rf64, "fcvtn %0.2s, %1.2d")
RW_INSTRUCTION_1(vi32, demote_i32, rf64, "fcvtzs %0.2d, %1.2d\n\txtn %0.2s, %0.2d")
RW_INSTRUCTION_1(vi32, compact_8, vi32, "xtn %0.4h, %1.4s\n\txtn %0.8b, %0.8h")
RW_INSTRUCTION_1(vi32, compact_16, vi32, "xtn %0.4h, %1.4s")
RW_INSTRUCTION_1(vi32, compact_f16, vf32, "fcvtn %0.4h, %1.4s")
RW_INSTRUCTION_1(vf32, promote_f16, vi32, "fcvtl %0.4s, %1.4h")

RW_INLINE vf32 widen_f16(const void *source) { return promote_f16(load_8_bytes(source)); }

RW_INLINE int any_lane(vbool mask) { return ((ri64)compact_16(mask))[0] != 0; }
RW_INLINE int all_lanes(vbool mask) { return ((ri64)compact_16(mask))[0] == -1; }

RW_INSTRUCTION_2(vi32, permute_bytes, vi32, "tbl %0.16b, {%1.16b}, %2.16b")

RW_INLINE vi32 permute_32(vi32 v, vi32 indices) { return permute_bytes(v, (indices & 3) * 0x04040404 + 0x03020100); }

RW_INLINE vi32 permute2_32(vi32 a, vi32 b, vi32 indices) {
    const vbool from_b = (indices & 4) != 0;
    return (permute_32(a, indices) & ~from_b) | (permute_32(b, indices) & from_b);
}

/* These cores notice a run of whole-line writes, and bypass the cache by themselves. */
RW_INLINE void bypass_i32(void *target, vi32 v) { __builtin_memcpy(target, &v, sizeof v); }
RW_INLINE void bypass_fence(void) {}
