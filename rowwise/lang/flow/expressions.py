"""The rules for expressions."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...ir import Node
from ..build import FALSE
from ..tape import untraceable
from . import calls, functions, members, messages, operators
from .choices import is_number
from .frames import Frame, rule
from .guards import negated
from .iteration import Generator, items_of
from .lists import append
from .loops import for_each
from .numbers import python_bool
from .statements import assign

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

rule(ast.Constant)(lambda frame, node: node.value)
rule(ast.Name)(lambda frame, node: frame.load(node.id))
rule(ast.Lambda)(functions.defined)
rule(ast.Attribute)(lambda frame, node: members.attribute(frame.flow, frame.run(node.value), node.attr))
rule(ast.Subscript)(lambda frame, node: members.item(frame.flow, frame.run(node.value), frame.run(node.slice)))
rule(ast.Tuple)(lambda frame, node: tuple(_elements(frame, node.elts)))
rule(ast.List)(lambda frame, node: frame.flow.memory.born(_elements(frame, node.elts)))
rule(ast.Set)(lambda frame, node: frame.flow.memory.born(set(_elements(frame, node.elts))))


def _elements(frame: Frame, nodes: Sequence[ast.expr]) -> list[Any]:
    values: list[Any] = []
    for each in nodes:
        values += items_of(frame.flow, frame.run(each.value)) if isinstance(each, ast.Starred) else [frame.run(each)]
    return values


@rule(ast.Dict)
def _dict(frame: Frame, node: ast.Dict) -> Any:
    made: dict[Any, Any] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        made |= {frame.run(key): frame.run(value)} if key else {**frame.run(value)}
    return frame.flow.memory.born(made)


@rule(ast.Slice)
def _slice(frame: Frame, node: ast.Slice) -> Any:
    bounds = [each and frame.run(each) for each in (node.lower, node.upper, node.step)]
    return calls.call(frame.flow, slice, *bounds) if not all(map(is_number, bounds)) else slice(*bounds)


@rule(ast.NamedExpr)
def _named(frame: Frame, node: ast.NamedExpr) -> Any:
    frame.store(node.target.id, value := frame.run(node.value))
    return value


@rule(ast.BinOp)
def _binary(frame: Frame, node: ast.BinOp) -> Any:
    return operators.binary(frame.flow, type(node.op), frame.run(node.left), frame.run(node.right))


@rule(ast.UnaryOp)
def _unary(frame: Frame, node: ast.UnaryOp) -> Any:
    if isinstance(node.op, ast.Not):
        return python_bool(frame.flow.tape, frame.test(node))
    return operators.unary(frame.flow, type(node.op), frame.run(node.operand))


@rule(ast.IfExp)
def _conditional(frame: Frame, node: ast.IfExp) -> Any:
    return frame.flow.branch(frame.test(node.test), partial(frame.run, node.body), partial(frame.run, node.orelse))


@rule(ast.BoolOp)
def _short_circuit(frame: Frame, node: ast.BoolOp, start: int = 0) -> Any:
    value = frame.run(node.values[start])
    if start + 1 == len(node.values):
        return value
    holds = operators.truth(frame.flow, value)
    goes_on = holds if isinstance(node.op, ast.And) else negated(holds)
    return frame.flow.branch(goes_on, lambda: _short_circuit(frame, node, start + 1), lambda: value)


@rule("test")
def _test(frame: Frame, node: ast.expr, start: int = 0) -> Node:
    """Only the truth of `a and b` matters here, so the two need not be of one kind."""
    flow = frame.flow
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return negated(frame.test(node.operand))
    if not isinstance(node, ast.BoolOp):
        return operators.truth(flow, frame.run(node))
    holds, is_and = frame.test(node.values[start]), isinstance(node.op, ast.And)
    if start + 1 == len(node.values):
        return holds
    goes_on = holds if is_and else negated(holds)
    if goes_on is FALSE:
        return holds
    result = flow.branch(goes_on, lambda: python_bool(flow.tape, _test(frame, node, start + 1)), lambda: not is_and)
    return operators.truth(flow, result)


@rule(ast.Compare)
def _compare(frame: Frame, node: ast.Compare) -> Any:
    def chain(left: Any, start: int) -> Any:
        right = frame.run(node.comparators[start])
        result = operators.compared(frame.flow, type(node.ops[start]), left, right)
        if start + 1 == len(node.ops):
            return result
        return frame.flow.branch(operators.truth(frame.flow, result), lambda: chain(right, start + 1), lambda: result)

    return chain(frame.run(node.left), 0)


@rule(ast.Call)
def _call(frame: Frame, node: ast.Call) -> Any:
    function, args, kwargs = frame.run(node.func), _elements(frame, node.args), dict[str, Any]()
    for each in node.keywords:
        kwargs = dict(**kwargs, **({each.arg: frame.run(each.value)} if each.arg else frame.run(each.value)))
    if node.args and isinstance(node.args[0], ast.GeneratorExp):
        args[0].is_temporary = True
    if function is super and not args:
        args = [frame.load("__class__"), frame.load(frame.function.__code__.co_varnames[0])]
    elif function is globals:
        return frame.function.__globals__
    elif (function is locals or function is vars) and not args:
        return frame.bound_variables()
    elif (function is eval or function is exec) and len(args) == 1:
        args += [frame.function.__globals__, frame.bound_variables()]
    return calls.call(frame.flow, function, *args, **kwargs)


@rule(ast.JoinedStr)
def _joined(frame: Frame, node: ast.JoinedStr) -> Any:
    return messages.joined([*map(frame.run, node.values)])


@rule(ast.FormattedValue)
def _formatted(frame: Frame, node: ast.FormattedValue) -> Any:
    value = frame.run(node.value)
    if node.conversion != -1:
        value = calls.call(frame.flow, {"s": str, "r": repr, "a": ascii}[chr(node.conversion)], value)
    return messages.formatted(frame.flow, value, frame.run(node.format_spec) if node.format_spec else "")


def _comprehend(frame: Frame, node: Comprehension, outermost: Any, consume: Callable[[Frame], Any]) -> None:
    inner = frame.with_variables(name.id for each in node.generators for name in _names_in(each.target))

    def clause(position: int) -> None:
        if position == len(node.generators):
            consume(inner)
            return
        own = node.generators[position]

        def passing(tests: Sequence[ast.expr]) -> None:
            if tests:
                frame.flow.branch(inner.test(tests[0]), lambda: passing(tests[1:]))
            else:
                clause(position + 1)

        def one_round(value: Any) -> None:
            assign(inner, own.target, value)
            passing(own.ifs)

        for_each(frame.flow, own, inner.run(own.iter) if position else outermost, one_round)

    with frame.flow.scope(inner, [cell for name, cell in inner.cells.items() if frame.cells.get(name) is not cell]):
        clause(0)


def _names_in(target: ast.expr) -> list[ast.Name]:
    return [each for each in ast.walk(target) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


@rule(ast.GeneratorExp)
def _generator(frame: Frame, node: ast.GeneratorExp) -> Any:
    outermost = frame.run(node.generators[0].iter)

    def push(consume: Callable[[Any], Any]) -> None:
        _comprehend(frame, node, outermost, lambda inner: consume(inner.run(node.elt)))

    return frame.flow.memory.born(Generator(frame.flow, push))


@rule(ast.ListComp, ast.SetComp)
def _list(frame: Frame, node: ast.ListComp | ast.SetComp) -> Any:
    flow = frame.flow
    made = flow.memory.born([])
    _comprehend(frame, node, frame.run(node.generators[0].iter), lambda inner: append(flow, made, inner.run(node.elt)))
    made = flow.memory.current(made)
    return calls.call(flow, set, made) if isinstance(node, ast.SetComp) else made


@rule(ast.DictComp)
def _dict_comprehension(frame: Frame, node: ast.DictComp) -> Any:
    made = frame.flow.memory.born({})

    def add(inner: Frame) -> None:
        members.set_item(frame.flow, made, inner.run(node.key), inner.run(node.value))

    _comprehend(frame, node, frame.run(node.generators[0].iter), add)
    return made


@rule(ast.Yield, ast.YieldFrom)
def _yield(frame: Frame, node: ast.Yield | ast.YieldFrom) -> None:
    value = node.value and frame.run(node.value)
    if frame.consume is None:
        raise untraceable("`yield` cannot be used here: build a list instead")
    if isinstance(node, ast.Yield):
        frame.consume(value)
    else:
        for_each(frame.flow, node, value, frame.consume)
