"""The kinds of node, and the one table that says what each is like. Equal expressions are the same object.

A per-element node is a function of the column. It has no extent of its own: the fold or output that consumes it has.

A pass either asks `KINDS`, or matches on every kind and ends in `assert_never`. So when a kind is added to `Node`, mypy
lists the passes that have yet to learn of it, and none of them can mistake it for another.
"""

import os
import threading
from enum import Enum, IntEnum, auto
from typing import Any, Literal, NamedTuple, Self, TypeAlias, dataclass_transform
from weakref import WeakValueDictionary

from .columns import ColumnMap
from .extent import Extent


class Level(IntEnum):
    """How often a value changes."""

    UNIFORM = 0
    ROW = 1
    ELEMENT = 2
    STATE = 3  # Depends on a fold's running state, so it has meaning only inside that fold.


class Reach(Enum):
    """What a node has to do with columns, beyond what its operands have."""

    NONE = auto()
    OWN_COLUMN = auto()
    COLUMN_NUMBER = auto()
    OTHER_COLUMNS = auto()  # Of its first argument, `row`, which is therefore in memory and is not an operand.
    WHOLE_ROW = auto()


_interned: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
# Two threads must not each make their own node for one key. A forked child must not inherit the lock while it is held.
_interning = threading.RLock()
if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_interning=threading.RLock()))


@dataclass_transform(eq_default=False)
class Interned:
    """A kind's annotations are its fields. They are given by position, and never change."""

    fields: tuple[Any, ...]
    args: tuple["Node", ...]  # The nodes among its fields.
    operands: tuple["Node", ...]  # Those that it is computed from.
    kind: "Kind"
    level: Level

    def __init_subclass__(cls) -> None:
        cls.__match_args__ = tuple(cls.__annotations__)  # type: ignore[attr-defined,misc]

    def __new__(cls, *fields: Any) -> Self:
        # repr tells -0.0 from 0.0, and makes NaN equal to itself.
        key = (cls, repr(fields)) if cls is Constant else (cls, *fields)
        if (node := _interned.get(key)) is None:
            node = super().__new__(cls)
            vars(node).update(zip(node.__match_args__, fields, strict=True))  # type: ignore[attr-defined]
            node.fields, node.kind = fields, KINDS[cls]
            node.args = tuple(arg for field in fields for arg in nodes_in(field))
            node.operands = node.args[1:] if node.kind.reach is Reach.OTHER_COLUMNS else node.args
            follows = () if node.kind.reach is Reach.WHOLE_ROW else node.operands
            node.level = max([node.kind.level, *(operand.level for operand in follows)])
            with _interning:
                node = _interned.setdefault(key, node)
        return node

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.fields

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join('...' if nodes_in(each) else repr(each) for each in self.fields)})"


def nodes_in(field: Any) -> tuple["Node", ...]:
    nodes: Any = field if type(field) is tuple else (field,)
    return nodes if nodes and isinstance(nodes[0], Interned) else ()


class Constant(Interned):
    value: Any
    dtype: str


class Length(Interned):
    """An extent as a value."""

    extent: Extent
    dtype: str


class Scalar(Interned):
    """An input that is one number for the whole call."""

    slot: int
    dtype: str


class RowInput(Interned):
    """An input that is one number for each row."""

    slot: int
    dtype: str


class Load(Interned):
    """An input that has a number for each column."""

    slot: int
    dtype: str


class Index(Interned):
    """The column number: int32, which is twice as fast, unless a row is too long for it."""

    dtype: str


class Apply(Interned):
    """An op of the op table. `to` is the target dtype of `cast`, `reinterpret` and `narrow`."""

    op: str
    args: tuple["Node", ...]
    dtype: str
    to: str | None


class Surrogate(Interned):
    """A float with the value of `value`, but whose derivative is `slope` times that of `model`.

    Only the gradient reads the last two. Scheduling puts `value` in its place, so no target meets one.
    """

    value: "Node"
    model: "Node"
    slope: "Node"
    dtype = property(lambda self: self.value.dtype)


class Buffer(Interned):
    """A row that is stored, so that it can be read at other columns. `shared` is what `Row.cache` was given."""

    value: "Node"
    extent: Extent
    shared: bool
    dtype = property(lambda self: self.value.dtype)


class Remap(Interned):
    """A row at the column to which a static map sends this one."""

    row: "InMemory"
    columns: ColumnMap
    dtype = property(lambda self: self.row.dtype)


class Gather(Interned):
    """A row at a computed column, an int64. A target clamps that before it touches memory."""

    row: "InMemory"
    column: "Node"
    dtype = property(lambda self: self.row.dtype)


class State(Interned):
    """A field of the running state in an update, or of the left state in a join."""

    number: int
    dtype: str


class Other(Interned):
    """A field of the right state in a join."""

    number: int
    dtype: str


class Monoid(NamedTuple):
    """A traced reduction. `join` holds one expression a field, over `State`, `Other` and constants alone."""

    # What a supplied monoid computes ("sum", "max", ...), for passes that need its meaning. None for a user's.
    name: str | None
    identity: tuple["Node", ...]
    join: tuple["Node", ...]


class Fold(Interned):
    """A reduction over the columns of an extent. `updates` give the state after one more column."""

    monoid: Monoid
    extent: Extent
    contribution: "Node"
    updates: tuple["Node", ...]
    dtype = "state"


class Field(Interned):
    """One field of a fold's joined state."""

    fold: Fold
    number: int
    dtype = property(lambda self: self.fold.monoid.identity[self.number].dtype)


class Made(NamedTuple):
    """What one of a producer's rows is like."""

    dtype: str
    extent: Extent


class Sort(Interned):
    """Produces the keys in order, and the int32 or int64 columns that they came from.

    NaN of either sign is the largest key, and -0.0 ties with 0.0. In either direction, ties go to the lower column.

    A target may say what is `wanted`: the "values" alone; those at some `ranks`, which are per-row int64s; or the
    "columns" too, of the first `ranks[0]`. For those it gets a third row, to work in.
    """

    keys: "Node"
    extent: Extent
    descending: bool
    index_dtype: str
    wanted: Literal["all", "values", "ranks", "columns"]
    ranks: tuple["Node", ...]
    dtype = "state"

    @property
    def rows(self) -> tuple[Made, ...]:
        dtypes = (self.keys.dtype, self.index_dtype, "int64")[: {"all": 2, "columns": 3}.get(self.wanted, 1)]
        return tuple(Made(dtype, self.extent) for dtype in dtypes)


class Scan(Interned):
    """Produces a row for each field of a monoid: at each column, the join of `elements` up to and including it.

    A `reverse` scan joins from that column to the end instead. Either way a join's left side has the lower columns,
    so it need not commute. Unless `period` is 0, the row is cut into runs of that many columns, each scanned by itself.
    """

    monoid: Monoid
    extent: Extent
    elements: tuple["Node", ...]  # The state of one column alone.
    reverse: bool
    period: int
    dtype = "state"
    rows = property(lambda self: tuple(Made(each.dtype, self.extent) for each in self.elements))


class Scatter(Interned):
    """Produces a row of `size` zeros, to which each of `values` is sent at its int64 column, if there is such a one.

    Values that meet are added, or the last of them is kept.
    """

    values: "Node"
    columns: "Node"
    extent: Extent
    size: Extent
    combine: Literal["add", "last"]
    dtype = "state"
    rows = property(lambda self: (Made(self.values.dtype, self.size),))


class Loop(Interned):
    """`while condition: carried = updates`, for each row by itself. A row whose condition has failed is left as it is.

    `condition`, a per-row bool, and `updates` read the carried values as they are at the start of a round, through the
    `Carried`, `CarriedRow` and `Round` nodes that have its `label`. They may hold folds, producers and further loops.
    No loop has the label of one around it, and no two loops of a schedule share one.
    """

    label: int
    initial: tuple["Node", ...]
    condition: "Node"
    updates: tuple["Node", ...]
    extents: tuple[Extent | None, ...]  # Of each carried value; None for a per-row one.
    dtype = "state"
    rows = property(lambda self: tuple(map(Made, (each.dtype for each in self.initial), self.extents)))


class Carried(Interned):
    """A per-row value of a loop, at the start of a round."""

    label: int
    number: int
    dtype: str


class CarriedRow(Interned):
    """A row of a loop, at the start of a round."""

    label: int
    number: int
    dtype: str
    extent: Extent


class Round(Interned):
    """How many rounds a loop has finished. Rows that are still going round agree on it."""

    label: int
    dtype = "int64"


class Final(Interned):
    """A per-row value of a loop that has ended."""

    loop: Loop
    number: int
    dtype = property(lambda self: self.loop.initial[self.number].dtype)


class Produced(Interned):
    """One of the rows that a producer leaves in memory. It cannot be recomputed a column at a time."""

    producer: "Producer"
    number: int
    dtype = property(lambda self: self.producer.rows[self.number].dtype)
    extent = property(lambda self: self.producer.rows[self.number].extent)


InputRead: TypeAlias = Scalar | RowInput | Load
Producer: TypeAlias = Sort | Scan | Scatter | Loop  # It needs whole rows, and makes whole rows.
InMemory: TypeAlias = Load | Buffer | Produced | CarriedRow
InLoop: TypeAlias = Carried | CarriedRow | Round
Leaf: TypeAlias = Constant | Length | InputRead | Index | State | Other | InLoop
Node: TypeAlias = Leaf | Apply | Surrogate | Buffer | Remap | Gather | Fold | Field | Producer | Produced | Final


class Kind(NamedTuple):
    level: Level  # The least. It rises to that of an operand, unless the node reaches over the whole row.
    reach: Reach
    ends_a_pass: bool  # What reads it, as a field or at other columns, must wait until all of its columns are done.
    cost: int  # In additions of a vector, for the node alone. An op's is in the op table.


KINDS: dict[type, Kind] = {
    Constant: Kind(Level.UNIFORM, Reach.NONE, ends_a_pass=False, cost=0),
    Length: Kind(Level.UNIFORM, Reach.NONE, ends_a_pass=False, cost=0),
    Scalar: Kind(Level.UNIFORM, Reach.NONE, ends_a_pass=False, cost=0),
    RowInput: Kind(Level.ROW, Reach.NONE, ends_a_pass=False, cost=0),
    Load: Kind(Level.ELEMENT, Reach.OWN_COLUMN, ends_a_pass=False, cost=0),
    Index: Kind(Level.ELEMENT, Reach.COLUMN_NUMBER, ends_a_pass=False, cost=0),
    Apply: Kind(Level.UNIFORM, Reach.NONE, ends_a_pass=False, cost=0),
    Surrogate: Kind(Level.UNIFORM, Reach.NONE, ends_a_pass=False, cost=0),
    Buffer: Kind(Level.ELEMENT, Reach.NONE, ends_a_pass=True, cost=0),
    Remap: Kind(Level.ELEMENT, Reach.OTHER_COLUMNS, ends_a_pass=False, cost=0),
    Gather: Kind(Level.ROW, Reach.OTHER_COLUMNS, ends_a_pass=False, cost=60),
    State: Kind(Level.STATE, Reach.NONE, ends_a_pass=False, cost=0),
    Other: Kind(Level.STATE, Reach.NONE, ends_a_pass=False, cost=0),
    Fold: Kind(Level.ROW, Reach.WHOLE_ROW, ends_a_pass=True, cost=0),
    Field: Kind(Level.ROW, Reach.NONE, ends_a_pass=False, cost=0),
    Sort: Kind(Level.ROW, Reach.WHOLE_ROW, ends_a_pass=False, cost=0),
    Scan: Kind(Level.ROW, Reach.WHOLE_ROW, ends_a_pass=False, cost=0),
    Scatter: Kind(Level.ROW, Reach.WHOLE_ROW, ends_a_pass=False, cost=0),
    Loop: Kind(Level.ROW, Reach.WHOLE_ROW, ends_a_pass=False, cost=0),
    Carried: Kind(Level.ROW, Reach.NONE, ends_a_pass=False, cost=0),
    CarriedRow: Kind(Level.ELEMENT, Reach.OWN_COLUMN, ends_a_pass=False, cost=0),
    Round: Kind(Level.ROW, Reach.NONE, ends_a_pass=False, cost=0),
    Final: Kind(Level.ROW, Reach.NONE, ends_a_pass=False, cost=0),
    Produced: Kind(Level.ELEMENT, Reach.OWN_COLUMN, ends_a_pass=False, cost=0),
}
