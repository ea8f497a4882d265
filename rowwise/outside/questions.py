"""Where a function's bytecode asks what a variable is, in a way that a traced value cannot answer."""

from collections.abc import Iterator, Sequence
from enum import Enum
from types import CodeType
from typing import NamedTuple

from .bytecode import ATTRIBUTE_LOADS, LOCAL_LOADS, Instruction, operand, taker

_PRINTERS = ("critical", "debug", "error", "info", "log", "print", "warn", "warning")
_MAKES_TEXT = ("BUILD_STRING", "CONVERT_VALUE", "FORMAT_SIMPLE", "FORMAT_VALUE", *ATTRIBUTE_LOADS)


class Question(Enum):
    TYPE = "type(variable)"
    TYPE_OF_RESULT = "type(an expression of the variable)"
    HASATTR = "hasattr(variable, attribute)"
    IS_NAN = "variable is np.nan"


class TypeTest(NamedTuple):
    question: Question
    variable: str
    line: int
    code: CodeType
    attribute: str = ""
    is_kept: bool = False  # Its answer is assigned to a name, so it may be compared on any later line.


def type_tests(code: CodeType, instructions: Sequence[Instruction]) -> Iterator[TypeTest]:
    for at, first in enumerate(instructions):
        following = instructions[at + 1 : at + 4]
        if first.name in LOCAL_LOADS:
            if following[1][:2] == ("LOAD_ATTR", "nan") and following[2].name == "IS_OP":
                yield TypeTest(Question.IS_NAN, first.value, first.line, code)
        elif first[:2] == ("LOAD_GLOBAL", "hasattr"):
            variable, name, call = following
            if variable.name in LOCAL_LOADS and name.name == "LOAD_CONST" and call[:2] == ("CALL", 2):
                yield TypeTest(Question.HASATTR, variable.value, first.line, code, attribute=name.value)
        elif first[:2] == ("LOAD_GLOBAL", "type"):
            stop = taker(instructions, at)
            if instructions[stop][:2] != ("CALL", 1) or _is_only_printed(code, instructions, stop):
                continue
            question = Question.TYPE if stop == at + 2 else Question.TYPE_OF_RESULT
            is_kept = instructions[stop + 1].name.startswith("STORE")
            for each in instructions[at + 1 : stop]:
                if each.name in LOCAL_LOADS:
                    yield TypeTest(question, each.value, first.line, code, is_kept=is_kept)


def _is_only_printed(code: CodeType, instructions: Sequence[Instruction], giver: int) -> bool:
    store = instructions[giver + 1]
    if store.name != "STORE_FAST":
        return _is_printed(instructions, giver)
    loads = (at for at, each in enumerate(instructions) if each.name in LOCAL_LOADS and each.value == store.value)
    return "locals" not in code.co_names and all(_is_printed(instructions, at) for at in loads)


def _is_printed(instructions: Sequence[Instruction], giver: int) -> bool:
    at = taker(instructions, giver)
    while instructions[at].name in _MAKES_TEXT:
        at = taker(instructions, at)
    return instructions[at].name.startswith("CALL") and operand(instructions, at, 0).value in _PRINTERS
