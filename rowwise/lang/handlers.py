"""A body's `try` must not hide a refusal: on a real row nothing is raised, so the handler would not have run.

Python tells an exception nothing of the clause that catches it. Its traceback starts at the frame that did, though,
and that frame's bytecode lists the clauses.
"""

import dis
import re
import sys
from collections import ChainMap
from collections.abc import Iterator
from functools import lru_cache, reduce
from types import CodeType, FrameType
from typing import Any

from ..errors import TraceError
from .tape import refusals

# rowwise passes on what it catches, and a message that `logging` cannot format changes no result.
_MAY_CATCH = ("rowwise", "logging")
_WANTED_AN_ARRAY = re.compile(r"(ndarray|bytes-like|buffer).*\bRow\b|\bRow\b.*(ndarray|buffer)")


def note_failure(error: BaseException) -> None:
    """Compiled code that wants a real array turns a row down without asking it. Only its message shows that."""
    if type(error) is TypeError and _WANTED_AN_ARRAY.search(str(error)):
        refusals.get([]).append(error)


def was_swallowed(refusal: Exception) -> bool:
    """Whether a refusal, which the body has outlived, was caught by anything but a handler that names `TraceError`."""
    traceback = refusal.__traceback__
    if traceback is None or str(traceback.tb_frame.f_globals.get("__name__")).partition(".")[0] in _MAY_CATCH:
        return False
    frame = traceback.tb_frame
    for clause in _known_clauses(frame.f_code, traceback.tb_lasti):
        named = list(_classes(clause, frame))
        if isinstance(refusal, tuple(named)) or not clause:
            return TraceError not in named
    # It was a `with` that caught it, or a `finally`.
    return not {"suppress", "TraceError"} <= set(frame.f_code.co_names)


def is_awaited(kind: type[Exception]) -> bool:
    """Whether the body has a handler that would catch an error of this kind, if it were raised here."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (module := str(frame.f_globals.get("__name__"))) != "rowwise.lang.trace":
        if frame.f_code.co_exceptiontable and module.partition(".")[0] not in _MAY_CATCH:
            for clause in _known_clauses(frame.f_code, frame.f_lasti):
                if not clause or issubclass(kind, tuple(_classes(clause, frame))):
                    return True
        frame = frame.f_back
    return False


@lru_cache(maxsize=64)
def _known_clauses(code: CodeType, offset: int) -> list[list[dis.Instruction]]:
    return list(_clauses(code, offset))


def _clauses(code: CodeType, offset: int) -> Iterator[list[dis.Instruction]]:
    """What follows `except` in each clause round an instruction, in the order that they are tried."""
    bytecode = dis.Bytecode(code)
    instructions = list(bytecode)
    positions = {each.offset: position for position, each in enumerate(instructions)}
    entries = bytecode.exception_entries  # type: ignore[attr-defined]
    while entry := next((each for each in entries if each.start <= offset < each.end), None):
        offset = entry.target
        start = positions[offset] + 1
        while instructions[positions[offset]].opname == "PUSH_EXC_INFO":
            stop = start
            while instructions[stop].opname.startswith(("LOAD_", "BUILD_TUPLE", "EXTENDED_ARG")):
                stop += 1
            if instructions[start].opname == "POP_TOP":
                yield []  # A bare `except`.
            if instructions[stop].opname != "CHECK_EXC_MATCH":
                break
            yield instructions[start:stop]
            start = positions[next(each.argval for each in instructions[stop:] if "JUMP" in each.opname)]


def _classes(clause: list[dis.Instruction], frame: FrameType) -> Iterator[type[BaseException]]:
    variables = ChainMap(frame.f_locals, frame.f_globals, frame.f_builtins)
    names: list[list[str]] = []
    for each in clause:
        if each.opname == "LOAD_ATTR":
            names[-1].append(each.argval)
        elif each.opname.startswith("LOAD_"):
            names.append([each.argval])
    for variable, *attributes in names:
        value: Any = reduce(lambda owner, name: getattr(owner, name, None), attributes, variables.get(variable))
        yield from (each for each in (value if isinstance(value, tuple) else [value]) if isinstance(each, type))
