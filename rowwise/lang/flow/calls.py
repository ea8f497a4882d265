"""What a call means: which functions are interpreted, which have a stand-in, and which simply run."""

import warnings
from collections.abc import Callable, Hashable
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType
from typing import Any, TypeVar

import numpy as np

from ..dimensions import handler_for, has_dimensions
from ..operands import tape_of, traced
from ..sizes import Size
from ..stand_ins import stand_in_of
from ..values import Text, Traced, Wrapped, unwrapped
from . import OUR_PACKAGE, effects, functions, messages
from .choices import Choice, for_each_option, refuse_partial
from .definitions import Definition, definition_of
from .iteration import as_operand
from .lists import RowList, method_of_list
from .paths import Flow

F = TypeVar("F", bound=Callable[..., Any])

# By the function that each replaces. They take the flow first, and may leave a call to it with `NotImplemented`.
NATIVES: dict[Any, Callable[..., Any]] = {}

# These want a real array when they ask for one, so interpreting them would gain nothing.
_RUN_AS_THEY_ARE = frozenset(
    {"contextlib", "jax", "logging", "numba", "numpy", "pandas", OUR_PACKAGE, "scipy", "sklearn", "torch", "warnings"}
)
_PLAIN = f"{__package__}.plain"
_WRITE_TO_FIRST = (np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal)
_WRITING_METHODS = ("fill", "sort", "put", "partition")
_TAKE_SEQUENCES = (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack, np.dstack, np.select, np.lexsort)


def native(*replaced: Any) -> Callable[[F], F]:
    def register(function: F) -> F:
        NATIVES.update(dict.fromkeys(replaced, function))
        return function

    return register


def call(flow: Flow, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    kind = type(function)
    if kind is Choice:
        return for_each_option(flow, lambda _, option: call(flow, option, *args, **kwargs), function)
    if kind is partial:
        return call(flow, function.func, *function.args, *args, **function.keywords | kwargs)
    if kind is MethodType and _is_followed(function.__func__):
        return call(flow, function.__func__, function.__self__, *args, **kwargs)
    if kind.__module__.startswith("numba.") and hasattr(function, "py_func"):
        return call(flow, function.py_func, *args, **kwargs)
    if _is_followed(method := getattr(kind, "__call__", None)):  # noqa: B004
        return call(flow, method, function, *args, **kwargs)
    if kind is type and function.__new__ is object.__new__ and _is_followed(function.__init__):
        call(flow, function.__init__, made := flow.memory.born(object.__new__(function)), *args, **kwargs)
        return made
    if messages.is_report(function):
        return _report(flow, function, args, kwargs)
    if definition := _definition_for(flow, function, [*args, *kwargs.values()]):
        return functions.run(flow, function, definition, args, kwargs)

    def with_options(flow: Flow, *values: Any) -> Any:
        return _call_real(flow, function, values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True)))

    if kind is BuiltinMethodType and function.__name__ == "append":  # A list can hold a choice.
        return _call_real(flow, function, args, kwargs)
    return for_each_option(flow, with_options, *args, *kwargs.values())


def _is_followed(function: Any) -> bool:
    if type(function) is not FunctionType or function in NATIVES:
        return False
    module = str(function.__globals__.get("__name__"))
    return module == _PLAIN or module.partition(".")[0] not in _RUN_AS_THEY_ARE


def _definition_for(flow: Flow, function: Any, given: list[Any]) -> Definition | None:
    is_needed = _is_followed(function) and (not flow.is_certain or flow.memory.holds_traced([*given, function]))
    definition = definition_of(function) if is_needed else None
    return definition if definition and definition.can_be_interpreted else None


def _report(flow: Flow, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """A kernel prints nothing, and a line that only some rows reach would mislead if it showed while tracing."""
    if function is warnings.warn and flow.warnings_raise:
        kind = args[1] if len(args) > 1 else kwargs.get("category", UserWarning)
        flow.throw(args[0] if isinstance(args[0], Warning) else kind(args[0]))
    if flow.is_certain:
        shown = (messages.placeholder(each) if messages.is_unknown(flow, each) else each for each in args)
        effects.run_static(flow, function, *shown, **kwargs)


def _call_real(flow: Flow, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    is_method = type(function) in (BuiltinMethodType, MethodType, MethodWrapperType)
    owner = flow.memory.current(function.__self__) if is_method else None
    if type(owner) in (list, RowList) and (result := method_of_list(flow, owner, function.__name__, args, kwargs)):
        return result[0]
    given = [*args, *kwargs.values()]
    if function in (warnings.simplefilter, warnings.filterwarnings) and args:
        flow.warnings_raise = args[0] == "error"
    if isinstance(function, type) and issubclass(function, BaseException):
        return effects.run_static(flow, function, *args, **kwargs)
    if type(owner) in (str, Text) and function.__name__ == "format" and messages.is_unknown(flow, [owner, *given]):
        return Text(owner)
    messages.refuse_as_data([] if function in (str, repr, isinstance) else [owner, *given])
    refuse_partial([owner, *given])
    function, args, kwargs = _with_targets_promoted(flow, function, owner, args, kwargs)
    owner = function.__self__ if is_method else None
    if not flow.memory.holds_traced([*args, *kwargs.values(), function if _may_hold_traced(function) else owner]):
        return effects.watching(flow, [owner, *given], partial(effects.run_static, flow, function, *args, **kwargs))
    replacement = NATIVES.get(function) if isinstance(function, Hashable) else None
    if replacement and (result := replacement(flow, *args, **kwargs)) is not NotImplemented:
        return result
    return effects.watching(flow, [owner, *given], partial(_call_with_traced, flow, function, args, kwargs))


def _may_hold_traced(function: Any) -> bool:
    return not isinstance(function, BuiltinMethodType | np.ufunc | type | type(np.sum))


def _with_targets_promoted(
    flow: Flow, function: Any, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """A real array that is written to, or whose method is given traced values, becomes a traced one."""
    memory, given = flow.memory, [*args, *kwargs.values()]
    if type(owner) is np.ndarray and function.__name__ in _WRITING_METHODS:
        function = getattr(memory.writable(owner, given), function.__name__)
    elif type(owner) is np.ndarray and tape_of(*(each for each in given if type(each) is not Size)):
        function = getattr(traced(flow.tape, owner), function.__name__)
    elif args and (function in _WRITE_TO_FIRST or (type(owner) is np.ufunc and function.__name__ == "at")):
        args = (memory.writable(args[0], given), *args[1:])
    if "out" in kwargs:
        kwargs = kwargs | {"out": memory.writable(kwargs["out"], given)}
    return function, args, kwargs


def _call_with_traced(flow: Flow, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    package = str(getattr(function, "__module__", None)).partition(".")[0]
    stand_in = stand_in_of(function)
    if stand_in and type(function) is type(np.sum) and has_dimensions(function, args, kwargs) and handler_for(function):
        stand_in = None  # It is for rows.
    takes_arrays = stand_in or package in ("numpy", "scipy", "rowwise") or isinstance(function, np.ufunc)
    takes_arrays = takes_arrays or isinstance(getattr(function, "__self__", None), Traced | Wrapped | np.ufunc)

    def prepared(value: Any) -> Any:
        if _is_followed(value) and (stand_in or package != "rowwise"):
            return partial(call_back, flow, value)
        value = as_operand(flow, value) if takes_arrays else value
        return unwrapped(value) if stand_in and package != "pandas" else value

    values = [*map(prepared, args)]
    is_dispatched = stand_in is None and isinstance(function, np.ufunc | type(np.sum))
    if is_dispatched and function not in _TAKE_SEQUENCES and not any(isinstance(each, Traced) for each in values):
        # NumPy does not look into lists for traced values.
        values = [traced(flow.tape, each) if _is_list_of_data(each) else each for each in values]
    if (function is np.take or function is np.roll) and values and not isinstance(values[0], Wrapped):
        values[0] = traced(flow.tape, values[0])  # Nor does it look at their other arguments.
    return effects.run_traced(flow, stand_in or function, *values, **{k: prepared(v) for k, v in kwargs.items()})


def _is_list_of_data(value: Any) -> bool:
    return type(value) in (list, tuple) and tape_of([each for each in value if type(each) is not Size]) is not None


def call_back(flow: Flow, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """From real code, which could mistake a choice for one of its options."""
    from .results import returnable

    result = call(flow, function, *args, **kwargs)
    return returnable(flow, result) if type(result) is Choice else result
