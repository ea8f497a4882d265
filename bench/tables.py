"""Tables for a terminal or for the docs, and measurements held against their targets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tabulate import tabulate


class Verdict(NamedTuple):
    measure: str
    measured: str
    target: str
    is_met: bool | None  # None for a figure that has no target.


def table(header: Sequence[str], rows: Iterable[Sequence[str]], markdown: bool) -> str:
    if markdown:
        rows = [[cell.replace("\n", " ") for cell in row] for row in rows]
    return tabulate(rows, header, "github" if markdown else "simple", disable_numparse=True)


def verdict_table(verdicts: Iterable[Verdict], markdown: bool) -> str:
    words = {True: "met", False: "MISSED", None: ""}
    rows = [(each.measure, each.measured, each.target, words[each.is_met]) for each in verdicts]
    return table(("Measure", "Measured", "Target", ""), rows, markdown)


def machine_list(machine: dict[str, str]) -> str:
    return "\n".join(f"- {subject}: {text}" for subject, text in machine.items())
