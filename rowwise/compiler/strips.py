"""Sharing strips among the rows that a schedule keeps. Rows whose lives do not overlap share one."""

from typing import NamedTuple

from ..ir import Node
from ..ir.dtypes import lane_bytes


class Moment(NamedTuple):
    written: list[Node]
    read: list[Node]
    # Pairs of a row that it writes and an older one, in whose strip that is to lie if nothing reads the older again.
    heirs: tuple[tuple[Node, Node], ...] = ()
    held: tuple[Node, ...] = ()  # Rows whose strips must be free of all but their heirs until now.


def assign_strips(moments: list[Moment]) -> tuple[dict[Node, int], list[int]]:
    """The strip of each row, and the bytes that each strip takes for one column."""
    last_use = {row: time for time, moment in enumerate(moments) for row in moment.written + moment.read}
    held_until = last_use | {row: time for time, moment in enumerate(moments) for row in moment.held}
    strips: dict[Node, int] = {}
    strip_bytes: list[int] = []
    busy_until: list[int] = []
    for time, moment in enumerate(moments):
        ancestors = {heir: older for heir, older in moment.heirs if last_use[older] <= time}
        for row in moment.written:
            size = lane_bytes(row.dtype)
            if row in ancestors:
                strips[row] = strips[ancestors[row]]
            elif row not in strips:
                free = (strip for strip, until in enumerate(busy_until) if until < time and strip_bytes[strip] == size)
                strips[row] = next(free, len(strip_bytes))
            if strips[row] == len(strip_bytes):
                strip_bytes.append(size)
                busy_until.append(0)
            busy_until[strips[row]] = max(busy_until[strips[row]], held_until[row])
    return strips, strip_bytes
