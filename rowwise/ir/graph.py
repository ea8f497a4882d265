"""Visiting and rewriting the IR. Nothing here recurses, since a body may chain thousands of steps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .nodes import InputRead, Interned, Level, Node, Surrogate, nodes_in

# Which of a node's arguments to enter: all, its operands, or none.
Below = Callable[[Node], tuple[Node, ...]]


def _every_arg(node: Node) -> tuple[Node, ...]:
    return node.args


def per_element_operands(node: Node) -> tuple[Node, ...]:
    return node.operands if node.level >= Level.ELEMENT else ()


def stateful_operands(node: Node) -> tuple[Node, ...]:
    return node.operands if node.level == Level.STATE else ()


def walk(roots: Iterable[Node], below: Below = _every_arg) -> list[Node]:
    """Every node under `roots`, arguments first."""
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[tuple[Node, Iterator[Node]]] = []  # Each node that is entered, and those beside it that are to come.
    to_come = iter(list(roots))
    while True:
        for node in to_come:
            if node not in seen:
                seen.add(node)
                path.append((node, to_come))
                to_come = iter(below(node))
                break
        else:
            if not path:
                return order
            node, to_come = path.pop()
            order.append(node)


def rewrite(
    roots: Iterable[Node],
    rule: Callable[[Node], Node] = lambda node: node,
    done: dict[Node, Node] | None = None,
    below: Below = _every_arg,
) -> list[Node]:
    """`roots`, rebuilt from the leaves up. `rule` is given each node with its new arguments, and says what it becomes.

    `done` holds replacements that are settled, and receives the rest, so calls that share it visit no node twice.
    """
    roots, settled = list(roots), {} if done is None else done
    for node in walk(roots, lambda node: () if node in settled else below(node)):
        if node not in settled:
            entered = below(node)
            kept = node.args[: len(node.args) - len(entered)]
            settled[node] = rule(_with_args(node, (*kept, *(settled[arg] for arg in entered))))
    return [settled[root] for root in roots]


def _with_args(node: Node, args: tuple[Node, ...]) -> Node:
    if args == node.args:
        return node
    remaining = iter(args)

    def replaced(field: Any) -> Any:
        if isinstance(field, Interned):
            return next(remaining)
        return tuple(next(remaining) for _ in field) if nodes_in(field) else field

    return type(node)(*map(replaced, node.fields))


def with_fields(node: Node, **changes: Any) -> Node:
    return type(node)(*(dict(zip(node.__match_args__, node.fields, strict=True)) | changes).values())


def with_slots(roots: Iterable[Node], slots: Mapping[int, int], done: dict[Node, Node] | None = None) -> list[Node]:
    """`roots`, reading each input from another slot."""
    return rewrite(roots, lambda n: type(n)(slots[n.slot], n.dtype) if isinstance(n, InputRead) else n, done)


def without_surrogates(roots: Iterable[Node]) -> list[Node]:
    """`roots`, for when only their values matter."""
    return rewrite(roots, lambda node: node.value if isinstance(node, Surrogate) else node)


def spelled(node: Node, numbers: Mapping[Node, int]) -> str:
    """Text that tells all of a node, given a number for each of those that it holds."""

    def spell(field: Any) -> str:
        if isinstance(field, tuple):
            return f"({','.join(map(spell, field))})"
        return f"#{numbers[field]}" if isinstance(field, Interned) else str(field)  # type: ignore[index]

    return type(node).__name__ + spell(node.fields)
