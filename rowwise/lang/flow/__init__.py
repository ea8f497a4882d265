"""Python's control flow in a body. Operators can be overloaded, but `if`, `for` and `len` cannot, so the body's syntax
tree is interpreted. Each operation is handed to the traced values, under the predicate of the rows that reach it.

texts, definitions     keep a function's source, and find its syntax tree there
entrance, functions    start the interpreter, and run one function in it
frames                 hold a running function's variables, and make its lines show in errors
expressions, statements, handling, patterns    have a rule for each kind of node
calls, operators, members, messages            say what a call, an operator, an attribute or item, and text mean
effects, faults        run real code, and tell which of its errors a real row would raise too
paths, guards, spares  split the rows at a branch, and join them again
choices, results       merge the values of paths that meet, and make them fit to return
memory, lists          change lists, dicts and objects for only some rows
iteration, loops       say what can be looped over, and unroll a loop or decide to roll it
rolling, carrying, forms    build an `ir.Loop`
natives, plain, numbers, maths    Python's built-ins, its ints and floats, and `math`

Only this module and `texts` are imported until a body needs more.
"""

import dis
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..stand_ins import STAND_INS
from ..tape import current_tape
from ..values import Traced

OUR_PACKAGE = __name__.partition(".")[0]  # The build imports it under another name.

_STRAIGHT_INSTRUCTIONS = (
    *("BINARY_", "BUILD_", "CALL", "COMPARE_OP", "COPY", "KW_NAMES", "LIST_", "LOAD_", "NOP", "POP_TOP", "PRECALL"),
    *("PUSH_NULL", "RESUME", "RETURN_CONST", "RETURN_VALUE", "STORE_FAST", "SWAP", "UNARY_INVERT", "UNARY_NEGATIVE"),
)
_GIVE_PYTHON_VALUES = ("item", "shape", "size", "tolist", "format")


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, from our own code. Within a trace, a user's function is interpreted."""
    tape = current_tape.get(None)
    if tape is None or not tape.attempt.interprets or is_ours(function):
        return function(*args, **kwargs)
    from .entrance import call_from_our_code

    return call_from_our_code(tape, function, args, kwargs)


def is_ours(function: Any) -> bool:
    function = function.func if type(function) is partial else function
    return type(function) is FunctionType and str(function.__globals__.get("__name__")).startswith(f"{OUR_PACKAGE}.")


def is_straight(function: Any, static_arguments: Iterable[Any]) -> bool:
    """Whether it is NumPy and nothing else, so that running it gives the right trace, or an error and no effect."""
    if type(function) is not FunctionType:
        return False
    try:
        outside = [*static_arguments, *(cell.cell_contents for cell in function.__closure__ or ())]
    except ValueError:  # A closure variable has no value yet.
        return False
    outside += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for each in dis.get_instructions(function):
        if not each.opname.startswith(_STRAIGHT_INSTRUCTIONS):
            return False
        if each.opname == "LOAD_GLOBAL" and each.argval != "abs":
            outside.append(function.__globals__.get(each.argval, is_straight))
        elif each.opcode in dis.hasname and (each.argval in STAND_INS or each.argval in _GIVE_PYTHON_VALUES):
            return False
    return not function.__code__.co_exceptiontable and all(map(_is_inert, outside))


def _is_inert(value: Any) -> bool:
    if type(value) is ModuleType:
        return value.__name__ in ("numpy", "rowwise")
    return value is None or isinstance(value, Traced | int | float | str | np.generic | np.ndarray | np.ufunc)
