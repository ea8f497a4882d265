"""Races groups, ragged rows and sparse matrices against their peers, with the work on labels included.

python -m bench.groups                     everything
python -m bench.groups --cases 'median'    the race alone, on the cases whose names match
"""

import argparse
import os
import re
from collections.abc import Iterator
from statistics import geometric_mean

from ..contenders import ROWWISE
from ..race import race
from ..report import Standing, lead_verdicts, standings
from ..tables import Verdict, table, verdict_table
from ..timing import fresh_process
from . import forms, steadiness
from .cases import CASES


def race_verdicts(everything: list[Standing]) -> Iterator[Verdict]:
    yield from lead_verdicts(everything, least_mean=3, least=1)
    others = (min(time for name, time in each.seconds.items() if name not in (ROWWISE, "numba")) for each in everything)
    mean = geometric_mean(time / each.seconds[ROWWISE] for time, each in zip(others, everything, strict=True))
    yield Verdict("Over the best library, without hand-written numba", f"{mean:.2f}", "", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default="", metavar="REGEX")
    parser.add_argument("--peers", default="", metavar="REGEX")
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.cases, case.name)]
    libraries = [each for each in forms.FORMS if each == ROWWISE or re.search(options.peers, each)]
    os.environ["ROWWISE_JIT"] = "eager"
    everything = standings({"times": race(libraries, [*cases], 0.1, forms.prepare, forms.reference)}, cases)
    rows = [
        [
            each.case.name,
            each.time(ROWWISE),
            each.best(),
            each.time(each.best()),
            f"{each.ratio(each.best(), ROWWISE) or 0:.2f}",
        ]
        for each in everything
    ]
    print(table(["Case", "rowwise", "Best peer", "Its time", "Speed-up"], rows, options.markdown), end="\n\n")
    for each in everything:
        for library, fault in each.faults.items():
            print(f"- {library} on {each.case.name}: {fault}")
    if not options.cases and not options.peers:
        with fresh_process() as process:
            steady = process.submit(steadiness.verdicts).result()
        print(verdict_table([*race_verdicts(everything), *steady], options.markdown))


if __name__ == "__main__":
    main()
