"""The fast path: a call that is spelled like a recent one, with arrays of the same geometry, reruns its plan."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcmp

from .plans cimport Plan

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    void PyArray_ScalarAsCtype(object, void *)


cdef enum:
    MOST_KEY_WORDS = 192
    MOST_VALUES = 24
    MOST_ARRAYS = 48
    MOST_SHORTCUTS = 64

cdef object numpy_scalar = __import__("numpy").generic


cdef struct Spelling:
    # The values of a call, keywords after the others, and all about them that its plan depends on.
    PyObject *values[MOST_VALUES]
    int value_count
    int64_t key[MOST_KEY_WORDS]
    int key_words


cdef inline bint add_word(Spelling *spelling, int64_t word) noexcept:
    if spelling.key_words == MOST_KEY_WORDS:
        return False
    spelling.key[spelling.key_words] = word
    spelling.key_words += 1
    return True


cdef inline void add_value(Spelling *spelling, object value) noexcept:
    spelling.values[spelling.value_count] = <PyObject *>value
    spelling.value_count += 1


cdef inline int first_position(Spelling *spelling, object array) noexcept:
    """Where the very same array first stands among the values, as it does twice for `out=x`; -1 if nowhere."""
    cdef int position
    for position in range(spelling.value_count):
        if spelling.values[position] == <PyObject *>array:
            return position
    return -1


cdef bint describe(Spelling *spelling, object value, list by_identity, bint is_nested) except -1:
    """Adds a value to the key, if it is of a kind that can be. `by_identity` collects what must outlive the key."""
    cdef int axis, overflow = 0
    kind = type(value)
    if not add_word(spelling, <uintptr_t><PyObject *>kind):
        return False
    if kind is cnp.ndarray:
        add_word(spelling, 2 * cnp.PyArray_NDIM(value) + cnp.PyArray_ISWRITEABLE(value))
        add_word(spelling, first_position(spelling, value))
        for axis in range(cnp.PyArray_NDIM(value)):
            add_word(spelling, cnp.PyArray_DIM(value, axis))
            add_word(spelling, cnp.PyArray_STRIDE(value, axis))
        value = <object>cnp.PyArray_DESCR(value)
    elif kind is int or kind is bool:
        return add_word(spelling, PyLong_AsLongLongAndOverflow(value, &overflow)) and not overflow
    elif kind is float and not is_nested:
        return True
    elif kind is tuple:
        add_word(spelling, len(<tuple>value))
        for item in <tuple>value:
            if not describe(spelling, item, by_identity, True):
                return False
        return add_word(spelling, 0)
    elif value is None or kind is str or kind is type or isinstance(value, cnp.dtype):
        pass
    elif isinstance(value, numpy_scalar) and not is_nested:
        # NumPy's C API gives the value of its own scalars only, not of a bfloat16.
        if not cnp.PyTypeNum_ISNUMBER(cnp.PyArray_DescrFromScalar(value).type_num):
            return False
        value = kind
    else:
        return False
    if by_identity is not None:
        by_identity.append(value)
    return add_word(spelling, <uintptr_t><PyObject *>value)


cdef bytes spell(Spelling *spelling, tuple args, dict kwargs, list by_identity):
    """The key of a call; None if it can have no shortcut."""
    cdef int position
    spelling.value_count = spelling.key_words = 0
    if len(args) + len(kwargs) > MOST_VALUES:
        return None
    for value in args:
        add_value(spelling, value)
    for value in kwargs.values():
        add_value(spelling, value)
    add_word(spelling, len(args))
    for name in kwargs:
        if not describe(spelling, name, by_identity, False):
            return None
    for position in range(spelling.value_count):
        if not describe(spelling, <object>spelling.values[position], by_identity, False):
            return None
    return PyBytes_FromStringAndSize(<char *>spelling.key, spelling.key_words * sizeof(int64_t))


cdef struct Extent:
    uintptr_t start, stop


cdef Extent extent_of(cnp.ndarray array) noexcept:
    cdef Extent extent = Extent(<uintptr_t>array.data, <uintptr_t>array.data + cnp.PyArray_ITEMSIZE(array))
    cdef Py_ssize_t reach
    cdef int axis
    for axis in range(array.ndim):
        reach = array.strides[axis] * max(array.shape[axis] - 1, 0)
        extent.start += min(reach, 0)
        extent.stop += max(reach, 0)
    return extent


cdef bint may_overlap(cnp.ndarray out, object other) noexcept:
    if type(other) is not cnp.ndarray:
        return False
    cdef Extent first = extent_of(out), second = extent_of(<cnp.ndarray>other)
    return first.start < second.stop and second.start < first.stop


cdef class Shortcut:
    cdef Plan plan
    cdef list sources  # For each input: the position of its value, or an array if it is the same on every call.
    cdef list static_floats  # Pairs of a position and a value, since the key leaves a float's value out.
    cdef int out_position  # -1 for none.
    cdef object pack  # Builds the body's structure; None for a single value.
    cdef list by_identity

    cdef object run(self, Spelling *spelling):
        cdef char *arrays[MOST_ARRAYS]
        cdef double scalars[MOST_ARRAYS]
        cdef Py_ssize_t number, other
        cdef double wanted
        cdef list results
        for position, wanted in self.static_floats:
            scalars[0] = PyFloat_AS_DOUBLE(<object>spelling.values[<int>position])
            if memcmp(scalars, &wanted, sizeof(double)):
                return None
        if self.out_position < 0:
            out, results = None, [None] * len(self.plan.blanks)
        else:
            out = <object>spelling.values[self.out_position]
            results = list(<tuple>out) if type(out) is tuple else [out]

        for number in range(len(self.sources)):
            value = self.sources[number]
            if type(value) is int:
                value = <object>spelling.values[<int>value]
            arrays[number] = <char *>&scalars[number]
            if type(value) is cnp.ndarray:
                arrays[number] = (<cnp.ndarray>value).data
            elif type(value) is float:
                scalars[number] = PyFloat_AS_DOUBLE(value)
            else:
                PyArray_ScalarAsCtype(value, arrays[number])
            for other in range(len(results) if out is not None else 0):
                # The key says where an output is a written input itself, so the plan was made for that.
                if results[other] is value and type(self.sources[number]) is int:
                    continue
                if may_overlap(<cnp.ndarray>results[other], value):
                    return None
        for number in range(len(results) if out is not None else 0):
            for other in range(number):
                if may_overlap(<cnp.ndarray>results[number], results[other]):
                    return None

        self.plan.fill(arrays, results)
        if out is not None:
            return results[0] if self.pack is None else out
        for number in range(len(results)):
            if not (<cnp.ndarray>results[number]).ndim:
                results[number] = results[number][()]
        return results[0] if self.pack is None else self.pack(results)


cdef class Shortcuts:
    cdef dict by_key

    def __cinit__(self):
        self.by_key = {}

    def run(self, tuple args, dict kwargs, bint may_write=True):
        """What the call returns; None if it must be dispatched. Only if it `may_write` can it have an `out=`."""
        cdef Spelling spelling
        cdef Shortcut shortcut = self.by_key.get(spell(&spelling, args, kwargs, None))
        if shortcut is None or not shortcut.plan.is_current() or (shortcut.out_position >= 0 and not may_write):
            return None
        return shortcut.run(&spelling)

    def remember(self, tuple args, dict kwargs, Plan plan, list sources, list static_floats, int out_position, pack):
        cdef Spelling spelling
        cdef Shortcut shortcut = Shortcut()
        shortcut.plan, shortcut.sources, shortcut.static_floats = plan, sources, static_floats
        shortcut.out_position, shortcut.pack, shortcut.by_identity = out_position, pack, []
        key = spell(&spelling, args, kwargs, shortcut.by_identity)
        if key is not None and plan.array_count <= MOST_ARRAYS:
            if len(self.by_key) >= MOST_SHORTCUTS and key not in self.by_key:
                del self.by_key[next(iter(self.by_key))]
            self.by_key[key] = shortcut
