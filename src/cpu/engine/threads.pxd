cdef extern from "threads.h" nogil:
    ctypedef void (*rw_turn_pointer "rw_turn *")(void *job, int thread, int team) noexcept nogil

    int rw_most_threads()
    int rw_usable_processors()
    int rw_ready_threads(int count)
    bint RW_HAS_PRANGE
    int rw_team_size()
    void rw_run_team(int count, rw_turn_pointer turn, void *job)
