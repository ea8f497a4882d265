/* Writing runs of bytes past the cache. A cache line must bypass it whole, or not at all: one that is written in both
 * ways is flushed to memory and read back. */
#pragma once

#include "convert.h"

/* `to` and `bytes` are multiples of 4, so the ends can bypass the cache by the word. */
static void bypass_run(char *to, const char *from, ptrdiff_t bytes) {
    const ptrdiff_t head = rw_least(bytes_to_vector(to), bytes), tail = bytes - (bytes - head) % RW_REGISTER_BYTES;
    bypass_words(to, from, head);
    for (ptrdiff_t at = head; at < tail; at += RW_REGISTER_BYTES) bypass_i32(to + at, load_i32(from + at));
    bypass_words(to + tail, from + tail, bytes - tail);
}

/* Narrower elements collect here until they fill lines. `bytes[k]` is for `line[k]`, from `first` up to `end`. */
typedef struct {
    char *line;
    ptrdiff_t first, end;
    _Alignas(RW_LINE) char bytes[8 * PIECE + 2 * RW_LINE];
} Outbox;

static inline void empty_outbox(Outbox *box) {
    if (box->end > box->first)
        write_part_of_line(box->line + box->first, box->bytes + box->first, box->end - box->first);
}

/* Where to put up to PIECE elements that are bound for `to`. */
static inline char *room_for(Outbox *box, char *to) {
    if ((uintptr_t)to != (uintptr_t)box->line + box->end) {
        empty_outbox(box);
        box->line = (char *)rw_line_of(to);
        box->first = box->end = to - box->line;
    }
    return box->bytes + box->end;
}

static inline void send(Outbox *box, ptrdiff_t bytes) {
    box->end += bytes;
    const ptrdiff_t whole = box->end / RW_LINE * RW_LINE;
    if (!whole) return;
    if (box->first) write_part_of_line(box->line + box->first, box->bytes + box->first, RW_LINE - box->first);
    char *const line = box->line;
    for (ptrdiff_t at = box->first ? RW_LINE : 0; at < whole; at += RW_REGISTER_BYTES)
        bypass_i32(line + at, load_i32(box->bytes + at));
    memcpy(box->bytes, box->bytes + whole, RW_LINE);
    box->line += whole, box->end -= whole, box->first = 0;
}
