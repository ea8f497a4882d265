"""`launch`, the one dispatcher, and the kernels that bind a body to it."""

import copy
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, overload

import numpy as np

from ..calls import host
from ..calls.arguments import Call, named_axes, with_role
from ..calls.fingerprint import Environment
from ..calls.traces import Traces, traces_of
from ..calls.written import Written
from ..errors import TraceError, bad_call
from ..interop import integration_for
from ..ir.program import Role
from ..lang import Traced
from ..lang.trace import inline
from ..recent import cached_property
from ..target.context import Context
from ..target.request import Request, make_request

P = ParamSpec("P")
Body = Callable[..., Any]

# Until torch.compile's tracer is imported, asking whether it is at work costs a call one lookup.
_DYNAMO, _modules = "torch._dynamo", sys.modules


def _is_compiling() -> bool:
    return _modules["torch"].compiler.is_dynamo_compiling()


def _for_dynamo(body: Body, num_phases: int | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from .dynamo import trace_call

    return trace_call(body, num_phases, args, kwargs)


class Kernel:
    """A body, ready to run over every row of an array: `kernel(*args, axis=-1, keepdims=False, out=None, ...)`."""

    __name__: str
    __qualname__: str

    def __init__(self, body: Body, num_phases: int | None = None) -> None:
        if not callable(body):
            raise bad_call(TypeError, f"a body must be a function of one row, not {type(body).__name__}")
        self.body: Body = body.body if isinstance(body, Kernel) else body
        self._num_phases = num_phases
        self._environment = Environment(self.body)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _DYNAMO in _modules and _is_compiling():
            return _for_dynamo(self, None, args, kwargs)
        if self._environment.was_rebound():
            self._forget_traces()
        result = self._traces.shortcuts.run(args, kwargs)
        return self._dispatch(args, kwargs) if result is None else result

    def explain(self, *args: Any, **kwargs: Any) -> Context:
        """How this call would run, and the code generated for it. Runs nothing."""
        if integration := integration_for((*args, *kwargs.values())):
            return integration.explain_call(self._written(args, kwargs))
        call, request = self._plan(args, kwargs)
        if call.options.target == "gpu":
            from .. import gpu

            return gpu.explain(request)
        from ..cpu.runtime.explain import explain

        return explain(request)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Fuses the body now for calls like this one. With no C compiler it warns, and the body runs unfused."""
        if integration := integration_for((*args, *kwargs.values())):
            return integration.compile_call(self._written(args, kwargs))
        call, request = self._plan(args, kwargs)
        if call.options.target == "gpu":
            from .. import gpu

            return gpu.compile_request(request)
        from ..cpu.runtime.run import fuse

        return fuse(request)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # Decorating a function takes over its name, so the kernel is then the only one that pickle can find.
        found: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else (kernel, (self.body,))

    def __repr__(self) -> str:
        return f"<rowwise kernel {getattr(self, '__name__', self.body)}>"

    @cached_property
    def _traces(self) -> Traces:
        return traces_of(self.body, self._environment, self._num_phases)

    def _forget_traces(self) -> None:
        self._environment = Environment(self.body)
        vars(self).pop("_traces", None)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        return self._traces.parameters.bind(args, kwargs)

    def _plan(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Call, Request]:
        if self._environment.was_rebound():
            self._forget_traces()
        call = self._bind(args, kwargs)
        return call, self._host_request(call)[0]

    def _written(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Written:
        if self._environment.was_rebound():
            self._forget_traces()
        return Written(self, self._traces, self._bind, args, kwargs)

    def _host_request(self, call: Call) -> tuple[Request, list[np.ndarray], list[np.ndarray | None]]:
        if call.options.dim is not None:
            raise bad_call(TypeError, "dim= names a dimension of an xarray DataArray: for other arrays use axis=")
        inputs = [host.as_numpy(argument.value, argument.name) for argument in call.inputs]
        program, axes = self._traces.program(self.body, call, inputs)
        outs = host.writable(host.flatten_out(call.options.out, program))
        return make_request(program, inputs, axes, bool(call.options.keepdims), outs), inputs, outs

    def _dispatch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        replays = self._traces.gpu_replays
        if replays and (result := replays.run(args, kwargs)) is not None:
            return result
        values = (*args, *kwargs.values())
        if any(isinstance(value, Traced) for value in values):
            return self._inline(args, kwargs)
        if integration := integration_for(values):
            return integration.run_call(self._written(args, kwargs))
        call = self._bind(args, kwargs)
        request, inputs, outs = self._host_request(call)
        if call.options.target == "gpu":
            from .. import gpu

            results = gpu.run(request, inputs, outs)
        else:
            from ..cpu.runtime.run import run

            results = run(request, inputs, outs, (self._traces.shortcuts, call, args, kwargs))
        return host.returned(results, call.options.out, request.program)

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Inside another body, a kernel is just its body."""
        call = self._traces.parameters.bind(args, kwargs)
        axis, keepdims, out, target, dim = call.options
        if axis not in (None, 0, -1, (0,), (-1,)) or out is not None or target is not None or dim is not None:
            message = "inside a body a kernel runs on the one row at hand: leave out axis=, out=, target= and dim="
            raise bad_call(TraceError, message)
        return inline(self.body, *call.spelled(argument.value for argument in call.arguments), keepdims)


class Builtin(Kernel, Generic[P]):
    """A kernel whose body declares the launch options, and whose array arguments broadcast as in NumPy."""

    def __init__(self, body: Callable[P, Any], broadcast: tuple[str, ...], weights: str | None) -> None:
        super().__init__(body)
        update_wrapper(self, body, updated=())
        self._broadcast = broadcast
        self._weights = weights

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        if _DYNAMO in _modules and _is_compiling():
            return _for_dynamo(self, None, args, kwargs)
        result = self._traces.shortcuts.run(args, kwargs)
        return self._dispatch(args, kwargs) if result is None else result

    @cached_property
    def _traces(self) -> Traces:
        return Traces(self.body, is_builtin=True)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = super()._bind(args, kwargs)
        for argument in call.arguments:
            if argument.role is None and isinstance(argument.value, tuple | range):
                call = with_role(call, argument.name, Role.ELEMENT, list(argument.value))
        primary, *others = (argument for argument in call.inputs if argument.role is Role.ELEMENT)
        for other in others:
            shape, other_shape = np.shape(primary.value), np.shape(other.value)
            if other.name in self._broadcast and (both := np.broadcast_shapes(shape, other_shape)) != shape:
                call = with_role(call, primary.name, Role.ELEMENT, host.broadcast(primary, both))
            elif other.name == self._weights and other_shape != shape:
                call = with_role(call, other.name, Role.PER_COLUMN, _along_axes(other.value, shape, call.options.axis))
        return call


def _along_axes(weights: Any, shape: tuple[int, ...], axis: Any) -> Any:
    """Weights that are shaped like the reduced axes in the order they were named, as `np.average` takes them."""
    if axis is None:
        raise bad_call(TypeError, "axis must be given when the shapes of the array and its weights differ")
    axes = named_axes(axis, len(shape))
    if tuple(np.shape(weights)) != (wanted := tuple(shape[each] for each in axes)):
        raise bad_call(ValueError, f"weights must have shape {shape} or {wanted}, not {tuple(np.shape(weights))}")
    return weights if axes == sorted(axes) else np.transpose(weights, np.argsort(axes).tolist())


def kernel(body: Body) -> Kernel:
    """Decorates a function of one row, so that calling it runs it over every row of an array."""
    bound = Kernel(body)
    update_wrapper(bound, bound.body, updated=())
    return bound


@overload
def builtin(body: Callable[P, Any], /) -> Builtin[P]: ...
@overload
def builtin(
    *, broadcast: tuple[str, ...] = (), weights: str | None = None
) -> Callable[[Callable[P, Any]], Builtin[P]]: ...
def builtin(body: Body | None = None, /, *, broadcast: tuple[str, ...] = (), weights: str | None = None) -> Any:
    """Decorates a built-in's body.

    The primary is broadcast to the arguments named in `broadcast`, as well as they to it.
    The argument named by `weights` is shaped like the primary or like its reduced axes.
    """
    if body is None:
        return lambda body: Builtin(body, broadcast, weights)
    return Builtin(body, broadcast, weights)


@dataclass(frozen=True)
class Launcher:
    """`launch(body, *args, axis=-1, keepdims=False, out=None, target=None, **kwargs)` runs `body` on every row.

    `launch[1]` insists on a body whose outputs are all per row, and `launch[2]` or more on one with an output per
    element. Plain `launch` takes either.
    """

    __module__ = "rowwise"
    _num_phases: int | None = None

    def __getitem__(self, num_phases: int) -> "Launcher":
        if isinstance(num_phases, bool) or not isinstance(num_phases, int | np.integer):
            raise bad_call(TypeError, f"num_phases must be an int, as in rw.launch[1], not {num_phases!r}")
        if num_phases < 1:
            raise bad_call(ValueError, f"num_phases must be 1 or more, not {num_phases}")
        return Launcher(int(num_phases))

    def __call__(self, body: Body, /, *args: Any, **kwargs: Any) -> Any:
        if _DYNAMO in _modules and _is_compiling():
            return _for_dynamo(body, self._num_phases, args, kwargs)
        return Kernel(body, self._num_phases)(*args, **kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self is launch:
            return "launch"
        return (copy.copy, (launch,)) if self._num_phases is None else (operator.getitem, (launch, self._num_phases))


launch = Launcher()
