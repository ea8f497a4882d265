"""The processor's caches."""

from functools import cache
from typing import NamedTuple

from .system import system

KIB, MIB = 2**10, 2**20


class Caches(NamedTuple):
    """In bytes. The defaults stand where the system does not tell."""

    first: int = 32 * KIB
    second: int = 512 * KIB
    last: int = 16 * MIB
    sharers: int = 2**16  # The processors that share one last cache. A large machine has several.


@cache
def caches() -> Caches:
    return Caches(**system.cache_sizes())
