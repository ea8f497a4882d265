"""The ISA in use, the steps that were built for it, and libraries of more. Only this module is linked with steps."""

cimport numpy
from libc.stdint cimport uintptr_t
from libc.string cimport strcmp

from .movers cimport RW_CHAIN_ACROSS, RW_CHAIN_ALONG
from .platform cimport (
    rw_close_library, rw_enter_ieee, rw_find_symbol, rw_float_state, rw_leave_ieee, rw_library_error, rw_open_library,
    rw_supports
)


cdef extern from "movers.h":
    const rw_isa **rw_isas
    const char **rw_step_keys
    const int rw_step_count

cdef extern from *:
    """
    typedef int (*rw_numpy_sort)(void *, ptrdiff_t, void *);
    rw_numpy_sort rw_sort_int32, rw_sort_int64;
    #define RW_SORT_OF(type) ((rw_numpy_sort)PyDataType_GetArrFuncs(PyArray_DescrFromType(type))->sort[0])
    #define rw_find_sorts() (rw_sort_int32 = RW_SORT_OF(NPY_INT32), rw_sort_int64 = RW_SORT_OF(NPY_INT64))
    """
    void rw_find_sorts()

numpy.import_array()
rw_find_sorts()
chosen_isa = rw_isas[0]


def supported_isas():
    cdef int number = 0
    names = []
    while rw_isas[number]:
        if rw_supports(rw_isas[number].name):
            names.append(rw_isas[number].name.decode())
        number += 1
    return names


def use_isa(str name):
    global chosen_isa
    cdef int number = 0
    while rw_isas[number].name.decode() != name:
        number += 1
    chosen_isa = rw_isas[number]


def isa():
    return chosen_isa.name.decode()


def compiler_flags():
    return chosen_isa.flags.decode().split()


def lanes():
    return chosen_isa.lanes


def leaf_columns(bint across, int lanes):
    return RW_CHAIN_ACROSS if across else RW_CHAIN_ALONG * lanes


def shipped_step(str key):
    """Its address, or 0. The keys take megabytes, of which a search touches a few pages."""
    cdef bytes wanted = key.encode()
    cdef int first = 0, stop = rw_step_count, middle, order
    while first < stop:
        middle = (first + stop) // 2
        order = strcmp(wanted, rw_step_keys[middle])
        if order < 0:
            stop = middle
        elif order > 0:
            first = middle + 1
        else:
            return <uintptr_t>chosen_isa.steps[middle]
    return 0


cdef class IeeeDefaults:
    """Within it, this thread's Python computes as steps do: it rounds to nearest, and keeps subnormal numbers."""

    cdef rw_float_state found

    def __enter__(self):
        self.found = rw_enter_ieee()

    def __exit__(self, *error):
        rw_leave_ieee(self.found)


cdef class Library:
    """Compiled steps. Unlike ctypes it unloads them, so short-lived kernels do not pile up."""

    cdef void *handle

    def __init__(self, bytes path):
        self.handle = rw_open_library(path)
        if not self.handle:
            raise OSError(rw_library_error().decode(errors="replace"))

    def address(self, str name):
        cdef void *found = rw_find_symbol(self.handle, name.encode())
        if not found:
            raise OSError(f"the library has no {name}")
        return <uintptr_t>found

    def __dealloc__(self):
        if self.handle:
            rw_close_library(self.handle)
