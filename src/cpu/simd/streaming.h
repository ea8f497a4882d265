/* Writing results past the cache. That spares reading each line before it is overwritten, but only if all of the line
 * is written at once, so a step first brings its position to a line's start, and streams the odd ends word by word. */
#pragma once

#include "simd.h"
#include "step.h"

RW_INLINE void stream_words(char *to, const char *from, ptrdiff_t bytes) {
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
    else stream_words(to, from, bytes);
}

/* `bytes` is a constant, and `to` a multiple of it. */
RW_INLINE void stream_part_of_register(char *to, const char *from, const size_t bytes) {
#if RW_AVX512 || RW_AVX2
#define RW_STREAM_OF(size)                                                  \
    if (bytes == size) {                                                    \
        i32 part __attribute__((vector_size(size)));                        \
        __builtin_memcpy(&part, from, size);                                \
        __asm__("vmovntps %1, %0" : "=m"(*(char (*)[size])to) : "v"(part)); \
        return;                                                             \
    }
    RW_STREAM_OF(32)
    RW_STREAM_OF(16)
#endif
    stream_words(to, from, bytes);
}

RW_INLINE ptrdiff_t bytes_to_vector(const char *address) { return -(uintptr_t)address % RW_REGISTER_BYTES; }

/* From a lane to the next address at which a vector of its type can be streamed. */
#define RW_BYTES_TO_STREAM(t, slot, line, lane) \
    (bytes_to_vector(RW_AT(t, slot, line, lane)) % RW_VECTOR_BYTES(t))

/* The lanes of a line that come before its first aligned vector. */
#define RW_HEAD(t, slot, line) \
    ((slot).streams ? rw_least(RW_BYTES_TO_STREAM(t, slot, line, 0) / sizeof(lane_##t), inner) : 0)

#define RW_STREAMS(t, slot, line, head) ((slot).streams && !RW_BYTES_TO_STREAM(t, slot, line, head))

#define RW_PUT(t)                                                                            \
    RW_INLINE void put_##t(char *to, v##t v, int streams) {                                  \
        if (streams) stream_##t(to, v);                                                      \
        else store_##t(to, v);                                                               \
    }                                                                                        \
    RW_INLINE void put_first_##t(char *to, v##t v, int count, int streams) {                 \
        char lanes[sizeof v];                                                                \
        if (streams) store_##t(lanes, v), stream_words(to, lanes, count * sizeof(lane_##t)); \
        else store_first_##t(to, v, count);                                                  \
    }
RW_PUT(bool)
RW_PUT(f32)
RW_PUT(i32)
RW_PUT(u32)
RW_PUT(f64)
RW_PUT(i64)
RW_PUT(u64)
