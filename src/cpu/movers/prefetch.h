/* Prefetching that is spread through the arithmetic, so that neither waits for the other.
 *
 * A row's phases would otherwise take turns: the first waits for memory, and the next only computes. Instead every
 * step reports its work, and at each allowance a burst of the next input is fetched to the second-level cache.
 * A stream is paced to last for as much work as came between its last two loads. */
#pragma once

#include "simd.h"
#include "movers.h"

#define FIXED_POINT 20
/* Shorter bursts spend more on calls than they gain in evenness. */
#define BURST_LINES 16

static inline void burst(rw_stream *stream) {
    const char *at = stream->at;
    if (stream->run_end - at > BURST_LINES * RW_LINE) {
        RW_UNROLL for (int line = 0; line < BURST_LINES; line++) RW_FETCH(at + line * RW_LINE);
        stream->at += BURST_LINES * RW_LINE;
        stream->credit -= BURST_LINES << FIXED_POINT;
        return;
    }
    for (; at < stream->run_end; at += RW_LINE, stream->credit -= 1 << FIXED_POINT) RW_FETCH(at);
    stream->run_end += stream->run_stride;
    stream->at = rw_line_of(stream->run_end - stream->run_bytes);
    stream->runs--;
}

static ptrdiff_t prefetch_some(rw_tile *tile, ptrdiff_t due) {
    rw_prefetcher *const prefetcher = tile->prefetcher;
    const ptrdiff_t work = prefetcher->allowance - due;
    prefetcher->clock += work;
    for (rw_stream *stream = prefetcher->streams; stream < prefetcher->streams + prefetcher->count; stream++)
        if (stream->runs)
            for (stream->credit += work * stream->rate; stream->credit > 0 && stream->runs;) burst(stream);
    return prefetcher->allowance;
}

static void load_stream(rw_tile *tile, int number, const char *at, ptrdiff_t run_bytes, ptrdiff_t run_stride,
                        ptrdiff_t runs) {
    rw_prefetcher *const prefetcher = tile->prefetcher;
    rw_stream *const stream = &prefetcher->streams[number];
    prefetch_some(tile, tile->due);
    const ptrdiff_t lines = runs * (run_bytes / RW_LINE + 1), work = prefetcher->clock - stream->loaded_at;
    /* Until it has a history, a stream supposes the least work that a line can take. */
    const ptrdiff_t rate = (lines << FIXED_POINT) / (work > lines * RW_LANES ? work : lines * RW_LANES) + 1;
    *stream = (rw_stream){rw_line_of(at), at + run_bytes, run_bytes, run_stride, runs, rate, 0, prefetcher->clock};
    ptrdiff_t fastest = rate;
    for (const rw_stream *other = prefetcher->streams; other < prefetcher->streams + prefetcher->count; other++)
        if (other->runs && other->rate > fastest) fastest = other->rate;
    tile->due = prefetcher->allowance = ((ptrdiff_t)BURST_LINES << FIXED_POINT) / fastest;
}
