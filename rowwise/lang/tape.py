"""The state of one trace. Every traced value refers to its own, so threads share nothing."""

import sys
from pathlib import Path
from types import FrameType
from typing import TypeVar

import numpy as np

from .. import ir
from ..errors import TraceError
from ..ir import Node
from ..ir.columns import ColumnMap
from ..ir.program import LONG_ROW, Check
from ..ir.reindex import read_at

# These stop an endless body within seconds, and before it exhausts memory.
MAX_OPERATIONS = 120_000
MAX_CAPTURED_BYTES = 256 << 20

_OURS = str(Path(__file__).parents[1] / "_")[:-1]
_TRACER = (str(Path(__file__).with_name("trace.py")), "trace")
_LIBRARIES = ("numpy", "scipy")

E = TypeVar("E", bound=Exception)


def _users_frame(in_body: bool) -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and not (in_body and (frame.f_code.co_filename, frame.f_code.co_name) == _TRACER):
        library = frame.f_globals.get("__name__", "").partition(".")[0]
        if library not in _LIBRARIES and not frame.f_code.co_filename.startswith(_OURS):
            return frame
        frame = frame.f_back
    return None


def located(message: str, in_body: bool = False) -> str:
    """`message` after the user's file and line. Use `in_body` for one that later calls see: it names no call site."""
    frame = _users_frame(in_body)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}: {message}" if frame else message


def fault(kind: type[E], message: str) -> E:
    """An error that NumPy would raise for a real row too."""
    return kind(located(message))


def untraceable(message: str) -> TraceError:
    return fault(TraceError, message)


class Tape:
    def __init__(self, length: int, input_count: int) -> None:
        self._length = length
        self._input_count = input_count
        self._operations = 0
        self._captured_bytes = 0
        self._moved: dict[Node | ColumnMap, dict[Node, Node]] = {}
        self._captured_slots: dict[tuple[np.dtype, bytes], int] = {}
        self.index_dtype = "int32" if length < LONG_ROW else "int64"
        self.is_open = True
        self.is_tied = False
        self.captured: list[np.ndarray] = []
        self.checks: dict[Node, Check] = {}
        self.empty_error: str | None = None
        self.notes: dict[str, None] = {}

    def charge(self, operations: int = 1) -> None:
        if not self.is_open:
            raise untraceable("this value belongs to a trace that has ended: return it from its body instead")
        self._operations += operations
        if self._operations > MAX_OPERATIONS:
            raise untraceable(
                f"the body has passed the limit of {MAX_OPERATIONS:,} operations. Python loops are unrolled when it "
                "is traced: use whole-row operations, or loop around the kernel instead"
            )

    def size(self, length: int | None) -> int:
        """A length as a number. Asking for the primary's, which is None, ties the trace to it."""
        if length is not None:
            return length
        self.is_tied = True
        return self._length

    def canonical(self, size: int) -> int | None:
        if size >= (LONG_ROW if self.index_dtype == "int32" else 2**62):
            raise untraceable(
                f"a row of {size:,} elements passes the limit for one that a body builds: return its parts"
            )
        # A length of 1 stays a number: it broadcasts, so it suits a primary of any length.
        return None if size != 1 and size == self.size(None) else size

    def size_node(self, length: int | None) -> Node:
        return ir.Length("int64") if length is None else ir.constant(length, "int64")

    def capture(self, array: np.ndarray) -> int:
        """The slot of a copy of a 1-D array that the body uses."""
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
        key = (dtype, array.astype(dtype, copy=False).tobytes())
        if key not in self._captured_slots:
            self._captured_bytes += array.nbytes
            if self._captured_bytes > MAX_CAPTURED_BYTES:
                limit = f"the limit of {MAX_CAPTURED_BYTES >> 20} MB"
                raise untraceable(f"the arrays that the body captures pass {limit}: pass them as rw.PerColumn instead")
            self._captured_slots[key] = self._input_count + len(self.captured)
            self.captured.append(np.frombuffer(key[1], dtype))
        return self._captured_slots[key]

    def read_at(self, value: Node, columns: Node | ColumnMap) -> Node:
        """`value` at a computed column, or rearranged. Each node that this has to build counts as an operation."""
        if value.level == ir.Level.STATE:
            raise untraceable("a monoid's running state has no other columns to read: index what goes into it")
        moved = self._moved.setdefault(columns, {})
        known = len(moved)
        result = read_at(value, columns, moved)
        self.charge(len(moved) - known)
        return result

    def check(self, failed: Node, error: type[Exception], message: str) -> None:
        if failed is not ir.constant(False, "bool") and failed not in self.checks:
            self.checks[failed] = Check(failed, error, located(message, in_body=True))

    def refuse_empty(self, length: int | None, message: str) -> None:
        if length == 0:
            raise fault(ValueError, message)
        if length is None and self.empty_error is None:
            self.empty_error = located(message, in_body=True)

    def note(self, remark: str) -> None:
        self.notes[located(remark, in_body=True)] = None
