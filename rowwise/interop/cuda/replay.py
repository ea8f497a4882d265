"""The quick way through a call on PyTorch or CuPy arrays that repeats an earlier one.

It may differ in addresses and numbers, and in the size of a first axis that counts rows.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...calls.arguments import is_on_gpu
from ...calls.call import Call, TracedCall
from ...calls.outputs import flatten_out, map_outputs
from ...calls.statics import data_key
from ...calls.traces import Body, Traces
from ...gpu.launch import by_value
from ...outside import constant_key
from ...target.layout import spanned_axes
from .arrays import DeviceArray
from .libraries import Library, library_of
from .resident import LibraryLaunch, Site

MOST_REPLAYS = 512
MOST_RESIZABLE = 8  # For calls that differ in their first sizes alone. Each has a plan for a range of those.
NUMBERS = (float, np.generic)  # What is a run-time value, unless an annotation says otherwise.

Runner = Callable[[Sequence[Any]], Any]  # Takes a call's values. It gives None if it cannot serve them.


class Replay:
    def __init__(self, site: Site, call: Call, traced: TracedCall, outs: Sequence[DeviceArray | None]) -> None:
        inputs, written = traced.arrays, call.values
        self._library, self._device = site.library, site.device
        self._program = program = traced.program
        # Each input is read from the call at its origin, or else is a default's number.
        self._inputs: list[tuple[int | None, Callable[[Any], int | float]]] = [
            (argument.origin, self._library.address)
            if isinstance(array, DeviceArray)
            else (argument.origin, _number_reader(slot.dtype, array if argument.origin is None else None))
            for argument, array, slot in zip(traced.inputs, inputs, program.inputs, strict=False)
        ]
        # The key takes every float for a run-time value, so the static ones are compared here.
        run_time = {argument.origin for argument in traced.inputs}
        self._static = [(origin, key) for origin, key in _numbers_in(written) if origin not in run_time]
        self._out_origin = None if call.out is None else call.binding.option_origins["out"]
        self._no_outs = [None] * len(program.outputs)

        # Two arrays are safe together if they lie apart, or as far apart as they did in the call that was checked.
        arrays = [(place, each) for place, each in enumerate([*inputs, *outs]) if isinstance(each, DeviceArray)]
        self._pairs = [
            (
                place,
                other_place,
                out.address - other.address,
                other.extent[0] - out.extent[1],
                other.extent[1] - out.extent[0],
            )
            for place, out in arrays
            for other_place, other in arrays
            if other_place < place and place >= len(inputs)
        ]

    def run(self, launch: LibraryLaunch, written: Sequence[Any]) -> Any:
        for origin, key in self._static:
            if constant_key(written[origin]) != key:
                return None
        library, device, primary = self._library, self._device, written[0]
        inputs = []
        for at, read in self._inputs:  # A comprehension would cost a frame.
            inputs.append(read(written[at or 0]))
        outs: Sequence[Any] = self._no_outs
        addresses: Sequence[int | None] = outs
        if self._out_origin is not None:
            outs = flatten_out(written[self._out_origin], self._program)
            addresses = [None if out is None else library.address(out) for out in outs]
            places: list[Any] = [*inputs, *addresses]
            for place, other, checked, lowest, highest in self._pairs:
                distance = places[place] - places[other]
                if lowest < distance < highest and distance != checked:
                    return None

        previous = device.enter()
        try:
            stream = library.stream(primary, device.number)
            device.memory.tidy(stream)
            results = launch.run(primary, stream, inputs, addresses)
        finally:
            if previous is not None:
                device.leave(previous)
        if self._out_origin is None:
            return self._program.structure.pack(results)
        for out in outs:
            library.mark_written(out)
        return map_outputs(lambda new, _: new, self._program.structure.pack(results), written[self._out_origin])


class Resizable(NamedTuple):
    """A replay that serves other sizes of the first axis too."""

    replay: Replay
    row_counts: range
    launch_for: Callable[[int], LibraryLaunch]
    first_sizes: tuple[int | None, ...]  # Of the call's arrays; None for those that have the primary's.
    rows_in_one: int

    def resized(self, first_sizes: Sequence[int]) -> Runner | None:
        size, rows = first_sizes[0], first_sizes[0] * self.rows_in_one
        for found, fixed in zip(first_sizes, self.first_sizes, strict=True):
            if found != (size if fixed is None else fixed):
                return None
        if size < 2 or rows not in self.row_counts:
            return None
        return partial(self.replay.run, self.launch_for(rows))


class Replays:
    """One body's recent calls."""

    def __init__(self) -> None:
        # Not a `Recent`, which would hash the long key twice.
        self._replays: dict[Hashable, Runner] = {}
        self._resizables: dict[Hashable, tuple[Resizable, ...]] = {}
        self._libraries: dict[type, Library] = {}

    def run(
        self, traces: Traces, body: Body, args: tuple[Any, ...], kwargs: dict[str, Any], is_adapted: bool = False
    ) -> Any:
        """The call's result, or None if it must take the long way. `is_adapted`: its library's adapter has seen it."""
        library = self._libraries.get(type(args[0])) if args else None
        if library is None or (not is_adapted and library.is_watching()):
            return None
        written = (*args, *kwargs.values()) if kwargs else args
        key = _call_key(library, traces, body, written, kwargs)
        replay = self._replays.get(key) or (key and self._resized(library, key, written))
        return replay and replay(written)

    def lend(self, own: Call, outer: Call, wrap: Callable[[Runner, Sequence[Any]], Any]) -> None:
        """An adapter has turned `outer` into `own`. Later calls like `outer` go to `wrap`, with the replay of `own`."""
        library = library_of(outer.primary)
        replay, key = self._replays.get(_key_of(library, own)), _key_of(library, outer)
        if replay and key:
            replays = outer.traces.gpu_replays = outer.traces.gpu_replays or Replays()
            replays._libraries[type(outer.primary)] = library
            replays._keep(key, partial(_with_same_numbers, _numbers_in(outer.values), partial(wrap, replay)))

    def _resized(self, library: Library, key: tuple[Any, ...], written: Sequence[Any]) -> Runner | None:
        family, first_sizes = _without_first_sizes(library, key, written)
        for resizable in self._resizables.get(family, ()):
            if replay := resizable.resized(first_sizes):
                return self._keep(key, replay)
        return None

    def _keep(self, key: Hashable, replay: Runner) -> Runner:
        if len(self._replays) >= MOST_REPLAYS:
            self._replays.clear()
        self._replays[key] = replay
        return replay

    def remember(
        self, site: Site, call: Call, traced: TracedCall, launch: LibraryLaunch, outs: Sequence[DeviceArray | None]
    ) -> None:
        # An array that is a parameter's default has no place in the call, from which to read its address.
        pairs = zip(traced.inputs, traced.arrays, strict=True)
        if site.borrowed or any(each.origin is None and isinstance(array, DeviceArray) for each, array in pairs):
            return
        if (key := _key_of(site.library, call)) is None:
            return
        self._libraries[type(call.primary)] = site.library
        replay = Replay(site, call, traced, outs)
        self._keep(key, partial(replay.run, launch))
        if resizable := _resizable(replay, call, traced, launch):
            family, _ = _without_first_sizes(site.library, key, call.values)
            if len(self._resizables) >= MOST_REPLAYS:
                self._resizables.clear()
            self._resizables[family] = (resizable, *self._resizables.get(family, ()))[:MOST_RESIZABLE]


def _resizable(replay: Replay, call: Call, traced: TracedCall, launch: LibraryLaunch) -> Resizable | None:
    layout, sizes = launch.plan.request.layout, {}
    if call.out is not None or 0 not in layout.kept_axes or layout.order[0] or layout.shape[0] < 2:
        return None
    for argument, array, slot in zip(traced.inputs, traced.arrays, traced.program.inputs, strict=False):
        if isinstance(array, DeviceArray):
            if argument.origin is None or tuple(call.values[argument.origin].shape) != array.shape:
                return None  # A built-in has broadcast it.
            spanned = spanned_axes(slot.role, len(layout.shape), layout.axes)
            follows = 0 in spanned and len(spanned) == len(array.shape) and array.shape[0] == layout.shape[0]
            sizes[argument.origin] = None if follows else (*array.shape, 0)[0]
    first_sizes = tuple(size for _, size in sorted(sizes.items()))
    return Resizable(replay, launch.plan.row_counts, launch.resizer(), first_sizes, layout.row_count // layout.shape[0])


def _without_first_sizes(library: Library, key: tuple[Any, ...], written: Sequence[Any]) -> tuple[Hashable, list[int]]:
    family, first_sizes = list(key), []
    for place, value in enumerate(written):
        if isinstance(value, library.native):
            shape = key[place][0]
            family[place] = len(shape), shape[1:], key[place][1:]
            first_sizes.append(shape[0] if shape else 0)
    return tuple(family), first_sizes


def _numbers_in(written: Sequence[Any]) -> list[tuple[int, Hashable]]:
    return [(origin, constant_key(value)) for origin, value in enumerate(written) if isinstance(value, NUMBERS)]


def _with_same_numbers(numbers: list[tuple[int, Hashable]], runner: Runner, written: Sequence[Any]) -> Any:
    for origin, key in numbers:
        if constant_key(written[origin]) != key:
            return None
    return runner(written)


def _number_reader(dtype: str, default: Any) -> Callable[[Any], int | float]:
    if default is not None:
        fixed = by_value(default, dtype)
        return lambda _: fixed
    return float if dtype == "float64" else lambda number: by_value(number, dtype)


def _key_of(library: Library, call: Call) -> tuple[Any, ...] | None:
    return _call_key(library, call.traces, call.body, call.values, call.kwargs) if call.args else None


def _call_key(
    library: Library, traces: Traces, body: Body, written: Sequence[Any], keywords: dict[str, Any]
) -> tuple[Any, ...] | None:
    """It begins with an entry for each value."""
    native = library.native
    key: list[object] = []
    objects: list[Any] = []
    try:
        for value in written:
            if isinstance(value, native):
                key.append(library.key(value))
            else:
                key.append(type(value) if isinstance(value, NUMBERS) else _static_key(library, value, objects))
    except (TypeError, RuntimeError):  # The long way takes such an argument, or has the words to refuse it.
        return None
    if objects:
        key.append(traces.key_of_objects(body, objects))
    key += keywords
    return tuple(key)


def _static_key(library: Library, value: Any, objects: list[Any]) -> object:
    kind = type(value)
    if kind is int or kind is bool or kind is str or value is None:
        return kind, value
    if isinstance(value, library.native):
        return library.key(value)
    if kind is dict:
        return dict, _static_key(library, tuple(value.items()), objects)
    # A named tuple of the user's may have methods, unless it is an out=.
    if kind in (tuple, list) or (isinstance(value, tuple) and any(isinstance(item, library.native) for item in value)):
        return kind, *(_static_key(library, item, objects) for item in value)
    if is_on_gpu(value):
        raise TypeError("another library's array is never replayed, and a key must not keep it alive")
    return data_key(value, objects)
