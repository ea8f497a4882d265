"""Ways to steer the CPU engine's choices, and to see which it made."""

from contextlib import contextmanager
from functools import cache
from typing import NamedTuple
from unittest import mock

from rowwise.calls import retracing, traces, twins
from rowwise.cpu import engine, machine, target, tuning
from rowwise.cpu.codegen.code import Code
from rowwise.cpu.planning import tables
from rowwise.cpu.planning.tiling import Tiling
from rowwise.cpu.runtime import fusion
from rowwise.cpu.system import linux
from rowwise.recent import Recent
from rowwise.shipped import steps as shipped

UNFUSED_NOTE = "until it is fused"


def forget(kernel):
    """The kernel's next call is traced and planned afresh, as in a new process."""
    traces._by_environment = Recent(traces._by_environment._size, traces._by_environment._weigh)
    twins._known = Recent(twins._known._size, twins._known._weigh)
    retracing._histories = Recent(retracing._histories._size)
    kernel._known = None
    vars(kernel).pop("_traces", None)
    return kernel


def is_fused(kernel, *args, **options):
    return not any(UNFUSED_NOTE in note for note in kernel.explain(*args, **options).notes)


class Planned(NamedTuple):
    code: Code
    tiling: Tiling
    tables: tables.Tables


def planned(kernel, *args, **options):
    """How the call would run now, with the steps that have been compiled so far."""
    request = kernel._request(args, options)
    planner = target.planner_for(request)
    linked = fusion.fusion_of(planner.program, planner.variant).linked
    tiling = planner.tiling(linked.code)
    written = tables.Tables(planner.problem, linked.code, tiling, linked.address, in_place=False)
    return Planned(linked.code, tiling, written)


@cache
def _one_op_addresses():
    return {step.key: engine.shipped_step(step.key) for step in shipped.one_op_steps()}


@contextmanager
def only_one_op_steps(kernel):
    """Hides every other shipped step from the kernel: the built-ins' phases, and the supplied folds and joins."""
    addresses = _one_op_addresses()
    with mock.patch.object(engine, "shipped_step", lambda key: addresses.get(key, 0)):
        forget(kernel)
        try:
            yield
        finally:
            forget(kernel)


@contextmanager
def tuned(kernel, **thresholds):
    """Plans the kernel's calls with a tuning record that has these in place of its own."""
    with mock.patch.object(tuning, "TUNING", tuning.TUNING._replace(**thresholds)):
        forget(kernel)
        try:
            yield
        finally:
            forget(kernel)


def no_whole_steps(kernel):
    """The kernel's calls go phase by phase and tile by tile, as those do that cannot have a whole step."""
    return tuned(kernel, longest_whole_row=0)


@contextmanager
def caches_of(kernel, folder, kibibytes):
    """Plans the kernel's calls for a processor that reports these three cache sizes.

    Those alone then decide whether results bypass the cache, however small the results are.
    """
    for number, size in enumerate(kibibytes):
        report = folder / f"index{number}"
        report.mkdir(parents=True, exist_ok=True)
        for name, text in (("level", number + 1), ("size", f"{size}K"), ("type", "Unified")):
            (report / name).write_text(f"{text}\n")
    with (
        mock.patch.object(machine, "system", linux.Linux()),
        mock.patch.object(linux, "CACHE_REPORTS", folder),
        tuned(kernel, smallest_bypass=0),
    ):
        machine.caches.cache_clear()
        try:
            yield
        finally:
            machine.caches.cache_clear()
