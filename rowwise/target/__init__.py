"""What every target is given, and what it does with it. `cpu/target.py` and `gpu/target.py` are the two there are."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from .context import Context
from .ragged import RaggedRequest
from .request import Request


class Plan(Protocol):
    """All about a call but its addresses."""

    def run(self, inputs: Sequence[np.ndarray], outs: Sequence[np.ndarray | None]) -> list[np.ndarray]:
        """The results, in `outs` where those are given."""


class Target(Protocol):
    def plan(self, request: Request, in_place: bool = False) -> Plan:
        """`in_place` says that an output shares memory with an input. None may clobber one: see `overlap`."""

    def explain(self, request: Request) -> Context: ...

    def compile(self, request: Request) -> None:
        """Generates and compiles now what a run would use."""

    def run_ragged(self, request: RaggedRequest) -> list[np.ndarray]:
        """Runs on groups of the columns of NumPy arrays."""

    def explain_ragged(self, request: RaggedRequest) -> Context: ...

    def compile_ragged(self, request: RaggedRequest) -> None: ...

    def simd_width(self, dtypes: Sequence[str]) -> int:
        """The elements in a vector, for a primary of the first dtype and other operands of the rest."""

    def describe(self) -> str:
        """The hardware that it would use, or why there is none."""

    def on_one_thread(self) -> AbstractContextManager[None]:
        """For a caller that keeps every core busy by itself."""
