/* Rects of any strides and storage, to a compute tile and back. */
#pragma once

#include "outbox.h"
#include "transpose.h"

static inline int is_native(const rw_format *format) { return format->storage == RW_WORDS && !format->swapped; }

/* Elements that are not adjacent in memory pass through the stack. With an outbox, they are, and bypass the cache. */
static inline void move_line(rw_tile *tile, const rw_format *format, char *memory, ptrdiff_t stride, char *lanes,
                             ptrdiff_t count, int storing, Outbox *box) {
    const int item_bytes = format->item_bytes, adjacent = stride == item_bytes || count == 1;
    char items[8 * PIECE];
    ptrdiff_t due = tile->due;
    for (ptrdiff_t first = 0; first < count; first += PIECE) {
        const ptrdiff_t some = rw_least(PIECE, count - first);
        char *const stored = memory + first * stride, *const computed = lanes + first * format->lane_bytes;
        if (box && is_native(format) && (uintptr_t)stored % 4 == 0) {
            bypass_run(stored, computed, some * item_bytes);
        } else if (box) {
            store_piece(format, room_for(box, stored), computed, some);
            send(box, some * item_bytes);
        } else if (storing) {
            store_piece(format, adjacent ? stored : items, computed, some);
            if (!adjacent) copy_strided(stored, stride, items, item_bytes, some, item_bytes);
        } else if (!adjacent && is_native(format)) {
            copy_together(computed, stored, stride, some, item_bytes);
        } else {
            if (!adjacent) copy_together(items, stored, stride, some, item_bytes);
            load_piece(format, computed, adjacent ? stored : items, some);
        }
        RW_WORKED(3 * some);
    }
    tile->due = due;
}

#define LONGEST_JOINED 16 /* Elements of a line. Beyond this, starting each line by itself costs little. */

/* Short lines that adjoin in the tile move as one. Between them and memory, each place in a line is a strided copy. */
static void move_joined(rw_tile *tile, const rw_format *format, const rw_rect *rect, int storing) {
    const int item_bytes = format->item_bytes, adjacent = rect->inner_stride == item_bytes;
    const ptrdiff_t line_bytes = rect->inner * item_bytes, run_bytes = adjacent ? line_bytes : item_bytes;
    const ptrdiff_t most_lines = PIECE / rect->inner, stride = rect->outer_stride;
    char converted[8 * PIECE];
    ptrdiff_t due = tile->due;
    for (ptrdiff_t line = 0; line < rect->outer; line += most_lines) {
        const ptrdiff_t lines = rw_least(most_lines, rect->outer - line), count = lines * rect->inner;
        char *const lanes = rect->lanes + line * rect->line_stride;
        char *const items = is_native(format) ? lanes : converted;
        char *stored = rect->memory + line * stride;
        if (storing && items != lanes) store_piece(format, items, lanes, count);
        for (ptrdiff_t at = 0; at < line_bytes; at += run_bytes, stored += rect->inner_stride) {
            if (storing) copy_runs(stored, stride, items + at, line_bytes, lines, run_bytes);
            else copy_runs(items + at, line_bytes, stored, stride, lines, run_bytes);
        }
        if (!storing && items != lanes) load_piece(format, lanes, items, count);
        RW_WORKED(3 * count);
    }
    tile->due = due;
}

static inline int has_joined_lines(const rw_format *format, const rw_rect *rect) {
    return rect->outer > 1 && rect->inner <= LONGEST_JOINED && rect->line_stride == rect->inner * format->lane_bytes &&
           rect->outer_stride != rect->inner * rect->inner_stride;
}

static void move_lines(rw_tile *tile, const rw_format *format, const rw_rect *rect, int storing) {
    if (has_joined_lines(format, rect)) {
        move_joined(tile, format, rect, storing);
        return;
    }
    const int packed = rect->outer_stride == rect->inner * rect->inner_stride;
    const ptrdiff_t run = packed ? rect->outer * rect->inner : rect->inner;
    const int bypasses =
        format->bypasses && rect->inner_stride == format->item_bytes && run * format->item_bytes >= RW_SHORTEST_BYPASS;
    const int is_one_line = packed && rect->line_stride == rect->inner * format->lane_bytes;
    Outbox box;
    box.line = NULL, box.first = box.end = 0;
    for (ptrdiff_t line = 0; line < (is_one_line ? 1 : rect->outer); line++)
        move_line(tile, format, rect->memory + line * rect->outer_stride, rect->inner_stride,
                  rect->lanes + line * rect->line_stride, is_one_line ? run : rect->inner, storing,
                  bypasses ? &box : NULL);
    empty_outbox(&box);
}

/* What must be converted, or bypass the cache, passes through the stack. */
static void move_transposed(rw_tile *tile, const rw_format *format, const rw_rect *rect, int storing) {
    enum { MOST_LINES = 32, STACK_BYTES = 4096 };
    const int lane_bytes = format->lane_bytes;
    const int bypasses = format->bypasses && rect->inner_stride == rect->outer * format->item_bytes;
    const int can_bypass = rect->outer <= LONGEST_PACKED && !bytes_to_vector(rect->memory);
    if (is_native(format) && (can_bypass || !bypasses)) {
        transpose_words(tile, rect, lane_bytes, storing, bypasses, format->ahead);
        return;
    }
    _Alignas(RW_LINE) char words[STACK_BYTES];
    for (ptrdiff_t line = 0; line < rect->outer; line += MOST_LINES) {
        const ptrdiff_t lines = rw_least(MOST_LINES, rect->outer - line), run_bytes = lines * lane_bytes;
        const ptrdiff_t most_runs = STACK_BYTES / run_bytes / RW_LANES * RW_LANES;
        for (ptrdiff_t run = 0; run < rect->inner; run += most_runs) {
            const ptrdiff_t runs = rw_least(most_runs, rect->inner - run);
            char *const memory = rect->memory + line * rect->outer_stride + run * rect->inner_stride;
            char *const lanes = rect->lanes + line * rect->line_stride + run * lane_bytes;
            const rw_rect stored = {memory, rect->inner_stride, rect->outer_stride, words, run_bytes, runs, lines};
            const rw_rect turned = {words, lane_bytes, run_bytes, lanes, rect->line_stride, lines, runs};
            if (!storing) move_lines(tile, format, &stored, 0);
            transpose_words(tile, &turned, lane_bytes, storing, 0, 0);
            if (storing) move_lines(tile, format, &stored, 1);
        }
    }
}

static int is_transposed(const rw_format *format, const rw_rect *rect) {
    return rect->outer_stride == format->item_bytes && rect->inner_stride != format->item_bytes && rect->outer > 1;
}

/* Short lines of native words take less time to copy than the general way takes to start. */
static inline int copies_short_lines(const rw_format *format, const rw_rect *given, int storing) {
    const rw_rect rect = *given;
    const ptrdiff_t words = rect.inner * format->item_bytes / 4;
    if (!is_native(format) || rect.inner_stride != format->item_bytes || 4 * words >= RW_SHORTEST_BYPASS) return 0;
    if (has_joined_lines(format, given)) return 0;
    for (ptrdiff_t line = 0; line < rect.outer; line++) {
        char *const stored = rect.memory + line * rect.outer_stride, *const computed =
                                                                         rect.lanes + line * rect.line_stride;
        copy_words(storing ? stored : computed, storing ? computed : stored, words);
    }
    return 1;
}

static void load_rect(rw_tile *tile, const rw_format *format, const rw_rect *rect) {
    if (copies_short_lines(format, rect, 0)) return;
    if (rect->inner_stride == 0 && rect->inner > 1 && !has_joined_lines(format, rect)) {
        for (ptrdiff_t line = 0; line < rect->outer; line++) {
            char lane[8];
            load_piece(format, lane, rect->memory + line * rect->outer_stride, 1);
            repeat_lane(rect->lanes + line * rect->line_stride, lane, rect->inner, format->lane_bytes);
        }
    } else if (is_transposed(format, rect)) {
        move_transposed(tile, format, rect, 0);
    } else {
        move_lines(tile, format, rect, 0);
    }
}

static void store_rect(rw_tile *tile, const rw_format *format, const rw_rect *rect) {
    if (copies_short_lines(format, rect, 1)) return;
    if (is_transposed(format, rect)) move_transposed(tile, format, rect, 1);
    else move_lines(tile, format, rect, 1);
}
