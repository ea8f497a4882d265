"""Running a block of rows: its phases in turn, each tile by tile."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memchr, memcpy, memset

from .groups cimport run_groups
from .movers cimport RW_LINE, rw_fetch, rw_tile, rw_view
from .platform cimport rw_load_acquire, rw_seconds, rw_signal_raised, rw_store_release
from .tables cimport (
    CALL, CHAIN, GATHER, LOAD, REPEAT, Constant, Field, Gather, Instruction, Place, PortState, Repeat, Window,
    has_any
)
from .tileio cimport gather, gather_column, load_tile, look_a_block_ahead, open_tile, prefetch, store_tile
from .trees cimport aim, call_step, finish_rows, fold_chains, is_settled, push_subtree

# Ctrl-C is heard this often. The clock is read far more often than that, but seldom enough to cost nothing.
cdef double POLL_SECONDS = 0.05
cdef Py_ssize_t WORK_BETWEEN_CLOCKS = 1 << 20
cdef Py_ssize_t CALL_WORK = 100  # Calling a step takes as long as an addition for so many rows.
cdef unsigned long main_thread = 0


def hear_signals_on(unsigned long thread):
    global main_thread
    main_thread = thread


cdef void start_worker(Worker *w, Job *job, bint hears_signals) noexcept nogil:
    w.job, w.first_check = job, 0
    w.hears_signals, w.work_until_clock, w.next_poll = hears_signals, WORK_BETWEEN_CLOCKS, 0


cdef void take_tables(Worker *w, const Tables *tables, char **arrays, char *scratch, char *leaders) noexcept nogil:
    """`leaders` is the scratch of the first thread of the worker's crew."""
    cdef const Header *header = &tables.header
    cdef const Place *place
    cdef const Constant *constant
    cdef Py_ssize_t number
    cdef char *own_scratch = scratch + tables.bookkeeping_bytes
    w.tables, w.arrays, w.isa = tables, arrays, tables.isa
    w.crew_scratch = leaders + tables.bookkeeping_bytes
    w.views = <rw_view *>(scratch + RW_LINE)
    w.ports = <PortState *>(w.views + tables.place_count)
    w.depth = w.subtrees = 0
    memset(w.ports, 0, tables.port_count * sizeof(PortState))
    memset(w.prefetcher.fetches, 0, header.fetch_count * sizeof(rw_fetch))
    w.prefetcher.count, w.prefetcher.clock, w.prefetcher.allowance = header.fetch_count, 0, 1 << 30
    w.tile = rw_tile(
        w.views, 1, 1, 0, header.group_rows, 0, w.prefetcher.allowance, w.isa.prefetch_some, &w.prefetcher,
        step_goes_on, w, NULL, NULL,
    )
    for number in range(tables.place_count):
        place = &tables.places[number]
        w.views[number].base = (w.crew_scratch if place.shared else own_scratch) + place.offset
        w.views[number].stride, w.views[number].has_lanes = place.stride, place.has_lanes
        w.views[number].bypasses, w.views[number].ahead = False, 0
    for constant in tables.constants[header.constants.first:header.constants.stop]:
        memcpy(w.views[constant.view].base, &constant.bits, sizeof(int64_t))
    w.at.row, w.at.rows = 0, 1
    move_row_values(w, header.scalars, False)
    run_per_row(w, header.start)


cdef void poll_signals(Worker *w) noexcept nogil:
    cdef double now = rw_seconds()
    if now < w.next_poll or rw_load_acquire(&w.job.stopped):
        return
    if w.next_poll and rw_signal_raised(main_thread):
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


cdef bint step_goes_on(rw_tile *tile, Py_ssize_t work) noexcept nogil:
    return goes_on(<Worker *>tile.worker, work)


cdef inline bint any_row(Worker *w, int bools) noexcept nogil:
    return memchr(w.views[bools].base, 0xff, w.at.rows * sizeof(int32_t)) != NULL


cdef void repeat(Worker *w, const Repeat *loop) noexcept nogil:
    while True:
        run_per_row(w, loop.test)
        if not any_row(w, loop.active):
            return
        run_per_row(w, loop.body)
        if not goes_on(w, loop.work * (w.at.rows + CALL_WORK)):
            return


cdef void run_inner_phase(Worker *w, const Phase *phase) noexcept nogil:
    """It comes amid per-row instructions, and no block is to be prefetched after it."""
    run_per_row(w, phase.prologue)
    if run_columns(w, phase, w.tables.header.block_count, 0, phase.length) and has_any(phase.fields):
        finish_rows(w, phase)
    w.tile.outer, w.tile.inner = 1, w.at.rows


cdef void run_routine(Worker *w, Range routine) noexcept nogil:
    cdef const Instruction *instruction
    cdef const Gather *wanted
    for instruction in w.tables.instructions[routine.first:routine.stop]:
        if instruction.kind == CALL:
            call_step(w, instruction)
        elif instruction.kind == GATHER:
            wanted = &instruction.details.gather
            if wanted.is_agreed and w.tables.ports[wanted.port].length:
                gather_column(w, &w.tables.ports[wanted.port], &w.views[wanted.columns], &w.views[wanted.result])
            else:
                gather(w, &w.tables.ports[wanted.port], &w.views[wanted.columns], &w.views[wanted.result])
        elif instruction.kind == CHAIN:
            fold_chains(w, &instruction.details.chain)
        elif instruction.kind == REPEAT:
            repeat(w, &instruction.details.repeat)
        elif instruction.kind == LOAD:
            w.at.column, w.at.columns = 0, instruction.details.load.columns
            load_tile(w, instruction.details.load.port)
        else:
            run_inner_phase(w, &w.tables.inner_phases[instruction.details.phase.first])


cdef inline void run_tile(Worker *w, const Phase *phase, bint is_last) noexcept nogil:
    cdef const Window *window
    cdef const Field *field
    cdef int number
    for number in w.tables.numbers[phase.loads.first:phase.loads.stop]:
        load_tile(w, number)
        if phase.fetches_next_block:
            look_a_block_ahead(w, &w.tables.ports[number])
    for window in w.tables.windows[phase.windows.first:phase.windows.stop]:
        w.views[window.view] = w.views[window.strip]
        w.views[window.view].base += w.at.column * w.tables.places[window.strip].column_step
    for number in w.tables.numbers[phase.stores.first:phase.stores.stop]:
        open_tile(w, &w.tables.ports[number])
    aim(w, phase.fields, w.depth, w.depth)
    if phase.is_one_leaf:
        for field in w.tables.fields[phase.fields.first:phase.fields.stop]:
            w.views[field.left].base = w.views[field.final].base
    w.tile.outer, w.tile.inner = (w.at.columns, w.at.rows) if w.tables.header.across else (w.at.rows, w.at.columns)
    w.tile.column = w.at.column
    run_routine(w, phase.body)
    for number in w.tables.numbers[phase.stores.first:phase.stores.stop]:
        store_tile(w, &w.tables.ports[number])
    if has_any(phase.fields):
        push_subtree(w, phase, is_last)


cdef bint run_columns(
    Worker *w, const Phase *phase, Py_ssize_t block, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Runs a phase over some columns, and leaves their tree in the bottom entry. False if the call was stopped."""
    cdef const Header *header = &w.tables.header
    cdef Py_ssize_t after, cut
    if rw_load_acquire(&w.job.stopped):
        return False  # A loop may have left a tree unfinished.
    w.at.column = first
    while w.at.column < stop:
        w.at.columns = min(header.tile_columns, stop - w.at.column)
        for cut in w.tables.cuts[phase.cuts.first:phase.cuts.stop]:
            if w.at.column < cut:
                w.at.columns = min(w.at.columns, cut - w.at.column)
        after = w.at.column + w.at.columns
        if has_any(phase.prefetches) and after < phase.length:
            prefetch(w, phase.prefetches, Region(w.at.row, w.at.rows, after, min(w.at.columns, phase.length - after)))
        elif has_any(phase.prefetches) and block + 1 < header.block_count and w.tables.phase_count == 1:
            prefetch(w, phase.prefetches, region_of_block(header, block + 1, min(header.tile_columns, phase.length)))
        if header.group_rows and header.across:
            run_groups(w, phase)
        else:
            run_tile(w, phase, after == stop)
        if not goes_on(w, phase.work * w.width * w.at.columns):
            return False
        if phase.may_end_early and after < stop and is_settled(w, phase):
            w.depth = w.subtrees = 0
            break
        w.at.column = after
    return True


cdef void finish_block(Worker *w) noexcept nogil:
    cdef const Header *header = &w.tables.header
    cdef Py_ssize_t check
    run_per_row(w, header.epilogue)
    if rw_load_acquire(&w.job.stopped):
        return  # Its loops may not have ended.
    for check in range(header.checks.stop - header.checks.first):
        if any_row(w, w.tables.numbers[header.checks.first + check]):
            rw_store_release(&w.job.failed_check, w.first_check + check)
            rw_store_release(&w.job.stopped, True)
            return
    move_row_values(w, header.row_stores, True)


cdef bint run_block(Worker *w, Py_ssize_t block) noexcept nogil:
    cdef const Header *header = &w.tables.header
    cdef const Phase *phase
    cdef Py_ssize_t number
    enter_block(w, block)
    if has_any(header.prefetches) and block + 1 < header.block_count:
        prefetch(w, header.prefetches, region_of_block(header, block + 1, header.prefetch_columns))
    move_row_values(w, header.row_loads, False)
    for number in range(w.tables.phase_count):
        phase = &w.tables.phases[number]
        run_per_row(w, phase.prologue)
        if not run_columns(w, phase, block, 0, phase.length):
            return False
        if has_any(phase.fields):
            finish_rows(w, phase)
    finish_block(w)
    return goes_on(w, (header.row_work + 1) * w.width)
