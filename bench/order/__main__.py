"""Races the medians, sorts, scans and windows against their peers, and measures what must not slow them down.

python -m bench.order                     everything
python -m bench.order --cases 'median'    the race alone, on the cases whose names match
"""

import argparse
import os
import re
from collections.abc import Iterator

from ..contenders import LIMIT, ROWWISE
from ..race import race
from ..report import Standing, lead_verdicts, standings
from ..tables import Verdict, table, verdict_table
from ..timing import fresh_process
from . import forms, steadiness


def race_verdicts(everything: list[Standing]) -> Iterator[Verdict]:
    yield from lead_verdicts(everything, least_mean=6, least=1.2)
    for each in everything:
        if each.case.shape in ((4000, 4001), (64, 151_936)) and (ratio := each.ratio(ROWWISE, LIMIT)):
            yield Verdict(f"Over the memory limit: {each.case.name}", f"{ratio:.2f}", "1.6 or less", ratio <= 1.6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default="", metavar="REGEX")
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    cases = [case for case in forms.CASES if re.search(options.cases, case.name)]
    os.environ["ROWWISE_JIT"] = "eager"
    everything = standings({"times": race([*forms.FORMS, LIMIT], cases, 0.1, forms.prepare, forms.reference)}, cases)
    rows = [
        [each.case.name, each.time(ROWWISE), each.best(), each.time(each.best()), each.time(LIMIT)]
        for each in everything
    ]
    print(table(["Case", "rowwise", "Best peer", "Its time", "Limit"], rows, options.markdown), end="\n\n")
    for each in everything:
        for library, fault in each.faults.items():
            print(f"- {library} on {each.case.name}: {fault}")
    verdicts = list(race_verdicts(everything))
    if not options.cases:
        with fresh_process() as process:
            verdicts += process.submit(steadiness.verdicts).result()
    print(verdict_table(verdicts, options.markdown))


if __name__ == "__main__":
    main()
