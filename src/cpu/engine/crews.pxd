# How threads share out a call's work. A crew is those that work on the same thing: the whole team on the blocks or, in
# the split tier, a few threads on the columns of one block.
#
# Each thread owns a run of the claims, so that it finds the same data in its cache from call to call, and takes from
# the others' runs when its own is done. No work waits for a thread that has not begun it: one that a busy processor
# holds up finds nothing left.

from libc.stdint cimport int64_t

from .blocks cimport scratch_of
from .platform cimport rw_load_acquire, rw_replace, rw_store_release
from .tables cimport Counters, Job


cdef struct Crew:
    # One thread's view of it.
    Counters *counters  # Its first thread's.
    int first, size, own, team
    int passed  # The runs, from its own on, that this thread has found empty in the leg at hand.
    bint waits_for_all  # For tests, or the caller would finish a small call before any worker woke.


cdef inline Counters *counters_of(Job *job, int thread) noexcept nogil:
    return <Counters *>scratch_of(job, thread)


cdef inline Crew crew_from(Job *job, int first, int size, int thread, bint waits_for_all) noexcept nogil:
    return Crew(counters_of(job, first), first, size, thread % size, counters_of(job, thread).team, 0, waits_for_all)


cdef inline Py_ssize_t claim(Job *job, Crew *crew, Py_ssize_t each, int64_t leg) noexcept nogil:
    """The next claim of a leg in which every thread owns `each`; -1 if none is left."""
    cdef int64_t *counter
    cdef int64_t taken
    cdef int owner
    while crew.passed < crew.size and rw_load_acquire(&crew.counters.dealt_legs) <= leg:
        owner = (crew.own + crew.passed) % crew.size
        counter = &counters_of(job, crew.first + owner).claims
        taken = rw_load_acquire(counter)
        if crew.waits_for_all and crew.passed and taken == leg * each:
            if crew.first + owner < crew.team:
                taken += each
        while taken < (leg + 1) * each:
            if rw_replace(counter, taken, taken + 1):
                return owner * each + taken - leg * each
            taken = rw_load_acquire(counter)
        crew.passed += 1
    if crew.passed == crew.size and not crew.waits_for_all:
        rw_store_release(&crew.counters.dealt_legs, leg + 1)  # It spares the others from looking at every run.
    crew.passed = 0
    return -1
