"""Twins are bodies that are the same but for being two objects, as a lambda is that a loop makes again."""

from collections.abc import Hashable
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from ..outside import Snapshot
from ..recent import Recent
from .roles import annotations_of
from .traces import Body, Traces, traces_of


class _Known(NamedTuple):
    body: Body
    snapshot: Snapshot
    traces: Traces


_known: Recent[Hashable, _Known] = Recent(128, weigh=lambda known: known.snapshot.nbytes + known.traces.nbytes)
_UNCHECKED = Snapshot()
_UNCHECKED.guard(object)  # It gives a new object each time, so this never holds.


def first_traces(kernel: Any, body: Body, num_phases: int | None) -> tuple[Snapshot, Traces]:
    """`traces_of`, for a kernel's first call. For `launch` that is every call, so it is worth sparing the walk."""
    key = _twin_key(body)
    twin = _known.get((key, num_phases))
    if twin and twin.snapshot.holds():
        if twin.body is body:
            return twin.snapshot, twin.traces
        if _twin_key(twin.body) == key:
            return _UNCHECKED, twin.traces  # The twin's guards would miss a later change in this body's own variables.
    return _known.put((key, num_phases), _Known(body, *traces_of(kernel, body, num_phases)))[1:]


def _twin_key(body: Any) -> tuple[int, ...]:
    """The same for twins. It is made of addresses, so it compares truly only with another that is taken at once."""
    if type(body) is MethodType:
        return id(body.__func__), id(body.__self__)
    if type(body) is not FunctionType:
        return (id(body),)
    parts = [body.__code__, body.__globals__, *(body.__defaults__ or ())]
    try:
        parts += [cell.cell_contents for cell in body.__closure__ or ()]
    except ValueError:  # A closure variable has no value yet.
        return (id(body),)
    for named in (body.__kwdefaults__, annotations_of(body), vars(body)):
        if named:
            parts += [*named, *named.values()]
    return tuple(map(id, parts))
