/* Transposition between short runs of native words in memory and the lines of a tile.
 *
 * A rect here has `inner` runs of `outer` adjacent elements. `wide`, for 64-bit elements, and `storing` are constants.
 */
#pragma once

#include "convert.h"
#include "deal.h"

#define LONGEST_PACKED 12 /* Each length has code of its own. */

RW_INLINE void transpose_packed(rw_tile *tile, const rw_rect rect, const int n, const int wide, const int storing,
                                int bypasses, ptrdiff_t ahead) {
    const ptrdiff_t line_bytes = rect.inner / RW_LANES * RW_REGISTER_BYTES << wide;
    ptrdiff_t due = tile->due;
    for (ptrdiff_t at = 0; at < line_bytes; at += RW_REGISTER_BYTES) {
        char *const runs = rect.memory + at * n;
        if (storing) {
            collect(runs, rect.lanes + at, rect.line_stride, n, wide, bypasses);
        } else {
            RW_UNROLL for (int byte = 0; byte < n * RW_REGISTER_BYTES; byte += RW_LINE) RW_FETCH(runs + byte + ahead);
            deal(rect.lanes + at, rect.line_stride, runs, n, wide);
        }
        RW_WORKED(5 * RW_LANES * n);
    }
    tile->due = due;
}

/* A square of words, of which each run has `count`. The two words of a 64-bit element cross as two lines. */
RW_INLINE void transpose_square(char *runs, ptrdiff_t run_stride, char *lanes, ptrdiff_t line_stride, int count,
                                const int whole, const int wide, const int storing, ptrdiff_t ahead) {
    vi32 v[RW_LANES];
    if (storing) {
        RW_UNROLL for (int k = 0; k < RW_LANES; k += 1 + wide) {
            const char *line = lanes + (k < count ? k >> wide : 0) * line_stride;
            const vi32 low = load_i32(line), high = load_i32(line + wide * RW_REGISTER_BYTES);
            v[k] = wide ? even_lanes_i32(low, high) : low;
            if (wide) v[k + 1] = odd_lanes_i32(low, high);
        }
        transpose_32(v);
        RW_UNROLL for (int k = 0; k < RW_LANES; k++, runs += run_stride) {
            if (whole) store_i32(runs, v[k]);
            else store_first_i32(runs, v[k], count);
        }
        return;
    }
    RW_UNROLL for (int k = 0; k < RW_LANES; k++, runs += run_stride) {
        RW_FETCH(runs + ahead);
        v[k] = whole ? load_i32(runs) : load_first_i32(runs, count);
    }
    transpose_32(v);
    RW_UNROLL for (int k = 0; k < RW_LANES; k += 1 + wide, lanes += line_stride) {
        if (k >= count) break;
        store_i32(lanes, wide ? interleave_low_i32(v[k], v[k + wide]) : v[k]);
        if (wide) store_i32(lanes + RW_REGISTER_BYTES, interleave_high_i32(v[k], v[k + wide]));
    }
}

RW_INLINE void transpose_squares(rw_tile *tile, const rw_rect rect, const int wide, const int storing,
                                 ptrdiff_t ahead) {
    const ptrdiff_t words = rect.outer << wide;
    ptrdiff_t due = tile->due;
    for (ptrdiff_t run = 0; run + RW_LANES <= rect.inner; run += RW_LANES) {
        char *const runs = rect.memory + run * rect.inner_stride, *const lanes = rect.lanes + (4 * run << wide);
        if (words < RW_LANES)
            transpose_square(runs, rect.inner_stride, lanes, rect.line_stride, words, 0, wide, storing, ahead);
        for (ptrdiff_t next = 0; words >= RW_LANES && next < words; next += RW_LANES) {
            /* The last square steps back to overlap the one before. */
            const ptrdiff_t word = rw_least(next, words - RW_LANES);
            transpose_square(runs + 4 * word, rect.inner_stride, lanes + (word >> wide) * rect.line_stride,
                             rect.line_stride, RW_LANES, 1, wide, storing, ahead);
        }
        RW_WORKED(8 * RW_LANES * words);
    }
    tile->due = due;
}

/* Moves the runs that fill whole vectors of the tile. */
RW_INLINE void transpose_vectors(rw_tile *tile, const rw_rect *rect, const int wide, const int storing, int bypasses,
                                 ptrdiff_t ahead) {
    switch (rect->inner_stride == 4 * rect->outer << wide ? rect->outer : 0) {
#define PACKED(n) \
    case n: transpose_packed(tile, *rect, n, wide, storing, bypasses, ahead); break;
        PACKED(2)
        PACKED(3)
        PACKED(4)
        PACKED(5)
        PACKED(6)
        PACKED(7)
        PACKED(8)
        PACKED(9)
        PACKED(10)
        PACKED(11)
        PACKED(12)
    default: transpose_squares(tile, *rect, wide, storing, ahead);
    }
}

/* `bypasses` is for short packed runs that start at an aligned address. */
static void transpose_words(rw_tile *tile, const rw_rect *rect, int lane_bytes, int storing, int bypasses,
                            ptrdiff_t ahead) {
    if (storing && lane_bytes == 8) transpose_vectors(tile, rect, 1, 1, bypasses, 0);
    else if (storing) transpose_vectors(tile, rect, 0, 1, bypasses, 0);
    else if (lane_bytes == 8) transpose_vectors(tile, rect, 1, 0, 0, ahead);
    else transpose_vectors(tile, rect, 0, 0, 0, ahead);
    for (ptrdiff_t run = rect->inner / RW_LANES * RW_LANES; run < rect->inner; run++) {
        char *memory = rect->memory + run * rect->inner_stride, *lanes = rect->lanes + run * lane_bytes;
        if (storing) copy_strided(memory, lane_bytes, lanes, rect->line_stride, rect->outer, lane_bytes);
        else copy_strided(lanes, rect->line_stride, memory, lane_bytes, rect->outer, lane_bytes);
    }
}
