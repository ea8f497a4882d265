# A plan's tables, which `rowwise.cpu.planning.tables` fills by the names of their fields, and the state of one call.

from libc.stdint cimport int32_t, int64_t, uintptr_t

from .movers cimport rw_format, rw_isa, rw_prefetcher, rw_rect, rw_tile, rw_view


cdef struct Range:
    # Entries of the table that the range is named for. Views and ports are listed in `numbers`.
    int first, stop


cdef inline bint has_any(Range entries) noexcept nogil:
    return entries.first != entries.stop


cdef struct Dim:
    Py_ssize_t size, stride


cdef struct Span:
    Py_ssize_t start, stop, source, step


cdef struct Place:
    Py_ssize_t offset, stride, column_step
    bint has_lanes, shared


cdef struct Port:
    int array, strip  # Its memory is one of the call's arrays or, if `array` is -1, the strip with this view.
    rw_format format
    Range row_dims, column_dims, spans
    Py_ssize_t length  # The columns of its memory.
    Py_ssize_t own_columns  # What it moves for a whole step; -1 elsewhere, where it moves the tile's.
    int view  # What the steps use.
    int home  # The port's own scratch.
    bint across, has_lanes, same_for_every_row
    bint is_direct  # Steps may use its memory where the strides allow.
    int fetch  # Of the prefetcher.


cdef struct Constant:
    int view
    int64_t bits


cdef struct Window:
    int view, strip  # The view shows the tile's columns of the strip.


cdef struct Pick:
    int source, leaves, lane_bytes


cdef struct Call:
    uintptr_t step
    Range views


cdef struct Gather:
    int port, columns, result
    bint is_agreed  # All rows want the first one's column.


cdef struct Chain:
    Range fields, picks, body, join


cdef struct Repeat:
    Range test, body
    int active
    Py_ssize_t work


cdef struct LoadRows:
    int port
    Py_ssize_t columns


cdef enum Kind:
    CALL, GATHER, CHAIN, REPEAT, LOAD, PHASE


cdef union Details:
    Call call
    Gather gather
    Chain chain
    Repeat repeat
    LoadRows load
    Range phase  # One of the inner phases.


cdef struct Instruction:
    Kind kind
    Details details


cdef struct Field:
    int stack, left, right, final, lane_bytes
    int64_t identity
    bint is_bool
    Py_ssize_t partials  # Where the split tier keeps one state for each chunk.


cdef struct Phase:
    Py_ssize_t length, work
    bint is_one_leaf  # Its folds have nothing to join, so they write straight to their final views.
    bint may_end_early  # Once its bools have left their identities, no later column changes a state.
    bint ends_anywhere  # Nor does any earlier one.
    bint fetches_next_block  # Its steps prefetch that, and not their own next leaf.
    Range prefetches, loads, stores  # Ports.
    Range cuts  # Columns that no tile straddles.
    Range prologue, body, join, lane_join  # Instructions.
    Range windows, fields


cdef struct Header:
    bint across, bypasses
    Py_ssize_t row_count, segment, segment_blocks, block_count, block_rows, claim_blocks
    Py_ssize_t group_rows  # 0 unless the plan is one whole step.
    Py_ssize_t tile_columns, chunk_columns, chunk_count
    int threads, crew_threads, fetch_count
    Range constants
    Range checks  # Views.
    Range scalars, row_loads, prefetches, row_stores  # Ports.
    Range start, epilogue  # Instructions.
    Py_ssize_t prefetch_columns, row_work, scratch_bytes


cdef struct Tables:
    Header header
    const rw_isa *isa
    int32_t *numbers
    int64_t *cuts
    Dim *dims
    Span *spans
    Constant *constants
    Window *windows
    Pick *picks
    Place *places
    Port *ports
    Instruction *instructions
    Field *fields
    Phase *phases
    Phase *inner_phases  # Those of loops.
    Py_ssize_t place_count, port_count, phase_count, leaf_columns
    Py_ssize_t bookkeeping_bytes  # What a worker's counters, views and port states take, ahead of its scratch.


cdef struct Region:
    Py_ssize_t row, rows, column, columns


cdef struct PortState:
    # The part of the array that an input's scratch holds.
    Py_ssize_t row, rows, first_column, stop_column
    # Whether the tile at hand moves a group at a time, and then the part that is next.
    bint by_group
    rw_rect rect


cdef struct Counters:
    # They start each thread's scratch. All but the first are a crew's, and only its first thread's are used.
    int64_t claims
    int64_t dealt_legs  # Those of which no claim is left.
    int64_t has_begun, open_legs, finished_claims  # Of the split tier.
    int64_t settled_legs  # Up to the last of which one chunk has settled the result.
    int team  # The threads that came, which may be fewer than the job asked for.


cdef struct Job:
    # What the threads of one call share.
    const Tables *tables
    char **arrays
    char *scratch
    Py_ssize_t worker_bytes
    int threads, caller_processor
    int64_t stopped, interrupted, failed_check
    int64_t departed  # The threads that have finished.
    double caller_done_at
    # A job that has no tables has this for each thread to run instead.
    void (*own_work)(Worker *, int thread) noexcept nogil
    void *context


cdef struct Worker:
    Job *job
    const Tables *tables
    char **arrays
    Py_ssize_t first_check  # What the job calls the first check of these tables.
    const rw_isa *isa
    rw_tile tile
    rw_prefetcher prefetcher
    char *crew_scratch  # Where the split tier's shared places lie.
    rw_view *views
    PortState *ports
    Region at  # The tile at hand.
    Py_ssize_t width  # The states that lie side by side in one of the block's leaves.
    Py_ssize_t depth, subtrees  # Entries on the stacks, and how many tiles or chunks they hold.
    bint hears_signals
    Py_ssize_t work_until_clock
    double next_poll
