from .tables cimport Header, Job, Phase, Range, Region, Tables, Worker
from .tileio cimport move_rects


cdef void start_worker(Worker *w, Job *job, bint hears_signals) noexcept nogil
cdef void take_tables(Worker *w, const Tables *tables, char **arrays, char *scratch, char *leaders) noexcept nogil
cdef void poll_signals(Worker *w) noexcept nogil
cdef void run_routine(Worker *w, Range routine) noexcept nogil
cdef bint run_columns(Worker *w, const Phase *phase, Py_ssize_t block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
cdef void finish_block(Worker *w) noexcept nogil
cdef bint run_block(Worker *w, Py_ssize_t block) noexcept nogil


cdef inline char *scratch_of(Job *job, int thread) noexcept nogil:
    return job.scratch + thread * job.worker_bytes


cdef inline void run_per_row(Worker *w, Range routine) noexcept nogil:
    w.tile.outer, w.tile.inner = 1, w.at.rows
    run_routine(w, routine)


cdef inline void move_row_values(Worker *w, Range ports, bint storing) noexcept nogil:
    cdef int number
    w.at.column, w.at.columns = 0, 1
    for number in w.tables.numbers[ports.first:ports.stop]:
        move_rects(w, &w.tables.ports[number], &w.at, &w.views[w.tables.ports[number].view], storing)


cdef inline Region region_of_block(const Header *header, Py_ssize_t block, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t segment = 0 if block < header.segment_blocks else block // header.segment_blocks
    cdef Py_ssize_t within = (block - segment * header.segment_blocks) * header.block_rows
    return Region(segment * header.segment + within, min(header.block_rows, header.segment - within), 0, columns)


cdef inline void enter_block(Worker *w, Py_ssize_t block) noexcept nogil:
    cdef Region region = region_of_block(&w.tables.header, block, 0)
    cdef int lanes = w.isa.lanes
    w.at.row, w.at.rows = region.row, region.rows
    w.width = (w.at.rows + lanes - 1) & -lanes if w.tables.header.across else w.at.rows * lanes
