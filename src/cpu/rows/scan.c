/* The steps of a `Scan` of a supplied monoid. Their arguments: the size, the period, `reverse`, the result, and the
 * elements. An affine map's are its terms, and then its factors. The result may lie where the terms do.
 *
 * Across rows, each lane joins its columns one by one. Along a row, a register is scanned in log2(lanes) joins. The
 * exceptions are running sums and products of floats, which stay in NumPy's order: so a sum of values that are not
 * negative never falls, and no partial product overflows that the plain loop would not have. 64-bit integers are
 * quicker one by one too. Along a row nothing beyond its end is touched, since it may lie in a caller's array.
 */
#include "rows.h"
#include "simd.h"

typedef struct {
    rw_strip result, values, factors;
    ptrdiff_t rows, length, period;
    int reverse;
} scan;

RW_INLINE scan scan_of(rw_tile *tile, const int32_t *args, ptrdiff_t lane_bytes, int has_factors) {
    const int across = RW_IS_ACROSS;
    return (scan){rw_strip_of(RW_ARGUMENT(3), lane_bytes, across), rw_strip_of(RW_ARGUMENT(4), lane_bytes, across),
                  rw_strip_of(RW_ARGUMENT(4 + has_factors), lane_bytes, across), tile->inner, RW_SIZE(0),
                  RW_SIZE(1) ? RW_SIZE(1) : RW_SIZE(0), RW_SIZE(2) != 0};
}

#define AT(strip, row, column) ((strip).base + (row) * (strip).row_step + (column) * (strip).column_step)

/* A monoid's join of registers: `a` has the lower columns. For an affine map, `a` is the value so far. */
typedef vi32 joining(vi32 a, vi32 b, vi32 factor);

RW_INLINE void scan_across(rw_tile *tile, scan s, ptrdiff_t lane_bytes, joining join, int is_affine) {
    const ptrdiff_t bytes = s.rows * lane_bytes, back = (s.reverse ? 1 : -1) * s.result.column_step;
    ptrdiff_t due = tile->due;
    for (ptrdiff_t first = 0; first < s.length; first += s.period)
        for (ptrdiff_t k = 0, count = rw_least(s.period, s.length - first); k < count; k++) {
            const ptrdiff_t column = first + (s.reverse ? count - 1 - k : k);
            const char *values = AT(s.values, 0, column), *factors = AT(s.factors, 0, column);
            char *result = AT(s.result, 0, column);
            for (ptrdiff_t at = 0; at < bytes; at += RW_REGISTER_BYTES) {
                vi32 v = load_i32(values + at);
                if (k) {
                    const vi32 before = load_i32(result + back + at), factor = load_i32(factors + at);
                    v = s.reverse && !is_affine ? join(v, before, factor) : join(before, v, factor);
                }
                store_i32(result + at, v);
            }
            RW_WORKED(RW_SCAN_WORK * s.rows);
        }
    tile->due = due;
}

/* `depth` is how far each lane is into its run. The next register waits for one join of `carry`, and for no permute. */
RW_INLINE vi32 scanned_register(vi32 v, vi32 *carry, vi32 depth, const int reverse, const int words, joining join) {
    const int lanes = RW_LANES / words;
    const vi32 lane = iota_i32(0) / words, last_lane = (lanes - 1) * words + iota_i32(0) % words, earlier = *carry;
    RW_UNROLL for (int distance = 1; distance < lanes; distance *= 2) {
        const vi32 before = permute_32(v, iota_i32(-distance * words));
        v = select_i32((depth >= distance) & (lane >= distance), reverse ? join(v, before, v) : join(before, v, v), v);
    }
    const vi32 last = permute_32(v, last_lane);
    *carry = depth[RW_LANES - 1] < lanes ? last : reverse ? join(last, earlier, v) : join(earlier, last, v);
    return select_i32(depth > lane, reverse ? join(v, earlier, v) : join(earlier, v, v), v);
}

/* `count` adjacent lanes, each of so many 32-bit `words`. A run starts at the end that the scan does. */
RW_INLINE void scan_line(char *result, const char *values, ptrdiff_t count, ptrdiff_t period, const int reverse,
                         const int words, joining join) {
    const int lanes = RW_LANES / words;
    const vi32 lane = iota_i32(0) / words, word = iota_i32(0) % words;
    /* How far each lane is into its run, by the number of lanes until the next one starts. */
    int32_t depths[2 * RW_LANES];
    ptrdiff_t later[RW_LANES];
    for (int at = 0, depth = 0; at < lanes; at++, depth = depth + 1 == period ? 0 : depth + 1) {
        for (int each = 0; each < words; each++)
            depths[at * words + each] = lanes, depths[(lanes + at) * words + each] = depth;
        later[lanes - 1 - at] = period - 1 - depth;
    }
    vi32 carry = splat_i32(0);
    for (ptrdiff_t done = 0, until = 0; done < count; done += lanes, until = until < lanes ? later[until] : until - lanes) {
        const int own = (int)rw_least(lanes, count - done);
        const ptrdiff_t at = 4 * words * (reverse ? count - done - own : done);
        const vi32 turned = (own - 1 - lane) * words + word;
        vi32 v = own == lanes ? load_i32(values + at) : load_first_i32(values + at, own * words);
        if (reverse) v = permute_32(v, turned);
        if (until >= lanes) v = scanned_register(v, &carry, splat_i32(lanes), reverse, words, join);
        else v = scanned_register(v, &carry, load_i32(depths + (lanes - until) * words), reverse, words, join);
        if (reverse) v = permute_32(v, turned);
        if (own == lanes) store_i32(result + at, v);
        else store_first_i32(result + at, v, own * words);
    }
}

RW_INLINE void scan_along(rw_tile *tile, scan s, const int words, joining join) {
    const ptrdiff_t whole = s.length - s.length % s.period;
    ptrdiff_t due = tile->due;
    for (ptrdiff_t row = 0; row < s.rows; row++) {
        if (!s.reverse) scan_line(AT(s.result, row, 0), AT(s.values, row, 0), s.length, s.period, 0, words, join);
        for (int is_last = 0; is_last < 2 && s.reverse; is_last++)
            scan_line(AT(s.result, row, is_last * whole), AT(s.values, row, is_last * whole),
                      is_last ? s.length - whole : whole, s.period, 1, words, join);
        RW_WORKED(RW_SCAN_WORK * s.length);
    }
    tile->due = due;
}

/* A row's first runs of a period, as if each were a row. It serves where they outnumber the rows. */
RW_INLINE scan runs_of(scan s, ptrdiff_t row, ptrdiff_t count) {
    rw_strip *strips[] = {&s.result, &s.values, &s.factors};
    for (int at = 0; at < 3; at++) {
        strips[at]->base = AT(*strips[at], row, 0);
        strips[at]->row_step = s.period * strips[at]->column_step;
    }
    s.rows = count, s.length = s.period;
    return s;
}

/* One run of every row. */
RW_INLINE scan run_from(scan s, ptrdiff_t column) {
    rw_strip *strips[] = {&s.result, &s.values, &s.factors};
    for (int at = 0; at < 3; at++) strips[at]->base = AT(*strips[at], 0, column);
    s.length = rw_least(s.period, s.length - column);
    return s;
}

/* A few rows at once, so that none waits for its own last result. All are read before any is written, since a read
 * waits for a write that is a multiple of 4 KB away. */
#define SERIAL(type, count, next)                                                                             \
    for (; row + (count) <= s.rows; row += (count)) {                                                         \
        typedef type item __attribute__((aligned(1)));                                                        \
        type totals[count];                                                                                   \
        const ptrdiff_t step = s.reverse ? -1 : 1;                                                            \
        ptrdiff_t column = s.reverse ? s.length - 1 : 0;                                                      \
        RW_UNROLL for (int k = 0; k < (count); k++)                                                           \
            ((item *)AT(s.result, row + k, 0))[column] = totals[k] = ((item *)AT(s.values, row + k, 0))[column]; \
        for (ptrdiff_t left = s.length - 1; left > 0;) {                                                      \
            const ptrdiff_t some = rw_least(left, 256), stop = left - some;                                   \
            _Pragma("GCC unroll 4") for (; left > stop; left--) {                                             \
                column += step;                                                                               \
                RW_UNROLL for (int k = 0; k < (count); k++) {                                                 \
                    const type total = totals[k], value = ((item *)AT(s.values, row + k, 0))[column];         \
                    RW_MAYBE_UNUSED const type factor = ((item *)AT(s.factors, row + k, 0))[column];          \
                    totals[k] = (next);                                                                       \
                }                                                                                             \
                RW_UNROLL for (int k = 0; k < (count); k++) ((item *)AT(s.result, row + k, 0))[column] = totals[k]; \
            }                                                                                                 \
            RW_WORKED(RW_SCAN_WORK * (count) * some);                                                         \
        }                                                                                                     \
    }

#define JOIN(name, R, expression)                                                       \
    RW_INLINE vi32 join_##name(vi32 left, vi32 right, RW_MAYBE_UNUSED vi32 factor) {    \
        const R a = (R)left, b = (R)right;                                              \
        return (vi32)(expression);                                                      \
    }

#define SCAN(name, type, R, expression)                                                 \
    JOIN(name, R, expression)                                                           \
    RW_ROWS_STEP(rw_scan_##name) {                                                      \
        const scan s = scan_of(tile, args, sizeof(type), 0);                            \
        if (RW_IS_ACROSS) scan_across(tile, s, sizeof(type), join_##name, 0);           \
        else if (s.length) scan_along(tile, s, sizeof(type) / 4, join_##name);          \
    }

#define SERIAL_SCAN(name, type, expression, next, is_affine)                            \
    JOIN(name, r##type, expression)                                                     \
    static void serial_##name(rw_tile *tile, const scan s) {                            \
        ptrdiff_t row = 0, due = tile->due;                                             \
        SERIAL(type, 4, next)                                                           \
        SERIAL(type, 2, next)                                                           \
        SERIAL(type, 1, next)                                                           \
        tile->due = due;                                                                \
    }                                                                                   \
    RW_ROWS_STEP(rw_scan_##name) {                                                      \
        const scan s = scan_of(tile, args, sizeof(type), is_affine);                    \
        if (RW_IS_ACROSS) return scan_across(tile, s, sizeof(type), join_##name, is_affine); \
        if (!s.length) return;                                                          \
        const ptrdiff_t runs = s.length / s.period > s.rows ? s.length / s.period : 0;  \
        for (ptrdiff_t row = 0; runs && row < s.rows; row++) serial_##name(tile, runs_of(s, row, runs)); \
        for (ptrdiff_t column = runs * s.period; column < s.length; column += s.period) \
            serial_##name(tile, run_from(s, column));                                   \
    }

/* Zero times anything is zero. */
RW_INLINE f64 scaled(f64 total, f64 factor) {
    const f64 product = total * factor;
    return __builtin_expect(product != product, 0) && (total == 0 || factor == 0) ? 0 : product;
}

RW_INLINE rf64 scaled_lanes(rf64 total, rf64 factor) {
    const rf64 product = total * factor;
    return (rf64)((ri64)product & ~((product != product) & ((total == 0) | (factor == 0))));
}

SERIAL_SCAN(sum_f64, f64, a + b, total + value, 0)
SERIAL_SCAN(product_f64, f64, a * b, total * value, 0)
SERIAL_SCAN(affine_f64, f64, scaled_lanes(a, (rf64)factor) + b, scaled(total, factor) + value, 1)
SERIAL_SCAN(sum_u64, u64, a + b, total + value, 0)
SERIAL_SCAN(product_u64, u64, a * b, total * value, 0)
SCAN(sum_u32, u32, vu32, a + b)
SCAN(product_u32, u32, vu32, a * b)

#define SERIAL_EXTREMES(t)                                                      \
    SERIAL_SCAN(max_##t, t, maximum_r##t(a, b), value > total ? value : total, 0) \
    SERIAL_SCAN(min_##t, t, minimum_r##t(a, b), value < total ? value : total, 0)
SERIAL_EXTREMES(i64)
SERIAL_EXTREMES(u64)

#define EXTREMES(t, R, r) SCAN(max_##t, t, R, maximum_##r(a, b)) SCAN(min_##t, t, R, minimum_##r(a, b))
EXTREMES(i32, vi32, i32)
EXTREMES(u32, vu32, u32)

#define FLOAT_SCANS(t, R, r)                                              \
    EXTREMES(t, R, r)                                                     \
    SCAN(nanmax_##t, t, R, select_##r((a > b) | (b != b), a, b))          \
    SCAN(nanmin_##t, t, R, select_##r((a < b) | (b != b), a, b))          \
    SCAN(first_##t, t, R, select_##r(a == a, a, b))                       \
    SCAN(last_##t, t, R, select_##r(b == b, b, a))
FLOAT_SCANS(f32, vf32, f32)
FLOAT_SCANS(f64, rf64, rf64)
