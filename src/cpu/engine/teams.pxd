from .tables cimport Job


cdef bint forcing_teams  # For tests, whose calls are too short to repay a team.

cpdef int offered_threads() noexcept
cdef void run_job(Job *job, double expected_seconds) noexcept


cdef inline int raise_if_interrupted(const Job *job) except -1:
    return -1 if job.interrupted else 0  # What the signal handler raised is pending.
