/* The vector types. Every one has RW_LANES lanes, so a 64-bit type is a pair of registers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__) && defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define RW_AVX512 1
#define RW_LANES 16
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define RW_AVX2 1
#define RW_LANES 8
#elif defined(__x86_64__)
#define RW_SSE2 1
#define RW_LANES 4
#elif defined(__aarch64__)
#define RW_NEON 1
#define RW_LANES 4
#else
#error "rowwise needs x86-64 or aarch64"
#endif

#if defined(_WIN32) && !defined(__clang__) && !RW_SSE2
#error "on Windows rowwise needs clang, as in its jit extra: gcc does not align the stack for AVX"
#endif

#define RW_REGISTER_BYTES (4 * RW_LANES)
#define RW_INLINE static inline __attribute__((always_inline, unused))
#define RW_OUT_OF_LINE static __attribute__((noinline, unused))
#define RW_MAYBE_UNUSED __attribute__((unused))
#define RW_ASSUME(fact) ((fact) ? (void)0 : __builtin_unreachable())
#define RW_UNROLL _Pragma("GCC unroll 32")
#define RW_INFINITY __builtin_inff()
#define RW_NAN __builtin_nanf("")

typedef float f32, lane_f32;
typedef double f64, lane_f64;
typedef int32_t i32, lane_i32, lane_bool;
typedef uint32_t u32, lane_u32;
typedef int64_t i64, lane_i64;
typedef uint64_t u64, lane_u64;

#define RW_REGISTER __attribute__((vector_size(RW_REGISTER_BYTES)))
typedef f32 vf32 RW_REGISTER;
typedef i32 vi32 RW_REGISTER;
typedef u32 vu32 RW_REGISTER;
typedef vi32 vbool; /* Each lane is 0 or -1. */

/* One register of lanes that are not 32 bits wide. Ops on these end in the type's name, as in sqrt_rf64. */
typedef f64 rf64 RW_REGISTER;
typedef i64 ri64 RW_REGISTER;
typedef u64 ru64 RW_REGISTER;
typedef uint16_t ru16 RW_REGISTER;
typedef uint8_t ru8 RW_REGISTER;

typedef struct { rf64 low, high; } vf64;
typedef struct { ri64 low, high; } vi64;
typedef struct { ru64 low, high; } vu64;

/* RW_EACH_32(f) is f(0), f(1), ... for each 32-bit lane of a register; RW_EACH_64 for each 64-bit lane. */
#define RW_LIST_2(f) f(0), f(1)
#define RW_LIST_4(f) RW_LIST_2(f), f(2), f(3)
#define RW_LIST_8(f) RW_LIST_4(f), f(4), f(5), f(6), f(7)
#define RW_LIST_16(f) RW_LIST_8(f), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#if RW_LANES == 16
#define RW_EACH_32 RW_LIST_16
#define RW_EACH_64 RW_LIST_8
#elif RW_LANES == 8
#define RW_EACH_32 RW_LIST_8
#define RW_EACH_64 RW_LIST_4
#else
#define RW_EACH_32 RW_LIST_4
#define RW_EACH_64 RW_LIST_2
#endif

/* Constant lanes of the concatenation a:b. `Indices` is an integer register with the same lanes as a and b. */
#ifdef __clang__
#define RW_SHUFFLE(Indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define RW_SHUFFLE(Indices, a, b, ...) __builtin_shuffle(a, b, (Indices){__VA_ARGS__})
#endif
#define RW_SHUFFLE_32(a, b, index) RW_SHUFFLE(vi32, (vf32)(a), (vf32)(b), RW_EACH_32(index))
#define RW_SHUFFLE_64(a, b, index) RW_SHUFFLE(ri64, (rf64)(a), (rf64)(b), RW_EACH_64(index))

#define RW_SAME_VALUE(lane) value
RW_INLINE vf32 splat_f32(f32 value) { return (vf32){RW_EACH_32(RW_SAME_VALUE)}; }
RW_INLINE vi32 splat_i32(i32 value) { return (vi32){RW_EACH_32(RW_SAME_VALUE)}; }
RW_INLINE vu32 splat_u32(u32 value) { return (vu32){RW_EACH_32(RW_SAME_VALUE)}; }
RW_INLINE rf64 splat_rf64(f64 value) { return (rf64){RW_EACH_64(RW_SAME_VALUE)}; }
RW_INLINE ri64 splat_ri64(i64 value) { return (ri64){RW_EACH_64(RW_SAME_VALUE)}; }
RW_INLINE ru64 splat_ru64(u64 value) { return (ru64){RW_EACH_64(RW_SAME_VALUE)}; }
RW_INLINE vf64 splat_f64(f64 value) { return (vf64){splat_rf64(value), splat_rf64(value)}; }
RW_INLINE vi64 splat_i64(i64 value) { return (vi64){splat_ri64(value), splat_ri64(value)}; }
RW_INLINE vu64 splat_u64(u64 value) { return (vu64){splat_ru64(value), splat_ru64(value)}; }
RW_INLINE vbool splat_bool(int value) { return splat_i32(value ? -1 : 0); }

#define RW_OWN_INDEX(lane) lane
RW_INLINE vi32 iota_i32(i32 start) { return (vi32)((vu32){RW_EACH_32(RW_OWN_INDEX)} + (u32)start); }

RW_INLINE vi64 iota_i64(i64 start) {
    const ru64 lanes = {RW_EACH_64(RW_OWN_INDEX)};
    return (vi64){(ri64)(lanes + (u64)start), (ri64)(lanes + RW_LANES / 2 + (u64)start)};
}

/* True in the lanes below `count`, which may be negative or larger than RW_LANES. */
RW_INLINE vbool first_lanes(i64 count) {
    return iota_i32(0) < (i32)(count < 0 ? 0 : count > RW_LANES ? RW_LANES : count);
}

/* Defines `name` as instructions over registers: %0 is the result, %1 and %2 the operands. The two compilers name
 * their builtins differently, and some not at all. */
#if RW_NEON
#define RW_IN_REGISTER "w"
#else
#define RW_IN_REGISTER "v"
#endif
#define RW_INSTRUCTION_IN(registers, Result, name, Operand, text) \
    RW_INLINE Result name(Operand a) {                            \
        Result result;                                            \
        __asm__(text : "=" registers(result) : registers(a));     \
        return result;                                            \
    }
#define RW_INSTRUCTION_1(...) RW_INSTRUCTION_IN(RW_IN_REGISTER, __VA_ARGS__)
#define RW_INSTRUCTION_2(Result, name, Operand, text)                                      \
    RW_INLINE Result name(Operand a, Operand b) {                                          \
        Result result;                                                                     \
        __asm__(text : "=" RW_IN_REGISTER(result) : RW_IN_REGISTER(a), RW_IN_REGISTER(b)); \
        return result;                                                                     \
    }
