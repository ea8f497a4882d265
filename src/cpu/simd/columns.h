/* How a loop reads and writes one element of each of a vector of rows. Lanes run across the rows, however those lie.
 *
 * The vector holds `count` rows from `row` on. A `column` is the same for all of them; `columns` has one for each.
 * A read is clamped to the row, and a write outside it is dropped.
 */
#pragma once

#include "simd.h"
#include "step.h"

typedef struct {
    char *base;
    ptrdiff_t row_step, column_step, length;
} rw_rows;

RW_INLINE rw_rows rw_rows_of(rw_view view, ptrdiff_t length, int across, ptrdiff_t lane_step) {
    return across ? (rw_rows){view.base, lane_step, view.stride, length}
                  : (rw_rows){view.base, view.stride, lane_step, length};
}

#define RW_IN_ROWS(rows, row, column) ((rows).base + (row) * (rows).row_step + (column) * (rows).column_step)

#define RW_COLUMNS(t)                                                                                                 \
    RW_INLINE v##t read_columns_##t(rw_rows rows, ptrdiff_t row, int count, vi64 columns) {                           \
        i64 wanted[RW_LANES];                                                                                         \
        lane_##t items[RW_LANES] = {0};                                                                               \
        store_i64(wanted, maximum_i64(minimum_i64(columns, splat_i64(rows.length - 1)), splat_i64(0)));               \
        for (int lane = 0; lane < (rows.length ? count : 0); lane++)                                                  \
            __builtin_memcpy(&items[lane], RW_IN_ROWS(rows, row + lane, wanted[lane]), sizeof *items);                \
        return load_##t(items);                                                                                       \
    }                                                                                                                 \
    RW_INLINE v##t read_column_##t(rw_rows rows, ptrdiff_t row, int count, i64 column) {                              \
        if (__builtin_expect((u64)column >= (u64)rows.length, 0)) {                                                   \
            if (!rows.length) return splat_##t(0);                                                                    \
            column = column < 0 ? 0 : rows.length - 1;                                                                \
        }                                                                                                             \
        const char *at = RW_IN_ROWS(rows, row, column);                                                               \
        if (rows.row_step == sizeof(lane_##t))                                                                        \
            return __builtin_expect(count == RW_LANES, 1) ? load_##t(at) : load_first_##t(at, count);                 \
        if (!rows.row_step || count == 1) return broadcast_##t(at);                                                   \
        lane_##t items[RW_LANES] = {0};                                                                               \
        for (int lane = 0; lane < count; lane++)                                                                      \
            __builtin_memcpy(&items[lane], at + lane * rows.row_step, sizeof *items);                                 \
        return load_##t(items);                                                                                       \
    }                                                                                                                 \
    RW_INLINE void write_columns_##t(rw_rows rows, ptrdiff_t row, int count, vi64 columns, v##t values, vbool mask) { \
        i64 wanted[RW_LANES];                                                                                         \
        lane_##t items[RW_LANES];                                                                                     \
        store_i64(wanted, where_i64(mask, columns, splat_i64(-1)));                                                   \
        store_##t(items, values);                                                                                     \
        for (int lane = 0; lane < count; lane++)                                                                      \
            if ((u64)wanted[lane] < (u64)rows.length)                                                                 \
                __builtin_memcpy(RW_IN_ROWS(rows, row + lane, wanted[lane]), &items[lane], sizeof *items);            \
    }                                                                                                                 \
    RW_INLINE void write_column_##t(rw_rows rows, ptrdiff_t row, int count, i64 column, v##t values) {                \
        if (__builtin_expect((u64)column >= (u64)rows.length, 0)) return;                                             \
        char *at = RW_IN_ROWS(rows, row, column);                                                                     \
        lane_##t items[RW_LANES];                                                                                     \
        if (rows.row_step != sizeof *items) {                                                                         \
            store_##t(items, values);                                                                                 \
            for (int lane = 0; lane < count; lane++)                                                                  \
                __builtin_memcpy(at + lane * rows.row_step, &items[lane], sizeof *items);                             \
        } else if (__builtin_expect(count == RW_LANES, 1)) {                                                          \
            store_##t(at, values);                                                                                    \
        } else {                                                                                                      \
            store_first_##t(at, values, count);                                                                       \
        }                                                                                                             \
    }
RW_COLUMNS(bool)
RW_COLUMNS(f32)
RW_COLUMNS(i32)
RW_COLUMNS(u32)
RW_COLUMNS(f64)
RW_COLUMNS(i64)
RW_COLUMNS(u64)
