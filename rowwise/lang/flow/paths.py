"""Paths through a body. At a branch the rows split, each arm is run under its own predicate, and they join again.

Variables are put back before each arm, and merged at the join. Rows, lists and objects are not: a write to one keeps
the old value for the rows that are elsewhere. `return`, `break`, `continue` and a handled `raise` end a path, and leave
it with a *catcher*, which joins it with the others that arrive there.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import CellType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from ...errors import TraceError
from ...ir import Node
from ...ir.extent import Extent
from ...ir.program import Check
from ..build import FALSE, TRUE
from ..tape import Tape, located
from ..values import Row
from .choices import merged
from .faults import Raised, is_faithful, place_of
from .guards import any_of, both, negated
from .memory import Memory
from .spares import revived, spares_of

if TYPE_CHECKING:
    from .frames import Frame


class PathEnded(BaseException):
    """No row goes on from here. It is no `Exception`, so that it passes through any handler of real code."""


class Arrival(NamedTuple):
    predicate: Node
    variables: list[Any]
    value: Any
    target: "Catcher | None" = None  # Where it is bound for, if that is beyond the catcher that has it.
    spares: Sequence[tuple[Row, Node]] = ()  # See `spares_of`.

    def revived(self) -> "Arrival":
        """A write on another path has not reached these rows, whatever memory they may share there."""
        if all(row.is_readable for row, _ in self.spares):
            return self
        variables, value = revived((tuple(self.variables), self.value), self.spares)
        return self._replace(variables=list(variables), value=value, spares=())


class Catcher:
    """`handles` says whether it takes an error. One that `intercepts` gets all that pass it."""

    def __init__(self, handles: Callable[[BaseException], bool] | None = None, intercepts: bool = False) -> None:
        self.handles, self.intercepts = handles, intercepts
        self.arrivals: list[Arrival] = []
        self.variable_count = 0
        self.opened_at = 0


class Rolled(NamedTuple):
    """A loop that is being rolled."""

    label: int
    most_rounds: Extent | None
    is_static: bool  # Whether it could be unrolled instead.
    follows_length: bool  # Whether its rounds may grow with the row.
    logged: int  # How long the memory's log was before it.


class Flow:
    """The interpreter's state in one trace."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.memory = Memory(self)
        self.frames: list[Frame] = []
        self.cells: list[CellType] = []  # The variables of all those frames.
        self.catchers: list[Catcher] = []
        self.rolled: list[Rolled] = []
        self.place: Callable[..., Any] = lambda function, /, *args, **kwargs: function(*args, **kwargs)
        self.handled: list[BaseException] = []  # For a bare `raise`.
        self.mixed: set[Node] = set()  # Numbers that are Python's in some rows, and NumPy's in others.
        self.size_comparisons = 0
        self.unrolled_rounds = 0
        self.warnings_raise = False
        self.last_uncaught: BaseException | None = None

    @property
    def is_certain(self) -> bool:
        """Whether every row runs this statement, and just once."""
        return self.tape.predicate is TRUE and not self.rolled

    @contextmanager
    def scope(self, frame: "Frame", cells: Iterable[CellType]) -> Iterator[None]:
        count = len(self.cells)
        self.frames.append(frame)
        self.cells += cells
        try:
            yield
        finally:
            self.frames.pop()
            del self.cells[count:]

    def variables(self, count: int | None = None) -> list[Any]:
        return [cell.cell_contents for cell in self.cells[:count]]

    def restore(self, variables: Sequence[Any]) -> None:
        for cell, value in zip(self.cells, variables, strict=False):
            cell.cell_contents = value

    def waiting(self) -> int:
        """How many paths have left for the catchers around this statement."""
        return sum(len(each.arrivals) for each in self.catchers)

    def follow(self, run: Callable[[], Any]) -> Arrival | None:
        """Runs a path, and tells how it has ended up, unless it has gone elsewhere."""
        try:
            try:
                value = run()
            except Exception as error:
                if not is_faithful(self.tape, error):
                    raise
                self.throw(error)
        except PathEnded:
            return None
        return self._arrival(self.variables(), value)

    def _arrival(self, variables: list[Any], value: Any, target: Catcher | None = None) -> Arrival:
        return Arrival(self.tape.predicate, variables, value, target, spares_of([*variables, value]))

    def resume(self, arrival: Arrival, run: Callable[[], Any]) -> Arrival | None:
        self.tape.predicate = arrival.predicate
        self.restore(arrival.revived().variables)
        return self.follow(run)

    def branch(self, condition: Node, chosen: Callable[[], Any], other: Callable[[], Any] = lambda: None) -> Any:
        if condition is TRUE or condition is FALSE:
            return chosen() if condition is TRUE else other()
        return self.split([(condition, chosen), (negated(condition), other)])

    def split(self, arms: Iterable[tuple[Node, Callable[[], Any]]]) -> Any:
        """Each row must pass just one of the guards."""
        self.tape.charge()
        start, waiting = self._arrival(self.variables(), None), self.waiting()
        arrivals, guards = [], []
        for guard, run in arms:
            predicate = both(start.predicate, guard)
            if predicate is not FALSE and (arrival := self.resume(start._replace(predicate=predicate), run)):
                arrivals.append(arrival)
                guards.append(guard)
        return self.join(arrivals, start.predicate if self.waiting() == waiting else None, guards)

    def join(self, arrivals: Sequence[Arrival], predicate: Node | None, guards: Sequence[Node] = ()) -> Any:
        """Goes on with all of these paths. `predicate` is for when no row has left for a catcher since they split."""
        if not arrivals:
            raise PathEnded
        arrivals = [each.revived() for each in arrivals]
        self.tape.predicate = predicate or any_of(each.predicate for each in arrivals)
        variables, value = arrivals[-1].variables, arrivals[-1].value
        for guard, each in reversed(list(zip(guards or [a.predicate for a in arrivals], arrivals[:-1], strict=False))):
            value = merged(self, guard, each.value, value)
            pairs = zip(each.variables, variables, strict=False)
            variables = [own if own is other else merged(self, guard, own, other) for own, other in pairs]
        self.restore(variables)
        return value

    def within(self, catcher: Catcher, run: Callable[[], Any]) -> Arrival | None:
        catcher.variable_count, catcher.opened_at = len(self.cells), self.memory.tick()
        self.catchers.append(catcher)
        try:
            return self.follow(run)
        finally:
            self.catchers.pop()

    def gather(self, catcher: Catcher, run: Callable[[], Any]) -> Any:
        """Runs a path, and joins what is left of it with all that have left for `catcher`."""
        entry, waiting = self.tape.predicate, self.waiting()
        last = self.within(catcher, run)
        arrivals = [*catcher.arrivals, last] if last else catcher.arrivals
        return self.join(arrivals, entry if self.waiting() == waiting else None)

    def leave(self, target: Catcher, value: Any = None) -> NoReturn:
        first = next(each for each in reversed(self.catchers) if each is target or each.intercepts)
        first.arrivals.append(self._arrival(self.variables(first.variable_count), value, target))
        raise PathEnded

    @property
    def has_handlers(self) -> bool:
        return any(each.handles for each in self.catchers)

    def handler_for(self, error: BaseException) -> Catcher | None:
        return next((each for each in reversed(self.catchers) if each.handles and each.handles(error)), None)

    def throw(self, error: BaseException) -> NoReturn:
        """Raises it in the rows of this path."""
        if handler := self.handler_for(error):
            self.leave(handler, error)
        if self.is_certain:
            self.tape.faults.append(error)
            raise error
        place, note = place_of(error), "a row has raised this"
        note = f"{place}: {note}" if place else located(note, in_body=True)
        raised: Any = Raised.of(error)  # mypy does not see that a named tuple can be called.
        self.tape.checks.setdefault(self.tape.predicate, Check(self.tape.predicate, raised, note))
        self.last_uncaught = error
        raise PathEnded

    def throw_where(self, condition: Node, error: BaseException) -> None:
        self.branch(condition, lambda: self.throw(error))

    def diverts(self, failed: Node, kind: type[Exception], message: str) -> bool:
        """Sends the rows that fail a check to the body's handler, if it has one. No handler takes a refusal."""
        is_handled = self.has_handlers and kind is not TraceError and self.handler_for(kind(message)) is not None
        if is_handled:
            self.throw_where(failed, kind(message))
        return is_handled
