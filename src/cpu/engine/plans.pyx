"""A plan: everything about a call but the addresses of its arrays."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from .isas cimport chosen_isa
from .movers cimport (
    RW_BF16, RW_BOOL, RW_F8, RW_F16, RW_I8, RW_I16, RW_LARGEST_GROUP, RW_LINE, RW_MOST_FETCHES, RW_U8, RW_U16,
    RW_WORDS, rw_view
)
from .platform cimport rw_add_seconds, rw_load_seconds, rw_seconds
from .pool cimport Blank, give_memory, take_scratch
from .tables cimport (
    CALL, CHAIN, GATHER, LOAD, PHASE, REPEAT, Constant, Dim, Field, Header, Instruction, Job, Phase, Pick, Place, Port,
    PortState, Span, Window
)
from .teams cimport forcing_teams, offered_threads, raise_if_interrupted, run_job

from .isas import leaf_columns

cnp.import_array()

# What the tables are written in.
LARGEST_GROUP, LINE, MOST_FETCHES = RW_LARGEST_GROUP, RW_LINE, RW_MOST_FETCHES
KINDS = {"call": CALL, "gather": GATHER, "chain": CHAIN, "repeat": REPEAT, "load": LOAD, "phase": PHASE}
STORAGES = {
    "words": RW_WORDS, "bool": RW_BOOL, "f16": RW_F16, "bf16": RW_BF16, "f8": RW_F8,
    "i8": RW_I8, "u8": RW_U8, "i16": RW_I16, "u16": RW_U16,
}

ctypedef fused Entry:
    int32_t
    int64_t
    Dim
    Span
    Constant
    Window
    Pick
    Place
    Port
    Instruction
    Field
    Phase


cdef int copy_table(Entry **table, list entries, list memory) except -1:
    """A struct comes as a dict or a named tuple, and is filled by name."""
    cdef bytearray room = bytearray(len(entries) * sizeof(Entry))
    cdef Py_ssize_t number
    memory.append(room)
    table[0] = <Entry *><char *>room
    for number, entry in enumerate(entries):
        table[0][number] = entry._asdict() if isinstance(entry, tuple) else entry
    return 0


cdef class Meter:
    """How much longer some code may run unfused before fusing it is considered again."""


cdef class Plan:
    def __init__(self, source, request, double seconds, int offered, Meter meter, steps):
        cdef Tables *tables = &self.tables
        self.blanks = [Blank(*result) for result in request.results]
        self.captured, self.checks = list(request.program.captured), request.program.checks
        self.argument_count = len(request.inputs) - len(self.captured)
        self.array_count = len(request.inputs) + len(self.blanks)
        self.expected_seconds, self.offered, self.meter, self.steps = seconds, offered, meter, steps
        self.forces_team = forcing_teams

        tables.header, tables.isa = source.header, chosen_isa
        tables.leaf_columns = leaf_columns(tables.header.across, chosen_isa.lanes)
        tables.place_count, tables.port_count = len(source.places), len(source.ports)
        tables.phase_count = len(source.phases)
        used = LINE + tables.place_count * sizeof(rw_view) + tables.port_count * sizeof(PortState)
        tables.bookkeeping_bytes = (used + LINE - 1) & -LINE
        self.memory = []
        copy_table(&tables.numbers, source.numbers, self.memory)
        copy_table(&tables.cuts, source.cuts, self.memory)
        copy_table(&tables.dims, source.dims, self.memory)
        copy_table(&tables.spans, source.spans, self.memory)
        copy_table(&tables.constants, source.constants, self.memory)
        copy_table(&tables.windows, source.windows, self.memory)
        copy_table(&tables.picks, source.picks, self.memory)
        copy_table(&tables.places, source.places, self.memory)
        copy_table(&tables.ports, source.ports, self.memory)
        copy_table(&tables.instructions, source.instructions, self.memory)
        copy_table(&tables.fields, source.fields, self.memory)
        copy_table(&tables.phases, source.phases, self.memory)
        copy_table(&tables.inner_phases, source.inner_phases, self.memory)

    def run(self, inputs, outs):
        """The results. The arrays must have the shapes, strides and dtypes that the plan was made for."""
        cdef bytearray addresses = bytearray(self.array_count * sizeof(char *))
        cdef char **arrays = <char **><char *>addresses
        cdef list results = list(outs)
        cdef Py_ssize_t number
        for number in range(self.argument_count):
            arrays[number] = (<cnp.ndarray?>inputs[number]).data
        self.fill(arrays, results)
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
        cdef Job job = Job(
            &self.tables, arrays, NULL, worker_bytes, header.threads, 0, False, False, -1, 0, 0, NULL, NULL
        )
        job.scratch = <char *>take_scratch(worker_bytes * job.threads)
        if not job.scratch:
            raise MemoryError(f"rowwise could not allocate {worker_bytes * job.threads} bytes of scratch")
        cdef double started = rw_seconds() if self.meter is not None else 0
        run_job(&job, self.expected_seconds)
        give_memory(NULL, job.scratch, 0)
        if self.meter is not None:
            rw_add_seconds(&self.meter.seconds_left, started - rw_seconds())
        raise_if_interrupted(&job)
        if job.failed_check >= 0:
            check = self.checks[job.failed_check]
            raise check.error(check.message)
        return 0

    cdef bint is_current(self) noexcept:
        if self.meter is not None and rw_load_seconds(&self.meter.seconds_left) < 0:
            return False
        return self.forces_team == forcing_teams and (not self.offered or self.offered == offered_threads())
