"""Python's built-ins, in Python. These are interpreted as a user's functions are, so they take all that a loop does."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

MISSING = object()


def total(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    for each in iterable:
        start = start + each
    return start


def product(iterable: Iterable[Any], /, *, start: Any = 1) -> Any:
    for each in iterable:
        start = start * each
    return start


def compensated_sum(iterable: Iterable[Any]) -> float:
    """As accurate as a sum in twice the precision, where `math.fsum` is exact."""
    rough = lost = 0.0
    for each in iterable:
        term = float(each)
        new = rough + term
        lost += (rough - new) + term if abs(rough) >= abs(term) else (term - new) + rough
        rough = new
    return rough + lost if math.isfinite(rough) else rough


def distance(p: Sequence[Any], q: Sequence[Any]) -> float:
    return float(np.linalg.norm(np.asarray(p, float) - np.asarray(q, float)))


def extreme(is_better: Any, iterable: Iterable[Any], key: Any = None, default: Any = MISSING) -> Any:
    best = best_key = MISSING
    for each in iterable:
        own_key = each if key is None else key(each)
        if best_key is MISSING or is_better(own_key, best_key):
            best, best_key = each, own_key
    if best is not MISSING:
        return best
    if default is MISSING:
        raise ValueError("min() and max() need at least one item")
    return default


def any_true(iterable: Iterable[Any]) -> bool:
    for each in iterable:  # noqa: SIM110
        if each:
            return True
    return False


def all_true(iterable: Iterable[Any]) -> bool:
    return not any_true(not each for each in iterable)


def first(iterable: Iterable[Any], default: Any = MISSING) -> Any:
    for each in iterable:
        return each
    if default is MISSING:
        raise StopIteration
    return default


def listed(iterable: Iterable[Any]) -> list[Any]:
    return [each for each in iterable]  # noqa: C416


def contains(container: Iterable[Any], value: Any) -> bool:
    return any_true(each == value for each in container)


def index(items: Iterable[Any], value: Any) -> int:
    for position, each in enumerate(items):
        if each == value:
            return position
    raise ValueError("the value is not in the list")


def count(items: Iterable[Any], value: Any) -> int:
    return total(1 for each in items if each == value)


def compared(test: Callable[[Any, Any], Any], left: Sequence[Any], right: Sequence[Any]) -> bool:
    for one, other in zip(left, right, strict=False):
        if one != other:
            return bool(test(one, other))
    return bool(test(len(left), len(right)))


def in_order(items: list[Any], key: Any, reverse: bool) -> list[Any]:
    """A few items of any kind. Only neighbours are swapped, so it is stable."""
    pairs = [(each if key is None else key(each), each) for each in items]
    for end in range(1, len(pairs)):
        for at in range(end, 0, -1):
            one, other = pairs[at - 1], pairs[at]
            is_swapped = one[0] < other[0] if reverse else other[0] < one[0]
            pairs[at - 1], pairs[at] = (other, one) if is_swapped else (one, other)
    return [each for _, each in pairs]


def mapped(function: Callable[..., Any], *iterables: Iterable[Any]) -> Iterator[Any]:
    if len(iterables) == 1:
        return (function(each) for each in iterables[0])
    return (function(*each) for each in zip(*iterables, strict=False))


def filtered(function: Callable[[Any], Any] | None, iterable: Iterable[Any]) -> Iterator[Any]:
    return (each for each in iterable if (each if function is None else function(each)))


def enumerated(iterable: Iterable[Any], start: Any = 0) -> Iterator[Any]:
    for each in iterable:
        yield start, each
        start += 1


def accumulated(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    if initial is not None:
        yield initial
    for each in iterable:
        initial = each if initial is None else (func or operator.add)(initial, each)
        yield initial


def reduced(function: Callable[[Any, Any], Any], iterable: Iterable[Any], result: Any = MISSING) -> Any:
    for each in iterable:
        result = each if result is MISSING else function(result, each)
    if result is MISSING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return result


def from_iterable(iter: Iterable[Any], dtype: Any, count: int = -1) -> Any:
    made = np.array(listed(iter), dtype)
    return made if count < 0 else made[:count]
