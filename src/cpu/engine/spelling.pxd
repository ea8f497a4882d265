cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t


cdef extern from "numpy/arrayobject.h":
    void PyArray_ScalarAsCtype(object, void *)


cdef enum:
    MOST_KEY_WORDS = 192
    MOST_VALUES = 24


cdef struct Spelling:
    # The values of a call, keywords after the others, and all about them that its plan depends on.
    PyObject *values[MOST_VALUES]
    int value_count
    int64_t key[MOST_KEY_WORDS]
    int key_words
    bint by_class  # The key leaves out sizes and strides, and has only how they compare.


cdef bytes spell(Spelling *spelling, tuple args, dict kwargs, list by_identity, bint by_class)
