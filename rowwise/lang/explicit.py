"""The explicit layer: folds, terminals and caches, under the names of Mojo's `algorithm.rowwise`."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .. import ir
from . import flow
from .folding import ReduceOp, State, column_numbers, fold
from .indexing import take
from .monoids import Extreme
from .operands import as_row, broadcast, converted, extent_of, map_values, name_of, tape_of
from .promotion import sum_dtype
from .scans import on_elements, running, scan_states
from .selections import compacted, count_of, first, refuse_empty
from .tape import Tape, fault, untraceable
from .values import Row, Traced, overload
from .windows import checked_window, over_windows, window_states


def _callback(row: Row, function: Callable[[Row, Row], Any]) -> Any:
    if not callable(function):
        raise untraceable(f"expected a function such as lambda tile, index: tile * 2, not {function!r}")
    return flow.call(function, row.copy(), column_numbers(row))


def _across(row: Row, value: Any) -> Row:
    if isinstance(value, tuple | dict):
        raise untraceable("this callback must return one value: for several, make a call for each")
    result: Row = broadcast(value, row)[0]
    return result


def _joined_state(row: Row, op: ReduceOp, tile_fn: Callable[..., State] | None = None) -> Any:
    if isinstance(op, Extreme):
        refuse_empty(row, f"an empty row has no {type(op).__name__}: check the array's shape")
    return fold(row, op, tile_fn)


def _contributions(row: Row, contribute: Callable[[Row, Row], Any] | None) -> Row:
    return row if contribute is None else _across(row, _callback(row, contribute))


@overload("reduce")
def _reduce_and_finish(row: Row, op: ReduceOp, contribute: Callable[[Row, Row], Any] | None) -> Any:
    state = _joined_state(_contributions(row, contribute), op)
    return op.finish(state)


def _in_result_dtype(row: Row, op: ReduceOp) -> tuple[str | None, Row]:
    """The name of the scan that a supplied monoid has, if it has one."""
    name = vars(type(op)).get("_name")
    if name in ("sum", "product"):
        return name, converted(row, sum_dtype(name_of(row)))  # type: ignore[return-value]
    return name if name in ("max", "min") else None, row


@overload("scan")
def _scan(row: Row, op: ReduceOp, contribute: Callable[[Row, Row], Any] | None, reverse: bool) -> Any:
    name, row = _in_result_dtype(_contributions(row, contribute), op)
    return running(name, row, bool(reverse)) if name else op.finish(scan_states(row, op, bool(reverse)))


@overload("moving")
def _moving(row: Row, op: ReduceOp, window: int, contribute: Callable[[Row, Row], Any] | None) -> Any:
    name, row = _in_result_dtype(_contributions(row, contribute), op)
    window = checked_window(window)
    if name:
        return on_elements(lambda own: over_windows(name, own, window), row)
    return op.finish(map_values(lambda each: first(each, count_of(row)), window_states(compacted(row), op, window)))


@overload("elementwise")
def _elementwise(row: Row, g: Callable[[Row, Row], Any]) -> Any:
    return map_values(lambda value: _across(row, value), _callback(row, g))


class Partial(Traced):
    """One participant's share of a reduction. Only `pjoin` can read it."""

    __slots__ = ("_op", "_state")

    def __init__(self, tape: Tape, op: ReduceOp, state: Any) -> None:
        self._tape, self._op, self._state = tape, op, state

    def __getattr__(self, name: Any) -> NoReturn:
        if isinstance(name, str) and name.startswith("__"):
            raise AttributeError(name)
        raise untraceable("rw.reduce gives one participant's partial state, which cannot be read: rw.pjoin it first")

    __getitem__ = __getattr__

    def __iter__(self) -> NoReturn:
        self.__getattr__("state")

    def __repr__(self) -> str:
        return f"<partial {type(self._op).__name__}>"


def reduce(row: Row, op: ReduceOp, tile_fn: Callable[..., State] | None = None) -> Partial:
    """One participant's partial state of `op` over `row`. `tile_fn(state, tile, index)` replaces `op.accumulate`."""
    if not isinstance(row, Row):
        raise untraceable(f"rw.reduce takes a per-element value of a body, not {row!r}: run the body with rw.launch")
    return Partial(row._tape, op, _joined_state(row, op, tile_fn))


def pjoin(partial: Partial) -> Any:
    """Joins the participants' partial states, and returns the finished result."""
    if not isinstance(partial, Partial):
        raise untraceable("rw.pjoin takes what rw.reduce returns; the result of row.reduce is joined already")
    return partial._op.finish(partial._state)


@overload("once")
def once(value: Any) -> Any:
    """The per-row terminal: `value`, to be written once for each row. It must not be per element."""

    def per_row(each: Any) -> Any:
        if isinstance(each, Traced) and each._node and each.ndim:
            raise untraceable("emit and rw.once take a per-row value: reduce this one first, or use row.elementwise")
        return each

    return map_values(per_row, value)


class RowCache(Row):
    """A `Row` that is staged for later phases where it fits, and recomputed where it does not."""

    __slots__ = ("_shared",)
    _shared: bool

    @property
    def shared(self) -> bool:
        """Whether it asked for a strip that every participant can read."""
        return self._shared

    def load(self, index: Any) -> Any:
        """Its value at any column, from the staged strip."""
        return take(self, index, staged=True)

    def recompute(self, index: Any) -> Any:
        """Its value at any column, computed again from the input."""
        node = self._node.value if isinstance(self._node, ir.Buffer) else self._node
        return take(Row(self._tape, node, name_of(self), extent=extent_of(self)), index)


@overload("cache")
def _cache(row: Row, compute: Callable[[Row, Row], Any], shared: bool) -> RowCache:
    value = _across(row, _callback(row, compute))
    if value._node.level == ir.Level.STATE:
        raise untraceable("a monoid's running state cannot be cached: cache what goes into it")
    node = ir.Buffer(value._node, value._bound, bool(shared))
    cached = RowCache(row._tape, node, name_of(value), extent=extent_of(value))
    cached._shared = bool(shared)
    return cached


def index(x: Any) -> Any:
    """The column numbers of the row `x`, as int64."""
    if not isinstance(x, Traced):
        return np.arange(np.size(x), dtype=np.int64)
    if not isinstance(x, Row):
        raise untraceable("rw.index takes a per-element value, but this is one number for each row")
    return column_numbers(x)


def strided_load(row: Any, index: Any, stride: int) -> Any:
    """`row[index * stride]`, with a static stride: 0 is a broadcast, and 1 a plain load."""
    if not isinstance(stride, int | np.integer):
        raise untraceable(f"the stride of rw.strided_load must be a static int, not {stride!r}: write row[index * s]")
    tape = tape_of(row, index)
    if tape is None:
        return np.asarray(row)[np.asarray(index) * stride]
    if isinstance(index, Traced):
        if "int" not in name_of(index):
            raise fault(IndexError, f"an index must be an integer, not {name_of(index)}: convert it with .astype")
        if stride == 0:
            return broadcast(take(as_row(tape, row), 0), index)[0]
        index = index if stride == 1 else converted(index, "int64")
    return take(as_row(tape, row), np.multiply(index, int(stride)))
