/* Runs of adjacent elements, from their stored form to lanes and back. Nothing beyond a run is touched. */
#pragma once

#include <string.h>

#include "movers.h"
#include "bypass.h"

#define PIECE 512 /* Elements that pass through the stack at a time. */

RW_INLINE vi32 swap_items(vi32 v, int item_bytes) {
    return item_bytes == 2 ? swap_bytes_16(v) : item_bytes == 4 ? swap_bytes_32(v) : swap_bytes_64(v);
}

static void copy_swapped(char *to, const char *from, ptrdiff_t bytes, int item_bytes) {
    ptrdiff_t at = 0;
    for (; at + RW_REGISTER_BYTES <= bytes; at += RW_REGISTER_BYTES)
        store_i32(to + at, swap_items(load_i32(from + at), item_bytes));
    for (; at < bytes; at++) to[at] = from[at ^ (item_bytes - 1)];
}

static inline void copy_words(char *to, const char *from, ptrdiff_t words) {
    if (words < RW_LANES) {
        store_first_i32(to, load_first_i32(from, (int)words), (int)words);
        return;
    }
    for (ptrdiff_t at = 0; at + RW_LANES < words; at += RW_LANES) store_i32(to + 4 * at, load_i32(from + 4 * at));
    store_i32(to + 4 * (words - RW_LANES), load_i32(from + 4 * (words - RW_LANES)));
}

#define FOR_NARROW_STORAGE(DO) \
    DO(RW_BOOL, bool, bool, 1) \
    DO(RW_F16, f16, f32, 2)    \
    DO(RW_BF16, bf16, f32, 2)  \
    DO(RW_F8, f8, f32, 1)      \
    DO(RW_I8, i8, i32, 1)      \
    DO(RW_U8, u8, i32, 1)      \
    DO(RW_I16, i16, i32, 2)    \
    DO(RW_U16, u16, i32, 2)

/* `count` is a whole vector or more, so the last vector can step back and overlap the one before. */
static void widen_vectors(rw_storage storage, char *lanes, const char *items, ptrdiff_t count) {
    const ptrdiff_t last = count - RW_LANES;
    switch (storage) {
#define WIDEN(name, s, t, bytes)                                                                                    \
    case name:                                                                                                      \
        for (ptrdiff_t at = 0; at < last; at += RW_LANES) store_##t(lanes + 4 * at, widen_##s(items + bytes * at)); \
        store_##t(lanes + 4 * last, widen_##s(items + bytes * last));                                               \
        break;
        FOR_NARROW_STORAGE(WIDEN)
    case RW_WORDS: break;
    }
}

static void pack_vectors(rw_storage storage, char *items, const char *lanes, ptrdiff_t count) {
    const ptrdiff_t last = count - RW_LANES;
    switch (storage) {
#define PACK(name, s, t, bytes)                                                                                   \
    case name:                                                                                                    \
        for (ptrdiff_t at = 0; at < last; at += RW_LANES) pack_##s(items + bytes * at, load_##t(lanes + 4 * at)); \
        pack_##s(items + bytes * last, load_##t(lanes + 4 * last));                                               \
        break;
        FOR_NARROW_STORAGE(PACK)
    case RW_WORDS: break;
    }
}

/* `count` is at most PIECE. */
static inline void load_piece(const rw_format *format, char *lanes, const char *items, ptrdiff_t count) {
    const ptrdiff_t bytes = count * format->item_bytes;
    char native[2 * PIECE], wide[RW_REGISTER_BYTES];
    if (format->storage == RW_WORDS) {
        if (format->swapped) copy_swapped(lanes, items, bytes, format->item_bytes);
        else copy_words(lanes, items, bytes / 4);
        return;
    }
    if (count < RW_LANES) memset(native, 0, 2 * RW_LANES);
    if (format->swapped) copy_swapped(native, items, bytes, format->item_bytes);
    else if (count < RW_LANES) memcpy(native, items, bytes);
    if (count >= RW_LANES) {
        widen_vectors(format->storage, lanes, format->swapped ? native : items, count);
    } else {
        widen_vectors(format->storage, wide, native, RW_LANES);
        copy_words(lanes, wide, count);
    }
}

static inline void store_piece(const rw_format *format, char *items, const char *lanes, ptrdiff_t count) {
    const ptrdiff_t bytes = count * format->item_bytes;
    char native[2 * PIECE], wide[RW_REGISTER_BYTES];
    if (format->storage == RW_WORDS) {
        if (format->swapped) copy_swapped(items, lanes, bytes, format->item_bytes);
        else copy_words(items, lanes, bytes / 4);
        return;
    }
    if (count >= RW_LANES) {
        pack_vectors(format->storage, format->swapped ? native : items, lanes, count);
    } else {
        store_i32(wide, load_first_i32(lanes, (int)count));
        pack_vectors(format->storage, native, wide, RW_LANES);
    }
    if (format->swapped) copy_swapped(items, native, bytes, format->item_bytes);
    else if (count < RW_LANES) memcpy(items, native, bytes);
}

static void copy_strided(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride, ptrdiff_t count,
                         int item_bytes) {
    switch (item_bytes) {
#define COPY(bytes)                                                      \
    case bytes:                                                          \
        _Pragma("GCC unroll 4") for (ptrdiff_t at = 0; at < count; at++) \
            memcpy(to + at * to_stride, from + at * from_stride, bytes); \
        break;
        COPY(1)
        COPY(2)
        COPY(4)
        COPY(8)
        COPY(16)
    }
}

/* Copies `count` runs of a few bytes each, in the widest pieces that fit. The last steps back over the one before. */
static inline void copy_runs(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride, ptrdiff_t count,
                             ptrdiff_t run_bytes) {
    int piece = 16;
    while (piece > run_bytes) piece /= 2;
    for (ptrdiff_t next = 0; next < run_bytes; next += piece) {
        const ptrdiff_t at = rw_least(next, run_bytes - piece);
        copy_strided(to + at, to_stride, from + at, from_stride, count, piece);
    }
}

#define EVEN_2(i) 4 * (i), 4 * (i) + 2
#define EVEN_4(i) EVEN_2(2 * (i)), EVEN_2(2 * (i) + 1)
RW_INLINE vi32 even_bytes(vi32 a, vi32 b) { return (vi32)RW_SHUFFLE(ru8, (ru8)a, (ru8)b, RW_EACH_32(EVEN_4)); }
RW_INLINE vi32 even_halves(vi32 a, vi32 b) { return (vi32)RW_SHUFFLE(ru16, (ru16)a, (ru16)b, RW_EACH_32(EVEN_2)); }

/* Makes items adjacent. Reversed runs of words, and every other item, are common enough to go by the vector. */
static void copy_together(char *to, const char *from, ptrdiff_t stride, ptrdiff_t count, int item_bytes) {
    const int wide = item_bytes == 8, each = RW_REGISTER_BYTES >> __builtin_ctz(item_bytes);
    ptrdiff_t at = 0;
    if (item_bytes >= 4 && stride == -item_bytes) {
        const vi32 backwards = (RW_LANES - 1 - iota_i32(0)) ^ wide;
        for (; at + each <= count; at += each)
            store_i32(to + at * item_bytes, permute_32(load_i32(from + (at + each - 1) * stride), backwards));
    } else if (stride == 2 * item_bytes && count > each) {
        /* The gap after the last item may not be there to read, so the last vector steps back to end before it. */
#define EVERY_OTHER(bytes, even_items)                                                      \
    for (ptrdiff_t next = 0; item_bytes == bytes && next < count - 1; next += each) {       \
        const ptrdiff_t first = rw_least(next, count - 1 - each);                           \
        const char *const low = from + 2 * bytes * first, *const high = low + sizeof(vi32); \
        store_i32(to + bytes * first, even_items(load_i32(low), load_i32(high)));           \
    }
        EVERY_OTHER(1, even_bytes)
        EVERY_OTHER(2, even_halves)
        EVERY_OTHER(4, even_lanes_i32)
        EVERY_OTHER(8, unzip_even_64)
        at = count - 1;
    }
    copy_strided(to + at * item_bytes, item_bytes, from + at * stride, stride, count - at, item_bytes);
}

static inline vi32 repeated(const char *lane, int lane_bytes) {
    char both[2 * RW_REGISTER_BYTES];
    if (lane_bytes == 4) return broadcast_i32(lane);
    store_i64(both, broadcast_i64(lane));
    return load_i32(both);
}

static void repeat_lane(char *lanes, const char *lane, ptrdiff_t count, int lane_bytes) {
    const vi32 pattern = repeated(lane, lane_bytes);
    const ptrdiff_t words = count * lane_bytes / 4;
    if (words < RW_LANES) {
        store_first_i32(lanes, pattern, (int)words);
        return;
    }
    for (ptrdiff_t at = 0; at + RW_LANES < words; at += RW_LANES) store_i32(lanes + 4 * at, pattern);
    store_i32(lanes + 4 * (words - RW_LANES), pattern);
}
