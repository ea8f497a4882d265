"""What the instructions that work out addresses and conditions compute, for many threads at once.

Each function takes an instruction's modifiers and its sources, and gives its results in order. A register is an int64
array of unsigned 32-bit words, a pair of registers is all 64 bits of one, and a predicate is 0 or 1.
"""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

WORD = 0xFFFFFFFF

Modifiers = frozenset[str]
Words = np.ndarray
Meaning = Callable[..., list[Words]]

_ORDERS = {name.upper(): getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
_JOINS = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def _signed(word: Words) -> Words:
    return word.astype(np.int32).astype(np.int64)


def _number(how: Modifiers, word: Words) -> Words:
    return word & WORD if "U32" in how else _signed(word)


def _with_carries(total: Words) -> list[Words]:
    return [total, total >> 32 >= 1, total >> 32 >= 2]


def _multiply_add(how: Modifiers, a: Words, b: Words, c: Words, carry: Words | int = 0) -> list[Words]:
    if not how & {"WIDE", "HI"}:
        return [a * b + c + carry]
    total = _number(how, a) * _number(how, b) + c + carry
    return [total if "WIDE" in how else total >> 32, total.view(np.uint64) < c.view(np.uint64)]


def _shift_add(how: Modifiers, a: Words, b: Words, *rest: Words) -> list[Words]:
    if "HI" not in how:
        return _with_carries((a << rest[0] & WORD) + b)
    high, shift, *carry = (_signed(a) >> 32, *rest) if "SX32" in how else rest
    return _with_carries(((high << 32 | a & WORD) >> 32 - shift & WORD) + b + sum(carry))


def _funnel_shift(how: Modifiers, low: Words, count: Words, high: Words) -> list[Words]:
    limit = 63 if how & {"U64", "S64"} else 32
    both, count = high << 32 | low, count % 32 if "W" in how else np.minimum(count, limit)
    if "L" in how:
        both = both << count
    elif how & {"S32", "S64"}:
        both = both >> count
    else:
        both = (both.view(np.uint64) >> count.view(np.uint64)).view(np.int64)
    return [both >> 32 if "HI" in how else both]


def _looked_up(a: Words, b: Words, c: Words, table: Words) -> Words:
    rows = (row for row in range(8) if table[0] >> row & 1)
    terms = ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) for row in rows)
    return reduce(operator.or_, terms, a * 0) & WORD


def _logic(how: Modifiers, a: Words, b: Words, c: Words, table: Words, _: Words) -> list[Words]:
    word = _looked_up(a, b, c, table)
    return [word, word != 0]


def _compare(how: Modifiers, a: Words, b: Words, of_low_words: Words | None = None) -> list[Words]:
    (order,) = how & _ORDERS.keys()
    holds = _ORDERS[order](_number(how, a), _number(how, b))
    return [holds if of_low_words is None else np.where(a == b, of_low_words, holds)]


def joined(how: Modifiers, holds: Words, other: Words) -> list[Words]:
    """What a comparison writes, given its own outcome and another predicate."""
    (join,) = how & _JOINS.keys()
    return [_JOINS[join](holds, other) & 1, _JOINS[join](~holds, other) & 1]


def _extreme(how: Modifiers, a: Words, b: Words, is_least: Words) -> list[Words]:
    return [np.where((_number(how, a) < _number(how, b)) == is_least, a, b)]


def _as_float(word: Words) -> np.ndarray:
    return word.astype(np.uint32).view(np.float32)


def _as_word(number: np.ndarray) -> Words:
    return number.astype(np.float32).view(np.uint32).astype(np.int64)


MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(("MOV", "LDC", "S2R", "S2UR", "CS2R", "R2UR"), lambda how, source: [source]),
    **dict.fromkeys(("IADD3", "VIADD"), lambda how, *terms: _with_carries(sum(terms))),
    "IMAD": _multiply_add,
    "IABS": lambda how, a: [abs(_signed(a))],
    "LEA": _shift_add,
    "SHF": _funnel_shift,
    "LOP3": _logic,
    "PLOP3": lambda how, a, b, c, *tables: [_looked_up(a, b, c, table) & 1 for table in tables],
    "ISETP": _compare,
    "SEL": lambda how, a, b, condition: [np.where(condition, a, b)],
    "VIMNMX": _extreme,
    "VIADDMNMX": lambda how, a, b, *rest: _extreme(how, a + b, *rest),
    # A 32-bit division starts from a reciprocal, and then corrects it.
    "I2F.RP": lambda how, a: [_as_word(_number(how, a))],
    "MUFU.RCP": lambda how, a: [_as_word(1 / _as_float(a))],
    "F2I.TRUNC": lambda how, a: [_as_float(a).astype(np.int64)],
}
