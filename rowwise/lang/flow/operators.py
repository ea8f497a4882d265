"""What Python's operators mean, and the truth of a value."""

import ast
import operator
from typing import Any

import numpy as np

from ...errors import TraceError
from ...ir import Node
from ..build import FALSE, TRUE
from ..operands import as_row, node_as
from ..selections import require_one_length
from ..sizes import Size
from ..tape import fault, untraceable
from ..values import Text, Traced, real_class
from . import calls, effects, lists, messages, numbers, plain
from .choices import Choice, for_each_option, is_number, refuse_partial
from .guards import negated
from .iteration import Lazy, as_operand
from .lists import RowList
from .paths import Flow

NAMES: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.MatMult: "matmul", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_PLAIN_NUMBERS = (int, float, bool)


def truth(flow: Flow, value: Any) -> Node:
    if type(value) is Choice:
        value = for_each_option(flow, lambda _, option: numbers.python_bool(flow.tape, truth(flow, option)), value)
    if isinstance(value, Lazy) and not value.is_iterator:
        value = value.count != 0
    if not isinstance(value, Traced) or type(value) is Size:
        refuse_partial([value])
        return TRUE if (value if type(value) is bool else effects.run_static(flow, bool, value)) else FALSE
    if value.ndim:
        message = "the truth value of an array is ambiguous unless it has one element: use .any(), .all() or np.where"
        require_one_length(row := value.ravel(), as_row(flow.tape, 0), ValueError, message)
        value = row[0]
    return node_as(value, "bool")


def unary(flow: Flow, kind: type, operand: Any) -> Any:
    return for_each_option(flow, _applied, NAMES[kind], operand)


def _applied(flow: Flow, name: str, *operands: Any) -> Any:
    function = getattr(operator, f"__{name}__")
    if not flow.memory.holds_traced(operands):
        return effects.run_static(flow, function, *operands)
    if any(isinstance(each, Traced | np.ndarray | np.generic) for each in operands):
        operands = tuple(as_operand(flow, each) for each in operands)
    return effects.run_traced(flow, function, *operands)


def binary(flow: Flow, kind: type, left: Any, right: Any, in_place: bool = False) -> Any:
    return for_each_option(flow, _updated if in_place else arithmetic, NAMES[kind], left, right)


def arithmetic(flow: Flow, name: str, left: Any, right: Any) -> Any:
    if type(left) in _PLAIN_NUMBERS and type(right) in _PLAIN_NUMBERS:
        return effects.run_static(flow, getattr(operator, f"__{name}__"), left, right)
    if isinstance(left, str) and name in ("add", "mod") and messages.is_unknown(flow, [left, right]):
        return Text(left + right if name == "add" and isinstance(right, str) else left)
    messages.refuse_as_data([each for each in (left, right) if type(each) is Text])
    if (result := lists.combined(flow, name, left, right)) is not NotImplemented:
        return result
    if is_number(left) and is_number(right):
        return numbers.arithmetic(flow, name, left, right, lambda a, b: _applied(flow, name, a, b))
    return _applied(flow, name, left, right)


def _updated(flow: Flow, name: str, left: Any, right: Any) -> Any:
    if type(left) in (list, RowList) and name == "add":
        lists.extend(flow, left, right)
        return left
    if not hasattr(type(left), f"__i{name}__"):
        return arithmetic(flow, name, left, right)
    target = flow.memory.writable(left, [right])
    result = effects.watching(flow, [target], lambda: _applied(flow, f"i{name}", target, right))
    return left if result is target else result


def compared(flow: Flow, kind: type, left: Any, right: Any) -> Any:
    if kind in NAMES:
        return for_each_option(flow, _ordered, NAMES[kind], left, right)
    answer = for_each_option(flow, _is if kind in (ast.Is, ast.IsNot) else _is_in, left, right)
    return answer if kind in (ast.Is, ast.In) else numbers.python_bool(flow.tape, negated(truth(flow, answer)))


def _ordered(flow: Flow, name: str, left: Any, right: Any) -> Any:
    flow.size_comparisons += Size in (type(left), type(right))
    messages.refuse_as_data([left, right])
    kinds = {list if type(each) is RowList else type(each) for each in (left, right)}
    if kinds in ({list}, {tuple}) and flow.memory.holds_traced([left, right]):
        return calls.call(flow, plain.compared, getattr(operator, name), left, right)
    for value, other in ((left, right), (right, left)):
        if name in ("eq", "ne") and isinstance(value, Traced) and is_number(value) and isinstance(other, str | None):
            return name == "ne"
    return _applied(flow, name, left, right)


def _is(flow: Flow, left: Any, right: Any) -> Any:
    for value, other in ((left, right), (right, left)):
        if isinstance(value, Traced) and value is not other and is_number(value) and is_number(other):
            is_mixed = value._node in flow.mixed
            if type(other) is bool and real_class(value) is bool:
                return value == other
            if type(other) is float and other != other and (real_class(value) is float or is_mixed):
                advice = "`is` cannot tell whether a traced number is NaN: write np.isnan"
                flow.tape.check((value != value)._node, TraceError, advice)
            elif is_mixed or real_class(value) is type(other):
                raise untraceable("`is` cannot compare traced numbers: write ==")
    return left is right


def _is_in(flow: Flow, value: Any, container: Any) -> Any:
    messages.refuse_as_data([value, container])
    refuse_partial([container])
    is_keyed = isinstance(container, dict | set | frozenset | str)
    if not flow.memory.holds_traced([value] if is_keyed else [value, container]):
        return effects.watching(
            flow, [container], lambda: effects.run_static(flow, operator.contains, container, value)
        )
    if type(container) is range and is_number(value):
        low, high = sorted((container[0], container[-1])) if container else (1, 0)
        is_member = (low <= value) & (value <= high) & ((value - low) % container.step == 0)
        return numbers.python_bool(flow.tape, truth(flow, is_member))
    if isinstance(container, Traced | np.ndarray | RowList):
        if not np.ndim(container := as_operand(flow, container)):
            raise fault(TypeError, "this is one number for each row, so nothing is in it")
        return numbers.python_bool(flow.tape, truth(flow, np.any(container == value)))
    if not isinstance(container, list | tuple | dict | set | frozenset | Lazy | type({}.keys()) | type({}.values())):
        return _applied(flow, "contains", container, value)
    return calls.call(flow, plain.contains, container, value)
