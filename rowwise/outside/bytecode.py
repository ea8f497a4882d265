"""A function's instructions, in one form for every version of Python, and which of them takes which value."""

import dis
import sys
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

_FILLER = ("CACHE", "EXTENDED_ARG", "KW_NAMES", "NOP", "NOT_TAKEN", "PRECALL", "PUSH_NULL", "RESUME")
GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
LOCAL_LOADS = ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


class Instruction(NamedTuple):
    name: str
    value: Any
    line: int
    depth: float  # Of the stack afterwards. It can be compared with another's only if no jump lands between them.


END = Instruction("END", None, 0, float("-inf"))
_JOIN = END._replace(name="JOIN")  # A jump lands here, so the value at hand may have come from elsewhere.


def instructions_of(code: CodeType) -> Iterator[Instruction]:
    depth = 0
    for each in dis.get_instructions(code):
        line = (each.positions and each.positions.lineno) or code.co_firstlineno
        if each.is_jump_target:
            yield _JOIN
        name = _usual_name(each)
        if name.count("_FAST") == 2:  # Python 3.13 makes one instruction of two, as in STORE_FAST_LOAD_FAST.
            for action, variable in zip(name.split("_")[::2], each.argval, strict=True):
                depth += 1 if action == "LOAD" else -1
                yield Instruction(f"{action}_FAST", variable, line, depth)
            continue
        depth += dis.stack_effect(each.opcode, each.arg, jump=False)
        if name not in _FILLER:
            yield Instruction(name, None if name == "BINARY_SUBSCR" else each.argval, line, depth)
    yield from [END] * 4  # So that looking ahead needs no bounds.


def _usual_name(instruction: dis.Instruction) -> str:
    """From 3.14, Python has quicker ways to say some things."""
    name = instruction.opname
    is_literal = name == "LOAD_COMMON_CONSTANT" and sys.version_info >= (3, 15) and not callable(instruction.argval)
    if is_literal or name == "LOAD_SMALL_INT":
        return "LOAD_CONST"
    return "BINARY_SUBSCR" if (name, instruction.argrepr) == ("BINARY_OP", "[]") else name.replace("_BORROW", "")


def taker(instructions: Sequence[Instruction], giver: int) -> int:
    """Where the value that is left by the instruction at `giver` is taken off the stack, or is lost from sight."""
    depth = instructions[giver].depth
    return next(at for at in range(giver + 1, len(instructions)) if instructions[at].depth <= depth)


def operand(instructions: Sequence[Instruction], call: int, position: int) -> Instruction:
    """The last instruction of one of a call's operands: 0 is the function, and 1 its first argument."""
    depth = instructions[call].depth + 1 + position
    return next((each for each in reversed(instructions[:call]) if each.depth <= depth), END)


def assigns(instructions: Sequence[Instruction], variable: str) -> bool:
    return any(each.name in ("STORE_FAST", "STORE_DEREF") and each.value == variable for each in instructions)
