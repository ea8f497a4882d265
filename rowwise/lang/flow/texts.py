"""The text that functions were compiled from. A file may be edited later, and another process may not have it at all.

Any text here is only a candidate: `definitions.py` checks it against the function.
"""

import linecache
import sys
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

from ...recent import Recent

UNPICKLED = ""  # In place of a file name, which a pickler may change.
_MOST_TEXTS = 256  # Under one file name.


class Text(NamedTuple):
    first_line: int
    lines: Sequence[str]


_kept: Recent[str, list[Text]] = Recent(1024)


def keep(filename: str, first_line: int, lines: Sequence[str]) -> None:
    texts, text = _kept.get(filename) or [], Text(first_line, lines)
    if lines and text not in texts:
        _kept.put(filename, [text, *texts[: _MOST_TEXTS - 1]])


def keep_file_of(body: Any) -> None:
    """As it is now, when a kernel is made."""
    while code := getattr(body, "__code__", None):
        keep(code.co_filename, 1, linecache.getlines(code.co_filename, body.__globals__))
        body = getattr(body, "__wrapped__", None)


def texts_of(code: CodeType, namespace: dict[str, Any]) -> Iterator[Text]:
    filename = code.co_filename
    yield from _kept.get(filename) or ()
    yield from _kept.get(UNPICKLED) or ()
    yield Text(1, linecache.getlines(filename, namespace))
    linecache.checkcache(filename)  # The module may have been reloaded since the cache read it.
    yield Text(1, linecache.getlines(filename, namespace))
    if filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        yield Text(1, sys.orig_argv[sys.orig_argv.index("-c") + 1].splitlines(keepends=True))
