"""XLA calls back with subnormal numbers flushed to zero. Steps ignore that, but planning would lose tiny constants."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

_libm = ctypes.PyDLL("libm.so.6")
_FE_DFL_ENV = ctypes.c_void_p(-1)
_Environment = ctypes.c_uint64 * 8  # Room for an `fenv_t`.


@contextmanager
def ieee_defaults() -> Iterator[None]:
    found = _Environment()
    _libm.fegetenv(found)
    _libm.fesetenv(_FE_DFL_ENV)
    try:
        yield
    finally:
        _libm.fesetenv(found)
