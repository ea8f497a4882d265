from .movers cimport rw_isa


cdef const rw_isa *chosen_isa
