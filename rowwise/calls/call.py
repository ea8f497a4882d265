"""A user's call, on its way from a kernel to a target."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

from ..errors import TraceError, bad_call
from ..ir.program import Program, Role
from ..lang.attempts import TooLong
from ..recent import cached_property
from ..target.layout import Strided
from ..target.request import Request, make_request
from .arguments import Argument, Binding, Options, is_plain_number
from .outputs import flatten_out, map_outputs
from .shapes import with_rows_of_all
from .traces import Traces


class Action(Enum):
    RUN = auto()
    EXPLAIN = auto()
    COMPILE = auto()


class TracedCall(NamedTuple):
    """A call whose program has been found."""

    program: Program
    inputs: list[Argument]  # The run-time arguments, one for each slot.
    arrays: list[Any]  # Those, as the adapter reads them.
    axes: tuple[int, ...]
    keepdims: bool
    outs: list[Any]  # The caller's array for each output, or None.

    def request(self, outs: list[Any] | None = None) -> Request:
        """`outs` are the caller's, as the adapter reads them."""
        return make_request(self.program, self.arrays, self.axes, self.keepdims, outs)


class Call:
    """The values as they were written, and the binding that says which is which.

    The arguments are worked out only when they are asked for, which a call that repeats a recent one never does.
    """

    def __init__(
        self,
        body: Callable[..., Any],
        traces: Traces,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        action: Action = Action.RUN,
        binding: Binding | None = None,
    ) -> None:
        self.body, self.traces, self.args, self.kwargs, self.action = body, traces, args, kwargs, action
        self.values = (*args, *kwargs.values())  # An origin is a position in these.
        self.binding = binding or traces.parameters.bind(len(args), kwargs)

    @property
    def name(self) -> str:
        return str(getattr(self.body, "__name__", "rowwise")).strip("<>")

    @property
    def primary(self) -> Any:
        return self.args[0] if self.args else self.arguments[0].value

    @property
    def out(self) -> Any:
        origin = self.binding.option_origins.get("out")
        return None if origin is None else self.values[origin]

    @property
    def is_grouped(self) -> bool:
        return self.binding.may_group and (self.options.by is not None or self.options.offsets is not None)

    @cached_property
    def options(self) -> Options:
        given = {name: self.values[origin] for name, origin in self.binding.option_origins.items()}
        return self.binding.defaults._replace(**given)

    @cached_property
    def arguments(self) -> list[Argument]:
        return self.traces.parameters.arguments(self.binding, self.values)

    def with_values(self, values: Iterable[Any]) -> "Call":
        """The call, spelled the same, with other values: what an adapter hands on."""
        values, count = tuple(values), len(self.args)
        kwargs = dict(zip(self.kwargs, values[count:], strict=True)) if self.kwargs else self.kwargs
        return Call(self.body, self.traces, values[:count], kwargs, self.action, self.binding)

    def with_primary(self, value: Any) -> "Call":
        """The call, with `value` wherever it has the primary."""
        primary = self.primary
        return self.with_values(value if each is primary else each for each in self.values)

    def with_arguments(self, convert: Callable[[Argument], Any]) -> "Call":
        """The call, with each run-time argument that it gives converted."""
        values = list(self.values)
        for argument in self.arguments:
            if argument.role and argument.origin is not None:
                values[argument.origin] = convert(argument)
        return self.with_values(values)

    def with_keyword(self, name: str, value: Any, instead_of: str) -> "Call":
        """The call, with another library's option in our words."""
        kwargs = {key: each for key, each in self.kwargs.items() if key != instead_of} | {name: value}
        return Call(self.body, self.traces, self.args, kwargs, self.action)

    def with_options(self, **options: Any) -> "Call":
        """The call, with these options changed or added. One that becomes None is left out, but for `axis`."""
        args, kwargs = list(self.args), dict(self.kwargs)
        for name, value in options.items():
            origin = self.binding.option_origins.get(name)
            if origin is not None and origin < len(args):
                args[origin] = value
            elif value is not None or name == "axis":
                kwargs[name] = value
            elif origin is not None:
                del kwargs[name]
        return Call(self.body, self.traces, tuple(args), kwargs, self.action)

    def wrapped(self, results: Any, wrap: Callable[[Any, Hashable], Any]) -> Any:
        """What the call returns, given what the call that was handed on did. See `map_outputs`."""
        return map_outputs(wrap, results, self.out) if self.action is Action.RUN else results

    def trace(
        self, read: Callable[[Argument], Any], outline: Callable[[list[Any]], Sequence[Strided]] = list
    ) -> TracedCall:
        """`read` gives a run-time argument's array. `outline` gives sizes to trace with, where those are symbolic."""
        try:
            return self._trace(self.arguments, read, outline)
        except TraceError as error:
            refusal = error
        # Static code may need a number's value, as a filter needs its `sigma`. That value then keys the trace.
        numbers = [
            at for at, each in enumerate(self.arguments) if each.role is Role.SCALAR and is_plain_number(each.value)
        ]
        choices = [[at] for at in numbers] + [numbers] * (len(numbers) > 1)
        for chosen in () if self.traces.broadcasting or isinstance(refusal, TooLong) else choices:
            arguments = [each._replace(role=None) if at in chosen else each for at, each in enumerate(self.arguments)]
            with suppress(TraceError):
                traced = self._trace(arguments, read, outline)
                self.traces.parameters.needed_as_values.update((arguments[at].name, at) for at in chosen)
                self.arguments = arguments
                return traced
        raise refusal

    def _trace(
        self,
        arguments: list[Argument],
        read: Callable[[Argument], Any],
        outline: Callable[[list[Any]], Sequence[Strided]],
    ) -> TracedCall:
        options, (arguments, arrays) = self.options, self.broadcast(arguments, read)
        program, axes = self.traces.program(self.body, arguments, options.axis, outline(arrays))
        inputs = [argument for argument in arguments if argument.role]
        return TracedCall(program, inputs, arrays, axes, bool(options.keepdims), flatten_out(options.out, program))

    def broadcast(self, arguments: list[Argument], read: Callable[[Argument], Any]) -> tuple[list[Argument], list[Any]]:
        """The arguments in their final roles, and the run-time ones' arrays, with the primary's grown to their rows."""
        options, broadcasting = self.options, self.traces.broadcasting
        if options.dim is not None:
            raise bad_call(TypeError, "dim= is for tensors and xarray's DataArrays: for other arrays use axis=")
        if options.keep_attrs is not None:
            raise bad_call(TypeError, "keep_attrs= is for xarray's objects")
        if options.keepdim is not None:
            raise bad_call(TypeError, "keepdim= is for tensors: for other arrays use keepdims=")
        if options.target not in (None, "cpu", "gpu"):
            raise bad_call(ValueError, f"target must be 'cpu', 'gpu' or None, not {options.target!r}")
        if broadcasting:
            arguments = [*map(_with_sequence_as_array, arguments)]
        arrays = [read(argument) for argument in arguments if argument.role]
        if broadcasting:
            broadcasting.apply(arguments, arrays, options.axis)
        else:
            arrays[0] = with_rows_of_all(arguments, arrays, options.axis)
        return arguments, arrays


Onward = Callable[[Call], Any]  # The rest of the way to a target.


def _with_sequence_as_array(argument: Argument) -> Argument:
    """To a built-in, as to NumPy, a tuple is an array."""
    is_sequence = argument.role is None and isinstance(argument.value, tuple | range)
    return argument._replace(role=Role.ELEMENT) if is_sequence else argument
