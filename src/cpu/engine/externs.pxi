# The C that the engine calls. The headers say what each name means.

cdef extern from "movers.h" nogil:
    enum:
        RW_CHAIN_ALONG
        RW_CHAIN_ACROSS
        RW_LINE
        RW_SHORTEST_BYPASS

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

    ctypedef void rw_step(rw_tile *, const int32_t *) noexcept nogil

    ctypedef struct rw_format:
        int storage, item_bytes, lane_bytes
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


cdef extern from "platform.h" nogil:
    ctypedef struct rw_float_state:
        pass

    int64_t rw_load_acquire(int64_t *)
    void rw_store_release(int64_t *, int64_t)
    int64_t rw_fetch_add(int64_t *, int64_t)
    bint rw_replace(int64_t *, int64_t, int64_t)
    double rw_seconds()
    bint rw_signal_raised()
    rw_float_state rw_enter_ieee()
    void rw_leave_ieee(rw_float_state)
    void rw_pause()
    bint rw_supports(const char *)
    void rw_move_off(int)
    int sched_getcpu()
    int sched_yield()

    bint rw_thread_is_serial
    const rw_isa **rw_isas
    const char **rw_step_keys
    const uint32_t rw_generator_digest


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void *ctx
        void *(*malloc)(void *, size_t) noexcept
        void *(*calloc)(void *, size_t, size_t) noexcept
        void *(*realloc)(void *, void *, size_t) noexcept
        void (*free)(void *, void *, size_t) noexcept

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

    object PyDataMem_SetHandler(object)
    PyObject PyArray_Type
    object PyArray_NewFromDescr(void *, cnp.dtype, int, const cnp.npy_intp *, const cnp.npy_intp *, void *, int, void *)
    void PyArray_ScalarAsCtype(object, void *)
