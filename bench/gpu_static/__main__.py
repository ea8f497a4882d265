"""Static estimates for an H100, from machine code. Nothing runs on a GPU, and no figure is a measurement of speed.

python -m bench.gpu_static                   the cases of `gpu_cases.py`, and then the targets
python -m bench.gpu_static --cases softmax   the cases whose names match
python -m bench.gpu_static --spills          every built-in's kernels, which takes NVRTC twenty minutes
"""

import argparse
import re
import sys
from functools import cache

from ..gpu_cases import DENSE, Case
from .estimate import Estimate, estimate
from .machine_code import compiled
from .plans import plan_of, plans_of_built_ins
from .targets import verdicts

LONGEST = 2**18  # Following a block takes time in proportion to its share of a row.


@cache
def estimate_of(case: Case) -> Estimate:
    plan = plan_of(case)
    return estimate(plan, compiled(plan.source))


def print_cases(pattern: str) -> None:
    print("A branch on data goes the shorter way, so a sort, a selection or a mask may take more instructions.")
    print(f"{'':42}tier    reads  traffic  instructions  registers  spills  blocks  occupancy  ceiling")
    for case in (case for case in DENSE if re.search(pattern, case.name) and case.length <= LONGEST):
        line = "{:42}{:7}{:6.2f}{:9.2f}{:14.1f}{:11}{:8}{:8}{:11.0%}{:9.0%}"
        print(line.format(case.name, *estimate_of(case)), flush=True)


def print_targets() -> bool:
    are_met = []
    for measure, found, most in verdicts(estimate_of):
        are_met.append(round(found, 2) <= most)
        print(f"{measure:72}{found:7.2f}, at most {most:<5} {'' if are_met[-1] else 'MISSED'}", flush=True)
    return all(are_met)


def print_spills(pattern: str) -> bool:
    spills = []
    for name, plan in plans_of_built_ins():
        if re.search(pattern, name):
            spills.append(compiled(plan.source).spilled_bytes)
            if spills[-1]:
                print(f"{name}: {spills[-1]} bytes", flush=True)
    print(f"{sum(map(bool, spills))} of {len(spills)} kernels spill")
    return not any(spills)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default="", help="a regular expression")
    parser.add_argument("--spills", action="store_true")
    options = parser.parse_args(arguments)
    print("Static estimates for an H100 (sm_90), from machine code. Nothing ran on a GPU.\n")
    if options.spills:
        return 0 if print_spills(options.cases) else 1
    print_cases(options.cases)
    print()
    return 0 if options.cases or print_targets() else 1


if __name__ == "__main__":
    sys.exit(main())
