"""Finding a function's syntax tree. Only its own lines are parsed, and they must compile to what it does."""

import __future__

import ast
import dis
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from .texts import Text, texts_of

Function = ast.FunctionDef | ast.Lambda

_MOST_CLOSING = 8  # The brackets, or lines of them, that may follow a function's last instruction.
_NAMING = frozenset(dis.hasname + dis.haslocal + dis.hasfree)
_OPERATORS = ("BINARY_OP", "COMPARE_OP", "CONTAINS_OP", "IS_OP", "UNARY_")
_UNPLACED = ("RESUME", "RETURN_GENERATOR", "PUSH_NULL", "NOP", "PRECALL", "CALL", "EXTENDED_ARG")
COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


class Definition:
    def __init__(self, node: Function, text: Text) -> None:
        self.node, self.text = node, text
        self.body = node.body if isinstance(node, ast.FunctionDef) else [node.body]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(own_nodes(self.body))

    @cached_property
    def can_be_interpreted(self) -> bool:
        kinds = set(map(type, self.nodes))
        # A generator's handlers would be round the code that consumes it.
        handles_while_yielding = kinds & {ast.Yield, ast.YieldFrom} and kinds & {ast.Try, ast.With}
        return not handles_while_yielding and kinds.isdisjoint({ast.ClassDef, ast.AsyncFunctionDef, ast.TryStar})

    def locals_of(self, code: CodeType) -> list[str]:
        own = dict.fromkeys(code.co_varnames + code.co_cellvars)
        return [name for name in own if name not in self._only_in_comprehensions]

    @cached_property
    def _only_in_comprehensions(self) -> set[str]:
        """From Python 3.12, the function's code lists those variables among its own."""
        targets = {name for each in self.nodes if isinstance(each, ast.comprehension) for name in ast.walk(each.target)}
        stores = [each for each in self.nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
        others = {each.id for each in stores if each not in targets}
        others |= {each.arg for each in ast.walk(self.node.args) if isinstance(each, ast.arg)}
        others |= {getattr(each, "asname", None) or getattr(each, "name", "") for each in self.nodes}
        return {each.id for each in stores if each in targets} - others

    @cached_property
    def binder(self) -> CodeType:
        """Takes the same parameters, and returns them by name. Python thus binds a call, and words its errors."""
        given = self.node.args
        ordered = ([each.arg for each in group] for group in (given.posonlyargs, given.args, given.kwonlyargs))
        only, usual, named = ordered
        rest, others = ([each.arg] if each else [] for each in (given.vararg, given.kwarg))
        spelled = [*only, *["/"][: len(only)], *usual, *([f"*{each}" for each in rest] or ["*"][: len(named)]), *named]
        spelled += [f"**{each}" for each in others]
        items = ", ".join(f"{name!r}: {name}" for name in (*only, *usual, *rest, *named, *others))
        return _only_code(compile(f"lambda {', '.join(spelled)}: {{{items}}}", "<parameters>", "eval"))


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Without what is inside nested functions."""
    pending = list(roots)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Function):
            pending += ast.iter_child_nodes(node)


_known: WeakKeyDictionary[CodeType, Definition] = WeakKeyDictionary()


def definition_of(function: FunctionType) -> Definition | None:
    code = function.__code__
    if code not in _known:
        for text in texts_of(code, function.__globals__):
            if definition := _find(code, text):
                _known[code] = definition
                break
    return _known.get(code)


def nested_code(outer: CodeType, definition: Definition, node: Function) -> CodeType:
    """The code that Python has compiled for a function which is defined inside another."""
    if isinstance(node, ast.FunctionDef):
        first = (node.decorator_list[0] if node.decorator_list else node).lineno
        code = next(each for each in _nested(outer) if (each.co_name, each.co_firstlineno) == (node.name, first))
    else:
        start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
        code = next(each for each in _nested(outer) if each.co_name == "<lambda>" and start < _end_of(each) <= end)
    if code not in _known:
        _known[code] = Definition(node, definition.text)
    return code


def _nested(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _nested(each) if each.co_name in COMPREHENSIONS else [each]


def _only_code(code: CodeType) -> CodeType:
    return [each for each in code.co_consts if isinstance(each, CodeType)][-1]


def _end_of(code: CodeType) -> tuple[int, int]:
    ends = [(line, column or 0) for _, line, _, column in code.co_positions() if line]
    return max([*ends, *map(_end_of, _nested(code))], default=(code.co_firstlineno, 0))


def _find(code: CodeType, text: Text) -> Definition | None:
    first, (last, column) = code.co_firstlineno, _end_of(code)
    if first < text.first_line or last >= text.first_line + len(text.lines):
        return None
    lines = text.lines[first - text.first_line : last - text.first_line + 1 + _MOST_CLOSING]
    count = last - first + 1
    spellings = _lambdas(lines[:count], column) if code.co_name == "<lambda>" else _blocks(lines, count)
    # Whatever the compiler has to say of this text, such as of an escape, it has said already.
    is_doubtful = any(text in line for text in ("\\", " is ", "assert", "finally") for line in lines)
    with warnings.catch_warnings(action="ignore") if is_doubtful else nullcontext():
        for spelling in spellings:
            try:
                tree = ast.parse("\n" * (first - 1) + spelling)
                node = next((each for each in ast.walk(tree) if isinstance(each, Function)), None)
                if isinstance(node, ast.FunctionDef) and spelling.startswith("if 1:"):
                    ast.increment_lineno(node, -1)
                if node and _matches(code, _mangled(node, code)):
                    return Definition(node, Text(first, lines[: max(count, (node.end_lineno or 0) - first + 1)]))
            except (SyntaxError, ValueError):
                continue
    return None


def _blocks(lines: Sequence[str], least: int) -> Iterator[str]:
    opening = "if 1:\n" if lines[0][:1].isspace() else ""
    return (opening + "".join(lines[:count]) for count in range(least, len(lines) + 1))


def _lambdas(lines: Sequence[str], end: int) -> Iterator[str]:
    """Each that starts on the first line, cut out of its statement and left in its own columns, which count bytes."""
    encoded = [line.encode() for line in lines]
    text = b"".join([*encoded[:-1], encoded[-1][:end]])
    for found in reversed(list(re.finditer(rb"\blambda\b", text[: len(encoded[0])]))):
        for brackets in range(_MOST_CLOSING // 2):
            spelling = text[found.start() :].decode(errors="replace") + ")" * brackets
            yield f"{'(':{found.start()}}{spelling})" if found.start() else spelling


def _mangled(node: Function, code: CodeType) -> Function:
    """In a class, Python puts the class's name before a name that starts with two underscores."""
    pairs = pairwise(code.co_qualname.split("."))
    classes = [name.lstrip("_") for name, after in pairs if "<" not in name and after != "<locals>"]
    for each in ast.walk(node) if classes else ():
        for field in ("id", "attr", "arg") if isinstance(each, ast.Name | ast.Attribute | ast.arg) else ():
            name = getattr(each, field, "")
            if name.startswith("__") and not name.endswith("__"):
                setattr(each, field, f"_{classes[-1]}{name}")
    return node


def _matches(code: CodeType, node: Function) -> bool:
    if getattr(node, "name", "<lambda>") != code.co_name:
        return False
    holder = ast.parse(f"def holder({', '.join(code.co_freevars)}): pass")
    statement = node if isinstance(node, ast.FunctionDef) else ast.copy_location(ast.Return(node), node)
    holder.body[0].body = [statement]  # type: ignore[attr-defined]
    if code.co_name.isidentifier() and code.co_name not in code.co_freevars:
        holder.body[0].body.insert(0, ast.parse(f"global {code.co_name}").body[0])  # type: ignore[attr-defined]
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled = _only_code(_only_code(compile(holder, code.co_filename, "exec", flags, dont_inherit=True)))
    if _shape(compiled) != _shape(code):
        return False
    fields = ("co_code", "co_names", "co_varnames", "co_freevars", "co_consts")
    if all(repr(getattr(compiled, each)) == repr(getattr(code, each)) for each in fields):
        return True
    asserts = (each for each in ast.walk(node) if isinstance(each, ast.Assert))
    rewritten = {line for each in asserts for line in range(each.lineno, (each.end_lineno or 0) + 1)}
    skipped = rewritten if _is_rewritten(code) else set()
    return set(_marks(compiled, skipped)) == set(_marks(code, skipped))


def _shape(code: CodeType) -> tuple[Any, ...]:
    count = code.co_argcount + code.co_kwonlyargcount
    return code.co_argcount, code.co_posonlyargcount, code.co_varnames[:count]


def _is_rewritten(code: CodeType) -> bool:
    """As pytest does to each `assert`."""
    return any(name.startswith("@py") for name in code.co_names) or any(map(_is_rewritten, _nested(code)))


def _marks(code: CodeType, skipped: set[int]) -> Iterator[tuple[Any, ...]]:
    """Each name, constant and operator, with where it ends. Other instructions depend on the code around a function."""
    instructions = list(dis.get_instructions(code))
    for each, following in pairwise([*instructions, instructions[-1]]):
        _, line, _, column = each.positions or dis.Positions()
        if line is None or line in skipped or each.opname in _UNPLACED:
            continue
        if each.opcode in dis.hasconst and each.arg is not None:
            value = code.co_consts[each.arg]
            if isinstance(value, CodeType):
                yield from _marks(value, skipped)
            elif each.opname == "KW_NAMES" or following.opname == "CALL_KW":
                yield (repr(value),)  # The place of a call's keywords depends on whether the callee was imported.
            elif value is not None:
                yield line, column, value if isinstance(value, frozenset) else repr(value)
        elif each.opcode in _NAMING or each.opname in ("LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"):
            yield line, column, each.argval
        elif each.opname.startswith(_OPERATORS):
            yield line, column, each.opname, each.arg
        elif "_IF_" in each.opname:
            yield line, column, each.opname.partition("_IF_")[2]
        else:
            yield line, column
