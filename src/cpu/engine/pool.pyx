"""Large buffers, for results and scratch, are kept for the next call: the system takes longer to hand over and zero
fresh pages than a kernel takes to fill them. Only the holder of the GIL comes here."""

from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset, strcpy
from posix.mman cimport (
    MADV_HUGEPAGE, MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, madvise, mmap, munmap
)

from .movers cimport RW_LINE

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void *ctx
        void *(*malloc)(void *, size_t) noexcept
        void *(*calloc)(void *, size_t, size_t) noexcept
        void *(*realloc)(void *, void *, size_t) noexcept
        void (*free)(void *, void *, size_t) noexcept

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

    object PyDataMem_SetHandler(object)
    PyObject PyArray_Type
    object PyArray_NewFromDescr(void *, cnp.dtype, int, const cnp.npy_intp *, const cnp.npy_intp *, void *, int, void *)


cdef enum:
    SMALLEST_POOLED = 1 << 18
    HUGE_PAGE = 1 << 21
    MOST_POOLED_BYTES = 1 << 28
    MOST_POOLED_BUFFERS = 8


cdef struct Allocation:
    # It stands just before the buffer.
    void *start
    size_t capacity
    size_t mapped  # 0 for what came from malloc.


cdef char *pooled[MOST_POOLED_BUFFERS]  # From the longest unused.
cdef int pooled_count = 0
cdef size_t pooled_bytes = 0


cdef inline Allocation *allocation_of(void *buffer) noexcept:
    return <Allocation *>buffer - 1


cdef char *unpool(int position) noexcept:
    global pooled_count, pooled_bytes
    cdef char *buffer = pooled[position]
    cdef int later
    pooled_count -= 1
    pooled_bytes -= allocation_of(buffer).capacity
    for later in range(position, pooled_count):
        pooled[later] = pooled[later + 1]
    return buffer


cdef void release(void *buffer) noexcept:
    cdef Allocation *allocation = allocation_of(buffer)
    if allocation.mapped:
        munmap(allocation.start, allocation.mapped)
    else:
        free(allocation.start)


cdef char *allocate(size_t size) noexcept:
    cdef size_t alignment = HUGE_PAGE if size >= HUGE_PAGE else RW_LINE
    cdef size_t capacity = (size + alignment - 1) & ~(alignment - 1), total = capacity + alignment + sizeof(Allocation)
    cdef bint is_mapped = size >= SMALLEST_POOLED
    cdef void *start
    if is_mapped:
        start = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    else:
        start = malloc(total)
    if start == MAP_FAILED or not start:
        return NULL
    cdef char *buffer = <char *>((<uintptr_t>start + sizeof(Allocation) + alignment - 1) & ~(alignment - 1))
    if alignment == HUGE_PAGE:
        # Not the last, partial one: a result just over 2 MB would occupy 4.
        madvise(buffer, size & ~(alignment - 1), MADV_HUGEPAGE)
    allocation_of(buffer)[0] = Allocation(start, capacity, total if is_mapped else 0)
    return buffer


cdef void *take_buffer(void *context, size_t size) noexcept:
    cdef int position
    if size >= SMALLEST_POOLED:
        for position in range(pooled_count - 1, -1, -1):
            if size <= allocation_of(pooled[position]).capacity <= size + max(size // 8, min(size, HUGE_PAGE)):
                return unpool(position)
    cdef char *buffer = allocate(size)
    if not buffer and pooled_count:
        while pooled_count:
            release(unpool(0))
        buffer = allocate(size)
    return buffer


cdef void *take_scratch(size_t size) noexcept:
    # On small pages, strips of this size miss the TLB and fall unevenly on the second-level cache.
    return take_buffer(NULL, max(size, <size_t>HUGE_PAGE) if size >= HUGE_PAGE // 4 else size)


cdef void give_buffer(void *context, void *buffer, size_t size) noexcept:
    global pooled_count, pooled_bytes
    if not buffer:
        return
    cdef size_t capacity = allocation_of(buffer).capacity
    if not allocation_of(buffer).mapped or capacity > MOST_POOLED_BYTES:
        release(buffer)
        return
    while pooled_count == MOST_POOLED_BUFFERS or pooled_bytes + capacity > MOST_POOLED_BYTES:
        release(unpool(0))
    pooled[pooled_count] = <char *>buffer
    pooled_count += 1
    pooled_bytes += capacity


cdef void *take_zeroed(void *context, size_t count, size_t size) noexcept:
    cdef void *buffer = take_buffer(context, count * size)
    return memset(buffer, 0, count * size) if buffer else NULL


cdef void *resize_buffer(void *context, void *old, size_t size) noexcept:
    cdef void *buffer = take_buffer(context, size)
    if buffer and old:
        memcpy(buffer, old, min(size, allocation_of(old).capacity))
        give_buffer(context, old, 0)
    return buffer


cdef PyDataMem_Handler pool_handler
strcpy(pool_handler.name, b"rowwise")
pool_handler.version = 1
pool_handler.allocator = PyDataMemAllocator(NULL, take_buffer, take_zeroed, resize_buffer, give_buffer)
cdef object pool_capsule = PyCapsule_New(&pool_handler, b"mem_handler", NULL)


cdef class Blank:
    """The shape, strides and dtype of a result."""

    def __init__(self, tuple shape, tuple strides, cnp.dtype dtype):
        self.ndim, self.dtype = len(shape), dtype
        size = dtype.itemsize
        for axis in range(self.ndim):
            self.shape[axis], self.strides[axis] = shape[axis], strides[axis]
            size *= shape[axis]
        self.is_large = size >= SMALLEST_POOLED

    cdef object new_array(self):
        """An ordinary array that owns its memory: NumPy hands it back through the handler that it came from."""
        usual = PyDataMem_SetHandler(pool_capsule) if self.is_large else None
        try:
            Py_INCREF(self.dtype)  # NumPy takes this reference.
            return PyArray_NewFromDescr(&PyArray_Type, self.dtype, self.ndim, self.shape, self.strides, NULL, 0, NULL)
        finally:
            if usual is not None:
                PyDataMem_SetHandler(usual)
