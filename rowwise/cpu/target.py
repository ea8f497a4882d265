"""The CPU, as a `Target`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from . import engine
from .runtime.explain import explain
from .runtime.run import fuse as compile
from .runtime.run import plan

__all__ = ["compile", "describe", "explain", "on_one_thread", "plan", "simd_width"]


def simd_width(dtypes: Sequence[str]) -> int:
    # A 64-bit dtype takes two registers, so that every dtype in a body has the same lanes.
    return engine.lanes()


def describe() -> str:
    return f"{engine.isa()}, {engine.lanes()} lanes"


@contextmanager
def on_one_thread() -> Iterator[None]:
    was_serial = engine.set_thread_serial(True)
    try:
        yield
    finally:
        engine.set_thread_serial(was_serial)
