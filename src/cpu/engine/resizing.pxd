cimport numpy as cnp
from libc.stdint cimport int64_t

from .plans cimport Plan


cdef struct DimRule:
    int entry, axes, array, axis


cdef struct SizeRule:
    int result, axis, axes
    Py_ssize_t offset, slope


cdef struct Line:
    # A word of the tables, which is linear in the length.
    int64_t *word
    int64_t at_shortest, slope


cdef class Resizer:
    cdef Plan plan
    cdef Py_ssize_t fewest_rows, most_rows, shortest, longest, block_rows
    cdef int row_axes, column_axes, segment_axes
    cdef double seconds_per_element
    cdef bytearray dims, sizes, lines

    cdef bint serves(self, cnp.ndarray primary) noexcept
    cdef void aim(self, cnp.ndarray primary, cnp.npy_intp **strides) noexcept
