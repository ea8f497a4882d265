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
    }
}

/* Makes items adjacent. Reversed runs of words, and every other word, are common enough to go by the vector. */
static void copy_together(char *to, const char *from, ptrdiff_t stride, ptrdiff_t count, int item_bytes) {
    const int wide = item_bytes == 8, each = RW_LANES >> wide;
    ptrdiff_t at = 0;
    if (item_bytes >= 4 && stride == -item_bytes) {
        const vi32 backwards = (RW_LANES - 1 - iota_i32(0)) ^ wide;
        for (; at + each <= count; at += each)
            store_i32(to + at * item_bytes, permute_32(load_i32(from + (at + each - 1) * stride), backwards));
    } else if (item_bytes >= 4 && stride == 2 * item_bytes) {
        /* The gap after the last item may not be there to read. */
        for (; at + each < count; at += each) {
            const vi32 low = load_i32(from + at * stride), high = load_i32(from + at * stride + RW_REGISTER_BYTES);
            store_i32(to + at * item_bytes, wide ? unzip_even_64(low, high) : even_lanes_i32(low, high));
        }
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
