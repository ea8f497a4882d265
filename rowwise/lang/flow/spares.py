"""A write outdates the rows that may share its memory, but not for a path that is waiting elsewhere."""

from collections.abc import Iterable, Sequence
from typing import Any

from ...ir import Node
from ..sharing import may_share
from ..values import Row
from .choices import Choice


def spares_of(values: Iterable[Any]) -> list[tuple[Row, Node]]:
    """Each row among these, with its node as it is now, in case a write to another outdates it."""
    spares = []
    for value in values:
        if type(value) is tuple:
            spares += spares_of(value)
        elif type(value) is Choice:
            spares += spares_of(each for _, each in value.options)
        elif type(value) is Row and value.is_readable:
            spares.append((value, value._node))
    return spares


def revived(value: Any, spares: Sequence[tuple[Row, Node]]) -> Any:
    """`value`, with a new row in place of each that has been outdated."""
    if type(value) is tuple:
        return tuple(revived(each, spares) for each in value)
    if type(value) is Choice:
        return Choice([(guard, revived(each, spares)) for guard, each in value.options])
    node = next((node for row, node in spares if row is value and not row.is_readable), None)
    if node is None:
        return value
    spare = Row(value._tape, node, value._type.dtype, value._type.weak, value._subset or value._bound)
    may_share(spare, value)
    return spare
