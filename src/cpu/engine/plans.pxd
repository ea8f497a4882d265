from .tables cimport Tables


cdef class Meter:
    cdef public double seconds_left


cdef class Plan:
    cdef Tables tables
    cdef list memory  # What the tables lie in.
    cdef list blanks, captured
    cdef tuple checks
    cdef Py_ssize_t argument_count, array_count
    cdef double expected_seconds
    cdef int offered  # The threads that were on offer when it was made; 0 if it would take one of any number.
    cdef bint forces_team
    cdef Meter meter
    cdef object steps  # Keeps their library loaded.

    cdef int fill(self, char **arrays, list results) except -1
    cdef int execute(self, char **arrays) except -1
    cdef bint is_current(self) noexcept
