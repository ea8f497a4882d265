"""Telling the user, once, of a body that is traced over and over, or whose changes cannot all be seen."""

import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from ..errors import calling_frame
from ..outside import Identity, Snapshot
from ..recent import Recent

MANY_RETRACES = 12


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=calling_frame()[1])


class StaticValues:
    """Counts the values of each static argument of a body."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, set[int]] | None = defaultdict(set)

    def add(self, name: str, key: Hashable) -> None:
        if (seen := self._seen) is not None:
            seen[name].add(hash(key))
            if len(seen[name]) > MANY_RETRACES:
                self._seen = None
                _warn(
                    f"the body is traced again for every value of {name!r}, which is static. "
                    "To make a number a run-time value, pass it as np.int64 or a float."
                )


@dataclass
class _History:
    kernel: Callable[[], Any] = lambda: None
    hashes: list[int] = field(default_factory=list)  # Of the parts of the last key, which itself may hold much memory.
    changes: int = 0


_histories: Recent[Hashable, _History] = Recent(256)


def note_new_state(kernel: Any, snapshot: Snapshot) -> None:
    """`kernel` is about to be traced, as its body reads values that no trace has seen."""
    if not snapshot.functions:
        return
    name = tuple(Identity(function.__code__) for function in snapshot.functions[:4])
    history = _histories.get(name) or _histories.put(name, _History())
    if not snapshot.is_complete and not history.hashes:
        _warn(
            "the body reads from outside too many objects to check, or one that cannot be, so a change may go "
            "unseen. Pass what changes as an argument."
        )
    last, hashes = history.kernel(), history.hashes
    history.kernel, history.hashes = (
        weakref.ref(kernel),
        [hash(part) for _, part in snapshot.parts],
    )
    changed = (each for each, old, new in zip(snapshot.parts, hashes, history.hashes, strict=False) if old != new)
    path, part = next(changed, (None, None))
    # Kernels that live side by side, such as one for each layer of a model, have not replaced one another.
    if hashes and (last is kernel if last else path and not isinstance(part, Identity)):
        history.changes += 1
        if history.changes == MANY_RETRACES:
            what = f"{path} ({path.place})" if path else "a default or an attribute"
            _warn(
                f"the body is traced again for every value of {what}, which it reads from outside. "
                "Pass it as an argument instead: a float or an array is then a run-time value."
            )
