"""Races plain Python bodies against the same source under parallel numba, and under `np.apply_along_axis`."""

import argparse
import re
from statistics import geometric_mean

from ..cases import Case
from ..contenders import ROWWISE, UNFUSED
from ..race import race
from ..report import standings
from ..tables import Verdict, table, verdict_table
from ..timing import format_seconds, fresh_process, seconds_once
from . import forms
from .first_call import first_call_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default="", metavar="REGEX")
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    cases: list[Case] = [case for case in forms.CASES if re.search(options.cases, case.name)]
    times = race([ROWWISE, UNFUSED, "numba"], cases, 0.2, forms.prepare, forms.reference)
    rows, leads, unfused_leads, firsts = [], [], [], []
    for each in standings({"times": times}, cases):
        if each.faults:
            raise SystemExit(f"{each.case.name}: {each.faults}")
        looped = seconds_once(forms.looped(each.case))
        with fresh_process() as process:
            firsts.append(process.submit(first_call_seconds, each.case.operation).result())
        leads.append(each.seconds["numba"] / each.seconds[ROWWISE])
        unfused_leads.append(looped / each.seconds[UNFUSED])
        others = map(format_seconds, (looped, firsts[-1]))
        rows.append([each.case.name, *map(each.time, (ROWWISE, "numba", UNFUSED)), *others])
    header = ["Case", "rowwise", "numba", "No compiler", "apply_along_axis", "First call"]
    mean, worst, unfused = geometric_mean(leads), min(leads), min(unfused_leads)
    verdicts = [
        Verdict(f"Over numba: geometric mean of {len(leads)}", f"{mean:.2f}", "4 or more", mean >= 4),
        Verdict("Over numba: worst", f"{worst:.2f}", "1 or more", worst >= 1),
        Verdict("No compiler, over apply_along_axis: worst", f"{unfused:.1f}", "10 or more", unfused >= 10),
        Verdict("First call in a process: worst", format_seconds(max(firsts)), "under 100 ms", max(firsts) < 0.1),
    ]
    print(table(header, rows, options.markdown), verdict_table(verdicts, options.markdown), sep="\n\n")


if __name__ == "__main__":
    main()
