"""Races rowwise against its peers and the memory limit, each library in a process of its own.

python -m bench.race --save bench/race.json           everything
python -m bench.race --cases 'softmax|axis 0'         the cases whose names match
python -m bench.race --reuse bench/race.json          times rowwise and the limit; the peers' times are the file's
python -m bench.race --reuse bench/race.json --libraries --markdown     times nothing, and prints the tables
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from . import checking, contenders, report
from .cases import CASES, Case
from .contenders import BOUNDS, LIBRARIES, LIMIT, OURS, ROWWISE, ROWWISE_OUT, environments_of
from .report import Entry
from .timing import fresh_process, seconds_per_call, seconds_used_by_others

Prepare = Callable[[str, Case], contenders.Call | None]


def enter(
    library: str, case: Case, want: list[checking.Sample], budget: float, prepare: Prepare | None = None
) -> Entry | None:
    """Checks and times one library on one case."""
    call = (prepare or contenders.prepare)(library, case)
    if call is None:
        return None
    if library in BOUNDS:
        return {"seconds": seconds_per_call(call, budget)}
    error = checking.error(checking.sample(call()), want)
    tolerance = checking.ROWWISE_TOLERANCE if library in OURS else checking.PEER_TOLERANCE
    if not error <= tolerance[case.dtype]:
        return {"fault": f"wrong, by {error:.2g}"}
    return {"seconds": seconds_per_call(call, budget), "error": error}


def race(
    libraries: list[str],
    cases: list[Case],
    budget: float,
    prepare: Prepare | None = None,
    reference: Callable[[Case], list[checking.Sample]] = checking.reference,
) -> dict[str, dict[str, Entry]]:
    """The libraries take turns on each case, since a shared machine's speed drifts from minute to minute.

    Each peer runs with both allocators. It keeps its better time, as does one that is named twice. A fault has no time,
    and stands whatever another turn finds.
    """
    times: dict[str, dict[str, Entry]] = {library: {} for library in libraries}
    with ExitStack() as stack:
        processes = {
            each: [stack.enter_context(fresh_process(**environment)) for environment in environments_of(each)]
            for each in times
        }
        for case in cases:
            print(case.name, file=sys.stderr)
            want = reference(case)
            for library, process in ((each, process) for each in libraries for process in processes[each]):
                outcome = process.submit(enter, library, case, want, budget, prepare)
                error = outcome.exception()
                fault = error and f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
                if entry := Entry(fault=fault) if fault else outcome.result():
                    earlier = times[library].get(case.name, entry)
                    times[library][case.name] = min(earlier, entry, key=lambda each: each.get("seconds", 0))
    return times


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default="", type=re.compile, metavar="REGEX")
    parser.add_argument("--libraries", nargs="*", choices=LIBRARIES, metavar="NAME", help=", ".join(LIBRARIES))
    parser.add_argument("--reuse", type=Path, metavar="JSON", help="results that stand for whatever is not timed now")
    parser.add_argument("--save", type=Path, metavar="JSON", help="default: a new file in bench/.cache")
    parser.set_defaults(save=checking.CACHE / time.strftime("race-%Y%m%d-%H%M%S.json"))
    parser.add_argument("--seconds", type=float, default=0.15, help="spent on timing each library on each case")
    parser.add_argument("--rounds", type=int, default=1, help="each library keeps its best time on each case")
    parser.add_argument("--markdown", action="store_true", help="print the tables as the docs have them")
    parser.add_argument("--every-peer", action="store_true", help="print every peer's time, not only the best")
    options = parser.parse_args()
    options.cases = [case for case in CASES if options.cases.search(case.name)]
    if not options.cases:
        parser.error(f"--cases matches no name; they are like {CASES[4].name!r}")
    if options.libraries is None:
        options.libraries = [ROWWISE, ROWWISE_OUT, LIMIT] if options.reuse else list(LIBRARIES)
    return options


def main() -> int:
    # Every library's process imports this module, and the peers' must not load the engine.
    from .machine import describe_machine

    options = parse_arguments()
    results = json.loads(options.reuse.read_text()) if options.reuse else {"machine": describe_machine(), "times": {}}
    if options.libraries:
        start, others_before = time.perf_counter(), seconds_used_by_others()
        for library, entries in race(options.libraries * options.rounds, options.cases, options.seconds).items():
            results["times"].setdefault(library, {}).update(entries)
        # A busy core stalls OpenMP's barriers for milliseconds, which flatters rowwise.
        busy_cores = (seconds_used_by_others() - others_before) / (time.perf_counter() - start)
        if busy_cores > 0.1:
            print(f"UNRELIABLE: other processes kept {busy_cores:.1f} cores busy", file=sys.stderr)
        results["machine"] = describe_machine()
        options.save.parent.mkdir(parents=True, exist_ok=True)
        options.save.write_text(json.dumps(results, indent=1) + "\n")
        print(f"Saved in {options.save}", file=sys.stderr)
    standings = report.standings(results, options.cases)
    print(report.render(results["machine"], standings, options.markdown, options.every_peer))
    return any(library in (*OURS, *BOUNDS) for each in standings for library in each.faults)


if __name__ == "__main__":
    sys.exit(main())
