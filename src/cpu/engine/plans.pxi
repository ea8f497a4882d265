# A plan: everything about a call but the addresses of its arrays.

from cpython.mem cimport PyMem_Free, PyMem_Malloc


cdef class Meter:
    """How much longer some code may run unfused before fusing it is considered again."""

    cdef public double seconds_left


cdef void *table_of(Py_ssize_t count, size_t size) except NULL:
    cdef void *table = PyMem_Malloc(count * size + 1)
    if not table:
        raise MemoryError
    return table


cdef class Plan:
    cdef Tables tables
    cdef list blanks, captured
    cdef tuple checks
    cdef Py_ssize_t argument_count, array_count
    cdef double expected_seconds
    cdef int offered  # The threads that were on offer when it was made; 0 if it would take one of any number.
    cdef bint forces_team
    cdef Meter meter
    cdef object steps  # Keeps their library loaded.

    def __init__(self, source, request, double seconds, int offered, Meter meter, steps):
        cdef Tables *tables = &self.tables
        cdef Py_ssize_t number
        self.blanks = [Blank(*result) for result in request.results]
        self.captured, self.checks = list(request.program.captured), request.program.checks
        self.argument_count = len(request.inputs) - len(self.captured)
        self.array_count = len(request.inputs) + len(self.blanks)
        self.expected_seconds, self.offered, self.meter, self.steps = seconds, offered, meter, steps
        self.forces_team = forcing_teams

        tables.header, tables.isa = source.header, chosen_isa
        tables.leaf_columns = leaf_columns(tables.header.across)
        tables.place_count, tables.port_count = len(source.places), len(source.ports)
        tables.phase_count = len(source.phases)
        number = RW_LINE + tables.place_count * sizeof(rw_view) + tables.port_count * sizeof(PortState)
        tables.bookkeeping_bytes = (number + RW_LINE - 1) & -RW_LINE
        tables.numbers = <int64_t *>table_of(len(source.numbers), sizeof(int64_t))
        tables.args = <int32_t *>table_of(len(source.numbers), sizeof(int32_t))
        tables.places = <Place *>table_of(tables.place_count, sizeof(Place))
        tables.ports = <Port *>table_of(tables.port_count, sizeof(Port))
        tables.instructions = <Instruction *>table_of(len(source.instructions), sizeof(Instruction))
        tables.fields = <Field *>table_of(len(source.fields), sizeof(Field))
        tables.phases = <Phase *>table_of(tables.phase_count, sizeof(Phase))
        for number, record in enumerate(source.numbers):
            tables.numbers[number] = record
            tables.args[number] = <int32_t>tables.numbers[number]
        for number, record in enumerate(source.places):
            tables.places[number] = record
        for number, record in enumerate(source.ports):
            tables.ports[number] = record
        for number, record in enumerate(source.instructions):
            tables.instructions[number] = record
        for number, record in enumerate(source.fields):
            tables.fields[number] = record
        for number, record in enumerate(source.phases):
            tables.phases[number] = record

    def __dealloc__(self):
        PyMem_Free(self.tables.numbers)
        PyMem_Free(self.tables.args)
        PyMem_Free(self.tables.places)
        PyMem_Free(self.tables.ports)
        PyMem_Free(self.tables.instructions)
        PyMem_Free(self.tables.fields)
        PyMem_Free(self.tables.phases)

    def run(self, inputs, outs):
        """The results. The arrays must have the shapes, strides and dtypes that the plan was made for."""
        cdef char **arrays = <char **>table_of(self.array_count, sizeof(char *))
        cdef list results = list(outs)
        cdef Py_ssize_t number
        try:
            for number in range(self.argument_count):
                arrays[number] = (<cnp.ndarray?>inputs[number]).data
            self.fill(arrays, results)
        finally:
            PyMem_Free(arrays)
        return results

    cdef int fill(self, char **arrays, list results) except -1:
        """`arrays` starts with the arguments' addresses. A result that is None is allocated."""
        cdef Py_ssize_t number, first_result = self.array_count - len(results)
        for number in range(len(self.captured)):
            arrays[self.argument_count + number] = (<cnp.ndarray>self.captured[number]).data
        for number in range(len(results)):
            if results[number] is None:
                results[number] = (<Blank>self.blanks[number]).new_array()
            arrays[first_result + number] = (<cnp.ndarray>results[number]).data
        return self.execute(arrays) if self.tables.header.block_count else 0

    cdef int execute(self, char **arrays) except -1:
        cdef const Header *header = &self.tables.header
        cdef Py_ssize_t worker_bytes = self.tables.bookkeeping_bytes + header.scratch_bytes
        cdef Job job = Job(&self.tables, arrays, NULL, worker_bytes, header.threads, 0, False, False, -1, 0, 0, 0, 0)
        job.scratch = <char *>take_scratch(worker_bytes * job.threads)
        if not job.scratch:
            raise MemoryError(f"rowwise could not allocate {worker_bytes * job.threads} bytes of scratch")
        cdef double started = rw_seconds() if self.meter is not None else 0
        run_job(&job, self.expected_seconds)
        give_buffer(NULL, job.scratch, 0)
        if self.meter is not None:
            self.meter.seconds_left -= rw_seconds() - started
        if job.interrupted:
            return -1  # What the signal handler raised is pending.
        if job.failed_check >= 0:
            check = self.checks[job.failed_check]
            raise check.error(check.message)
        return 0

    cdef bint is_current(self) noexcept:
        if self.meter is not None and self.meter.seconds_left < 0:
            return False
        return self.forces_team == forcing_teams and (not self.offered or self.offered == offered_threads())
