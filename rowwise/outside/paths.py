"""What a function reads, found in its bytecode as paths such as `config.limits["top"]`.

An instruction that this does not know ends a path, and all that is there then counts as read. So new bytecode makes
the answer coarser, but not wrong.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

from .bytecode import (
    ATTRIBUTE_LOADS,
    END,
    GLOBAL_LOADS,
    LOCAL_LOADS,
    Instruction,
    assigns,
    instructions_of,
    operand,
    taker,
)
from .questions import TypeTest, type_tests

_SIMPLE_LOADS = ("LOAD_CONST", *GLOBAL_LOADS, *LOCAL_LOADS)
# With these, code can read an attribute that it does not spell out.
_REFLECTION = frozenset({"__dict__", "asdict", "astuple", "dir", "eval", "getattr", "hasattr", "repr", "vars"})
_REFLECTION |= {"attrgetter", "methodcaller"}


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
    is_compared: bool = False  # It may be an operand of `==` or `in`.
    is_memo: bool = False  # The code looks up a key there that it also stores.

    def __str__(self) -> str:
        steps = (f"[{step.key!r}]" if isinstance(step, Item) else f".{step}" for step in self.steps)
        return (self.name + "".join(steps)).lstrip(".")

    @property
    def place(self) -> str:
        return f"{self.code.co_filename}:{self.line}"


class Reads(NamedTuple):
    paths: tuple[Path, ...]
    type_tests: tuple[TypeTest, ...]
    reflects: bool
    handling: tuple[CodeType, ...]  # The code that may catch an exception.


def reads_of(code: CodeType, module: str, attribute: str | None = None) -> Reads:
    """Those of its lambdas, comprehensions and inner functions included. A `__getattr__` is asked for `attribute`."""
    return _reads_of(code, code.co_filename, module, attribute)


@lru_cache(maxsize=256)
def _reads_of(code: CodeType, filename: str, module: str, attribute: str | None) -> Reads:
    """`filename` is part of the cache's key, since code from two files may compare equal."""
    roots = dict.fromkeys(code.co_freevars, Root.CELL)
    if code.co_argcount:
        roots[code.co_varnames[0]] = Root.RECEIVER
    paths: list[Path] = []
    tests: list[TypeTest] = []
    handling: list[CodeType] = []
    reflects = False
    for each, visible in _with_nested(code, roots):
        instructions = list(instructions_of(each))
        tests += type_tests(each, instructions)
        known = {("LOAD_GLOBAL", "__name__"): module}
        if attribute and each is code and code.co_argcount == 2 and not assigns(instructions, code.co_varnames[1]):
            known["LOAD_FAST", code.co_varnames[1]] = attribute
        _spell_out(instructions, known)
        paths += _paths(each, instructions, visible)
        reflects |= any(map(_reflects, instructions))
        has_clause = any(a.name == "PUSH_EXC_INFO" and b.name != "WITH_EXCEPT_START" for a, b in pairwise(instructions))
        if has_clause or "suppress" in each.co_names:
            handling.append(each)
        if code.co_argcount and ("super" in each.co_names or assigns(instructions, code.co_varnames[0])):
            paths.append(Path(Root.RECEIVER, code.co_varnames[0], (), True, None, code.co_firstlineno, code))
            paths += (path for path in _paths(each, instructions, {}) if path.root is Root.UNKNOWN)
    return Reads(tuple(paths), tuple(tests), reflects, tuple(handling))


def _with_nested(code: CodeType, roots: dict[str, Root]) -> Iterator[tuple[CodeType, dict[str, Root]]]:
    yield code, roots
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            yield from _with_nested(nested, {name: roots[name] for name in nested.co_freevars if name in roots})


def _spell_out(instructions: list[Instruction], known: dict[tuple[str, str], str]) -> None:
    """Turns the loads of `known` variables into literals, and `getattr(a, "b")` into `a.b`."""
    for at, each in enumerate(instructions):
        if type(each.value) is str and each[:2] in known:
            instructions[at] = each._replace(name="LOAD_CONST", value=known[each[:2]])
    for at, each in enumerate(instructions):
        if each.name == "LOAD_GLOBAL" and each.value in ("getattr", "hasattr"):
            call = taker(instructions, at)
            if instructions[call].name != "CALL" or operand(instructions, call, 0) is not each:
                continue
            name = operand(instructions, call, 2)
            if name.name == "LOAD_CONST" and type(name.value) is str:
                instructions[instructions.index(name, at)] = name._replace(name="LOAD_ATTR")
                instructions[at] = each._replace(name="NOP", value=None)


def _reflects(instruction: Instruction) -> bool:
    is_named = instruction.name in (*GLOBAL_LOADS, *ATTRIBUTE_LOADS, "IMPORT_FROM")
    return (is_named and instruction.value in _REFLECTION) or instruction.name == "MATCH_CLASS"


def _paths(code: CodeType, instructions: Sequence[Instruction], roots: dict[str, Root]) -> Iterator[Path]:
    comparing = {each.line for each in instructions if each.name in ("COMPARE_OP", "CONTAINS_OP")}
    searching = {
        each.line for each in instructions if each.name in ATTRIBUTE_LOADS and each.value in ("count", "index")
    }
    entries = list(_stored_entries(instructions))
    start = 0
    while (first := instructions[start]) is not END:
        root, name = Root.UNKNOWN, first.value
        if first.name in GLOBAL_LOADS:
            root = Root.GLOBAL
        elif first.name in LOCAL_LOADS:
            root = roots.get(name, Root.UNKNOWN)
        elif first.name == "IMPORT_NAME":
            root, name = Root.IMPORT, "." * instructions[start - 2].value + name
        elif first.name not in (*ATTRIBUTE_LOADS, "IMPORT_FROM", "LOAD_SUPER_ATTR"):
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
        elif instructions[stop].name == "CONTAINS_OP" and _is_text(key := instructions[start - 1]):
            steps.append(Item(key.value))
        if steps or not counts:
            path = Path(root, name, tuple(steps), is_read, _literals(instructions, stop), first.line, code)
            is_argument = instructions[taker(instructions, stop - 1)].name.startswith("CALL")
            if counts:
                yield path._replace(steps=path.steps[:-1])
            elif is_read and any(_looks_up(instructions, start, stop, *entry) for entry in entries):
                yield path._replace(steps=path.steps[:-1] if steps[-1:] == ["get"] else path.steps, is_memo=True)
            else:
                yield path._replace(is_compared=path.line in searching or (path.line in comparing and not is_argument))
        start = stop


def _steps(instructions: Sequence[Instruction], at: int) -> tuple[list[Step], int]:
    """The attributes and literal subscripts that follow a load, and where they stop."""
    steps: list[Step] = []
    while True:
        here = instructions[at]
        if here.name in ATTRIBUTE_LOADS:
            steps.append(here.value)
            at += 1
        elif here.name == "LOAD_CONST" and instructions[at + 1].name == "BINARY_SUBSCR":
            steps.append(Item(here.value))
            at += 2
        else:
            return steps, at


def _counts(instructions: Sequence[Instruction], start: int, stop: int) -> bool:
    """Whether the path is read only to be stored back, as in `calls = calls + 1`."""
    loads, stores = instructions[start:stop], instructions[stop + 2 : stop + 2 + stop - start]
    return (
        instructions[stop].name in _SIMPLE_LOADS
        and instructions[stop + 1].name == "BINARY_OP"
        and [each.value for each in loads] == [each.value for each in stores]
        and stores[-1].name == loads[-1].name.replace("LOAD", "STORE").replace("BINARY", "STORE")
    )


def _stores_into(following: Sequence[Instruction]) -> int:
    """If the code now assigns to an attribute or item of the value at hand, how many instructions say so. Else 0."""
    first, second, third = following
    if first.name == "STORE_ATTR" or (first.name in _SIMPLE_LOADS and second.name == "STORE_SUBSCR"):
        return 1
    if first[:2] == ("COPY", 1) and second.name == "LOAD_ATTR":  # a.b += c
        return 3
    return int(first.name in _SIMPLE_LOADS and second[:2] == third[:2] == ("COPY", 2))  # a[b] += c


def _is_text(instruction: Instruction) -> bool:
    return instruction.name == "LOAD_CONST" and type(instruction.value) is str


def _spelling(instructions: Sequence[Instruction]) -> list[Any]:
    return [each.value if each.name != "LOAD_CONST" else repr(each.value) for each in instructions]


def _stored_entries(instructions: Sequence[Instruction]) -> Iterator[tuple[list[Any], list[Any]]]:
    """How the table and the computed key are spelled in each `table[key] = value`."""
    for start, first in enumerate(instructions):
        if first.name in (*GLOBAL_LOADS, *LOCAL_LOADS):
            stop = _steps(instructions, start + 1)[1]
            key = instructions[stop : (store := taker(instructions, stop - 1))]
            is_computed = any(each.name != "LOAD_CONST" for each in key)
            if instructions[store].name == "STORE_SUBSCR" and is_computed and key[-1].depth == first.depth + 1:
                yield _spelling(instructions[start:stop]), _spelling(key)


def _looks_up(instructions: Sequence[Instruction], start: int, stop: int, table: list[Any], key: list[Any]) -> bool:
    """Whether the path is the table of `key in table`, `table[key]` or `table.get(key)`."""
    path, end = _spelling(instructions[start:stop]), stop + len(key)
    if path == table and instructions[stop].name == "CONTAINS_OP":
        return _spelling(instructions[start - len(key) : start]) == key
    if _spelling(instructions[stop:end]) != key:
        return False
    return (path == table and instructions[end].name.endswith("_SUBSCR")) or (
        path == [*table, "get"] and instructions[end].name in ("CALL", "LOAD_CONST")
    )


def _literals(instructions: Sequence[Instruction], start: int) -> tuple[Any, ...] | None:
    stop = start
    while instructions[stop].name == "LOAD_CONST":
        stop += 1
    is_called = instructions[stop][:2] == ("CALL", stop - start)
    return tuple(each.value for each in instructions[start:stop]) if is_called else None
