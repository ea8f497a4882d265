"""Which errors a real row would raise too. Only those may reach a body's handler, or vanish with an untaken branch."""

import os
from traceback import walk_tb
from types import CodeType, TracebackType
from typing import Any, NamedTuple

from ...errors import TraceError
from ..tape import Tape, refusals
from ..values import Text, Traced

_HERE = os.path.dirname(__file__)


def is_refusal(error: BaseException) -> bool:
    if any(error is each for each in refusals.get([])) or isinstance(error, RecursionError | MemoryError):
        return True
    # A real row lacks PyTorch's spellings too.
    return isinstance(error, TraceError) and not isinstance(error, TypeError | AttributeError)


def is_faithful(tape: Tape, error: BaseException) -> bool:
    """Whether our language, or static code, has raised it. Any other code may just not take traced values."""
    return any(error is each for each in tape.faults) and not is_refusal(error)


class Raised(NamedTuple):
    """An exception that some rows reach, as a check's `error`. Each call makes a fresh one."""

    kind: type[BaseException]
    args: tuple[Any, ...]
    attributes: dict[str, Any]

    @classmethod
    def of(cls, error: BaseException) -> "Raised":
        def plain(value: Any) -> Any:
            return str.__str__(str(value)) if isinstance(value, Traced | Text) else value

        attributes = {name: plain(value) for name, value in vars(error).items() if name != "__notes__"}
        return cls(type(error), tuple(map(plain, error.args)), attributes)

    def __call__(self, note: str) -> Any:
        error = self.kind.__new__(self.kind)  # Its own `__init__` may take other arguments than it keeps.
        error.args = self.args or (note,)
        vars(error).update(self.attributes)
        if self.args:
            error.add_note(note)
        return error


def is_place(code: CodeType) -> bool:
    """See `frames.py`."""
    return code.co_varnames[:1] == ("_called_here",)


def place_of(error: BaseException) -> str | None:
    """The last line of an interpreted function that it has come through."""
    places = [(frame, line) for frame, line in walk_tb(error.__traceback__) if is_place(frame.f_code)]
    places = [(frame, line) for frame, line in places if not frame.f_code.co_filename.startswith(_HERE)]
    return f"{places[-1][0].f_code.co_filename}:{places[-1][1]}" if places else None


def without_interpreter(traceback: TracebackType | None) -> TracebackType | None:
    """As it would be had Python run the body: a line for each function, and none of ours between them."""
    kept: list[TracebackType] = []
    while traceback:
        code = traceback.tb_frame.f_code
        if not code.co_filename.startswith(_HERE):
            last = kept[-1].tb_frame.f_code if kept else None
            if last and is_place(code) and (last.co_filename, last.co_qualname) == (code.co_filename, code.co_qualname):
                kept.pop()
            kept.append(traceback)
        traceback = traceback.tb_next
    for each in reversed(kept):
        traceback = TracebackType(traceback, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return traceback
