/* What the step of a fused loop is written in, beyond the ops. */
#pragma once

#include "columns.h"

/* A vector of rows takes this many rounds before the next vector has its turn. So a strided array is read in long runs,
 * and the processor overlaps the rounds of one vector, which wait for each other, with those of the next. */
#define RW_ROUNDS RW_CHAIN_ACROSS

/* Counts work against a local `patience`, and leaves the step if the call has been stopped. */
#define RW_PATIENCE (1 << 18)
#define RW_LOOPED(work)                                  \
    if (__builtin_expect((patience -= (work)) < 0, 0)) { \
        if (!tile->goes_on(tile, RW_PATIENCE)) return;   \
        patience = RW_PATIENCE;                          \
    }

/* A wide mask has a 64-bit lane for each bool. Narrowing a comparison of 64-bit values, only to widen it for the
 * selection that follows, would put two shuffles in the way of the next round. */
#define RW_WIDE_COMPARISON(name, t, operator)                                         \
    RW_INLINE vi64 wide_##name##_##t(v##t a, v##t b) {                                \
        return (vi64){(ri64)(a.low operator b.low), (ri64)(a.high operator b.high)}; \
    }
#define RW_WIDE(t)                                                                                  \
    RW_WIDE_COMPARISON(equal, t, ==)                                                                \
    RW_WIDE_COMPARISON(not_equal, t, !=)                                                            \
    RW_WIDE_COMPARISON(less, t, <)                                                                  \
    RW_WIDE_COMPARISON(less_equal, t, <=)                                                           \
    RW_INLINE v##t wide_where_##t(vi64 mask, v##t a, v##t b) {                                      \
        return (v##t){select_r##t(mask.low, a.low, b.low), select_r##t(mask.high, a.high, b.high)}; \
    }
RW_WIDE(f64)
RW_WIDE(i64)
RW_WIDE(u64)

RW_INLINE vbool mask_32(vi64 wide) { return unzip_even_32((vi32)wide.low, (vi32)wide.high); }
RW_INLINE int any_wide_lane(vi64 wide) { return any_lane((vbool)(wide.low | wide.high)); }
