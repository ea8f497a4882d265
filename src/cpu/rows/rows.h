/* What the steps that work on whole rows share. Each is given a block's strips, between two phases. */
#pragma once

#include "movers.h"

/* Its first argument says whether lanes run across rows. `tile->inner` is the number of rows. */
#define RW_ROWS_STEP(name) void RW_FOR_ISA(name)(rw_tile *tile, const int32_t *args)
#define RW_IS_ACROSS (*(const int32_t *)tile->views[args[0]].base != 0)

/* These number a step's own arguments from 0. */
#define RW_ARGUMENT(number) (tile->views[args[1 + (number)]])
#define RW_SIZE(number) (*(const int64_t *)RW_ARGUMENT(number).base)
#define RW_STRIP(number, type) rw_strip_of(RW_ARGUMENT(number), sizeof(type), RW_IS_ACROSS)

#define RW_ELEMENT(type, strip, row, column) \
    (*(type *)((strip).base + (row) * (strip).row_step + (column) * (strip).column_step))

/* What each element counts for, in the additions by which prefetching is paced. `work.py` has the same. */
enum { RW_SCAN_WORK = 12, RW_SORT_WORK = 24 };

/* NumPy's sorts, which are vector code and need no GIL. The engine finds them as it loads. */
extern int (*rw_sort_int32)(void *values, ptrdiff_t count, void *unused);
extern int (*rw_sort_int64)(void *values, ptrdiff_t count, void *unused);

typedef struct {
    char *base;
    ptrdiff_t row_step, column_step;
} rw_strip;

static inline rw_strip rw_strip_of(rw_view view, ptrdiff_t lane_bytes, int across) {
    return across ? (rw_strip){view.base, lane_bytes, view.stride} : (rw_strip){view.base, view.stride, lane_bytes};
}
