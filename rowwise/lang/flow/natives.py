"""Python's built-in functions, and those of its library that loop, for when an argument is traced."""

import ast
import bisect
import functools
import itertools
import operator
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..operands import name_of
from ..promotion import is_float
from ..selections import refuse_empty
from ..sizes import Size
from ..tape import fault
from ..values import Row, Traced, Wrapped, real_class
from . import effects, iteration, lists, members, messages, numbers, operators, plain
from .calls import NATIVES, call, native
from .choices import is_number
from .iteration import Generator, Lazy, as_operand, counted, items_of
from .lists import RowList
from .paths import Flow

_MOST_SORTED = 16  # Of items that are not plain numbers, since the work grows with their square.


def _in_python(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda flow, *args, **kwargs: call(flow, function, *args, **kwargs)


def _of_number(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda flow, value, *args: function(value, *args) if isinstance(value, Traced) else NotImplemented


_BUILT_INS: dict[Any, Any] = {
    map: _in_python(plain.mapped),
    filter: _in_python(plain.filtered),
    functools.reduce: _in_python(plain.reduced),
    itertools.accumulate: _in_python(plain.accumulated),
    np.fromiter: _in_python(plain.from_iterable),
    float: _of_number(numbers.to_float),
    int: _of_number(numbers.to_int),
    round: _of_number(numbers.rounded),
    bool: lambda flow, value: numbers.python_bool(flow.tape, operators.truth(flow, value)),
    pow: lambda flow, *pair: operators.binary(flow, ast.Pow, *pair) if len(pair) == 2 else NotImplemented,
    divmod: lambda flow, *pair: tuple(operators.binary(flow, kind, *pair) for kind in (ast.FloorDiv, ast.Mod)),
    format: messages.formatted,
    setattr: members.set_attribute,
    operator.getitem: members.item,
    operator.setitem: members.set_item,
    tuple: lambda flow, iterable: tuple(items_of(flow, iterable)),
    range: iteration.Range,
    zip: iteration.zipped,
    reversed: iteration.backwards,
    itertools.pairwise: iteration.pairs,
}
NATIVES.update(_BUILT_INS)
for _kind, _name in operators.NAMES.items():
    _rule = operators.compared if issubclass(_kind, ast.cmpop) else operators.binary
    if not issubclass(_kind, ast.unaryop):
        NATIVES[getattr(operator, f"__{_name}__")] = lambda flow, a, b, r=_rule, k=_kind: r(flow, k, a, b)


@native(str, repr, ascii)
def _text(flow: Flow, value: Any) -> Any:
    return messages.placeholder(value) if messages.is_unknown(flow, value) else NotImplemented


def _class_of(value: Any) -> type | None:
    """Of what a traced value, or one of the interpreter's own, stands for."""
    if isinstance(value, Traced):
        return real_class(value)
    return value.stands_for if isinstance(value, Lazy | Wrapped) else None


@native(type)
def _type(flow: Flow, value: Any, *others: Any) -> Any:
    return NotImplemented if others else _class_of(value) or type(value)


@native(isinstance)
def _isinstance(flow: Flow, value: Any, kinds: Any) -> Any:
    return issubclass(own, kinds) if isinstance(value, Lazy | Wrapped) and (own := _class_of(value)) else NotImplemented


@native(hasattr)
def _hasattr(flow: Flow, value: Any, name: str) -> Any:
    own = _class_of(value)
    return NotImplemented if own is None else hasattr(own, name) or (own is np.ndarray and name in vars(Row))


@native(getattr)
def _getattr(flow: Flow, value: Any, name: str, *default: Any) -> Any:
    return default[0] if default and not call(flow, hasattr, value, name) else members.attribute(flow, value, name)


@native(len)
def _len(flow: Flow, value: Any) -> Any:
    if isinstance(value, Traced) and not value.ndim:
        raise fault(TypeError, "this is one number for each row, so it has no len()")
    if isinstance(value, Wrapped):
        return value.shape[0]
    return value.count if isinstance(value, Lazy) and not value.is_iterator else NotImplemented


@native(iter)
def _iter(flow: Flow, value: Any, *sentinel: Any) -> Any:
    if is_number(value):
        raise fault(TypeError, "this is one number for each row, so it cannot be looped over")
    return NotImplemented


@native(next)
def _next(flow: Flow, iterator: Any, *default: Any) -> Any:
    is_whole = type(iterator) is Generator and iterator.is_temporary
    return call(flow, plain.first, iterator, *default) if is_whole else NotImplemented


@native(enumerate)
def _enumerate(flow: Flow, iterable: Any, start: Any = 0) -> Any:
    if source := counted(flow, iterable):
        return iteration.zipped(flow, iteration.Range(flow, start, start + source.count), source)
    return call(flow, plain.enumerated, iterable, start)


@native(list)
def _list(flow: Flow, iterable: Any) -> Any:
    row = lists.long_row_of(flow, iterable)
    return call(flow, plain.listed, iterable) if row is None else lists.of_row(flow, row)


def _of_row(flow: Flow, iterable: Any, finish: Callable[[Any], Any]) -> Any:
    """`finish` of the elements as a row, if they are one. Python's numbers give Python's."""
    if (row := lists.row_of(flow, iterable)) is None:
        return NotImplemented
    result = finish(as_operand(flow, iterable))
    return result.item() if row._type.weak else result


@native(sum)
def _sum(flow: Flow, iterable: Any, /, start: Any = 0) -> Any:
    total = _of_row(flow, iterable, lambda row: np.sum(row, dtype=None if name_of(row) == "bool" else row.dtype))
    return call(flow, plain.total, iterable, start) if total is NotImplemented else start + total


def _quantifier(of_row: Callable[..., Any], in_python: Callable[..., Any], flow: Flow, iterable: Any) -> Any:
    answer = _of_row(flow, iterable, lambda row: of_row(row).item())
    return call(flow, in_python, iterable) if answer is NotImplemented else answer


def _extreme(is_better: Callable[[Any, Any], Any], flow: Flow, *args: Any, **options: Any) -> Any:
    def of_row(row: Row) -> Any:
        """No comparison with NaN holds, so it wins only if it is first."""
        refuse_empty(row, "min() and max() need at least one item")
        if not is_float(name_of(row)):
            return row.max() if is_better is operator.gt else row.min()
        first: Any = np.take(row, 0, mode="clip")
        return np.where(np.isnan(first), first, (np.nanmax if is_better is operator.gt else np.nanmin)(row))

    result = _of_row(flow, args[0], of_row) if len(args) == 1 and not options else NotImplemented
    if result is NotImplemented:
        return call(flow, plain.extreme, is_better, args[0] if len(args) == 1 else args, **options)
    return result


NATIVES |= {
    any: partial(_quantifier, np.any, plain.any_true),
    all: partial(_quantifier, np.all, plain.all_true),
    min: partial(_extreme, operator.lt),
    max: partial(_extreme, operator.gt),
}


@native(sorted)
def _sorted(flow: Flow, iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = _list(flow, iterable)
    if type(items) is list and (len(items) <= _MOST_SORTED or not all(map(is_number, items))):
        return call(flow, plain.in_order, items, key, reverse)
    keys = items if key is None else _list(flow, call(flow, map, key, items))
    return lists.in_order(flow, lists.as_list(flow, items).items, lists.as_list(flow, keys).items, reverse)


@native(set, frozenset)
def _set(flow: Flow, iterable: Any) -> Any:
    items = _list(flow, iterable)
    if not messages.is_unknown(flow, items):
        return NotImplemented if type(iterable) is not Generator else effects.run_static(flow, set, items)
    return iteration.Distinct(flow, lists.as_list(flow, items).items)


def _on_array(function: Callable[..., Any], least: int) -> Callable[..., Any]:
    def statistic(flow: Flow, data: Any) -> Any:
        row = lists.as_list(flow, _list(flow, data)).row
        too_few: Any = row.size < least
        flow.throw_where(operators.truth(flow, too_few), statistics.StatisticsError("there are too few data points"))
        return function(row)

    return statistic


NATIVES |= {
    statistics.fmean: _on_array(lambda row: numbers.to_float(np.mean(row, dtype=float)), 1),
    statistics.mean: _on_array(np.mean, 1),
    statistics.median: _on_array(np.median, 1),
    statistics.pvariance: _on_array(np.var, 1),
    statistics.pstdev: _on_array(np.std, 1),
    statistics.variance: _on_array(partial(np.var, ddof=1), 2),
    statistics.stdev: _on_array(partial(np.std, ddof=1), 2),
}


def _bisect(side: Any, flow: Flow, a: Any, x: Any, *limits: Any, **options: Any) -> Any:
    is_plain = not limits and not options and type(x) is not Size and (type(a) is RowList or np.ndim(a) == 1)
    return np.searchsorted(as_operand(flow, a), x, side).item() if is_plain else NotImplemented


NATIVES |= {bisect.bisect_left: partial(_bisect, "left"), bisect.bisect_right: partial(_bisect, "right")}
