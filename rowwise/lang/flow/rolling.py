"""Tracing a loop as an `ir.Loop`.

Within a round the predicate starts as true, since the loop itself leaves alone the rows that are not going round. A
`break`, a `return` or a handled error is an *exit*: the loop carries which one a row has taken, and that stops the row.
"""

from collections.abc import Callable, Hashable
from functools import partial, reduce
from typing import Any

from ... import ir
from ...ir import Node
from ...ir.counters import closed_forms, with_counters
from ...ir.program import Check
from .. import ranges
from ..attempts import TooLong
from ..build import FALSE, TRUE, op
from ..operands import node_as
from ..tape import refusal, untraceable
from ..values import Row, Traced
from .carrying import Carrier
from .choices import Choice, merged, options_of, present
from .forms import Leaf, Older
from .guards import any_of, both, is_possible, negated
from .memory import Slot
from .paths import Arrival, Catcher, Flow, Rolled

_MOST_PASSES = 8

_Exit = tuple[Catcher, type | None]  # Where it leads, and the class of its error.


def roll(flow: Flow, site: Hashable, count: Any, body: Callable[[Traced], Any], follows_length: bool) -> None:
    """Runs `count` rounds or, if that is None, until a row leaves. `site` is None unless it could be unrolled."""
    tape = flow.tape
    label, limit = next(tape.labels), None if count is None else node_as(count, "int64")
    most = None if limit is None else ranges.highest(tape, limit)
    tape.ranges[ir.Round(label)] = 0, None if most is None else most - 1
    tape.has_rolled_static |= site is not None
    flow.restore([_narrowed(tape.predicate, each) for each in flow.variables()])
    rolled = Rolled(label, most, site is not None, follows_length, len(flow.memory.log))
    try:
        _Rolling(flow, rolled, limit, body).run()
    except Exception:
        tape.failed_loop = tape.failed_loop or site
        raise


def _narrowed(predicate: Node, value: Any) -> Any:
    """Without the options that no row here has, since a round does not know how its rows came to it."""
    options = (
        [each for each in options_of(value) if is_possible(both(predicate, each[0]))] if type(value) is Choice else []
    )
    return value if not options else options[0][1] if len(options) == 1 else Choice(options)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is Choice:
        return Choice([(guard, _mapped(function, each)) for guard, each in value.options])
    return tuple(_mapped(function, each) for each in value) if type(value) is tuple else function(value)


def _carried(label: int, number: int, leaf: Leaf) -> Node:
    if leaf.extent is None:
        return ir.Carried(label, number, leaf.dtype)
    return ir.CarriedRow(label, number, leaf.dtype, leaf.extent)


class _Rolling:
    def __init__(self, flow: Flow, rolled: Rolled, limit: Node | None, body: Callable[[Traced], Any]) -> None:
        self._flow, self._rolled, self._limit, self._body = flow, rolled, limit, body
        self._exits: dict[_Exit, Any] = flow.memory.born({})  # None, or a tuple of the value that it has left with.
        self._errors: dict[_Exit, BaseException] = {}
        self._boxes: dict[int, Older] = {}
        self._carrier = Carrier(flow, rolled.label)

    def run(self) -> None:
        tape, carrier, label = self._flow.tape, self._carrier, self._rolled.label
        around, tape.innermost = tape.innermost, label
        for _ in range(_MOST_PASSES):
            layout, leaves = carrier.layout, carrier.leaves
            carrier.begin([_carried(label, number, leaf) for number, leaf in enumerate(leaves)])
            has_left = any_of(self._guard_of(key) for key in self._exits)
            checks = self._one_round()
            if (updates := carrier.end(lambda known=layout: carrier.layout == known)) is not None:
                tape.innermost = around
                self._finish(leaves, updates, has_left, checks)
                return
        raise untraceable(
            "a variable of this loop keeps changing its length or its kind: append to a list, or fill a row in place"
        )

    def _guard_of(self, key: _Exit) -> Node:
        return any_of(guard for guard, value in options_of(self._exits[key]) if value is not None)

    def _one_round(self) -> list[Check]:
        flow, tape, catcher = self._flow, self._flow.tape, Catcher(intercepts=True)
        around = tape.predicate, tape.checks
        tape.predicate, tape.checks = TRUE, {}
        flow.rolled.append(self._rolled)
        round = Traced(tape, ir.Round(self._rolled.label), "int64", weak=True)
        last = flow.within(catcher, partial(self._body, round))
        taken: dict[_Exit, Any] = dict.fromkeys(self._exits)
        for each in map(Arrival.revived, catcher.arrivals):
            key, value = self._exit_of(each)
            taken[key] = merged(flow, each.predicate, (value,), taken.get(key))
        if ends := [each._replace(value=None) for each in (*catcher.arrivals, last) if each]:
            flow.join(ends, TRUE)
        for key, value in taken.items():
            self._exits.setdefault(key, None)
            flow.memory.replace(Slot(self._exits, key), value)
        flow.rolled.pop()
        checks = list(tape.checks.values())
        tape.predicate, tape.checks = around
        return checks

    def _exit_of(self, arrival: Arrival) -> tuple[_Exit, Any]:
        assert arrival.target is not None
        if not arrival.target.handles:
            return (arrival.target, None), _mapped(self._boxed, arrival.value)
        if self._flow.memory.holds_traced([arrival.value.args, vars(arrival.value)]):
            raise untraceable("an error that leaves a loop cannot hold traced values: keep them in variables")
        self._errors.setdefault(key := (arrival.target, type(arrival.value)), arrival.value)
        return key, None

    def _boxed(self, value: Any) -> Any:
        is_older = type(value := self._flow.memory.current(value)) is Row and value._born < self._rolled.label
        return self._boxes.setdefault(id(value), Older(value)) if is_older else value

    def _finish(self, leaves: list[Leaf], updates: list[Node], has_left: Node, checks: list[Check]) -> None:
        flow, tape, label, limit = self._flow, self._flow.tape, self._rolled.label, self._limit
        if limit is None and not self._exits and not checks:
            raise refusal(TooLong, "this loop never ends: nothing that it changes reaches its condition, or a break")
        faults = [ir.Carried(label, len(leaves) + number, "bool") for number in range(len(checks))]
        tests = [tape.predicate, negated(has_left), *([] if limit is None else [op("less", ir.Round(label), limit)])]
        if self._rolled.most_rounds is None:  # What a row holds after a fault could keep it going for ever.
            tests += map(negated, [*faults, *tape.checks])
        loop = ir.Loop(
            label,
            (*self._carrier.initial(), *[FALSE] * len(faults)),
            reduce(both, tests),
            (*updates, *(op("bitwise_or", old, each.failed) for old, each in zip(faults, checks, strict=True))),
            (*(leaf.extent for leaf in leaves), *[None] * len(faults)),
        )
        known = closed_forms(loop, limit) if limit is not None and not self._exits else {}
        loop = with_counters(loop)
        ends = [
            known.get(number) or (ir.Final if extent is None else ir.Produced)(loop, number)
            for number, extent in enumerate(loop.extents)
        ]
        self._carrier.finish(ends[: len(leaves)])
        for failed, check in zip(ends[len(leaves) :], checks, strict=True):
            tape.checks[failed] = check._replace(failed=failed, is_shown=False)

        arms: list[tuple[Node, Any]] = [(self._guard_of(key), partial(self._leave, key)) for key in self._exits]
        if limit is not None:
            arms.append((negated(any_of(guard for guard, _ in arms)), lambda: None))
        flow.split(arms)

    def _leave(self, key: _Exit) -> None:
        (value,) = next(value for _, value in options_of(self._exits[key]) if value is not None)
        value = _mapped(lambda each: each.row if type(each) is Older else each, value)
        self._flow.leave(key[0], self._errors.get(key) or present(self._flow, value, NameError))
