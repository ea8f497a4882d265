"""PyTorch's tensors as arrays. In Python, asking a tensor all this takes longer than a small call's work."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uintptr_t

from .pool cimport PyArray_NewFromDescr, PyArray_Type

cnp.import_array()


cpdef array_at(uintptr_t address, tensor, cnp.dtype dtype):
    """The tensor's memory. The caller has seen to it that the address is good, or the tensor empty."""
    cdef cnp.npy_intp shape[64]
    cdef cnp.npy_intp strides[64]
    cdef tuple sizes = <tuple>tensor.shape, steps = tensor.stride()
    cdef int axis, ndim = len(steps)
    if ndim > 64:
        raise ValueError(f"a tensor may have 64 dimensions, not {ndim}")
    for axis in range(ndim):
        shape[axis], strides[axis] = sizes[axis], <cnp.npy_intp>steps[axis] * dtype.itemsize
    Py_INCREF(dtype)  # NumPy takes this reference.
    cdef void *memory = <void *>(address or <uintptr_t>dtype.itemsize)  # Given none, NumPy would allocate.
    array = PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, shape, strides, memory, cnp.NPY_ARRAY_WRITEABLE, NULL)
    cnp.set_array_base(array, tensor)
    return array


def plain_views(values, tuple kinds, dict dtypes, bint records):
    """The values, with an array for each tensor of these kinds that needs nothing of PyTorch."""
    cdef list views = list(values)
    cdef uintptr_t address
    cdef Py_ssize_t position
    cdef cnp.dtype dtype
    for position, value in enumerate(views):
        if type(value) in kinds and value.is_cpu and not (records and value.requires_grad) and not value.is_neg():
            try:
                address, dtype = value.data_ptr(), dtypes[value.dtype]
                if address > <uintptr_t>value.storage_offset() * dtype.itemsize:
                    views[position] = array_at(address, value, dtype)
            except (RuntimeError, KeyError):
                pass  # It is sparse, nested or wrapped, or of another dtype.
    return tuple(views)
