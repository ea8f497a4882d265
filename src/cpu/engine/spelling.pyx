"""The key of a call: how it is spelled, and all about its values that its plan depends on."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport uintptr_t

cnp.import_array()

cdef int most_axes = 8
MOST_AXES = most_axes


cdef inline bint may_be_axis(object value) except -1:
    """The key has the value of such a NumPy integer. Any other is taken for data."""
    return isinstance(value, cnp.integer) and -most_axes <= int(value) < most_axes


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


cdef inline int compared(Py_ssize_t one, Py_ssize_t other) noexcept:
    return (one > other) + (one >= other)


cdef bint describe_axis(Spelling *spelling, cnp.ndarray array, int axis) noexcept:
    """All about an axis that decides whether shapes agree, which dims merge, and which way lanes run."""
    cdef cnp.ndarray primary = <cnp.ndarray>spelling.values[0]
    cdef Py_ssize_t size = array.shape[axis], stride = array.strides[axis]
    cdef int64_t facts = 3 * compared(stride, 0) + compared(abs(stride), cnp.PyArray_ITEMSIZE(array))
    cdef int other
    if not size or array.ndim > most_axes:
        return False
    for other in range(array.ndim):
        facts = 3 * facts + compared(abs(stride), abs(array.strides[other]))
        facts = 2 * facts + (stride == array.shape[other] * array.strides[other])
    for other in range(primary.ndim if size > 1 else 0):
        if primary.shape[other] == size:
            size = -1 - other
            break
    return add_word(spelling, size) and add_word(spelling, facts)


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
            if not spelling.by_class:
                add_word(spelling, cnp.PyArray_DIM(value, axis))
                add_word(spelling, cnp.PyArray_STRIDE(value, axis))
            elif not describe_axis(spelling, <cnp.ndarray>value, axis):
                return False
        value = <object>cnp.PyArray_DESCR(value)
    elif kind is int or kind is bool or (kind is not float and may_be_axis(value)):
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
    elif isinstance(value, cnp.generic) and not is_nested:
        # NumPy's C API gives the value of its own scalars only, not of a bfloat16.
        if not cnp.PyTypeNum_ISNUMBER(cnp.PyArray_DescrFromScalar(value).type_num):
            return False
        value = kind
    else:
        return False
    if by_identity is not None:
        by_identity.append(value)
    return add_word(spelling, <uintptr_t><PyObject *>value)


cdef bytes spell(Spelling *spelling, tuple args, dict kwargs, list by_identity, bint by_class):
    """The key of a call; None if it can have no shortcut."""
    cdef int position
    spelling.value_count, spelling.key_words, spelling.by_class = 0, 0, by_class
    if len(args) + len(kwargs) > MOST_VALUES or (by_class and not (args and type(args[0]) is cnp.ndarray)):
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


def class_key(tuple args, dict kwargs, list by_identity=None):
    """What calls share that differ only in their sizes and in the values of their arrays and floats; or None."""
    cdef Spelling spelling
    return spell(&spelling, args, kwargs, by_identity, True)
