"""Ways to steer the CPU engine's choices, and to see which it made."""

from contextlib import contextmanager
from functools import cache
from unittest import mock

from rowwise import traces
from rowwise.cpu import fusion, machine, shipped
from rowwise.cpu.engine import engine
from rowwise.recent import Recent

UNFUSED_NOTE = "runs one op at a time"


def forget(kernel):
    """The kernel's next call is traced and planned afresh, as in a new process."""
    traces._by_environment = Recent(traces._by_environment._size)
    kernel._forget_traces()
    return kernel


def is_fused(kernel, *args, **options):
    return not any(UNFUSED_NOTE in note for note in kernel.explain(*args, **options).notes)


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
def caches_of(kernel, folder, kibibytes):
    """Plans the kernel's calls for a processor that reports these three cache sizes."""
    for number, size in enumerate(kibibytes):
        report = folder / f"index{number}"
        report.mkdir(parents=True, exist_ok=True)
        for name, text in (("level", number + 1), ("size", f"{size}K"), ("type", "Unified")):
            (report / name).write_text(f"{text}\n")
    with mock.patch.object(machine, "CACHE_REPORTS", folder):
        machine.caches.cache_clear()
        forget(kernel)
        try:
            yield
        finally:
            machine.caches.cache_clear()
            forget(kernel)
