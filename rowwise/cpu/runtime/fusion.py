"""When a body's code changes from one step for each op to one for each phase."""

import math
import os
import threading
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from ...ir.program import Program
from ...recent import Recent
from .. import engine, tuning
from ..codegen.code import Code, Variant
from ..codegen.lower import lower
from ..codegen.steps import AnyStep, FixedStep
from . import shortage

if TYPE_CHECKING:
    from ..engine import Meter, Plan
    from .jit import Batch

JIT_MODES = ("auto", "eager", "off")

shipped_steps = cache(engine.shipped_steps)


def jit_mode() -> str:
    mode = os.environ.get("ROWWISE_JIT") or "auto"
    if mode not in JIT_MODES:
        raise ValueError(f"ROWWISE_JIT must be one of {', '.join(JIT_MODES)}, not {mode!r}")
    return mode


class Linked:
    """Code, with the addresses of its steps and the plans that have been made from it. It never changes."""

    def __init__(self, program: Program, variant: Variant, batch: "Batch | None" = None) -> None:
        self.batch = batch
        self.code: Code = lower(program, variant, lambda step: bool(self.address(step)))
        self.plans: Recent[Any, Plan] = Recent(8)
        self.meter: Meter | None = None
        if self.code.missing:
            self.meter = engine.Meter()
            self.meter.seconds_left = tuning.TUNING.lookup_seconds

    def address(self, step: AnyStep | FixedStep) -> int:
        return shipped_steps().get(step.key) or (self.batch.addresses.get(step.key, 0) if self.batch else 0)


class Fusion:
    """The code of one variant of a program, at the best grain so far.

    While one thread's call fuses it, the others' run unfused. None waits, so a fork cannot leave one stuck.
    """

    def __init__(self, program: Program, variant: Variant) -> None:
        self._variant = variant
        self._unfused = self.linked = Linked(program, variant)
        self._was_sought_on_disk = False
        self._tried = threading.Lock()  # Taken for good by the first thread that tries to fuse.

    def consider(self, program: Program, expected_seconds: float) -> None:
        """Fuses if the time has come, given a call that is about to take this long."""
        meter, mode = self.linked.meter, jit_mode()
        if meter is None:
            return
        if mode == "off" or self._tried.locked():
            meter.seconds_left = math.inf
        elif mode == "eager" or (self._was_sought_on_disk and meter.seconds_left < 0):
            if self._tried.acquire(blocking=False):
                self.fuse(program, asked_for=False)
        elif not self._was_sought_on_disk and (meter.seconds_left < expected_seconds or math.isinf(meter.seconds_left)):
            self._was_sought_on_disk = True
            meter.seconds_left = self._compile_seconds()
            with suppress(*shortage.ERRORS):
                if (batch := self._batch()).load_from_disk():
                    self._switch(program, batch)

    def fuse(self, program: Program, asked_for: bool) -> None:
        if self.linked.meter is None:
            return
        self._tried.acquire(blocking=False)
        try:
            batch = self._batch()
            if batch.load_from_disk() or batch.compile(self._compile_seconds(), asked_for):
                self._switch(program, batch)
        except shortage.ERRORS as error:
            shortage.report(error, asked_for)

    def _compile_seconds(self) -> float:
        nodes = sum(len(step.nodes) for step in self._unfused.code.missing)
        return tuning.TUNING.compile_seconds + nodes * tuning.TUNING.compile_seconds_per_node

    def _batch(self) -> "Batch":
        shortage.check_headroom()
        from .jit import Batch

        return Batch(self._unfused.code.missing)

    def _switch(self, program: Program, batch: "Batch") -> None:
        self.linked = Linked(program, self._variant, batch)
        if self._unfused.meter:
            self._unfused.meter.seconds_left = -math.inf  # Its plans are no longer current.


def fusion_of(program: Program, variant: Variant) -> Fusion:
    return program.derive(("cpu", variant), lambda: Fusion(program, variant))
