"""The libraries in the race. A module is imported only in the process that times it.

A contender is a function from a case to a call with no arguments, or to None if the library has no form of that case.
Whatever can be done ahead (converting inputs, building a session) is done before the call is returned.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..cases import Case

Call = Callable[[], Any]

ROWWISE, ROWWISE_OUT, UNFUSED = "rowwise", "rowwise-out", "rowwise-unfused"
LIMIT, ARITHMETIC = "limit", "arithmetic"
OURS = {
    ROWWISE: "with_rowwise.allocating",
    ROWWISE_OUT: "with_rowwise.into_out",
    UNFUSED: "with_rowwise.uncompiled",
}
PEERS = {
    "numpy": "with_numpy.prepare",
    "torch": "with_torch.eager",
    "torch.compile": "with_torch.compiled",
    "jax.jit": "with_jax.prepare",
    "onnxruntime": "with_onnxruntime.prepare",
    "bottleneck": "with_nan_libraries.bottleneck",
    "numbagg": "with_nan_libraries.numbagg",
    "numba": "with_numba.prepare",
}
BOUNDS = {LIMIT: "limit.prepare", ARITHMETIC: "arithmetic.prepare"}  # They have a time, and no result to check.
LIBRARIES = {**OURS, **BOUNDS, **PEERS}
# Unpinned, two OpenMP threads can land on one core and spin there: 0.1 ms of work then takes 8 ms.
PINNED = {"OMP_PROC_BIND": "spread"}
ENVIRONMENTS = {
    **dict.fromkeys((LIMIT, "torch", "numbagg", "numba"), PINNED),
    UNFUSED: {"ROWWISE_JIT": "off"},
    # Its pool of compiling processes would start up beside the timed calls.
    "torch.compile": {**PINNED, "TORCHINDUCTOR_COMPILE_THREADS": "1"},
}
# glibc's malloc then keeps freed pages, as rowwise's pool does, so that a large result costs no page faults.
KEEPING_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def environments_of(library: str) -> list[dict[str, str]]:
    own = ENVIRONMENTS.get(library, {})
    return [own, own | KEEPING_PAGES] if library not in OURS | BOUNDS else [own]


def prepare(library: str, case: Case) -> Call | None:
    module, function = LIBRARIES[library].split(".")
    return getattr(import_module(f".{module}", __name__), function)(case)
