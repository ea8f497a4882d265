"""Rewriting a plan for another shape of its class. `rowwise.cpu.planning.shape_classes` has the rules."""

from .pool cimport Blank
from .tables cimport Header

cnp.import_array()


cdef inline Py_ssize_t product(cnp.ndarray primary, int axes) noexcept:
    cdef Py_ssize_t size = 1
    cdef int axis
    for axis in range(primary.ndim):
        if axes >> axis & 1:
            size *= primary.shape[axis]
    return size


cdef void find_lines(bytearray lines, char *shortest, const char *longer, Py_ssize_t size):
    """Only whole words depend on the length. One that holds padding differs in that alone, which does no harm."""
    cdef Line line
    cdef Py_ssize_t at
    for at in range(size // sizeof(int64_t)):
        line = Line(<int64_t *>shortest + at, (<int64_t *>shortest)[at], (<int64_t *>longer)[at])
        line.slope = <int64_t>(<size_t>line.slope - <size_t>line.at_shortest)
        if line.slope:
            lines.extend((<char *>&line)[:sizeof(Line)])


cdef class Resizer:
    def __init__(self, shapes, Plan plan, Plan longer):
        """`plan` is for the shortest length, and becomes this object's to rewrite."""
        cdef DimRule dim
        cdef SizeRule size
        self.plan, self.block_rows = plan, plan.tables.header.block_rows
        self.fewest_rows, self.most_rows = shapes.row_counts[0], shapes.row_counts[len(shapes.row_counts) - 1]
        self.shortest, self.longest = shapes.lengths[0], shapes.lengths[len(shapes.lengths) - 1]
        self.row_axes, self.column_axes, self.segment_axes = shapes.row_axes, shapes.column_axes, shapes.segment_axes
        self.seconds_per_element = plan.expected_seconds / (plan.tables.header.row_count * self.longest)
        self.dims, self.sizes, self.lines = bytearray(), bytearray(), bytearray()
        for dim in (rule._asdict() for rule in shapes.dims):
            self.dims.extend((<char *>&dim)[:sizeof(DimRule)])
        for size in (rule._asdict() for rule in shapes.sizes):
            self.sizes.extend((<char *>&size)[:sizeof(SizeRule)])
        find_lines(self.lines, <char *>&plan.tables.header, <char *>&longer.tables.header, sizeof(Header))
        for own, other in zip(plan.memory, longer.memory):
            find_lines(self.lines, own, other, len(own))

    cdef bint serves(self, cnp.ndarray primary) noexcept:
        cdef Py_ssize_t rows = product(primary, self.row_axes), length = product(primary, self.column_axes)
        return self.fewest_rows <= rows <= self.most_rows and self.shortest <= length <= self.longest

    cdef void aim(self, cnp.ndarray primary, cnp.npy_intp **strides) noexcept:
        """`strides` has those of the arguments, and room for those of the plan's other arrays."""
        cdef Py_ssize_t length = product(primary, self.column_axes), step = 0
        cdef int result = -1, first_result = self.plan.array_count - len(self.plan.blanks)
        cdef Blank blank
        cdef Line *line
        cdef SizeRule *size
        cdef DimRule *dim
        for line in (<Line *><char *>self.lines)[:len(self.lines) // sizeof(Line)]:
            line.word[0] = <int64_t>(<size_t>line.at_shortest + <size_t>line.slope * <size_t>(length - self.shortest))
        for size in (<SizeRule *><char *>self.sizes)[:len(self.sizes) // sizeof(SizeRule)]:
            if size.result != result:
                result, blank = size.result, self.plan.blanks[size.result]
                step, strides[first_result + result] = blank.dtype.itemsize, blank.strides
            blank.shape[size.axis] = product(primary, size.axes) if size.axes else size.offset + size.slope * length
            blank.strides[size.axis] = step
            step *= max(blank.shape[size.axis], 1)
        for dim in (<DimRule *><char *>self.dims)[:len(self.dims) // sizeof(DimRule)]:
            if dim.axes:
                self.plan.tables.dims[dim.entry].size = product(primary, dim.axes)
            if dim.array >= 0:
                self.plan.tables.dims[dim.entry].stride = strides[dim.array][dim.axis]

        cdef Header *header = &self.plan.tables.header
        header.row_count, header.segment = product(primary, self.row_axes), product(primary, self.segment_axes)
        cdef Py_ssize_t blocks = (header.segment - 1) // self.block_rows + 1
        if header.segment == header.row_count:
            blocks += (header.threads - blocks % header.threads) % header.threads  # As many for each thread.
        cdef Py_ssize_t multiple = self.plan.tables.isa.lanes if header.across else 1
        header.block_rows = min(((header.segment - 1) // blocks + multiple) // multiple * multiple, self.block_rows)
        header.segment_blocks = (header.segment - 1) // header.block_rows + 1
        header.block_count = header.row_count // header.segment * header.segment_blocks
        self.plan.expected_seconds = self.seconds_per_element * header.row_count * length
