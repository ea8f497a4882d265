/* How the engine calls a step. It has no vector types, so the engine, which is built for no ISA, includes it too. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A reduction's tree has chains for leaves: each lane folds this many values one after another.
 * With the row's length, these two numbers fix the tree, and so the bits of every result. */
#define RW_CHAIN_ALONG 16
#define RW_CHAIN_ACROSS 8

#define RW_LINE 64 /* Bytes in a cache line. */

/* Where a step finds one operand or result: lines of adjacent lanes, or one value for each line. */
typedef struct {
    char *base;
    ptrdiff_t stride; /* Bytes from one line to the next. */
    int has_lanes;
    int streams; /* A result that is to be written past the cache. */
} rw_slot;

typedef struct rw_tile {
    rw_slot *slots;
    ptrdiff_t outer, inner; /* Lines, and lanes in each. */
    int64_t column;         /* The number of its first column. */
    /* The work that is left before `prefetch_some` is to be called, which returns the next allowance. */
    ptrdiff_t due;
    ptrdiff_t (*prefetch_some)(struct rw_tile *tile, ptrdiff_t due);
    struct rw_prefetcher *prefetcher;
} rw_tile;

typedef void rw_step(rw_tile *tile, const int32_t *args);

#define RW_AT(t, slot, line, lane) ((slot).base + (line) * (slot).stride + (lane) * (ptrdiff_t)sizeof(lane_##t))

/* Counts work, in additions of one lane, against a local copy of `tile->due`. */
#define RW_WORKED(work) \
    if (__builtin_expect((due -= (work)) < 0, 0)) due = tile->prefetch_some(tile, due)

static inline ptrdiff_t rw_least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
