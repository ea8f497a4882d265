"""When a body's code changes from one step for each op to one for each phase."""

import math
import os
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...ir.program import Program
from ...recent import Recent
from .. import engine, tuning
from ..codegen.code import Code, Variant
from ..codegen.lower import lower
from ..codegen.steps import AnyStep, FixedStep, WholeStep
from . import shortage

if TYPE_CHECKING:
    from ..engine import Meter, Plan
    from .jit import Batch

JIT_MODES = ("auto", "eager", "off")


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
        is_unlike_any = isinstance(step, WholeStep) and step.outline and not engine.shipped_step(step.outline)
        shipped = 0 if is_unlike_any else engine.shipped_step(step.key)
        return shipped or (self.batch.addresses.get(step.key, 0) if self.batch else 0)


class Fusion:
    """The code of one variant of a program, at the best grain so far.

    The compiler works while calls go on unfused, and now and then one of them looks whether it has finished.
    No thread waits for another, so a fork cannot leave one stuck.
    """

    def __init__(self, program: Program, variant: Variant) -> None:
        self._variant = variant
        self._unfused = self.linked = Linked(program, variant)
        self._was_sought_on_disk = False
        self._tried = threading.Lock()  # Taken for good by the first thread that tries to fuse.
        self._compiling: list[Batch] = []  # At most one. A thread takes it out while it looks.

    def consider(self, program: Program, expected_seconds: float) -> None:
        """Fuses if the time has come, given a call that is about to take this long."""
        meter, mode = self.linked.meter, jit_mode()
        if meter is None:
            return
        if mode == "off":
            meter.seconds_left = math.inf
            return
        is_new = meter.seconds_left < expected_seconds or math.isinf(meter.seconds_left)
        if mode == "auto" and is_new and not self._was_sought_on_disk and not self._tried.locked():
            self._was_sought_on_disk = True
            meter.seconds_left = self._compile_seconds()
            with suppress(*shortage.ERRORS):
                if (batch := self._batch()).load_from_disk():
                    self._switch(program, batch)
                    return
        # A call that would take longer than compiling waits for the compiler, but for no longer than it would take.
        is_long = expected_seconds > self._compile_seconds()
        if mode == "eager" or is_long or meter.seconds_left < 0:
            meter.seconds_left = math.inf
            if (taken := self._take()) or self._tried.acquire(blocking=False):
                self._go_on(program, taken, False, math.inf if mode == "eager" else expected_seconds * is_long)

    def fuse(self, program: Program) -> None:
        """Because the user has asked."""
        if self.linked.meter is not None:
            self._tried.acquire(blocking=False)
            self._go_on(program, self._take(), True, math.inf)

    def _take(self) -> "Batch | None":
        with suppress(IndexError):
            return self._compiling.pop()
        return None

    def _go_on(self, program: Program, batch: "Batch | None", asked_for: bool, wait: float) -> None:
        try:
            batch = batch or self._batch()
            if (not batch.build and batch.load_from_disk()) or batch.compile(self._compile_seconds(), asked_for, wait):
                self._switch(program, batch)
            elif batch.build and self._unfused.meter:
                self._compiling.append(batch)
                self._unfused.meter.seconds_left = tuning.TUNING.seconds_between_looks
        except shortage.ERRORS as error:
            if shortage.is_an_alarm(error):
                raise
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
