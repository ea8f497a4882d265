"""Sorting elements into groups by counting, on several threads."""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from .crews cimport Crew, claim, crew_from
from .movers cimport RW_LINE
from .tables cimport Job, Worker
from .teams cimport forcing_teams, raise_if_interrupted, run_job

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

ctypedef (uint64_t, uint64_t, uint64_t, uint64_t) FourPiles

cdef enum Task:
    COUNT, NUMBER, DEAL, COLLECT

cdef enum:
    MOST_TALLIED = 4096
    TALLIED_PER_RUN = 64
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


cdef inline FourPiles piles_of(const Code *codes, Py_ssize_t at, uint64_t lowest, uint64_t span) noexcept nogil:
    return (
        pile_of(codes, at, lowest, span), pile_of(codes, at + 1, lowest, span),
        pile_of(codes, at + 2, lowest, span), pile_of(codes, at + 3, lowest, span),
    )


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
    cdef FourPiles piles
    cdef bint falls = at < stop
    while at + 4 <= stop:
        piles = piles_of(codes, at, lowest, span)
        counts[piles[0]] += 1
        counts[piles[1]] += 1
        counts[piles[2]] += 1
        counts[piles[3]] += 1
        at += 4
    for at in range(at, stop):
        counts[pile_of(codes, at, lowest, span)] += 1
    return falls


cdef inline Item *next_place(Item *dealt, int64_t *cursor) noexcept nogil:
    cdef Item *place = dealt + cursor[0]
    cursor[0] += 1
    return place


cdef inline void move_one(Task task, Item *place, char *element, Py_ssize_t at) noexcept nogil:
    RW_FETCH(<char *>place + RW_LINE)
    if task == DEAL:
        place[0] = (<Item *>element)[0]
    elif task == COLLECT:
        (<Item *>element)[0] = place[0]
    else:
        place[0] = <Item>at


cdef void move(
    const Deal *deal, const Code *codes, Item *dealt, int64_t *cursors, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Four cursors move on before any of their places is used. One at a time, ten piles took twice as long."""
    cdef uint64_t lowest = deal.lowest, span = deal.span
    cdef char *elements = deal.elements
    cdef Py_ssize_t stride = deal.stride, at = first, ahead
    cdef Task task = deal.task
    cdef FourPiles piles
    cdef Item *places[4]
    while at + 4 <= stop:
        if span > MOST_CACHED_PILES and at + ELEMENTS_AHEAD + 4 <= stop:
            for ahead in range(at + ELEMENTS_AHEAD, at + ELEMENTS_AHEAD + 4):
                RW_FETCH(dealt + cursors[pile_of(codes, ahead, lowest, span)])
        piles = piles_of(codes, at, lowest, span)
        places[0], places[1] = next_place(dealt, cursors + piles[0]), next_place(dealt, cursors + piles[1])
        places[2], places[3] = next_place(dealt, cursors + piles[2]), next_place(dealt, cursors + piles[3])
        move_one(task, places[0], elements + at * stride, at)
        move_one(task, places[1], elements + (at + 1) * stride, at + 1)
        move_one(task, places[2], elements + (at + 2) * stride, at + 2)
        move_one(task, places[3], elements + (at + 3) * stride, at + 3)
        at += 4
    for at in range(at, stop):
        move_one(task, next_place(dealt, cursors + pile_of(codes, at, lowest, span)), elements + at * stride, at)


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


cdef cnp.ndarray zeros(cnp.npy_intp size):
    return cnp.PyArray_ZEROS(1, &size, cnp.NPY_INT64, 0)


cdef class Dealer:
    """Deals elements into piles by their codes, keeping their order. The codes must not change meanwhile."""

    cdef Deal deal
    cdef cnp.ndarray codes, starts
    # The piles that are not empty, and where each starts. The pile of missing labels is not among them.
    cdef readonly cnp.ndarray used, offsets
    cdef readonly bint is_in_order

    def __init__(self, cnp.ndarray codes, int64_t lowest, Py_ssize_t span, Py_ssize_t parts):
        """`codes` are contiguous, and int32 or int64."""
        cdef cnp.ndarray falls = zeros(parts)
        self.codes, self.starts = codes, zeros(parts * (span + 1))
        self.deal = Deal(
            COUNT, codes.data, len(codes), codes.itemsize, parts, lowest, span, NULL, <int64_t *>falls.data, NULL, NULL,
            0, 0,
        )
        self.run(self.deal, self.starts)
        self.is_in_order = not any(falls.tolist())
        self.lay_out_piles()

    cdef lay_out_piles(self):
        """Turns each part's counts into the places where its elements start."""
        cdef Py_ssize_t span = self.deal.span, parts = self.deal.parts, pile, part, found = 0
        cdef cnp.ndarray used = zeros(span + 1), offsets = zeros(span + 1)
        cdef int64_t *starts = <int64_t *>self.starts.data
        cdef int64_t total = 0, before, size
        for pile in range(span + 1):
            (<int64_t *>used.data)[found], (<int64_t *>offsets.data)[found], before = pile, total, total
            for part in range(parts):
                size, starts[part * (span + 1) + pile] = starts[part * (span + 1) + pile], total
                total += size
            found += total > before and pile < span
        self.used, self.offsets = used[:found], offsets[:found + 1]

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


def bounds(cnp.ndarray codes, Py_ssize_t step):
    """The least and the greatest of every so many codes, which are as a dealer takes them."""
    cdef int64_t lowest = INT64_MAX, highest = INT64_MIN, code
    cdef Py_ssize_t at, size = len(codes), code_bytes = codes.itemsize
    for at in range((size + step - 1) // step):
        code = (<int64_t *>codes.data)[at * step] if code_bytes == 8 else (<int32_t *>codes.data)[at * step]
        lowest, highest = min(lowest, code), max(highest, code)
    return lowest, highest


def tally_lengths(cnp.ndarray contiguous_offsets):
    """The lengths of the runs, in order, and how many runs have each. A negative one comes first."""
    cdef const int64_t *offsets = <int64_t *>contiguous_offsets.data
    cdef Py_ssize_t at, runs = len(contiguous_offsets) - 1
    cdef uint64_t length, longest = 0
    for at in range(runs):
        if offsets[at + 1] < offsets[at]:
            return [-1], [1]
        longest = max(longest, <uint64_t>offsets[at + 1] - <uint64_t>offsets[at])
    # Looking through a tally must not take longer than sorting the lengths would.
    cdef uint64_t tallied = min(longest + 1, <uint64_t>TALLIED_PER_RUN * runs, MOST_TALLIED)
    cdef cnp.ndarray tallies = zeros(2 * tallied)
    cdef int64_t *tally = <int64_t *>tallies.data
    cdef list lengths = [], counts = [], others = []
    for at in range(runs):
        length = <uint64_t>offsets[at + 1] - <uint64_t>offsets[at]
        if length < tallied:
            tally[2 * length + (at & 1)] += 1  # Two tallies, so that equal neighbours do not wait for each other.
        else:
            others.append(length)
    for length in range(tallied):
        if tally[2 * length] or tally[2 * length + 1]:
            lengths.append(length)
            counts.append(tally[2 * length] + tally[2 * length + 1])
    others.sort()
    for other in others:
        if lengths and lengths[len(lengths) - 1] == other:
            counts[len(counts) - 1] += 1
        else:
            lengths.append(other)
            counts.append(1)
    return lengths, counts


def columns_of(list lengths, list counts, Py_ssize_t first, Py_ssize_t stop, int64_t more):
    """The columns of all the runs from `lengths[first]` up to `lengths[stop]`, with `more` added for each run."""
    cdef int64_t total = 0
    cdef Py_ssize_t at
    for at in range(first, stop):
        total += (<int64_t>lengths[at] + more) * <int64_t>counts[at]
    return total
