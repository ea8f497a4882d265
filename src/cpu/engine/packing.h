/* Copying ragged rows to and from a batch, and elements to and from their groups. Only bytes are moved. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "step.h"

#define RW_SIZED static inline __attribute__((always_inline)) void
/* So that each size of element gets loops of its own. */
#define RW_FOR_SIZE(bytes, function, ...)                \
    switch (bytes) {                                     \
        case 1: function(1, __VA_ARGS__); break;         \
        case 2: function(2, __VA_ARGS__); break;         \
        case 4: function(4, __VA_ARGS__); break;         \
        default: function(8, __VA_ARGS__);               \
    }

#define RW_ELEMENTS_AHEAD 32 /* Reads at random that are kept in flight. */
#define RW_BYTES_AHEAD 4096  /* Likewise, of runs of adjacent rows. */

/* Some evenly spaced rows of one group. */
typedef struct {
    int64_t group, start;
    int32_t stretch, first_row, rows;
} rw_piece;

/* How one array's rows lie in its own memory, and in a batch. Strides are in bytes. */
typedef struct {
    char *memory;
    ptrdiff_t group_stride; /* If it has `columns` of its own, which are then as many for every group. */
    ptrdiff_t row_stride, column_stride, columns, item_bytes;
    ptrdiff_t packed_row, packed_column, packed_at;
} rw_packing;

/* The rows of one batch. */
typedef struct {
    rw_piece *pieces;
    ptrdiff_t count, rows, length;
    const int64_t *order; /* The columns of the groups, one group after another. NULL if they are in order. */
    int is_of_one_row;    /* The window has a single row, so every piece is that row of a group. */
} rw_batch;

/* Reads some adjacent columns of the first row into cache. Prefetching the next window instead was 10% slower. */
static inline void rw_fetch_columns(const rw_packing *array, const ptrdiff_t *stretches, ptrdiff_t first, ptrdiff_t count) {
    const volatile char *const start = array->memory + stretches[0] + first * array->item_bytes;
    for (ptrdiff_t byte = 0; byte < count * array->item_bytes; byte += RW_LINE) (void)start[byte];
}

/* `stretches` has the offset of the first row of each. */
static inline char *rw_piece_at(const rw_packing *array, const ptrdiff_t *stretches, const rw_piece *piece, int in_order) {
    char *row = array->memory + stretches[piece->stretch] + piece->first_row * array->row_stride;
    if (array->columns >= 0) return row + piece->group * array->group_stride;
    return in_order ? row + piece->start * array->column_stride : row;
}

RW_SIZED rw_copy(char *memory, char *packed, size_t bytes, int storing) {
    storing ? memcpy(memory, packed, bytes) : memcpy(packed, memory, bytes);
}

RW_SIZED rw_move_line(ptrdiff_t size, char *memory, ptrdiff_t stride, char *packed, ptrdiff_t step, ptrdiff_t count, int storing) {
    if (stride == size && step == size) return rw_copy(memory, packed, count * size, storing);
    for (ptrdiff_t at = 0; at < count; at++) rw_copy(memory + at * stride, packed + at * step, size, storing);
}

/* For the many short groups of an array with one axis, whose sums the general loops made 1.4 times slower. */
RW_SIZED rw_move_single_rows(ptrdiff_t size, const rw_packing *array, const ptrdiff_t *stretches, const rw_batch *batch, char *packed, int storing) {
    const ptrdiff_t pitch = array->column_stride, step = array->packed_column, next = array->packed_row;
    const ptrdiff_t length = batch->length, group_stride = array->group_stride;
    char *const memory = array->memory + stretches[0];
    const rw_piece *piece = batch->pieces, *const end = piece + batch->count;
    if (array->columns == 1) {
        for (; piece < end; piece++, packed += next) rw_copy(memory + piece->group * group_stride, packed, size, storing);
        return;
    }
    /* Four rows at a time, so that the end of the loop over their columns is mispredicted less often. */
    for (; piece + 4 <= end; piece += 4, packed += 4 * next) {
        const ptrdiff_t starts[4] = {piece[0].start * pitch, piece[1].start * pitch, piece[2].start * pitch, piece[3].start * pitch};
        char *column = memory, *lanes = packed;
        for (ptrdiff_t c = 0; c < length; c++, column += pitch, lanes += step) {
#pragma GCC unroll 4
            for (int row = 0; row < 4; row++) rw_copy(column + starts[row], lanes + row * size, size, storing);
        }
    }
    for (; piece < end; piece++, packed += next) rw_move_line(size, memory + piece->start * pitch, pitch, packed, step, length, storing);
}

RW_SIZED rw_move_sized(ptrdiff_t size, const rw_packing *given, const ptrdiff_t *stretches, const rw_batch *batch, char *packed, int storing) {
    const int is_transposed = given->columns < 0 && !batch->order && given->packed_row == size;
    if (batch->is_of_one_row && (given->columns == 1 || is_transposed))
        return rw_move_single_rows(size, given, stretches, batch, packed, storing);
    const rw_packing array = *given;
    const int is_ragged = array.columns < 0;
    const int64_t *const order = is_ragged ? batch->order : NULL;
    const ptrdiff_t columns = is_ragged ? batch->length : array.columns, pitch = array.column_stride;
    const int by_column = columns == 1 || __builtin_llabs(array.row_stride) < __builtin_llabs(pitch);
    for (const rw_piece *piece = batch->pieces, *const end = piece + batch->count; piece < end; piece++) {
        char *memory = rw_piece_at(&array, stretches, piece, !order);
        const int64_t *const own = order ? order + piece->start : NULL;
        const ptrdiff_t rows = piece->rows;
        if (rows > 1 && by_column) {
            const ptrdiff_t run = array.row_stride == size ? rows * size : 1, lead = RW_BYTES_AHEAD / (run + RW_LINE) + 1;
            for (ptrdiff_t c = 0; c < columns; c++) {
                if (c + lead < columns) RW_FETCH_BYTES(RW_FETCH, memory + (own ? own[c + lead] : c + lead) * pitch, (size_t)run);
                char *const column = memory + (own ? own[c] : c) * pitch;
                rw_move_line(size, column, array.row_stride, packed + c * array.packed_column, array.packed_row, rows, storing);
            }
            packed += rows * array.packed_row;
            continue;
        }
        for (ptrdiff_t row = 0; row < rows; row++, memory += array.row_stride, packed += array.packed_row) {
            if (!own) {
                rw_move_line(size, memory, pitch, packed, array.packed_column, columns, storing);
                continue;
            }
            /* Past a row's end, the next piece's columns are the ones to fetch. */
            const int64_t *const next = piece + 1 < end ? order + piece[1].start : own;
            const ptrdiff_t lead = rw_least(RW_ELEMENTS_AHEAD, columns);
            for (ptrdiff_t c = 0; c < columns; c++) {
                RW_FETCH(memory + (c + lead < columns ? own[c + lead] : next[c + lead - columns]) * pitch);
                rw_copy(memory + own[c] * pitch, packed + c * array.packed_column, size, storing);
            }
        }
    }
}

static inline void rw_pack(const rw_packing *array, const ptrdiff_t *stretches, const rw_batch *batch, char *packed) {
    RW_FOR_SIZE(array->item_bytes, rw_move_sized, array, stretches, batch, packed, 0)
}

static inline void rw_unpack(const rw_packing *array, const ptrdiff_t *stretches, const rw_batch *batch, char *packed) {
    RW_FOR_SIZE(array->item_bytes, rw_move_sized, array, stretches, batch, packed, 1)
}
