"""Running rows of unequal length. A thread claims a window of them, and runs those of each length as one batch."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from .batches cimport (
    BatchPlan, BatchTables, change_length, copy_tables, rw_batch, rw_fetch_columns, rw_pack, rw_packing, rw_piece,
    rw_piece_at, rw_unpack
)
from .blocks cimport run_block, scratch_of, take_tables
from .crews cimport Crew, claim, crew_from
from .movers cimport RW_LINE
from .pool cimport Blank, give_memory, take_scratch
from .tables cimport Header, Job, Tables, Worker
from .teams cimport forcing_teams, raise_if_interrupted, run_job

cnp.import_array()


cdef struct Windows:
    # `rowwise.cpu.planning.batches` gives their values and their meanings.
    Py_ssize_t columns, rows, group_columns, longest_batched


cdef struct Ragged:
    Windows windows
    Py_ssize_t group_windows, window_count
    const int64_t *offsets
    const int64_t *order
    Py_ssize_t group_count
    BatchTables *plans  # By length. A length that none has is skipped.
    Py_ssize_t plan_count
    Py_ssize_t shortest_in_place, longest_in_place  # The lengths of the plan that runs groups where they lie.
    char **arguments
    Py_ssize_t argument_count
    # The arrays that have rows: some of the arguments, and then all of the results.
    rw_packing *arrays
    const int64_t *slots  # Of those arguments.
    Py_ssize_t input_count, array_count
    # The axes that count rows, outermost first: their sizes, and then each array's strides.
    const int64_t *dims
    Py_ssize_t dim_count, row_count
    # Where the parts of a thread's scratch start.
    Py_ssize_t words_at, arrays_at, addresses_at, stretches_at, pieces_at, chains_at, packed_at, plan_at, runs_at


cdef struct Hand:
    # One thread's work in hand.
    Worker *worker
    const Ragged *call
    char *scratch
    const BatchTables *plan
    rw_batch batch
    rw_packing *arrays
    Py_ssize_t *stretches  # The rows in each, and then each array's offset of each.
    Py_ssize_t stretch_count, first_row
    bint is_in_place  # The batch's groups have any of that plan's lengths.


cdef bint take_length(Hand *h, Py_ssize_t length) noexcept nogil:
    """False if no plan serves it."""
    cdef const Ragged *call = h.call
    cdef Py_ssize_t low = 0, high = call.plan_count, middle, number
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if call.plans[middle].longest < length else (low, middle)
    if low == call.plan_count or call.plans[low].shortest > length:
        return False
    if h.plan != &call.plans[low]:
        h.plan = &call.plans[low]
        copy_tables(h.plan, <int64_t *>(h.scratch + call.words_at))
        for number in range(call.array_count):
            h.arrays[number].packed_row = h.plan.packed[number].row_stride
            h.arrays[number].packed_column = h.plan.packed[number].column_stride
            h.arrays[number].packed_at = call.packed_at + h.plan.packed[number].at
    h.batch.length = length
    change_length(h.plan, length, <int64_t *>(h.scratch + call.words_at))
    return True


cdef inline bint lies_as_packed(const rw_packing *array, const rw_batch *batch) noexcept nogil:
    cdef Py_ssize_t columns = batch.length if array.columns < 0 else array.columns
    return (
        batch.count == 1
        and (array.columns >= 0 or not batch.order)
        and (columns == 1 or array.column_stride == array.packed_column)
        and (batch.rows == 1 or array.row_stride == array.packed_row)
    )


cdef inline const Py_ssize_t *stretches_of(Hand *h, Py_ssize_t array) noexcept nogil:
    return h.stretches + (array + 1) * (h.call.windows.rows + 1)


cdef bint run_batch(Hand *h) noexcept nogil:
    """False if the call was stopped."""
    cdef const Ragged *call = h.call
    cdef char **addresses = <char **>(h.scratch + call.addresses_at)
    cdef Tables *tables = <Tables *>(h.scratch + call.words_at)
    cdef Header *header = &tables.header
    cdef Py_ssize_t first_result = call.argument_count + h.plan.captured_count, number, slot, block
    cdef rw_packing *array
    cdef int64_t *starts = <int64_t *>(h.scratch + call.runs_at)
    cdef int64_t *lengths = starts + h.batch.rows
    for number in range(h.plan.captured_count):
        addresses[call.argument_count + number] = h.plan.captured[number]
    if h.is_in_place:
        for number in range(h.batch.rows):
            starts[number] = h.batch.pieces[number].start
            lengths[number] = call.offsets[h.batch.pieces[number].group + 1] - starts[number]
        addresses[first_result] = <char *>lengths
        first_result += 1
    for number in range(call.array_count):
        array = &h.arrays[number]
        slot = call.slots[number] if number < call.input_count else first_result + number - call.input_count
        if h.is_in_place and array.columns < 0:
            addresses[slot] = array.memory + stretches_of(h, number)[0]
        elif lies_as_packed(array, &h.batch):
            addresses[slot] = rw_piece_at(array, stretches_of(h, number), h.batch.pieces, True)
        else:
            addresses[slot] = h.scratch + array.packed_at
            if number < call.input_count:
                rw_pack(array, stretches_of(h, number), &h.batch, addresses[slot])

    header.row_count = header.segment = h.batch.rows
    header.block_count = header.segment_blocks = (h.batch.rows - 1) // header.block_rows + 1
    take_tables(h.worker, tables, addresses, h.scratch + call.plan_at, h.scratch + call.plan_at)
    h.worker.first_check, h.worker.tile.starts, h.worker.tile.lengths = h.plan.first_check, starts, lengths
    for block in range(header.block_count):
        if not run_block(h.worker, block):
            return False
    if header.bypasses:
        h.worker.isa.fence()

    for number in range(call.input_count, call.array_count):
        array = &h.arrays[number]
        if not (h.is_in_place and array.columns < 0) and not lies_as_packed(array, &h.batch):
            rw_unpack(array, stretches_of(h, number), &h.batch, h.scratch + array.packed_at)
    h.batch.count = h.batch.rows = 0
    return True


cdef inline bint add_group(Hand *h, Py_ssize_t group) noexcept nogil:
    """Adds its rows in the window to the batch, which runs whenever it is full."""
    cdef Py_ssize_t stretch, done, rows
    if h.batch.is_of_one_row:
        h.batch.pieces[h.batch.rows] = rw_piece(group, h.call.offsets[group], 0, 0, 1)
        h.batch.count = h.batch.rows = h.batch.rows + 1
        return h.batch.rows < h.plan.most_rows or run_batch(h)
    for stretch in range(h.stretch_count):
        done = 0
        while done < h.stretches[stretch]:
            rows = min(h.stretches[stretch] - done, h.plan.most_rows - h.batch.rows)
            h.batch.pieces[h.batch.count] = rw_piece(group, h.call.offsets[group], stretch, done, rows)
            h.batch.count += 1
            h.batch.rows += rows
            done += rows
            if h.batch.rows == h.plan.most_rows and not run_batch(h):
                return False
    return True


cdef void find_stretches(Hand *h, Py_ssize_t row) noexcept nogil:
    """Cuts the window's rows, which start at this one, into runs along the innermost axis."""
    cdef const Ragged *call = h.call
    cdef Py_ssize_t stop = min(row + call.windows.rows, call.row_count), inner = call.dims[call.dim_count - 1]
    cdef Py_ssize_t number, dim, left, offset
    h.first_row, h.stretch_count = row, 0
    while row < stop:
        for number in range(call.array_count):
            left, offset = row, 0
            for dim in reversed(range(call.dim_count)):
                offset += left % call.dims[dim] * call.dims[(number + 1) * call.dim_count + dim]
                left //= call.dims[dim]
            (<Py_ssize_t *>stretches_of(h, number))[h.stretch_count] = offset
        h.stretches[h.stretch_count] = min(inner - row % inner, stop - row)
        row += h.stretches[h.stretch_count]
        h.stretch_count += 1
    h.batch.is_of_one_row = stop == h.first_row + 1


cdef Py_ssize_t first_group_of(const Ragged *call, Py_ssize_t window) noexcept nogil:
    cdef Py_ssize_t low = 0, high = call.group_count, middle
    while low < high:
        middle = (low + high) // 2
        if call.offsets[middle] + middle * call.windows.group_columns < window * call.windows.columns:
            low = middle + 1
        else:
            high = middle
    return low


cdef void fetch_window(Hand *h, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Short groups are read out of order, which would hide them from the processor's own prefetching."""
    cdef Py_ssize_t start = h.call.offsets[first], number
    cdef Py_ssize_t count = min(h.call.offsets[stop] - start, h.call.windows.columns)
    cdef Py_ssize_t brief = h.call.shortest_in_place or h.call.windows.longest_batched
    if not h.batch.is_of_one_row or h.batch.order or count > (stop - first) * brief:
        return
    for number in range(h.call.input_count):
        if h.arrays[number].columns < 0 and h.arrays[number].column_stride == h.arrays[number].item_bytes:
            rw_fetch_columns(&h.arrays[number], stretches_of(h, number), start, count)


cdef bint run_chain(Hand *h, Py_ssize_t first, const int32_t *chains, Py_ssize_t link) noexcept nogil:
    while link >= 0:
        if not add_group(h, first + link):
            return False
        link = chains[link]
    return not h.batch.rows or run_batch(h)


cdef bint run_window(Hand *h, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Groups are chained by length: `chains` has the next of the same. Two last chains have those of many lengths."""
    cdef const int64_t *offsets = h.call.offsets
    cdef Py_ssize_t alone = h.call.windows.longest_batched + 1, in_place = alone + 1, group, length, link
    cdef Py_ssize_t shortest = h.call.shortest_in_place
    cdef size_t range_in_place = h.call.longest_in_place + 1 - shortest
    cdef int32_t *heads = <int32_t *>(h.scratch + h.call.chains_at)
    cdef int32_t *chains = heads + in_place + 1
    for length in range(in_place + 1):
        heads[length] = -1
    for group in reversed(range(first, stop)):
        length = offsets[group + 1] - offsets[group]
        length = in_place if <size_t>(length - shortest) < range_in_place else min(length, alone)
        chains[group - first], heads[length] = heads[length], group - first
    fetch_window(h, first, stop)

    if heads[in_place] >= 0:
        h.is_in_place = True
        if take_length(h, shortest) and not run_chain(h, first, chains, heads[in_place]):
            return False
        h.is_in_place = False
    for length in range(alone):
        if heads[length] >= 0 and take_length(h, length) and not run_chain(h, first, chains, heads[length]):
            return False
    link = heads[alone]
    while link >= 0:
        if take_length(h, offsets[first + link + 1] - offsets[first + link]):
            if not add_group(h, first + link) or (h.batch.rows and not run_batch(h)):
                return False
        link = chains[link]
    return True


cdef void share_windows(Worker *w, int thread) noexcept nogil:
    cdef const Ragged *call = <Ragged *>w.job.context
    cdef char *scratch = scratch_of(w.job, thread)
    cdef Py_ssize_t each = (call.window_count - 1) // w.job.threads + 1, number, window, row, first, stop = 0, next = -1
    cdef rw_batch batch = rw_batch(<rw_piece *>(scratch + call.pieces_at), 0, 0, 0, call.order, False)
    cdef Hand h = Hand(
        w, call, scratch, NULL, batch, <rw_packing *>(scratch + call.arrays_at),
        <Py_ssize_t *>(scratch + call.stretches_at), 0, -1, False,
    )
    for number in range(call.array_count):
        h.arrays[number] = call.arrays[number]
    for number in range(call.argument_count):
        (<char **>(scratch + call.addresses_at))[number] = call.arguments[number]

    cdef Crew crew = crew_from(w.job, 0, w.job.threads, thread, forcing_teams)
    cdef Py_ssize_t claimed = claim(w.job, &crew, each, 0)
    while claimed >= 0:
        if claimed < call.window_count:
            row, window = claimed // call.group_windows * call.windows.rows, claimed % call.group_windows
            first = stop if window == next else first_group_of(call, window)
            stop, next = first_group_of(call, window + 1), window + 1
            if row != h.first_row:
                find_stretches(&h, row)
            if first < stop and not run_window(&h, first, stop):
                return
        claimed = claim(w.job, &crew, each, 0)


cdef Py_ssize_t reserve(Py_ssize_t *used, Py_ssize_t size) noexcept:
    cdef Py_ssize_t start = used[0]
    used[0] += (size + RW_LINE - 1) & -RW_LINE
    return start


def run_ragged(
    list plans, in_place, windows, cnp.ndarray offsets, cnp.ndarray order, list arguments, list results,
    list packings, cnp.ndarray slots, cnp.ndarray dims, int threads, double expected_seconds,
):
    """`plans` come with the longest group that each is to run. `in_place` has the lengths of one of them.

    `packings` has, for each array with rows: its strides by group and by column, and its own columns.
    """
    cdef Ragged call
    cdef BatchPlan plan
    cdef cnp.ndarray array
    cdef Py_ssize_t number, words = 0, captured = 0, rows = 0, packed = 0, scratch = 0, used = RW_LINE
    cdef bytearray tables = bytearray(len(plans) * sizeof(BatchTables))
    cdef bytearray addresses = bytearray(len(arguments) * sizeof(char *))
    cdef bytearray arrays = bytearray(len(packings) * sizeof(rw_packing))
    cdef list checks = []
    call.windows = Windows(windows.columns, windows.rows, windows.group_columns, windows.longest_batched)
    call.offsets, call.group_count = <int64_t *>offsets.data, len(offsets) - 1
    call.shortest_in_place, call.longest_in_place = in_place.start, in_place.stop - 1
    call.order = NULL if order is None else <int64_t *>order.data
    call.plans, call.plan_count = <BatchTables *><char *>tables, len(plans)
    call.arguments, call.argument_count = <char **><char *>addresses, len(arguments)
    call.arrays, call.array_count = <rw_packing *><char *>arrays, len(packings)
    call.slots, call.input_count = <int64_t *>slots.data, len(slots)
    call.dims, call.dim_count, call.row_count = <int64_t *>dims.data, dims.shape[1], 1
    for number in range(call.dim_count):
        call.row_count *= call.dims[number]
    call.group_windows = (
        call.offsets[call.group_count] + call.group_count * call.windows.group_columns
    ) // call.windows.columns + 1
    call.window_count = call.group_windows * ((call.row_count - 1) // call.windows.rows + 1)
    for number, (plan, longest) in enumerate(plans):
        call.plans[number] = plan.tables
        call.plans[number].longest, call.plans[number].first_check = longest, len(checks)
        checks += plan.checks
        words, captured = max(words, plan.tables.word_count), max(captured, plan.tables.captured_count)
        rows, packed = max(rows, plan.tables.most_rows), max(packed, plan.packed_bytes)
        scratch = max(scratch, plan.scratch_bytes)
    for number, array in enumerate(arguments):
        call.arguments[number] = array.data
    for number, (group_stride, column_stride, columns) in enumerate(packings):
        array = arguments[call.slots[number]] if number < call.input_count else results[number - call.input_count]
        call.arrays[number] = rw_packing(
            array.data, group_stride, call.dims[(number + 2) * call.dim_count - 1], column_stride, columns,
            array.itemsize, 0, 0, 0,
        )

    call.words_at, call.arrays_at = reserve(&used, 8 * words), reserve(&used, len(arrays))
    call.addresses_at = reserve(&used, (len(arguments) + captured + 1 + len(packings)) * sizeof(char *))
    call.stretches_at = reserve(&used, (len(packings) + 1) * (call.windows.rows + 1) * sizeof(Py_ssize_t))
    call.pieces_at, call.runs_at = reserve(&used, rows * sizeof(rw_piece)), reserve(&used, 2 * rows * sizeof(int64_t))
    links = call.windows.longest_batched + 4 + call.windows.columns // call.windows.group_columns
    call.chains_at = reserve(&used, links * sizeof(int32_t))
    call.packed_at, call.plan_at = reserve(&used, packed), reserve(&used, scratch)

    cdef Job job = Job(NULL, NULL, NULL, used, threads, 0, False, False, -1, 0, 0, share_windows, &call)
    job.scratch = <char *>take_scratch(used * threads)
    if not job.scratch:
        raise MemoryError(f"rowwise could not allocate {used * threads} bytes of scratch")
    run_job(&job, expected_seconds)
    give_memory(NULL, job.scratch, 0)
    raise_if_interrupted(&job)
    if job.failed_check >= 0:
        raise checks[job.failed_check].error(checks[job.failed_check].message)


def new_array(tuple shape, tuple strides, cnp.dtype dtype):
    """An empty result, from the pool if it is large."""
    return Blank(shape, strides, dtype).new_array()
