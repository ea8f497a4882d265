"""Calls of a program that has no body, such as a backward pass. They go the way of any other call."""

from collections.abc import Callable, Sequence
from typing import Any

from ..errors import bad_call
from ..ir.program import LONG_ROW, Program
from ..target.layout import Strided
from ..target.ragged import Programs
from .arguments import Argument, Parameters
from .call import Call, Onward
from .shapes import Broadcasting, check_shape, resized, row_length
from .traces import Traces


def run_program(onward: Onward, program: Program, length: int, inputs: Sequence[Any], **options: Any) -> Any:
    """Takes one value for each run-time input, and `axis=` as a sorted tuple. `length` is that of a usual row."""
    traces, args = _traces_of(program, length), tuple(inputs)
    results = traces.shortcuts.run(args, options)
    if results is None and traces.gpu_replays:
        results = traces.gpu_replays.run(traces, _inputs, args, options, is_adapted=True)
    return onward(Call(_inputs, traces, args, options)) if results is None else results


def run_on_groups(onward: Onward, programs: Programs, inputs: Sequence[Any], **options: Any) -> Any:
    """The inputs are lined up as a `RaggedRequest` has them, and `by=` is a `Groups`. Each program returns a tuple."""
    return onward(Call(_inputs, GivenPrograms(programs), tuple(inputs), options))


def replay_around(
    call: Call, wrap: Callable[..., Any], program: Program, length: int, inputs: Sequence[Any], **options: Any
) -> None:
    """After `run_program` on a GPU. Later calls like `call` give `wrap(replay, values)`; `replay` takes inputs."""
    traces = _traces_of(program, length)
    if traces.gpu_replays:
        traces.gpu_replays.lend(Call(_inputs, traces, tuple(inputs), options), call, wrap)


def _traces_of(program: Program, length: int) -> Traces:
    has_long_rows = length >= LONG_ROW
    return program.derive(("traces", has_long_rows), lambda: _OneProgram(program, has_long_rows))


def _inputs(*inputs: Any) -> None:
    """Stands in for the body, to give the call a signature."""


_PARAMETERS = Parameters(_inputs)


class GivenPrograms(Traces):
    def __init__(self, programs: Programs) -> None:
        super().__init__(_PARAMETERS)
        self.programs = programs


class _OneProgram(Traces):
    def __init__(self, program: Program, has_long_rows: bool) -> None:
        # Its per-row inputs look like any others, so the primary must not be broadcast to them.
        super().__init__(Parameters(_inputs), broadcasting=Broadcasting())
        self._program, self._has_long_rows = program, has_long_rows

    def program(
        self, body: Callable[..., Any], arguments: Sequence[Argument], axis: Any, arrays: Sequence[Strided]
    ) -> tuple[Program, tuple[int, ...]]:
        # A graph that PyTorch has compiled for symbolic shapes may bring any.
        shape = arrays[0].shape
        for array, slot in zip(arrays, self._program.inputs, strict=False):
            check_shape("inputs", slot.role, array.shape, resized(shape, axis, slot.extent), axis, strict=False)
            if slot.shape and array.shape != slot.shape:
                raise bad_call(ValueError, f"this graph was compiled for a table of shape {slot.shape}")
        if row_length(shape, axis) >= LONG_ROW and not self._has_long_rows:
            raise bad_call(ValueError, f"this graph was compiled for rows of fewer than {LONG_ROW} elements")
        return self._program, axis
