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

RW_INLINE ptrdiff_t bytes_to_vector(const char *address) { return -(uintptr_t)address % RW_REGISTER_BYTES; }

/* The lanes of a line that come before its first aligned vector. */
#define RW_HEAD(t, slot, line) \
    ((slot).streams ? rw_least(bytes_to_vector(RW_AT(t, slot, line, 0)) / sizeof(lane_##t), inner) : 0)

#define RW_STREAMS(t, slot, line, head) ((slot).streams && !bytes_to_vector(RW_AT(t, slot, line, head)))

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
