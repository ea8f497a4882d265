/* The steps that change a loop's carried rows, for those rows of a block that a per-row mask marks. */
#include "columns.h"
#include "rows.h"

/* A vector of an argument that is per row, or uniform. */
#define RW_LANES_OF(t, number, row)                                                   \
    (RW_ARGUMENT(number).has_lanes ? load_##t(RW_AT(t, RW_ARGUMENT(number), 0, row)) \
                                   : broadcast_##t(RW_ARGUMENT(number).base))

/* Their first arguments: the carried row, its size, and the mask. */
#define RW_CARRY(t)                                                                                        \
    /* Then the column, the value, and whether all rows agree on the column. */                            \
    RW_ROWS_STEP(rw_store_element_##t) {                                                                   \
        const rw_rows rows = rw_rows_of(RW_ARGUMENT(0), RW_SIZE(1), RW_IS_ACROSS, sizeof(t));              \
        for (ptrdiff_t row = 0; row < tile->inner; row += RW_LANES) {                                      \
            const int count = (int)rw_least(RW_LANES, tile->inner - row);                                  \
            const vbool mask = RW_LANES_OF(bool, 2, row);                                                  \
            const v##t values = RW_LANES_OF(t, 4, row);                                                    \
            if (RW_IS_ACROSS && *(const int32_t *)RW_ARGUMENT(5).base) {                                   \
                const v##t old = read_column_##t(rows, row, count, RW_SIZE(3));                            \
                write_column_##t(rows, row, count, RW_SIZE(3), where_##t(mask, values, old));              \
            } else {                                                                                       \
                write_columns_##t(rows, row, count, RW_LANES_OF(i64, 3, row), values, mask);               \
            }                                                                                              \
        }                                                                                                  \
    }                                                                                                      \
    /* Then the row to copy. */                                                                            \
    RW_ROWS_STEP(rw_copy_row_##t) {                                                                        \
        const rw_rows to = rw_rows_of(RW_ARGUMENT(0), RW_SIZE(1), RW_IS_ACROSS, sizeof(t));                \
        const rw_rows from = rw_rows_of(RW_ARGUMENT(3), RW_SIZE(1), RW_IS_ACROSS, sizeof(t));              \
        for (ptrdiff_t row = 0; !RW_IS_ACROSS && row < tile->inner; row++)                                 \
            if (((const lane_bool *)RW_ARGUMENT(2).base)[row * RW_ARGUMENT(2).has_lanes])                  \
                __builtin_memcpy(RW_IN_ROWS(to, row, 0), RW_IN_ROWS(from, row, 0), to.length * sizeof(t)); \
        for (ptrdiff_t column = 0; RW_IS_ACROSS && column < to.length; column++)                           \
            for (ptrdiff_t row = 0; row < tile->inner; row += RW_LANES) {                                  \
                const int count = (int)rw_least(RW_LANES, tile->inner - row);                              \
                const v##t values = read_column_##t(from, row, count, column);                             \
                const v##t old = read_column_##t(to, row, count, column);                                  \
                write_column_##t(to, row, count, column, where_##t(RW_LANES_OF(bool, 2, row), values, old)); \
            }                                                                                              \
    }

RW_CARRY(i32)
RW_CARRY(i64)
