"""`isinstance` asks a value for its class, so a traced one answers truly. `type`, `hasattr` and `is` do not ask.

Nor does compiled code that wants an array, whose error a handler may then hide. A function that has such a test, or a
handler, is therefore watched while it is traced, and refused if it would go wrong.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from ..errors import TraceError
from ..lang import Traced
from ..lang.handlers import note_failure
from ..lang.values import real_class
from .questions import Question, TypeTest
from .snapshot import Snapshot

_NAN_BY_IDENTITY = "`is` cannot tell whether a run-time number is NaN: write np.where(np.isnan(x), a, b)"


@contextmanager
def refusing_type_tests(snapshot: Snapshot) -> Iterator[None]:
    tests = snapshot.type_tests
    if not tests and not snapshot.handling:
        yield
        return
    refusals: list[TraceError] = []  # Not raised at once, since a handler in the body could swallow them.

    def watch(frame: FrameType, event: str, details: Any) -> Any:
        own = [test for test in tests if test.code == frame.f_code]
        if event == "exception":
            note_failure(details[1])
        for test in own:
            if event == "line" and test.line == frame.f_lineno:
                value = frame.f_locals.get(test.variable)
                if not isinstance(value, Traced):
                    continue
                if test.question is Question.IS_NAN:
                    _refuse_nan(value)
                elif _goes_wrong(test, value, snapshot):
                    refusals.append(_refusal(test))
        return watch if own or frame.f_code in snapshot.handling else None

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(previous)
        if refusals:
            raise refusals[0]


def _refuse_nan(value: Traced) -> None:
    """When the kernel runs, since for any other number the answer is right."""
    if real_class(value) is float:
        value._tape.check((value != value)._node, TraceError, _NAN_BY_IDENTITY)


def _goes_wrong(test: TypeTest, value: Traced, snapshot: Snapshot) -> bool:
    real = real_class(value)
    if test.question is Question.HASATTR:
        return hasattr(real, test.attribute) != hasattr(type(value), test.attribute)
    kinds = {real}
    if test.question is Question.TYPE_OF_RESULT:
        kinds |= {np.ndarray, np.generic, np.number, np.floating, np.integer, *np.sctypeDict.values()}
    nearby = (
        each
        for path, each in snapshot.uses
        if path and path.code == test.code and (test.is_kept or path.line == test.line) and isinstance(each, type)
    )
    return any(kind.__name__ in test.code.co_consts for kind in kinds) or not kinds.isdisjoint(nearby)


def _refusal(test: TypeTest) -> TraceError:
    asked = "value" if test.question is Question.TYPE_OF_RESULT else test.variable
    spelled = f"hasattr({asked}, {test.attribute!r})" if test.question is Question.HASATTR else f"type({asked})"
    return TraceError(
        f"{test.code.co_filename}:{test.line}: {spelled} would tell of the traced value, not of the number or row that "
        f"it stands for. Write isinstance({asked}, ...) or np.ndim({asked}) instead"
    )
