"""The rule for `match`."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from ...ir import Node
from ..build import FALSE, TRUE
from ..tape import untraceable
from ..values import Traced
from . import calls, members, operators
from .choices import Choice, for_each_option
from .frames import Frame, rule
from .guards import any_of, both
from .iteration import Lazy
from .numbers import python_bool


@rule(ast.Match)
def _match(frame: Frame, node: ast.Match) -> None:
    flow, subject = frame.flow, frame.run(node.subject)

    def from_case(position: int) -> None:
        if position < len(node.cases):
            case = node.cases[position]
            holds = _matches(frame, case.pattern, subject)
            if guard := case.guard:
                passes = flow.branch(holds, lambda: python_bool(flow.tape, frame.test(guard)), lambda: False)
                holds = operators.truth(flow, passes)
            flow.branch(holds, partial(frame.run_all, case.body), partial(from_case, position + 1))

    from_case(0)


def _all_match(frame: Frame, patterns: Iterable[ast.pattern], values: Iterable[Any]) -> Node:
    return reduce(both, map(partial(_matches, frame), patterns, values), TRUE)


def _matches(frame: Frame, pattern: ast.pattern, value: Any) -> Node:
    flow = frame.flow
    if type(value) is Choice:
        each = for_each_option(flow, lambda _, own: python_bool(flow.tape, _matches(frame, pattern, own)), value)
        return operators.truth(flow, each)
    match pattern:
        case ast.MatchValue(wanted):
            return operators.truth(flow, operators.compared(flow, ast.Eq, value, frame.run(wanted)))
        case ast.MatchSingleton(constant):
            return operators.truth(flow, operators.compared(flow, ast.Is, value, constant))
        case ast.MatchAs(inner, name):
            holds = _matches(frame, inner, value) if inner else TRUE
            if name:
                flow.branch(holds, partial(frame.store, name, value))
            return holds
        case ast.MatchStar(name):
            return _matches(frame, ast.MatchAs(None, name), flow.memory.born(value))
        case ast.MatchOr(patterns):
            return any_of(_matches(frame, each, value) for each in patterns)
        case ast.MatchClass(spelled, positional, names, named):
            if not calls.call(flow, isinstance, value, kind := frame.run(spelled)):
                return FALSE
            fields = getattr(kind, "__match_args__", None)
            given = [value] if fields is None else [members.attribute(flow, value, name) for name in fields]
            given = given[: len(positional)] + [members.attribute(flow, value, name) for name in names]
            return _all_match(frame, [*positional, *named], given)
        case ast.MatchSequence(patterns) if not isinstance(value, Lazy):
            if isinstance(value, str | bytes | Traced) or not isinstance(value, Sequence):
                return FALSE
            parts = list(value)
            for star in (at for at, each in enumerate(patterns) if isinstance(each, ast.MatchStar)):
                if (rest := len(parts) - len(patterns) + 1) >= 0:
                    parts[star : star + rest] = [parts[star : star + rest]]
            return _all_match(frame, patterns, parts) if len(parts) == len(patterns) else FALSE
        case ast.MatchMapping(spellings, patterns, None):
            keys = [*map(frame.run, spellings)]
            has_all = isinstance(value, Mapping) and all(key in value for key in keys)
            return _all_match(frame, patterns, (members.item(flow, value, key) for key in keys)) if has_all else FALSE
    raise untraceable("this pattern cannot be traced: write it with `if`")
