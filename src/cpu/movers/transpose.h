/* Transposition between short runs of native words in memory and the lines of a tile.
 *
 * A rect here has `inner` runs of `outer` adjacent elements. Everything moves as 32-bit words: the two words of a
 * 64-bit element travel as two lines, which are interleaved at the tile's end. */
#pragma once

#include "convert.h"

#define UNROLLED _Pragma("GCC unroll 16")
#define SPECIALISED static inline __attribute__((always_inline))

/* Runs of fewer words than a vector has lanes are padded to `group` words, and share a vector if they are packed. */
static int group_of(ptrdiff_t words, int packed) {
  int group = RW_LANES;
  while (packed && group > 2 && group / 2 >= words) group /= 2;
  return group;
}

/* The permutation that takes packed runs of `from` words to runs of `to` words. */
static vi32 regrouping(int from, int to) {
  int32_t source[RW_LANES];
  for (int lane = 0, run = 0, word = 0; lane < RW_LANES; lane++) {
    source[lane] = (run * from + word) % RW_LANES;
    if (++word == to) word = 0, run++;
  }
  return load_i32(source);
}

SPECIALISED void runs_to_lines(vi32 *v, const int group) {
  if (group == RW_LANES) {
    transpose_32(v);
    return;
  }
  UNROLLED for (int round = 1; round < group; round *= 2) {
    vi32 dealt[RW_LANES];
    UNROLLED for (int k = 0; k < group / 2; k++) {
      dealt[k] = even_lanes_i32(v[2 * k], v[2 * k + 1]);
      dealt[group / 2 + k] = odd_lanes_i32(v[2 * k], v[2 * k + 1]);
    }
    UNROLLED for (int k = 0; k < group; k++) v[k] = dealt[k];
  }
}

SPECIALISED void lines_to_runs(vi32 *v, const int group) {
  if (group == RW_LANES) {
    transpose_32(v);
    return;
  }
  UNROLLED for (int round = 1; round < group; round *= 2) {
    vi32 mixed[RW_LANES];
    UNROLLED for (int k = 0; k < group / 2; k++) {
      mixed[2 * k] = interleave_low_i32(v[k], v[group / 2 + k]);
      mixed[2 * k + 1] = interleave_high_i32(v[k], v[group / 2 + k]);
    }
    UNROLLED for (int k = 0; k < group; k++) v[k] = mixed[k];
  }
}

/* Moves all the runs that fill whole vectors of the tile. `group`, `wide` and `storing` are constants. */
SPECIALISED void transpose_vectors(rw_tile *tile, const rw_rect *given, const int group, const int wide,
                                   const int storing) {
  const rw_rect rect = *given;
  const ptrdiff_t words = rect.outer << wide;
  const int count = (int)rw_least(words, group), runs_in_vector = RW_LANES / group, used = count * runs_in_vector;
  const int packed = rect.inner_stride == 4 * words, padded = group < RW_LANES && count < group;
  const vi32 regroup = storing ? regrouping(group, count) : regrouping(count, group);
  ptrdiff_t due = tile->due;
  for (ptrdiff_t run = 0; run + RW_LANES <= rect.inner; run += RW_LANES) {
    /* A vector may spill into the runs that follow, which a store then writes again. */
    const int whole = used == RW_LANES || (packed && (rect.inner - run - RW_LANES) * words >= RW_LANES);
    for (ptrdiff_t next = 0; next < words; next += group) {
      const ptrdiff_t word = rw_least(next, words - count);
      char *const memory = rect.memory + run * rect.inner_stride + 4 * word;
      char *const lanes = rect.lanes + (word >> wide) * rect.line_stride + (4 * run << wide);
      vi32 v[RW_LANES];
      if (storing) {
        UNROLLED for (int k = 0; k < group; k += 1 + wide) {
          const char *line = lanes + (k < count ? k >> wide : 0) * rect.line_stride;
          v[k] = load_i32(line);
          if (wide) {
            const vi32 low = v[k], high = load_i32(line + VECTOR_BYTES);
            v[k] = even_lanes_i32(low, high), v[k + 1] = odd_lanes_i32(low, high);
          }
        }
        lines_to_runs(v, group);
        UNROLLED for (int k = 0; k < group; k++) {
          char *to = memory + k * runs_in_vector * rect.inner_stride;
          const vi32 runs = padded ? permute_32(v[k], regroup) : v[k];
          if (whole) store_i32(to, runs);
          else store_first_i32(to, runs, used);
        }
      } else {
        UNROLLED for (int k = 0; k < group; k++) {
          const char *from = memory + k * runs_in_vector * rect.inner_stride;
          const vi32 runs = whole ? load_i32(from) : load_first_i32(from, used);
          v[k] = padded ? permute_32(runs, regroup) : runs;
        }
        runs_to_lines(v, group);
        UNROLLED for (int k = 0; k < group; k += 1 + wide) {
          if (k >= count) break;
          char *line = lanes + (k >> wide) * rect.line_stride;
          store_i32(line, wide ? interleave_low_i32(v[k], v[k + wide]) : v[k]);
          if (wide) store_i32(line + VECTOR_BYTES, interleave_high_i32(v[k], v[k + wide]));
        }
      }
    }
    RW_WORKED(8 * RW_LANES * words);
  }
  tile->due = due;
}

SPECIALISED void transpose_grouped(rw_tile *tile, const rw_rect *rect, const int wide, const int storing) {
  const ptrdiff_t words = rect->outer << wide;
  const int group = group_of(words, rect->inner_stride == 4 * words);
  if (group == RW_LANES) transpose_vectors(tile, rect, RW_LANES, wide, storing);
  else if (group == 2) transpose_vectors(tile, rect, 2, wide, storing);
  else if (group == 4 && RW_LANES > 4) transpose_vectors(tile, rect, 4, wide, storing);
  else if (RW_LANES > 8) transpose_vectors(tile, rect, 8, wide, storing);
}

static void transpose_words(rw_tile *tile, const rw_rect *rect, int lane_bytes, int storing) {
  if (rect->inner >= RW_LANES) {
    if (storing) lane_bytes == 8 ? transpose_grouped(tile, rect, 1, 1) : transpose_grouped(tile, rect, 0, 1);
    else lane_bytes == 8 ? transpose_grouped(tile, rect, 1, 0) : transpose_grouped(tile, rect, 0, 0);
  }
  for (ptrdiff_t run = rect->inner / RW_LANES * RW_LANES; run < rect->inner; run++) {
    char *memory = rect->memory + run * rect->inner_stride, *lanes = rect->lanes + run * lane_bytes;
    if (storing) copy_strided(memory, lane_bytes, lanes, rect->line_stride, rect->outer, lane_bytes);
    else copy_strided(lanes, rect->line_stride, memory, lane_bytes, rect->outer, lane_bytes);
  }
}
