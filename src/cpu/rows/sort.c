/* The steps of a `Sort`. Their arguments: keys, the keys in order, their columns, the length, whether the order is
 * descending, and whether the columns are int64. */
#include "rows.h"

#define RW_COLUMN(at) (wide ? RW_ELEMENT(int64_t, columns, row, at) : RW_ELEMENT(int32_t, columns, row, at))
#define RW_SET_COLUMN(at, column) \
    (wide ? (RW_ELEMENT(int64_t, columns, row, at) = (column)) : (RW_ELEMENT(int32_t, columns, row, at) = (column)))

/* A heap sort of each row's column numbers. */
#define RW_SORT(t, type)                                                                                   \
    static inline int precedes_##t(rw_strip keys, ptrdiff_t row, int64_t i, int64_t j, int descending) {   \
        const type a = RW_ELEMENT(type, keys, row, descending ? j : i);                                    \
        const type b = RW_ELEMENT(type, keys, row, descending ? i : j);                                    \
        return a == b || (a != a && b != b) ? i < j : a < b || b != b;                                     \
    }                                                                                                      \
    RW_ROWS_STEP(rw_sort_##t) {                                                                            \
        const int descending = *(const int32_t *)RW_ARGUMENT(4).base != 0;                                 \
        const int wide = *(const int32_t *)RW_ARGUMENT(5).base != 0;                                       \
        const rw_strip keys = RW_STRIP(0, type), sorted = RW_STRIP(1, type);                               \
        const rw_strip columns = wide ? RW_STRIP(2, int64_t) : RW_STRIP(2, int32_t);                       \
        const ptrdiff_t length = RW_SIZE(3);                                                               \
        for (ptrdiff_t row = 0; row < tile->inner; row++) {                                                \
            for (ptrdiff_t at = 0; at < length; at++) RW_SET_COLUMN(at, at);                               \
            for (ptrdiff_t unheaped = length / 2, size = length; size > 1;) {                              \
                ptrdiff_t at = unheaped ? --unheaped : (size--, -1), child;                                \
                const int64_t sinking = RW_COLUMN(at < 0 ? size : at);                                     \
                if (at < 0) RW_SET_COLUMN(size, RW_COLUMN(at = 0));                                        \
                for (; (child = 2 * at + 1) < size; at = child) {                                          \
                    if (child + 1 < size)                                                                  \
                        child += precedes_##t(keys, row, RW_COLUMN(child), RW_COLUMN(child + 1), descending); \
                    if (!precedes_##t(keys, row, sinking, RW_COLUMN(child), descending)) break;            \
                    RW_SET_COLUMN(at, RW_COLUMN(child));                                                   \
                }                                                                                          \
                RW_SET_COLUMN(at, sinking);                                                                \
            }                                                                                              \
            for (ptrdiff_t at = 0; at < length; at++)                                                      \
                RW_ELEMENT(type, sorted, row, at) = RW_ELEMENT(type, keys, row, RW_COLUMN(at));            \
        }                                                                                                  \
    }

RW_SORT(f32, float)
RW_SORT(f64, double)
RW_SORT(i32, int32_t)
RW_SORT(u32, uint32_t)
RW_SORT(i64, int64_t)
RW_SORT(u64, uint64_t)
