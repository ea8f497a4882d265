"""Large allocations, for results and scratch, are kept for the next call: the system takes longer to hand over and zero
fresh pages than a kernel takes to fill them."""

from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset, strcpy

from .movers cimport RW_LINE
from .platform cimport rw_lock_without_gil, rw_map, rw_prefer_huge_pages, rw_unlock, rw_unmap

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


cdef enum:
    SMALLEST_POOLED = 1 << 18
    HUGE_PAGE = 1 << 21
    MOST_POOLED_BYTES = 1 << 28
    MOST_POOLED = 8


cdef struct Allocation:
    # It stands just before the memory.
    void *start
    size_t capacity
    size_t mapped  # 0 for what came from malloc.


cdef int64_t pool_lock = 0  # Guards the three that follow.
cdef char *pooled[MOST_POOLED]  # From the longest unused.
cdef int pooled_count = 0
cdef size_t pooled_bytes = 0


cdef inline Allocation *allocation_of(void *memory) noexcept:
    return <Allocation *>memory - 1


cdef char *unpool(int position) noexcept:
    global pooled_count, pooled_bytes
    cdef char *memory = pooled[position]
    cdef int later
    pooled_count -= 1
    pooled_bytes -= allocation_of(memory).capacity
    for later in range(position, pooled_count):
        pooled[later] = pooled[later + 1]
    return memory


cdef void release(void *memory) noexcept:
    cdef Allocation *allocation = allocation_of(memory)
    if allocation.mapped:
        rw_unmap(allocation.start, allocation.mapped)
    else:
        free(allocation.start)


cdef char *allocate(size_t size) noexcept:
    cdef size_t alignment = HUGE_PAGE if size >= HUGE_PAGE else RW_LINE
    cdef size_t capacity = (size + alignment - 1) & ~(alignment - 1), total = capacity + alignment + sizeof(Allocation)
    cdef bint is_mapped = size >= SMALLEST_POOLED
    cdef void *start = rw_map(total) if is_mapped else malloc(total)
    if not start:
        return NULL
    cdef char *memory = <char *>((<uintptr_t>start + sizeof(Allocation) + alignment - 1) & ~(alignment - 1))
    if alignment == HUGE_PAGE:
        # Not the last, partial one: a result just over 2 MB would occupy 4.
        rw_prefer_huge_pages(memory, size & ~(alignment - 1))
    allocation_of(memory)[0] = Allocation(start, capacity, total if is_mapped else 0)
    return memory


cdef char *reuse(size_t size) noexcept:
    cdef int position
    cdef char *memory = NULL
    rw_lock_without_gil(&pool_lock)
    for position in range(pooled_count - 1, -1, -1):
        if size <= allocation_of(pooled[position]).capacity <= size + max(size // 8, min(size, HUGE_PAGE)):
            memory = unpool(position)
            break
    rw_unlock(&pool_lock)
    return memory


cdef void *take_memory(void *context, size_t size) noexcept:
    cdef char *memory = reuse(size) if size >= SMALLEST_POOLED else NULL
    if not memory:
        memory = allocate(size)
    if not memory:
        rw_lock_without_gil(&pool_lock)
        while pooled_count:
            release(unpool(0))
        rw_unlock(&pool_lock)
        memory = allocate(size)
    return memory


cdef void *take_scratch(size_t size) noexcept:
    # On small pages, strips of this size miss the TLB and fall unevenly on the second-level cache.
    return take_memory(NULL, max(size, <size_t>HUGE_PAGE) if size >= HUGE_PAGE // 4 else size)


cdef void give_memory(void *context, void *memory, size_t size) noexcept:
    global pooled_count, pooled_bytes
    if not memory:
        return
    cdef size_t capacity = allocation_of(memory).capacity
    if not allocation_of(memory).mapped or capacity > MOST_POOLED_BYTES:
        release(memory)
        return
    rw_lock_without_gil(&pool_lock)
    while pooled_count == MOST_POOLED or pooled_bytes + capacity > MOST_POOLED_BYTES:
        release(unpool(0))
    pooled[pooled_count] = <char *>memory
    pooled_count += 1
    pooled_bytes += capacity
    rw_unlock(&pool_lock)


cdef void *take_zeroed(void *context, size_t count, size_t size) noexcept:
    cdef void *memory = take_memory(context, count * size)
    return memset(memory, 0, count * size) if memory else NULL


cdef void *resize_memory(void *context, void *old, size_t size) noexcept:
    cdef void *memory = take_memory(context, size)
    if memory and old:
        memcpy(memory, old, min(size, allocation_of(old).capacity))
        give_memory(context, old, 0)
    return memory


cdef PyDataMem_Handler pool_handler
strcpy(pool_handler.name, b"rowwise")
pool_handler.version = 1
pool_handler.allocator = PyDataMemAllocator(NULL, take_memory, take_zeroed, resize_memory, give_memory)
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
