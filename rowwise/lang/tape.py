"""The state of one trace. Every traced value refers to its own, so threads share nothing."""

import os
import sys
from collections.abc import Hashable
from contextvars import ContextVar
from itertools import count
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .. import ir
from ..compiler.buffers import Costs
from ..errors import TraceError
from ..ir import Node
from ..ir.columns import ColumnMap
from ..ir.extent import PRIMARY, Assumptions, Extent
from ..ir.program import LONG_ROW, Check
from ..ir.reindex import read_at
from . import build
from .attempts import Attempt, TooLong

if TYPE_CHECKING:
    from .flow.paths import Flow

# These stop an endless body within seconds, and before it exhausts memory.
MAX_OPERATIONS = 120_000
MAX_CAPTURED_BYTES = 256 << 20

_OURS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_TRACER = (os.path.join(os.path.dirname(__file__), "trace.py"), "trace")
_LIBRARIES = ("numpy", "scipy", "torch")

E = TypeVar("E", bound=Exception)

# Those of the trace under way, which looks afterwards for any that the body has swallowed.
refusals: ContextVar[list[Exception]] = ContextVar("refusals")
current_tape: ContextVar["Tape"] = ContextVar("tape")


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
    error = kind(located(message))
    if tape := current_tape.get(None):
        tape.faults.append(error)
    return error


def refusal(kind: type[E], message: str) -> E:
    """An error that NumPy would not raise for a real row."""
    error = kind(located(message))
    refusals.get([]).append(error)
    return error


def untraceable(message: str) -> TraceError:
    return refusal(TraceError, message)


class Tape:
    def __init__(self, length: int, input_count: int, attempt: Attempt) -> None:
        self.attempt = attempt
        self._input_count = input_count
        self.operations = 0
        self._captured_bytes = 0
        self._moved: dict[Node | tuple[ColumnMap, Extent], dict[Node, Node]] = {}
        self._costs = Costs()
        self._captured_slots: dict[tuple[np.dtype, bytes], int] = {}
        self.index_dtype = "int32" if length < LONG_ROW else "int64"
        self.is_open = True
        self.stacks = False  # Whether a list that the body returns is one array, rather than several outputs.
        self.predicate = ir.constant(True, "bool")  # Per row: whether it reaches the statement that is being traced.
        self.flow: Flow | None = None  # Once a function has been interpreted.
        self.faults: list[BaseException] = []  # The errors so far that a real row would raise too.
        self.labels = count()  # For loops.
        self.innermost = -1  # The label of the loop that is being rolled.
        self.has_rolled_static = False  # Whether a loop was rolled that could have been unrolled.
        self.failed_loop: Hashable = None  # The innermost such loop that an error has come out of.
        self.assumptions = Assumptions(length)
        if attempt.ties_length:
            self.assumptions.fixed(PRIMARY)
        self.gave_sizes = False  # Whether the body has had a length as an extent, in place of a real int.
        self.ranges: dict[Node, tuple[Extent | None, Extent | None]] = {}  # Inclusive bounds of per-row integers.
        self.writes: list[tuple[Any, Node]] = []  # Each row that has been written to, and its node before that.
        self.promoted: dict[int, tuple[np.ndarray, Any]] = {}  # By id: a real array, and the row that stands for it.
        self.captured: list[np.ndarray] = []
        self.checks: dict[Node, Check] = {}
        self.empty_error: str | None = None
        self.notes: dict[str, None] = {}
        self.promotion: str | None = None
        self.asks_for_float64 = False

    def charge(self, operations: int = 1) -> None:
        if not self.is_open:
            raise untraceable("this value belongs to a trace that has ended: return it from its body instead")
        self.operations += operations
        if self.operations > MAX_OPERATIONS:
            raise refusal(
                TooLong,
                f"the body has passed the limit of {MAX_OPERATIONS:,} operations, since a loop that cannot be traced "
                "as one is unrolled: use whole-row operations, or loop around the kernel instead",
            )

    def within_limit(self, extent: Extent) -> Extent:
        if not self.assumptions.is_less(extent, LONG_ROW if self.index_dtype == "int32" else 2**62):
            row = f"a row of {self.assumptions.fixed(extent):,} elements"
            raise untraceable(f"{row} passes the limit for one that a body builds: return its parts")
        return extent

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

    def read_at(self, value: Node, column: Node) -> Node:
        """`value` at a computed column. Each node that this has to build counts as an operation."""
        return self._moved_to(value, column, self._moved.setdefault(column, {}))

    def rearranged(self, value: Node, extent: Extent, columns: ColumnMap) -> Node:
        """`value`, a row of this extent, through a column map. Its costly parts are read from buffers."""
        self.assumptions.is_less(0, PRIMARY)  # A column that a map leaves out may be read as the first.
        moved, is_costly = self._moved.setdefault((columns, extent), {}), self._costs.is_costly

        def below(node: Node) -> tuple[Node, ...]:
            return () if node in moved or is_costly(node) else ir.per_element_operands(node)

        for node in ir.walk([value], below) if value.level == ir.Level.ELEMENT else ():
            if node not in moved and is_costly(node):
                moved[node] = ir.Remap(ir.Buffer(node, extent, False), columns)
        return self._moved_to(value, columns, moved)

    def _moved_to(self, value: Node, columns: Node | ColumnMap, moved: dict[Node, Node]) -> Node:
        if value.level == ir.Level.STATE:
            raise untraceable("a monoid's running state has no other columns to read: index what goes into it")
        known = len(moved)
        result = read_at(value, columns, self.assumptions, moved)
        self.charge(len(moved) - known)
        return result

    def check(self, failed: Node, error: type[Exception], message: str, is_shown: bool = False) -> None:
        """An error for those of the rows on this path that have `failed`."""
        if failed is build.FALSE or (self.flow and self.flow.diverts(failed, error, message)):
            return
        if (failed := build.op("bitwise_and", self.predicate, failed)) not in self.checks:
            is_shown &= self.predicate is build.TRUE
            self.checks[failed] = Check(failed, error, located(message, in_body=True), is_shown)

    def refuse_empty(self, extent: Extent, message: str) -> None:
        if extent == PRIMARY and (not self.flow or (self.flow.is_certain and not self.flow.has_handlers)):
            self.empty_error = self.empty_error or located(message, in_body=True)
        elif self.assumptions.is_less(extent, 1):
            raise fault(ValueError, message)

    def note(self, remark: str) -> None:
        self.notes[located(remark, in_body=True)] = None
