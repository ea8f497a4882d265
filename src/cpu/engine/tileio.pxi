# TileIO: the engine's one interface to storage. Whatever an operand's strides and dtype, steps see lines of lanes.
#
# A tile of an operand falls into rects, each with one stride for rows and one for columns. A tile that is a single
# rect of native, adjacent lanes is used where it lies; the movers copy any other.


cdef enum:
    GATHERED_AT_ONCE = 256


cdef struct Stretch:
    # Consecutive rows, or columns, that are evenly spaced in memory.
    Py_ssize_t offset, stride, count


cdef inline Stretch find_stretch(Worker *w, Range dims, Py_ssize_t index, Py_ssize_t wanted) noexcept nogil:
    cdef const int64_t *outermost = w.tables.numbers + dims.first
    cdef const int64_t *dim = outermost + dims.count - 2
    cdef Stretch found = Stretch(0, dim[1], wanted)
    if dim != outermost:
        found.count = min(wanted, dim[0] - index % dim[0])
    while dim != outermost:
        found.offset += index % dim[0] * dim[1]
        index //= dim[0]
        dim -= 2
    found.offset += index * dim[1]
    return found


cdef inline Stretch mapped_stretch(
    Worker *w, const Port *port, const int64_t *span, Py_ssize_t column, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t step = span[3], wanted = min(stop, span[1]) - column
    cdef Stretch found = find_stretch(w, port.columns, span[2] + (column - span[0]) * step, wanted)
    if step != 1 and port.columns.count > 2:
        found.count = 1
    found.stride *= step
    return found


cdef inline rw_rect rect_of(Worker *w, const Port *port, Stretch rows, Stretch columns) noexcept nogil:
    cdef char *memory = w.job.arrays[port.array] + rows.offset + columns.offset
    if port.across:
        return rw_rect(memory, columns.stride, rows.stride, NULL, 0, columns.count, rows.count)
    return rw_rect(memory, rows.stride, columns.stride, NULL, 0, rows.count, columns.count)


cdef inline bint find_first_rect(Worker *w, const Port *port, const Region *region, rw_rect *rect) noexcept nogil:
    """Whether the rect at the region's corner is all of it."""
    cdef const int64_t *span = w.tables.numbers + port.spans.first
    cdef const int64_t *end = span + port.spans.count
    while span != end and span[1] <= region.column:
        span += 4
    if span == end or span[0] > region.column:
        rect.outer = 0
        return False
    cdef Stretch rows = find_stretch(w, port.rows, region.row, region.rows)
    cdef Stretch columns = mapped_stretch(w, port, span, region.column, region.column + region.columns)
    rect[0] = rect_of(w, port, rows, columns)
    return rows.count == region.rows and columns.count == region.columns


cdef inline bint has_adjacent_lanes(const Port *port, const rw_rect *rect) noexcept nogil:
    return rect.inner_stride == port.format.item_bytes or rect.inner == 1


cdef inline bint is_used_in_place(Worker *w, const Port *port, const Region *region, rw_rect *rect) noexcept nogil:
    return port.is_direct and find_first_rect(w, port, region, rect) and has_adjacent_lanes(port, rect)


cdef void move_rects(Worker *w, const Port *port, const Region *region, const rw_view *tile, bint storing) noexcept nogil:
    cdef Py_ssize_t row = 0, column, line, lane, stop = region.column + region.columns, position
    cdef const int64_t *span
    cdef Stretch rows, columns
    cdef rw_rect rect
    while row < region.rows:
        rows = find_stretch(w, port.rows, region.row + row, region.rows - row)
        for position in range(0, port.spans.count, 4):
            span = w.tables.numbers + port.spans.first + position
            column = max(span[0], region.column)
            while column < min(span[1], stop):
                columns = mapped_stretch(w, port, span, column, stop)
                rect = rect_of(w, port, rows, columns)
                line, lane = (column - region.column, row) if port.across else (row, column - region.column)
                rect.lanes = tile.base + line * tile.stride + lane * port.format.lane_bytes
                rect.line_stride = tile.stride
                if not port.has_lanes:
                    # Its lines are single values, next to each other: as one line they convert by the vector.
                    rect = rw_rect(rect.memory, 0, rect.outer_stride, rect.lanes, 0, 1, rect.outer)
                if storing:
                    w.isa.store_rect(&w.tile, &port.format, &rect)
                else:
                    w.isa.load_rect(&w.tile, &port.format, &rect)
                column += columns.count
        row += rows.count


cdef void load_tile(Worker *w, Py_ssize_t number) noexcept nogil:
    cdef const Port *port = &w.tables.ports[number]
    cdef PortState *held = &w.ports[number]
    cdef rw_view *view = &w.views[port.view]
    cdef Region region = Region(0 if port.same_for_every_row else w.at.row, w.at.rows, w.at.column, w.at.columns)
    cdef rw_rect rect
    if (not port.has_lanes) if port.across else port.same_for_every_row:
        region.rows = 1
    if not port.has_lanes and not port.across:
        region.column, region.columns = 0, 1

    if is_used_in_place(w, port, &region, &rect):
        view.base, view.stride, view.ahead = rect.memory, rect.outer_stride, port.format.ahead
        return

    cdef Py_ssize_t column_step = w.tables.places[port.home].column_step, stop = region.column + region.columns
    view[0] = w.views[port.home]
    view.base += region.column * column_step
    cdef bint same_rows = held.row == region.row and held.rows == region.rows
    # A strip has a place for every column. A tile's buffer serves again only from the column at which it starts.
    cdef bint holds_start = held.first_column <= region.column if column_step else held.first_column == region.column
    if same_rows and holds_start and stop <= held.stop_column:
        return
    move_rects(w, port, &region, view, False)
    if not (same_rows and column_step and held.stop_column == region.column):
        held.row, held.rows, held.first_column = region.row, region.rows, region.column
    held.stop_column = stop


cdef inline void prefetch(Worker *w, Range ports, Region region) noexcept nogil:
    """Has the first rect of each port's region fetched while steps run, if it has runs of adjacent elements."""
    cdef const Port *port
    cdef Py_ssize_t position, run_bytes, run_stride, runs
    cdef rw_rect rect
    for position in range(ports.first, ports.first + ports.count):
        port = &w.tables.ports[w.tables.numbers[position]]
        find_first_rect(w, port, &region, &rect)
        if rect.outer and rect.inner_stride == port.format.item_bytes:
            run_bytes, run_stride, runs = rect.inner * rect.inner_stride, rect.outer_stride, rect.outer
        elif rect.outer and rect.outer_stride == port.format.item_bytes:
            run_bytes, run_stride, runs = rect.outer * rect.outer_stride, rect.inner_stride, rect.inner
        else:
            continue
        if run_stride == run_bytes:
            run_bytes, runs = run_bytes * runs, 1
        w.isa.start_fetch(&w.tile, port.fetch, rect.memory, run_bytes, run_stride, runs)


cdef inline void look_a_block_ahead(Worker *w, const Port *port) noexcept nogil:
    """If steps prefetch through the port's view, has them fetch the same tile of the next block."""
    cdef rw_view *view = &w.views[port.view]
    cdef Py_ssize_t next_row = w.at.row + w.at.rows
    if view.ahead and next_row < w.tables.header.row_count:
        view.ahead = find_stretch(w, port.rows, next_row, 1).offset - find_stretch(w, port.rows, w.at.row, 1).offset


cdef inline void open_tile(Worker *w, const Port *port) noexcept nogil:
    """Points an output's view at the array if steps can write there, and otherwise at the port's buffer."""
    cdef rw_view *view = &w.views[port.view]
    cdef rw_rect rect
    view[0] = w.views[port.home]
    if is_used_in_place(w, port, &w.at, &rect):
        view.base, view.stride = rect.memory, rect.outer_stride
        view.bypasses = (
            port.format.bypasses
            and (<uintptr_t>rect.memory | rect.outer_stride) % port.format.item_bytes == 0
            and rect.inner * port.format.item_bytes >= RW_SHORTEST_BYPASS
        )


cdef inline void store_tile(Worker *w, const Port *port) noexcept nogil:
    if w.views[port.view].base == w.views[port.home].base:
        move_rects(w, port, &w.at, &w.views[port.view], True)


cdef inline void copy_item(char *to, const char *item, int size) noexcept nogil:
    if size == 4:
        memcpy(to, item, 4)
    elif size == 8:
        memcpy(to, item, 8)
    elif size == 2:
        memcpy(to, item, 2)
    else:
        to[0] = item[0]


cdef inline void gather_items(
    Worker *w, const Port *port, char *items, Py_ssize_t row, const int64_t *wanted, bint each, Py_ssize_t count
) noexcept nogil:
    """Copies the stored bytes of `count` lanes, the first in `row`. With `each`, they want a column each."""
    cdef const char *base = w.views[port.home].base if port.array < 0 else w.job.arrays[port.array]
    cdef Py_ssize_t lane = 0, stop, column, offset, last = port.length - 1
    cdef Py_ssize_t column_stride = w.tables.numbers[port.columns.first + 1]
    cdef bint has_one_stride = port.columns.count == 2
    cdef int size = port.format.item_bytes
    cdef Stretch rows
    while lane < count:
        rows = find_stretch(w, port.rows, row + lane * port.across, count - lane)
        if not port.across:
            rows.stride, rows.count = 0, count
        stop = lane + rows.count
        while lane < stop:
            column = min(max(wanted[lane * each], 0), last)
            offset = column * column_stride if has_one_stride else find_stretch(w, port.columns, column, 1).offset
            copy_item(items + lane * size, base + rows.offset + offset, size)
            rows.offset += rows.stride
            lane += 1


cdef void gather(Worker *w, const Port *port, const rw_view *columns, const rw_view *result) noexcept nogil:
    """Reads each lane at its own column, clamped: whether that was in range is for the program's checks to say."""
    cdef char[8 * GATHERED_AT_ONCE] items
    cdef Py_ssize_t first_row = 0 if port.array < 0 else w.at.row, line, first, count, row
    cdef const int64_t *wanted
    cdef rw_rect rect
    for line in range(w.tile.outer):
        first = 0
        while first < w.tile.inner:
            count = min(<Py_ssize_t>GATHERED_AT_ONCE, w.tile.inner - first)
            wanted = <const int64_t *>(columns.base + line * columns.stride) + first * columns.has_lanes
            row = first_row + (first if port.across else line)
            if port.length:
                gather_items(w, port, items, row, wanted, columns.has_lanes, count)
            else:
                memset(items, 0, count * port.format.item_bytes)
            rect = rw_rect(&items[0], 0, port.format.item_bytes, result.base + line * result.stride, 0, 1, count)
            rect.lanes += first * port.format.lane_bytes
            w.isa.load_rect(&w.tile, &port.format, &rect)
            first += count
