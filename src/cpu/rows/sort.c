/* The steps of a `Sort`. Their arguments: the keys, the values in order, the length, whether the order is descending,
 * and then those of `sort_values`, `sort_ranks` or `sort_columns`, at the end of `sorting.h`.
 *
 * Every dtype is turned into signed integers in the same order, so the work is written once for each width.
 */
#include <string.h>

#include "rows.h"
#include "simd.h"

typedef enum { SIGNED, UNSIGNED, FLOATING } kind;

typedef struct {
    rw_strip keys, values, columns, pairs;
    ptrdiff_t rows, length;
    kind kind;
    int descending, columns_are_wide;
} sort;

#define AT(type, strip, row, column) (&RW_ELEMENT(type, strip, row, column))

enum {
    MOST_RANKS = 16,
    SORTED_OUTRIGHT = 320, /* Below this, NumPy's sort is quicker than another round of selection. */
    MOST_SAMPLED = 1024,
    MOST_BUCKETS = 4096,
    NETWORK_BYTES = 24 << 10, /* What a network works on at once, so as to stay in the first cache. */
};

RW_INLINE void set_column(sort s, ptrdiff_t row, ptrdiff_t at, int64_t column) {
    if (s.columns_are_wide) *AT(int64_t, s.columns, row, at) = column;
    else *AT(int32_t, s.columns, row, at) = (int32_t)column;
}

#define PASTE(a, b) a##b
#define JOINED(a, b) PASTE(a, b)

#define BITS 32
#define Key int32_t
#define Unsigned uint32_t
#define Keys vi32
#define R(name) name##_i32
#define INFINITE 0x7f800000
#include "sorting.h"

#define BITS 64
#define Key int64_t
#define Unsigned uint64_t
#define Keys ri64
#define R(name) name##_ri64
#define INFINITE 0x7ff0000000000000
#include "sorting.h"

#define STEPS(t, bits, own)                                                           \
    RW_ROWS_STEP(rw_sort_values_##t) { sort_values##bits(tile, args, own); }          \
    RW_ROWS_STEP(rw_sort_ranks_##t) { sort_ranks##bits(tile, args, own); }            \
    RW_ROWS_STEP(rw_sort_columns_##t) { sort_columns##bits(tile, args, own); }
STEPS(f32, 32, FLOATING)
STEPS(i32, 32, SIGNED)
STEPS(u32, 32, UNSIGNED)
STEPS(f64, 64, FLOATING)
STEPS(i64, 64, SIGNED)
STEPS(u64, 64, UNSIGNED)
