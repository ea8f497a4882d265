"""The rules for `raise`, `assert`, `try` and `with`.

A handler takes the rows that would raise, as a branch does. It takes a refusal only if it names `TraceError`.
"""

import ast
import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

from ...errors import TraceError
from ..tape import fault, refusals
from . import calls, members
from .choices import UNBOUND, for_each_option
from .faults import is_faithful, is_refusal
from .frames import Frame, rule
from .guards import negated
from .paths import Arrival, Catcher, Flow, PathEnded
from .statements import assign


class _Clause(NamedTuple):
    kinds: Callable[[], Any]  # Python looks at them only once there is an error.
    handle: Callable[[BaseException], None]


def _message(frame: Frame, node: ast.expr) -> Any:
    """What cannot be traced is no reason to lose the error that it was to describe."""
    known, predicate = len(refusals.get([])), frame.flow.tape.predicate
    try:
        return frame.run(node)
    except TraceError:
        if frame.flow.tape.predicate is not predicate:
            raise
        del refusals.get([])[known:]
        return ast.unparse(node)


def _throw(flow: Flow, error: Any) -> NoReturn:
    flow.throw(error() if isinstance(error, type) else error)


@rule(ast.Raise)
def _raise(frame: Frame, node: ast.Raise) -> None:
    match node.exc:
        case None if frame.flow.handled:
            error: Any = frame.flow.handled[-1]
        case None:
            raise fault(RuntimeError, "No active exception to reraise")
        case ast.Call(kind, [message], []) if not isinstance(message, ast.Starred):
            error = calls.call(frame.flow, frame.run(kind), _message(frame, message))
        case given:
            error = frame.run(given)
    if isinstance(error, TraceError) and is_refusal(error):
        raise error
    for_each_option(frame.flow, _throw, error)


@rule(ast.Assert)
def _assert(frame: Frame, node: ast.Assert) -> None:
    def fail() -> None:
        frame.flow.throw(AssertionError(_message(frame, node.msg) if node.msg else ast.unparse(node.test)))

    if __debug__:
        frame.flow.branch(negated(frame.test(node.test)), fail)


def _guarded(flow: Flow, body: Callable[[], Any], clauses: Sequence[_Clause], orelse: Callable[[], Any]) -> None:
    def clause_for(error: BaseException) -> _Clause | None:
        return next((each for each in clauses if isinstance(error, each.kinds())), None)

    entry, waiting, depth = flow.tape.predicate, flow.waiting(), len(flow.rolled)
    catcher = Catcher(lambda error: clause_for(error) is not None)
    try:
        last = flow.within(catcher, body)
    except Exception as error:
        # Paths that were under way are lost, so a refusal can be caught only if there were none.
        is_whole = flow.tape.predicate is entry and (flow.waiting(), len(flow.rolled)) == (waiting, depth)
        clause = clause_for(error) if is_refusal(error) and is_whole and not catcher.arrivals else None
        if clause is None or TraceError not in (kinds if isinstance(kinds := clause.kinds(), tuple) else [kinds]):
            raise
        refusals.get([])[:] = [each for each in refusals.get([]) if each is not error]
        clause.handle(error)
        return

    by_kind: dict[type, list[Arrival]] = {}
    for each in catcher.arrivals:
        by_kind.setdefault(type(each.value), []).append(each)

    def handle(arrivals: list[Arrival]) -> None:
        flow.join([each._replace(value=None) for each in arrivals], None)
        clause = clause_for(error := arrivals[0].value)
        assert clause is not None
        clause.handle(error)

    ends = [last and flow.resume(last, orelse), *(flow.follow(partial(handle, each)) for each in by_kind.values())]
    flow.join([each for each in ends if each], entry if flow.waiting() == waiting else None)


def _clause(frame: Frame, node: ast.ExceptHandler) -> _Clause:
    def handle(error: BaseException) -> None:
        frame.flow.handled.append(error)
        try:
            if node.name:
                frame.store(node.name, error)
            frame.run_all(node.body)
            if node.name:
                frame.store(node.name, UNBOUND)
        finally:
            frame.flow.handled.pop()

    return _Clause(lambda: frame.run(node.type) if node.type else BaseException, handle)


def _with_cleanup(flow: Flow, body: Callable[[], Any], cleanup: Callable[[], Any]) -> None:
    catcher = Catcher(intercepts=True)
    try:
        last = flow.within(catcher, body)
    except Exception as error:
        if is_faithful(flow.tape, error):
            cleanup()
        raise

    def pass_on(arrival: Arrival) -> None:
        cleanup()
        assert arrival.target is not None
        flow.leave(arrival.target, arrival.value)

    for each in map(Arrival.revived, catcher.arrivals):
        flow.resume(each, partial(pass_on, each))
    if not last or not flow.resume(last, cleanup):
        raise PathEnded


@rule(ast.Try)
def _try(frame: Frame, node: ast.Try) -> None:
    body, orelse, cleanup = (partial(frame.run_all, each) for each in (node.body, node.orelse, node.finalbody))
    guarded = partial(_guarded, frame.flow, body, [_clause(frame, each) for each in node.handlers], orelse)
    _with_cleanup(frame.flow, guarded, cleanup) if node.finalbody else guarded()


@rule(ast.With)
def _with(frame: Frame, node: ast.With, start: int = 0) -> None:
    """The manager is entered and left just once, while tracing, whichever rows get here."""
    if start == len(node.items):
        frame.run_all(node.body)
        return
    flow, item, inside = frame.flow, node.items[start], partial(_with, frame, node, start + 1)
    manager = frame.run(item.context_expr)
    if type(manager) is contextlib.suppress:
        _guarded(flow, inside, [_Clause(lambda: vars(manager)["_exceptions"], lambda _: None)], lambda: None)
        return
    leave, warnings_raise = members.attribute(flow, manager, "__exit__"), flow.warnings_raise
    entered = calls.call(flow, members.attribute(flow, manager, "__enter__"))
    try:
        if item.optional_vars:
            assign(frame, item.optional_vars, entered)
        inside()
    except Exception as error:
        if not leave(type(error), error, error.__traceback__) or not is_faithful(flow.tape, error):
            raise
    except BaseException:
        leave(None, None, None)
        raise
    else:
        leave(None, None, None)
    finally:
        flow.warnings_raise = warnings_raise
