"""What torch.compile traces in place of a call.

Dynamo cannot follow a call into the engine. So the call becomes one node of its graph, `_node`, which takes the tensors
and the plain values. The kernel and the other arguments are set aside, and found again by a number. When PyTorch later
runs that node on fake tensors, it records the operators of `interop.torch.operators`.
"""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import SymBool, SymInt, Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ..calls.fingerprint import global_names
from ..interop.torch import operators  # noqa: F401 (it registers the operators, which is best done before any fake mode is entered)
from ..lang.folding import ReduceOp
from .kernels import Builtin, Kernel

Body = Callable[..., Any]


@dataclass
class _SetAside:
    kernel: Kernel
    keywords: tuple[str, ...]
    others: tuple[Any, ...]  # For each value of the call: None if the graph has it.
    keys: tuple[Any, ...] = ()  # Of a body that returns a dict, which a node cannot.


_set_aside: list[_SetAside] = []


def trace_call(body: Body, num_phases: int | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`body` may be a kernel."""
    values = [*args, *kwargs.values()]
    if not any(isinstance(value, Tensor) for value in values):
        return _outside_graph(body, num_phases, args, kwargs)
    if not isinstance(body, Builtin):
        _depend_on(body.body if isinstance(body, Kernel) else body)
    values = [torch.as_tensor(value) if isinstance(value, np.ndarray) else value for value in values]
    others = [None if _is_plain(value) else _handle(value) for value in values]
    number = _remember(num_phases, tuple(kwargs), _handle(body), *others)
    result = _node(number, *[value if _is_plain(value) else None for value in values])
    keys = _keys_of(number)
    return dict(zip(keys, result, strict=True)) if keys else result


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list, dict):
        return all(_is_plain(item) for item in (value.values() if type(value) is dict else value))
    return value is None or isinstance(value, (Tensor, int, float, str))


def _depend_on(body: Body) -> None:
    """Reads the variables that a body names, so that rebinding one compiles the graph again."""
    if not isinstance(body, FunctionType):
        return
    if _is_from_outside(body, body):
        namespace, values = body.__globals__, [cell.cell_contents for cell in body.__closure__ or ()]
    else:  # Dynamo hides both for a function that the traced code has made, and reads its closure.
        namespace, values = vars(sys.modules[_module_of(body)]), []
    for value in values + [namespace[name] for name in _globals_of(body) if name in namespace]:
        if isinstance(value, (int, float)):
            guard_scalar(value)
        elif not isinstance(value, (ModuleType, str)):  # Looking at one of those has tied the graph to it.
            id(value)


@torch.compiler.assume_constant_result
def _is_from_outside(body: FunctionType, again: FunctionType) -> bool:
    """Dynamo builds a function that the traced code has made anew, each time that it hands it over."""
    return body is again


@torch.compiler.assume_constant_result
def _globals_of(body: FunctionType) -> tuple[str, ...]:
    return global_names(body.__code__)


@torch.compiler.assume_constant_result
def _module_of(body: FunctionType) -> str:
    return body.__module__ if body.__module__ in sys.modules else "builtins"


def _handle(value: Any) -> Any:
    """PyTorch 2.11 hands no instance of a class to `_remember`. It does hand on an id, and ties the graph to that."""
    return id(value) if isinstance(value, (Kernel, ReduceOp)) else value


def _kernel(body: Body, num_phases: int | None) -> Kernel:
    return body if isinstance(body, Kernel) and num_phases is None else Kernel(body, num_phases)


@torch.compiler.disable(reason="rowwise runs on NumPy arrays outside the graph: pass tensors instead")
def _outside_graph(body: Body, num_phases: int | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _kernel(body, num_phases)(*args, **kwargs)


@torch.compiler.assume_constant_result
def _remember(num_phases: int | None, keywords: tuple[str, ...], *handles: Any) -> int:
    body, *others = (ctypes.cast(each, ctypes.py_object).value if type(each) is int else each for each in handles)
    _set_aside.append(_SetAside(_kernel(body, num_phases), keywords, tuple(others)))
    return len(_set_aside) - 1


@torch.compiler.allow_in_graph
def _node(number: int, *plain: Any) -> Any:
    call = _set_aside[number]
    values = [_concrete(value) if other is None else other for value, other in zip(plain, call.others, strict=True)]
    count = len(values) - len(call.keywords)
    result = call.kernel(*values[:count], **dict(zip(call.keywords, values[count:], strict=True)))
    if not isinstance(result, dict):
        return result
    call.keys = tuple(result)
    return tuple(result.values())


@torch.compiler.assume_constant_result
def _keys_of(number: int) -> tuple[Any, ...]:
    """Dynamo has run the node by now, on fake tensors."""
    return _set_aside[number].keys


def _concrete(value: Any) -> Any:
    """An int is part of a trace, so the graph must be tied to its value."""
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(_concrete, value))
    return guard_scalar(value) if isinstance(value, SymInt | SymBool) else value
