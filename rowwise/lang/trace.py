"""Running a body once, on traced values, to get its program."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from .. import ir
from ..compiler.buffers import without_idle_buffers
from ..compiler.lengths import tied_to
from ..errors import TraceError, bad_call
from ..ir import Level
from ..ir.counters import without_idle_values
from ..ir.dtypes import COMPUTE_DTYPE_OF, storage_name
from ..ir.extent import PRIMARY, Extent
from ..ir.program import Input, Output, Program, Role, Structure
from . import build, flow, pytorch
from .attempts import Attempt, TooDeep, TooLong
from .dimensions import in_n_d
from .explicit import RowCache
from .handlers import was_swallowed
from .operands import map_values, name_of, traced
from .tape import Tape, current_tape, refusals
from .values import Row, Traced


def trace(body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], length: int) -> Program:
    """The `Input`s among the arguments are run-time values, in the order of their slots. The rest are static."""
    given = (*args, *kwargs.values())
    inputs = tuple(value for value in given if isinstance(value, Input))
    is_straight = flow.is_straight(body, (each for each in given if not isinstance(each, Input)))
    attempt: Attempt | None = Attempt(interprets=not is_straight)
    errors: list[Exception] = []
    while attempt:
        tape, refused = Tape(length, len(inputs), attempt), list[Exception]()
        tokens = current_tape.set(tape), refusals.set(refused)
        try:
            return _program(tape, inputs, body, args, kwargs)
        except Exception as error:
            # Unrolling a loop, or doing without the interpreter, was a last resort. Why it was needed says more.
            if not errors or not (isinstance(error, TooLong) or attempt.is_last):
                errors.append(error)
            is_ours = isinstance(error, TraceError) or any(error is each for each in (*refused, *tape.faults))
            attempt = attempt.after(tape, error, is_ours)
        finally:
            current_tape.reset(tokens[0])
            refusals.reset(tokens[1])
    raise errors.pop()


def _program(
    tape: Tape, inputs: tuple[Input, ...], body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Program:
    slots = count()

    def argument(value: Any) -> Any:
        return _input(tape, next(slots), value) if isinstance(value, Input) else value

    try:
        returned = _run(body, [*map(argument, args)], {name: argument(value) for name, value in kwargs.items()})
        structure, values = _flatten(returned)
        outputs = tuple(_output(tape, body, value) for value in values)
        if not outputs:
            raise _bad_result(body, "nothing")
    except RecursionError as error:
        message = f"{describe(body)} recurses beyond Python's limit: write a loop"
        raise bad_call(TooDeep, message) from error.with_traceback(None)
    finally:
        tape.is_open = False
        if tape.flow:
            vars(tape.flow).clear()  # It is full of cycles, which would keep captured arrays alive.
    program = Program(
        inputs=(*inputs, *(Input(Role.PER_COLUMN, storage_name(array.dtype)) for array in tape.captured)),
        outputs=outputs,
        structure=structure,
        checks=tuple(tape.checks.values()),
        captured=tuple(tape.captured),
        empty_error=tape.empty_error,
        notes=tuple(tape.notes),
        promotion=None if tape.asks_for_float64 else tape.promotion,
    )
    if tape.flow:
        program = program.with_roots(without_idle_values(program.roots))
    program = without_idle_buffers(program, tape.assumptions)
    program = replace(program, lengths=tape.assumptions.lengths)
    return program if program.length is None else tied_to(program, program.length)


def _run(body: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        # Static arithmetic runs in NumPy, and a kernel raises no floating-point warnings.
        with np.errstate(all="ignore"):
            returned = flow.call(body, *args, **kwargs)
    except TypeError as error:
        from traceback import walk_tb

        *_, (frame, line) = walk_tb(error.__traceback__)
        if advice := pytorch.advice_for(error, frame.f_code.co_names):
            raise TraceError(f"{frame.f_code.co_filename}:{line}: {advice}") from error
        raise
    for swallowed in filter(was_swallowed, refusals.get()):
        swallowed.add_note("The body caught this, which a real row would not raise. To mean that, catch rw.TraceError.")
        raise swallowed
    return returned


def _input(tape: Tape, slot: int, spec: Input) -> Traced:
    dtype = COMPUTE_DTYPE_OF[spec.dtype]
    if spec.role in (Role.ELEMENT, Role.PER_COLUMN):
        return Row(tape, ir.Load(slot, dtype), spec.dtype, spec.weak, _extent_of(tape, spec))
    if spec.role is Role.WHOLE:
        row = Row(tape, ir.Load(slot, dtype), spec.dtype, extent=_extent_of(tape, spec))
        return row.reshape(spec.shape) if len(spec.shape) > 1 else row
    return Traced(tape, (ir.Scalar if spec.role is Role.SCALAR else ir.RowInput)(slot, dtype), spec.dtype, spec.weak)


def _extent_of(tape: Tape, spec: Input) -> Extent:
    return PRIMARY if spec.extent == PRIMARY else tape.within_limit(spec.extent)


def _flatten(returned: Any) -> tuple[Structure, list[Any]]:
    if isinstance(returned, dict):
        return Structure(dict, tuple(returned)), list(returned.values())
    if isinstance(returned, tuple) and hasattr(returned, "_fields"):
        return Structure(type(returned)), list(returned)
    if isinstance(returned, tuple | list):
        return Structure(tuple if isinstance(returned, tuple) else list), list(returned)
    return Structure(), [returned]


def _output(tape: Tape, body: Callable[..., Any], value: Any) -> Output:
    if isinstance(value, tuple | list | dict):
        raise _bad_result(body, "nested containers")
    if not isinstance(value, Traced | int | float | complex | np.generic | np.ndarray):
        what = "text" if isinstance(value, str) else f"a {type(value).__name__}"
        raise _bad_result(body, "None" if value is None else what)
    value = traced(tape, value)
    shape, inner_axis = value.shape if value.ndim > 1 else (), 0
    if shape:
        value, inner_axis = in_n_d("result", value)
    if value._node.level == Level.STATE:
        raise _bad_result(body, "a monoid's running state")
    if isinstance(value, Row) and value._subset:
        raise bad_call(
            TraceError,
            f"{describe(body)} returns a row whose length depends on the data, which no array can hold. Reduce it, "
            "or pad it: out = np.full(len(x), np.nan); out[:len(kept)] = kept; return out",
        )
    extent = value._extent if isinstance(value, Row) else PRIMARY
    return Output(value._node, name_of(value), isinstance(value, Row), extent, shape, inner_axis)


def describe(body: Callable[..., Any]) -> str:
    code = getattr(body, "__code__", None)
    return f"the body at {code.co_filename}:{code.co_firstlineno}" if code else "the body"


def _bad_result(body: Callable[..., Any], what: str) -> TraceError:
    advice = "return a value, or a flat tuple, named tuple or dict of values"
    return bad_call(TraceError, f"{describe(body)} returns {what}: {advice}")


def inline(body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], keepdims: bool) -> Any:
    """Runs a kernel's body as part of another. As in a real call, its in-place operators leave the caller's rows be."""

    def own(value: Any) -> Any:
        return value.copy() if isinstance(value, Traced) and value.ndim and not isinstance(value, RowCache) else value

    returned = flow.call(body, *map(own, args), **{name: own(value) for name, value in kwargs.items()})
    return map_values(np.atleast_1d, returned) if keepdims else returned


def cast_output(output: Output, dtype: str) -> Output:
    """`output`, stored as another dtype."""
    if dtype == output.dtype:
        return output
    return output._replace(value=build.convert(output.value, output.dtype, dtype, rounds=True), dtype=dtype)
