"""`isinstance` asks a value for its class, so a traced one answers truly. `type` and `hasattr` do not ask.

A function that has such a test is therefore watched while it is traced, and the test refused if it would go wrong.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from ..errors import TraceError
from ..lang import Traced
from ..lang.values import real_class
from .paths import TypeTest
from .snapshot import Snapshot


@contextmanager
def refusing_type_tests(snapshot: Snapshot) -> Iterator[None]:
    tests = snapshot.type_tests
    if not tests:
        yield
        return
    refusals: list[TraceError] = []  # Not raised at once, since a handler in the body could swallow them.

    def watch(frame: FrameType, event: str, _: Any) -> Any:
        own = [test for test in tests if test.code == frame.f_code]
        for test in own:
            if event == "line" and test.line == frame.f_lineno:
                value = frame.f_locals.get(test.variable)
                if isinstance(value, Traced) and _goes_wrong(test, value, snapshot):
                    refusals.append(_refusal(test))
        return watch if own else None

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(previous)
        if refusals:
            raise refusals[0]


def _goes_wrong(test: TypeTest, value: Traced, snapshot: Snapshot) -> bool:
    real = real_class(value)
    if test.attribute is not None:
        return hasattr(real, test.attribute) != hasattr(type(value), test.attribute)
    nearby = (
        (path, each)
        for path, each in snapshot.uses
        if path and path.code == test.code and (test.is_kept or path.line == test.line)
    )
    return real.__name__ in test.code.co_consts or any(each is real for _, each in nearby)


def _refusal(test: TypeTest) -> TraceError:
    spelled = f"type({test.variable})" if test.attribute is None else f"hasattr({test.variable}, {test.attribute!r})"
    return TraceError(
        f"{test.code.co_filename}:{test.line}: {spelled} would tell of the traced value, not of the number or row that "
        f"it stands for. Write isinstance({test.variable}, ...) or np.ndim({test.variable}) instead"
    )
