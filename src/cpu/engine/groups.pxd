# Running a whole step across rows. What has to be transposed is moved a group at a time, just before and after the step
# takes that group, and always through the same few cache lines.

from .tables cimport Phase, Port, PortState, Range, Region, Worker
from .tileio cimport find_first_rect, load_tile, open_tile, region_of, store_tile
from .trees cimport call_steps


cdef inline bint moves_by_group(Worker *w, Py_ssize_t number) noexcept nogil:
    cdef const Port *port = &w.tables.ports[number]
    cdef PortState *state = &w.ports[number]
    cdef Region region = region_of(w, port)
    state.by_group = (
        port.has_lanes
        and not port.same_for_every_row
        and find_first_rect(w, port, &region, &state.rect)
        and state.rect.outer_stride == port.format.item_bytes
    )
    if state.by_group:
        state.rows = 0  # Its scratch will hold no tile.
        w.views[port.view] = w.views[port.home]
        w.views[port.view].stride = min(w.views[port.home].stride, w.tile.group_rows * port.format.lane_bytes)
        state.rect.lanes, state.rect.line_stride = w.views[port.view].base, w.views[port.view].stride
    return state.by_group


cdef inline void move_group(Worker *w, Range ports, Py_ssize_t rows, bint storing) noexcept nogil:
    cdef const Port *port
    cdef PortState *state
    cdef Py_ssize_t number
    for number in w.tables.numbers[ports.first:ports.stop]:
        port, state = &w.tables.ports[number], &w.ports[number]
        if not state.by_group:
            continue
        state.rect.inner = rows
        if storing:
            w.isa.store_rect(&w.tile, &port.format, &state.rect)
            # The step counts lanes from the block's first row, so the view slides back as the groups go on.
            w.views[port.view].base -= rows * port.format.lane_bytes
        else:
            w.isa.load_rect(&w.tile, &port.format, &state.rect)
            w.views[port.view].base = state.rect.lanes - w.tile.first_row * port.format.lane_bytes
        state.rect.memory += rows * state.rect.inner_stride


cdef inline void run_groups(Worker *w, const Phase *phase) noexcept nogil:
    cdef Py_ssize_t number, rows
    for number in w.tables.numbers[phase.loads.first:phase.loads.stop]:
        if not moves_by_group(w, number):
            load_tile(w, number)
    for number in w.tables.numbers[phase.stores.first:phase.stores.stop]:
        if not moves_by_group(w, number):
            open_tile(w, &w.tables.ports[number])
    w.tile.outer, w.tile.column, w.tile.first_row = w.at.columns, 0, 0
    while w.tile.first_row < w.at.rows:
        rows = min(w.tile.group_rows, w.at.rows - w.tile.first_row)
        w.tile.inner = w.tile.first_row + rows
        move_group(w, phase.loads, rows, False)
        call_steps(w, phase.body)
        move_group(w, phase.stores, rows, True)
        w.tile.first_row += rows
    for number in w.tables.numbers[phase.stores.first:phase.stores.stop]:
        if not w.ports[number].by_group:
            store_tile(w, &w.tables.ports[number])
