"""The fast path: a call that is spelled like a recent one reruns its plan, on arrays of the same shapes or class."""

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcmp

from .plans cimport Plan
from .platform cimport rw_try_lock, rw_unlock
from .resizing cimport Resizer
from .spelling cimport PyArray_ScalarAsCtype, Spelling, spell

cnp.import_array()


cdef enum:
    MOST_ARRAYS = 48
    MOST_SHORTCUTS = 256
    MOST_CLASSES = 128  # Of one key.
    SHAPES_BEFORE_CLASSES = 4  # Few shapes are better served by a plan each.

# A class's plan is a little slower than a shape's own. After so much work one call is dispatched, which costs 2% of
# that, and so a shape that keeps coming gets its own.
cdef double CLASS_SECONDS = 0.02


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


cdef class ClassShortcut(Shortcut):
    cdef Resizer resizer
    cdef int64_t lock  # A call rewrites the plan, so it serves one at a time. Another is dispatched.
    cdef double seconds

    cdef object run(self, Spelling *spelling):
        cdef cnp.npy_intp *strides[MOST_ARRAYS]
        cdef Py_ssize_t number
        for number, source in enumerate(self.sources):
            if type(source) is int and type(<object>spelling.values[<int>source]) is cnp.ndarray:
                strides[number] = (<cnp.ndarray>spelling.values[<int>source]).strides
        if not rw_try_lock(&self.lock):
            return None
        try:
            if self.seconds > CLASS_SECONDS:
                self.seconds = 0
                return None
            self.resizer.aim(<cnp.ndarray>spelling.values[0], strides)
            self.seconds += self.plan.expected_seconds
            return Shortcut.run(self, spelling)
        finally:
            rw_unlock(&self.lock)


cdef class Classes:
    """What is known of the calls that differ only in their sizes."""

    cdef list shortcuts, by_identity
    cdef int shapes_seen

    cdef ClassShortcut serving(self, Spelling *spelling):
        cdef ClassShortcut shortcut
        with cython.critical_section(self):  # Another thread may be replacing the list, which itself never changes.
            shortcuts = self.shortcuts
        for shortcut in shortcuts:
            if shortcut.resizer.serves(<cnp.ndarray>spelling.values[0]) and shortcut.plan.is_current():
                return shortcut
        return None


cdef void keep(dict recent, bytes key, value):
    recent[key] = value
    if len(recent) > MOST_SHORTCUTS:
        for oldest in list(recent)[:-MOST_SHORTCUTS]:  # A copy, since other threads may be adding and removing too.
            recent.pop(oldest, None)


cdef class Shortcuts:
    cdef dict by_key, by_class
    cdef bint has_classes

    def __cinit__(self):
        self.by_key, self.by_class = {}, {}

    def run(self, tuple args, dict kwargs, bint may_write=True):
        """What the call returns; None if it must be dispatched. Only if it `may_write` can it have an `out=`."""
        cdef Spelling spelling
        cdef Classes classes
        key = spell(&spelling, args, kwargs, None, False)
        cdef Shortcut shortcut = self.by_key.get(key)
        if shortcut is None and key is not None and self.has_classes:
            classes = self.by_class.get(spell(&spelling, args, kwargs, None, True))
            shortcut = None if classes is None else classes.serving(&spelling)
        if shortcut is None or not shortcut.plan.is_current() or (shortcut.out_position >= 0 and not may_write):
            return None
        return shortcut.run(&spelling)

    def remember(self, tuple args, dict kwargs, Plan plan, list sources, list static_floats, int out_position, pack):
        cdef Spelling spelling
        cdef Shortcut shortcut = Shortcut()
        shortcut.plan, shortcut.sources, shortcut.static_floats = plan, sources, static_floats
        shortcut.out_position, shortcut.pack, shortcut.by_identity = out_position, pack, []
        key = spell(&spelling, args, kwargs, shortcut.by_identity, False)
        if key is not None and plan.array_count <= MOST_ARRAYS:
            keep(self.by_key, key, shortcut)

    def wants_class(self, tuple args, dict kwargs):
        """Asked of a call that has just been remembered: whether its sizes vary, and no plan serves its class."""
        cdef Spelling spelling
        cdef Classes classes = Classes()
        classes.shortcuts, classes.by_identity = [], []
        key = spell(&spelling, args, kwargs, classes.by_identity, True)
        if key is None:
            return False
        classes = self.by_class.get(key, classes)
        keep(self.by_class, key, classes)
        classes.shapes_seen = min(classes.shapes_seen + 1, SHAPES_BEFORE_CLASSES)
        return classes.shapes_seen == SHAPES_BEFORE_CLASSES and classes.serving(&spelling) is None

    def remember_class(self, tuple args, dict kwargs, Resizer resizer):
        cdef Spelling spelling
        cdef Shortcut own = self.by_key.get(spell(&spelling, args, kwargs, None, False))
        cdef Classes classes = self.by_class.get(spell(&spelling, args, kwargs, None, True))
        cdef ClassShortcut shortcut = ClassShortcut()
        if classes is not None and resizer is None:
            classes.shapes_seen = -MOST_SHORTCUTS  # Finding that out again with every shape would cost too much.
        elif classes is not None and own is not None and type(own.sources[0]) is int and own.sources[0] == 0:
            shortcut.plan, shortcut.resizer, shortcut.out_position = resizer.plan, resizer, -1
            shortcut.sources, shortcut.static_floats, shortcut.pack = own.sources, own.static_floats, own.pack
            with cython.critical_section(classes):
                classes.shortcuts = [shortcut, *classes.shortcuts[:MOST_CLASSES - 1]]
            self.has_classes = True
