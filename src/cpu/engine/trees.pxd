# Joining a reduction's states, in the trees that `tree.h` defines: however a row is cut up, and whichever thread takes
# a piece, the same states meet in the same order.
#
# Each field of the state has a stack. The subtrees that wait for a neighbour are at the bottom, a tile's leaves above.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .movers cimport RW_CHAIN_ACROSS, RW_CHAIN_ALONG, rw_step
from .tables cimport Chain, Field, Instruction, Phase, Pick, Range, Worker, has_any
from .tileio cimport copy_item


cdef extern from "tree.h" nogil:
    Py_ssize_t rw_joins(size_t leaf, Py_ssize_t waiting, bint is_last)
    size_t rw_next_level(size_t states, size_t rows)


cdef inline void call_step(Worker *w, const Instruction *instruction) noexcept nogil:
    (<rw_step *>instruction.details.call.step)(&w.tile, w.tables.numbers + instruction.details.call.views.first)


cdef inline void call_steps(Worker *w, Range routine) noexcept nogil:
    cdef const Instruction *instruction
    for instruction in w.tables.instructions[routine.first:routine.stop]:
        call_step(w, instruction)


cdef inline char *entry(Worker *w, const Field *field, Py_ssize_t position) noexcept nogil:
    return w.views[field.stack].base + position * w.views[field.stack].stride


cdef inline void aim(Worker *w, Range fields, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
    """Points the sides of some fields at two entries."""
    cdef const Field *field
    for field in w.tables.fields[fields.first:fields.stop]:
        w.views[field.left].base = entry(w, field, left)
        w.views[field.right].base = entry(w, field, right)
        w.views[field.left].stride = w.views[field.right].stride = w.views[field.stack].stride


cdef inline void join_entries(Worker *w, Range fields, Range join, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
    aim(w, fields, left, right)
    w.tile.outer, w.tile.inner = 1, w.width
    call_steps(w, join)


cdef inline void join_leaves(Worker *w, const Chain *chain, Py_ssize_t leaves) noexcept nogil:
    """Makes one entry of the tile's leaves. Each subtree stays where its first leaf was."""
    cdef Py_ssize_t waiting = 1, leaf, left, right, _
    for leaf in range(1, leaves):
        right = leaf
        for _ in range(rw_joins(leaf, waiting, leaf + 1 == leaves)):
            left = right & (right - 1)  # The lowest bit is the size of the subtree before.
            join_entries(w, chain.fields, chain.join, w.depth + left, w.depth + right)
            right, waiting = left, waiting - 1
        waiting += 1


cdef inline void push_subtree(Worker *w, const Phase *phase, bint is_last) noexcept nogil:
    """Takes in the entry above the stack: a tile or a chunk. The last leaves the whole tree in the bottom entry."""
    cdef Py_ssize_t _
    for _ in range(rw_joins(w.subtrees, w.depth, is_last)):
        w.depth -= 1
        join_entries(w, phase.fields, phase.join, w.depth, w.depth + 1)
    w.depth = 0 if is_last else w.depth + 1
    w.subtrees = 0 if is_last else w.subtrees + 1


cdef inline bint is_settled(Worker *w, const Phase *phase) noexcept nogil:
    """Whether the bottom entry has the result of every row of a phase that may end early."""
    cdef Py_ssize_t lanes = 1 if w.tables.header.across else w.isa.lanes, row, lane
    cdef const Field *field
    cdef int32_t changed
    for field in w.tables.fields[phase.fields.first:phase.fields.stop]:
        for row in range(w.at.rows if field.is_bool else 0):
            changed = 0
            for lane in range(row * lanes, (row + 1) * lanes):
                changed |= (<int32_t *>entry(w, field, 0))[lane] ^ <int32_t>field.identity
            if not changed:
                return False
    return True


cdef inline void fill_identity(const Field *field, char *states, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(count):
        copy_item(states + lane * field.lane_bytes, <const char *>&field.identity, field.lane_bytes)


cdef inline void join_lanes(Worker *w, const Phase *phase) noexcept nogil:
    """Joins the lanes that each row has in the bottom entry."""
    cdef const Field *field
    cdef Py_ssize_t count = rw_next_level(w.width, w.at.rows)
    aim(w, phase.fields, 0, 1)
    if has_any(phase.lane_join):
        w.tile.outer, w.tile.inner = w.at.rows, w.width
        call_steps(w, phase.lane_join)
        return
    while count:
        for field in w.tables.fields[phase.fields.first:phase.fields.stop]:
            w.isa.unzip(entry(w, field, 0), entry(w, field, 1), entry(w, field, 0), count, field.lane_bytes)
        w.tile.outer, w.tile.inner = 1, count
        call_steps(w, phase.join)
        count = rw_next_level(count, w.at.rows)


cdef inline void finish_rows(Worker *w, const Phase *phase) noexcept nogil:
    """Turns the bottom entry into one state for each row."""
    cdef const Field *field
    if phase.length and not w.tables.header.across:
        join_lanes(w, phase)
    for field in w.tables.fields[phase.fields.first:phase.fields.stop]:
        if not phase.length:
            fill_identity(field, w.views[field.final].base, w.at.rows)
        elif not phase.is_one_leaf:
            memcpy(w.views[field.final].base, entry(w, field, 0), w.at.rows * field.lane_bytes)


cdef inline void fold_chains(Worker *w, const Chain *chain) noexcept nogil:
    """Does a fold step's work with one-op steps, which update all the leaves together, a position at a time."""
    cdef Py_ssize_t outer = w.tile.outer, inner = w.tile.inner, leaf
    cdef Py_ssize_t leaves = (w.at.columns + w.tables.leaf_columns - 1) // w.tables.leaf_columns
    cdef Py_ssize_t vectors = (inner + w.isa.lanes - 1) // w.isa.lanes
    cdef bint across = w.tables.header.across
    cdef const Field *field
    cdef const Pick *pick
    cdef int position
    for field in w.tables.fields[chain.fields.first:chain.fields.stop]:
        for leaf in range(leaves):
            fill_identity(field, w.views[field.left].base + leaf * w.views[field.left].stride, w.width)
    for position in range(min(outer, RW_CHAIN_ACROSS) if across else min(vectors, RW_CHAIN_ALONG)):
        for pick in w.tables.picks[chain.picks.first:chain.picks.stop]:
            w.isa.pick(&w.tile, &w.views[pick.leaves], &w.views[pick.source], pick.lane_bytes, position, across)
        w.tile.outer, w.tile.inner = leaves, w.width
        call_steps(w, chain.body)
        w.tile.outer, w.tile.inner = outer, inner
    join_leaves(w, chain, leaves)
    w.tile.outer, w.tile.inner = outer, inner
