# Running a block of rows: its phases in turn, each tile by tile.

# Ctrl-C is heard this often. The clock is read far more often than that, but seldom enough to cost nothing.
cdef double POLL_SECONDS = 0.05
cdef Py_ssize_t WORK_BETWEEN_CLOCKS = 1 << 20


cdef inline char *scratch_of(Job *job, int thread) noexcept nogil:
    return job.scratch + thread * job.worker_bytes


cdef void start_worker(Worker *w, Job *job, int thread, bint hears_signals) noexcept nogil:
    cdef const Tables *tables = job.tables
    cdef const Header *header = &tables.header
    cdef const Place *place
    cdef Py_ssize_t number
    w.job, w.tables, w.isa = job, tables, tables.isa
    w.views = <rw_view *>(scratch_of(job, thread) + RW_LINE)
    w.ports = <PortState *>(w.views + tables.place_count)
    w.depth = w.subtrees = 0
    w.hears_signals, w.work_until_clock, w.next_poll = hears_signals, WORK_BETWEEN_CLOCKS, 0
    memset(w.ports, 0, tables.port_count * sizeof(PortState))
    memset(w.prefetcher.fetches, 0, header.fetch_count * sizeof(rw_fetch))
    w.prefetcher.count, w.prefetcher.clock, w.prefetcher.allowance = header.fetch_count, 0, 1 << 30
    w.tile = rw_tile(w.views, 1, 1, 0, header.group_rows, 0, w.prefetcher.allowance, w.isa.prefetch_some, &w.prefetcher)
    for number in range(tables.place_count):
        place = &tables.places[number]
        w.views[number].base = scratch_of(job, 0 if place.shared else thread) + tables.bookkeeping_bytes + place.offset
        w.views[number].stride, w.views[number].has_lanes = place.stride, place.has_lanes
        w.views[number].bypasses, w.views[number].ahead = False, 0
    for number in range(header.constants.first, header.constants.first + header.constants.count, 2):
        memcpy(w.views[tables.numbers[number]].base, &tables.numbers[number + 1], 8)
    w.at.row, w.at.rows = 0, 1
    move_row_values(w, header.scalars, False)
    run_per_row(w, header.start)


cdef void poll_signals(Worker *w) noexcept nogil:
    cdef double now = rw_seconds()
    if now < w.next_poll or rw_load_acquire(&w.job.stopped):
        return
    if w.next_poll and rw_signal_raised():
        w.job.interrupted = True
        rw_store_release(&w.job.stopped, True)
    w.next_poll = now + POLL_SECONDS


cdef inline bint goes_on(Worker *w, Py_ssize_t work) noexcept nogil:
    w.work_until_clock -= work
    if w.work_until_clock < 0:
        w.work_until_clock = WORK_BETWEEN_CLOCKS
        if w.hears_signals:
            poll_signals(w)
    return not rw_load_acquire(&w.job.stopped)


cdef void run_routine(Worker *w, Range routine) noexcept nogil:
    cdef const Instruction *instruction = w.tables.instructions + routine.first
    cdef const Instruction *end = instruction + routine.count
    cdef const int32_t *args
    while instruction != end:
        args = w.tables.args + instruction.args
        if instruction.kind == CALL:
            (<rw_step *>instruction.step)(&w.tile, args)
        elif instruction.kind == GATHER:
            gather(w, &w.tables.ports[args[0]], &w.views[args[1]], &w.views[args[2]])
        else:
            fold_chains(w, instruction)
            instruction += args[2]
        instruction += 1


cdef inline void run_per_row(Worker *w, Range routine) noexcept nogil:
    w.tile.outer, w.tile.inner = 1, w.at.rows
    run_routine(w, routine)


cdef inline void move_row_values(Worker *w, Range ports, bint storing) noexcept nogil:
    cdef const Port *port
    cdef Py_ssize_t position
    w.at.column, w.at.columns = 0, 1
    for position in range(ports.first, ports.first + ports.count):
        port = &w.tables.ports[w.tables.numbers[position]]
        move_rects(w, port, &w.at, &w.views[port.view], storing)


cdef inline Region region_of_block(const Header *header, Py_ssize_t block, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t segment = 0 if block < header.segment_blocks else block // header.segment_blocks
    cdef Py_ssize_t within = (block - segment * header.segment_blocks) * header.block_rows
    return Region(segment * header.segment + within, min(header.block_rows, header.segment - within), 0, columns)


cdef inline void enter_block(Worker *w, Py_ssize_t block) noexcept nogil:
    cdef Region region = region_of_block(&w.tables.header, block, 0)
    cdef int lanes = w.isa.lanes
    w.at.row, w.at.rows = region.row, region.rows
    w.width = (w.at.rows + lanes - 1) & -lanes if w.tables.header.across else w.at.rows * lanes


cdef inline void run_tile(Worker *w, const Phase *phase) noexcept nogil:
    cdef const int64_t *numbers = w.tables.numbers
    cdef Py_ssize_t position
    cdef rw_view *window
    for position in range(phase.loads.first, phase.loads.first + phase.loads.count):
        load_tile(w, numbers[position])
        if phase.fetches_next_block:
            look_a_block_ahead(w, &w.tables.ports[numbers[position]])
    for position in range(phase.strips.first, phase.strips.first + phase.strips.count, 2):
        window = &w.views[numbers[position]]
        window[0] = w.views[numbers[position + 1]]
        window.base += w.at.column * w.tables.places[numbers[position + 1]].column_step
    for position in range(phase.stores.first, phase.stores.first + phase.stores.count):
        open_tile(w, &w.tables.ports[numbers[position]])
    aim(w, phase, w.depth, w.depth, 1)
    for position in range(phase.fields.first, phase.fields.first + phase.fields.count * phase.is_one_leaf):
        w.views[w.tables.fields[position].left].base = w.views[w.tables.fields[position].final].base
    w.tile.outer, w.tile.inner = (w.at.columns, w.at.rows) if w.tables.header.across else (w.at.rows, w.at.columns)
    w.tile.column = w.at.column
    run_routine(w, phase.body)
    for position in range(phase.stores.first, phase.stores.first + phase.stores.count):
        store_tile(w, &w.tables.ports[numbers[position]])
    if phase.fields.count:
        collapse(w, phase, w.depth, 1 if phase.joins_leaves else count_leaves(w))
        push_subtree(w, phase)


cdef bint run_columns(
    Worker *w, const Phase *phase, Py_ssize_t block, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Runs a phase over some columns, and leaves their tree in the bottom entry. False if the call was stopped."""
    cdef const Header *header = &w.tables.header
    cdef Py_ssize_t after, position
    w.at.column = first
    while w.at.column < stop:
        w.at.columns = min(header.tile_columns, stop - w.at.column)
        for position in range(phase.cuts.first, phase.cuts.first + phase.cuts.count):
            if w.at.column < w.tables.numbers[position]:
                w.at.columns = min(w.at.columns, w.tables.numbers[position] - w.at.column)
        after = w.at.column + w.at.columns
        if phase.prefetches.count and after < phase.length:
            prefetch(w, phase.prefetches, Region(w.at.row, w.at.rows, after, min(w.at.columns, phase.length - after)))
        elif phase.prefetches.count and block + 1 < header.block_count and w.tables.phase_count == 1:
            prefetch(w, phase.prefetches, region_of_block(header, block + 1, min(header.tile_columns, phase.length)))
        if header.group_rows and header.across:
            run_groups(w, phase)
        else:
            run_tile(w, phase)
        if not goes_on(w, phase.work * w.width * w.at.columns):
            return False
        w.at.column = after
    close_tree(w, phase)
    return True


cdef void finish_block(Worker *w) noexcept nogil:
    cdef const Header *header = &w.tables.header
    cdef Py_ssize_t check
    run_per_row(w, header.epilogue)
    for check in range(header.checks.count):
        if memchr(w.views[w.tables.numbers[header.checks.first + check]].base, 0xff, w.at.rows * sizeof(int32_t)):
            rw_store_release(&w.job.failed_check, check)
            rw_store_release(&w.job.stopped, True)
            return
    move_row_values(w, header.row_stores, True)


cdef bint run_block(Worker *w, Py_ssize_t block) noexcept nogil:
    cdef const Header *header = &w.tables.header
    cdef const Phase *phase
    cdef Py_ssize_t number
    enter_block(w, block)
    if header.prefetches.count and block + 1 < header.block_count:
        prefetch(w, header.prefetches, region_of_block(header, block + 1, w.tables.phases[0].length))
    move_row_values(w, header.row_loads, False)
    for number in range(w.tables.phase_count):
        phase = &w.tables.phases[number]
        run_per_row(w, phase.prologue)
        if not run_columns(w, phase, block, 0, phase.length):
            return False
        if phase.fields.count:
            finish_rows(w, phase)
    finish_block(w)
    return goes_on(w, (header.row_work + 1) * w.width)
