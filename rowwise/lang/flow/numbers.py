"""Python's own ints and floats. They raise where NumPy's give NaN, and its ints do not wrap.

A traced Python int has 64 bits. One that would need more is refused when the kernel runs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ... import ir
from ...errors import TraceError
from ...ir import Level, Node
from ...ir.loops import is_agreed
from .. import ranges
from ..operands import converted, name_of, node_as, type_of
from ..promotion import is_float
from ..sizes import Size, size_or_int
from ..tape import Tape, untraceable
from ..values import Traced
from .paths import Flow

_TOO_LARGE = "a Python int passes 64 bits, which is all that a kernel has: use a float, or reduce it with % sooner"
_SMALL = 2**31
_MOST_UNROLLED = 2000


def python_bool(tape: Tape, node: Node) -> Any:
    return python_number(tape, node, "bool")


def python_number(tape: Tape, node: Node, dtype: str) -> Any:
    """A real one if it is known."""
    if isinstance(node, ir.Length) and dtype == "int64":
        return size_or_int(tape, node.extent)
    return node.value if isinstance(node, ir.Constant) else Traced(tape, node, dtype, weak=True)


def is_pythons(number: Any) -> bool:
    return number._type.weak if isinstance(number, Traced) else type(number) in (int, float, bool)


def fail_where(failed: Any, error: type[Exception], message: str) -> None:
    if isinstance(failed, Traced):
        failed._tape.check(failed._node, error, message)


def _only(value: Traced) -> Traced:
    return value.item() if value.ndim else value


def to_float(value: Any) -> Any:
    if not isinstance(value, Traced):
        return float(value)
    return python_number(value._tape, converted(_only(value), "float64")._node, "float64")


def to_int(value: Traced, rounding: Callable[[Any], Any] = np.trunc) -> Any:
    value = _only(value)
    if is_float(name_of(value)):
        value = rounding(value)
        fail_where(np.isnan(value), ValueError, "cannot convert float NaN to integer")
        fail_where(np.isinf(value), OverflowError, "cannot convert float infinity to integer")
        fail_where(np.isfinite(value) & (abs(to_float(value)) >= 2.0**63), TraceError, _TOO_LARGE)
    elif name_of(value) == "uint64":
        fail_where(value >= 2**63, TraceError, _TOO_LARGE)
    return python_number(value._tape, converted(value, "int64")._node, "int64")


def rounded(value: Traced, digits: int | None = None) -> Any:
    if digits is None:
        return to_int(value, np.rint)
    if not value._type.weak:
        return np.round(value, digits)
    if not is_float(name_of(value)) or not 0 < digits <= 22:
        return python_number(value._tape, node_as(np.round(value, digits), name_of(value)), name_of(value))
    # Python rounds the exact product, so where the float one is a tie, what that has lost decides.
    scale = 10.0**digits
    product, (high, low), (above, below) = value * scale, _halves(value), _halves(scale)
    lost = ((high * above - product) + high * below + low * above) + low * below
    is_false_tie = (abs(product - np.rint(product)) == 0.5) & (lost != 0)
    whole = np.where(is_false_tie, product + np.copysign(0.5, lost), np.rint(product))
    return to_float(np.where(abs(product) < 2.0**53, whole / scale, value))


def _halves(value: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits each, whose products are therefore exact."""
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    return high, value - high


def arithmetic(flow: Flow, name: str, left: Any, right: Any, apply: Callable[[Any, Any], Any]) -> Any:
    """`apply(left, right)`, for two numbers, with the errors that Python has if both are its own."""
    tape, pair = flow.tape, (left, right)
    traced = [each for each in pair if isinstance(each, Traced)]
    divides = name in ("truediv", "floordiv", "mod", "divmod")
    if not traced or all(type(each) is Size for each in traced):
        return apply(left, right)
    if not all(map(is_pythons, pair)):
        may_be_pythons = all(is_pythons(each) or getattr(each, "_node", None) in flow.mixed for each in pair)
        if may_be_pythons and divides and flow.handler_for(ZeroDivisionError()):
            advice = "whether this division by zero raises depends on the path to it: test the divisor with `if`"
            tape.check(node_as(right == 0, "bool"), TraceError, advice)
        result = apply(left, right)
        if may_be_pythons and isinstance(result, Traced):
            flow.mixed.add(result._node)
        return result

    # A run-time argument alone divides as NumPy's numbers do, unless the body is ready for the error.
    if divides and (any(each._node.level > Level.UNIFORM for each in traced) or flow.handler_for(ZeroDivisionError())):
        tape.check(node_as(right == 0, "bool"), ZeroDivisionError, "division by zero")
    are_ints = not any(is_float(type_of(each).dtype) for each in pair)
    if name == "pow":
        return _power(flow, left, right, apply, are_ints)
    result = apply(left, right)
    if are_ints and name in ("lshift", "rshift"):
        fail_where(right < 0, ValueError, "negative shift count")
    if are_ints and name == "lshift":
        _refuse_overflow(flow, to_float(left) * np.exp2(to_float(right)), right)
    elif are_ints and name == "mul" and not all(_is_small(tape, each) for each in pair):
        _refuse_overflow(flow, to_float(left) * to_float(right))
    elif are_ints and name in ("add", "sub") and not any(_is_small(tape, each) for each in pair):
        _refuse_overflow(flow, apply(to_float(left), to_float(right)))
    return result


def _power(flow: Flow, base: Any, exponent: Any, apply: Callable[[Any, Any], Any], are_ints: bool) -> Any:
    is_negative = exponent < 0
    if are_ints and is_negative is True:
        base, are_ints = to_float(base), False
    if is_negative is not False:
        fail_where((base == 0) & is_negative, ZeroDivisionError, "zero cannot be raised to a negative power")
    if are_ints:
        if not ranges.is_at_most(flow.tape, ir.constant(0, "int64"), node_as(exponent, "int64")):
            _prefer_unrolled(flow, exponent)
            fail_where(is_negative, TraceError, "an int to a negative power is a float: write the base as one")
        _refuse_overflow(flow, to_float(base) ** to_float(exponent), exponent)
    elif is_float(type_of(exponent).dtype) and (is_fraction := exponent % 1 > 0) is not False:
        advice = "a negative Python float to a fractional power is complex: use np.power, which gives NaN"
        if any(isinstance(each, Traced) and each._node.level > Level.UNIFORM for each in (base, exponent)):
            fail_where(is_fraction & (base < 0) & (base > -np.inf), TraceError, advice)
    return apply(base, exponent)


def _is_small(tape: Tape, value: Any) -> bool:
    if not isinstance(value, Traced):
        return bool(abs(value) < _SMALL)
    node = node_as(value, "int64")
    bounds = ranges.highest(tape, node), ranges.highest(tape, ir.constant(0, "int64"), node)
    return all(each is not None and (not isinstance(each, int) or each < _SMALL) for each in bounds)


def _refuse_overflow(flow: Flow, estimate: Any, exponent: Any = None) -> None:
    _prefer_unrolled(flow, exponent)
    fail_where(abs(estimate) >= 2.0**63, TraceError, _TOO_LARGE)


def _prefer_unrolled(flow: Flow, exponent: Any) -> None:
    """Unrolled, a loop's own counting is done by Python, as in `2**i` or a factorial."""
    loop = flow.rolled[-1] if flow.rolled else None
    is_counted = isinstance(exponent, Traced) and is_agreed(exponent._node)
    if not (loop and loop.is_static and (is_counted or not loop.follows_length)):
        return
    if flow.tape.assumptions.is_less(loop.most_rounds or 0, _MOST_UNROLLED):
        raise untraceable(_TOO_LARGE)
