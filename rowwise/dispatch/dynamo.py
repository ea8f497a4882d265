"""What torch.compile traces in place of a call.

Dynamo cannot follow a call into the engine. So the call becomes one node of its graph, `_node`, which takes the tensors
and the plain values. The kernel and the other arguments are set aside, and found again by a number. When PyTorch later
runs that node on fake tensors, it records the operators of `interop.torch.operators`.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import SymBool, SymInt, Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ..calls.arguments import Parameters
from ..interop.torch import operators  # noqa: F401 (it registers the operators, which is best done before any fake mode is entered)
from ..lang.folding import ReduceOp
from ..lang.trace import describe
from ..outside import take_snapshot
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
    if not any(isinstance(value, Tensor) for value in values) or _has_groups(kwargs):
        return _outside_graph(body, num_phases, args, kwargs)
    for function in (body, *values):
        _depend_on_closure(function)
    values = [torch.as_tensor(value) if isinstance(value, np.ndarray) else value for value in values]
    others = [None if _is_plain(value) else _handle(value) for value in values]
    number = _remember(num_phases, tuple(kwargs), _handle(body), *others)
    result = _node(number, *[value if _is_plain(value) else None for value in values])
    if not isinstance(body, Builtin):
        _guard_what_is_read(number)
    keys = _keys_of(number)
    return dict(zip(keys, result, strict=True)) if keys else result


def _has_groups(kwargs: dict[str, Any]) -> bool:
    """Their values decide the shapes of the results."""
    return kwargs.get("by") is not None or kwargs.get("offsets") is not None


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list, dict):
        return all(_is_plain(item) for item in (value.values() if type(value) is dict else value))
    return value is None or isinstance(value, (Tensor, int, float, str))


def _depend_on_closure(function: Any) -> None:
    """Dynamo guards a function by its code alone, so another with other variables would pass for this one."""
    # Dynamo hides the closure of a function that the traced code has made, and reads it itself.
    if not (isinstance(function, FunctionType) and _is_from_outside(function, function)):
        return
    for value in [cell.cell_contents for cell in function.__closure__ or ()]:
        if isinstance(value, (int, float)):
            guard_scalar(value)
        elif not isinstance(value, (ModuleType, str)):  # Looking at one of those has tied the graph to it.
            id(value)


@torch.compiler.assume_constant_result
def _is_from_outside(body: FunctionType, again: FunctionType) -> bool:
    """Dynamo builds a function that the traced code has made anew, each time that it hands it over."""
    return body is again


@torch.compiler.assume_constant_result
def _guard_what_is_read(number: int) -> None:
    """Has the graph compiled again once anything that the body reads changes. PyTorch has no public way to say so."""
    from torch._dynamo.guards import install_guard
    from torch._dynamo.source import GlobalStateSource
    from torch._guards import Guard

    call = _set_aside[number]
    body, objects = call.kernel.body, [other for other in call.others if other is not None]
    look = partial(take_snapshot, body, objects, Parameters(body).defaults()[0])
    snapshot = look()

    @torch.set_grad_enabled(torch.is_grad_enabled())  # As at the call, which may lie in a `with torch.no_grad()`.
    def holds() -> bool:
        nonlocal snapshot
        if snapshot.holds():
            return True
        if is_same := (now := look()).key == snapshot.key:
            snapshot = now
        return is_same

    def install(builder: Any, _: Any) -> None:
        reason = f"what {describe(body)} reads is unchanged"
        builder.add_python_lambda_leaf_guard_to_root(["holds()"], [reason], {"holds": holds})

    install_guard(Guard(GlobalStateSource(), install))


def _handle(value: Any) -> Any:
    """PyTorch 2.11 hands no instance of a class to `_remember`. It does hand on an id, and ties the graph to that."""
    return id(value) if isinstance(value, (Kernel, ReduceOp)) else value


def _kernel(body: Body, num_phases: int | None) -> Kernel:
    return body if isinstance(body, Kernel) and num_phases is None else Kernel(body, num_phases)


@torch.compiler.disable(reason="rowwise runs outside the graph on NumPy arrays, and with offsets= or by=")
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
