/* AVX-512 F, DQ, BW and VL. isa.h lists what an ISA supplies. */
#pragma once

#include "isa_avx.h"

enum { RW_CURRENT_ROUNDING = 4 };

RW_INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c) {
    return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, RW_CURRENT_ROUNDING);
}

RW_INLINE rf64 fma_rf64(rf64 a, rf64 b, rf64 c) {
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, 0xff, RW_CURRENT_ROUNDING);
}

/* The instruction passes on a NaN in a, and the mask keeps one in b. Only the second instruction waits for a, so
 * that is the place for a running value. */
#define RW_EXTREMUM(name, V, instruction, suffix)                                            \
    RW_INLINE V name(V a, V b) {                                                             \
        uint16_t is_number;                                                                  \
        __asm__("vcmpord" suffix " %1, %1, %0" : "=Yk"(is_number) : "v"(b));                 \
        __asm__(instruction suffix " %1, %0, %0%{%2%}" : "+v"(b) : "v"(a), "Yk"(is_number)); \
        return b;                                                                            \
    }
RW_EXTREMUM(maximum_f32, vf32, "vmax", "ps")
RW_EXTREMUM(minimum_f32, vf32, "vmin", "ps")
RW_EXTREMUM(maximum_rf64, rf64, "vmax", "pd")
RW_EXTREMUM(minimum_rf64, rf64, "vmin", "pd")
RW_INTEGER_EXTREMA(ri64, ri64, "sq")
RW_INTEGER_EXTREMA(ru64, ru64, "uq")

/* For the math:
 *   exponent(a)                          floor(log2 |a|)
 *   mantissa(a)                          a scaled into [0.75, 1.5); NaN below zero, and 1 for zero and infinity
 *   scale_unless_below(a, n, x, limit)   a * 2^floor(n), but 0 where x < limit
 */
#define RW_EXPONENT_PRIMITIVES(t, V, suffix)                                                          \
    RW_INSTRUCTION_1(V, exponent_##t, V, "vgetexp" suffix " %1, %0")                                  \
    RW_INSTRUCTION_1(V, mantissa_##t, V, "vgetmant" suffix " $15, %1, %0")                            \
    RW_INLINE V scale_unless_below_##t(V a, V n, V x, V limit) {                                      \
        uint16_t is_live;                                                                             \
        __asm__("vcmpnlt" suffix " %2, %1, %0" : "=Yk"(is_live) : "v"(x), "v"(limit));                \
        __asm__("vscalef" suffix " %2, %1, %0%{%3%}%{z%}" : "=v"(a) : "v"(a), "v"(n), "Yk"(is_live)); \
        return a;                                                                                     \
    }
RW_EXPONENT_PRIMITIVES(f32, vf32, "ps")
RW_EXPONENT_PRIMITIVES(rf64, rf64, "pd")

RW_PART_INSTRUCTION(vi32, compact_8, vi32, "vpmovdb %1, %x0")
RW_PART_INSTRUCTION(vi32, compact_16, vi32, "vpmovdw %1, %t0")

RW_INLINE int any_lane(vbool mask) { return __builtin_ia32_cvtd2mask512(mask) != 0; }
RW_INLINE int all_lanes(vbool mask) { return __builtin_ia32_cvtd2mask512(mask) == 0xffff; }

RW_INLINE vi32 load_first_i32(const void *source, i64 count) {
    return __builtin_ia32_loaddqusi512_mask(source, splat_i32(0), (uint16_t)((1u << count) - 1));
}

RW_INLINE void store_first_i32(void *target, vi32 v, i64 count) {
    __builtin_ia32_storedqusi512_mask(target, v, (uint16_t)((1u << count) - 1));
}

typedef char register_of_chars RW_REGISTER;

RW_INLINE vi32 load_first_bytes(const void *source, size_t count) {
    return (vi32)__builtin_ia32_loaddquqi512_mask(source, (register_of_chars){0}, (1ull << count) - 1);
}

RW_INLINE void store_first_bytes(void *target, vi32 v, size_t count) {
    __builtin_ia32_storedquqi512_mask(target, (register_of_chars)v, (1ull << count) - 1);
}

RW_INLINE vi32 permute2_32(vi32 a, vi32 b, vi32 indices) {
    __asm__("vpermi2d %2, %1, %0" : "+v"(indices) : "v"(a), "v"(b));
    return indices;
}

RW_INLINE rf64 permute2_rf64(rf64 a, rf64 b, ri64 indices) {
    __asm__("vpermi2pd %2, %1, %0" : "+v"(indices) : "v"(a), "v"(b));
    return (rf64)indices;
}

/* For selection: a bit for each lane, and the lanes of those bits moved to the front. */
#define RW_SELECTING(bits, V, suffix)                                                    \
    RW_INLINE unsigned lanes_at_least##bits(V a, V b) {                                  \
        unsigned short mask;                                                             \
        __asm__("vpcmpnlt" suffix " %2, %1, %0" : "=k"(mask) : "v"(a), "v"(b));          \
        return mask;                                                                     \
    }                                                                                    \
    RW_INLINE V compressed##bits(V v, unsigned short mask) {                             \
        __asm__("vpcompress" suffix " %0, %0 %{%1%}" : "+v"(v) : "Yk"(mask));            \
        return v;                                                                        \
    }
RW_SELECTING(32, vi32, "d")
RW_SELECTING(64, ri64, "q")
