/* The hand-written vector code that the engine calls: it moves and converts data, and computes nothing.
 * It is built once for each ISA, as the steps are. */
#pragma once

#include "step.h"

/* Shorter runs would be mostly partial cache lines. */
#define RW_SHORTEST_BYPASS (4 * RW_LINE)

/* RW_WORDS is any dtype whose stored bits are its lanes. */
typedef enum { RW_WORDS, RW_BOOL, RW_F16, RW_BF16, RW_F8, RW_I8, RW_U8, RW_I16, RW_U16 } rw_storage;

typedef struct {
    rw_storage storage;
    int item_bytes, lane_bytes;
    int swapped; /* Stored in the other byte order. */
    int bypasses; /* To be written past the cache, where the runs are long enough. */
    ptrdiff_t ahead; /* Bytes from what a step or a transposition reads to what it prefetches. */
} rw_format;

/* Part of an array, with a single stride in each dimension, and its place in a compute tile. */
typedef struct {
    char *memory;
    ptrdiff_t outer_stride, inner_stride;
    char *lanes;
    ptrdiff_t line_stride;
    ptrdiff_t outer, inner;
} rw_rect;

/* Equal runs of bytes in an array, to be prefetched a few lines at a time while steps compute. */
typedef struct {
    const char *at, *run_end;
    ptrdiff_t run_bytes, run_stride;
    ptrdiff_t runs;         /* Those left, this one included. */
    ptrdiff_t rate, credit; /* Lines for each unit of work, and lines owed: both in fixed point. */
    int64_t loaded_at;
} rw_fetch;

#define RW_MOST_FETCHES 4

typedef struct rw_prefetcher {
    rw_fetch fetches[RW_MOST_FETCHES];
    int count;
    int64_t clock;       /* The work done before the current allowance began. */
    ptrdiff_t allowance; /* What `due` started from. */
} rw_prefetcher;

static inline const char *rw_line_of(const char *byte) { return byte - (uintptr_t)byte % RW_LINE; }

typedef struct {
    const char *name;
    const char *flags; /* What its steps were compiled with. */
    int lanes;
    rw_step *const *steps; /* In the order of rw_step_keys. */
    void (*load_rect)(rw_tile *tile, const rw_format *format, const rw_rect *rect);
    void (*store_rect)(rw_tile *tile, const rw_format *format, const rw_rect *rect);
    /* Deals 2 * count lanes out to `even` and `odd`, in whole vectors. */
    void (*unzip)(char *even, char *odd, const char *lanes, ptrdiff_t count, int lane_bytes);
    /* Copies one position of every chain in the tile to where the chain's leaf is. What lies beyond the tile is 0. */
    void (*pick)(const rw_tile *tile, const rw_view *leaves, const rw_view *from, int lane_bytes, int position,
                 int across);
    void (*start_fetch)(rw_tile *tile, int fetch, const char *at, ptrdiff_t run_bytes, ptrdiff_t run_stride,
                        ptrdiff_t runs);
    ptrdiff_t (*prefetch_some)(rw_tile *tile, ptrdiff_t due);
    void (*fence)(void); /* Shows what was written past the cache to other threads. */
} rw_isa;

#define RW_JOIN_(a, b) a##_##b
#define RW_JOIN(a, b) RW_JOIN_(a, b)
#define RW_FOR_ISA(name) RW_JOIN(name, RW_ISA)
