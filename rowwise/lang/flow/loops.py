"""Running a loop. It is *unrolled* if its rounds are few or cost nothing, or else *rolled*: traced as a loop."""

from collections.abc import Callable, Hashable
from typing import Any

from ...ir import Node
from ...ir.extent import Extent
from ..attempts import TooDeep, TooLong
from ..build import FALSE, TRUE
from ..sizes import static_extent
from ..tape import Tape, located, refusal, untraceable
from . import iteration, rolling
from .choices import Choice, for_each_option
from .guards import negated
from .paths import Catcher, Flow

FEW_ROUNDS = 8
# The operations that a loop may take unrolled. One that may follow the row's length gets fewer, so that a trace does
# not grow with that. Others get more, since whole-row arithmetic fuses only if it is unrolled.
_BUDGET, _BUDGET_ALONG_ROW = 600, 100
MOST_UNROLLED_ROUNDS = 100_000  # In one trace.
_MOST_PLAIN_ROUNDS = 10**8  # A counted loop may then still run as plain Python, if the body needs no interpreter.


def is_short(tape: Tape, count: Extent) -> bool:
    return tape.assumptions.is_less(count, FEW_ROUNDS + 1)


def _count_round(flow: Flow, is_sure_to_end: bool = False) -> None:
    flow.unrolled_rounds += 1
    if flow.unrolled_rounds > MOST_UNROLLED_ROUNDS:
        raise refusal(
            TooDeep if is_sure_to_end else TooLong,
            f"loops that do not depend on the data have passed the limit of {MOST_UNROLLED_ROUNDS:,} rounds while "
            "tracing: see that this one ends, or compute its result outside the body",
        )


def for_each(flow: Flow, node: Hashable, iterable: Any, body: Callable[[Any], Any]) -> None:
    """`node` tells this loop from others, along with the user's line."""
    if type(iterable) is Choice:
        for_each_option(flow, lambda _, option: for_each(flow, node, option, body), iterable)
    elif type(iterable) is iteration.Generator and iterable.is_fresh:
        iterable.take()
        iterable.push(body)
    elif (source := iteration.counted(flow, iterable)) is not None:
        if isinstance(source, iteration.LazyIterator):
            source.take()
        _over(flow, (node, located("")), source, body, is_along_row=type(iterable) is not range)
    else:
        for each in iteration.natively(flow, iterable):
            _count_round(flow)
            body(each)


def _over(flow: Flow, site: Hashable, source: iteration.Lazy, body: Callable[[Any], Any], is_along_row: bool) -> None:
    tape, count, done = flow.tape, source.count, 0
    extent, may_roll = static_extent(count), tape.attempt.may_roll(site)
    is_along_row |= tape.assumptions.is_tied

    def one_round(position: Any) -> None:
        body(source.at(position))
        if static_extent(source.count) != extent or (extent is None and source.count._node is not count._node):
            raise untraceable("a list cannot change its length in a loop over it: loop over a copy")

    if extent is not None and (isinstance(extent, int) or not may_roll or is_short(tape, extent)):
        total, budget = tape.assumptions.fixed(extent), _BUDGET_ALONG_ROW if is_along_row else _BUDGET
        while done < total:
            _count_round(flow, total <= _MOST_PLAIN_ROUNDS)
            before = tape.operations
            one_round(done)
            done += 1
            if may_roll and total - done >= FEW_ROUNDS and (tape.operations - before) * (total - done) > budget:
                break
        else:
            return
    first = done
    site = None if extent is None else site
    rolling.roll(flow, site, count - first, lambda round: one_round(round + first), is_along_row)


def repeat_while(flow: Flow, node: Hashable, test: Callable[[], Node], body: Callable[[], Any]) -> None:
    tape, site, ended = flow.tape, (node, located("")), Catcher()
    entry, start = tape.predicate, tape.operations

    def one_round(_: Any) -> None:
        body()
        flow.branch(negated(test()), lambda: flow.leave(ended))

    while True:
        comparisons = flow.size_comparisons
        if (holds := test()) is FALSE:
            return
        follows_length = flow.size_comparisons > comparisons or tape.assumptions.is_tied
        budget = _BUDGET_ALONG_ROW if follows_length else _BUDGET
        is_worth_rolling = flow.size_comparisons > comparisons or tape.predicate is not entry
        if holds is not TRUE or (
            tape.attempt.may_roll(site) and (is_worth_rolling or tape.operations - start > budget)
        ):
            break
        _count_round(flow)
        body()
    rolled = lambda: rolling.roll(flow, site if holds is TRUE else None, None, one_round, follows_length)  # noqa: E731
    flow.branch(holds, lambda: flow.gather(ended, rolled))
