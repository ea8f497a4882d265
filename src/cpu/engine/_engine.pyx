# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: auto_pickle=False
"""The CPU engine: it runs a plan's steps over tiles, on threads, and joins their partial states."""

cimport numpy as cnp
cimport openmp
from cpython.ref cimport PyObject, Py_INCREF
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint32_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcmp, memcpy, memset

cnp.import_array()

include "externs.pxi"
include "tables.pxi"
include "isas.pxi"
include "tileio.pxi"
include "trees.pxi"
include "groups.pxi"
include "blocks.pxi"
include "teams.pxi"
include "pool.pxi"
include "plans.pxi"
include "shortcuts.pxi"
