"""A function that is being interpreted.

Each of its lines has a *place*: a real function, with the user's file, line and globals, that only calls what it is
given. All that the line does goes through that, so errors, warnings and tracebacks point at the user's code.
"""

import ast
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from ...ir import Node
from ..tape import fault
from .choices import UNBOUND, Absent, present
from .definitions import Definition
from .memory import Slot

if TYPE_CHECKING:
    from .paths import Catcher, Flow

Rule = Callable[["Frame", Any], Any]
R = TypeVar("R", bound=Rule)

RULES: dict[type | str, Rule] = {}


def rule(*kinds: type | str) -> Callable[[R], R]:
    def register(function: R) -> R:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


def _calling_code() -> CodeType:
    tree = ast.parse("lambda _called_here, /, *args, **kwargs: _called_here(*args, **kwargs)", mode="eval")
    for node in ast.walk(tree):
        node.col_offset = node.end_col_offset = -1  # type: ignore[attr-defined]  # So that no columns are underlined.
    code: CodeType = compile(tree, "", "eval").co_consts[0]
    return code


_CALLING = _calling_code()


@lru_cache(maxsize=1024)
def _code_at(filename: str, name: str, names: tuple[str, ...], line: int) -> CodeType:
    short = name.rpartition(".")[2]
    return _CALLING.replace(co_filename=filename, co_name=short, co_qualname=name, co_names=names, co_firstlineno=line)


class Frame:
    def __init__(
        self, flow: "Flow", function: FunctionType, definition: Definition, cells: dict[str, CellType]
    ) -> None:
        self.flow, self.function, self.definition = flow, function, definition
        self.cells = cells  # Real ones, so that a nested function can be a real one too.
        self.returns: Catcher | None = None
        self.loops: list[tuple[Catcher, Catcher]] = []  # Where `break` and `continue` lead.
        self.consume: Callable[[Any], Any] | None = None  # What a generator does with each value.
        self._places: dict[int, FunctionType] = {}

    def with_variables(self, names: Iterable[str]) -> "Frame":
        """The scope of a comprehension."""
        own = {name: self.flow.memory.born(CellType(UNBOUND)) for name in names}
        inner = Frame(self.flow, self.function, self.definition, self.cells | own)
        inner._places = self._places
        return inner

    def load(self, name: str) -> Any:
        if name in self.cells:
            message = f"cannot access the variable {name!r} where it is not associated with a value"
            return present(self.flow, self.cells[name].cell_contents, lambda: UnboundLocalError(message))
        function: Any = self.function  # The stubs lack `__builtins__`.
        for namespace in (function.__globals__, function.__builtins__):
            if name in namespace:
                return namespace[name]
        raise fault(NameError, f"name {name!r} is not defined")

    def store(self, name: str, value: Any) -> None:
        flow, cell = self.flow, self.cells.get(name)
        if cell is None:
            flow.memory.write(Slot(self.function.__globals__, name), value)
        elif name in self.function.__code__.co_freevars and not any(cell is each for each in flow.cells):
            flow.memory.write(Slot(cell, "cell_contents", is_attribute=True), value)
        else:
            cell.cell_contents = value

    def bound_variables(self) -> dict[str, Any]:
        return {name: self.load(name) for name, cell in self.cells.items() if type(cell.cell_contents) is not Absent}

    def run(self, node: Any, kind: str | None = None) -> Any:
        """Executes a statement, or evaluates an expression."""
        flow, own_rule = self.flow, RULES[kind or type(node)]
        place = self._places.get(node.lineno) or self._place_at(node.lineno)
        if place is flow.place:
            return own_rule(self, node)
        around, flow.place = flow.place, place
        try:
            return place(own_rule, self, node)
        finally:
            flow.place = around

    def test(self, node: ast.expr) -> Node:
        """The rows for which it is true."""
        return self.run(node, "test")

    def run_all(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            self.run(statement)

    def _place_at(self, line: int) -> FunctionType:
        code = self.function.__code__
        place = FunctionType(
            _code_at(code.co_filename, code.co_qualname, code.co_names, line), self.function.__globals__
        )
        self._places[line] = place
        return place
