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
    int64_t least; /* No key of the row at hand is below it. */
} sort;

#define AT(type, strip, row, column) (&RW_ELEMENT(type, strip, row, column))

enum {
    MOST_RANKS = 16,
    SORTED_OUTRIGHT = 320, /* Below this, NumPy's sort is quicker than another round of selection. */
    MOST_SAMPLED = 1024,
    MOST_BUCKETS = 4096,
    MOST_COUNTED = 1 << 16, /* Keys that lie within so few of each other are counted, with the counts in cache. */
    NETWORK_BYTES = 24 << 10, /* What a network works on at once, so as to stay in the first cache. */
};

RW_INLINE void set_column(sort s, ptrdiff_t row, ptrdiff_t at, int64_t column) {
    if (s.columns_are_wide) *AT(int64_t, s.columns, row, at) = column;
    else *AT(int32_t, s.columns, row, at) = (int32_t)column;
}

#if RW_AVX2
/* What AVX-512 has instructions for. The table has, for each mask of eight lanes, the set lanes' numbers as nibbles. */
#define SET_BELOW(mask, lane) __builtin_popcount((mask) & ((1 << (lane)) - 1))
#define PLACED(mask, lane) ((uint32_t)((mask) >> (lane) & 1) * (lane) << 4 * SET_BELOW(mask, lane))
#define ORDER(m) (PLACED(m, 1) | PLACED(m, 2) | PLACED(m, 3) | PLACED(m, 4) | PLACED(m, 5) | PLACED(m, 6) | PLACED(m, 7))
#define ORDERS_4(m) ORDER(m), ORDER((m) + 1), ORDER((m) + 2), ORDER((m) + 3)
#define ORDERS_16(m) ORDERS_4(m), ORDERS_4((m) + 4), ORDERS_4((m) + 8), ORDERS_4((m) + 12)
#define ORDERS_64(m) ORDERS_16(m), ORDERS_16((m) + 16), ORDERS_16((m) + 32), ORDERS_16((m) + 48)
static const uint32_t orders[256] = {ORDERS_64(0), ORDERS_64(64), ORDERS_64(128), ORDERS_64(192)};

RW_INLINE unsigned lanes_at_least32(vi32 a, vi32 b) { return __builtin_ia32_movmskps256((vf32)(b > a)) ^ 255; }
RW_INLINE unsigned lanes_at_least64(ri64 a, ri64 b) { return __builtin_ia32_movmskpd256((rf64)(b > a)) ^ 15; }
RW_INLINE vi32 compressed32(vi32 v, unsigned mask) { return permute_32(v, splat_i32(orders[mask]) >> 4 * iota_i32(0) & 7); }
RW_INLINE ri64 compressed64(ri64 v, unsigned mask) {
    return (ri64)compressed32((vi32)v, 3 * ((mask & 1) | (mask & 2) << 1 | (mask & 4) << 2 | (mask & 8) << 3));
}
#endif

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
