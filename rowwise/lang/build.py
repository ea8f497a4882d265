"""Building IR nodes: conversions between storage dtypes, and the simplifications that change no result."""

import math

from .. import ir
from ..ir import Level, Node
from ..ir.dtypes import COMPUTE_DTYPE_OF, FLOATS, INTEGERS, NARROW_FLOATS, NARROW_INTEGERS
from .promotion import is_float, is_integer, limits

Operand = Node | bool | float

_EXACT_CASTS = {("int32", "int64"), ("uint32", "int64"), ("int32", "float64"), ("float32", "float64")}
_OPPOSITE = {"equal": "not_equal", "not_equal": "equal"}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal")

TRUE, FALSE = ir.constant(True, "bool"), ir.constant(False, "bool")


def op(name: str, *operands: Operand) -> Node:
    """An op of the op table. A Python number becomes a constant of the other operand's dtype."""
    dtype = _dtype_among(operands)
    args = [_node(each, dtype) for each in operands]
    if name in _COMPARISONS and dtype == "int64":
        args = _as_int32(*args) or args
    return _simplified(name, *args) or ir.apply(name, *args)


def where(condition: Node, chosen: Operand, other: Operand) -> Node:
    dtype = _dtype_among((chosen, other))
    first, second = _node(chosen, dtype), _node(other, dtype)
    if ir.op_of(condition) == "invert":
        condition, first, second = condition.args[0], second, first
    if condition is TRUE or first is second:
        return first
    return second if condition is FALSE else ir.apply("where", condition, first, second)


def _dtype_among(operands: tuple[Operand, ...]) -> str:
    return next(each.dtype for each in operands if isinstance(each, ir.Interned))


def _node(operand: Operand, dtype: str) -> Node:
    return operand if isinstance(operand, ir.Interned) else ir.constant(operand, dtype)


def differentiated_as(value: Node, model: Node) -> Node:
    """`value`, with the derivatives of `model`."""
    return ir.Surrogate(value, model, ir.constant(1, value.dtype)) if value.dtype in FLOATS else value


def with_slope(x: Node, slope: Node) -> Node:
    """A term for a model: it changes `slope` times as fast as `x`."""
    return ir.Surrogate(x, x, slope)


def stop_gradient(value: Node) -> Node:
    return value if isinstance(value, ir.Constant) else differentiated_as(value, ir.constant(0, value.dtype))


def known(node: Node) -> bool | float | None:
    """The value of a constant."""
    return node.value if isinstance(node, ir.Constant) else None


def _simplified(name: str, first: Node, second: Node | None = None) -> Node | None:
    if second is None:
        return _negation(first) if name == "invert" and first.dtype == "bool" else None
    if name == "divide" and (divisor := known(second)) and abs(math.frexp(divisor)[0]) == 0.5:
        # The reciprocal of a power of two is exact, so the product has the quotient's bits.
        limit = 2.0 ** (1000 if first.dtype == "float64" else 100)
        return op("multiply", first, 1 / divisor) if 1 / limit < abs(divisor) < limit else None
    for value, other in ((first, second), (second, first)):
        number = known(other)
        if number is None:
            continue
        if (name == "multiply" and number == 1) or (name == "add" and number == 0 and value.dtype not in FLOATS):
            return value
        if name in ("bitwise_and", "bitwise_or") and value.dtype == "bool":
            return value if number == (name == "bitwise_and") else other
    return None


def _negation(mask: Node) -> Node | None:
    match mask:
        case ir.Constant():
            return FALSE if mask is TRUE else TRUE
        case ir.Apply("invert", [inverted]):
            return inverted
        case ir.Apply("equal" | "not_equal" as name, sides):
            return ir.apply(_OPPOSITE[name], *sides)
        case ir.Apply("bitwise_or", sides) if all(ir.op_of(side) in _OPPOSITE for side in sides):
            return ir.apply("bitwise_and", *(op("invert", side) for side in sides))
    return None


def _as_int32(first: Node, second: Node) -> list[Node] | None:
    """Both sides of a per-element int64 comparison in 32 bits, which is twice as fast, if that is exact."""
    lowest, highest = limits("int32")
    widened = [side.args[0] for side in (first, second) if ir.op_of(side) == "cast" and side.args[0].dtype == "int32"]
    if not widened:
        return None
    narrowed = []
    for side in (first, second):
        if ir.op_of(side) == "cast" and side.args[0] in widened:
            narrowed.append(side.args[0])
        elif isinstance(side, ir.Constant) and lowest <= side.value <= highest:
            narrowed.append(cast(side, "int32"))
        elif side.level < Level.ELEMENT and isinstance(widened[0], ir.Index):
            # A column number never reaches either limit, so clamping the other side changes no answer.
            narrowed.append(cast(clamp(side, lowest, highest), "int32"))
        else:
            return None
    return narrowed


def clamp(value: Node, lowest: Operand, highest: Operand) -> Node:
    return op("minimum", op("maximum", value, lowest), highest)


def cast(value: Node, dtype: str) -> Node:
    """`value` in another compute dtype."""
    match value:
        case ir.Apply("cast", [source]) if source.dtype == "bool" or (source.dtype, value.dtype) in _EXACT_CASTS:
            # From an integer, a cast wraps; from the float that it was, it would saturate.
            if not (is_integer(source.dtype) and value.dtype in FLOATS and is_integer(dtype)):
                value = source
    if isinstance(value, ir.Constant) and dtype not in FLOATS:
        lowest, highest = limits(dtype)
        if dtype == "bool" or lowest <= value.value <= highest:
            return ir.constant(value.value, dtype)
    return ir.cast(value, dtype)


def wrapped(value: Node, dtype: str) -> Node:
    """The result of integer arithmetic, brought back into the range of `dtype`."""
    return ir.apply("narrow", value, to=dtype) if dtype in NARROW_INTEGERS else value


def convert(value: Node, source: str, target: str, rounds: bool = False) -> Node:
    """A value of one storage dtype as another. A narrow float stays unrounded, unless `rounds` is set."""
    if target in NARROW_FLOATS and rounds:
        single = before_narrowing(value, source, target)
        is_rounded = source == "bool" or (isinstance(single, ir.Apply) and single.to == target)
        return single if is_rounded else ir.apply("narrow", single, to=target)
    result = cast(value, COMPUTE_DTYPE_OF[target])
    if target not in NARROW_INTEGERS:
        return result
    lowest, highest = limits(target)
    least, most = (result.value, result.value) if isinstance(result, ir.Constant) else limits(source)
    if lowest <= least and most <= highest:
        return result
    return clamp(result, lowest, highest) if is_float(source) else wrapped(result, target)


def before_narrowing(value: Node, source: str, target: str) -> Node:
    """A value as a float32 that then rounds to the narrow float that the value itself would.

    The nearest float32 will not do, since it may be a tie where the value is none.
    """
    # An integer that float32 cannot hold overflows the other narrow floats.
    is_wide_integer = source in INTEGERS and target == "bfloat16"
    if source != "float64" and not is_wide_integer:
        return cast(value, "float32")
    wide = cast(value, "float64")
    if source in ("int64", "uint64"):
        # Where float64 would round too, one set bit stands for whatever lies below it.
        low = op("bitwise_and", value, 2**12 - 1)
        kept = where(op("equal", low, 0), value, op("bitwise_or", op("subtract", value, low), 2**11))
        wide = where(op("less", op("absolute", wide), 2.0**53), wide, cast(kept, "float64"))
    return cast(wide, "float32") if _is_single(wide) else _rounded_to_odd(wide)


def _is_single(wide: Node) -> bool:
    number = known(wide)
    return number is not None and known(ir.constant(number, "float32")) == number


def _rounded_to_odd(value: Node) -> Node:
    """A float64 as the float32 towards zero, with its last bit set if that is inexact."""
    nearest = cast(value, "float32")
    back = cast(nearest, "float64")
    overshot = op("less", op("absolute", value), op("absolute", back))
    bits = op("subtract", ir.apply("reinterpret", nearest, to="int32"), cast(overshot, "int32"))
    odd = op("bitwise_or", bits, cast(op("not_equal", back, value), "int32"))
    return differentiated_as(ir.apply("reinterpret", odd, to="float32"), nearest)
