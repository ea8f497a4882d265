"""Errors that point at the user's code."""

import os
import sys
from types import FrameType
from typing import TypeVar

_PACKAGE_PREFIX = os.path.join(os.path.dirname(__file__), "")

E = TypeVar("E", bound=Exception)


class TraceError(Exception):
    """A body did something that cannot be traced. The message gives its line, and what to write instead."""


class FallbackWarning(UserWarning):
    """`apply_along_axis` could not fuse its function, and runs it in a Python loop. The message says why."""


def calling_frame() -> tuple[FrameType, int]:
    """The innermost frame outside rowwise, and its `stacklevel` as seen from the function that asks."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_PREFIX):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def bad_call(kind: type[E], message: str) -> E:
    """An error about a call's arguments, which names the line that made the call."""
    frame, _ = calling_frame()
    return kind(f"{message} (called at {frame.f_code.co_filename}:{frame.f_lineno})")
