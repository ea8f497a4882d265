/* One ISA's movers, and the table through which the engine reaches them. The build defines RW_ISA and RW_FLAGS. */
#include "prefetch.h"
#include "rects.h"

static void unzip(char *even, char *odd, const char *lanes, ptrdiff_t count, int lane_bytes) {
#define UNZIP(t)                                                                                                    \
    for (ptrdiff_t at = 0; at < count * lane_bytes; at += sizeof(v##t)) {                                           \
        /* An odd number of vectors ends in half a pair. */                                                         \
        const int has_second = 2 * at + (ptrdiff_t)sizeof(v##t) < 2 * count * lane_bytes;                           \
        const v##t first = load_##t(lanes + 2 * at), second = load_##t(lanes + 2 * at + has_second * sizeof(v##t)); \
        store_##t(even + at, even_lanes_##t(first, second));                                                        \
        store_##t(odd + at, odd_lanes_##t(first, second));                                                          \
    }
    if (lane_bytes == 4) {
        UNZIP(i32)
    } else {
        UNZIP(i64)
    }
}

static inline void pick_vector(char *to, const rw_view *from, int lane_bytes, ptrdiff_t line, ptrdiff_t lane,
                               ptrdiff_t live) {
    const int count = live < 0 ? 0 : (int)rw_least(live, RW_LANES);
#define PICK(t)                                                            \
    store_##t(to, !count ? splat_##t(0)                                    \
                  : from->has_lanes                                        \
                      ? load_first_##t(RW_AT(t, *from, line, lane), count) \
                      : where_##t(first_lanes(count), broadcast_##t(RW_AT(t, *from, line, 0)), splat_##t(0)))
    if (lane_bytes == 4) PICK(i32);
    else PICK(i64);
}

static void pick(const rw_tile *tile, const rw_view *leaves, const rw_view *from, int lane_bytes, int position,
                 int across) {
    char *leaf = leaves->base;
    if (across) {
        for (ptrdiff_t line = position; line - position < tile->outer; line += RW_CHAIN_ACROSS, leaf += leaves->stride)
            for (ptrdiff_t lane = 0; lane < tile->inner; lane += RW_LANES)
                pick_vector(leaf + lane * lane_bytes, from, lane_bytes, line, lane,
                            line < tile->outer ? tile->inner - lane : 0);
        return;
    }
    for (ptrdiff_t first = 0; first < tile->inner; first += RW_CHAIN_ALONG * RW_LANES, leaf += leaves->stride) {
        const ptrdiff_t lane = first + position * RW_LANES;
        for (ptrdiff_t line = 0; line < tile->outer; line++)
            pick_vector(leaf + line * RW_LANES * lane_bytes, from, lane_bytes, line, lane, tile->inner - lane);
    }
}

static void fence(void) { bypass_fence(); }

extern rw_step *const RW_FOR_ISA(rw_steps)[];

#define QUOTED_(name) #name
#define QUOTED(name) QUOTED_(name)

const rw_isa RW_FOR_ISA(rw_isa) = {
    .name = QUOTED(RW_ISA),
    .flags = RW_FLAGS,
    .lanes = RW_LANES,
    .steps = RW_FOR_ISA(rw_steps),
    .load_rect = load_rect,
    .store_rect = store_rect,
    .unzip = unzip,
    .pick = pick,
    .start_fetch = start_fetch,
    .prefetch_some = prefetch_some,
    .fence = fence,
};
