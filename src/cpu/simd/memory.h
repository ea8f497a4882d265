/* Loads and stores of the compute types. Only bypass_t needs an aligned address: to RW_REGISTER_BYTES.
 *
 * load_first_t and store_first_t take 0 <= count <= RW_LANES and touch no memory beyond; the other lanes load as 0.
 * broadcast_t reads one lane. A bool is a 32-bit lane in memory too; narrow.h has NumPy's one-byte bool.
 */
#pragma once

#include "isa.h"

typedef i32 unaligned_register __attribute__((vector_size(RW_REGISTER_BYTES), aligned(1), may_alias));

/* The same value, which is now in a register. Without this GCC reads memory again for each use, though most vectors
 * straddle two cache lines; and it sorts an unrolled loop by result, so that each addition waits for the last. */
RW_INLINE vi32 held_i32(vi32 v) {
    __asm__("" : "+" RW_IN_REGISTER(v));
    return v;
}

RW_INLINE vi32 load_i32(const void *source) { return held_i32(*(const unaligned_register *)source); }
RW_INLINE void store_i32(void *target, vi32 v) { *(unaligned_register *)target = v; }

/* As load_first_t and store_first_t, for up to 16 bytes. Two accesses that may overlap cover them: a call of memcpy,
 * and then waiting to read its pieces as one register, took several times as long. */
#if !RW_AVX512
RW_INLINE u64 load_both_ends(const char *source, size_t count, const size_t piece) {
    u64 first = 0, last = 0;
    __builtin_memcpy(&first, source, piece);
    __builtin_memcpy(&last, source + count - piece, piece);
    return first | last << 8 * (count - piece);
}

RW_INLINE void store_both_ends(char *target, u64 word, size_t count, const size_t piece) {
    const u64 last = word >> 8 * (count - piece);
    __builtin_memcpy(target, &word, piece);
    __builtin_memcpy(target + count - piece, &last, piece);
}

RW_INLINE vi32 load_first_bytes(const void *source, size_t count) {
    const size_t whole = count > 8 ? 8 : 0, left = count - whole;
    const char *const rest = (const char *)source + whole;
    const u64 end = left >= 4 ? load_both_ends(rest, left, 4) : left >= 2 ? load_both_ends(rest, left, 2)
                    : left    ? load_both_ends(rest, 1, 1)    : 0;
    return (vi32)(whole ? (ru64){load_both_ends(source, 8, 8), end} : (ru64){end});
}

RW_INLINE void store_first_bytes(void *target, vi32 v, size_t count) {
    const size_t whole = count > 8 ? 8 : 0, left = count - whole;
    char *const rest = (char *)target + whole;
    const u64 end = whole ? ((ru64)v)[1] : ((ru64)v)[0];
    if (whole) store_both_ends(target, ((ru64)v)[0], 8, 8);
    if (left >= 4) store_both_ends(rest, end, left, 4);
    else if (left >= 2) store_both_ends(rest, end, left, 2);
    else if (left) store_both_ends(rest, end, 1, 1);
}
#endif

#define RW_MEMORY_32(t)                                                                                          \
    RW_INLINE v##t held_##t(v##t v) { return (v##t)held_i32((vi32)v); }                                          \
    RW_INLINE v##t load_##t(const void *source) { return (v##t)load_i32(source); }                               \
    RW_INLINE void store_##t(void *target, v##t v) { store_i32(target, (vi32)v); }                               \
    RW_INLINE void bypass_##t(void *target, v##t v) { bypass_i32(target, (vi32)v); }                             \
    RW_INLINE v##t load_first_##t(const void *source, i64 count) { return (v##t)load_first_i32(source, count); } \
    RW_INLINE void store_first_##t(void *target, v##t v, i64 count) { store_first_i32(target, (vi32)v, count); }
RW_MEMORY_32(bool)
RW_MEMORY_32(f32)
RW_MEMORY_32(u32)

/* How many 32-bit words of `count` 64-bit lanes lie in the low register. */
RW_INLINE i64 low_words(i64 count) { return count < RW_LANES / 2 ? 2 * count : RW_LANES; }

#define RW_MEMORY_64(t)                                                                                  \
    RW_INLINE v##t held_##t(v##t v) {                                                                    \
        return (v##t){(r##t)held_i32((vi32)v.low), (r##t)held_i32((vi32)v.high)};                        \
    }                                                                                                    \
    RW_INLINE v##t load_##t(const void *source) {                                                        \
        return (v##t){(r##t)load_i32(source), (r##t)load_i32((const char *)source + RW_REGISTER_BYTES)}; \
    }                                                                                                    \
    RW_INLINE void store_##t(void *target, v##t v) {                                                     \
        store_i32(target, (vi32)v.low);                                                                  \
        store_i32((char *)target + RW_REGISTER_BYTES, (vi32)v.high);                                     \
    }                                                                                                    \
    RW_INLINE void bypass_##t(void *target, v##t v) {                                                    \
        bypass_i32(target, (vi32)v.low);                                                                 \
        bypass_i32((char *)target + RW_REGISTER_BYTES, (vi32)v.high);                                    \
    }                                                                                                    \
    RW_INLINE v##t load_first_##t(const void *source, i64 count) {                                       \
        const i64 words = low_words(count);                                                              \
        const vi32 high = load_first_i32((const char *)source + 4 * words, 2 * count - words);           \
        return (v##t){(r##t)load_first_i32(source, words), (r##t)high};                                  \
    }                                                                                                    \
    RW_INLINE void store_first_##t(void *target, v##t v, i64 count) {                                    \
        const i64 words = low_words(count);                                                              \
        store_first_i32(target, (vi32)v.low, words);                                                     \
        store_first_i32((char *)target + 4 * words, (vi32)v.high, 2 * count - words);                    \
    }
RW_MEMORY_64(f64)
RW_MEMORY_64(i64)
RW_MEMORY_64(u64)

#define RW_BROADCAST(t)                                 \
    RW_INLINE v##t broadcast_##t(const void *source) {  \
        t value;                                        \
        __builtin_memcpy(&value, source, sizeof value); \
        return splat_##t(value);                        \
    }
RW_BROADCAST(f32)
RW_BROADCAST(f64)
RW_BROADCAST(i32)
RW_BROADCAST(u32)
RW_BROADCAST(i64)
RW_BROADCAST(u64)
RW_INLINE vbool broadcast_bool(const void *source) { return broadcast_i32(source); }
