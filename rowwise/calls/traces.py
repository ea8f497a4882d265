"""The trace cache: a body's programs, one for each combination of dtypes, roles and static arguments."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from ..errors import TraceError, bad_call
from ..ir.dtypes import storage_name
from ..ir.extent import PRIMARY
from ..ir.program import LONG_ROW, Input, Program, Role
from ..lang.trace import trace
from ..outside import Identity, Snapshot, is_constant, take_snapshot, trace_faithfully
from ..recent import MAX_BYTES, Recent, cached_property
from ..target.layout import Strided
from .arguments import Argument, Parameters, spelled
from .retracing import StaticValues, note_new_state
from .shapes import Broadcasting, check_shape, named_axes, own_extent, resized, row_length
from .statics import data_key

if TYPE_CHECKING:
    from ..cpu.engine import Shortcuts

MOST_RANGES = 16  # The traces that are kept for one key, each for its own range of row lengths.

Body = Callable[..., Any]


class _Kept:
    """A cache's hold on a program. Large arrays that it captured are freed as soon as that ends."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __del__(self) -> None:
        if self.program.nbytes:
            self.program.forget_derived()


def _nbytes(kept: tuple[_Kept, ...]) -> int:
    return sum(each.program.nbytes for each in kept)


class Traces:
    """What is known of a body while all that it reads from outside stays as it is."""

    def __init__(
        self, parameters: Parameters, num_phases: int | None = None, broadcasting: Broadcasting | None = None
    ) -> None:
        self.broadcasting = broadcasting  # None for a user's kernel.
        self.parameters = parameters
        self.gpu_replays: Any = None  # Like `shortcuts`, for arrays on a GPU. Their adapter makes it.
        self.group_repeats: Any = None  # Like `shortcuts`, for groups of NumPy arrays. Their adapter makes it.
        self.tensor_repeats: Any = None  # The way to `shortcuts` for PyTorch's CPU tensors, once one has come.
        self.served: WeakSet[Snapshot] = WeakSet()  # Kernels use these traces for as long as one of these holds.
        self._num_phases = num_phases
        self._programs: Recent[Hashable, tuple[_Kept, ...]] = Recent(128, weigh=_nbytes)
        self._snapshots: Recent[tuple[int, ...], Snapshot] = Recent(16, weigh=lambda snapshot: snapshot.nbytes)
        self._static_values = StaticValues()
        self._shared_as: Hashable = None
        self._key_bytes = 0
        self._for_groups: Traces | None = None

    @cached_property
    def shortcuts(self) -> "Shortcuts":
        """The engine's memory of recent calls, which reruns one of the same shapes without dispatching again."""
        from ..cpu import engine

        return engine.Shortcuts()

    @property
    def for_groups(self) -> "Traces":
        parameters = self.parameters.for_groups()
        if parameters is not self.parameters and self._for_groups is None:
            self._for_groups = Traces(parameters, self._num_phases, self.broadcasting)
        return self._for_groups or self

    def program(
        self, body: Body, arguments: Sequence[Argument], axis: Any, arrays: Sequence[Strided]
    ) -> tuple[Program, tuple[int, ...]]:
        """The program for a call whose run-time arguments are `arrays`, and the axes that it reduces."""
        shape = arrays[0].shape
        axes = tuple(sorted(named_axes(axis, len(shape))))
        inputs = [Input(Role.ELEMENT, storage_name(arrays[0].dtype))]
        others = [(argument, argument.role) for argument in arguments[1:] if argument.role]
        for (argument, role), array in zip(others, arrays[1:], strict=True):
            extent = PRIMARY if self.broadcasting else own_extent(role, array.shape, shape, axes)
            check_shape(argument.name, role, array.shape, resized(shape, axes, extent), axes, not self.broadcasting)
            own_shape = tuple(array.shape) if role is Role.WHOLE else ()
            inputs.append(Input(role, storage_name(array.dtype), argument.is_weak, extent, own_shape))
        program = self._find(body, arguments, iter(inputs), row_length(shape, axes))
        if self._num_phases is not None:
            _check_num_phases(body, program, self._num_phases)
        return program, axes

    def _find(self, body: Body, arguments: Sequence[Argument], inputs: Iterator[Input], length: int) -> Program:
        values = [next(inputs) if argument.role else argument.value for argument in arguments]
        objects: list[Any] = []
        pairs = zip(arguments, values, strict=True)
        named = tuple((each.name, value if each.role else _static_key(each, objects)) for each, value in pairs)
        key = named, self.key_of_objects(body, objects)
        for kept in self._programs.get((key, length)) or self._programs.get((key, None, length >= LONG_ROW)) or ():
            if length in kept.program.lengths:
                return kept.program
        program = self._trace(body, partial(trace, body, *spelled(arguments, values), length), objects)
        key = named, self.key_of_objects(body, objects)  # The body may have changed them.
        self._keep(body, (key, None, length >= LONG_ROW) if program.length is None else (key, length), program)
        for argument, (name, own) in zip(arguments, named, strict=True):
            if argument.role is None:
                self._static_values.add(name, key[1] if own is None else own)
        return program

    def key_of_objects(self, body: Body, objects: list[Any]) -> Hashable:
        """Functions and objects that are passed go by what the body reads from them, and they from elsewhere."""
        if not objects:
            return None
        ids = tuple(map(id, objects))  # A snapshot holds its objects, so their ids stay theirs.
        snapshot = self._snapshots.get(ids)
        if snapshot is None or not snapshot.holds():
            snapshot = self._snapshots.put(ids, self._look(body, objects))
        return snapshot.key

    def _look(self, body: Body, objects: Sequence[Any] = ()) -> Snapshot:
        return take_snapshot(body, objects, passed=self.parameters.defaults()[0])

    def _trace(self, body: Body, run: Callable[[], Program], objects: list[Any]) -> Program:
        if self.broadcasting and not objects:
            return run()
        return trace_faithfully(run, body, partial(self._look, body, objects))

    def _keep(self, body: Body, key: Hashable, program: Program) -> None:
        if program.nbytes and self._programs.nbytes + program.nbytes > MAX_BYTES:
            # They would hold on to the programs that are about to be dropped.
            vars(self).pop("shortcuts", None)
            self.gpu_replays = self.group_repeats = None
        self._programs.put(key, (_Kept(program), *(self._programs.get(key) or ())[: MOST_RANGES - 1]))
        if self._shared_as is not None:
            # A body may change what it reads, as in filling a memo. That is no reason to trace it again.
            self.share(now := self._look(body))
            for snapshot in list(self.served):
                snapshot.catch_up(now)

    def share(self, snapshot: Snapshot) -> None:
        """Offers these traces to every body that reads what `snapshot` has."""
        _by_environment.discard(self._shared_as)
        self._shared_as, self._key_bytes = _sharing_key(snapshot, self.parameters, self._num_phases), snapshot.nbytes
        _by_environment.put(self._shared_as, self)

    @property
    def nbytes(self) -> int:
        return self._key_bytes + self._programs.nbytes + self._snapshots.nbytes


_by_environment: Recent[Hashable, Traces] = Recent(128, weigh=lambda traces: traces.nbytes)


def traces_of(kernel: Any, body: Body, num_phases: int | None) -> tuple[Snapshot, Traces]:
    """What the body reads now, and its traces for that. Bodies that read the same share them."""
    parameters = Parameters(body)
    snapshot = take_snapshot(body, passed=parameters.defaults()[0])
    traces = _by_environment.get(_sharing_key(snapshot, parameters, num_phases))
    if traces is None:
        note_new_state(kernel, snapshot)
        traces = Traces(parameters, num_phases)
        traces.share(snapshot)
    traces.served.add(snapshot)
    return snapshot, traces


def _sharing_key(snapshot: Snapshot, parameters: Parameters, num_phases: int | None) -> Hashable:
    # Traces pass on the defaults of the body that made them, so those must be the very same.
    defaults = (Identity(each) for each in chain(*parameters.defaults()) if not is_constant(each))
    return snapshot.key, num_phases, *defaults


def _static_key(argument: Argument, objects: list[Any]) -> Hashable:
    try:
        # A default is among what the body reads from outside.
        return () if argument.origin is None else data_key(argument.value, objects)
    except TypeError as error:
        message = f"{argument.name!r} is neither an array nor a value that can be part of a trace ({error})"
        raise bad_call(TypeError, f"{message}: pass an array, a number, a string, a tuple or a function") from None


def _check_num_phases(body: Body, program: Program, num_phases: int) -> None:
    normalises = any(output.per_element for output in program.outputs)
    if normalises != (num_phases > 1):
        code = getattr(body, "__code__", None)
        which = f"the body at {code.co_filename}:{code.co_firstlineno}" if code else "the body"
        returns, fix = ("a per-element value", 2) if normalises else ("only per-row values", 1)
        message = f"num_phases is {num_phases}, but {which} returns {returns}"
        raise bad_call(TraceError, f"{message}: write rw.launch[{fix}], or rw.launch to have it inferred")
