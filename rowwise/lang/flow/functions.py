"""Running a function's syntax tree, and making the functions that it defines."""

import ast
import inspect
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType
from typing import Any

from ..attempts import TooDeep
from ..tape import fault, refusal
from .choices import UNBOUND
from .definitions import Definition, Function, nested_code
from .frames import Frame
from .iteration import Generator
from .paths import Catcher, Flow

# Each level takes some twenty of Python's own thousand.
MOST_DEPTH = 24


def run(flow: Flow, function: FunctionType, definition: Definition, args: tuple[Any, ...], kwargs: Any) -> Any:
    binder = FunctionType(definition.binder, {}, None, function.__defaults__)
    binder.__kwdefaults__, binder.__qualname__ = function.__kwdefaults__, function.__qualname__
    try:
        arguments = binder(*args, **kwargs)
    except TypeError as error:
        raise fault(TypeError, str(error)) from None
    code = function.__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        flow.memory.born([*arguments.values()][-1])
    if code.co_flags & inspect.CO_GENERATOR:
        push = partial(_run, flow, function, definition, arguments)
        return flow.memory.born(Generator(flow, push, lambda: function(*args, **kwargs)))
    return _run(flow, function, definition, arguments, None)


def _run(
    flow: Flow, function: FunctionType, definition: Definition, arguments: Any, consume: Callable[[Any], Any] | None
) -> Any:
    if len(flow.frames) > 2 * MOST_DEPTH:
        raise refusal(
            TooDeep,
            f"calls are nested beyond the limit of {MOST_DEPTH}. A function that recurses on its data is traced "
            "without end: write a while loop instead",
        )
    code = function.__code__
    own = {name: CellType(arguments.get(name, UNBOUND)) for name in definition.locals_of(code)}
    frame = Frame(
        flow, function, definition, dict(zip(code.co_freevars, function.__closure__ or (), strict=True)) | own
    )
    frame.returns, frame.consume = Catcher(), consume
    # Only the variables that a nested function may outlive it with are merged where its paths return.
    captured = [flow.memory.born(own.pop(name)) for name in code.co_cellvars if name in own]

    def body() -> Any:
        with flow.scope(frame, own.values()):
            node = definition.node
            return frame.run(node.body) if isinstance(node, ast.Lambda) else frame.run_all(node.body)

    with flow.scope(frame, captured):
        return flow.gather(frame.returns, body)


def defined(frame: Frame, node: Function) -> FunctionType:
    """A real function, over the cells of `frame`."""
    code = nested_code(frame.function.__code__, frame.definition, node)
    defaults = tuple(map(frame.run, node.args.defaults)) or None
    closure = tuple(frame.cells[name] for name in code.co_freevars)
    function = FunctionType(code, frame.function.__globals__, None, defaults, closure)
    named = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    function.__kwdefaults__ = {each.arg: frame.run(value) for each, value in named if value} or None
    frame.flow.memory.born(function)
    return function
