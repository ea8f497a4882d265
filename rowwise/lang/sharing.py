"""Rows that may be the same memory in NumPy, but cannot follow each other's writes as a row and its slice do.

`a if flag else b` is one of two rows, depending on the data. After a write to one of them, reading it is refused, and
the other way round.
"""

import weakref

from .values import Row


def may_share(derived: Row, source: Row) -> None:
    derived, source = derived._owner, source._owner
    for other in (source, *sharers_of(source)):
        link(derived, other)


def link(derived: Row, other: Row) -> None:
    """Just these two, which own their memory."""
    if other is not derived:
        other._sharers = [*map(weakref.ref, sharers_of(other)), weakref.ref(derived)]
        derived._sharers.append(weakref.ref(other))


def outdate_sharers(written: Row) -> None:
    for other in sharers_of(written):
        outdate(other)


def outdate(row: Row) -> None:
    if row.is_readable:
        row._tape.writes.append((row, row._node))
        del row._node  # `Traced.__getattr__` then refuses it.


def sharers_of(row: Row) -> list[Row]:
    return list({id(each): each for reference in row._sharers if (each := reference()) is not None}.values())
