"""What a variable holds where paths meet. Numbers and rows become one value, with `np.where`'s promotion.

Values that cannot, such as None and a number, become a `Choice`. An operation on one is done for each of its options,
on a path of its own.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ... import ir
from ...ir import Level, Node
from ...ir.dtypes import COMPUTE_DTYPE_OF
from .. import build, ranges, selections
from ..functions import LARGEST
from ..operands import adopt, node_as, type_of
from ..promotion import Type, is_integer, limits, promote
from ..sharing import may_share
from ..tape import Tape, fault, refusals, untraceable
from ..values import Row, Traced
from .guards import both, either, is_possible, negated

if TYPE_CHECKING:
    from .paths import Flow

MOST_OPTIONS = 64


class Absent:
    """In place of a value. Reading it is an error of Python's or, if there is a reason, a refusal."""

    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason

    def __repr__(self) -> str:
        return "<no value>"


UNBOUND = Absent()


class Choice:
    """Of the rows that hold it, each passes the guard of just one option."""

    def __init__(self, options: list[tuple[Node, Any]]) -> None:
        self.options = options

    def __repr__(self) -> str:
        return f"<{' or '.join(described(value) for _, value in self.options)}>"

    def __bool__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise untraceable(f"this value is {self!r}, depending on the data: give it one kind of value on every path")

    __array__ = __float__ = __index__ = __iter__ = __len__ = __eq__ = __hash__ = __bool__


def described(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if is_number(value) or isinstance(value, Traced | np.ndarray):
        return "an array" if np.ndim(value) else "a number"
    return repr(value) if value is None or isinstance(value, Absent) else f"a {value.__class__.__name__}"


def options_of(value: Any) -> list[tuple[Node, Any]]:
    return value.options if type(value) is Choice else [(build.TRUE, value)]


def choice_of(options: list[tuple[Node, Any]]) -> Any:
    if len(options) > MOST_OPTIONS:
        raise untraceable(f"a variable may hold over {MOST_OPTIONS} kinds of value here: keep a number in it instead")
    return options[0][1] if len(options) == 1 else Choice(options)


def is_number(value: Any) -> bool:
    if isinstance(value, Traced):
        return not value.ndim
    if isinstance(value, np.generic):
        return value.dtype.name in COMPUTE_DTYPE_OF
    return type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**63)


def is_same(first: Any, second: Any) -> bool:
    """Whether no code that we interpret could tell them apart."""
    if first is second or type(first) is not type(second):
        return first is second
    return isinstance(first, str | int | float | np.number | np.bool_ | range) and repr(first) == repr(second)


def widened(tape: Tape, common: Type, value: Any) -> Type:
    """`common`, or a wider type if `value` is a Python int that may not fit it."""
    if type_of(value) != Type("int64", weak=True) or common.weak:
        return common
    if not is_integer(common.dtype):
        return Type("float64") if type(value) is int and abs(value) > LARGEST[common.dtype] else common
    lowest, highest = (ir.constant(min(each, 2**63 - 1), "int64") for each in limits(common.dtype))
    node = node_as(value, "int64")
    fits = ranges.is_at_most(tape, lowest, node) and ("64" in common.dtype or ranges.is_at_most(tape, node, highest))
    return common if fits else promote(common, Type("int64"))


def common_type(tape: Tape, *values: Any) -> Type:
    common = promote(*map(type_of, values))
    for value in values:
        common = widened(tape, common, value)
    return common


def merged(flow: "Flow", guard: Node, chosen: Any, other: Any) -> Any:
    """`chosen if guard else other`, for each row."""
    if chosen is other or guard is build.TRUE:
        return chosen
    if guard is build.FALSE:
        return other
    options = [(both(guard, own), flow.memory.current(value)) for own, value in options_of(chosen)]
    unpaired = list(range(len(options)))
    for own, value in options_of(other):
        own, value = both(negated(guard), own), flow.memory.current(value)
        for position in unpaired:
            if (joined := _joined(flow, guard, options[position][1], value)) is not NotImplemented:
                options[position] = either(options[position][0], own), joined
                unpaired.remove(position)
                break
        else:
            options.append((own, value))
    return choice_of([each for each in options if each[0] is not build.FALSE])


def _joined(flow: "Flow", guard: Node, chosen: Any, other: Any) -> Any:
    tape = flow.tape
    if is_same(chosen, other):
        return chosen
    if is_number(chosen) and is_number(other):
        return _number(flow, guard, adopt(tape, chosen), adopt(tape, other))
    if isinstance(chosen, tuple) and type(other) is type(chosen) and len(chosen) == len(other):
        items = [merged(flow, guard, *pair) for pair in zip(chosen, other, strict=True)]
        return rebuilt(chosen, items) if type(chosen) is tuple or hasattr(chosen, "_make") else NotImplemented
    # A real array stays an option of its own, since a later write to it must be seen.
    if not (isinstance(chosen, Traced) and isinstance(other, Traced)) or chosen.ndim != other.ndim:
        return NotImplemented
    known = len(refusals.get([]))
    try:
        return merged_arrays(Traced(tape, guard, "bool"), chosen, other)
    except Exception:  # Such as for a row that can no longer be read. The variable may never be read either.
        del refusals.get([])[known:]
        return NotImplemented


def merged_arrays(condition: Traced, chosen: Any, other: Any) -> Any:
    if isinstance(chosen, Row):
        return selections.merged(condition, chosen, other)
    if chosen.shape != other.shape:
        raise fault(ValueError, "these arrays differ in shape")
    result: Any = np.where(condition, chosen, other)
    for source in (chosen, other):
        may_share(result.flat_row, source.flat_row)
    return result


def _number(flow: "Flow", guard: Node, chosen: Any, other: Any) -> Traced:
    flow.tape.charge()
    common = common_type(flow.tape, chosen, other)
    first, second = node_as(chosen, common.dtype), node_as(other, common.dtype)
    if Level.STATE in (first.level, second.level):
        raise untraceable("a monoid's running state cannot be chosen by `if`: write np.where")
    if common.dtype == "bool":
        node = either(both(guard, first), both(negated(guard), second))
    else:
        node = build.where(guard, first, second)
    if type_of(chosen).weak != type_of(other).weak or not flow.mixed.isdisjoint((first, second)):
        flow.mixed.add(node)
    return Traced(flow.tape, node, *common)


def rebuilt(model: Any, items: Sequence[Any]) -> Any:
    """A tuple, named tuple, list or dict like `model`."""
    if isinstance(model, dict):
        return dict(zip(model, items, strict=True))
    return model._make(items) if hasattr(model, "_make") else type(model)(items)


def present(flow: "Flow", value: Any, error: Callable[[], Exception]) -> Any:
    """A value that has been loaded, as these rows have it. Those in which it is absent raise the error."""
    if type(value) not in (Choice, Absent):
        return flow.memory.current(value)
    options = [each for each in options_of(value) if is_possible(both(flow.tape.predicate, each[0]))]
    options = options or options_of(value)[:1]
    kept = [(guard, each) for guard, each in options if type(each) is not Absent]
    for guard, each in options:
        if type(each) is Absent:
            if each.reason:
                raise untraceable(each.reason)
            flow.throw_where(guard if kept else build.TRUE, error())
    return flow.memory.current(choice_of(kept))


def refuse_partial(values: Sequence[Any]) -> None:
    """Real code would see a dict's key in every row, although only some have it."""
    for value in (each for given in values if type(given) is dict for each in given.values()):
        if type(value) is Choice and any(each is UNBOUND for _, each in value.options):
            raise untraceable("this dict has a key for only some rows: give the key a value on every path")


def for_each_option(flow: "Flow", function: Callable[..., Any], *operands: Any) -> Any:
    """`function(flow, *operands)`, where no operand is a choice."""
    position = next((at for at, each in enumerate(operands) if type(each) is Choice), None)
    if position is None:
        return function(flow, *operands)

    def with_option(value: Any) -> Any:
        own = flow.memory.current(value)
        known = len(refusals.get([]))
        try:
            return for_each_option(flow, function, *operands[:position], own, *operands[position + 1 :])
        except Exception:
            if value is not None or len(refusals.get([])) == known:
                raise
        # Most likely no row gets here, for a reason that only the data can show.
        del refusals.get([])[known:]
        raise fault(TypeError, "an operand is None, where a number or a row is needed")

    options = [each for each in operands[position].options if is_possible(both(flow.tape.predicate, each[0]))]
    if len(options) <= 1:
        return with_option((options or operands[position].options)[0][1])
    return flow.split((guard, lambda value=value: with_option(value)) for guard, value in options)
