# A plan's tables, which `rowwise.cpu.planning.tables` fills, and the state of one call.

cdef struct Range:
    # Entries of a table: of `numbers`, unless the name of the range is that of instructions or fields.
    Py_ssize_t first, count


cdef struct Place:
    Py_ssize_t offset, stride, column_step
    bint has_lanes, shared


cdef struct Port:
    int array  # -1 for a strip.
    rw_format format
    Range rows, columns  # A size and a stride for each dim.
    Range spans  # Of the column map: start, stop, source and step.
    Py_ssize_t length
    int view  # What the steps use.
    int home  # The port's own buffer.
    bint across, has_lanes, same_for_every_row
    bint is_direct  # Steps may use the array's memory where its strides allow.
    int fetch  # Of the prefetcher.


cdef enum:
    CALL  # args: the step's views
    GATHER  # args: the port, the view of the columns, the result's view
    PICK  # args: the operand's view, the leaves' view, the bytes of a lane
    CHAIN  # args: the first field, how many fields, how many of the following instructions are its body


cdef struct Instruction:
    int kind
    uintptr_t step
    Py_ssize_t args


cdef struct Field:
    int stack, left, right, final, lane_bytes
    int64_t identity
    Py_ssize_t partials  # Where the split tier keeps one state for each chunk.


cdef struct Phase:
    Py_ssize_t length, work
    bint is_one_leaf  # Its folds have nothing to join, so they write straight to their final views.
    bint joins_leaves  # Its body leaves the tile's whole tree in the first leaf.
    bint fetches_next_block  # Its steps prefetch that, and not their own next leaf.
    Range prefetches, loads, stores
    Range cuts  # Columns that no tile straddles.
    Range strips  # Pairs of views: a window, and its strip.
    Range prologue, body, join, lane_join
    Range fields


cdef struct Header:
    bint across, bypasses
    Py_ssize_t row_count, segment, segment_blocks, block_count, block_rows, claim_blocks
    Py_ssize_t group_rows  # 0 unless the plan is one whole step.
    Py_ssize_t tile_columns, chunk_columns, chunk_count
    int threads, fetch_count
    Range constants  # Pairs of a view and its bits.
    Range scalars, row_loads, prefetches, checks, row_stores
    Range start, epilogue
    Py_ssize_t row_work, scratch_bytes


cdef struct Tables:
    Header header
    const rw_isa *isa
    int64_t *numbers
    int32_t *args  # The numbers again, as steps read them.
    Place *places
    Port *ports
    Instruction *instructions
    Field *fields
    Phase *phases
    Py_ssize_t place_count, port_count, phase_count, leaf_columns
    Py_ssize_t bookkeeping_bytes  # What a worker's claim counter, views and port states take, ahead of its buffers.


cdef struct Region:
    Py_ssize_t row, rows, column, columns


cdef struct PortState:
    # The part of the array that an input's buffer holds.
    Py_ssize_t row, rows, first_column, stop_column
    # Whether the tile at hand moves a group at a time, and then the part that is next.
    bint by_group
    rw_rect rect


cdef struct Job:
    # What the threads of one call share.
    const Tables *tables
    char **arrays
    char *scratch
    Py_ssize_t worker_bytes
    int threads, caller_processor
    int64_t stopped, interrupted, failed_check
    int64_t departed  # The threads that have finished.
    int64_t open_legs, finished_claims  # Of the split tier.
    double caller_done_at


cdef struct Worker:
    Job *job
    const Tables *tables
    const rw_isa *isa
    rw_tile tile
    rw_prefetcher prefetcher
    rw_view *views
    PortState *ports
    Region at  # The tile at hand.
    Py_ssize_t width  # The states that lie side by side in one of the block's leaves.
    Py_ssize_t depth, subtrees  # Entries on the stacks, and how many tiles or chunks they hold.
    bint hears_signals
    Py_ssize_t work_until_clock
    double next_poll
