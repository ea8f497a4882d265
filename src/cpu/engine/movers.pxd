# The steps and the movers, as the engine calls them. The headers say what each name means.

from libc.stdint cimport int32_t, int64_t


cdef extern from "movers.h" nogil:
    enum:
        RW_CHAIN_ALONG, RW_CHAIN_ACROSS, RW_LARGEST_GROUP, RW_LINE, RW_SHORTEST_BYPASS, RW_MOST_FETCHES

    ctypedef enum rw_storage:
        RW_WORDS, RW_BOOL, RW_F16, RW_BF16, RW_F8, RW_I8, RW_U8, RW_I16, RW_U16

    ctypedef struct rw_view:
        char *base
        Py_ssize_t stride, ahead
        bint has_lanes, bypasses

    ctypedef struct rw_fetch:
        pass

    ctypedef struct rw_prefetcher:
        rw_fetch *fetches
        int count
        int64_t clock
        ptrdiff_t allowance

    ctypedef struct rw_tile:
        rw_view *views
        Py_ssize_t outer, inner
        int64_t column
        Py_ssize_t group_rows, first_row
        ptrdiff_t due
        ptrdiff_t (*prefetch_some)(rw_tile *, ptrdiff_t) noexcept nogil
        rw_prefetcher *prefetcher
        bint (*goes_on)(rw_tile *, Py_ssize_t) noexcept nogil
        void *worker
        const int64_t *starts
        const int64_t *lengths

    ctypedef void rw_step(rw_tile *, const int32_t *) noexcept nogil

    ctypedef struct rw_format:
        rw_storage storage
        int item_bytes, lane_bytes
        bint swapped, bypasses
        Py_ssize_t ahead

    ctypedef struct rw_rect:
        char *memory
        Py_ssize_t outer_stride, inner_stride
        char *lanes
        Py_ssize_t line_stride, outer, inner

    ctypedef struct rw_isa:
        const char *name
        const char *flags
        int lanes
        rw_step **steps
        void (*load_rect)(rw_tile *, const rw_format *, const rw_rect *) noexcept nogil
        void (*store_rect)(rw_tile *, const rw_format *, const rw_rect *) noexcept nogil
        void (*unzip)(char *, char *, const char *, ptrdiff_t, int) noexcept nogil
        void (*pick)(const rw_tile *, const rw_view *, const rw_view *, int, int, int) noexcept nogil
        void (*start_fetch)(rw_tile *, int, const char *, ptrdiff_t, ptrdiff_t, ptrdiff_t) noexcept nogil
        ptrdiff_t (*prefetch_some)(rw_tile *, ptrdiff_t) noexcept nogil
        void (*fence)() noexcept nogil
