from libc.stdint cimport int64_t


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
