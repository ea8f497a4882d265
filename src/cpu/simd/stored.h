/* What steps need of memory beyond the compute types: narrow dtypes, read and written where they lie, and gathers.
 * Generated code includes this header. */
#pragma once

#include "bypass.h"

#define RW_STORED(s, t, Item)                                                               \
    typedef Item lane_stored_##s;                                                           \
    RW_INLINE v##t load_stored_##s(const void *from) { return widen_##s(from); }            \
    RW_INLINE void store_stored_##s(void *to, v##t v) { pack_##s(to, v); }                  \
    RW_INLINE v##t load_first_stored_##s(const void *from, int count) {                     \
        const vi32 items = load_first_bytes(from, count * sizeof(Item));                    \
        return widen_##s(&items);                                                           \
    }                                                                                       \
    RW_INLINE vi32 packed_##s(v##t v) {                                                     \
        vi32 items = {0};                                                                   \
        pack_##s(&items, v);                                                                \
        return items;                                                                       \
    }                                                                                       \
    RW_INLINE void store_first_stored_##s(void *to, v##t v, int count) {                    \
        store_first_bytes(to, packed_##s(v), count * sizeof(Item));                         \
    }                                                                                       \
    RW_INLINE void put_stored_##s(char *to, v##t v, int bypasses) {                         \
        char items[RW_LANES * sizeof(Item)];                                                \
        if (bypasses) pack_##s(items, v), bypass_part_of_register(to, items, sizeof items); \
        else pack_##s(to, v);                                                               \
    }                                                                                       \
    RW_INLINE void put_first_stored_##s(char *to, v##t v, int count, int bypasses) {        \
        const vi32 items = packed_##s(v);                                                   \
        if (bypasses) write_part_of_line(to, (const char *)&items, count * sizeof(Item));   \
        else store_first_bytes(to, items, count * sizeof(Item));                            \
    }
RW_STORED(bool, bool, uint8_t)
RW_STORED(f16, f32, uint16_t)
RW_STORED(bf16, f32, uint16_t)
RW_STORED(f8, f32, uint8_t)
RW_STORED(i8, i32, uint8_t)
RW_STORED(u8, i32, uint8_t)
RW_STORED(i16, i32, uint16_t)
RW_STORED(u16, i32, uint16_t)

/* Each of `count` rows' items at its own column, clamped: whether that was in range is for the checks to say. */
RW_INLINE void gather_items(char *items, rw_view from, vi64 columns, ptrdiff_t length, ptrdiff_t first, ptrdiff_t count,
                            int across, const int item_bytes) {
    const ptrdiff_t lane_stride = from.has_lanes ? item_bytes : 0;
    const ptrdiff_t row_stride = across ? lane_stride : from.stride, column_stride = across ? from.stride : lane_stride;
    i64 wanted[RW_LANES];
    store_i64(wanted, minimum_i64(maximum_i64(columns, splat_i64(0)), splat_i64(length - 1)));
    for (ptrdiff_t row = 0; row < count; row++)
        __builtin_memcpy(items + row * item_bytes, from.base + (first + row) * row_stride + wanted[row] * column_stride,
                         item_bytes);
}

#define RW_EACH_VECTOR(lanes) for (ptrdiff_t i = 0; i < (lanes); i += RW_LANES)

#define RW_COPY_LANES(t, to, from, lanes) \
    RW_EACH_VECTOR(lanes) store_##t(RW_AT(t, to, 0, i), load_##t(RW_AT(t, from, 0, i)))

/* All the items are stored before any is loaded as a vector, which would otherwise wait for the stores to finish. */
#define RW_GATHER(t, to, from, columns, length, rows, across)                                                      \
    {                                                                                                              \
        char items[RW_LARGEST_GROUP * sizeof(lane_##t)] = {0};                                                      \
        RW_EACH_VECTOR(rows) {                                                                                     \
            const vi64 wanted = columns.has_lanes ? load_i64(RW_AT(i64, columns, 0, i)) : broadcast_i64(columns.base); \
            gather_items(items + i * sizeof(lane_##t), from, wanted, length, i, rw_least(RW_LANES, rows - i), across, \
                         sizeof(lane_##t));                                                                        \
        }                                                                                                          \
        RW_EACH_VECTOR(rows) {                                                                                     \
            const __auto_type lanes = load_##t(items + i * sizeof(lane_##t));                                      \
            __builtin_memcpy(to.base + i / RW_LANES * sizeof lanes, &lanes, sizeof lanes);                         \
        }                                                                                                          \
    }

RW_INLINE int any_row(rw_view bools, ptrdiff_t rows) {
    vbool found = {0};
    RW_EACH_VECTOR(rows) found |= load_bool(RW_AT(bool, bools, 0, i)) & first_lanes(rw_least(RW_LANES, rows - i));
    return any_lane(found);
}

/* Lets RW_WALKED read a line without a branch, whether it has lanes or is one value: that is walked at a pace of 0. */
#define RW_EITHER_KIND(t, view, line)                                    \
    _Alignas(RW_REGISTER_BYTES) char view##_same[RW_VECTOR_BYTES(t)];    \
    const char *view##_line = RW_AT(t, view, line, 0);                   \
    const ptrdiff_t view##_pace = view.has_lanes ? sizeof(lane_##t) : 0; \
    if (!view.has_lanes) store_##t(view##_same, broadcast_##t(view##_line)), view##_line = view##_same

#define RW_WALKED(view, lane) (view##_line + (lane) * view##_pace)
