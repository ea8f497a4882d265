from libc.stdint cimport int64_t


cdef extern from "platform.h" nogil:
    ctypedef struct rw_float_state:
        pass

    int64_t rw_load_acquire(int64_t *)
    void rw_store_release(int64_t *, int64_t)
    int64_t rw_fetch_add(int64_t *, int64_t)
    bint rw_replace(int64_t *, int64_t, int64_t)
    bint rw_try_lock(int64_t *)
    void rw_lock_without_gil(int64_t *)
    void rw_unlock(int64_t *)
    double rw_load_seconds(double *)
    void rw_store_seconds(double *, double)
    void rw_add_seconds(double *, double)
    bint rw_signal_raised(unsigned long main_thread)
    rw_float_state rw_enter_ieee()
    void rw_leave_ieee(rw_float_state)
    void rw_pause()
    bint rw_supports(const char *)


cdef extern from "system.h" nogil:
    double rw_seconds()
    void rw_yield()
    int rw_processor()
    void rw_move_off(int)
    void *rw_map(size_t)
    void rw_unmap(void *, size_t)
    void rw_prefer_huge_pages(void *, size_t)
    void *rw_open_library(const char *)
    const char *rw_library_error()
    void *rw_find_symbol(void *, const char *)
    void rw_close_library(void *)
