from .tables cimport Job


cdef bint forcing_teams  # For tests, whose calls are too short to repay a team.

cpdef int offered_threads() noexcept
cdef void run_job(Job *job, double expected_seconds) noexcept
