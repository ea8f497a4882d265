/* Packed lanes: a register full of 8-bit or 16-bit integers, for the steps whose every value fits them.
 *
 * A value is always held in the unsigned register, ru8 or ru16, and a bool is a mask there. Ops for which the sign
 * matters come in both kinds. `rowwise/cpu/codegen/packed.py` prints the others with C's own operators.
 */
#pragma once

#include "division.h"
#include "step.h"

typedef int8_t ri8 RW_REGISTER;
typedef int16_t ri16 RW_REGISTER;

#if RW_NEON
#define RW_PACKED_EXTREMA(t, U, x86, sign, shape)                                      \
    RW_INSTRUCTION_2(U, maximum_##t, U, sign "max %0" shape ", %1" shape ", %2" shape) \
    RW_INSTRUCTION_2(U, minimum_##t, U, sign "min %0" shape ", %1" shape ", %2" shape)
#elif RW_SSE2
#define RW_PACKED_EXTREMA(t, U, x86, sign, shape)                                  \
    RW_INLINE U maximum_##t(U a, U b) { return a ^ ((a ^ b) & (U)((t)a < (t)b)); } \
    RW_INLINE U minimum_##t(U a, U b) { return b ^ ((a ^ b) & (U)((t)a < (t)b)); }
#else
#define RW_PACKED_EXTREMA(t, U, x86, sign, shape)                       \
    RW_INSTRUCTION_2(U, maximum_##t, U, "vpmax" sign x86 " %2, %1, %0") \
    RW_INSTRUCTION_2(U, minimum_##t, U, "vpmin" sign x86 " %2, %1, %0")
#endif
RW_PACKED_EXTREMA(ri8, ru8, "b", "s", ".16b")
RW_PACKED_EXTREMA(ru8, ru8, "b", "u", ".16b")
RW_PACKED_EXTREMA(ri16, ru16, "w", "s", ".8h")
RW_PACKED_EXTREMA(ru16, ru16, "w", "u", ".8h")

/* floor(a / b), for a positive constant. x86 cannot multiply bytes, so the even and the odd ones go apart. */
RW_INLINE ru16 quotient_ru16(ru16 a, uint16_t b) { return a / b; }
RW_INLINE ru8 quotient_ru8(ru8 a, uint8_t b) {
    return (ru8)(quotient_ru16((ru16)a & 0xff, b) | quotient_ru16((ru16)a >> 8, b) << 8);
}

/* Few ISAs shift such lanes each by its own count, so each bit of the count is a stage. */
#define RW_SHIFT_BY_STAGES(t, U, name, operator, bits)                         \
    RW_INLINE U name##_##t(U a, U count) {                                     \
        RW_UNROLL for (int stage = 0; 1 << stage < bits; stage++) {            \
            const U takes = (U)((count & (uint8_t)(1 << stage)) != 0);         \
            a = (takes & (U)((t)a operator(1 << stage))) ^ (~takes & a);       \
        }                                                                      \
        const U fits = (U)(count < bits);                                      \
        return (fits & a) ^ (~fits & (U)((t)a operator(bits - 1) operator 1)); \
    }

#define RW_PACKED(bits)                                                                               \
    RW_SHIFT_BY_STAGES(ru##bits, ru##bits, left_shift, <<, bits)                                      \
    RW_SHIFT_BY_STAGES(ru##bits, ru##bits, right_shift, >>, bits)                                     \
    RW_SHIFT_BY_STAGES(ri##bits, ru##bits, right_shift, >>, bits)                                     \
    RW_INLINE ru##bits splat_ru##bits(u64 value) { return (ru##bits){0} + (uint##bits##_t)value; }    \
    RW_INLINE ru##bits absolute_ru##bits(ru##bits a) { return a; }                                    \
    RW_INLINE ru##bits absolute_ri##bits(ru##bits a) { return minimum_ru##bits(a, -a); }              \
    RW_INLINE ru##bits quotient_ri##bits(ru##bits a, uint##bits##_t b) {                              \
        const ru##bits is_negative = (ru##bits)((ri##bits)a < 0);                                     \
        return quotient_ru##bits(a ^ is_negative, b) ^ is_negative;                                   \
    }                                                                                                 \
    RW_INLINE ru##bits load_i##bits##_ru##bits(const char *from) { return (ru##bits)load_i32(from); } \
    RW_INLINE ru##bits load_u##bits##_ru##bits(const char *from) { return (ru##bits)load_i32(from); } \
    RW_INLINE void put_##bits##_ru##bits(char *to, ru##bits v, int bypasses) {                        \
        if (bypasses) bypass_i32(to, (vi32)v);                                                        \
        else store_i32(to, (vi32)v);                                                                  \
    }
RW_PACKED(8)
RW_PACKED(16)

/* Bytes, in lanes of 16 bits. */
typedef int8_t half_of_i8 __attribute__((vector_size(RW_REGISTER_BYTES / 2), aligned(1), may_alias));
typedef uint8_t half_of_u8 __attribute__((vector_size(RW_REGISTER_BYTES / 2), aligned(1), may_alias));
RW_INLINE ru16 load_i8_ru16(const char *from) { return __builtin_convertvector(*(const half_of_i8 *)from, ru16); }
RW_INLINE ru16 load_u8_ru16(const char *from) { return __builtin_convertvector(*(const half_of_u8 *)from, ru16); }
RW_INLINE void put_8_ru16(char *to, ru16 v, RW_MAYBE_UNUSED int bypasses) {
    *(half_of_u8 *)to = __builtin_convertvector(v, half_of_u8);
}

/* Only lines that are whole cache lines bypass the cache. */
RW_INLINE int packed_bypasses(rw_view view, ptrdiff_t line_bytes) {
    return view.bypasses && ((uintptr_t)view.base | view.stride | line_bytes) % RW_LINE == 0;
}

RW_INLINE i32 value_of_line(rw_view view, ptrdiff_t line) { return broadcast_i32(RW_AT(i32, view, line, 0))[0]; }

RW_INLINE int all_within(rw_view view, ptrdiff_t lines, i32 lowest, i32 highest) {
    int within = 1;
    for (ptrdiff_t line = 0; line < lines; line++)
        within &= lowest <= value_of_line(view, line) && value_of_line(view, line) <= highest;
    return within;
}
