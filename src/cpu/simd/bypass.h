/* Writing results past the cache. That spares reading each line before it is overwritten, but only if all of the line
 * is written at once, so a step first brings its position to a line's start, and writes the odd ends word by word. */
#pragma once

#include "simd.h"
#include "step.h"

RW_INLINE void bypass_words(char *to, const char *from, ptrdiff_t bytes) {
    for (ptrdiff_t at = 0; at < bytes; at += 4) {
        int32_t word;
        __builtin_memcpy(&word, from + at, 4);
#if defined(__x86_64__)
        __asm__("movnti %1, %0" : "=m"(*(int32_t *)(to + at)) : "r"(word));
#else
        __builtin_memcpy(to + at, &word, 4);
#endif
    }
}

RW_INLINE void write_part_of_line(char *to, const char *from, ptrdiff_t bytes) {
    if (((uintptr_t)to | bytes) % 4) __builtin_memcpy(to, from, bytes);
    else bypass_words(to, from, bytes);
}

/* `bytes` is a constant, and `to` a multiple of it. */
RW_INLINE void bypass_part_of_register(char *to, const char *from, const size_t bytes) {
#if RW_AVX512 || RW_AVX2
#define RW_BYPASS_OF(size)                                                  \
    if (bytes == size) {                                                    \
        i32 part __attribute__((vector_size(size)));                        \
        __builtin_memcpy(&part, from, size);                                \
        __asm__("vmovntps %1, %0" : "=m"(*(char (*)[size])to) : "v"(part)); \
        return;                                                             \
    }
    RW_BYPASS_OF(32)
    RW_BYPASS_OF(16)
#endif
    bypass_words(to, from, bytes);
}

RW_INLINE ptrdiff_t bytes_to_vector(const char *address) { return -(uintptr_t)address % RW_REGISTER_BYTES; }

/* From a lane to the next address at which a vector of its type can bypass the cache. */
#define RW_BYTES_TO_BYPASS(t, view, line, lane) \
    (bytes_to_vector(RW_AT(t, view, line, lane)) % RW_VECTOR_BYTES(t))

/* The lanes of a line that come before its first aligned vector. */
#define RW_HEAD(t, view, line) \
    ((view).bypasses ? rw_least(RW_BYTES_TO_BYPASS(t, view, line, 0) / sizeof(lane_##t), inner) : 0)

#define RW_BYPASSES(t, view, line, head) ((view).bypasses && !RW_BYTES_TO_BYPASS(t, view, line, head))

#define RW_PUT(t)                                                                             \
    RW_INLINE void put_##t(char *to, v##t v, int bypasses) {                                  \
        if (bypasses) bypass_##t(to, v);                                                      \
        else store_##t(to, v);                                                                \
    }                                                                                         \
    RW_INLINE void put_first_##t(char *to, v##t v, int count, int bypasses) {                 \
        char lanes[sizeof v];                                                                 \
        if (bypasses) store_##t(lanes, v), bypass_words(to, lanes, count * sizeof(lane_##t)); \
        else store_first_##t(to, v, count);                                                   \
    }
RW_PUT(bool)
RW_PUT(f32)
RW_PUT(i32)
RW_PUT(u32)
RW_PUT(f64)
RW_PUT(i64)
RW_PUT(u64)
