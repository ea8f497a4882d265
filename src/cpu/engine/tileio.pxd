# TileIO: the engine's one interface to storage. Whatever an operand's strides and dtype, steps see lines of lanes.
#
# A tile of an operand falls into rects, each with one stride for rows and one for columns. A tile that is a single
# rect of native, adjacent lanes is used where it lies; the movers copy any other.

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from .movers cimport RW_SHORTEST_BYPASS, rw_rect, rw_view
from .tables cimport Dim, Port, Range, Region, Span, Worker


cdef void move_rects(Worker *w, const Port *port, const Region *region, rw_view *tile, bint storing) noexcept nogil
cdef void load_tile(Worker *w, Py_ssize_t number) noexcept nogil
cdef void gather(Worker *w, const Port *port, const rw_view *columns, const rw_view *result) noexcept nogil


cdef inline void gather_column(Worker *w, const Port *port, const rw_view *column, rw_view *result) noexcept nogil:
    """Reads all the rows of the block at one column, clamped."""
    cdef Region region = Region(w.at.row, w.at.rows, min(max((<const int64_t *>column.base)[0], 0), port.length - 1), 1)
    move_rects(w, port, &region, result, False)


cdef struct Stretch:
    # Consecutive rows, or columns, that are evenly spaced in memory.
    Py_ssize_t offset, stride, count


cdef inline bint is_one_dim(Range dims) noexcept nogil:
    return dims.stop - dims.first == 1


cdef inline Stretch find_stretch(Worker *w, Range dims, Py_ssize_t index, Py_ssize_t wanted) noexcept nogil:
    cdef const Dim *outermost = w.tables.dims + dims.first
    cdef const Dim *dim = w.tables.dims + dims.stop - 1
    cdef Stretch found = Stretch(0, dim.stride, wanted)
    if dim != outermost:
        found.count = min(wanted, dim.size - index % dim.size)
    while dim != outermost:
        found.offset += index % dim.size * dim.stride
        index //= dim.size
        dim -= 1
    found.offset += index * dim.stride
    return found


cdef inline Stretch row_stretch(Worker *w, const Port *port, Py_ssize_t row, Py_ssize_t wanted) noexcept nogil:
    """A strip has only the rows of the block at hand."""
    return find_stretch(w, port.row_dims, row - w.at.row if port.array < 0 else row, wanted)


cdef inline Stretch mapped_stretch(
    Worker *w, const Port *port, const Span *span, Py_ssize_t column, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t source = span.source + (column - span.start) * span.step
    cdef Stretch found = find_stretch(w, port.column_dims, source, min(stop, span.stop) - column)
    if span.step != 1 and not is_one_dim(port.column_dims):
        found.count = 1
    found.stride *= span.step
    return found


cdef inline char *memory_of(Worker *w, const Port *port) noexcept nogil:
    return w.views[port.strip].base if port.array < 0 else w.arrays[port.array]


cdef inline Region region_of(Worker *w, const Port *port) noexcept nogil:
    """What the port moves for the tile at hand."""
    return Region(w.at.row, w.at.rows, w.at.column, w.at.columns if port.own_columns < 0 else port.own_columns)


cdef inline rw_rect rect_of(Worker *w, const Port *port, Stretch rows, Stretch columns) noexcept nogil:
    cdef char *memory = memory_of(w, port) + rows.offset + columns.offset
    if port.across:
        return rw_rect(memory, columns.stride, rows.stride, NULL, 0, columns.count, rows.count)
    return rw_rect(memory, rows.stride, columns.stride, NULL, 0, rows.count, columns.count)


cdef inline bint find_first_rect(Worker *w, const Port *port, const Region *region, rw_rect *rect) noexcept nogil:
    """Whether the rect at the region's corner is all of it."""
    cdef const Span *span = w.tables.spans + port.spans.first
    cdef const Span *end = w.tables.spans + port.spans.stop
    while span != end and span.stop <= region.column:
        span += 1
    if span == end or span.start > region.column:
        rect.outer = 0
        return False
    cdef Stretch rows = row_stretch(w, port, region.row, region.rows)
    cdef Stretch columns = mapped_stretch(w, port, span, region.column, region.column + region.columns)
    rect[0] = rect_of(w, port, rows, columns)
    return rows.count == region.rows and columns.count == region.columns


cdef inline bint is_used_in_place(Worker *w, const Port *port, const Region *region, rw_rect *rect) noexcept nogil:
    if not (port.is_direct and find_first_rect(w, port, region, rect)):
        return False
    return rect.inner_stride == port.format.item_bytes or rect.inner == 1


cdef inline void prefetch(Worker *w, Range ports, Region region) noexcept nogil:
    """Has the first rect of each port's region fetched while steps run, if it has runs of adjacent elements."""
    cdef const Port *port
    cdef Py_ssize_t number, run_bytes, run_stride, runs
    cdef rw_rect rect
    for number in w.tables.numbers[ports.first:ports.stop]:
        port = &w.tables.ports[number]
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
        view.ahead = row_stretch(w, port, next_row, 1).offset - row_stretch(w, port, w.at.row, 1).offset


cdef inline void open_tile(Worker *w, const Port *port) noexcept nogil:
    """Points an output's view at the array if steps can write there, and otherwise at the port's scratch."""
    cdef rw_view *view = &w.views[port.view]
    cdef Region region = region_of(w, port)
    cdef rw_rect rect
    view[0] = w.views[port.home]
    if is_used_in_place(w, port, &region, &rect):
        view.base, view.stride = rect.memory, rect.outer_stride
        view.bypasses = (
            port.format.bypasses
            and (<uintptr_t>rect.memory | rect.outer_stride) % port.format.item_bytes == 0
            # A step that transposes for itself writes its rows as one run.
            and (rect.inner * port.format.item_bytes >= RW_SHORTEST_BYPASS or port.across != w.tables.header.across)
        )


cdef inline void store_tile(Worker *w, const Port *port) noexcept nogil:
    cdef Region region = region_of(w, port)
    if w.views[port.view].base == w.views[port.home].base:
        move_rects(w, port, &region, &w.views[port.view], True)


cdef inline void copy_item(char *to, const char *item, int size) noexcept nogil:
    if size == 4:
        memcpy(to, item, 4)
    elif size == 8:
        memcpy(to, item, 8)
    elif size == 2:
        memcpy(to, item, 2)
    else:
        to[0] = item[0]
