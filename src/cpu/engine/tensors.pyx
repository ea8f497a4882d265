"""PyTorch's tensors as arrays. In Python, asking a tensor all this takes longer than a small call's work."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t

from .pool cimport PyArray_NewFromDescr, PyArray_Type

cnp.import_array()


cdef enum:
    MOST_DIMENSIONS = 64
    DLPACK_VERSION = 1
    DLPACK_CPU = 1


# DLPack's `DLTensor` and `DLPackExchangeAPI`, whose layouts are fixed for a major version.
cdef struct Description:
    char *data
    int32_t device_type, device_id, ndim
    uint8_t dtype_code, dtype_bits
    uint16_t dtype_lanes
    int64_t *shape
    int64_t *steps
    uint64_t byte_offset


cdef struct Exchange:
    uint32_t major_version, minor_version
    void *previous
    void *functions_that_own_memory[3]
    int (*describe)(object, Description *) except -1


cdef Exchange *exchange_of(kind) except? NULL:
    """It tells all of a tensor's layout in less time than Python takes to ask for its strides."""
    if (capsule := getattr(kind, "__dlpack_c_exchange_api__", None)) is None:
        return NULL
    cdef Exchange *found = <Exchange *>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    return found if found.major_version == DLPACK_VERSION and found.describe else NULL


cdef object view_of(tensor, uintptr_t address, cnp.dtype dtype, int ndim, int64_t *sizes, int64_t *steps):
    cdef cnp.npy_intp shape[MOST_DIMENSIONS]
    cdef cnp.npy_intp strides[MOST_DIMENSIONS]
    cdef int axis
    for axis in range(ndim):
        shape[axis], strides[axis] = sizes[axis], steps[axis] * dtype.itemsize
    Py_INCREF(dtype)  # NumPy takes this reference.
    cdef void *memory = <void *>(address or <uintptr_t>dtype.itemsize)  # Given none, NumPy would allocate.
    array = PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, shape, strides, memory, cnp.NPY_ARRAY_WRITEABLE, NULL)
    cnp.set_array_base(array, tensor)
    return array


def array_at(uintptr_t address, tensor, cnp.dtype dtype):
    """The tensor's memory. The caller has seen to it that the address is good, or the tensor empty."""
    cdef int64_t sizes[MOST_DIMENSIONS]
    cdef int64_t steps[MOST_DIMENSIONS]
    cdef tuple shape = <tuple>tensor.shape, stride = tensor.stride()
    cdef int axis, ndim = len(stride)
    if ndim > MOST_DIMENSIONS:
        raise ValueError(f"a tensor may have {MOST_DIMENSIONS} dimensions, not {ndim}")
    for axis in range(ndim):
        sizes[axis], steps[axis] = shape[axis], stride[axis]
    return view_of(tensor, address, dtype, ndim, sizes, steps)


@cython.final
cdef class Repeats:
    """Runs a kernel's shortcuts on tensors. `rowwise/interop/torch/repeats.py` makes it, and has its Python."""

    cdef tuple kinds
    cdef dict dtypes
    cdef Exchange *exchange
    cdef object is_any_watching, in_our_words, wrapped
    cdef object from_numpy, is_grad_enabled, is_autocast_enabled, is_neg, storage_offset

    def __init__(self, torch, tuple kinds, dict dtypes, is_any_watching, in_our_words, wrapped):
        self.kinds, self.dtypes, self.exchange = kinds, dtypes, exchange_of(torch.Tensor)
        self.is_any_watching, self.in_our_words, self.wrapped = is_any_watching, in_our_words, wrapped
        self.is_grad_enabled, self.is_autocast_enabled = torch.is_grad_enabled, torch.is_autocast_enabled
        self.is_neg, self.storage_offset = torch.Tensor.is_neg, torch.Tensor.storage_offset
        self.from_numpy = torch.from_numpy

    def run(self, traces, body, tuple args, dict kwargs):
        """What the call returns; None if it must be dispatched."""
        if not self.exchange or not args or type(args[0]) not in self.kinds or self.is_any_watching():
            return None
        cdef bint records = self.is_grad_enabled()
        cdef tuple arrays = tuple([self.viewed(value, records) for value in args])
        if arrays[0] is args[0]:
            return None
        cdef cnp.dtype dtype = (<cnp.ndarray>arrays[0]).descr
        cdef bint is_narrow = dtype.itemsize < 4  # Autocast may widen it, and `from_numpy` may not know it.
        if is_narrow and self.is_autocast_enabled("cpu"):
            return None
        named = kwargs
        if kwargs:
            if (kwargs := self.in_our_words(traces, args, kwargs)) is None:
                return None
            named = {name: self.viewed(value, records) for name, value in kwargs.items()}
        results = traces.shortcuts.run(arrays, named, False)
        if type(results) is cnp.ndarray and (<cnp.ndarray>results).descr is dtype and not is_narrow:
            return self.from_numpy(results)
        return None if results is None else self.wrapped(results, traces, body, args, kwargs)

    cdef object viewed(self, value, bint records):
        """An array for a tensor that needs nothing of PyTorch. Any other stays, and no shortcut takes it."""
        cdef Description found
        cdef cnp.dtype dtype
        cdef uintptr_t address_of_nothing
        if type(value) not in self.kinds or (records and value.requires_grad) or self.is_neg(value):
            return value
        try:
            dtype = self.dtypes[value.dtype]
            address_of_nothing = <uintptr_t>self.storage_offset(value) * dtype.itemsize
            self.exchange.describe(value, &found)
        except (RuntimeError, BufferError, KeyError):
            return value  # It is sparse, nested or wrapped, or of another dtype.
        cdef uintptr_t address = <uintptr_t>found.data + found.byte_offset
        if found.device_type != DLPACK_CPU or address <= address_of_nothing or found.ndim > MOST_DIMENSIONS:
            return value
        return view_of(value, address, dtype, found.ndim, found.shape, found.steps)
