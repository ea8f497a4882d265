"""The trace cache: a body's programs, one for each combination of dtypes, roles and static arguments."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import TraceError, bad_call, calling_frame
from ..ir.dtypes import storage_name
from ..ir.program import LONG_ROW, Input, Program
from ..lang.trace import trace
from ..recent import Recent, cached_property
from ..target.layout import Strided
from .arguments import Argument, Parameters, spelled
from .fingerprint import Environment, argument_key
from .shapes import Broadcasting, check_shape, named_axes, row_length

if TYPE_CHECKING:
    from ..cpu.engine import Shortcuts

MANY_RETRACES = 12
MOST_RANGES = 16  # The traces that are kept for one key, each for its own range of row lengths.


class Traces:
    """What is known of a body while the variables that it names keep their values."""

    def __init__(
        self, body: Callable[..., Any], num_phases: int | None = None, broadcasting: Broadcasting | None = None
    ) -> None:
        self.broadcasting = broadcasting  # Only a built-in has one.
        self.parameters = Parameters(body, declares_options=bool(broadcasting))
        self.gpu_replays: Any = None  # Like `shortcuts`, for arrays on a GPU. Their adapter makes it.
        self._num_phases = num_phases
        self._programs: Recent[Hashable, tuple[Program, ...]] = Recent(128)
        self._static_values: defaultdict[str, set[Hashable]] | None = defaultdict(set)

    @cached_property
    def shortcuts(self) -> "Shortcuts":
        """The engine's memory of recent calls, which reruns one of the same shapes without dispatching again."""
        from ..cpu import engine

        return engine.Shortcuts()

    def program(
        self, body: Callable[..., Any], arguments: Sequence[Argument], axis: Any, arrays: Sequence[Strided]
    ) -> tuple[Program, tuple[int, ...]]:
        """The program for a call whose run-time arguments are `arrays`, and the axes that it reduces."""
        shape = arrays[0].shape
        axes = tuple(sorted(named_axes(axis, len(shape))))
        others = [(argument.name, argument.role) for argument in arguments[1:] if argument.role]
        for (name, role), array in zip(others, arrays[1:], strict=True):
            check_shape(name, role, array.shape, shape, axes, strict=not self.broadcasting)
        program = self._find(body, arguments, arrays, row_length(shape, axes))
        if self._num_phases is not None:
            _check_num_phases(body, program, self._num_phases)
        return program, axes

    def _find(
        self, body: Callable[..., Any], arguments: Sequence[Argument], arrays: Sequence[Strided], length: int
    ) -> Program:
        dtypes = (storage_name(array.dtype) for array in arrays)
        values = [
            Input(argument.role, next(dtypes), argument.is_weak and position > 0) if argument.role else argument.value
            for position, argument in enumerate(arguments)
        ]
        pairs = list(zip(arguments, values, strict=True))
        key = tuple((argument.name, value if argument.role else _static_key(argument)) for argument, value in pairs)
        many_lengths = (key, None, length >= LONG_ROW)
        untied = self._programs.get(many_lengths) or ()
        program = next((each for each in self._programs.get((key, length)) or untied if length in each.lengths), None)
        if program is None:
            program = trace(body, *spelled(arguments, values), length)
            if program.length is None:
                self._programs.put(many_lengths, (program, *untied[: MOST_RANGES - 1]))
            else:
                self._programs.put((key, length), (program,))
            self._warn_of_many_retraces(arguments)
        return program

    def _warn_of_many_retraces(self, arguments: Sequence[Argument]) -> None:
        seen = self._static_values
        if seen is None:
            return
        for argument in arguments:
            if argument.role is None:
                seen[argument.name].add(_static_key(argument))
                if len(seen[argument.name]) > MANY_RETRACES:
                    self._static_values = None
                    warnings.warn(
                        f"the body is traced again for every value of {argument.name!r}, which is static. "
                        "To make a number a run-time value, pass it as np.int64 or a float.",
                        RuntimeWarning,
                        stacklevel=calling_frame()[1],
                    )
                    return


_by_environment: Recent[Hashable, Traces] = Recent(128)


def traces_of(body: Callable[..., Any], environment: Environment, num_phases: int | None) -> Traces:
    """Shared by every function with this code and these variables, such as a lambda that a loop makes again."""
    key = (environment.key, num_phases)
    return _by_environment.get(key) or _by_environment.put(key, Traces(body, num_phases))


def _static_key(argument: Argument) -> Hashable:
    try:
        return argument_key(argument.value)
    except TypeError as error:
        message = f"{argument.name!r} is neither an array nor a value that can be part of a trace ({error})"
        raise bad_call(TypeError, f"{message}: pass an array, a number, a string, a tuple or a function") from None


def _check_num_phases(body: Callable[..., Any], program: Program, num_phases: int) -> None:
    normalises = any(output.per_element for output in program.outputs)
    if normalises != (num_phases > 1):
        code = getattr(body, "__code__", None)
        which = f"the body at {code.co_filename}:{code.co_firstlineno}" if code else "the body"
        returns, fix = ("a per-element value", 2) if normalises else ("only per-row values", 1)
        message = f"num_phases is {num_phases}, but {which} returns {returns}"
        raise bad_call(TraceError, f"{message}: write rw.launch[{fix}], or rw.launch to have it inferred")
