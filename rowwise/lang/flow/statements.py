"""The rules for statements, other than those that raise and handle errors."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from ..tape import fault
from . import calls, effects, functions, members, operators
from .choices import UNBOUND, Choice, for_each_option
from .frames import Frame, rule
from .iteration import unpacked
from .loops import for_each, repeat_while
from .paths import Catcher

rule(ast.Pass, ast.Nonlocal, ast.Global)(lambda frame, node: None)
rule(ast.Expr)(lambda frame, node: frame.run(node.value))
rule(ast.Return)(lambda frame, node: frame.flow.leave(frame.returns, node.value and frame.run(node.value)))
rule(ast.Break)(lambda frame, node: frame.flow.leave(frame.loops[-1][0]))
rule(ast.Continue)(lambda frame, node: frame.flow.leave(frame.loops[-1][1]))


def assign(frame: Frame, target: ast.expr, value: Any) -> None:
    match target:
        case ast.Name(name):
            frame.store(name, value)
        case ast.Attribute(owner, name):
            members.set_attribute(frame.flow, frame.run(owner), name, value)
        case ast.Subscript(owner, key):
            members.set_item(frame.flow, frame.run(owner), frame.run(key), value)
        case ast.Starred(inner):
            assign(frame, inner, value)
        case ast.Tuple() | ast.List() if type(value) is Choice:
            for_each_option(frame.flow, lambda _, option: assign(frame, target, option), value)
        case ast.Tuple(targets) | ast.List(targets):
            for each, part in zip(targets, _parts_for(frame, targets, value), strict=True):
                assign(frame, each, part)


def _parts_for(frame: Frame, targets: list[ast.expr], value: Any) -> list[Any]:
    star = next((position for position, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    parts = unpacked(frame.flow, value, len(targets) if star is None else None)
    if star is not None and (rest := len(parts) - len(targets) + 1) >= 0:
        parts[star : star + rest] = [frame.flow.memory.born(parts[star : star + rest])]
    if len(parts) != len(targets):
        how = "too many" if len(parts) > len(targets) else "not enough"
        raise fault(ValueError, f"{how} values to unpack (expected {len(targets)})")
    return parts


@rule(ast.Assign, ast.AnnAssign)
def _assign(frame: Frame, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        value = frame.run(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(frame, target, value)


@rule(ast.AugAssign)
def _augmented(frame: Frame, node: ast.AugAssign) -> None:
    flow, target = frame.flow, node.target
    store: Callable[[Any], None]
    if isinstance(target, ast.Name):
        old, store = frame.load(target.id), partial(frame.store, target.id)
    elif isinstance(target, ast.Attribute):
        owner = frame.run(target.value)
        old, store = (
            members.attribute(flow, owner, target.attr),
            partial(members.set_attribute, flow, owner, target.attr),
        )
    else:
        owner, key = frame.run(target.value), frame.run(target.slice)
        old, store = members.item(flow, owner, key), partial(members.set_item, flow, owner, key)
    new = operators.binary(flow, type(node.op), old, frame.run(node.value), in_place=True)
    if new is not old or not isinstance(target, ast.Name):
        store(new)


@rule(ast.Delete)
def _delete(frame: Frame, node: ast.Delete) -> None:
    for target in node.targets:
        match target:
            case ast.Name(name):
                frame.store(name, UNBOUND)
            case ast.Attribute(owner, name):
                calls.call(frame.flow, delattr, frame.run(owner), name)
            case ast.Subscript(owner, key):
                calls.call(frame.flow, members.attribute(frame.flow, frame.run(owner), "__delitem__"), frame.run(key))
            case ast.Tuple(targets) | ast.List(targets):
                _delete(frame, ast.Delete(targets))


@rule(ast.FunctionDef)
def _define(frame: Frame, node: ast.FunctionDef) -> None:
    decorators = [*map(frame.run, node.decorator_list)]
    function: Any = functions.defined(frame, node)
    for decorator in reversed(decorators):
        function = calls.call(frame.flow, decorator, function)
    frame.store(node.name, function)


@rule(ast.Import, ast.ImportFrom)
def _import(frame: Frame, node: ast.Import | ast.ImportFrom) -> None:
    code, names = compile(ast.Module([node], []), frame.function.__code__.co_filename, "exec"), dict[str, Any]()
    effects.run_static(frame.flow, exec, code, frame.function.__globals__, names)
    for name, value in names.items():
        frame.store(name, value)


@rule(ast.If)
def _if(frame: Frame, node: ast.If) -> None:
    frame.flow.branch(frame.test(node.test), partial(frame.run_all, node.body), partial(frame.run_all, node.orelse))


@rule(ast.For, ast.While)
def _loop(frame: Frame, node: ast.For | ast.While) -> None:
    flow, breaks = frame.flow, Catcher()

    def one_round(*value: Any) -> None:
        if isinstance(node, ast.For):
            assign(frame, node.target, *value)
        frame.loops.append((breaks, continues := Catcher()))
        try:
            flow.gather(continues, partial(frame.run_all, node.body))
        finally:
            frame.loops.pop()

    def whole() -> None:
        if isinstance(node, ast.For):
            for_each(flow, node, frame.run(node.iter), one_round)
        else:
            repeat_while(flow, node, partial(frame.test, node.test), one_round)
        frame.run_all(node.orelse)

    flow.gather(breaks, whole)
