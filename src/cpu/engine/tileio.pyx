"""TileIO's copying, for the tiles that steps cannot use where they lie."""

from libc.string cimport memset

from .tables cimport PortState, has_any


cdef enum:
    GATHERED_AT_ONCE = 256


cdef inline void move_rect(Worker *w, const Port *port, const rw_rect *rect, bint storing) noexcept nogil:
    if storing:
        w.isa.store_rect(&w.tile, &port.format, rect)
    else:
        w.isa.load_rect(&w.tile, &port.format, rect)


cdef inline Stretch runs_like(
    Worker *w, const Port *port, const Span *span, Py_ssize_t column, Py_ssize_t stop, Py_ssize_t count
) noexcept nogil:
    """If the `count` columns from this one on are all of the innermost dim: the evenly spaced runs that they begin."""
    cdef Range outer_dims = Range(port.column_dims.first, port.column_dims.stop - 1)
    if not has_any(outer_dims) or span.step != 1 or count != w.tables.dims[outer_dims.stop].size:
        return Stretch(0, 0, 1)
    cdef Py_ssize_t source = span.source + column - span.start
    return find_stretch(w, outer_dims, source // count, (min(stop, span.stop) - column) // count)


cdef inline void move_runs(Worker *w, const Port *port, rw_rect first, Stretch runs, bint storing) noexcept nogil:
    """`first` has the first run of each row. All the runs of one row make a rect, whose lines adjoin in the tile."""
    cdef Py_ssize_t row
    cdef rw_rect rect = first
    rect.outer, rect.outer_stride, rect.line_stride = runs.count, runs.stride, first.inner * port.format.lane_bytes
    for row in range(first.outer):
        rect.memory, rect.lanes = first.memory + row * first.outer_stride, first.lanes + row * first.line_stride
        move_rect(w, port, &rect, storing)


cdef void move_rects(Worker *w, const Port *port, const Region *region, rw_view *tile, bint storing) noexcept nogil:
    cdef Py_ssize_t row = 0, column, line, lane, stop = region.column + region.columns
    cdef const Span *span
    cdef Stretch rows, columns, runs
    cdef rw_rect rect
    while row < region.rows:
        rows = row_stretch(w, port, region.row + row, region.rows - row)
        for span in w.tables.spans[port.spans.first:port.spans.stop]:
            column = max(span.start, region.column)
            while column < min(span.stop, stop):
                columns = mapped_stretch(w, port, span, column, stop)
                rect = rect_of(w, port, rows, columns)
                line, lane = (column - region.column, row) if port.across else (row, column - region.column)
                rect.lanes = tile.base + line * tile.stride + lane * port.format.lane_bytes
                rect.line_stride = tile.stride
                if not port.has_lanes:
                    # Its lines are single values, next to each other: as one line they convert by the vector.
                    rect = rw_rect(rect.memory, 0, rect.outer_stride, rect.lanes, 0, 1, rect.outer)
                runs = runs_like(w, port, span, column, stop, columns.count)
                if runs.count > rows.count and port.has_lanes and not port.across:
                    move_runs(w, port, rect, runs, storing)
                    column += runs.count * columns.count
                else:
                    move_rect(w, port, &rect, storing)
                    column += columns.count
        row += rows.count


cdef void load_tile(Worker *w, Py_ssize_t number) noexcept nogil:
    cdef const Port *port = &w.tables.ports[number]
    cdef PortState *held = &w.ports[number]
    cdef rw_view *view = &w.views[port.view]
    cdef Region region = region_of(w, port)
    cdef rw_rect rect
    if port.same_for_every_row:
        region.row = 0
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
    # A strip may have changed since a loop's last round.
    cdef bint same_rows = port.array >= 0 and held.row == region.row and held.rows == region.rows
    # A strip has a place for every column. A tile's scratch serves again only from the column at which it starts.
    cdef bint holds_start = held.first_column <= region.column if column_step else held.first_column == region.column
    if same_rows and holds_start and stop <= held.stop_column:
        return
    move_rects(w, port, &region, view, False)
    if not (same_rows and column_step and held.stop_column == region.column):
        held.row, held.rows, held.first_column = region.row, region.rows, region.column
    held.stop_column = stop


cdef inline void gather_items(
    Worker *w, const Port *port, char *items, Py_ssize_t row, const int64_t *wanted, bint each, Py_ssize_t count
) noexcept nogil:
    """Copies the stored bytes of `count` lanes, the first in `row`. With `each`, they want a column each."""
    cdef const char *base = memory_of(w, port)
    cdef Py_ssize_t lane = 0, stop, column, offset, last = port.length - 1
    cdef Py_ssize_t stride = w.tables.dims[port.column_dims.first].stride
    cdef bint has_one_stride = is_one_dim(port.column_dims)
    cdef int size = port.format.item_bytes
    cdef Stretch rows
    while lane < count:
        rows = row_stretch(w, port, row + lane * port.across, count - lane)
        if not port.across:
            rows.stride, rows.count = 0, count
        stop = lane + rows.count
        while lane < stop:
            column = min(max(wanted[lane * each], 0), last)
            offset = column * stride if has_one_stride else find_stretch(w, port.column_dims, column, 1).offset
            copy_item(items + lane * size, base + rows.offset + offset, size)
            rows.offset += rows.stride
            lane += 1


cdef void gather(Worker *w, const Port *port, const rw_view *columns, const rw_view *result) noexcept nogil:
    """Reads each lane at its own column, clamped: whether that was in range is for the program's checks to say."""
    cdef char[8 * GATHERED_AT_ONCE] items
    cdef Py_ssize_t line, first, count, row
    cdef const int64_t *wanted
    cdef rw_rect rect
    for line in range(w.tile.outer):
        first = 0
        while first < w.tile.inner:
            count = min(<Py_ssize_t>GATHERED_AT_ONCE, w.tile.inner - first)
            wanted = <const int64_t *>(columns.base + line * columns.stride) + first * columns.has_lanes
            row = w.at.row + (first if port.across else line)
            if port.length:
                gather_items(w, port, items, row, wanted, columns.has_lanes, count)
            else:
                memset(items, 0, count * port.format.item_bytes)
            rect = rw_rect(&items[0], 0, port.format.item_bytes, result.base + line * result.stride, 0, 1, count)
            rect.lanes += first * port.format.lane_bytes
            w.isa.load_rect(&w.tile, &port.format, &rect)
            first += count
