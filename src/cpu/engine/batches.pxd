from libc.stdint cimport int32_t, int64_t


cdef extern from "packing.h" nogil:
    ctypedef struct rw_piece:
        int64_t group, start
        int32_t stretch, first_row, rows

    ctypedef struct rw_packing:
        char *memory
        Py_ssize_t group_stride, row_stride, column_stride, columns, item_bytes
        Py_ssize_t packed_row, packed_column, packed_at

    ctypedef struct rw_batch:
        rw_piece *pieces
        Py_ssize_t count, rows, length
        const int64_t *order
        bint is_of_one_row

    void rw_fetch_columns(const rw_packing *, const void *stretches, Py_ssize_t first, Py_ssize_t count)
    char *rw_piece_at(const rw_packing *, const void *stretches, const rw_piece *, bint in_order)
    void rw_pack(const rw_packing *, const void *stretches, const rw_batch *, char *packed)
    void rw_unpack(const rw_packing *, const void *stretches, const rw_batch *, char *packed)


cdef struct Slope:
    # A word of the tables that is linear in the length.
    Py_ssize_t word
    int64_t per_column


cdef struct Packed:
    # Where an array's rows lie in a batch.
    Py_ssize_t row_stride, column_stride, at


cdef struct BatchTables:
    Py_ssize_t shortest, longest, most_rows
    const int64_t *words  # A plan's `Tables` for the shortest length, and then all that those point to.
    Py_ssize_t word_count
    const Slope *slopes
    Py_ssize_t slope_count
    const Packed *packed  # For each array that has rows.
    char **captured
    Py_ssize_t captured_count, first_check


cdef class BatchPlan:
    cdef BatchTables tables
    cdef readonly Py_ssize_t packed_bytes, scratch_bytes
    cdef list memory
    cdef tuple checks


cdef void copy_tables(const BatchTables *tables, int64_t *words) noexcept nogil


cdef inline void change_length(const BatchTables *tables, Py_ssize_t length, int64_t *words) noexcept nogil:
    cdef const Slope *slope
    cdef size_t more = length - tables.shortest
    for slope in tables.slopes[:tables.slope_count]:
        words[slope.word] = <int64_t>(<size_t>tables.words[slope.word] + <size_t>slope.per_column * more)
