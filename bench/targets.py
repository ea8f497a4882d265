"""Measures the targets that the race does not, each group in a process of its own.

python -m bench.targets
python -m bench.targets tiny_calls cold_start
"""

import argparse
import sys

from . import embedding, overheads
from .machine import describe_machine
from .tables import Verdict, machine_list, verdict_table
from .timing import fresh_process

GROUPS = {
    group.__name__: group
    for group in (
        overheads.body_against_builtin,
        overheads.tiny_calls,
        overheads.varying_shapes,
        overheads.one_token,
        overheads.cold_start,
        overheads.extra_memory,
        overheads.ten_times_the_size,
        embedding.beside_a_busy_process,
        embedding.idle_workers,
        embedding.long_bodies,
        embedding.interruption,
        embedding.long_life,
    )
}


def measure(name: str) -> list[Verdict]:
    return list(GROUPS[name]())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--markdown", action="store_true", help="print the table as the docs have it")
    options = parser.parse_args()
    if unknown := [name for name in options.groups if name not in GROUPS]:
        parser.error(f"there is no group called {unknown[0]!r}; there are {', '.join(GROUPS)}")
    verdicts = []
    for name in options.groups:
        print(name, file=sys.stderr)
        # The BLAS's workers would be taken for rowwise's.
        with fresh_process(OPENBLAS_NUM_THREADS="1") as process:
            verdicts += process.submit(measure, name).result()
    print(verdict_table(verdicts, options.markdown), machine_list(describe_machine()), sep="\n\n")


if __name__ == "__main__":
    main()
