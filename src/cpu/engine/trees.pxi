# Reduction trees. Steps fold chains into leaves; here neighbours are joined, pair by pair, level by level, and an odd
# one out moves up unchanged. A tile and a chunk are each a power of two of leaves, and so are subtrees: however a row
# is cut up, and whichever thread takes a piece, the same states meet in the same order.
#
# Each field of the state has a stack. The subtrees that wait for a neighbour are at the bottom, a tile's leaves above.


cdef inline void call_steps(Worker *w, Range routine) noexcept nogil:
    cdef const Instruction *instruction = w.tables.instructions + routine.first
    cdef Py_ssize_t _
    for _ in range(routine.count):
        (<rw_step *>instruction.step)(&w.tile, w.tables.args + instruction.args)
        instruction += 1


cdef inline char *entry(Worker *w, const Field *field, Py_ssize_t position) noexcept nogil:
    return w.views[field.stack].base + position * w.views[field.stack].stride


cdef inline void aim(Worker *w, const Phase *phase, Py_ssize_t left, Py_ssize_t right, Py_ssize_t step) noexcept nogil:
    """Points the sides of every field at two entries, and at every `step`-th entry after them."""
    cdef const Field *field = w.tables.fields + phase.fields.first
    cdef Py_ssize_t _
    for _ in range(phase.fields.count):
        w.views[field.left].base = entry(w, field, left)
        w.views[field.right].base = entry(w, field, right)
        w.views[field.left].stride = w.views[field.right].stride = step * w.views[field.stack].stride
        field += 1


cdef void collapse(Worker *w, const Phase *phase, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Joins `count` entries into the first of them."""
    cdef Py_ssize_t gap = 1
    w.tile.inner = w.width
    while count > 1:
        aim(w, phase, first, first + gap, 2 * gap)
        w.tile.outer = count >> 1
        call_steps(w, phase.join)
        count -= count >> 1
        gap *= 2


cdef void push_subtree(Worker *w, const Phase *phase) noexcept nogil:
    """Takes in the entry above the stack. Subtrees of equal size join, as the bits of a counter carry."""
    cdef Py_ssize_t carry = w.subtrees
    w.subtrees += 1
    while carry & 1:
        w.depth -= 1
        collapse(w, phase, w.depth, 2)
        carry >>= 1
    w.depth += 1


cdef void close_tree(Worker *w, const Phase *phase) noexcept nogil:
    """Leaves the whole tree in the bottom entry, and the stack empty."""
    cdef Py_ssize_t position
    for position in range(w.depth - 2, -1, -1):
        collapse(w, phase, position, 2)
    w.depth = w.subtrees = 0


cdef void fill_identity(const Field *field, char *states, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(count):
        copy_item(states + lane * field.lane_bytes, <const char *>&field.identity, field.lane_bytes)


cdef void join_lanes(Worker *w, const Phase *phase) noexcept nogil:
    """Joins the lanes that each row has in the bottom entry, pair by pair as its leaves were."""
    cdef const Field *field
    cdef Py_ssize_t number, count = w.width
    aim(w, phase, 0, 1, 0)
    if phase.lane_join.count:
        w.tile.outer, w.tile.inner = w.at.rows, count
        call_steps(w, phase.lane_join)
        return
    while count > w.at.rows:
        count >>= 1
        for number in range(phase.fields.first, phase.fields.first + phase.fields.count):
            field = &w.tables.fields[number]
            w.isa.unzip(entry(w, field, 0), entry(w, field, 1), entry(w, field, 0), count, field.lane_bytes)
        w.tile.outer, w.tile.inner = 1, count
        call_steps(w, phase.join)


cdef void finish_rows(Worker *w, const Phase *phase) noexcept nogil:
    """Turns the bottom entry into one state for each row."""
    cdef const Field *field
    cdef Py_ssize_t number
    if phase.length and not w.tables.header.across:
        join_lanes(w, phase)
    for number in range(phase.fields.first, phase.fields.first + phase.fields.count):
        field = &w.tables.fields[number]
        if not phase.length:
            fill_identity(field, w.views[field.final].base, w.at.rows)
        elif not phase.is_one_leaf:
            memcpy(w.views[field.final].base, entry(w, field, 0), w.at.rows * field.lane_bytes)


cdef inline Py_ssize_t count_leaves(Worker *w) noexcept nogil:
    return (w.at.columns + w.tables.leaf_columns - 1) // w.tables.leaf_columns


cdef void fold_chains(Worker *w, const Instruction *chain) noexcept nogil:
    """Does a fold step's work with one-op steps, which update all the leaves together, a position at a time."""
    cdef const int32_t *args = w.tables.args + chain.args
    cdef Range body = Range(chain + 1 - w.tables.instructions, args[2])
    cdef Py_ssize_t outer = w.tile.outer, inner = w.tile.inner, leaves = count_leaves(w), number, leaf
    cdef Py_ssize_t vectors = (inner + w.isa.lanes - 1) // w.isa.lanes
    cdef bint across = w.tables.header.across
    cdef const Instruction *pick
    cdef const rw_view *states
    cdef int position
    for number in range(args[0], args[0] + args[1]):
        for leaf in range(leaves):
            states = &w.views[w.tables.fields[number].left]
            fill_identity(&w.tables.fields[number], states.base + leaf * states.stride, w.width)
    for position in range(min(outer, RW_CHAIN_ACROSS) if across else min(vectors, RW_CHAIN_ALONG)):
        pick = chain + 1
        while pick.kind == PICK:
            args = w.tables.args + pick.args
            w.isa.pick(&w.tile, &w.views[args[1]], &w.views[args[0]], args[2], position, across)
            pick += 1
        number = pick - chain - 1
        w.tile.outer, w.tile.inner = leaves, w.width
        call_steps(w, Range(body.first + number, body.count - number))
        w.tile.outer, w.tile.inner = outer, inner
