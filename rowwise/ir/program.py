"""A traced body: its inputs, outputs and checks. Tracing makes one, and every target consumes it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..recent import cached_property
from .extent import PRIMARY, Extent, Lengths
from .graph import walk
from .nodes import Load, Node, Produced, Reach

# Rows from this length on need 64-bit column numbers and counts. The margin lets a tile run past a row's end.
LONG_ROW = 2**31 - 2**20

T = TypeVar("T")
_NOT_MADE = object()


class Role(Enum):
    ELEMENT = "element"  # The primary, or an array broadcast to it.
    PER_COLUMN = "per column"
    PER_ROW = "per row"
    SCALAR = "scalar"
    WHOLE = "whole"  # A table: an array of a shape of its own. Its columns are its elements, in C order.


class Input(NamedTuple):
    """A run-time argument. Its position in `Program.inputs` is its slot; the primary's is 0."""

    role: Role
    dtype: str  # The storage dtype.
    weak: bool = False  # A Python number: stored in 64 bits, but it takes the dtype of what it meets.
    extent: Extent = PRIMARY
    shape: tuple[int, ...] = ()  # Of a table.


class Output(NamedTuple):
    value: Node  # In the compute dtype of `dtype`. Storing it rounds or wraps it.
    dtype: str  # The storage dtype.
    per_element: bool
    extent: Extent = PRIMARY  # Of a per-element output.
    shape: tuple[int, ...] = ()  # If its columns make an array of two dimensions or more.
    inner_axis: int = 0  # The one of those along which the columns run. The others count in C order.

    @property
    def axes_in_order(self) -> list[int]:
        """Those of `shape`, from the outermost among the columns."""
        return sorted(range(len(self.shape)), key=lambda axis: axis == self.inner_axis)


class Check(NamedTuple):
    """A fault that only the data can show. The CPU raises it. The GPU does not wait, so it blanks the row's outputs."""

    failed: Node  # A bool, per row or uniform.
    error: Callable[[str], BaseException]  # Given the message.
    message: str
    is_shown: bool = False  # The value at fault is NaN, 0 or -1 already, so the GPU keeps the outputs.


class Structure(NamedTuple):
    """The container that a body returns its outputs in."""

    container: type | None = None  # tuple, list, dict or a named tuple's class; None for a single value.
    keys: tuple[Any, ...] = ()  # Of a dict.

    def pack(self, values: Sequence[Any]) -> Any:
        if self.container is None:
            return values[0]
        if self.container is dict:
            return dict(zip(self.keys, values, strict=True))
        return self.container(values) if self.container in (tuple, list) else self.container(*values)


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    structure: Structure = Structure()  # noqa: RUF009 (a tuple, so it is safe to share)
    checks: tuple[Check, ...] = ()
    # 1-D arrays that the body captured, copied when it was traced. They are the last, per-column, inputs;
    # their lengths are their own.
    captured: tuple[np.ndarray, ...] = ()
    # The row lengths that it serves, on its side of LONG_ROW.
    lengths: Lengths = field(default_factory=Lengths)
    # The message of the ValueError that an empty row raises, if the body has no answer for one.
    empty_error: str | None = None
    # Remarks for `explain`, such as where a float32 row is promoted to float64.
    notes: tuple[str, ...] = ()
    # Where a narrower float first becomes float64 by NumPy's rules, unless the body asks for float64 anywhere.
    promotion: str | None = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def derive(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, kept for as long as the program is: a schedule, a target's plan, a backward pass."""
        derived: T = self._derived.get(key, _NOT_MADE)  # One look, since another thread may be forgetting them all.
        if derived is _NOT_MADE:
            derived = self._derived.setdefault(key, make())  # Of threads that each make one, all must use the same.
        return derived

    @property
    def length(self) -> int | None:
        """The row length that it is tied to, if it serves just one."""
        return self.lengths.shortest if self.lengths.shortest == self.lengths.longest else None

    @property
    def argument_count(self) -> int:
        """The inputs that a call supplies. The captured arrays follow them."""
        return len(self.inputs) - len(self.captured)

    def forget_derived(self) -> None:
        """What is derived refers back to it, so its arrays would otherwise wait for the garbage collector."""
        for each in list(self._derived.values()):
            if isinstance(each, Program) and each is not self:
                each.forget_derived()
        self._derived.clear()

    @property
    def nbytes(self) -> int:
        """Of the arrays that it holds."""
        return sum(array.nbytes for array in self.captured)

    @property
    def roots(self) -> list[Node]:
        return [output.value for output in self.outputs] + [check.failed for check in self.checks]

    def with_roots(self, roots: Sequence[Node]) -> "Program":
        outputs = tuple(output._replace(value=root) for output, root in zip(self.outputs, roots, strict=False))
        failures = roots[len(outputs) :]
        checks = tuple(check._replace(failed=root) for check, root in zip(self.checks, failures, strict=True))
        return replace(self, outputs=outputs, checks=checks)

    @cached_property
    def slots_read_elsewhere(self) -> frozenset[int]:
        """The inputs that are read at a column other than the one being computed."""
        rows = (node.args[0] for node in walk(self.roots) if node.kind.reach is Reach.OTHER_COLUMNS)
        return frozenset(node.slot for node in walk(rows) if isinstance(node, Load))

    @cached_property
    def ignores_column_order(self) -> bool:
        """Whether shuffling the columns of every operand alike would change the results by rounding at most."""
        reads_index = any(n.kind.reach is Reach.COLUMN_NUMBER or isinstance(n, Produced) for n in walk(self.roots))
        return self.length is None and not self.captured and not reads_index and not self.slots_read_elsewhere
