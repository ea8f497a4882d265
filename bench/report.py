"""What a race's results say: case by case, and against the project's targets."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any, TypedDict

from .cases import Case
from .contenders import ARITHMETIC, BOUNDS, LIMIT, OURS, PEERS, ROWWISE, ROWWISE_OUT, UNFUSED
from .tables import Verdict, machine_list, table, verdict_table
from .timing import format_seconds

ARRAY_LIBRARIES = ("numpy", "torch", "jax.jit")
# Where a wheel with no compiler beside it must be three times as fast as every array library.
NO_COMPILER_CASES = re.compile(r"softmax (4000x4100|\d+x7|\S+ f32 axis 0)|layer_norm \d+x1024|rms_norm \d+x5120")


class Entry(TypedDict, total=False):
    """One library on one case: a time, or the fault that it has in place of one."""

    seconds: float
    error: float
    fault: str


@dataclass(frozen=True)
class Standing:
    case: Case
    seconds: dict[str, float]
    faults: dict[str, str]

    def best(self, libraries: Iterable[str] | None = None) -> str:
        """The quickest of these, or of the peers, that gave right results; empty if none did."""
        libraries = [each for each in self.seconds if each not in OURS | BOUNDS] if libraries is None else libraries
        return min((each for each in libraries if each in self.seconds), key=self.seconds.__getitem__, default="")

    def ratio(self, above: str, below: str) -> float | None:
        return self.seconds[above] / self.seconds[below] if {above, below} <= self.seconds.keys() else None

    def higher_bound(self) -> float:
        return max(self.seconds[LIMIT], self.seconds[ARITHMETIC])

    def time(self, library: str) -> str:
        return format_seconds(self.seconds[library]) if library in self.seconds else "fault" * (library in self.faults)


def standings(results: dict[str, Any], cases: Iterable[Case]) -> list[Standing]:
    def gather(case: Case, field: str) -> dict[str, Any]:
        entries = {library: times.get(case.name, {}) for library, times in results["times"].items()}
        return {library: entry[field] for library, entry in entries.items() if field in entry}

    return [Standing(case, gather(case, "seconds"), gather(case, "fault")) for case in cases]


def _named(ratios: Iterable[tuple[float | None, Standing]]) -> list[tuple[float, str]]:
    return sorted((ratio, each.case.name) for ratio, each in ratios if ratio is not None)


def _listed(ratios: Iterable[tuple[float, str]]) -> str:
    return ";\n".join(f"{ratio:.2f} ({name})" for ratio, name in ratios)


def lead_verdicts(everything: Sequence[Standing], least_mean: float, least: float) -> Iterator[Verdict]:
    """A case in which rowwise or every peer has a fault counts as lost."""
    leads = sorted((each.ratio(each.best(), ROWWISE) or 0, each.case.name) for each in everything)
    mean = geometric_mean(max(lead, 1e-9) for lead, _ in leads)
    measure = f"Over the best peer: geometric mean of {len(leads)}"
    yield Verdict(measure, f"{mean:.2f}", f"{least_mean} or more", mean >= least_mean)
    yield Verdict(
        "Over the best peer: worst", "{:.2f} ({})".format(*leads[0]), f"{least} or more", leads[0][0] >= least
    )


def verdicts(everything: Sequence[Standing]) -> Iterator[Verdict]:
    large = [each for each in everything if each.case.is_large]
    if lead := _named((each.ratio(each.best(), ROWWISE), each) for each in everything):
        mean = geometric_mean(ratio for ratio, _ in lead)
        yield Verdict(f"Speed over the best peer: geometric mean of {len(lead)}", f"{mean:.2f}", "2 or more", mean >= 2)
        yield Verdict("Speed over the best peer: worst", _listed(lead[:3]), "0.95 or more", lead[0][0] >= 0.95)
    if excess := _named((each.ratio(ROWWISE_OUT, LIMIT), each) for each in large):
        mean = geometric_mean(ratio for ratio, _ in excess)
        measure = f"Time over the memory limit: geometric mean of {len(excess)} large"
        yield Verdict(measure, f"{mean:.2f}; worst: {_listed(excess[:-4:-1])}", "1.5 or less", mean <= 1.5)
    if bounded := [each for each in large if {ROWWISE_OUT, LIMIT, ARITHMETIC} <= each.seconds.keys()]:
        least = geometric_mean(each.higher_bound() / each.seconds[LIMIT] for each in bounded)
        mean = geometric_mean(each.seconds[ROWWISE_OUT] / each.higher_bound() for each in bounded)
        yield Verdict("The higher of the limit and the arithmetic, over the limit", f"{least:.2f}", "", None)
        yield Verdict("Time over the higher of the two", f"{mean:.2f}", "1.3 or less", mean <= 1.3)
    if lead := _named((each.ratio("numpy", UNFUSED), each) for each in large):
        yield Verdict("No compiler, speed over NumPy: worst", _listed(lead[:1]), "over 1", lead[0][0] > 1)
    marked = [each for each in large if NO_COMPILER_CASES.match(each.case.name)]
    for ratio, name in _named((each.ratio(each.best(ARRAY_LIBRARIES), UNFUSED), each) for each in marked):
        yield Verdict(
            "No compiler, speed over NumPy, PyTorch and JAX", _listed([(ratio, name)]), "3 or more", ratio >= 3
        )


def _row(each: Standing) -> list[str]:
    def ratio(above: str, below: str) -> str:
        return f"{value:.2f}" if (value := each.ratio(above, below)) else ""

    best = each.best()
    against_peers = [each.time(ROWWISE), best, each.time(best), ratio(best, ROWWISE)]
    against_limit = [each.time(ROWWISE_OUT), each.time(LIMIT), ratio(ROWWISE_OUT, LIMIT), each.time(ARITHMETIC)]
    return [each.case.name, *against_peers, *against_limit, each.time(UNFUSED)]


def render(machine: dict[str, str], everything: Sequence[Standing], markdown: bool, every_peer: bool) -> str:
    header = ["Case", "rowwise", "Best peer", "Its time", "Speed-up"]
    header += ["With out=", "Limit", "Over limit", "Arithmetic", "JIT off"]
    parts = [table(header, map(_row, everything), markdown)]
    if every_peer:
        parts.append(
            table(("Case", *PEERS), ([each.case.name, *map(each.time, PEERS)] for each in everything), markdown)
        )
    faults = [f"- {name} on {each.case.name}: {fault}" for each in everything for name, fault in each.faults.items()]
    parts += [
        "\n".join(faults),
        verdict_table(verdicts(everything), markdown),
        machine_list(machine),
    ]
    return "\n\n".join(filter(None, parts))
