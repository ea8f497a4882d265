/* How the engine calls a step. It has no vector types, so the engine, which is built for no ISA, includes it too. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tree.h"

#define RW_LINE 64 /* Bytes in a cache line. */
#define RW_LARGEST_GROUP 64 /* The rows that a whole step can take through a phase together. */

/* Where a step finds one operand or result: lines of adjacent lanes, or one value for each line. */
typedef struct {
    char *base;
    ptrdiff_t stride; /* Bytes from one line to the next. */
    ptrdiff_t ahead;  /* Bytes from what a fused step reads to what it prefetches. */
    int has_lanes;
    int bypasses; /* A result that is to be written past the cache. */
} rw_view;

typedef struct rw_tile {
    rw_view *views;
    ptrdiff_t outer, inner; /* Lines, and lanes in each. */
    int64_t column;         /* The number of its first column. */
    /* For a whole step: the rows of a group and, across rows, the lane at which to start. */
    ptrdiff_t group_rows, first_row;
    /* The work that is left before `prefetch_some` is to be called, which returns the next allowance. */
    ptrdiff_t due;
    ptrdiff_t (*prefetch_some)(struct rw_tile *tile, ptrdiff_t due);
    struct rw_prefetcher *prefetcher;
    /* A step that may run for long reports its work now and then, and returns if the call has been stopped. */
    int (*goes_on)(struct rw_tile *tile, ptrdiff_t work);
    void *worker;
    const int64_t *starts, *lengths; /* For a ragged whole step: each row's first column, and its columns. */
} rw_tile;

typedef void rw_step(rw_tile *tile, const int32_t *args);

#define RW_AT(t, view, line, lane) ((view).base + (line) * (view).stride + (lane) * (ptrdiff_t)sizeof(lane_##t))

#define RW_FROM(t, view, line, lane) \
    ((rw_view){RW_AT(t, view, line, lane), (view).stride, (view).ahead, (view).has_lanes, (view).bypasses})

/* The view of one ragged row, at whatever line. */
#define RW_RUN(t, view, first_column) ((rw_view){.base = RW_AT(t, view, 0, first_column), .has_lanes = 1})

#define RW_RAGGED_AHEAD 16384 /* Bytes. Ragged rows follow one another, so that is some rows on. */

#define RW_LOCAL(array, line_stride, lanes) \
    ((rw_view){.base = (char *)(array), .stride = (line_stride), .has_lanes = (lanes)})

/* To the second cache: fetching to the first was slower, since few of its misses can be in flight. */
#define RW_FETCH(at) __builtin_prefetch(at, 0, 2)

/* To the first, for a light pass. So far ahead, that made `argmax` 1.15 to 1.3 times as quick out of cache. */
#define RW_FETCH_NEAR(at) __builtin_prefetch(at, 0, 3)
#define RW_NEAR_AHEAD 1536

#define RW_VECTOR_BYTES(t) sizeof(lane_##t[RW_LANES])

#define RW_FETCH_BYTES(fetch, at, bytes) for (size_t byte = 0; byte < (bytes); byte += RW_LINE) fetch((at) + byte)

#define RW_FETCH_VECTOR(t, view, line, lane) \
    RW_FETCH_BYTES(RW_FETCH, RW_AT(t, view, line, lane) + (view).ahead, RW_VECTOR_BYTES(t))

/* A whole step's phases share the prefetching of each line: with each vector, this one has `share` sixteenths of one to
 * fetch. `k` counts the vectors of an unrolled chain, which then leaves out what it has fetched already. */
#define RW_FETCH_SHARE(fetch, t, at, share, k)                                   \
    {                                                                            \
        const size_t bytes = RW_VECTOR_BYTES(t) * (share) / 16;                  \
        const size_t beyond_line = (k) * bytes % RW_LINE;                        \
        if (beyond_line < bytes) RW_FETCH_BYTES(fetch, at - beyond_line, bytes); \
        at += bytes;                                                             \
    }

/* Counts work, in additions of one lane, against a local copy of `tile->due`. */
#define RW_WORKED(work) \
    if (__builtin_expect((due -= (work)) < 0, 0)) due = tile->prefetch_some(tile, due)

static inline ptrdiff_t rw_least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
