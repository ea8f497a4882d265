/* Memory traffic that is spread through the arithmetic, so that neither waits for the other.
 *
 * A row's phases would otherwise take turns: one waits for memory, the next only computes, the last only writes.
 * Instead every step reports its work, and at each allowance a few lines of the next input are prefetched and a few
 * of the previous output are written past the cache. A stream's pace is set by how long its last load was given. */
#pragma once

#include "convert.h"

#define FIXED_POINT 20
#define BURST_LINES 8
#define NEVER_DUE (PTRDIFF_MAX / 2)

static inline void advance(rw_stream *stream, ptrdiff_t bytes) {
  if ((stream->left -= bytes) > 0) {
    stream->at += bytes;
  } else if (stream->later_runs) {
    stream->at += bytes + stream->left - stream->run_bytes + stream->run_stride;
    stream->left = stream->run_bytes;
    stream->later_runs--;
  } else {
    stream->left = 0;
  }
}

static inline void prefetch_lines(rw_stream *stream, ptrdiff_t lines) {
  while (lines > 0 && stream->left) {
    const ptrdiff_t skew = (uintptr_t)stream->at % RW_LINE;
    const ptrdiff_t some = rw_least(lines, (skew + stream->left + RW_LINE - 1) / RW_LINE);
    for (ptrdiff_t line = 0; line < some; line++) __builtin_prefetch(stream->at - skew + line * RW_LINE, 0, 2);
    advance(stream, some * RW_LINE - skew);
    lines -= some;
  }
}

static inline void write_lines(rw_stream *stream, ptrdiff_t lines) {
  while (lines > 0 && stream->left) {
    char *const to = stream->at;
    const char *const from = stream->outbox;
    const ptrdiff_t skew = (uintptr_t)to % RW_LINE;
    ptrdiff_t bytes = rw_least(stream->left, RW_LINE - skew);
    if (bytes < RW_LINE) {
      memcpy(to, from, bytes);
    } else {
      bytes = rw_least(lines, stream->left / RW_LINE) * RW_LINE;
      for (ptrdiff_t at = 0; at < bytes; at += VECTOR_BYTES) stream_i32(to + at, load_i32(from + at));
      lines -= bytes / RW_LINE;
    }
    stream->outbox += bytes;
    advance(stream, bytes);
  }
}

static ptrdiff_t move_traffic(rw_tile *tile, ptrdiff_t due) {
  rw_traffic *const traffic = tile->traffic;
  const ptrdiff_t work = traffic->allowance - due;
  traffic->clock += work;
  for (rw_stream *stream = traffic->streams; stream < traffic->streams + traffic->count; stream++) {
    if (!stream->left) continue;
    stream->credit += work * stream->rate;
    const ptrdiff_t lines = stream->credit >> FIXED_POINT;
    stream->credit -= lines << FIXED_POINT;
    if (stream->outbox) write_lines(stream, lines);
    else prefetch_lines(stream, lines);
  }
  return traffic->allowance;
}

static void queue(rw_tile *tile, int number, char *at, const char *outbox, ptrdiff_t run_bytes, ptrdiff_t run_stride,
                  ptrdiff_t runs) {
  rw_traffic *const traffic = tile->traffic;
  rw_stream *const stream = &traffic->streams[number];
  if (stream->outbox) write_lines(stream, NEVER_DUE);
  move_traffic(tile, tile->due);
  const ptrdiff_t lines = runs * (run_bytes / RW_LINE + 1), work = traffic->clock - stream->queued_at;
  /* Until it has a history, a stream supposes the least work that a line can take. */
  const ptrdiff_t rate = (lines << FIXED_POINT) / (work > lines * RW_LANES ? work : lines * RW_LANES) + 1;
  *stream = (rw_stream){at, outbox, run_bytes, run_bytes, run_stride, runs - 1, rate, 0, traffic->clock};
  /* The lines that a run shares with its neighbours are written through the cache, and must not stall the rest. */
  for (ptrdiff_t run = 0; outbox && run < runs; run++) {
    char *const first = at + run * run_stride;
    if ((uintptr_t)first % RW_LINE) __builtin_prefetch(first, 1);
    if ((uintptr_t)(first + run_bytes) % RW_LINE) __builtin_prefetch(first + run_bytes, 1);
  }
  ptrdiff_t fastest = rate;
  for (int other = 0; other < traffic->count; other++)
    if (traffic->streams[other].left && traffic->streams[other].rate > fastest) fastest = traffic->streams[other].rate;
  tile->due = traffic->allowance = ((ptrdiff_t)BURST_LINES << FIXED_POINT) / fastest;
}

static void flush(rw_tile *tile) {
  rw_traffic *const traffic = tile->traffic;
  for (rw_stream *stream = traffic->streams; stream < traffic->streams + traffic->count; stream++)
    if (stream->outbox) write_lines(stream, NEVER_DUE);
  stream_fence();
}
