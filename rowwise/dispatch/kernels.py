"""`launch`, the one dispatcher, and the kernels that bind a body to it."""

import copy
import inspect
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import update_wrapper
from types import FunctionType, MethodType
from typing import Any, Generic, ParamSpec, cast, overload

import numpy as np

from .. import interop
from ..calls.arguments import Argument, Parameters, spelled
from ..calls.call import Action, Call
from ..calls.shapes import Broadcasting
from ..calls.traces import Traces, traces_of
from ..calls.twins import first_traces
from ..errors import bad_call
from ..lang import Traced
from ..lang.dimensions import in_n_d, rank_of
from ..lang.flow.texts import UNPICKLED, keep, keep_file_of
from ..lang.tape import untraceable
from ..lang.trace import inline
from ..outside import Snapshot, take_snapshot
from ..recent import cached_property
from ..target.context import Context
from ..target.request import Request
from . import pickling

P = ParamSpec("P")
Body = Callable[..., Any]
Check = Callable[[tuple[Any, ...], dict[str, Any]], None]  # Looks at a built-in's args and kwargs for a likely mistake.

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
        self._known: tuple[Snapshot, Traces] | None = None  # One value, so that threads never see a mixed pair.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _DYNAMO in _modules and _is_compiling():
            return _for_dynamo(self, None, args, kwargs)
        known = self._known
        traces = known[1] if known and known[0].holds() else self._current_traces()  # It saves a small call a frame.
        result = traces.shortcuts.run(args, kwargs)
        if result is None and traces.tensor_repeats:
            result = traces.tensor_repeats(traces, self.body, args, kwargs)
        return self._dispatch(traces, args, kwargs) if result is None else result

    def explain(self, *args: Any, **kwargs: Any) -> Context:
        """How this call would run, and the code generated for it. Runs nothing."""
        return interop.hand_on(self._call(args, kwargs, Action.EXPLAIN))

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Fuses the body now for calls like this one. With no C compiler it warns, and the body runs unfused."""
        interop.hand_on(self._call(args, kwargs, Action.COMPILE))

    def __reduce_ex__(self, protocol: Any) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        if pickling.found_by_name(self.__module__, name) is not self:
            return kernel, (self.body,), self._sources()
        # Older protocols would spell the copy's name by pickling the kernel that holds it.
        if isinstance(self, Builtin) or protocol < 4 or not isinstance(self.body, FunctionType):
            return name
        return kernel, (self._pickled_body,), {"__qualname__": name, **self._sources()}

    def _sources(self) -> dict[str, Any]:
        """A process that gets a function by value has no file to find its source in."""
        return {"sources": pickling.sources_of(take_snapshot(self.body).functions)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for source in state.get("sources", ()):
            keep(UNPICKLED, *source)
        vars(self).update((name, value) for name, value in state.items() if name != "sources")

    @cached_property
    def _pickled_body(self) -> FunctionType:
        return pickling.findable_copy(cast(FunctionType, self.body), self.__module__, self.__qualname__)

    def __get__(self, instance: Any, owner: type | None = None) -> "Kernel":
        """A body whose first parameter is `self` is a method. Any other that a class holds is not bound."""
        code = getattr(inspect.unwrap(self.body), "__code__", None)
        if instance is None or code is None or code.co_varnames[: min(code.co_argcount, 1)] != ("self",):
            return self
        return self if isinstance(self.body, MethodType) else kernel(MethodType(self.body, instance))

    def __repr__(self) -> str:
        return f"<rowwise kernel {getattr(self, '__name__', self.body)}>"

    def _current_traces(self) -> Traces:
        """Every way in starts here, and all that is remembered of earlier calls hangs on what this returns."""
        known = self._known
        if known is None or not known[0].holds():
            known = self._known = (traces_of if known else first_traces)(self, self.body, self._num_phases)
        return known[1]

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], action: Action) -> Call:
        return Call(self.body, self._current_traces(), args, kwargs, action)

    def _request(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
        """What a target would be given for these NumPy arrays. It needs no engine, so the build can ask."""
        traced = self._call(args, kwargs, Action.EXPLAIN).trace(Argument.as_numpy)
        return traced.request(traced.outs)

    def _dispatch(self, traces: Traces, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        replays = traces.gpu_replays
        if replays and (result := replays.run(traces, self.body, args, kwargs)) is not None:
            return result
        call = Call(self.body, traces, args, kwargs)
        repeats = call.binding.may_group and traces.group_repeats
        if repeats and (result := repeats.run(call)) is not None:
            return result
        if any(isinstance(value, Traced) for value in call.values):
            return _inline(call)
        return interop.hand_on(call)


def _inline(call: Call) -> Any:
    """Inside another body, a kernel is just its body."""
    axis, keepdims, *others = call.options
    values = [argument.value for argument in call.arguments]
    is_n_d = rank_of(values[0]) > 1
    if (not is_n_d and axis not in (None, 0, -1, (0,), (-1,))) or any(option is not None for option in others):
        message = "inside a body a kernel runs on the one row at hand: leave out axis=, out=, target=, dim= and by="
        raise untraceable(message)

    def on_row(row: Any) -> Any:
        return inline(call.body, *spelled(call.arguments, (row, *values[1:])), keepdims and not is_n_d)

    if is_n_d and any(rank_of(value) > (axis in (-1, (-1,))) for value in values[1:]):
        raise untraceable("inside a body, a kernel on an N-d array takes only numbers besides: call it on each row")
    return in_n_d("kernel", on_row, values[0], axis, keepdims) if is_n_d else on_row(values[0])


class Builtin(Kernel, Generic[P]):
    """A kernel whose body declares the launch options, and whose array arguments broadcast as in NumPy."""

    def __init__(self, body: Callable[P, Any], broadcasting: Broadcasting, check: Check | None = None) -> None:
        super().__init__(body)
        update_wrapper(self, body, updated=())
        self._broadcasting, self._check = broadcasting, check

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self._run(args, kwargs)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """For a subclass's `__call__` too: `super().__call__(*args, **kwargs)` would add a third to a small call."""
        if _DYNAMO in _modules and _is_compiling():
            return _for_dynamo(self, None, args, kwargs)
        traces = self._traces
        result = traces.shortcuts.run(args, kwargs)
        if result is None and traces.tensor_repeats:
            result = traces.tensor_repeats(traces, self.body, args, kwargs)
        if result is not None:
            return result
        if self._check:
            self._check(args, kwargs)
        return self._dispatch(traces, args, kwargs)

    @cached_property
    def _traces(self) -> Traces:
        return Traces(Parameters(self.body, declares_options=True), broadcasting=self._broadcasting)

    def _current_traces(self) -> Traces:
        return self._traces  # It reads nothing that changes.


def kernel(body: Body) -> Kernel:
    """Decorates a function of one row, so that calling it runs it over every row of an array."""
    if isinstance(unpickled := pickling.holder_of(body), Kernel):
        return unpickled
    bound = Kernel(body)
    keep_file_of(bound.body)
    update_wrapper(bound, bound.body, updated=())
    return bound


@overload
def builtin(body: Callable[P, Any], /) -> Builtin[P]: ...
@overload
def builtin(
    *, broadcast: tuple[str, ...] = (), weights: str | None = None, check: Check | None = None
) -> Callable[[Callable[P, Any]], Builtin[P]]: ...
def builtin(
    body: Body | None = None,
    /,
    *,
    broadcast: tuple[str, ...] = (),
    weights: str | None = None,
    check: Check | None = None,
) -> Any:
    """Decorates a built-in's body. `Broadcasting` explains `broadcast` and `weights`."""
    if body is None:
        return lambda body: Builtin(body, Broadcasting(broadcast, weights), check)
    return Builtin(body, Broadcasting())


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
