/* Prefetching that is spread through the arithmetic, so that neither waits for the other.
 *
 * A row's phases would otherwise take turns: the first waits for memory, and the next only computes. Instead every
 * step reports its work, and at each allowance a burst of the next input is fetched to the second-level cache.
 * A fetch is paced to last for as much work as came between its last two loads. */
#pragma once

#include "simd.h"
#include "movers.h"

#define FIXED_POINT 20
/* Shorter bursts spend more on calls than they gain in evenness. */
#define BURST_LINES 16

static inline void burst(rw_fetch *fetch) {
    const char *at = fetch->at;
    if (fetch->run_end - at > BURST_LINES * RW_LINE) {
        RW_UNROLL for (int line = 0; line < BURST_LINES; line++) RW_FETCH(at + line * RW_LINE);
        fetch->at += BURST_LINES * RW_LINE;
        fetch->credit -= BURST_LINES << FIXED_POINT;
        return;
    }
    for (; at < fetch->run_end; at += RW_LINE, fetch->credit -= 1 << FIXED_POINT) RW_FETCH(at);
    fetch->run_end += fetch->run_stride;
    fetch->at = rw_line_of(fetch->run_end - fetch->run_bytes);
    fetch->runs--;
}

static ptrdiff_t prefetch_some(rw_tile *tile, ptrdiff_t due) {
    rw_prefetcher *const prefetcher = tile->prefetcher;
    const ptrdiff_t work = prefetcher->allowance - due;
    prefetcher->clock += work;
    for (rw_fetch *fetch = prefetcher->fetches; fetch < prefetcher->fetches + prefetcher->count; fetch++)
        if (fetch->runs)
            for (fetch->credit += work * fetch->rate; fetch->credit > 0 && fetch->runs;) burst(fetch);
    return prefetcher->allowance;
}

static void start_fetch(rw_tile *tile, int number, const char *at, ptrdiff_t run_bytes, ptrdiff_t run_stride,
                        ptrdiff_t runs) {
    rw_prefetcher *const prefetcher = tile->prefetcher;
    rw_fetch *const fetch = &prefetcher->fetches[number];
    prefetch_some(tile, tile->due);
    const ptrdiff_t lines = runs * (run_bytes / RW_LINE + 1), work = prefetcher->clock - fetch->loaded_at;
    /* Until it has a history, a fetch supposes the least work that a line can take. */
    const ptrdiff_t rate = (lines << FIXED_POINT) / (work > lines * RW_LANES ? work : lines * RW_LANES) + 1;
    *fetch = (rw_fetch){rw_line_of(at), at + run_bytes, run_bytes, run_stride, runs, rate, 0, prefetcher->clock};
    ptrdiff_t fastest = rate;
    for (const rw_fetch *other = prefetcher->fetches; other < prefetcher->fetches + prefetcher->count; other++)
        if (other->runs && other->rate > fastest) fastest = other->rate;
    tile->due = prefetcher->allowance = ((ptrdiff_t)BURST_LINES << FIXED_POINT) / fastest;
}
