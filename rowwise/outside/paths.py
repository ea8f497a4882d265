"""What a function reads, found in its bytecode as paths such as `config.limits["top"]`.

An instruction that this does not know ends a path, and all that is there then counts as read. So new bytecode makes
the answer coarser, but not wrong.
"""

import dis
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

_FILLER = ("CACHE", "EXTENDED_ARG", "KW_NAMES", "NOP", "PRECALL", "PUSH_NULL", "RESUME")
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_LOCAL_LOADS = ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_SIMPLE_LOADS = ("LOAD_CONST", *_GLOBAL_LOADS, *_LOCAL_LOADS)
# With these, code can read an attribute that it does not spell out.
_REFLECTION = frozenset({"__dict__", "asdict", "astuple", "attrgetter", "dir", "getattr", "hasattr", "repr", "vars"})


class Root(Enum):
    """Where a path starts."""

    GLOBAL = "a global variable"
    CELL = "a closure variable"
    RECEIVER = "the first parameter, which in a method is `self`"
    IMPORT = "a module that the function imports"
    UNKNOWN = "a local variable, or what an expression gives"


class Item(NamedTuple):
    key: Any


Step = str | Item  # An attribute, or a literal subscript.


class Path(NamedTuple):
    root: Root
    name: str
    steps: tuple[Step, ...]
    is_read: bool  # False where the code only stores into what is there, as `self.calls += 1` does into `self`.
    literals: tuple[Any, ...] | None  # The arguments, where it is called with nothing but literals.
    line: int
    code: CodeType

    def __str__(self) -> str:
        steps = (f"[{step.key!r}]" if isinstance(step, Item) else f".{step}" for step in self.steps)
        return (self.name + "".join(steps)).lstrip(".")

    @property
    def place(self) -> str:
        return f"{self.code.co_filename}:{self.line}"


class TypeTest(NamedTuple):
    """`type(variable)`, or `hasattr(variable, attribute)`."""

    variable: str
    attribute: str | None
    is_kept: bool  # Its answer is assigned to a name, so it may be compared on any later line.
    line: int
    code: CodeType


class Reads(NamedTuple):
    paths: tuple[Path, ...]
    type_tests: tuple[TypeTest, ...]
    reflects: bool
    comparing_lines: frozenset[int]


class _Instruction(NamedTuple):
    name: str
    value: Any
    line: int


_END = _Instruction("END", None, 0)
_JOIN = _Instruction("JOIN", None, 0)  # A jump lands here, so the value at hand may have come from elsewhere.


def reads_of(code: CodeType) -> Reads:
    """Those of its lambdas, comprehensions and inner functions included."""
    return _reads_of(code, code.co_filename)


@lru_cache(maxsize=256)
def _reads_of(code: CodeType, filename: str) -> Reads:  # Code from two files may compare equal.
    roots = dict.fromkeys(code.co_freevars, Root.CELL)
    if code.co_argcount:
        roots[code.co_varnames[0]] = Root.RECEIVER
    paths: list[Path] = []
    tests: list[TypeTest] = []
    reflects = False
    comparing_lines: set[int] = set()
    for each, visible in _with_nested(code, roots):
        instructions = list(_instructions(each))
        paths += _paths(each, instructions, visible)
        tests += _type_tests(each, instructions)
        comparing_lines.update(at.line for at in instructions if at.name in ("COMPARE_OP", "CONTAINS_OP"))
        reflects |= not _REFLECTION.isdisjoint(each.co_names) or any(at.name == "MATCH_CLASS" for at in instructions)
        if code.co_argcount and ("super" in each.co_names or _assigns(instructions, code.co_varnames[0])):
            paths.append(Path(Root.RECEIVER, code.co_varnames[0], (), True, None, code.co_firstlineno, code))
            paths += (path for path in _paths(each, instructions, {}) if path.root is Root.UNKNOWN)
    return Reads(tuple(paths), tuple(tests), reflects, frozenset(comparing_lines))


def _with_nested(code: CodeType, roots: dict[str, Root]) -> Iterator[tuple[CodeType, dict[str, Root]]]:
    yield code, roots
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            yield from _with_nested(nested, {name: roots[name] for name in nested.co_freevars if name in roots})


def _instructions(code: CodeType) -> Iterator[_Instruction]:
    for each in dis.get_instructions(code):
        line = (each.positions and each.positions.lineno) or code.co_firstlineno
        if each.is_jump_target:
            yield _JOIN
        if each.opname.count("_FAST") == 2:  # Python 3.13 makes one instruction of two, as in STORE_FAST_LOAD_FAST.
            for action, variable in zip(each.opname.split("_")[::2], each.argval, strict=True):
                yield _Instruction(f"{action}_FAST", variable, line)
        elif each.opname not in _FILLER:
            yield _Instruction(each.opname, each.argval, line)
    yield from [_END] * 4  # So that looking ahead needs no bounds.


def _assigns(instructions: Sequence[_Instruction], variable: str) -> bool:
    return any(each.name in ("STORE_FAST", "STORE_DEREF") and each.value == variable for each in instructions)


def _paths(code: CodeType, instructions: Sequence[_Instruction], roots: dict[str, Root]) -> Iterator[Path]:
    start = 0
    while (first := instructions[start]) is not _END:
        root, name = Root.UNKNOWN, first.value
        if first.name in _GLOBAL_LOADS:
            root = Root.GLOBAL
        elif first.name in _LOCAL_LOADS:
            root = roots.get(name, Root.UNKNOWN)
        elif first.name == "IMPORT_NAME":
            root, name = Root.IMPORT, "." * instructions[start - 2].value + name
        elif first.name not in (*_ATTRIBUTE_LOADS, "IMPORT_FROM", "LOAD_SUPER_ATTR"):
            start += 1
            continue
        steps, stop = _steps(instructions, start + 1)
        if "ATTR" in first.name or first.name in ("LOAD_METHOD", "IMPORT_FROM"):
            name, steps = "", [first.value, *steps]

        is_read, counts = True, _counts(instructions, start, stop)
        if counts:
            is_read = False
        elif skipped := _stores_into(instructions[stop : stop + 3]):
            is_read, stop = False, stop + skipped - 1
        if steps or not counts:
            kept = steps[:-1] if counts else steps
            yield Path(root, name, tuple(kept), is_read, _literals(instructions, stop), first.line, code)
        start = stop


def _steps(instructions: Sequence[_Instruction], at: int) -> tuple[list[Step], int]:
    """The attributes and literal subscripts that follow a load, and where they stop."""
    steps: list[Step] = []
    while True:
        here = instructions[at]
        if here.name in _ATTRIBUTE_LOADS:
            steps.append(here.value)
            at += 1
        elif here.name == "LOAD_CONST" and instructions[at + 1].name == "BINARY_SUBSCR":
            steps.append(Item(here.value))
            at += 2
        else:
            return steps, at


def _counts(instructions: Sequence[_Instruction], start: int, stop: int) -> bool:
    """Whether the path is read only to be stored back, as in `calls = calls + 1`."""
    loads, stores = instructions[start:stop], instructions[stop + 2 : stop + 2 + stop - start]
    return (
        instructions[stop].name in _SIMPLE_LOADS
        and instructions[stop + 1].name == "BINARY_OP"
        and [each.value for each in loads] == [each.value for each in stores]
        and stores[-1].name == loads[-1].name.replace("LOAD", "STORE").replace("BINARY", "STORE")
    )


def _stores_into(following: Sequence[_Instruction]) -> int:
    """If the code now assigns to an attribute or item of the value at hand, how many instructions say so. Else 0."""
    first, second, third = following
    if first.name == "STORE_ATTR" or (first.name in _SIMPLE_LOADS and second.name == "STORE_SUBSCR"):
        return 1
    if first[:2] == ("COPY", 1) and second.name == "LOAD_ATTR":  # a.b += c
        return 3
    return int(first.name in _SIMPLE_LOADS and second[:2] == third[:2] == ("COPY", 2))  # a[b] += c


def _literals(instructions: Sequence[_Instruction], start: int) -> tuple[Any, ...] | None:
    stop = start
    while instructions[stop].name == "LOAD_CONST":
        stop += 1
    is_called = instructions[stop][:2] == ("CALL", stop - start)
    return tuple(each.value for each in instructions[start:stop]) if is_called else None


def _type_tests(code: CodeType, instructions: Sequence[_Instruction]) -> Iterator[TypeTest]:
    for at, first in enumerate(instructions):
        if first.name != "LOAD_GLOBAL" or instructions[at + 1].name not in _LOCAL_LOADS:
            continue
        variable, second, third = instructions[at + 1 : at + 4]
        if first.value == "type" and second[:2] == ("CALL", 1):
            yield TypeTest(variable.value, None, third.name.startswith("STORE"), first.line, code)
        elif first.value == "hasattr" and second.name == "LOAD_CONST" and third[:2] == ("CALL", 2):
            yield TypeTest(variable.value, second.value, False, first.line, code)
