"""Ways to steer the CPU engine's choices, and to see which it made."""

from contextlib import contextmanager
from functools import cache
from typing import NamedTuple
from unittest import mock

from rowwise.calls import traces
from rowwise.cpu import engine, machine
from rowwise.cpu.codegen.code import Code
from rowwise.cpu.planning import tables, variants
from rowwise.cpu.planning.tiling import Tiling, choose_tiling
from rowwise.cpu.runtime import fusion
from rowwise.recent import Recent
from rowwise.shipped import steps as shipped

UNFUSED_NOTE = "until it is fused"


def forget(kernel):
    """The kernel's next call is traced and planned afresh, as in a new process."""
    traces._by_environment = Recent(traces._by_environment._size)
    kernel._forget_traces()
    return kernel


def is_fused(kernel, *args, **options):
    return not any(UNFUSED_NOTE in note for note in kernel.explain(*args, **options).notes)


class Planned(NamedTuple):
    code: Code
    tiling: Tiling
    tables: tables.Tables


def planned(kernel, *args, **options):
    """How the call would run now, with the steps that have been compiled so far."""
    request, offered = kernel._request(args, options), engine.offered_threads()
    linked = fusion.fusion_of(request.program, variants.choose_variant(request, offered)).linked
    tiling = choose_tiling(request, linked.code, offered)
    return Planned(linked.code, tiling, tables.Tables(request, linked.code, tiling, linked.address, in_place=False))


@cache
def _one_op_addresses():
    addresses = engine.shipped_steps()
    return {step.key: addresses[step.key] for step in shipped.one_op_steps()}


@contextmanager
def only_one_op_steps(kernel):
    """Hides every other shipped step from the kernel: the built-ins' phases, and the supplied folds and joins."""
    with mock.patch.object(fusion, "shipped_steps", _one_op_addresses):
        forget(kernel)
        try:
            yield
        finally:
            forget(kernel)


@contextmanager
def no_whole_steps(kernel):
    """The kernel's calls go phase by phase and tile by tile, as those do that cannot have a whole step."""
    with mock.patch.object(variants, "LONGEST_WHOLE_ROW", 0):
        forget(kernel)
        try:
            yield
        finally:
            forget(kernel)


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
    with mock.patch.object(machine, "CACHE_REPORTS", folder), mock.patch.object(tables, "SMALLEST_BYPASS", 0):
        machine.caches.cache_clear()
        forget(kernel)
        try:
            yield
        finally:
            machine.caches.cache_clear()
            forget(kernel)
