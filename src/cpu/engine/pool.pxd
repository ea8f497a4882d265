cimport numpy as cnp
from cpython.ref cimport PyObject


cdef extern from "numpy/arrayobject.h":
    PyObject PyArray_Type
    object PyArray_NewFromDescr(void *, cnp.dtype, int, const cnp.npy_intp *, const cnp.npy_intp *, void *, int, void *)


cdef void *take_scratch(size_t size) noexcept
cdef void give_memory(void *context, void *memory, size_t size) noexcept


cdef class Blank:
    cdef cnp.npy_intp shape[64]
    cdef cnp.npy_intp strides[64]
    cdef int ndim
    cdef cnp.dtype dtype
    cdef bint is_large

    cdef object new_array(self)
