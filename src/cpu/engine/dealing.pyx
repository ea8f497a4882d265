"""Sorting elements into groups by counting, on several threads."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from .crews cimport Crew, claim, crew_from
from .movers cimport RW_LINE
from .tables cimport Job, Worker
from .teams cimport forcing_teams, raise_if_interrupted, run_job

from collections import Counter

import numpy as np

cnp.import_array()


cdef extern from "step.h" nogil:
    void RW_FETCH(const void *)


ctypedef fused Code:
    int32_t
    int64_t

ctypedef fused Item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum Task:
    COUNT, NUMBER, DEAL, COLLECT

cdef enum:
    TALLIED_LENGTHS = 4096
    # The next line of so many piles stays in the second cache. With more, each element's own place is prefetched.
    MOST_CACHED_PILES = 4096
    ELEMENTS_AHEAD = 24

cdef double SECONDS_PER_ELEMENT = 1e-9


cdef struct Deal:
    Task task
    const char *codes
    Py_ssize_t size, code_bytes, parts
    uint64_t lowest, span  # A code outside the span is missing. Those go to one more pile, the last.
    int64_t *cursors  # For each part: a count for each pile, or else where its next element goes.
    int64_t *falls  # For each part: whether its codes ever do.
    char *elements
    char *dealt
    Py_ssize_t stride, item_bytes


cdef inline uint64_t pile_of(const Code *codes, Py_ssize_t at, uint64_t lowest, uint64_t span) noexcept nogil:
    return min(<uint64_t><int64_t>codes[at] - lowest, span)


cdef bint count(const Deal *deal, const Code *codes, int64_t *counts, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef uint64_t lowest = deal.lowest, span = deal.span, pile, last = pile_of(codes, max(first - 1, 0), lowest, span)
    cdef Py_ssize_t at = first, start = first
    while at < stop:  # While the codes are in order, a run is counted at once.
        pile = pile_of(codes, at, lowest, span)
        if pile < last:
            break
        start, last = at, pile
        while at < stop and codes[at] == codes[start]:
            at += 1
        counts[pile] += at - start
    for start in range(at, stop):
        counts[pile_of(codes, start, lowest, span)] += 1
    return at < stop


cdef void move(
    const Deal *deal, const Code *codes, Item *dealt, int64_t *cursors, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef uint64_t lowest = deal.lowest, span = deal.span, pile
    cdef char *elements = deal.elements
    cdef Py_ssize_t stride = deal.stride, at
    cdef Task task = deal.task
    cdef Item *place
    cdef bint has_many_piles = span > MOST_CACHED_PILES
    for at in range(first, stop):
        pile = pile_of(codes, at, lowest, span)
        place = dealt + cursors[pile]
        cursors[pile] += 1
        if not has_many_piles:
            RW_FETCH(<char *>place + RW_LINE)
        elif at + 2 * ELEMENTS_AHEAD < stop:
            RW_FETCH(cursors + pile_of(codes, at + 2 * ELEMENTS_AHEAD, lowest, span))
            RW_FETCH(dealt + cursors[pile_of(codes, at + ELEMENTS_AHEAD, lowest, span)])
        if task == DEAL:
            place[0] = (<Item *>(elements + at * stride))[0]
        elif task == COLLECT:
            (<Item *>(elements + at * stride))[0] = place[0]
        else:
            place[0] = <Item>at


cdef void do_part(const Deal *deal, const Code *codes, Py_ssize_t part) noexcept nogil:
    cdef Py_ssize_t first = deal.size * part // deal.parts, stop = deal.size * (part + 1) // deal.parts
    cdef int64_t *cursors = deal.cursors + part * (deal.span + 1)
    if deal.task == COUNT:
        deal.falls[part] = first < stop and count(deal, codes, cursors, first, stop)
    elif deal.item_bytes == 8:
        move(deal, codes, <uint64_t *>deal.dealt, cursors, first, stop)
    elif deal.item_bytes == 4:
        move(deal, codes, <uint32_t *>deal.dealt, cursors, first, stop)
    elif deal.item_bytes == 2:
        move(deal, codes, <uint16_t *>deal.dealt, cursors, first, stop)
    else:
        move(deal, codes, <uint8_t *>deal.dealt, cursors, first, stop)


cdef void share_parts(Worker *w, int thread) noexcept nogil:
    cdef const Deal *deal = <Deal *>w.job.context
    cdef Crew crew = crew_from(w.job, 0, w.job.threads, thread, forcing_teams)
    cdef Py_ssize_t each = (deal.parts - 1) // w.job.threads + 1, part = claim(w.job, &crew, each, 0)
    while part >= 0:
        if part < deal.parts and deal.code_bytes == 8:
            do_part(deal, <const int64_t *>deal.codes, part)
        elif part < deal.parts:
            do_part(deal, <const int32_t *>deal.codes, part)
        part = claim(w.job, &crew, each, 0)


cdef class Dealer:
    """Deals elements into piles by their codes, keeping their order. The codes must not change meanwhile."""

    cdef Deal deal
    cdef cnp.ndarray codes, starts
    cdef readonly object sizes  # Of each pile.
    cdef readonly bint is_in_order

    def __init__(self, cnp.ndarray codes, int64_t lowest, Py_ssize_t span, Py_ssize_t parts):
        """`codes` are contiguous, and int32 or int64."""
        cdef cnp.ndarray counts = np.zeros((parts, span + 1), np.int64), falls = np.zeros(parts, np.int64)
        self.codes = codes
        self.deal = Deal(
            COUNT, codes.data, len(codes), codes.itemsize, parts, lowest, span, NULL, <int64_t *>falls.data, NULL, NULL,
            0, 0,
        )
        self.run(self.deal, counts)
        self.sizes, self.is_in_order = counts.sum(0), not falls.any()
        self.starts = np.cumsum(counts, 0)
        self.starts -= counts
        self.starts += np.cumsum(self.sizes) - self.sizes

    def number(self, cnp.ndarray dealt):
        """Deals the elements' positions."""
        self.move(NUMBER, dealt, dealt)

    def deal_out(self, cnp.ndarray elements, cnp.ndarray dealt):
        """Both are aligned and have one axis, and `dealt` is contiguous."""
        self.move(DEAL, elements, dealt)

    def collect(self, cnp.ndarray dealt, cnp.ndarray elements):
        self.move(COLLECT, elements, dealt)

    cdef move(self, Task task, cnp.ndarray elements, cnp.ndarray dealt):
        cdef Deal deal = self.deal
        deal.task, deal.elements, deal.dealt = task, elements.data, dealt.data
        deal.stride, deal.item_bytes = elements.strides[0], dealt.itemsize
        self.run(deal, self.starts.copy())

    cdef run(self, Deal deal, cnp.ndarray cursors):
        cdef bytearray counters = bytearray(2 * RW_LINE * deal.parts)
        cdef Job job = Job(NULL, NULL, counters, 2 * RW_LINE, deal.parts, 0, False, False, -1, 0, 0, share_parts, &deal)
        deal.cursors = <int64_t *>cursors.data
        run_job(&job, deal.size * SECONDS_PER_ELEMENT)
        raise_if_interrupted(&job)


def tally_lengths(const int64_t[::1] offsets):
    """The lengths of the runs, in order, and how many runs have each. A negative one comes first."""
    cdef int64_t[:, ::1] counts = np.zeros((2, TALLIED_LENGTHS), np.int64)
    cdef list others = []
    cdef dict tally = {}
    cdef Py_ssize_t at
    cdef uint64_t length
    for at in range(len(offsets) - 1):
        length = <uint64_t>offsets[at + 1] - <uint64_t>offsets[at]
        if offsets[at + 1] < offsets[at]:
            return [-1], [1]
        if length < TALLIED_LENGTHS:
            counts[at & 1, length] += 1  # Two tallies, so that equal neighbours do not wait for each other.
        else:
            others.append(length)
    for at in range(TALLIED_LENGTHS):
        if counts[0, at] or counts[1, at]:
            tally[at] = counts[0, at] + counts[1, at]
    tally.update(Counter(sorted(others)))
    return list(tally), list(tally.values())
