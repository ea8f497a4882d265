"""Bringing an operation's operands together: their trace, their common extent and their dtypes."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .. import ir
from ..errors import TraceError
from ..ir import Level, Node
from ..ir.dtypes import COMPUTE_DTYPE_OF, NARROW_FLOATS, storage_name
from ..ir.extent import PRIMARY, Extent
from . import build, pytorch, ranges
from .build import op
from .dimensions import in_n_d, rank_of
from .foreign import is_masked, warn_of_own_rules
from .promotion import Type, is_float, is_integer, limits, promote
from .real_arrays import current
from .subsets import ZERO, Subset, resized
from .tape import Tape, fault, located, refusal, untraceable
from .values import Row, Traced

# A Python number stays as it is until its dtype is known, since it may fit none of ours.
Value = Traced | bool | int | float


def tape_of(*values: Any) -> Tape | None:
    """The trace that these values, or those in these lists, belong to. None if all are real."""
    tape = None
    for value in values:
        found = value._tape if isinstance(value, Traced) else tape_of(*value) if type(value) in (list, tuple) else None
        if found and tape and found is not tape:
            raise untraceable("these values come from different traces: pass one to the other's body as an argument")
        tape = found or tape
    return tape


class UntraceableDtype(TraceError, TypeError):
    """Such as text, which a real row could become."""


def dtype_name(dtype: Any) -> str:
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")  # PyTorch's dtypes have NumPy's names.
    if isinstance(dtype, str) and dtype in COMPUTE_DTYPE_OF:
        return dtype  # NumPy knows "bfloat16" only once ml_dtypes is imported.
    try:
        return storage_name(np.dtype(dtype))
    except TypeError as error:
        raise refusal(UntraceableDtype, str(error)) from None


def type_of(value: Value) -> Type:
    if isinstance(value, Traced):
        return value._type
    return Type("bool" if isinstance(value, bool) else "int64" if isinstance(value, int) else "float64", weak=True)


def adopt(tape: Tape, value: Any) -> Value:
    """Anything that NumPy would take as an operand, as a traced value or a Python number."""
    if isinstance(value, Traced):
        if value._tape is not tape:
            raise untraceable("this value comes from another trace: pass it to the body as an argument")
        return value
    if isinstance(value, int | float) and not isinstance(value, np.generic):
        return value
    if isinstance(value := current(tape, value), Traced):
        return value
    if rank_of(value) > 1:
        return in_n_d("array", tape, value, None, False, 0)
    if isinstance(value, list | tuple) and tape_of(value):
        return np.stack(value)  # type: ignore[return-value]
    array = real_array(value)
    dtype = dtype_name(array.dtype)
    compute = COMPUTE_DTYPE_OF[dtype]
    if array.ndim > 1:
        return adopt(tape, array)
    if array.size == 1:
        return make(tape, ir.constant(array.astype(compute).item(), compute), dtype, 1 if array.ndim else SCALAR)
    return Row(tape, ir.Load(tape.capture(array), compute), dtype, extent=tape.within_limit(len(array)))


def real_array(value: Any) -> np.ndarray:
    """Something that a body uses, and that is not traced."""
    if any(base.__name__ == "Tracer" and base.__module__.startswith("jax.") for base in type(value).__mro__):
        raise untraceable("the body captures a value that JAX is tracing: pass it to the kernel as an argument")
    if is_masked(value) or hasattr(value, "toarray"):
        raise refusal(TypeError, "a masked or sparse array cannot be used in a body: use a plain one, and where=")
    if value is None or isinstance(value, str) or callable(value):
        raise untraceable(f"expected a number or a row, not {value!r}")
    warn_of_own_rules(value, "an array that the body uses")
    return pytorch.as_array(value) if hasattr(value, "grad_fn") else np.asarray(value)


def traced(tape: Tape, value: Any) -> Traced:
    """`value` with the dtype that `np.asarray` would give it."""
    value = adopt(tape, value)
    dtype, weak = type_of(value)
    if isinstance(value, Traced) and not weak:
        return value
    return make(tape, node_as(value, dtype), dtype, extent_of(value))


def as_row(tape: Tape, value: Any) -> Row:
    """`value` as `np.atleast_1d` would give it."""
    value = traced(tape, value)
    return value if isinstance(value, Row) else Row(tape, value._node, value._type.dtype, extent=1)


def node_as(value: Any, dtype: str) -> Node:
    if isinstance(value, Traced):
        if is_python_int(value) and is_integer(dtype) and dtype != "int64":
            _check_fits(value, dtype)
        return build.convert(value._node, value._type.dtype, dtype)
    if is_integer(dtype) and not limits(dtype)[0] <= value <= limits(dtype)[1]:
        raise fault(OverflowError, f"Python integer {value} out of bounds for {dtype}: widen the row with .astype")
    return ir.constant(float(value) if is_float(dtype) else value, COMPUTE_DTYPE_OF[dtype])


def _check_fits(number: Traced, dtype: str) -> None:
    tape, node, message = number._tape, number._node, f"a Python integer is out of bounds for {dtype}"
    least, most = (min(each, limits("int64")[1]) for each in limits(dtype))
    lowest, highest = ir.length(least), ir.length(most)
    if isinstance(node, ir.Length):
        if tape.assumptions.is_less(node.extent, least) or tape.assumptions.is_less(most, node.extent):
            raise fault(OverflowError, message)
    elif not (ranges.is_at_most(tape, lowest, node) and ranges.is_at_most(tape, node, highest)):
        tape.check(op("bitwise_or", op("less", node, lowest), op("less", highest, node)), OverflowError, message)


def is_python_int(value: Value) -> bool:
    """Whether it is a traced one, such as a length. A monoid's field that is weak has no dtype yet."""
    return isinstance(value, Traced) and value._type == ("int64", True) and value._node.level < Level.ELEMENT


SCALAR = -1  # In place of an extent: one value for the whole row.


def extent_of(value: Value) -> Extent | Subset:
    """What `make` needs for an elementwise result."""
    return (value._subset or value._bound) if isinstance(value, Row) else SCALAR


def count_node(row: Row) -> Node:
    return row._subset.count if row._subset else ir.length(row._extent)


def position_node(index: Traced) -> Node:
    """An integer as an int64. One that is too large for that is out of bounds either way."""
    node = op("minimum", index._node, limits("int64")[1]) if index._node.dtype == "uint64" else index._node
    return build.cast(node, "int64")


def packed_node(row: Row, extent: Extent) -> Node:
    """The node of a row of `extent` that begins with the elements of `row`."""
    return row._subset.compact(row._node, extent) if row._subset else resized(row._tape, row._node, row._extent, extent)


def make(tape: Tape, node: Node, dtype: str, extent: Extent | Subset, weak: bool = False) -> Traced:
    return Traced(tape, node, dtype, weak) if extent == SCALAR else Row(tape, node, dtype, weak, extent)


def common_extent(tape: Tape, values: Iterable[Value]) -> Extent:
    """Of equal extents, the primary's is preferred, and then a constant."""
    fixed = dict.fromkeys(value._extent for value in values if isinstance(value, Row))
    extents = sorted(fixed, key=lambda each: (each != PRIMARY, type(each) is not int))
    common: Extent = SCALAR
    equal = tape.assumptions.are_equal
    for extent in extents:
        if common in (SCALAR, 1) or (extent != 1 and not equal(common, extent) and equal(common, 1)):
            common = extent
        elif not (extent == 1 or equal(common, extent) or equal(extent, 1)):
            first, second = sorted(map(tape.assumptions.fixed, (common, extent)))
            raise fault(ValueError, f"rows of lengths {first} and {second} could not be broadcast together")
    return common


def stretched(tape: Tape, value: Value, extent: Extent) -> Value:
    """`value`, ready to meet rows of `extent`. A row of one element becomes that element."""
    if not isinstance(value, Row) or value._extent == extent or value._node.level < Level.ELEMENT:
        return value
    if value._extent != 1 and tape.assumptions.are_equal(value._extent, extent):
        return value
    return _only(value)


def aligned(tape: Tape, values: list[Value]) -> tuple[Extent | Subset, list[Value]]:
    """The columns that `values` have once they are broadcast together, and the values with their elements there."""
    selections = [value for value in values if isinstance(value, Row) and value._subset]
    fixed = common_extent(tape, (value for value in values if not isinstance(value, Row) or not value._subset))
    if not selections:
        return fixed, [stretched(tape, value, fixed) for value in values]

    extent: Extent | Subset
    if fixed != SCALAR and not tape.assumptions.are_equal(fixed, 1):
        extent = bound = fixed
        count = ir.length(fixed)
    elif all(each._subset == selections[0]._subset for each in selections):
        return extent_of(selections[0]), [value if _is_among(value, selections) else _only(value) for value in values]
    elif host := _host_among(selections):
        return host, [_joining(host, value) if _is_among(value, selections) else _only(value) for value in values]
    else:
        bound = reduce(tape.assumptions.most, (each._bound for each in selections))
        count = reduce(
            lambda known, other: build.where(op("equal", known, 1), other, known), map(count_node, selections)
        )
        extent = Subset.run(tape, bound, count)

    def moved(value: Value) -> Value:
        if not isinstance(value, Row) or not value._subset:
            return _only(value) if isinstance(extent, Subset) else stretched(tape, value, extent)
        node, own = packed_node(value, bound), count_node(value)
        if own is not count:
            message = "rows could not be broadcast together: their lengths depend on the data, and differ"
            tape.check(op("bitwise_and", op("not_equal", own, count), op("not_equal", own, 1)), ValueError, message)
            node = build.where(op("equal", own, 1), tape.read_at(node, ZERO), node)
        return Row(tape, node, *value._type, extent=extent)

    return extent, [*map(moved, values)]


def _host_among(selections: list[Row]) -> Subset | None:
    """Columns to which equally long selections can all go for nothing, as `np.arange(len(kept))` can to `kept`'s."""
    host, *others = [each._subset for each in selections if not _is_made_up(each)] or [None]
    agree = host and all(each == host for each in others) and all(count_node(each) is host.count for each in selections)
    return host if agree else None


def _is_made_up(row: Row) -> bool:
    """Whether it is a function of the position alone, and reads no memory."""
    nodes = (node for node in ir.walk([row._node], ir.per_element_operands) if node.level >= Level.ELEMENT)
    return bool(row._subset and row._subset.start is ZERO) and all(isinstance(n, ir.Apply | ir.Index) for n in nodes)


def _joining(host: Subset, row: Any) -> Row:
    node = row._node if row._subset == host else host.spread(row._node, row._bound)
    return Row(row._tape, node, row._type.dtype, row._type.weak, host)


def _is_among(value: Value, rows: list[Row]) -> bool:
    return any(value is row for row in rows)


def _only(value: Value) -> Value:
    """A number as it is, or the element of a row of one."""
    return (
        Traced(value._tape, value._tape.read_at(value._node, ZERO), *value._type) if isinstance(value, Row) else value
    )


def broadcast(*values: Any) -> list[Any]:
    """`values` as traced values of one length."""
    operands = Operands(values)
    strong = [traced(operands.tape, value) for value in operands.values]
    return [operands.result(value._node, value._type.dtype) for value in strong]


class Operands:
    """The operands of one elementwise operation, at least one of which is traced."""

    def __init__(self, values: Sequence[Any]) -> None:
        tape = tape_of(*values)
        assert tape is not None
        tape.charge()
        adopted = [adopt(tape, value) for value in values]
        self.tape = tape
        self.extent, self.values = aligned(tape, adopted)
        self.types = [type_of(value) for value in adopted]

    @property
    def dtype(self) -> str:
        return promote(*self.types).dtype

    def nodes(self, dtype: str) -> list[Node]:
        return [self.node(position, dtype) for position in range(len(self.values))]

    def node(self, position: int, dtype: str) -> Node:
        value = self.values[position]
        if dtype == "float64" and isinstance(value, Row) and value._node.dtype == "float32":
            self.tape.note(
                f"a {value._type.dtype} row is promoted to float64, which is slower: "
                "use .astype(np.float32) on what it meets, or a Python float"
            )
        if _widens(value, dtype):
            self.tape.asks_for_float64 |= self.dtype != dtype
            self.tape.promotion = self.tape.promotion or located(
                "NumPy's rules promote a value to float64", in_body=True
            )
        return node_as(value, dtype)

    def result(self, node: Node, dtype: str) -> Traced:
        # A monoid's field that has met only Python scalars has no dtype yet, and a ufunc must not give it one.
        weak = node.level == Level.STATE and all(each.weak for each in self.types)
        return make(self.tape, node, dtype, self.extent, weak)


def _widens(value: Any, dtype: str) -> bool:
    return dtype == "float64" and isinstance(value, Traced) and value._node.dtype == "float32"


def converted(value: Traced, dtype: str, rounds: bool = False) -> Traced:
    """`value` in another dtype. A narrow float is rounded only if `rounds` is set."""
    value._tape.asks_for_float64 |= _widens(value, dtype)
    return make(value._tape, build.convert(value._node, value._type.dtype, dtype, rounds), dtype, extent_of(value))


def stored(value: Traced, dtype: str) -> Traced:
    """`value` as it is put into a row of `dtype`. A narrow float stays unrounded, but will be rounded only once."""
    if dtype in NARROW_FLOATS:
        return make(value._tape, build.before_narrowing(value._node, name_of(value), dtype), dtype, extent_of(value))
    return converted(value, dtype)


def check_cast(source: str, target: str, advice: str) -> None:
    """NumPy's `same_kind` rule, with every narrow float a float like any other."""
    source_kind, target_kind = ("float32" if is_float(name) else name for name in (source, target))
    if not np.can_cast(source_kind, target_kind, "same_kind"):
        raise fault(TypeError, f"cannot store {source} in {target}{advice}")


def name_of(value: Any) -> str:
    """The dtype of a traced or a real value."""
    return value._type.dtype if isinstance(value, Traced) else np.asarray(value).dtype.name


def map_values(function: Callable[[Any], Any], values: Any) -> Any:
    """`function` of one value, or of each in a tuple, named tuple or dict."""
    if isinstance(values, dict):
        return {key: function(value) for key, value in values.items()}
    return like_tuple(values, map(function, values)) if isinstance(values, tuple) else function(values)


def like_tuple(model: tuple[Any, ...], values: Iterable[Any]) -> Any:
    return type(model)(*values) if hasattr(model, "_fields") else tuple(values)


def refuse_out(out: Any) -> None:
    if out is not None:
        raise untraceable(
            "out= cannot be used in a body: assign the result to a name. On a real array, write a = a + x for a += x"
        )


def refuse_keywords(ufunc: np.ufunc, given: dict[str, Any]) -> None:
    """`given` has what is left once the keywords that a body may use have been taken out."""
    if given:
        advice = "give out= too, or write np.where(mask, result, other)" if "where" in given else "leave it out"
        raise untraceable(f"{next(iter(given))}= of np.{ufunc.__name__} cannot be used in a body: {advice}")


def check_axis(axis: Any) -> None:
    if isinstance(axis, Traced) or axis not in (None, 0, -1, (0,), (-1,)):
        message = f"axis {axis} does not exist in a body, which sees one 1-D row: leave it out, and pass it to the call"
        raise untraceable(message)
