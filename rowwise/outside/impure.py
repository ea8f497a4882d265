"""The things that give another answer each time: random generators, clocks and iterators.

None of their modules is imported here. A body cannot hold a thing from a module that has not been.
"""

import ctypes
import io
import sys
import time
from collections.abc import Iterator
from enum import Enum, auto
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from .paths import Path


class Cause(Enum):
    DRAW = auto()
    CLOCK = auto()
    CHANGE = auto()


_GENERATORS = {
    "numpy.random": ("BitGenerator", "Generator", "RandomState"),
    "random": ("Random",),
    "torch": ("Generator",),
}
# By name, since a class is asked before it has made anything. Without a seed, each takes one from the system.
_SEEDERS = frozenset(
    "default_rng seed MT19937 PCG64 PCG64DXSM Philox Random RandomState SeedSequence SFC64 Halton LatinHypercube "  # noqa: SIM905
    "Sobol".split()
)
_ENTROPY = frozenset({"SystemRandom", "getrandom", "urandom", "uuid1", "uuid4"})
_DRAWING_NAMES = ("bernoulli", "dropout", "multinomial", "rand", "rvs")
_CALENDARS = frozenset({"ctime", "gmtime", "localtime", "now", "strftime", "time", "time_ns", "today", "utcnow"})
_STOPWATCHES = ("clock_gettime", "monotonic", "perf_counter", "process_time", "thread_time")


def cause_of(value: Any, path: Path | None) -> Cause | None:
    """Why a body that uses `value` may be impure, although no generator that can be watched moves."""
    package, name = _origin(value)
    if package == "secrets" or name in _ENTROPY or type(value).__name__ == "SystemRandom":
        return Cause.DRAW
    if name in _SEEDERS and not (path and path.literals and path.literals[0] is not None):
        return Cause.DRAW
    if tells_the_date(value) or (package == "time" and name.startswith(_STOPWATCHES)):
        return Cause.CLOCK
    is_iterator = issubclass(type(value), Iterator) and not issubclass(type(value), io.IOBase)
    return Cause.CHANGE if is_iterator else None


def tells_the_date(value: Any) -> bool:
    package, name = _origin(value)
    return package in ("time", "datetime", "pandas") and name in _CALENDARS and not isinstance(value, type)


def parses_the_date(value: Any, path: Path) -> bool:
    """As `np.datetime64("now")` does."""
    is_now = path.literals and path.literals[0] in ("now", "today")
    return bool(is_now) and _origin(value)[1] in ("datetime64", "Timestamp", "to_datetime")


def second() -> int:
    return int(time.time())


def _origin(value: Any) -> tuple[str, str]:
    """The package and the name of a function or class."""
    kind = type(value)
    if not (issubclass(kind, type | FunctionType | BuiltinFunctionType | MethodType) or "cython" in kind.__name__):
        return "", ""
    module = getattr(value, "__module__", None) or getattr(getattr(value, "__self__", None), "__module__", "")
    return str(module).partition(".")[0], getattr(value, "__name__", "")


def names_a_draw(path: Path | None) -> bool:
    """Whether a path ends in the name of a library's function that draws from one of the process's generators."""
    name = path and (path.steps[-1] if path.steps else path.name)
    return isinstance(name, str) and name.startswith(_DRAWING_NAMES)


def is_generator(value: Any) -> bool:
    kinds = (getattr(sys.modules.get(module), name, ()) for module, names in _GENERATORS.items() for name in names)
    return issubclass(type(value), tuple(kinds)) and type(value).__name__ != "SystemRandom"


def generator_states(generators: list[Any]) -> list[Any]:
    """Of the process's own generators, and of these."""
    own = [sys.modules.get("random"), sys.modules.get("numpy.random")]
    own.append(getattr(sys.modules.get("torch"), "default_generator", None))
    return [_state(each) for each in (*own, *generators)]


def _state(generator: Any) -> Any:
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "initial_seed"):
        state = generator.get_state()  # A tensor, whose own methods a graph that is being made would record.
        return ctypes.string_at(state.data_ptr(), state.nbytes)
    if hasattr(generator, "get_state"):
        return _plain(generator.get_state(legacy=False))
    bits = getattr(generator, "bit_generator", generator)
    return _plain(getattr(bits, "state", None)), getattr(getattr(bits, "seed_seq", None), "n_children_spawned", 0)


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return [*map(_plain, state.values())]
    return state.tobytes() if isinstance(state, np.ndarray) else state
