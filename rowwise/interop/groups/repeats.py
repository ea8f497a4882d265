"""Calls on groups, on the CPU, that are spelled like a recent one, and so need no search for their programs.

Their arrays may have other sizes, and their groups are found and checked afresh.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from math import copysign
from typing import Any, NamedTuple

import numpy as np

from ...calls.arguments import Argument
from ...calls.bodiless import GivenPrograms
from ...calls.call import Call
from ...calls.group_programs import lengths_served
from ...calls.grouped import GroupedCall
from ...calls.groups import Groups, from_offsets
from ...calls.labels import from_labels
from ...cpu import engine
from ...ir.program import Program, Role
from ...recent import Recent
from ...target.ragged import MOST_PROGRAMS, Programs, RaggedRequest
from ..sources import Sources, sources_of

MOST_REPEATS = 32

Shapes = list[tuple[int, ...]]


class FixedSizes(NamedTuple):
    """For a call with arguments whose sizes the key does not tie to the primary's and the groups'."""

    group_count: int
    given: Shapes
    lined_up: Shapes


class Repeat(NamedTuple):
    programs: Programs
    model: Program
    lengths: list[range]  # That the programs serve.
    axis: int
    sources: Sources
    sizes: FixedSizes | None
    by_identity: list[Any]  # What the key has the address of.

    def arrays_of(self, values: Sequence[Any], groups: Groups) -> list[np.ndarray] | None:
        """None if it does not serve these values and groups."""
        for position, wanted in self.sources.static_floats:
            if values[position] != wanted or copysign(1, values[position]) != copysign(1, wanted):
                return None
        lengths, served = groups.lengths, 0
        for each in self.lengths:
            served += bisect_left(lengths, each.stop) - bisect_left(lengths, each.start)
        arrays = [np.asarray(values[each]) if isinstance(each, int) else each for each in self.sources.inputs]
        if not served or served < len(lengths) or arrays[0].shape[self.axis] != groups.size:
            return None
        if self.sizes is None:
            return arrays
        if len(groups) != self.sizes.group_count or [each.shape for each in arrays] != self.sizes.given:
            return None
        return [array.reshape(shape) for array, shape in zip(arrays, self.sizes.lined_up, strict=True)]


class Repeats:
    def __init__(self, run: Callable[[Call, Program, Groups, RaggedRequest], Any]) -> None:
        self._run = run
        self._recent: Recent[bytes | None, Repeat] = Recent(MOST_REPEATS)

    def run(self, call: Call) -> Any:
        """What the call returns; None if it must go the long way."""
        name = _grouping_keyword(call)
        given = call.kwargs.get(name)
        if not isinstance(given, Groups) and type(given) is not np.ndarray:
            return None
        if (repeat := self._recent.get(_key(call, name))) is None:
            return None
        groups = given if isinstance(given, Groups) else from_labels(given) if name == "by" else from_offsets(given)
        if (arrays := repeat.arrays_of(call.values, groups)) is None:
            return None
        request = RaggedRequest(repeat.programs, groups.dealt, arrays, repeat.axis)
        return self._run(call, repeat.model, groups, request)

    def remember(self, call: Call, grouped: GroupedCall) -> None:
        programs, groups, name = grouped.programs, grouped.groups, _grouping_keyword(call)
        by_identity: list[Any] = []
        if name not in call.kwargs or isinstance(call.traces, GivenPrograms) or len(programs.programs) > MOST_PROGRAMS:
            return
        if (key := _key(call, name, by_identity)) is None or (lengths := lengths_served(programs)) is None:
            return
        arguments, arrays = call.broadcast(call.arguments, Argument.as_numpy)
        inputs = [each for each in arguments if each.role]
        # They are fewer if a number has just turned out to be needed as a value.
        if len(grouped.inputs) != len(inputs) or (sources := sources_of(call, inputs, arrays)) is None:
            return
        programs = programs._replace(shortest=tuple(each.start for each in lengths))
        if programs.shapes.count(None) == len(programs.shapes) and lengths[0].start:
            lengths = [range(1), *lengths]  # An empty group has nothing to give.
        sizes = FixedSizes(len(groups), [each.shape for each in arrays], [each.shape for each in grouped.arrays])
        is_free = sizes.given == sizes.lined_up and all(
            each.role is Role.SCALAR or (each.role is Role.ELEMENT and isinstance(source, int))
            for each, source in zip(inputs, sources.inputs, strict=True)
        )
        fixed = None if is_free else sizes
        self._recent.put(key, Repeat(programs, grouped.model, lengths, grouped.axis, sources, fixed, by_identity))


def _grouping_keyword(call: Call) -> str:
    return "by" if "by" in call.binding.option_origins and call.kwargs.get("by") is not None else "offsets"


def _key(call: Call, name: str, by_identity: list[Any] | None = None) -> bytes | None:
    return engine.class_key(call.args, {**call.kwargs, name: True}, by_identity)
