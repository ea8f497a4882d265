"""The plan of a batch of ragged rows. Each thread makes its own copy of the tables, for the length at hand."""

cimport numpy as cnp
from libc.string cimport memcpy

from .plans cimport Plan
from .tables cimport Tables

cnp.import_array()

cdef enum:
    TABLE_COUNT = 13  # The pointers of `Tables`, from `numbers` on. `Plan.memory` has their tables in that order.


cdef bytearray flattened(Plan plan):
    """The tables in one run of memory, with offsets in place of their pointers."""
    cdef bytearray words = bytearray((<char *>&plan.tables)[:sizeof(Tables)])
    cdef Py_ssize_t number
    for number, table in enumerate(plan.memory):
        (<Py_ssize_t *>&(<Tables *><char *>words).numbers)[number] = len(words)
        words.extend(table + bytes(-len(table) & 7))
    return words


cdef class BatchPlan:
    def __init__(self, lengths, Plan plan, Plan longer, Py_ssize_t most_rows, packed, Py_ssize_t packed_bytes):
        """The plans are for the first two of `lengths`. `packed` has the strides and the place of each array."""
        cdef bytearray words = flattened(plan), next_words = flattened(longer)
        cdef bytearray slopes = bytearray(), places = bytearray(), captured = bytearray()
        cdef const size_t *first = <size_t *><char *>words
        cdef const size_t *second = <size_t *><char *>next_words
        cdef Slope slope
        cdef Packed place
        cdef Py_ssize_t word
        cdef cnp.ndarray array
        for word in range(len(words) // 8):
            if first[word] != second[word]:
                slope = Slope(word, <int64_t>(second[word] - first[word]))
                slopes.extend((<char *>&slope)[:sizeof(Slope)])
        for place.row_stride, place.column_stride, place.at in packed:
            places.extend((<char *>&place)[:sizeof(Packed)])
        for array in plan.captured:
            word = <Py_ssize_t>array.data
            captured.extend((<char *>&word)[:sizeof(char *)])
        self.tables = BatchTables(
            lengths[0], lengths[len(lengths) - 1], most_rows, <int64_t *>first, len(words) // 8,
            <Slope *><char *>slopes, len(slopes) // sizeof(Slope), <Packed *><char *>places,
            <char **><char *>captured, len(plan.captured), 0,
        )
        self.memory, self.checks = [plan, words, slopes, places, captured], plan.checks
        self.packed_bytes = packed_bytes
        self.scratch_bytes = plan.tables.bookkeeping_bytes + plan.tables.header.scratch_bytes


cdef void copy_tables(const BatchTables *tables, int64_t *words) noexcept nogil:
    cdef int number
    memcpy(words, tables.words, tables.word_count * 8)
    for number in range(TABLE_COUNT):
        (<size_t *>&(<Tables *>words).numbers)[number] += <size_t>words
